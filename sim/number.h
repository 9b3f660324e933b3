// PTX's types, and exact conversions between its floating-point formats and double.
#ifndef CUTE_SIM_NUMBER_H
#define CUTE_SIM_NUMBER_H

#include "runtime/halves.h"

#include <stdbool.h>
#include <stdint.h>

typedef enum PtxTypeName {
  PTX_PRED,
  PTX_B8,
  PTX_B16,
  PTX_B32,
  PTX_B64,
  PTX_B128,
  PTX_U8,
  PTX_U16,
  PTX_U32,
  PTX_U64,
  PTX_S8,
  PTX_S16,
  PTX_S32,
  PTX_S64,
  PTX_UE8M0,
  PTX_UE4M3,
  PTX_E2M1,
  PTX_E2M3,
  PTX_E3M2,
  PTX_E4M3,
  PTX_E5M2,
  PTX_F16,
  PTX_BF16,
  PTX_TF32,
  PTX_F32,
  PTX_F64,
  PTX_E2M1X2,
  PTX_E2M3X2,
  PTX_E3M2X2,
  PTX_UE8M0X2,
  PTX_E4M3X2,
  PTX_E5M2X2,
  PTX_F16X2,
  PTX_BF16X2,
  PTX_F32X2,
  PTX_TYPE_COUNT,
} PtxTypeName;

// What a format does with its highest exponent.
typedef enum TopExponent { TOP_IEEE, TOP_ONE_NAN, TOP_FINITE } TopExponent;

typedef struct PtxType {
  const char *name;
  int bits, lanes; // bits of one lane; lane 0 is the lowest
  bool is_signed;
  int exponent_bits, fraction_bits; // 0 for integers; tf32 leaves its low bits unused
  TopExponent top;
} PtxType;

extern const PtxType cute_ptx_types[PTX_TYPE_COUNT];

typedef enum PtxRounding { PTX_NEAREST, PTX_AWAY, PTX_TO_ZERO, PTX_DOWN, PTX_UP } PtxRounding;

// Both work on one lane. With `finite`, or in a format with no infinity, what is too large becomes
// the largest number. A NaN becomes the GPU's canonical one.
double cute_number_decode(const PtxType *type, uint64_t bits);
uint64_t cute_number_encode(const PtxType *type, double value, PtxRounding rounding, bool finite);

static inline bool is_float(const PtxType *type) { return type->exponent_bits != 0; }
static inline int type_bytes(const PtxType *type) { return type->bits * type->lanes / 8; }

static inline uint64_t low_bits(uint64_t value, int bits) {
  return bits >= 64 ? value : value & ((UINT64_C(1) << bits) - 1);
}

// The value of an integer type, extended to 64 bits by its signedness.
static inline uint64_t extend(const PtxType *type, uint64_t value) {
  value = low_bits(value, type->bits);
  uint64_t sign = type->is_signed ? UINT64_C(1) << (type->bits - 1) : 0;
  return (value ^ sign) - sign;
}

#endif
