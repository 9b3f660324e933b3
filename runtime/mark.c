// Marks parts of a tensor's layout as dynamic, so that one compile serves many sizes.
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

static CuteInt dynamic(int64_t divisor) { return (CuteInt){.value = divisor, .width = 64}; }

static bool check_mode(const CuteTensor *tensor, int mode) {
  return (mode >= 0 && mode < tensor->data.ndim) ||
         CUTE_REFUSE("a tensor of rank %d has no mode %d", tensor->data.ndim, mode);
}

// False if several modes could lead.
static bool deduce_leading_mode(const CuteTensor *tensor, int *leading) {
  int units = 0, long_units = 0;
  *leading = CUTE_NO_MODE;
  for (int i = 0; i < tensor->data.ndim; i++) {
    if (tensor->strides[i] != 1)
      continue;
    units++;
    long_units += tensor->extents[i] > 1;
    if (units == 1 || tensor->extents[i] > 1)
      *leading = i;
  }
  return units <= 1 || long_units == 1;
}

static void make_layout_dynamic(CuteTensor *tensor, int leading) {
  for (int i = 0; i < tensor->data.ndim; i++) {
    tensor->shape[i] = dynamic(1);
    bool stays = i == leading || tensor->strides[i] == 0;
    tensor->stride[i] = stays ? cute_static_int(tensor->strides[i]) : dynamic(1);
  }
}

void cute_tensor_mark_bare(CuteTensor *tensor) {
  int leading;
  bool deduced = deduce_leading_mode(tensor, &leading);
  make_layout_dynamic(tensor, deduced ? leading : CUTE_NO_MODE);
}

static bool mark_layout(CuteTensor *tensor, int leading) {
  if (leading == CUTE_NO_MODE) {
    if (!deduce_leading_mode(tensor, &leading))
      return CUTE_REFUSE("several modes have stride 1, so the leading one must be given");
  } else if (!check_mode(tensor, leading)) {
    return false;
  } else if (!tensor->measured && tensor->stride[leading].width) {
    return CUTE_REFUSE("mode %d cannot lead: its stride is dynamic, not 1", leading);
  } else if (tensor->strides[leading] != 1) {
    return CUTE_REFUSE("mode %d cannot lead: its stride is %" PRId64 ", not 1", leading,
                       tensor->strides[leading]);
  }
  make_layout_dynamic(tensor, leading);
  return true;
}

CuteStatus cute_tensor_mark_layout_dynamic(CuteTensor *tensor, int leading_dim) {
  return cute_status(mark_layout(tensor, leading_dim));
}

bool cute_order_check(int rank, const int *order) {
  bool seen[CUTE_MAX_RANK] = {false};
  for (int i = 0; i < rank; i++) {
    if (order[i] < 0 || order[i] >= rank || seen[order[i]])
      return CUTE_REFUSE("stride_order must hold each of 0 to %d once, but entry %d is %d",
                         rank - 1, i, order[i]);
    seen[order[i]] = true;
  }
  return true;
}

bool cute_strides_from_order(int rank, const CuteInt *shape, const int *order, CuteInt *stride) {
  CuteInt product = cute_static_int(1);
  for (int i = rank - 1; i >= 0; i--) {
    CuteInt extent = shape[order[i]];
    stride[order[i]] = product;
    if (extent.width)
      product.width = 64;
    if (extent.value && __builtin_mul_overflow(product.value, extent.value, &product.value))
      return CUTE_REFUSE("the tensor's size overflows 64 bits");
  }
  return true;
}

static bool sort_modes(const CuteTensor *tensor, int *order) {
  for (int mode = 0; mode < tensor->data.ndim; mode++) {
    int outside = 0;
    for (int other = 0; other < tensor->data.ndim; other++) {
      if (other != mode && tensor->strides[other] == tensor->strides[mode])
        return CUTE_REFUSE("the order of the strides cannot be deduced, since modes %d and %d both "
                           "have stride %" PRId64 "; give stride_order",
                           mode, other, tensor->strides[mode]);
      outside += tensor->strides[other] > tensor->strides[mode];
    }
    order[outside] = mode;
  }
  return true;
}

static bool choose_order(const CuteTensor *tensor, const int *given, int *order) {
  if (!given && !tensor->ordered)
    return sort_modes(tensor, order);
  size_t size = (size_t)tensor->data.ndim * sizeof *order;
  memcpy(order, given ? given : tensor->order, size);
  if (tensor->ordered && memcmp(order, tensor->order, size) != 0)
    return CUTE_REFUSE("stride_order differs from that of an earlier call");
  return cute_order_check(tensor->data.ndim, order);
}

static bool check_compact(const CuteTensor *tensor, const int *order) {
  if (cute_tensor_size_in_bytes(tensor) == 0)
    return true;
  int64_t product = 1;
  for (int i = tensor->data.ndim - 1; i >= 0; i--) {
    int mode = order[i];
    if (tensor->extents[mode] != 1 && tensor->strides[mode] != product)
      return CUTE_REFUSE("the tensor is not compact in that order: mode %d has stride %" PRId64
                         ", not %" PRId64,
                         mode, tensor->strides[mode], product);
    if (__builtin_mul_overflow(product, tensor->extents[mode], &product))
      return CUTE_REFUSE("the tensor's size overflows 64 bits");
  }
  return true;
}

static bool mark_extent(CuteTensor *tensor, int mode, const int *given, int64_t divisibility) {
  if (!tensor->measured)
    return CUTE_REFUSE("a fake tensor with a dynamic layout is not known to be compact");
  int order[CUTE_MAX_RANK] = {0};
  if (!check_mode(tensor, mode) || !cute_public_int_check(dynamic(divisibility)) ||
      !choose_order(tensor, given, order) || !check_compact(tensor, order))
    return false;
  if (tensor->extents[mode] % divisibility)
    return CUTE_REFUSE("the extent of mode %d, %" PRId64 ", is not a multiple of %" PRId64, mode,
                       tensor->extents[mode], divisibility);

  CuteInt shape[CUTE_MAX_RANK], stride[CUTE_MAX_RANK];
  memcpy(shape, tensor->shape, sizeof shape);
  shape[mode] = dynamic(divisibility);
  if (!cute_strides_from_order(tensor->data.ndim, shape, order, stride))
    return false;
  for (int i = 0; i < tensor->data.ndim; i++) {
    tensor->shape[i] = shape[i];
    tensor->stride[i] = !shape[i].width && shape[i].value == 1 ? cute_static_int(0) : stride[i];
    tensor->order[i] = order[i];
  }
  tensor->ordered = true;
  return true;
}

CuteStatus cute_tensor_mark_compact_shape_dynamic(CuteTensor *tensor, int mode,
                                                  const int *stride_order, int64_t divisibility) {
  return cute_status(mark_extent(tensor, mode, stride_order, divisibility));
}
