// Fails each of our allocations, and each call of the driver, in turn.
//
// A scenario is played once for each fault. The step that meets it must fail with a message that
// names it, or get by without, and must then work when it is tried again on the same handles. The
// results must be right, and nothing may stay open; under ASan, no memory may either.
#include "test/driver/stand_in.h"
#include "test/unit/entry.h"
#include "test/unit/folders.h"

#include <cute/cute.h>
#include <cute/operators.h>

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static StandIn *driver;
static int allocation_in; // counts down, as the driver's fail_in
static bool compiling;

// In a compile, malloc and realloc are MLIR's: the parts of it that are linked in call them.
static bool is_due(const char *allocator) {
  if (!allocation_in || (compiling && strstr("malloc realloc", allocator)))
    return false;
  return --allocation_in == 0;
}

// The linker sends our calls of these here. MLIR's and LLVM's own go straight to the C library.
#define WRAP(Result, name, failure, parameters, arguments)                                         \
  Result __real_##name parameters;                                                                 \
  Result __wrap_##name parameters {                                                                \
    if (!is_due(#name))                                                                            \
      return __real_##name arguments;                                                              \
    errno = ENOMEM;                                                                                \
    return failure;                                                                                \
  }
// NOLINTBEGIN(bugprone-reserved-identifier)
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, posix_memalign, ENOMEM, (void **to, size_t unit, size_t size), (to, unit, size))
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), (text, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int use, int flags, int file, off_t start),
     (at, size, use, flags, file, start))
// NOLINTEND(bugprone-reserved-identifier)

// ---- Steps

static const char source[] =
    "cute.import \"lib/checks.mlir\"\n"
    "cute.kernel @reverse(%x, %n) {\n"
    "  %staged = cute.alloc_smem_tensor(f32, 16384)\n"
    "  cute.store(%staged, thread_idx(), %x[thread_idx()])\n"
    "  cute.sync_threads\n"
    "  cute.store(%x, thread_idx(), %staged[%n - thread_idx()])\n"
    "}\n"
    "cute.func @main(%x) {\n"
    "  %blocks = cute.occupancy @reverse(%x, size(%x) - 1) block(4)\n"
    "  cute.launch @reverse(%x, size(%x) - 1) grid(min(%blocks, 1)) block(4)\n"
    "}\n";

static const char each_source[] = "cute.func @each(%f, %x) {\n"
                                  "  cute.for %i = 0 to size(%x) { cute.call %f(%x[%i]) }\n"
                                  "}\n";

static char cache[] = "/tmp/cute-faults-XXXXXX";
static char each_path[] = "/tmp/cute-faults-each-XXXXXX";

static struct {
  DLDevice device;
  bool cached;
  CuteCompiler *compiler;
  CuteInput *input;
  CuteProgram *program;
  CuteFunction *function;
  CuteCatalogue *catalogue;
} now;

static bool create_compiler(void) { return (now.compiler = cute_compiler_create()); }

static bool set_options(void) {
  return !cute_compiler_set_device(now.compiler, now.device) &&
         !cute_compiler_set_target(now.compiler, "sm_86") &&
         !cute_compiler_set_flag(now.compiler, CUTE_FLAG_CHECK, true) &&
         !cute_compiler_set_flag(now.compiler, CUTE_FLAG_CACHE, now.cached) &&
         !cute_compiler_set_cache_directory(now.compiler, cache) &&
         !cute_compiler_add_import_directory(now.compiler, "/nowhere");
}

static bool parse_input(void) {
  CuteSpace space = now.device.device_type == kDLCPU ? CUTE_SPACE_GENERIC : CUTE_SPACE_GMEM;
  return (now.input = cute_input_parse("x=4xf32:iota:dynamic", space));
}

static bool fill_input(void) { return !cute_input_allocate(now.input, now.device, 0); }

static bool compile_text(const char *text, const CuteArgument *argument) {
  compiling = !now.cached;
  now.program =
      cute_compile(now.compiler, "a.mlir", text, strlen(text), NULL, argument, !!argument);
  compiling = false;
  return now.program;
}

static bool compile(void) { return compile_text(source, cute_input_argument(now.input)); }

// A compile that fails must still say something.
static bool compile_nonsense(void) {
  static const char text[] = "cute.func @main() {\n  cute.print(size(none))\n}\n";
  CHECK(!compile_text(text, NULL));
  return strstr(cute_error_message(), "a.mlir:2:");
}

