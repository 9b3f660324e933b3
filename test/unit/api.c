// The public API from source to results, on the simulator.
#include "compiler/kernel_library.h"
#include "test/unit/entry.h"

#include <cute/cute.h>
#include <cute/operators.h>

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

static char add_path[PATH_MAX];

static CuteCompiler *create_compiler(void) {
  CuteCompiler *compiler = cute_compiler_create();
  cute_compiler_set_device(compiler, CPU);
  return compiler;
}

// `source` is NULL for the library's add.
static CuteFunction *load(const char *source, const CuteArgument *arguments, int count) {
  CuteCompiler *compiler = create_compiler();
  CuteProgram *program =
      source ? cute_compile(compiler, "test.mlir", source, strlen(source), NULL, arguments, count)
             : cute_compile_file(compiler, add_path, NULL, arguments, count);
  cute_compiler_destroy(compiler);
  CuteFunction *function = program ? cute_function_load(program) : NULL;
  cute_program_destroy(program);
  if (function)
    return function;
  fprintf(stderr, "%s\n", cute_error_message());
  exit(1);
}

static CuteStatus call(CuteFunction *function, const CuteArgument *arguments, int count) {
  return cute_function_call(function, arguments, count, CUTE_DEVICE_AUTO, NULL);
}

static CuteStatus call_add(CuteFunction *add, DLTensor a, DLTensor b, DLTensor c) {
  CuteArgument arguments[] = {cute_argument_dltensor(&a), cute_argument_dltensor(&b),
                              cute_argument_dltensor(&c)};
  return call(add, arguments, 3);
}

// Compiled once, from shapes alone.
static CuteFunction *load_symbolic_add(void) {
  CuteInt shape[] = {cute_sym_int64(1), cute_sym_int64(1)};
  CuteTensor *fake =
      cute_make_fake_compact_tensor(F32, 2, shape, (int[]){1, 0}, CUTE_SPACE_GMEM, 0);
  CuteArgument tensor = cute_argument_tensor(fake);
  CuteFunction *add = load(NULL, (CuteArgument[]){tensor, tensor, tensor}, 3);
  CHECK_FAILS(call(add, (CuteArgument[]){tensor, tensor, tensor}, 3), "fake tensor");
  cute_tensor_destroy(fake);
  return add;
}

enum { ROWS = 9, COLUMNS = 37, SIZE = ROWS * COLUMNS, THREADS = 3 };

// Returns the function if the sums are right.
static void *add_and_compare(void *add) {
  float a[SIZE], c[SIZE];
  for (int i = 0; i < SIZE; i++)
    a[i] = (float)i;
  DLTensor input = tensor_of(a, 2, NUMBERS(ROWS, COLUMNS), NULL), output = input;
  output.data = c;
  for (int round = 0; round < 20; round++) {
    memset(c, 0xff, sizeof c);
    if (call_add(add, input, input, output) != CUTE_OK)
      return NULL;
    for (int i = 0; i < SIZE; i++)
      if (c[i] != (float)(2 * i))
        return NULL;
  }
  return add;
}

static void *compile_and_add(void *unused) {
  (void)unused;
  float x = 0;
  DLTensor sample = tensor_of(&x, 2, NUMBERS(2, 2), NULL);
  CuteArgument bare = cute_argument_dltensor(&sample);
  CuteFunction *add = load(NULL, (CuteArgument[]){bare, bare, bare}, 3);
  bool right = add_and_compare(add);
  cute_function_destroy(add);
  return right ? add_path : NULL;
}

// Returns the catalogue if the product is right.
static void *choose_and_multiply(void *catalogue) {
  _Alignas(16) float a[] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, d[9] = {0};
  DLTensor input = tensor_of(a, 2, NUMBERS(3, 3), NULL), output = input;
  output.data = d;
  CuteGemm gemm = CUTE_GEMM(&input, &input, &output);
  CuteOperator *best = cute_catalogue_best(catalogue, &gemm, "sm_80");
  bool ran = best && cute_operator_run(best, &gemm, NULL, 0, NULL) == CUTE_OK;
  return ran && d[0] == 30 && d[8] == 150 ? catalogue : NULL;
}

static void run_threads(void *(*work)(void *), void *data) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, work, data);
  for (int i = 0; i < THREADS; i++) {
    void *result = NULL;
    pthread_join(threads[i], &result);
    CHECK(result);
  }
}

static void test_add(void) {
  CuteFunction *add = load_symbolic_add();
  run_threads(add_and_compare, add);
  DLTensor empty = tensor_of(NULL, 2, NUMBERS(0, 3), NULL);
  CHECK_OK(call_add(add, empty, empty, empty));

  float data[6] = {0};
  DLTensor wide = tensor_of(data, 2, NUMBERS(2, 3), NULL), narrow = wide;
  narrow.shape = NUMBERS(2, 2);
  CHECK_FAILS(call_add(add, wide, narrow, wide), "b.shape[1] is 2 and a.shape[1] is 3");
  CuteArgument arguments[] = {cute_argument_dltensor(&wide), cute_argument_dltensor(&wide),
                              cute_argument_dltensor(&wide)};
  arguments[0].flags = CUTE_ARGUMENT_READ_ONLY;
  CHECK_OK(call(add, arguments, 3));
  arguments[2].flags = CUTE_ARGUMENT_READ_ONLY;
  CHECK_FAILS(call(add, arguments, 3), "read-only");

  const CuteProgram *program = cute_function_program(add);
  CHECK_TEXT(cute_program_entry(program), "add");
  CHECK(cute_program_parameter(program, 2)->written &&
        cute_program_parameter(program, 3)->constant);
  CHECK(!cute_program_parameter(program, 99) && !cute_program_kernel(program, -1));
  cute_function_destroy(add);
}

