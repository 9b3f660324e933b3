// Swizzles, and slices of swizzled layouts.
#include "layout/layout.h"

// The lower and the higher of a swizzle's two fields of bits.
static int64_t low_field(Swizzle swizzle) {
  return ((INT64_C(1) << swizzle.bits) - 1) << swizzle.base;
}

Int cute_swizzle_apply(Algebra *g, Swizzle swizzle, Int offset) {
  if (swizzle.bits == 0)
    return offset;
  Int field = cute_int(low_field(swizzle)), moved;
  if (swizzle.shift >= 0) {
    Int shifted = cute_int_bitwise(g, INT_SHR, offset, cute_int(swizzle.shift));
    moved = cute_int_bitwise(g, INT_AND, shifted, field);
  } else {
    if (!cute_int_is_static(offset) && swizzle.base + swizzle.bits - swizzle.shift > 31)
      offset = cute_int_dynamic(g, offset, 64);
    Int masked = cute_int_bitwise(g, INT_AND, offset, field);
    moved = cute_int_bitwise(g, INT_SHL, masked, cute_int(-swizzle.shift));
  }
  return cute_int_bitwise(g, INT_XOR, offset, moved);
}
