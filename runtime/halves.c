// Older versions of libgcc lack some of these helpers, and newer ones would change what is moved.
#include "runtime/halves.h"

#include "runtime/number.h"

#include <math.h>

static float narrow(Element element, double value) {
  uint64_t bits = cute_float_bits(element, value);
  if (isnan(value)) // keeps the upper bits of its payload
    bits |= (double_to_bits(value) << 12) >> (64 - (element == ELEMENT_F16 ? 10 : 7));
  return float_from_bits((uint32_t)bits);
}

float cute_helper_extendhfsf2(float value) { return float_from_half(float_to_bits(value)); }
double cute_helper_extendhfdf2(float value) { return float_from_half(float_to_bits(value)); }
float cute_helper_extendbfsf2(float value) { return float_from_bits(float_to_bits(value) << 16); }
float cute_helper_truncsfhf2(float value) { return narrow(ELEMENT_F16, value); }
float cute_helper_truncdfhf2(double value) { return narrow(ELEMENT_F16, value); }
float cute_helper_truncdfbf2(double value) { return narrow(ELEMENT_BF16, value); }

// LLVM carries a bf16 from block to block as an f32, so what is exact stays as it is, even a
// signalling NaN.
float cute_helper_truncsfbf2(float value) {
  uint32_t bits = float_to_bits(value);
  return bits & 0xffff ? narrow(ELEMENT_BF16, value) : float_from_bits(bits >> 16);
}