static void test_threads_share_a_catalogue(void) {
  CuteCatalogue *catalogue = cute_catalogue_create();
  run_threads(choose_and_multiply, catalogue);
  cute_catalogue_destroy(catalogue);
}

static void test_struct(void) {
  static const char source[] = "cute.kernel @scale(%job) {\n"
                               "  %i = cute.thread_idx()\n"
                               "  %to = cute.let(%job[to])\n"
                               "  %from = cute.let(%job[from])\n"
                               "  cute.store(%to, %i, %from[%i] * %job[factor])\n"
                               "}\n"
                               "cute.func @main(%job) {\n"
                               "  cute.launch @scale(%job) grid(1) block(%job[threads])\n"
                               "}\n";
  float from[16], to[8] = {0};
  for (int i = 0; i < 16; i++)
    from[i] = (float)i;
  DLTensor window = tensor_of(from, 1, NUMBERS(8), NULL);
  window.byte_offset = 16;
  CuteArgument fields[] = {cute_argument_named("threads", cute_argument_int(8)),
                           cute_argument_named("from", cute_argument_dltensor(&window)),
                           {0},
                           cute_argument_named("factor", cute_argument_float(1))};
  CHECK_OK(cute_make_ptr(F32, to, CUTE_SPACE_GENERIC, 0, &fields[2]));
  fields[0].flags = CUTE_ARGUMENT_CONSTANT;
  fields[1].flags = CUTE_ARGUMENT_READ_ONLY;
  fields[2].name = "to";
  CuteArgument job = cute_argument_struct(fields, 4);
  CuteFunction *function = load(source, &job, 1);
  fields[3].as.number = 3;
  CHECK_OK(call(function, &job, 1));
  for (int i = 0; i < 8; i++)
    CHECK(to[i] == (float)(3 * (i + 4)));
  const CuteKernel *kernel = cute_program_kernel(cute_function_program(function), 0);
  CHECK_INT(kernel->block[0], 8);
  cute_function_destroy(function);
}

static void count_stage(void *count, const char *stage, const char *text, size_t size) {
  *(int *)count += *stage && text && size;
}

static void test_stages_code_and_errors(void) {
  static const char source[] = "cute.kernel @show(%n) {\n  cute.print(%n)\n}\n"
                               "cute.func @main(%n) {\n"
                               "  cute.launch @show(%n) grid(%n) block(32)\n}\n";
  CuteCompiler *compiler = cute_compiler_create();
  int stages = 0;
  cute_compiler_on_stage(compiler, count_stage, &stages);
  cute_compiler_set_product(compiler, CUTE_PRODUCT_PTX);
  cute_compiler_set_target(compiler, "sm_86");
  CuteArgument n = cute_argument_int(2);
  CuteProgram *program = cute_compile(compiler, NULL, source, strlen(source), NULL, &n, 1);
  if (CHECK_THAT(program, "%s", cute_error_message())) {
    const CuteKernel *kernel = cute_program_kernel(program, 0);
    CHECK_CONTAINS(cute_program_ptx(program), ".target sm_86");
    CHECK_CONTAINS(cute_program_ptx(program), kernel->symbol);
    CHECK(kernel->grid[0] == -1 && kernel->block[0] == 32 && kernel->parameter_sizes[0] == 8);
    CHECK(stages > 4);
    CHECK(!cute_function_load(program));
  }
  cute_program_destroy(program);
  CHECK(!cute_compile(compiler, "bad.mlir", "\n  nonsense", 11, NULL, NULL, 0));
  CHECK_INT(cute_error_status(), CUTE_ERROR_COMPILE);
  CHECK_CONTAINS(cute_error_message(), "bad.mlir:2:3: error: ");
  CHECK(!cute_compile_file(compiler, "/no/such.mlir", NULL, NULL, 0));
  CHECK_INT(cute_error_status(), CUTE_ERROR_FILE);
  cute_compiler_destroy(compiler);
}

static long process_status(const char *field) {
  FILE *status = fopen("/proc/self/status", "re");
  long value = -1;
  for (char line[256]; status && fgets(line, sizeof line, status);)
    if (strncmp(line, field, strlen(field)) == 0)
      value = strtol(line + strlen(field), NULL, 10);
  if (status)
    fclose(status);
  return value;
}

// bench/compile_memory.c measures the memory.
static void test_compiles_leave_no_threads_or_files(void) {
  long threads = process_status("Threads:");
  int descriptor = dup(0);
  close(descriptor);
  for (int i = 0; i < (check_long() ? 1000 : 10); i++)
    cute_function_destroy(load("cute.func @main() {\n}\n", NULL, 0));
  CHECK_INT(process_status("Threads:"), threads);
  CHECK_INT(dup(0), descriptor);
}

int main(void) {
  setenv("CUTE_CACHE_SIZE", "0", 1);
  snprintf(add_path, sizeof add_path, "%s/add.mlir", cute_library_directory());
  test_add();
  run_threads(compile_and_add, NULL);
  test_threads_share_a_catalogue();
  test_struct();
  test_stages_code_and_errors();
  test_compiles_leave_no_threads_or_files();
  return check_status();
}
