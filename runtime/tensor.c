// Makes tensors, real and fake, and answers questions about them.
#include "runtime/tensor.h"

#include "runtime/error.h"
#include "runtime/number.h"

#include <inttypes.h>
#include <stdlib.h>

static bool split_pairs(int rank, int64_t *extents, int64_t *strides) {
  int packed = rank - 1;
  while (packed >= 0 && strides[packed] != 1)
    packed--;
  if (packed < 0)
    return CUTE_REFUSE("a tensor of pairs of 4-bit elements needs a mode with stride 1");
  for (int i = 0; i < rank; i++) {
    int64_t *doubled = i == packed ? &extents[i] : &strides[i];
    if (__builtin_mul_overflow(*doubled, 2, doubled))
      return CUTE_REFUSE("the tensor's layout overflows 64 bits");
  }
  return true;
}

bool cute_dltensor_read(const DLTensor *tensor, int64_t *extents, int64_t *strides) {
  if (tensor->ndim && !tensor->shape)
    return CUTE_REFUSE("the tensor has rank %d, but no shape", tensor->ndim);
  int64_t compact = 1;
  for (int i = tensor->ndim - 1; i >= 0; i--) {
    extents[i] = tensor->shape[i];
    if (extents[i] < 0)
      return CUTE_REFUSE("extent %d of the tensor is negative: %" PRId64, i, extents[i]);
    strides[i] = tensor->strides ? tensor->strides[i] : compact;
    if (!tensor->strides && extents[i] && __builtin_mul_overflow(compact, extents[i], &compact))
      return CUTE_REFUSE("the tensor's size overflows 64 bits");
  }
  return tensor->dtype.lanes == 1 || split_pairs(tensor->ndim, extents, strides);
}

bool cute_device_space(DLDevice device, Space *space) {
  switch (device.device_type) {
  case kDLCPU:
  case kDLCUDAHost: *space = SPACE_GENERIC; return true;
  case kDLCUDA:
  case kDLCUDAManaged: *space = SPACE_GMEM; return true;
  default:
    return CUTE_REFUSE("DLPack's device type %d is neither the CPU nor CUDA", device.device_type);
  }
}

bool cute_alignment_check(Element element, uintptr_t address, int64_t *alignment) {
  if (*alignment == 0)
    *alignment = cute_element_alignment(element);
  if (*alignment < 0 || *alignment > 1 << 30 || (*alignment & (*alignment - 1)))
    return CUTE_REFUSE("an alignment is a power of two up to 2^30, not %" PRId64, *alignment);
  if (address % (uintptr_t)*alignment)
    return CUTE_REFUSE("the address %#" PRIxPTR " is aligned to %" PRIuPTR " bytes, not %" PRId64,
                       address, address & -address, *alignment);
  return true;
}

bool cute_space_check(CuteSpace space) {
  return (unsigned)space < SPACE_COUNT || CUTE_REFUSE("%d is no memory space", space);
}

bool cute_public_int_check(CuteInt value) {
  if (value.width != 0 && value.width != 32 && value.width != 64)
    return CUTE_REFUSE("a dynamic integer has 32 or 64 bits, not %d", value.width);
  if (value.width && (value.value < 1 || (value.width == 32 && value.value > INT32_MAX)))
    return CUTE_REFUSE("%" PRId64 " is no divisibility of a %d-bit integer", value.value,
                       value.width);
  return true;
}

static bool check_rank(int rank) {
  return (rank >= 0 && rank <= CUTE_MAX_RANK) ||
         CUTE_REFUSE("a tensor has rank 0 to %d, not %d", CUTE_MAX_RANK, rank);
}

// No layout has a static extent of 0.
static CuteInt as_extent(CuteInt extent) {
  return extent.value ? extent : (CuteInt){.value = 1, .width = 64};
}