// A hook in a loop of source, in a kernel. A builder that is out of memory is only destroyed.
static bool build(void) {
  compiling = true;
  CuteBuilder *b = cute_builder_create(now.compiler);
  CuteValue x;
  if (b && !cute_builder_begin_function(b, "main", cute_input_argument(now.input), 1, NULL, &x)) {
    cute_builder_begin_kernel(b, "kernel", (CuteValues){0}, NULL, NULL);
    CuteValue each[] = {cute_builder_hook(b, "show"), x};
    CuteOp op = {"call", {2, each, NULL}, .callee = cute_builder_import(b, each_path, "each")};
    CuteResults results;
    cute_builder_apply(b, &op, &results);
    while (results.hook) {
      cute_builder_op(b, "print", results.values);
      cute_builder_end_hook(b, (CuteValues){0}, &results);
    }
    CuteValue kernel = cute_builder_end_kernel(b);
    CuteValue one = cute_builder_constant(b, cute_argument_int(1));
    CuteValues clauses = {2, (CuteValue[]){one, one}, (const char *[]){"grid", "block"}};
    cute_builder_apply(b, &(CuteOp){"launch", .callee = kernel, .clauses = clauses}, NULL);
    cute_builder_end_function(b, (CuteValues){0});
  }
  char *text = b ? cute_builder_print(b, true) : NULL;
  bool ok = text && CHECK_CONTAINS(text, "cute.print");
  cute_string_destroy(text);
  cute_builder_destroy(b);
  compiling = false;
  return ok;
}

static bool load(void) { return (now.function = cute_function_load(now.program)); }

static bool call(void) {
  return !cute_function_call(now.function, cute_input_argument(now.input), 1, CUTE_DEVICE_AUTO,
                             NULL) &&
         !cute_device_synchronize(now.device, NULL);
}

// The stand-in runs no kernel.
static bool read_result(void) {
  static const float reversed[] = {3, 2, 1, 0}, untouched[] = {0, 1, 2, 3};
  size_t size;
  const char *npy = cute_input_to_npy(now.input, &size);
  const void *expected = now.device.device_type == kDLCPU ? reversed : untouched;
  return npy && CHECK(memcmp(npy + size - sizeof reversed, expected, sizeof reversed) == 0);
}

static CuteStatus idle(void *data, void *stream) { return data || !stream; }

static bool time_nothing(void) {
  double seconds;
  return !cute_device_time(now.device, idle, NULL, &seconds);
}

static bool create_catalogue(void) { return (now.catalogue = cute_catalogue_create()); }

static bool multiply(void) {
  _Alignas(16) float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, d[9] = {0};
  DLTensor input = tensor_of(a, 2, NUMBERS(3, 3), NULL), output = input;
  output.data = d;
  CuteGemm gemm = CUTE_GEMM(&input, &input, &output);
  CuteOperator *best = cute_catalogue_best(now.catalogue, &gemm, "sm_80");
  return best && !cute_operator_run(best, &gemm, NULL, 0, NULL) && CHECK(d[0] == 30 && d[8] == 150);
}

// ---- Scenarios

typedef bool Step(void);
static Step *const kernel_steps[] = {
    create_compiler, set_options, parse_input, fill_input, compile, load, call, read_result, NULL};
static Step *const error_steps[] = {create_compiler, set_options, compile_nonsense, NULL};
static Step *const builder_steps[] = {create_compiler, set_options, parse_input, build, NULL};
static Step *const timing_steps[] = {time_nothing, NULL};
static Step *const gemm_steps[] = {create_catalogue, multiply, NULL};

typedef struct Scenario {
  const char *name;
  Step *const *steps;
  bool on_gpu, cached, fails_driver;
  int skipped; // after each fault that is tried, but in the long mode
  int last;    // the later ones repeat these; 0 for no limit
} Scenario;

static const Scenario scenarios[] = {
    {"simulator", kernel_steps, .cached = true},
    {"GPU", kernel_steps, .on_gpu = true, .cached = true},
    {"compile for the simulator", kernel_steps, .skipped = 30},
    {"compile for a GPU", kernel_steps, .on_gpu = true, .skipped = 36},
    {"failed compile", error_steps, .cached = false},
    {"builder", builder_steps, .skipped = 10},
    {"operator", gemm_steps, .cached = true, .skipped = 6},
    {"driver", kernel_steps, .on_gpu = true, .cached = true, .fails_driver = true},
    {"timing", timing_steps, .on_gpu = true, .fails_driver = true, .last = 20},
};

