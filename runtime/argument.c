// Builds the arguments of compiles and calls.
#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/tensor.h"

#include <stdatomic.h>

static CuteInt new_symbol(int64_t divisibility, int32_t width) {
  static _Atomic int64_t count;
  return (CuteInt){divisibility, width, ++count};
}

CuteInt cute_static_int(int64_t value) { return (CuteInt){.value = value}; }
CuteInt cute_sym_int32(int64_t divisibility) { return new_symbol(divisibility, 32); }
CuteInt cute_sym_int64(int64_t divisibility) { return new_symbol(divisibility, 64); }

CuteArgument cute_argument_dltensor(const DLTensor *tensor) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_TENSOR, .as.tensor.data = tensor};
}

CuteArgument cute_argument_tensor(const CuteTensor *tensor) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_TENSOR,
                        .flags = tensor->argument_flags,
                        .as.tensor = {cute_tensor_dltensor(tensor), tensor}};
}

CuteArgument cute_argument_int(int64_t value) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_INT, .as.integer = value};
}

CuteArgument cute_argument_float(double value) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_FLOAT, .as.number = value};
}

CuteArgument cute_argument_bool(bool value) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_BOOL, .as.integer = value};
}

CuteArgument cute_argument_symbol(CuteInt symbol) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_SYMBOL, .as.symbol = symbol};
}

CuteArgument cute_argument_text(const char *text) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_TEXT, .as.text = text};
}

CuteArgument cute_argument_tuple(const CuteArgument *items, int count) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_TUPLE, .as.list = {items, count}};
}

CuteArgument cute_argument_struct(const CuteArgument *fields, int count) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_STRUCT, .as.list = {fields, count}};
}

CuteArgument cute_argument_named(const char *name, CuteArgument argument) {
  argument.name = name;
  return argument;
}

static bool check_versioned(const DLManagedTensorVersioned *tensor) {
  if (!tensor)
    return CUTE_REFUSE("the tensor is NULL");
  if (tensor->version.major != DLPACK_MAJOR_VERSION)
    return CUTE_REFUSE("the tensor is of DLPack %u.%u, and only major version %d can be read",
                       tensor->version.major, tensor->version.minor, DLPACK_MAJOR_VERSION);
  if ((tensor->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) &&
      tensor->dl_tensor.dtype.bits < 8)
    return CUTE_REFUSE("the tensor's %d-bit elements are padded to bytes; they must be packed",
                       tensor->dl_tensor.dtype.bits);
  return true;
}

CuteStatus cute_argument_versioned(const DLManagedTensorVersioned *tensor, CuteArgument *result) {
  if (!check_versioned(tensor))
    return cute_error_status();
  *result = cute_argument_dltensor(&tensor->dl_tensor);
  if (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
    result->flags = CUTE_ARGUMENT_READ_ONLY;
  if (tensor->flags & DLPACK_FLAG_BITMASK_IS_COPIED)
    result->flags = CUTE_ARGUMENT_READ_ONLY | CUTE_ARGUMENT_COPIED;
  return CUTE_OK;
}

CuteStatus cute_make_ptr(DLDataType dtype, void *address, CuteSpace space, int64_t assumed_align,
                         CuteArgument *result) {
  enum { GMEM_ALIGNMENT = 32 };
  Element element;
  if (assumed_align == 0 && space == CUTE_SPACE_GMEM)
    assumed_align = GMEM_ALIGNMENT;
  if (!cute_dtype_element(dtype, &element) || !cute_space_check(space) ||
      !cute_alignment_check(element, (uintptr_t)address, &assumed_align))
    return cute_error_status();
  *result = (CuteArgument){
      .kind = CUTE_ARGUMENT_POINTER, .dtype = dtype, .as.pointer = {address, assumed_align, space}};
  return CUTE_OK;
}
