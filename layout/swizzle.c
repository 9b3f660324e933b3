// Swizzles, which permute offsets so that neighbours in a column fall into different banks.
#include "layout/layout.h"

Int cute_swizzle_apply(Algebra *g, Swizzle swizzle, Int offset) {
  if (swizzle.bits == 0)
    return offset;
  Int low_field = cute_int(((INT64_C(1) << swizzle.bits) - 1) << swizzle.base), moved;
  if (swizzle.shift >= 0) {
    Int shifted = cute_int_bitwise(g, INT_SHR, offset, cute_int(swizzle.shift));
    moved = cute_int_bitwise(g, INT_AND, shifted, low_field);
  } else {
    // Bit 31 of a 32-bit leaf would be its sign.
    if (!cute_int_is_static(offset) && swizzle.base + swizzle.bits - swizzle.shift > 31)
      offset = cute_int_dynamic(g, offset, 64);
    Int masked = cute_int_bitwise(g, INT_AND, offset, low_field);
    moved = cute_int_bitwise(g, INT_SHL, masked, cute_int(-swizzle.shift));
  }
  return cute_int_bitwise(g, INT_XOR, offset, moved);
}