// Calls whose failure changes no result, or has another way round it.
static bool is_dispensable(const char *function) {
  return strstr("a release cuCtxSetCurrent cuThreadExchangeStreamCaptureMode cuModuleLoadDataEx "
                "cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphInstantiateWithFlags",
                function);
}

static bool names_the_fault(const Scenario *scenario) {
  char name[64] = "memory";
  if (scenario->fails_driver)
    sscanf(driver->failed, "%63[^_]", name);
  return strstr(cute_error_message(), name) && cute_error_status() != CUTE_OK &&
         cute_error_status() != CUTE_ERROR_ARGUMENT;
}

// Returns whether it got as far as that fault. Fault 0 is none.
static bool play(const Scenario *scenario, int fault) {
  int *countdown = scenario->fails_driver ? &driver->fail_in : &allocation_in;
  int files = count_entries("/proc/self/fd");
  memset(&now, 0, sizeof now);
  now.device = scenario->on_gpu ? (DLDevice){kDLCUDA, 1} : CPU;
  now.cached = scenario->cached;
  *countdown = fault;
  for (int i = 0; scenario->steps[i]; i++) {
    bool armed = *countdown, ok = scenario->steps[i](), struck = armed && !*countdown;
#define EXPECT(condition, what)                                                                    \
  CHECK_THAT(condition, "%s, fault %d, step %d %s: %s", scenario->name, fault, i, what,            \
             cute_error_message())
    if (ok && struck && scenario->fails_driver)
      EXPECT(is_dispensable(driver->failed), driver->failed);
    if (!ok && !(EXPECT(struck, "failed by itself") &&
                 EXPECT(names_the_fault(scenario), "hides the cause") &&
                 EXPECT(scenario->steps[i](), "does not recover")))
      break;
  }
  bool reached = !*countdown;
  *countdown = 0;
  cute_catalogue_destroy(now.catalogue);
  cute_function_destroy(now.function);
  cute_program_destroy(now.program);
  cute_input_destroy(now.input);
  cute_compiler_destroy(now.compiler);
  cute_cuda_unload_retired();
  CHECK_THAT(!driver->handles && (!fault || count_entries("/proc/self/fd") == files),
             "%s, fault %d leaves a handle or a file open", scenario->name, fault);
  driver->handles = 0;
  return reached;
}

// A process opens the driver once, so each of these faults needs a process.
static void test_opening_the_driver(void) {
  enum { REPORTED, HIDDEN, NOT_REACHED };
  int status = 0, fault = 0;
  while (status == 0) {
    driver->fail_in = ++fault;
    if (fork() == 0) {
      bool reported = cute_device_count() == 0 && strstr(cute_error_message(), driver->failed);
      _exit(driver->fail_in ? NOT_REACHED : reported ? REPORTED : HIDDEN);
    }
    wait(&status);
  }
  driver->fail_in = 0;
  CHECK(fault > 2 && WIFEXITED(status) && WEXITSTATUS(status) == NOT_REACHED);
}

static void remove_cache(void) {
  DIR *folder = opendir(cache);
  for (const struct dirent *file; folder && (file = readdir(folder));)
    if (unlinkat(dirfd(folder), file->d_name, 0) == 0)
      CHECK_THAT(!strstr(file->d_name, ".tmp"), "%s was left in the cache", file->d_name);
  if (folder)
    closedir(folder);
  rmdir(cache);
}

int main(void) {
  setenv("CUTE_CUDA_DRIVER", STAND_IN_PATH, 1);
  void *library = dlopen(STAND_IN_PATH, RTLD_NOW);
  driver = library ? dlsym(library, "stand_in") : NULL;
  if (!CHECK(driver && mkdtemp(cache)))
    return check_status();
  setenv("CUTE_CACHE_DIR", cache, 1);
  int file = mkstemp(each_path);
  CHECK(write(file, each_source, strlen(each_source)) > 0 && close(file) == 0);
  test_opening_the_driver();
  for (const Scenario *s = scenarios; s < scenarios + COUNT(scenarios); s++) {
    play(s, 0);
    int tried = 0, stride = check_long() ? 1 : 1 + s->skipped;
    while ((!s->last || tried < s->last) && play(s, 1 + tried * stride))
      tried++;
    CHECK_THAT(tried, "%s met no fault", s->name);
    fprintf(stderr, "%s: %d faults\n", s->name, tried);
  }
  remove_cache();
  unlink(each_path);
  return check_status();
}
