// The operators' C API: on the simulator, and against the stand-in driver.
#include "test/driver/stand_in.h"
#include "test/unit/check.h"

#include <cute/operators.h>

#include <dlfcn.h>
#include <pthread.h>

enum { M = 33, N = 17, K = 65, THREADS = 3 };

static const DLDataType f16 = {kDLFloat, 16, 1}, f32 = {kDLFloat, 32, 1};
static const DLDevice cpu = {kDLCPU, 0}, hopper = {kDLCUDA, 0}, ampere = {kDLCUDA, 1};
static CuteCatalogue *catalogue;
static StandIn *driver;
static float a[M][K], b[K][N], bias[N];

#define MATRIX(data, device, dtype, rows, columns)                                                 \
  (&(DLTensor){data, device, 2, dtype, (int64_t[]){rows, columns}, NULL, 0})

// Gives its argument if the product is right.
static void *multiply(void *token) {
  float d[M][N];
  memset(d, 0xff, sizeof d);
  CuteGemm gemm =
      CUTE_GEMM(MATRIX(a, cpu, f32, M, K), MATRIX(b, cpu, f32, K, N), MATRIX(d, cpu, f32, M, N));
  gemm.alpha = 2;
  gemm.bias = MATRIX(bias, cpu, f32, 1, N);
  gemm.activation = "relu";
  CuteOperator *op = cute_catalogue_best(catalogue, &gemm, NULL);
  bool right = op && cute_operator_run(op, &gemm, NULL, 0, NULL) == CUTE_OK;
  for (int i = 0; right && i < M * N; i++) {
    float sum = bias[i % N];
    for (int k = 0; k < K; k++)
      sum += 2 * a[i / N][k] * b[k][i % N];
    right = d[i / N][i % N] == (sum < 0 ? 0 : sum);
  }
  return right ? token : NULL;
}

static void test_threads_share_an_operator(void) {
  for (int i = 0; i < M * K; i++)
    a[i / K][i % K] = (float)(i * 7 % 11 - 5);
  for (int i = 0; i < K * N; i++)
    bias[i % N] = b[i / N][i % N] = (float)(i * 5 % 13 - 6);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    CHECK_INT(pthread_create(&threads[i], NULL, multiply, threads), 0);
  for (int i = 0; i < THREADS; i++) {
    void *right = NULL;
    pthread_join(threads[i], &right);
    CHECK(right);
  }
}

static void test_a_selection_needs_no_data(void) {
  const DLTensor *square = MATRIX(NULL, ampere, f16, 512, 512);
  CuteGemm gemm = CUTE_GEMM(square, square, square);
  CuteSelection *selection = cute_catalogue_select(catalogue, &gemm, NULL);
  const CuteCandidate *first = cute_selection_candidate(selection, 0), *last = first, *next;
  int count = 1;
  for (; (next = cute_selection_candidate(selection, count)); last = next, count++)
    CHECK(next->op ? last->op && last->seconds <= next->seconds : next->rejection != NULL);
  CHECK(cute_catalogue_variant(catalogue, count - 1) && !cute_catalogue_variant(catalogue, count));
  CHECK_CONTAINS(last->rejection, "but the target is sm_86");
  CHECK(first->op == cute_catalogue_best(catalogue, &gemm, "86"));
  CHECK_INT(cute_operator_run(first->op, &gemm, NULL, 0, NULL), CUTE_ERROR_ARGUMENT);
  CHECK_TEXT(cute_error_message(), "'a' has no data");
  cute_selection_destroy(selection);
  gemm.size = 0;
  CHECK_INT(cute_gemm_check(&gemm), CUTE_ERROR_ARGUMENT);
}

static void test_the_default_of_beta(void) {
  const DLTensor *square = MATRIX(NULL, cpu, f16, 8, 8);
  CuteGemm gemm = CUTE_GEMM(square, square, square);
  CHECK(gemm.beta == 0);
  const CuteArgument tensor = cute_argument_dltensor(square), none = {0};
  CuteArgument arguments[] = {tensor, tensor, tensor, none, none, tensor};
  void *workspace;
  size_t size;
  CHECK(!cute_gemm_from_arguments(arguments, 6, &gemm, &workspace, &size) && gemm.beta == 1);
  CHECK(!cute_gemm_from_arguments(arguments, 5, &gemm, &workspace, &size) && gemm.beta == 0);
  arguments[4] = cute_argument_int(0);
  CHECK(!cute_gemm_from_arguments(arguments, 6, &gemm, &workspace, &size) && gemm.beta == 0);
}

