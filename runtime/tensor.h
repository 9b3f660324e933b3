// What is behind a CuteTensor, and the reading of DLPack's tensors.
#ifndef CUTE_RUNTIME_TENSOR_H
#define CUTE_RUNTIME_TENSOR_H

#include "layout/element.h"

#include <cute/device.h>
#include <cute/tensor.h>

_Static_assert((int)SPACE_GMEM == CUTE_SPACE_GMEM && (int)SPACE_RMEM == CUTE_SPACE_RMEM,
               "a CuteSpace is a Space");

// It points into itself, so it must not be moved.
struct CuteTensor {
  DLTensor data;
  bool fake;
  uint32_t argument_flags; // whether it is read-only, and why
  Element element;
  Space space;
  int64_t alignment;
  CuteInt shape[CUTE_MAX_RANK], stride[CUTE_MAX_RANK];
  bool measured; // unless it is fake and has unknown numbers, for which these hold typical ones
  int64_t extents[CUTE_MAX_RANK], strides[CUTE_MAX_RANK];
  bool ordered; // by cute_tensor_mark_compact_shape_dynamic
  int order[CUTE_MAX_RANK];
};

// As cute_tensor_from_dlpack and cute_make_fake_tensor, in the caller's memory.
bool cute_tensor_init(CuteTensor *tensor, const DLTensor *data, int64_t assumed_align);
bool cute_tensor_init_fake(CuteTensor *tensor, Element element, int rank, const CuteInt *shape,
                           const CuteInt *stride, Space space, int64_t assumed_align);

// Marks the layout dynamic, with no leading mode where that would be ambiguous.
void cute_tensor_mark_bare(CuteTensor *tensor);

// The offsets of the lowest and highest element; 0 and -1 if there is none. False on overflow.
bool cute_tensor_span(const CuteTensor *tensor, int64_t *lowest, int64_t *highest);

// The strides of a compact tensor; `order` lists its modes, outermost first.
bool cute_strides_from_order(int rank, const CuteInt *shape, const int *order, CuteInt *stride);
bool cute_order_check(int rank, const int *order);

// Writes the tensor's `ndim` extents and strides, counted in single elements.
bool cute_dltensor_read(const DLTensor *tensor, int64_t *extents, int64_t *strides);
// The type of one element: a pair of 4-bit elements is two.
static inline DLDataType cute_dltensor_dtype(const DLTensor *tensor) {
  DLDataType dtype = tensor->dtype;
  if (dtype.bits == 4 && dtype.lanes == 2)
    dtype.lanes = 1;
  return dtype;
}
static inline uintptr_t cute_dltensor_address(const DLTensor *tensor) {
  return (uintptr_t)tensor->data + tensor->byte_offset;
}
static inline bool cute_device_is_simulated_gpu(DLDevice device) {
  return device.device_type == kDLCPU && device.device_id == CUTE_DEVICE_SIMULATED;
}
// False for a device that is neither the CPU nor a CUDA GPU.
bool cute_device_space(DLDevice device, Space *space);

// Each records a failure if it returns false. An alignment of 0 becomes the element size.
bool cute_alignment_check(Element element, uintptr_t address, int64_t *alignment);
bool cute_space_check(CuteSpace space);
bool cute_public_int_check(CuteInt value);

// Why an argument with CUTE_ARGUMENT_READ_ONLY cannot be written; it follows "is".
static inline const char *cute_read_only_reason(const CuteArgument *argument) {
  return argument->flags & CUTE_ARGUMENT_COPIED ? "a copy that its DLPack producer made (IS_COPIED)"
                                                : "read-only";
}

#endif
