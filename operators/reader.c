// Takes arguments one by one, and names those of the wrong kind.
#include "operators/reader.h"

#include "operators/matrix.h"
#include "operators/operand.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

const CuteArgument *cute_take(ArgumentReader *r, const char *name, CuteArgumentKind kind,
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

const DLTensor *cute_take_tensor(ArgumentReader *r, const char *name, bool is_written) {
  const CuteArgument *argument = cute_take(r, name, CUTE_ARGUMENT_TENSOR, "a tensor");
  if (!argument)
    return NULL;
  if (is_written && argument->flags & CUTE_ARGUMENT_READ_ONLY)
    r->failed = !CUTE_REFUSE("'%s' is written, but the tensor is %s", name,
                             cute_read_only_reason(argument));
  const CuteTensor *fake = argument->as.tensor.marked;
  if (argument->as.tensor.data || fake)
    return argument->as.tensor.data ? argument->as.tensor.data : &fake->data;
  r->failed = !CUTE_REFUSE("the tensor '%s' is NULL", name);
  return NULL;
}

double cute_take_number(ArgumentReader *r, const char *name, double otherwise) {
  const CuteArgument *argument = cute_take(r, name, CUTE_ARGUMENT_FLOAT, "a number");
  if (!argument)
    return otherwise;
  return argument->kind == CUTE_ARGUMENT_INT ? (double)argument->as.integer : argument->as.number;
}

const char *cute_take_text(ArgumentReader *r, const char *name) {
  const CuteArgument *argument = cute_take(r, name, CUTE_ARGUMENT_TEXT, "a string");
  return argument ? argument->as.text : NULL;
}

bool cute_take_truth(ArgumentReader *r, const char *name) {
  const CuteArgument *argument = cute_take(r, name, CUTE_ARGUMENT_BOOL, "a truth value");
  return argument && argument->as.integer;
}

bool cute_reader_finish(const ArgumentReader *r) {
  return !r->failed && (r->next == r->end ||
                        CUTE_REFUSE("the last %td arguments are too many", r->end - r->next));
}

bool cute_take_workspace(ArgumentReader *r, const DLTensor *output, const char *output_name,
                         void **workspace, size_t *size) {
  const DLTensor *tensor = cute_take_tensor(r, "workspace", true);
  *workspace = NULL;
  *size = 0;
  if (!cute_reader_finish(r))
    return false;
  if (!tensor || !output)
    return true;
  if (!cute_operands_share_device(tensor, "workspace", output, output_name))
    return CUTE_REFUSE("the workspace is not on the device of '%s'", output_name);
  int64_t count = 1;
  for (int mode = tensor->ndim - 1; mode >= 0; count *= tensor->shape[mode--])
    if (tensor->strides && tensor->shape[mode] > 1 && tensor->strides[mode] != count)
      return CUTE_REFUSE("the workspace must be compact");
  if (count && !tensor->data)
    return CUTE_REFUSE("the workspace has no data");
  // An empty tensor may have no address, and NULL would ask the run to allocate.
  static _Alignas(VECTOR_BYTES) char nothing;
  *workspace = count ? (void *)cute_dltensor_address(tensor) : &nothing;
  *size = (size_t)count * tensor->dtype.bits * tensor->dtype.lanes / 8;
  return true;
}