static void test_a_gemm_of_the_first_release_is_shorter(void) {
  const DLTensor *square = MATRIX(NULL, cpu, f32, 8, 8);
  const CuteArgument tensor = cute_argument_dltensor(square),
                     arguments[] = {tensor, tensor, tensor};
  CuteGemm gemm = {.scale_block = 7};
  void *workspace;
  size_t size;
  CHECK(!cute_gemm_from_arguments(arguments, 3, &gemm, &workspace, &size));
  CHECK(gemm.size == offsetof(CuteGemm, tf32) && gemm.scale_block == 7);
  CHECK_INT(cute_gemm_check(&gemm), CUTE_OK);
  gemm.size = sizeof gemm;
  CHECK_INT(cute_gemm_check(&gemm), CUTE_ERROR_ARGUMENT);
  CHECK_TEXT(cute_error_message(), "'scale_block' must be 16, 32 or 128, not 7");
}

static void test_calls_chained_on_a_failure(void) {
  const DLTensor *square = MATRIX(NULL, cpu, f16, 8, 8);
  CuteGemm gemm = CUTE_GEMM(square, square, square);
  CuteOperator *none = cute_catalogue_best(catalogue, &gemm, "hopper");
  CHECK_INT(cute_operator_run(none, &gemm, NULL, 0, NULL), CUTE_ERROR_ARGUMENT);
  CHECK_CONTAINS(cute_error_message(),
                 "the operator is NULL; the last failure was: the target is 'hopper'");
  size_t size;
  CHECK_INT(cute_operator_workspace_size(none, &gemm, &size), CUTE_ERROR_ARGUMENT);
  CHECK(!cute_operator_compile(none, &gemm, kDLCPU) && !cute_operator_metadata(none));
  CHECK(!cute_catalogue_tune(catalogue, &gemm, &none, 1, NULL, NULL));
  CHECK(!cute_selection_candidate(cute_catalogue_select(NULL, &gemm, NULL), 0));
  CHECK(!cute_catalogue_best(NULL, &gemm, NULL) && !cute_catalogue_variant(NULL, 0));
  CHECK(!cute_catalogue_tune(NULL, &gemm, &none, 1, NULL, NULL));
  CHECK_INT(cute_catalogue_set_flag(NULL, CUTE_FLAG_CHECK, true), CUTE_ERROR_ARGUMENT);
  CHECK_INT(cute_catalogue_add(NULL, cute_catalogue_variant(catalogue, 0)), CUTE_ERROR_ARGUMENT);
  cute_catalogue_on_diagnostic(NULL, NULL, NULL);
}

// The stand-in runs no kernel, so these addresses are never read.
static void test_on_gpus(void) {
  enum { SIDE = 64, DEPTH = 1 << 16, APART = 1 << 24 };
  DLTensor *x = MATRIX((void *)APART, hopper, f16, SIDE, DEPTH);
  DLTensor *y = MATRIX((void *)(2L * APART), hopper, f16, DEPTH, SIDE);
  DLTensor *z = MATRIX((void *)(3L * APART), hopper, f16, SIDE, SIDE);
  CuteGemm gemm = CUTE_GEMM(x, y, z);
  CuteOperator *op = cute_catalogue_best(catalogue, &gemm, NULL);
  size_t size = 0;
  CHECK(cute_operator_metadata(op)->variant->split_k);
  CHECK(cute_operator_workspace_size(op, &gemm, &size) == CUTE_OK && size > 0);
  CHECK_THAT(cute_operator_run(op, &gemm, (void *)(4L * APART), size, &size) == CUTE_OK, "%s",
             cute_error_message());
  CHECK_INT(driver->launches, 2);
  CHECK(driver->last.stream == &size && driver->last.starts_early);

  int handles = driver->handles;
  CHECK_INT(cute_operator_run(op, &gemm, NULL, 0, NULL), CUTE_OK);
  CHECK_INT(driver->launches, 4);
  CHECK_INT(driver->handles, handles);

  driver->default_stream_uses = 0;
  CHECK(cute_catalogue_tune(catalogue, &gemm, &op, 1, NULL, NULL) == op);
  CHECK(!driver->default_stream_uses && !driver->captured_launches && !driver->unsafe_calls);

  y->device = ampere;
  CHECK_INT(cute_operator_run(op, &gemm, NULL, 0, NULL), CUTE_ERROR_ARGUMENT);
  CHECK_TEXT(cute_error_message(), "'a' is on cuda:0, but 'b' is on cuda:1");
  x->device = z->device = ampere;
  CHECK_INT(cute_operator_run(op, &gemm, NULL, 0, NULL), CUTE_ERROR_DEVICE);
  CHECK_CONTAINS(cute_error_message(), "it is for sm_90a, which cuda:1 cannot run; that is sm_86");
  CHECK_INT(cute_operator_run(cute_catalogue_best(catalogue, &gemm, NULL), &gemm, NULL, 0, NULL),
            CUTE_OK);
  CHECK(driver->last.device == 1 && !driver->last.starts_early);
}

