// The CUDA path, against the stand-in driver: devices, contexts, limits, checks and graphs.
#include "runtime/driver.h"
#include "test/driver/stand_in.h"
#include "test/unit/entry.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static StandIn *driver;
static _Alignas(64) float data[4];
static LaunchSize size;
static const LaunchSize usual = {{4, 1, 1}, {128, 1, 1}, {1, 1, 1}, 0};

// Launches a kernel on the address of its first tensor.
static void launch(const uint64_t *slots) {
  cute_host_launch("k.mlir:1:1", 0, &size, (void *[]){(void *)slots});
}

static ArtifactParameter parameters[] = {{.name = "a", .type = "ptr<f32, gmem>"},
                                         {.name = "b", .type = "ptr<f32, gmem>"}};
static const ArtifactKernel kernel = {"k", 1, &(KernelParameter){0, 8}, .shared_bytes = -1};
static Artifact artifacts[3];
static Variant variants[3];
static Code code = {launch, NULL};
static Callable *callable;

// Each target's PTX is its name. The list ends with NULL.
static void load(const char *const *targets) {
  cute_callable_destroy(callable);
  cute_cuda_unload_retired();
  CHECK_INT(driver->modules, driver->captured_launches > 0);
  CHECK_INT(driver->unsafe_calls, 0);
  *driver = (StandIn){.parameter_count = 1};
  int count = 0;
  for (; targets[count]; count++) {
    artifacts[count] = (Artifact){.entry = "f",
                                  .target = targets[count],
                                  .parameter_count = COUNT(parameters),
                                  .parameters = parameters,
                                  .kernel_count = 1,
                                  .kernels = &kernel,
                                  .image.ptx = {targets[count], strlen(targets[count])}};
    variants[count] = (Variant){&artifacts[count], &code};
  }
  callable = cute_callable_create(&cute_cuda_device, variants, count);
  size = usual;
  code.entry = launch;
}
#define LOAD(...) load((const char *const[]){__VA_ARGS__, NULL})

static CuteStatus call_on(DLDevice first, DLDevice second, int device, void *stream) {
  DLTensor a = tensor_of(data, 1, NUMBERS(4), NULL), b = a;
  a.device = first;
  b.device = second;
  CuteArgument arguments[] = {cute_argument_dltensor(&a), cute_argument_dltensor(&b)};
  return cute_callable_call(callable, arguments, 2, device, stream);
}

static DLDevice gpu(int number) { return (DLDevice){kDLCUDA, number}; }
static CuteStatus call(int device) { return call_on(gpu(device), gpu(device), -1, NULL); }

static int current_device(void) {
  int device = -1;
  cute_driver.cuCtxGetDevice(&device);
  return device;
}

static void test_devices(void) {
  LOAD("sm_80");
  CHECK_INT(cute_device_count(), 2);
  CHECK_TEXT(cute_device_target(0), "sm_90a");
  CHECK_TEXT(cute_device_target(1), "sm_86");
  CHECK_OK(call(1));
  CHECK_INT(current_device(), -1);
  CHECK_OK(call(0));
  CHECK_INT(current_device(), 0);
  CHECK_OK(call(1));
  CHECK_INT(driver->last.device, 1);
  CHECK_INT(current_device(), 0);
  CHECK_INT(driver->loads, 2);
  CHECK_INT(driver->synchronizations, 0);

  size.block[0] = 1024;
  CHECK_FAILS(call(1), "allow 512 threads in a block, not 1024");
  CHECK_INT(current_device(), 0);
  CHECK_FAILS(call(2), "there is no cuda:2");
  CHECK_FAILS(call_on(gpu(0), gpu(1), -1, NULL), "it is on cuda:1, and the call is on cuda:0");
  CHECK_FAILS(call_on(gpu(0), gpu(0), 1, NULL), "it is on cuda:0, and the call is on cuda:1");
  CHECK_FAILS(call_on(CPU, gpu(0), -1, NULL), "it is on the CPU");
}

static void test_launch_parameters(void) {
  LOAD("sm_90a");
  size = (LaunchSize){{6, 4, 2}, {32, 2, 3}, {2, 1, 2}, 100};
  CHECK_OK(call_on(gpu(0), gpu(0), -1, data));
  const StandInLaunch expected = {.grid = {6, 4, 2}, {32, 2, 3}, {2, 1, 2}, 100};
  CHECK(memcmp(driver->last.grid, expected.grid, 10 * sizeof(unsigned)) == 0);
  CHECK(driver->last.stream == data && driver->last.parameters[0] == (uintptr_t)data);
  size = (LaunchSize){{16, 1, 1}, {32, 1, 1}, {16, 1, 1}, 0};
  CHECK_OK(call(0));
  CHECK_INT(driver->last.cluster[0], 16);
  size.grid[0] = 0;
  CHECK_OK(call(0));
  CHECK_INT(driver->launches, 2);
}

