// A GEMM as a flat list of arguments, for Python and for TVM-FFI.
#include "operators/operator.h"

#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/tensor.h"
#include "runtime/tvm_ffi.h"

typedef struct ArgumentReader {
  const CuteArgument *next, *end;
  bool failed;
} ArgumentReader;

// NULL for none, and after a failure.
static const CuteArgument *take(ArgumentReader *r, const char *name, CuteArgumentKind kind,
                                const char *what) {
  const CuteArgument *argument = r->next < r->end && !r->failed ? r->next++ : NULL;
  if (!argument || argument->kind == CUTE_ARGUMENT_NONE)
    return NULL;
  if (argument->kind == kind ||
      (kind == CUTE_ARGUMENT_FLOAT && argument->kind == CUTE_ARGUMENT_INT))
    return argument;
  r->failed = !CUTE_REFUSE("'%s' must be %s", name, what);
  return NULL;
}

static const DLTensor *take_tensor(ArgumentReader *r, const char *name, bool is_written) {
  const CuteArgument *argument = take(r, name, CUTE_ARGUMENT_TENSOR, "a tensor");
  if (!argument)
    return NULL;
  if (is_written && argument->flags & CUTE_ARGUMENT_READ_ONLY)
    r->failed = !CUTE_REFUSE("'%s' is written, but the tensor is %s", name,
                             cute_read_only_reason(argument));
  if (argument->as.tensor.data)
    return argument->as.tensor.data;
  r->failed = !CUTE_REFUSE("'%s' is a fake tensor, but an operator is chosen for a real one", name);
  return NULL;
}

static double take_number(ArgumentReader *r, const char *name, double otherwise) {
  const CuteArgument *argument = take(r, name, CUTE_ARGUMENT_FLOAT, "a number");
  if (!argument)
    return otherwise;
  return argument->kind == CUTE_ARGUMENT_INT ? (double)argument->as.integer : argument->as.number;
}

static const char *take_text(ArgumentReader *r, const char *name) {
  const CuteArgument *argument = take(r, name, CUTE_ARGUMENT_TEXT, "a string");
  return argument ? argument->as.text : NULL;
}

static bool read_workspace(const DLTensor *tensor, const DLTensor *d, void **workspace,
                           size_t *size) {
  *workspace = NULL;
  *size = 0;
  if (!tensor || !d)
    return true;
  if (cute_device_is_gpu(tensor->device) != cute_device_is_gpu(d->device) ||
      (cute_device_is_gpu(d->device) && tensor->device.device_id != d->device.device_id))
    return CUTE_REFUSE("the workspace is not on the device of 'd'");
  int64_t count = 1;
  for (int mode = tensor->ndim - 1; mode >= 0; count *= tensor->shape[mode--])
    if (tensor->strides && tensor->shape[mode] > 1 && tensor->strides[mode] != count)
      return CUTE_REFUSE("the workspace must be compact");
  // An empty tensor may have no address, and NULL would ask the run to allocate.
  static _Alignas(VECTOR_BYTES) char nothing;
  *workspace = count ? (void *)cute_dltensor_address(tensor) : &nothing;
  *size = (size_t)count * tensor->dtype.bits * tensor->dtype.lanes / 8;
  return true;
}

CuteStatus cute_gemm_from_arguments(const CuteArgument *arguments, int count, CuteGemm *gemm,
                                    void **workspace, size_t *workspace_size) {
  ArgumentReader r = {arguments, arguments + count, false};
  *gemm = (CuteGemm){.size = sizeof *gemm};
  gemm->a = take_tensor(&r, "a", false);
  gemm->b = take_tensor(&r, "b", false);
  gemm->d = take_tensor(&r, "d", true);
  gemm->alpha = take_number(&r, "alpha", 1);
  bool has_beta = r.next < r.end && r.next->kind != CUTE_ARGUMENT_NONE;
  gemm->beta = take_number(&r, "beta", 0);
  const DLTensor **fused[] = {&gemm->c, &gemm->bias, &gemm->scale_a, &gemm->scale_b, &gemm->aux};
  for (Role role = C; role < ROLES; role++)
    *fused[role - C] = take_tensor(&r, cute_role_names[role], false);
  if (gemm->c && !has_beta)
    gemm->beta = 1;
  gemm->activation = take_text(&r, "activation");
  gemm->source = take_text(&r, "source");
  const char *accumulator = take_text(&r, "accumulator");
  const CuteArgument *fast = take(&r, "fast_accumulation", CUTE_ARGUMENT_BOOL, "a truth value");
  gemm->fast_accumulation = fast && fast->as.integer;
  const DLTensor *room = take_tensor(&r, "workspace", true);
  return cute_status(
      !r.failed && (r.next == r.end || CUTE_REFUSE("%d arguments are too many", count)) &&
      (!accumulator || cute_dtype_parse(accumulator, &gemm->accumulator) == CUTE_OK) &&
      read_workspace(room, gemm->d, workspace, workspace_size));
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
