// Older versions of libgcc lack some of these helpers, and newer ones would change what is moved.
#include "runtime/halves.h"

#include "runtime/number.h"

#include <math.h>

// Only the definitions are weak. A weak reference would not draw this file from an archive.
#define WEAKEN(Result, name, Argument)                                                             \
  __attribute__((weak)) Result cute_helper_##name(Argument value);
CUTE_HALF_HELPERS(WEAKEN)

static float narrow(Element element, double value) {
  uint64_t bits = cute_float_bits(element, value);
  if (isnan(value)) // keeps the upper bits of its payload
    bits |= (double_to_bits(value) << 12) >> (64 - (element == ELEMENT_F16 ? 10 : 7));
  return float_from_bits((uint32_t)bits);
}

float cute_helper_extendhfsf2(float value) { return float_from_half(float_to_bits(value)); }
double cute_helper_extendhfdf2(float value) { return float_from_half(float_to_bits(value)); }
float cute_helper_extendbfsf2(float value) { return float_from_bits(float_to_bits(value) << 16); }
float cute_helper_truncdfhf2(double value) { return narrow(ELEMENT_F16, value); }
float cute_helper_truncdfbf2(double value) { return narrow(ELEMENT_BF16, value); }

// Just under half a step, and one more if the kept part is odd, carries as ties to even do.
static uint32_t round_off(uint32_t bits, int dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// Every operation on f16 ends here, so numbers in its range have a short way.
float cute_helper_truncsfhf2(float value) {
  float magnitude = fabsf(value);
  if (!(magnitude < 0x1p16F))
    return narrow(ELEMENT_F16, value);
  // The last place of 0.5 is the least subnormal f16.
  uint32_t bits = magnitude < 0x1p-14F ? float_to_bits(magnitude + 0.5F) - float_to_bits(0.5F)
                                       : round_off(float_to_bits(magnitude * 0x1p-112F), 13);
  return float_from_bits(bits | (float_to_bits(value) >> 16 & 0x8000));
}

// LLVM carries a bf16 from block to block as an f32, so what is exact stays as it is, even a
// signalling NaN.
float cute_helper_truncsfbf2(float value) {
  uint32_t bits = float_to_bits(value);
  return isnan(value) && bits & 0xffff ? narrow(ELEMENT_BF16, value)
                                       : float_from_bits(round_off(bits, 16));
}