// The linker sends this program's allocations through these.
static volatile int allocations;
void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *counted_malloc(size_t size) __asm__("__wrap_malloc");
void *counted_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *counted_malloc(size_t size) {
  allocations++;
  return real_malloc(size);
}

void *counted_calloc(size_t count, size_t size) {
  allocations++;
  return real_calloc(count, size);
}

static void test_only_the_first_call_allocates(void) {
  LOAD("sm_90a");
  allocations = 0;
  CHECK_OK(call(0));
  CHECK_INT(allocations, 1);
  CHECK_OK(call(0));
  CHECK_INT(allocations, 1);
}

static void test_limits(void) {
  static const struct {
    LaunchSize size;
    const char *message;
  } cases[] = {
      {{{1ll << 32, 1, 1}, {1, 1, 1}, {1, 1, 1}, 0}, "grid's size along x is 4294967296"},
      {{{1, 65536, 1}, {1, 1, 1}, {1, 1, 1}, 0}, "along y is 65536, outside 0 to 65535"},
      {{{0, -1, 1}, {1, 1, 1}, {1, 1, 1}, 0}, "along y is -1"},
      {{{1, 1, 1}, {0, 1, 1}, {1, 1, 1}, 0}, "block's size along x is 0"},
      {{{1, 1, 1}, {64, 32, 1}, {1, 1, 1}, 0}, "at most 1024 threads, not 2048"},
      {{{3, 1, 1}, {1, 1, 1}, {2, 1, 1}, 0}, "3, is not a multiple of the cluster's, 2"},
      {{{8, 4, 1}, {1, 1, 1}, {8, 4, 1}, 0}, "at most 16 blocks, not 32"},
      {{{2, 1, 1}, {1, 1, 1}, {2, 1, 1}, 0}, "k.mlir:1:1: error: clusters need sm_90"},
      {{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 131072},
       "131072 bytes of shared memory, and the limit on sm_86 is 101376"},
      {{{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, 1ll << 32}, "4294967296 bytes of shared memory"},
  };
  LOAD("sm_80");
  for (int i = 0; i < COUNT(cases); i++) {
    size = cases[i].size;
    CHECK_FAILS(call(1), cases[i].message);
  }
  CHECK_INT(driver->launches, 0);
}

static void test_shared_memory_opt_in(void) {
  LOAD("sm_90a");
  driver->static_shared = 1;
  size.shared_bytes = 49152;
  CHECK_OK(call(0));
  size.shared_bytes = 232447;
  CHECK_OK(call(0));
  size.shared_bytes++;
  CHECK_FAILS(call(0), "232449 bytes");
}

static void test_choice_of_code(void) {
  LOAD("sm_80", "sm_90a", "sm_100f");
  CHECK_OK(call(0));
  CHECK_TEXT(driver->image, "sm_90a");
  CHECK_OK(call(1));
  CHECK_TEXT(driver->image, "sm_80");
  LOAD("sm_90a", "sm_89");
  CHECK_FAILS(call(1), "compiled for sm_90a, sm_89, which cuda:1 cannot run; it is sm_86");

  for (int refuse = 0; refuse < 2; refuse++) {
    LOAD("sm_80");
    artifacts[0].image.cubin = (Bytes){"\177ELF", 4};
    driver->refuses_cubins = refuse;
    CHECK_OK(call(1));
    CHECK_TEXT(driver->image, refuse ? "sm_80" : "\177ELF");
    CHECK_OK(call(0));
    CHECK_TEXT(driver->image, "sm_80");
  }
}

static void test_graph_on_another_stream(void) {
  LOAD("sm_90a");
  void *warm = &data[0], *captured = &data[1], *graph;
  CHECK_OK(call_on(gpu(0), gpu(0), -1, warm));
  cute_driver.cuStreamBeginCapture_v2(captured, 0);
  CHECK_OK(call_on(gpu(0), gpu(0), -1, captured));
  CHECK_INT(driver->captured_launches, 1);
  LOAD("sm_90a");
  artifacts[0].checked = true;
  CHECK_FAILS(call_on(gpu(0), gpu(0), -1, captured), "a graph cannot capture it");
  cute_driver.cuStreamEndCapture(captured, &graph);
  cute_driver.cuGraphDestroy(graph);
}

static void replace_callable(void) {
  cute_callable_destroy(callable);
  callable = cute_callable_create(&cute_cuda_device, variants, 1);
}

static void test_code_is_unloaded_by_the_next_load(void) {
  LOAD("sm_80");
  CHECK_OK(call(1));
  for (int i = 0; i < 1000; i++) {
    int waits = driver->synchronizations;
    replace_callable();
    CHECK_INT(driver->synchronizations, waits);
    CHECK_OK(call_on(gpu(0), gpu(0), -1, data));
  }
  CHECK_INT(driver->modules, 2); // loading on one GPU does not wait for the other
}

static void fail_a_check(bool has_watch, CuResult after_failure) {
  static const char text[] = "k.mlir:7:3\0row {} of {}";
  LOAD("sm_90a");
  artifacts[0].checked = true;
  driver->has_watch = has_watch;
  driver->after_failure = after_failure;
  driver->next_failure = (KernelFailure){1, sizeof text, (uintptr_t)text, {9, 8}};
}

static void test_failed_kernel(void) {
  for (int has_watch = 0; has_watch < 2; has_watch++) {
    fail_a_check(has_watch, CU_SUCCESS);
    CHECK_INT(call(0), CUTE_ERROR_RUN);
    CHECK_TEXT(cute_error_message(), "k.mlir:7:3: error: row 9 of 8");
    CHECK_OK(call(0));
  }
  enum { ILLEGAL_ADDRESS = 700 };
  fail_a_check(true, ILLEGAL_ADDRESS);
  CHECK_FAILS(call(0), "k.mlir:7:3: error: row 9 of 8; the kernel's other threads then faulted");
  CHECK_INT(driver->stops, 0);
  fail_a_check(true, CU_NOT_READY);
  CHECK_FAILS(call(0), "k.mlir:7:3: error: row 9 of 8; the kernel's other threads did not end");
  CHECK_INT(driver->stops, 1);
}

static void test_cpu_address_in_a_launch(void) {
  parameters[0].type = "ptr<f32, generic>";
  LOAD("sm_90a");
  CHECK_FAILS(call_on(CPU, gpu(0), -1, NULL), "'a' is in the CPU's memory");
  parameters[0].type = parameters[1].type;
}

static TensorMapSpec spec;

static void ask(const uint64_t *slots) {
  (void)slots;
  _Alignas(64) char map[128];
  CHECK_INT(cute_host_sm_count(), 132);
  CHECK_INT(cute_host_occupancy(0, 256, 100000), 8);
  CHECK_INT(cute_host_occupancy(0, 256, 300000), 0);
  cute_host_encode_tensor_map("k.mlir:2:1", &spec, map);
}

static void test_services(void) {
  LOAD("sm_90a");
  code.entry = ask;
  spec = (TensorMapSpec){data, 6, 3, 3, 2, {128, 32, 1}, {0, 256, 2}, {64, 8, 1}};
  CHECK_OK(call(0));
  spec.strides[2] = 16;
  CHECK(memcmp(&driver->map, &spec, sizeof spec) == 0);
  spec.strides[1] = 258;
  CHECK_FAILS(call(0), "k.mlir:2:1: error: stride 1 of a tensor map is 258 bytes");
  spec.extents[0] = 0;
  CHECK_OK(call(0));
}

static CuteStatus work(void *unused, void *stream) {
  (void)unused;
  return call_on(gpu(1), gpu(1), -1, stream);
}

static void test_timing(void) {
  LOAD("sm_80");
  double seconds = 0;
  CHECK_OK(cute_device_time(gpu(1), work, NULL, &seconds));
  CHECK(seconds > 9.99e-6 && seconds < 10.01e-6);
  CHECK(driver->captured_launches > 100);
}

// Of a map of 64 halves in every 256 bytes. A process of its own opens the driver afresh.
static int bit_85(const char *capability, const char *version, int64_t rows) {
  int status = 0;
  if (fork() == 0) {
    _Alignas(64) uint64_t map[16];
    setenv("STAND_IN_GPU", capability, 1);
    setenv("STAND_IN_VERSION", version, 1);
    spec = (TensorMapSpec){data, 6, 2, 0, 2, {64, rows}, {0, 256}, {64, 8}};
    bool ok = cute_gpu_enter(&(Visit){0}) && cute_cuda_device.encode_tensor_map(&spec, map);
    _exit(ok && (map[1] | 1 << 21) == UINT64_MAX ? (int)(map[1] >> 21 & 1) : 2);
  }
  wait(&status);
  return WEXITSTATUS(status);
}

static void test_small_maps_on_blackwell(void) {
  CHECK_INT(bit_85("10.0 227", "13010", 512), 0);
  CHECK_INT(bit_85("12.0 99", "12080", 8), 0);
  CHECK_INT(bit_85("10.0 227", "13010", 513), 1);
  CHECK_INT(bit_85("10.0 227", "13020", 8), 1);
  CHECK_INT(bit_85("9.0 227", "13010", 8), 1);
}

int main(void) {
  setenv("CUTE_CUDA_DRIVER", STAND_IN_PATH, 1);
  void *library = dlopen(STAND_IN_PATH, RTLD_NOW);
  driver = library ? dlsym(library, "stand_in") : NULL;
  if (!CHECK(driver))
    return check_status();
  test_small_maps_on_blackwell();
  test_devices();
  test_launch_parameters();
  test_only_the_first_call_allocates();
  test_limits();
  test_shared_memory_opt_in();
  test_choice_of_code();
  test_graph_on_another_stream();
  test_code_is_unloaded_by_the_next_load();
  test_failed_kernel();
  test_cpu_address_in_a_launch();
  test_services();
  test_timing();
  cute_callable_destroy(callable);
  return check_status();
}
