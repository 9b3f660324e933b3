// The compiler behind the public API: its artifacts, its diagnostics, and what it leaves behind.
#include "compiler/request.h"
#include "test/unit/check.h"
#include "test/unit/folders.h"

#include <malloc.h>
#include <pthread.h>

static const char SOURCE[] =
    "module attributes {gpu.container_module} {\n"
    "  gpu.module @kernels {\n"
    "    gpu.func @fill(%on: i1, %p: !llvm.ptr<1>, %x: f16, %n: i32) kernel {\n"
    "      cf.assert %on, \"it is off\"\n"
    "      llvm.store %x, %p : f16, !llvm.ptr<1>\n"
    "      gpu.return\n"
    "    }\n"
    "  }\n"
    "  func.func @main() attributes {cute_entry = []} {\n"
    "    %1 = arith.constant 1 : index\n"
    "    %7 = arith.constant 7 : index\n"
    "    %on = arith.constant true\n"
    "    %p = llvm.mlir.zero : !llvm.ptr<1>\n"
    "    %x = arith.constant 1.5 : f16\n"
    "    %n = arith.constant 3 : i32\n"
    "    gpu.launch_func @kernels::@fill blocks in (%1, %7, %1) threads in (%7, %1, %1)\n"
    "        args(%on : i1, %p : !llvm.ptr<1>, %x : f16, %n : i32)\n"
    "    return\n"
    "  }\n"
    "}\n";

typedef struct Result {
  bool compiled;
  Artifact artifact;
  char messages[4096], stages[512];
  char last_stage[8192];
} Result;

static void on_diagnostic(void *data, bool is_error, const char *text) {
  Result *result = data;
  size_t used = strlen(result->messages);
  snprintf(result->messages + used, sizeof result->messages - used, "%c %s\n", "WE"[is_error],
           text);
}

static void on_stage(void *data, const char *stage, Bytes text) {
  Result *result = data;
  size_t used = strlen(result->stages);
  snprintf(result->stages + used, sizeof result->stages - used, "%s ", stage);
  snprintf(result->last_stage, sizeof result->last_stage, "%.*s", (int)text.size, text.data);
}

static Result *compile(const char *source, CompileRequest request) {
  Result *result = calloc(1, sizeof *result);
  if (!result)
    abort();
  request.path = "input.mlir";
  request.source = (Bytes){source, strlen(source)};
  request.on_diagnostic = on_diagnostic;
  request.data = result;
  result->compiled = cute_compile_artifact(&request, &result->artifact);
  return result;
}

static void release(Result *result) {
  cute_arena_release(&result->artifact.arena);
  free(result);
}

