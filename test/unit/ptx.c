// Loaded PTX through the public API, on the simulator.
#include "test/unit/check.h"

#include <cute/ptx.h>

#include <pthread.h>

static const char text[] = ".version 8.0\n"
                           ".target sm_80\n"
                           ".entry fill(.param .u64 x, .param .f32 value, .param .b8 pair[4]) {\n"
                           "  .reg .b32 t, v, s; .reg .b64 at; .reg .b16 step;\n"
                           "  ld.param.u64 at, [x]; ld.param.f32 v, [value];\n"
                           "  ld.param.u16 step, [pair + 2]; mov.u32 t, %tid.x;\n"
                           "  cvt.u32.u16 s, step; mad.wide.u32 at, t, s, at;\n"
                           "  st.global.f32 [at], v;\n"
                           "}\n";

static CuteStatus fill(CutePtx *kernel, float *x, int64_t count, int64_t threads) {
  DLTensor tensor = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &count, NULL, 0};
  const uint16_t pair[] = {0, sizeof *x};
  CuteArgument arguments[] = {cute_argument_named("out", cute_argument_dltensor(&tensor)),
                              cute_argument_int(3), cute_argument_bytes(pair, sizeof pair, NULL)};
  CutePtxLaunch launch = {.grid = {1}, .block = {threads}, .check = true};
  return cute_ptx_launch(kernel, &launch, arguments, 3);
}

// Gives the kernel if all went well.
static void *fill_four(void *kernel) {
  float x[5] = {0};
  return fill(kernel, x, 5, 4) == CUTE_OK && x[0] == 3 && x[3] == 3 && x[4] == 0 ? kernel : NULL;
}

static void test_threads_share_a_kernel(CutePtx *kernel) {
  pthread_t other;
  void *result = NULL;
  pthread_create(&other, NULL, fill_four, kernel);
  CHECK(fill_four(kernel) != NULL);
  pthread_join(other, &result);
  CHECK(result != NULL);
}

static void test_errors(CutePtx *kernel) {
  float x[8];
  CHECK_INT(fill(kernel, x, 4, 5), CUTE_ERROR_RUN);
  CHECK_CONTAINS(cute_error_message(), "fill.ptx:8:3: error: out-of-bounds");
  CHECK_CONTAINS(cute_error_message(), "'out'");
  CHECK_INT(cute_ptx_launch(kernel, &(CutePtxLaunch){0}, NULL, 0), CUTE_ERROR_ARGUMENT);
  CHECK_TEXT(cute_error_message(), "fill.ptx:3:8: error: 'fill' takes 3 arguments, not 0");
  CHECK(!cute_ptx_load(NULL, text, sizeof text - 4, NULL));
  CHECK_INT(cute_error_status(), CUTE_ERROR_COMPILE);
  CHECK(!cute_ptx_load_file("no such file.ptx", NULL));
  CHECK_INT(cute_error_status(), CUTE_ERROR_FILE);
}

int main(void) {
  CutePtx *kernel = cute_ptx_load("fill.ptx", text, sizeof text, NULL);
  if (!CHECK_THAT(kernel, "%s", cute_error_message()))
    return check_status();
  CHECK_TEXT(cute_ptx_entry(kernel), "fill");
  CHECK_TEXT(cute_ptx_parameter(kernel, 2)->type, "b8[4]");
  CHECK(!cute_ptx_parameter(kernel, 3));
  test_threads_share_a_kernel(kernel);
  test_errors(kernel);
  cute_ptx_destroy(kernel);
  return check_status();
}
