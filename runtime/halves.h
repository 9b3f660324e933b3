// The bits of floats, and the helpers that LLVM calls to convert f16 and bf16 on the CPU.
#ifndef CUTE_RUNTIME_HALVES_H
#define CUTE_RUNTIME_HALVES_H

#include <stdint.h>
#include <string.h>

static inline float float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t float_to_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline double double_from_bits(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint64_t double_to_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float float_from_half(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7fff) << 13;
  uint32_t value = magnitude >= 0x7c00U << 13
                       ? magnitude | 0x7f800000U
                       : float_to_bits(float_from_bits(magnitude) * 0x1p112F);
  return float_from_bits(value | (bits & 0x8000) << 16);
}

// Each is linked as __NAME. A 16-bit float travels in the low bits of a float.
// clang-format off
#define CUTE_HALF_HELPERS(X)                                                                       \
  X(float, extendhfsf2, float) X(double, extendhfdf2, float) X(float, extendbfsf2, float)          \
  X(float, truncsfhf2, float) X(float, truncdfhf2, double)                                         \
  X(float, truncsfbf2, float) X(float, truncdfbf2, double)
// clang-format on

#define CUTE_DECLARE_HELPER(Result, name, Argument)                                                \
  Result cute_helper_##name(Argument value) __asm__("__" #name);

CUTE_HALF_HELPERS(CUTE_DECLARE_HELPER)

#endif