static bool same_bytes(Bytes a, Bytes b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static void test_describes_kernels(void) {
  Result *result = compile(SOURCE, (CompileRequest){.target = "80"});
  if (CHECK_THAT(result->compiled, "%s", result->messages) &&
      CHECK_INT(result->artifact.kernel_count, 1)) {
    const ArtifactKernel *kernel = result->artifact.kernels;
    CHECK_TEXT(result->artifact.entry, "main");
    CHECK_TEXT(result->artifact.target, "sm_80");
    CHECK_TEXT(kernel->symbol, "fill");
    CHECK(kernel->grid[1] == 7 && kernel->block[0] == 7 && kernel->cluster[2] == 1);
    static const KernelParameter EXPECTED[] = {{0, 1}, {8, 8}, {16, 2}, {20, 4}};
    CHECK(kernel->parameter_count == 4 && !memcmp(kernel->parameters, EXPECTED, sizeof EXPECTED));
    CHECK_INT((long long)result->artifact.host_object.size, 0);
    CHECK(!result->artifact.checked);
  }
  release(result);
}

static void test_resumes_from_a_stage(void) {
  Result *first = compile(SOURCE, (CompileRequest){.check = true, .on_stage = on_stage});
  CHECK_CONTAINS(first->stages, "cute-import cute-specialize ");
  CHECK_CONTAINS(first->stages, "cute-to-base cute-lower-checks cute-to-nvvm ");

  Result *again = compile(first->last_stage, (CompileRequest){.on_stage = on_stage});
  CHECK_THAT(again->compiled, "%s", again->messages);
  CHECK_TEXT(again->stages, "");
  CHECK(same_bytes(first->artifact.image.ptx, again->artifact.image.ptx));
  CHECK(again->artifact.checked); // its checks are there to stay

  CompileRequest simulate = {.product = PRODUCT_CALLABLE, .simulate = true, .on_stage = on_stage};
  Result *simulated = compile(first->last_stage, simulate);
  CHECK_TEXT(simulated->stages, "cute-to-sim ");
  Result *refused = compile(simulated->last_stage, (CompileRequest){0});
  CHECK_CONTAINS(refused->messages, "runs only on the simulator");
  release(first);
  release(again);
  release(simulated);
  release(refused);
}

static void check_fails(const char *source, CompileRequest request, const char *message) {
  Result *result = compile(source, request);
  CHECK(!result->compiled);
  CHECK_CONTAINS(result->messages, message);
  release(result);
}

static void test_diagnostics(void) {
  static const char EXPECTED[] = "E input.mlir:2:9: error: use of undeclared SSA value name\n"
                                 "\treturn %x : i32\n"
                                 "\t       ^\n";
  check_fails("func.func @main() {\n\treturn %x : i32\n}\n", (CompileRequest){0}, EXPECTED);
  check_fails("\xEF\xBB\xBF"
              "func.func @main() {\r\n\treturn %x : i32\r\n}\r\n",
              (CompileRequest){0}, EXPECTED);
  check_fails("func.func @main() { return\n"
              "  loc(callsite(\"a\":1:1 at callsite(\"b\":2:2 at \"input.mlir\":1:3)))\n"
              "  return }",
              (CompileRequest){0},
              "b:2:2: note: called from here\ninput.mlir:1:3: note: called from here\n"
              "func.func @main() { return\n  ^");
  check_fails(SOURCE, (CompileRequest){.target = "sm_75"},
              "input.mlir: error: unknown target 'sm_75'; the targets are sm_80, ");
}

static void *compile_for_simulator(void *unused) {
  (void)unused;
  return compile(SOURCE, (CompileRequest){.product = PRODUCT_CALLABLE, .simulate = true});
}

static void *compile_for_gpu(void *unused) {
  (void)unused;
  return compile(SOURCE, (CompileRequest){.product = PRODUCT_CALLABLE});
}

static void test_threads_get_the_same_code(void *(*work)(void *)) {
  enum { THREADS = 3 };
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    CHECK_INT(pthread_create(&threads[i], NULL, work, NULL), 0);
  Result *own = work(NULL);
  CHECK_THAT(own->compiled && own->artifact.host_object.size > 0, "%s", own->messages);
  for (int i = 0; i < THREADS; i++) {
    void *joined = NULL;
    pthread_join(threads[i], &joined);
    Result *other = joined;
    CHECK(same_bytes(own->artifact.host_object, other->artifact.host_object));
    CHECK(same_bytes(own->artifact.image.ptx, other->artifact.image.ptx));
    CHECK(same_bytes(own->artifact.image.cubin, other->artifact.image.cubin));
    release(other);
  }
  release(own);
}

static void test_missing_symbol(void) {
  Result *result = compile("llvm.func @no_such_function()\n"
                           "func.func @main() attributes {cute_entry = []} {\n"
                           "  llvm.call @no_such_function() : () -> ()\n"
                           "  return\n"
                           "}",
                           (CompileRequest){.product = PRODUCT_CALLABLE});
  char error[256] = "";
  const Code *code = NULL;
  CHECK(result->compiled && !cute_code_link(&result->artifact, &code, error, sizeof error));
  CHECK_CONTAINS(error, "no_such_function");
  release(result);
}

static void compile_and_link(int times) {
  for (int i = 0; i < times; i++) {
    Result *result = i % 2 ? compile_for_gpu(NULL) : compile_for_simulator(NULL);
    char error[256] = "";
    const Code *code = NULL;
    LinkedCode *linked = cute_code_link(&result->artifact, &code, error, sizeof error);
    CHECK_THAT(linked && code->entry && (code->kernels == NULL) == (i % 2 == 1), "%s", error);
    cute_code_unlink(linked);
    release(result);
  }
}

static void test_nothing_grows(void) {
  int times = check_long() ? 1000 : 20;
  compile_and_link(4);
  int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
  long long before = (long long)mallinfo2().uordblks;
  compile_and_link(times);
  long long growth = (long long)mallinfo2().uordblks - before;
  enum { NOISE = 128 * 1024 };
  CHECK_THAT(growth < NOISE, "%d compiles kept %lld bytes", times, growth);
  CHECK_INT(count_entries("/proc/self/task"), threads);
  CHECK_INT(count_entries("/proc/self/fd"), files);
}

int main(void) {
  test_describes_kernels();
  test_resumes_from_a_stage();
  test_diagnostics();
  test_threads_get_the_same_code(compile_for_simulator);
  test_threads_get_the_same_code(compile_for_gpu);
  test_missing_symbol();
  test_nothing_grows();
  return check_status();
}
