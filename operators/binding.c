// A GEMM as a flat list of arguments, for Python and for TVM-FFI.
#include "operators/problem.h"
#include "operators/reader.h"
#include "runtime/error.h"
#include "runtime/tvm_ffi.h"

#include <string.h>

// Those up to the workspace, which the first release took.
enum { FIRST_ARGUMENTS = 15 };

static bool read_first(ArgumentReader r, CuteGemm *gemm, void **workspace, size_t *workspace_size) {
  gemm->a = cute_take_tensor(&r, "a", false);
  gemm->b = cute_take_tensor(&r, "b", false);
  gemm->d = cute_take_tensor(&r, "d", true);
  gemm->alpha = cute_take_number(&r, "alpha", 1);
  bool has_beta = r.next < r.end && r.next->kind != CUTE_ARGUMENT_NONE;
  gemm->beta = cute_take_number(&r, "beta", 0);
  const DLTensor **fused[] = {&gemm->c, &gemm->bias, &gemm->scale_a, &gemm->scale_b, &gemm->aux};
  for (Role role = C; role < ROLES; role++)
    *fused[role - C] = cute_take_tensor(&r, cute_role_names[role], false);
  if (gemm->c && !has_beta)
    gemm->beta = 1;
  gemm->activation = cute_take_text(&r, "activation");
  gemm->source = cute_take_text(&r, "source");
  const char *accumulator = cute_take_text(&r, "accumulator");
  gemm->fast_accumulation = cute_take_truth(&r, "fast_accumulation");
  return cute_take_workspace(&r, gemm->d, "d", workspace, workspace_size) &&
         (!accumulator || cute_dtype_parse(accumulator, &gemm->accumulator) == CUTE_OK);
}

static int64_t take_integer(ArgumentReader *r, const char *name) {
  const CuteArgument *argument = cute_take(r, name, CUTE_ARGUMENT_INT, "an integer");
  return argument ? argument->as.integer : 0;
}

static bool read_later(ArgumentReader r, CuteGemm *gemm) {
  gemm->tf32 = cute_take_truth(&r, "tf32");
  gemm->ends = cute_take_tensor(&r, "ends", false);
  gemm->int4_group = take_integer(&r, "int4_group");
  gemm->int4_version = take_integer(&r, "int4_version");
  gemm->scale_block = take_integer(&r, "scale_block");
  return cute_reader_finish(&r);
}

CuteStatus cute_gemm_from_arguments(const CuteArgument *arguments, int count, CuteGemm *gemm,
                                    void **workspace, size_t *workspace_size) {
  bool has_later = count > FIRST_ARGUMENTS;
  const CuteArgument *later = arguments + (has_later ? FIRST_ARGUMENTS : count);
  CuteGemm whole = {.size = has_later ? sizeof whole : FIRST_GEMM_SIZE};
  bool ok =
      read_first((ArgumentReader){arguments, later, false}, &whole, workspace, workspace_size) &&
      read_later((ArgumentReader){later, arguments + count, false}, &whole);
  if (ok)
    memcpy(gemm, &whole, whole.size);
  return cute_status(ok);
}

static CuteStatus call(void *op, const CuteArgument *arguments, int count, int device,
                       void *stream) {
  CuteGemm gemm;
  void *workspace = NULL;
  size_t size = 0;
  if (cute_gemm_from_arguments(arguments, count, &gemm, &workspace, &size) != CUTE_OK ||
      (device != CUTE_DEVICE_AUTO && !cute_tvm_ffi_stream(&device, &stream)))
    return cute_error_status();
  return cute_operator_run(op, &gemm, workspace, size, stream);
}

int cute_operator_call_tvm_ffi(void *op, const void *arguments, int32_t count, void *result) {
  return cute_tvm_ffi_call((Callee){call, op, false}, arguments, count, result);
}