static void test_precompile_loads_what_a_run_needs(void) {
  const DLDevice current = {kDLCUDA, CUTE_DEVICE_AUTO};
  const DLDataType i16 = {kDLInt, 16, 1};
  CuteGemm gemm = CUTE_GEMM(MATRIX(NULL, current, i16, 3, 8), MATRIX(NULL, current, i16, 8, 8),
                            MATRIX(NULL, current, i16, 3, 8));
  int before = driver->handles, count = 0;
  CHECK_INT(cute_catalogue_precompile(catalogue, &gemm, NULL, kDLCUDA, &count), CUTE_OK);
  CHECK_INT(count, 1);
  CHECK_INT(driver->handles, before + 1);
  gemm = CUTE_GEMM(MATRIX((void *)1024, hopper, i16, 2, 8), MATRIX((void *)2048, hopper, i16, 8, 8),
                   MATRIX((void *)4096, hopper, i16, 2, 8));
  CHECK_INT(cute_operator_run(cute_catalogue_best(catalogue, &gemm, NULL), &gemm, NULL, 0, NULL),
            CUTE_OK);
  CHECK_INT(driver->handles, before + 1);
}

static void test_weights_of_4_bits(void) {
  enum { DEPTH = 16, ONE = 0x3c00 };
  const DLDataType i32 = {kDLInt, 32, 1}, u8 = {kDLUInt, 8, 1};
  static _Alignas(16) int32_t words[24 * 64];
  uint8_t codes[DEPTH];
  uint16_t ones[DEPTH];
  for (int i = 0; i < DEPTH; i++) {
    codes[i] = (uint8_t)i;
    ones[i] = ONE;
  }
  int64_t shape[3];
  float scale = 0.5F, d = 0;
  int32_t zero = 3;
  DLTensor packed = {words, cpu, 3, i32, shape, NULL, 0};
  CHECK(cute_int4_shape(DEPTH, 1, DEPTH, shape) == CUTE_OK &&
        shape[0] * shape[1] * shape[2] == sizeof words / sizeof *words);
  CHECK_INT(cute_int4_pack(MATRIX(codes, cpu, u8, DEPTH, 1), MATRIX(&scale, cpu, f32, 1, 1),
                           MATRIX(&zero, cpu, i32, 1, 1), DEPTH, &packed),
            CUTE_OK);
  CuteGemm gemm = CUTE_GEMM(MATRIX(ones, cpu, f16, 1, DEPTH), &packed, MATRIX(&d, cpu, f32, 1, 1));
  gemm.int4_group = DEPTH;
  gemm.int4_version = CUTE_INT4_VERSION;
  CHECK_INT(cute_operator_run(cute_catalogue_best(catalogue, &gemm, NULL), &gemm, NULL, 0, NULL),
            CUTE_OK);
  CHECK(d == 36); // (0 + ... + 15 - 16 * 3) / 2
}

int main(void) {
  setenv("CUTE_CUDA_DRIVER", STAND_IN_PATH, 1);
  setenv("CUTE_PTXAS", "none", 1);
  setenv("CUTE_CACHE_SIZE", "0", 1);
  unsetenv("CUTE_TARGET");
  void *library = dlopen(STAND_IN_PATH, RTLD_NOW);
  driver = library ? dlsym(library, "stand_in") : NULL;
  catalogue = cute_catalogue_create();
  if (!CHECK(driver && catalogue))
    return check_status();
  test_threads_share_an_operator();
  test_a_selection_needs_no_data();
  test_the_default_of_beta();
  test_a_gemm_of_the_first_release_is_shorter();
  test_calls_chained_on_a_failure();
  test_on_gpus();
  test_precompile_loads_what_a_run_needs();
  test_weights_of_4_bits();
  cute_catalogue_destroy(catalogue);
  cute_cuda_unload_retired();
  CHECK_INT(driver->handles, 0);
  return check_status();
}
