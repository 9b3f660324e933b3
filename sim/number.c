// Floating-point formats of any width, in integer arithmetic.
#include "sim/number.h"

#include <math.h>

const PtxType cute_ptx_types[PTX_TYPE_COUNT] = {
    [PTX_PRED] = {"pred", 1, 1, false, 0, 0, TOP_IEEE},
    [PTX_B8] = {"b8", 8, 1, false, 0, 0, TOP_IEEE},
    [PTX_B16] = {"b16", 16, 1, false, 0, 0, TOP_IEEE},
    [PTX_B32] = {"b32", 32, 1, false, 0, 0, TOP_IEEE},
    [PTX_B64] = {"b64", 64, 1, false, 0, 0, TOP_IEEE},
    [PTX_B128] = {"b128", 64, 2, false, 0, 0, TOP_IEEE},
    [PTX_U8] = {"u8", 8, 1, false, 0, 0, TOP_IEEE},
    [PTX_U16] = {"u16", 16, 1, false, 0, 0, TOP_IEEE},
    [PTX_U32] = {"u32", 32, 1, false, 0, 0, TOP_IEEE},
    [PTX_U64] = {"u64", 64, 1, false, 0, 0, TOP_IEEE},
    [PTX_S8] = {"s8", 8, 1, true, 0, 0, TOP_IEEE},
    [PTX_S16] = {"s16", 16, 1, true, 0, 0, TOP_IEEE},
    [PTX_S32] = {"s32", 32, 1, true, 0, 0, TOP_IEEE},
    [PTX_S64] = {"s64", 64, 1, true, 0, 0, TOP_IEEE},
    [PTX_E2M1] = {"e2m1", 4, 1, false, 2, 1, TOP_FINITE},
    [PTX_E2M3] = {"e2m3", 6, 1, false, 2, 3, TOP_FINITE},
    [PTX_E3M2] = {"e3m2", 6, 1, false, 3, 2, TOP_FINITE},
    [PTX_UE8M0] = {"ue8m0", 8, 1, false, 8, 0, TOP_ONE_NAN},
    [PTX_UE4M3] = {"ue4m3", 8, 1, false, 4, 3, TOP_ONE_NAN},
    [PTX_E4M3] = {"e4m3", 8, 1, false, 4, 3, TOP_ONE_NAN},
    [PTX_E5M2] = {"e5m2", 8, 1, false, 5, 2, TOP_IEEE},
    [PTX_F16] = {"f16", 16, 1, false, 5, 10, TOP_IEEE},
    [PTX_BF16] = {"bf16", 16, 1, false, 8, 7, TOP_IEEE},
    [PTX_TF32] = {"tf32", 32, 1, false, 8, 10, TOP_IEEE},
    [PTX_F32] = {"f32", 32, 1, false, 8, 23, TOP_IEEE},
    [PTX_F64] = {"f64", 64, 1, false, 11, 52, TOP_IEEE},
    [PTX_E2M1X2] = {"e2m1x2", 4, 2, false, 2, 1, TOP_FINITE},
    [PTX_E2M3X2] = {"e2m3x2", 6, 2, false, 2, 3, TOP_FINITE},
    [PTX_E3M2X2] = {"e3m2x2", 6, 2, false, 3, 2, TOP_FINITE},
    [PTX_UE8M0X2] = {"ue8m0x2", 8, 2, false, 8, 0, TOP_ONE_NAN},
    [PTX_E4M3X2] = {"e4m3x2", 8, 2, false, 4, 3, TOP_ONE_NAN},
    [PTX_E5M2X2] = {"e5m2x2", 8, 2, false, 5, 2, TOP_IEEE},
    [PTX_F16X2] = {"f16x2", 16, 2, false, 5, 10, TOP_IEEE},
    [PTX_BF16X2] = {"bf16x2", 16, 2, false, 8, 7, TOP_IEEE},
    [PTX_F32X2] = {"f32x2", 32, 2, false, 8, 23, TOP_IEEE},
};

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

static int bias(const PtxType *type) { return (1 << (type->exponent_bits - 1)) - 1; }
static int magnitude_bits(const PtxType *type) { return type->exponent_bits + type->fraction_bits; }
static int unused_bits(const PtxType *type) { return type->bits - 1 - magnitude_bits(type); }

// ue8m0 has neither a sign nor a zero.
static bool is_power_of_two_format(const PtxType *type) { return !type->fraction_bits; }