bool cute_tensor_init(CuteTensor *tensor, const DLTensor *data, int64_t assumed_align) {
  if (!data)
    return CUTE_REFUSE("the tensor is NULL");
  *tensor = (CuteTensor){.data = *data, .alignment = assumed_align, .measured = true};
  tensor->data.dtype = cute_dltensor_dtype(data);
  tensor->data.shape = tensor->extents;
  tensor->data.strides = tensor->strides;
  if (!check_rank(data->ndim) || !cute_dtype_element(tensor->data.dtype, &tensor->element) ||
      !cute_device_space(data->device, &tensor->space) ||
      !cute_dltensor_read(data, tensor->extents, tensor->strides))
    return false;
  if (cute_device_is_simulated_gpu(data->device))
    tensor->space = SPACE_GMEM;
  bool empty = false;
  for (int i = 0; i < data->ndim; i++) {
    tensor->shape[i] = as_extent(cute_static_int(tensor->extents[i]));
    tensor->stride[i] = cute_static_int(tensor->strides[i]);
    empty |= tensor->extents[i] == 0;
  }
  return cute_alignment_check(tensor->element, empty ? 0 : cute_dltensor_address(data),
                              &tensor->alignment);
}

enum { TYPICAL_EXTENT = 4096, TYPICAL_LINE = 128 };

// The elements that a mode adds to a tensor's span.
static double reach_of(const CuteTensor *tensor, int mode) {
  double stride = (double)tensor->strides[mode];
  return (stride < 0 ? -stride : stride) * (double)tensor->extents[mode];
}

// A mode of unknown stride lies outside those of known strides, and outside the later ones.
static void choose_typical_strides(CuteTensor *tensor) {
  double span = 1;
  for (int i = 0; i < tensor->data.ndim; i++)
    if (!tensor->stride[i].width && reach_of(tensor, i) > span)
      span = reach_of(tensor, i);
  for (int i = tensor->data.ndim - 1; i >= 0; i--)
    if (tensor->stride[i].width) {
      int64_t least = (int64_t)(span < 0x1p52 ? span : 0x1p52);
      tensor->strides[i] = (least + TYPICAL_LINE - 1) / TYPICAL_LINE * TYPICAL_LINE;
      span = tensor->extents[i] ? reach_of(tensor, i) : span;
    }
}

bool cute_tensor_init_fake(CuteTensor *tensor, Element element, int rank, const CuteInt *shape,
                           const CuteInt *stride, Space space, int64_t assumed_align) {
  *tensor = (CuteTensor){.data = {.device = {space == SPACE_GMEM ? kDLCUDA : kDLCPU,
                                             space == SPACE_GMEM ? CUTE_DEVICE_AUTO : 0},
                                  .ndim = rank,
                                  .dtype = cute_element_dtype(element),
                                  .shape = tensor->extents,
                                  .strides = tensor->strides},
                         .fake = true,
                         .measured = true,
                         .element = element,
                         .space = space,
                         .alignment = assumed_align};
  if (!check_rank(rank) || !cute_space_check((CuteSpace)space))
    return false;
  for (int i = 0; i < rank; i++) {
    if (!cute_public_int_check(shape[i]) || !cute_public_int_check(stride[i]))
      return false;
    if (shape[i].value < 0)
      return CUTE_REFUSE("extent %d of the tensor is negative: %" PRId64, i, shape[i].value);
    tensor->shape[i] = as_extent(shape[i]);
    tensor->stride[i] = stride[i];
    tensor->extents[i] = shape[i].width ? TYPICAL_EXTENT : shape[i].value;
    tensor->strides[i] = stride[i].value;
    tensor->measured &= !shape[i].width && !stride[i].width;
  }
  choose_typical_strides(tensor);
  return cute_alignment_check(element, 0, &tensor->alignment);
}

CuteTensor *cute_tensor_from_dlpack(const DLTensor *data, int64_t assumed_align) {
  CuteTensor *tensor = cute_allocate(1, sizeof *tensor);
  if (tensor && cute_tensor_init(tensor, data, assumed_align))
    return tensor;
  free(tensor);
  return NULL;
}

CuteTensor *cute_tensor_from_dlpack_versioned(const DLManagedTensorVersioned *data,
                                              int64_t assumed_align) {
  CuteArgument argument;
  if (cute_argument_versioned(data, &argument) != CUTE_OK)
    return NULL;
  CuteTensor *tensor = cute_tensor_from_dlpack(argument.as.tensor.data, assumed_align);
  if (tensor)
    tensor->argument_flags = argument.flags;
  return tensor;
}

CuteTensor *cute_make_fake_tensor(DLDataType dtype, int rank, const CuteInt *shape,
                                  const CuteInt *stride, CuteSpace space, int64_t assumed_align) {
  Element element;
  CuteTensor *tensor = cute_allocate(1, sizeof *tensor);
  if (tensor && cute_dtype_element(dtype, &element) &&
      cute_tensor_init_fake(tensor, element, rank, shape, stride, (Space)space, assumed_align))
    return tensor;
  free(tensor);
  return NULL;
}

CuteTensor *cute_make_fake_compact_tensor(DLDataType dtype, int rank, const CuteInt *shape,
                                          const int *stride_order, CuteSpace space,
                                          int64_t assumed_align) {
  if (!check_rank(rank) || (stride_order && !cute_order_check(rank, stride_order)))
    return NULL;
  int order[CUTE_MAX_RANK] = {0};
  for (int mode = 0; mode < rank; mode++)
    order[rank - 1 - (stride_order ? stride_order[mode] : mode)] = mode;
  CuteInt stride[CUTE_MAX_RANK];
  if (!cute_strides_from_order(rank, shape, order, stride))
    return NULL;
  return cute_make_fake_tensor(dtype, rank, shape, stride, space, assumed_align);
}

void cute_tensor_destroy(CuteTensor *tensor) { free(tensor); }

CuteStatus cute_tensor_set_element_type(CuteTensor *tensor, DLDataType dtype) {
  Element element;
  if (!cute_dtype_element(dtype, &element))
    return cute_error_status();
  if (!tensor->fake && dtype.bits > tensor->data.dtype.bits)
    return cute_status(CUTE_REFUSE("a tensor of %s is too small to hold as many %s",
                                   cute_elements[tensor->element].name,
                                   cute_elements[element].name));
  if (tensor->fake && tensor->alignment < cute_element_alignment(element))
    tensor->alignment = cute_element_alignment(element);
  tensor->element = element;
  tensor->data.dtype = dtype;
  return CUTE_OK;
}

int cute_tensor_rank(const CuteTensor *tensor) { return tensor->data.ndim; }
const CuteInt *cute_tensor_shape(const CuteTensor *tensor) { return tensor->shape; }
const CuteInt *cute_tensor_stride(const CuteTensor *tensor) { return tensor->stride; }
DLDataType cute_tensor_element_type(const CuteTensor *tensor) { return tensor->data.dtype; }
CuteSpace cute_tensor_memspace(const CuteTensor *tensor) { return (CuteSpace)tensor->space; }
int64_t cute_tensor_alignment(const CuteTensor *tensor) { return tensor->alignment; }

const DLTensor *cute_tensor_dltensor(const CuteTensor *tensor) {
  return tensor->fake ? NULL : &tensor->data;
}

void *cute_tensor_data_ptr(const CuteTensor *tensor) {
  return (void *)cute_dltensor_address(&tensor->data);
}

CuteArgument cute_tensor_iterator(const CuteTensor *tensor) {
  return (CuteArgument){
      .kind = CUTE_ARGUMENT_POINTER,
      .flags = tensor->argument_flags,
      .dtype = tensor->data.dtype,
      .as.pointer = {cute_tensor_data_ptr(tensor), tensor->alignment, (CuteSpace)tensor->space}};
}

bool cute_tensor_span(const CuteTensor *tensor, int64_t *lowest, int64_t *highest) {
  *lowest = *highest = 0;
  for (int i = 0; i < tensor->data.ndim; i++) {
    if (tensor->extents[i] == 0) {
      *lowest = 0;
      *highest = -1;
      return true;
    }
    int64_t reach;
    int64_t *end = tensor->strides[i] < 0 ? lowest : highest;
    if (__builtin_mul_overflow(tensor->extents[i] - 1, tensor->strides[i], &reach) ||
        __builtin_add_overflow(*end, reach, end))
      return false;
  }
  // This leaves room to count in bits.
  return *lowest > -(INT64_MAX >> 8) && *highest < INT64_MAX >> 8;
}

int64_t cute_tensor_size_in_bytes(const CuteTensor *tensor) {
  int64_t lowest, highest;
  if (!tensor->measured || !cute_tensor_span(tensor, &lowest, &highest))
    return -1;
  return ((highest - lowest + 1) * tensor->data.dtype.bits + 7) / 8;
}

int cute_tensor_leading_dim(const CuteTensor *tensor) {
  for (int i = 0; i < tensor->data.ndim; i++)
    if (tensor->strides[i] == 1 && tensor->extents[i] > 1)
      return i;
  return CUTE_NO_MODE;
}