// The magnitude of the largest finite number. Infinity, where there is one, comes next.
static uint64_t largest(const PtxType *type) {
  uint64_t ones = low_bits(UINT64_MAX, magnitude_bits(type));
  switch (type->top) {
  case TOP_IEEE: return ones - (UINT64_C(1) << type->fraction_bits);
  case TOP_ONE_NAN: return ones - 1;
  case TOP_FINITE: break;
  }
  return ones;
}

double cute_number_decode(const PtxType *type, uint64_t bits) {
  if (type->bits == 64)
    return double_from_bits(bits);
  if (type == &cute_ptx_types[PTX_F32])
    return float_from_bits((uint32_t)bits);
  if (is_power_of_two_format(type))
    return (uint8_t)bits == UINT8_MAX ? NAN : ldexp(1, (uint8_t)bits - bias(type));
  if (type == &cute_ptx_types[PTX_UE4M3])
    bits &= INT8_MAX;
  uint64_t magnitude = low_bits(bits >> unused_bits(type), magnitude_bits(type));
  double sign = bits >> (type->bits - 1) & 1 ? -1 : 1;
  if (magnitude > largest(type))
    return type->top == TOP_IEEE && magnitude == largest(type) + 1 ? sign * INFINITY : NAN;
  int exponent = (int)(magnitude >> type->fraction_bits);
  uint64_t significand = low_bits(magnitude, type->fraction_bits);
  if (exponent)
    significand |= UINT64_C(1) << type->fraction_bits;
  int scale = (exponent ? exponent : 1) - bias(type) - type->fraction_bits;
  double unit = double_from_bits((uint64_t)(scale + DOUBLE_BIAS) << DOUBLE_FRACTION);
  return sign * (double)significand * unit;
}

static bool rounds_outwards(PtxRounding rounding, bool negative, uint64_t kept, uint64_t rest,
                            uint64_t half) {
  switch (rounding) {
  case PTX_NEAREST: return rest > half || (rest == half && kept & 1);
  case PTX_AWAY: return rest >= half;
  case PTX_DOWN: return rest && negative;
  case PTX_UP: return rest && !negative;
  case PTX_TO_ZERO: break;
  }
  return false;
}

// The sign is dropped, and what is too large becomes NaN unless it must stay finite.
static uint64_t encode_power_of_two(double value, PtxRounding rounding, bool finite) {
  enum { BIAS = 127, LARGEST = 254 };
  if (isnan(value))
    return UINT8_MAX;
  int exponent = 0;
  double fraction = frexp(fmin(fmax(fabs(value), 0x1p-127), 0x1p128), &exponent);
  int code = exponent - 1 + BIAS + (rounding == PTX_UP && fraction != 0.5);
  return (uint64_t)(finite && code > LARGEST ? LARGEST : code);
}

uint64_t cute_number_encode(const PtxType *type, double value, PtxRounding rounding, bool finite) {
  uint64_t bits = double_to_bits(value);
  if (type->bits == 64)
    return bits;
  if (is_power_of_two_format(type))
    return encode_power_of_two(value, rounding, finite);
  if (isnan(value))
    return low_bits(UINT64_MAX, magnitude_bits(type)) << unused_bits(type);

  bool negative = bits >> 63;
  int exponent = (int)low_bits(bits >> DOUBLE_FRACTION, 11);
  uint64_t significand = low_bits(bits, DOUBLE_FRACTION);
  if (exponent)
    significand |= UINT64_C(1) << DOUBLE_FRACTION;
  exponent += bias(type) - DOUBLE_BIAS;
  int dropped = DOUBLE_FRACTION - type->fraction_bits;
  if (exponent < 1) {
    dropped = dropped + 1 - exponent < 63 ? dropped + 1 - exponent : 63;
    exponent = 1;
  }
  uint64_t kept = significand >> dropped;
  kept += rounds_outwards(rounding, negative, kept, low_bits(significand, dropped),
                          UINT64_C(1) << (dropped - 1));
  // The leading bit of a normal number, and a carry out of the fraction, add to the exponent.
  uint64_t magnitude = ((uint64_t)(exponent - 1) << type->fraction_bits) + kept;
  if (magnitude > largest(type)) {
    bool infinite = isinf(value) || rounds_outwards(rounding, negative, 0, 2, 1);
    magnitude = largest(type) + (infinite && !finite && type->top == TOP_IEEE);
  }
  return (magnitude | (uint64_t)negative << magnitude_bits(type)) << unused_bits(type);
}
