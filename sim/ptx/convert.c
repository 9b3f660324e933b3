// cvt, between all types and with every rounding.
#include "layout/floats.h"
#include "sim/ptx/operand.h"

#include <math.h>

static double round_integral(double value, PtxRounding rounding) {
  switch (rounding) {
  case PTX_TO_ZERO: return trunc(value);
  case PTX_DOWN: return floor(value);
  case PTX_UP: return ceil(value);
  default: return nearbyint(value);
  }
}

static uint64_t highest(const PtxType *type) {
  return low_bits(UINT64_MAX, type->bits - type->is_signed);
}

static uint64_t lowest(const PtxType *type) { return type->is_signed ? ~highest(type) : 0; }

static uint64_t float_to_integer(const PtxType *to, const PtxType *from, double value) {
  if (isnan(value))
    return to->bits == 64 || from->bits == 64 ? UINT64_C(1) << (to->bits - 1) : 0;
  if (value >= (double)highest(to))
    return highest(to);
  if (value <= (double)(int64_t)lowest(to))
    return lowest(to);
  return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static double integer_to_double(const PtxInstruction *instruction, uint64_t bits) {
  bool is_signed = instruction->types[1]->is_signed;
  if (instruction->types[0]->bits < 64)
    return cute_float_of_integer_to_odd(bits, is_signed);
  long double exact = is_signed ? (long double)(int64_t)bits : bits; // holds every such integer
  double value = (double)exact, error = (double)(exact - value);
  PtxRounding rounding = (PtxRounding)instruction->modifiers[MODIFIER_ROUNDING];
  if (rounding == PTX_TO_ZERO)
    rounding = value < 0 ? PTX_UP : PTX_DOWN;
  bool step = rounding == PTX_UP ? error > 0 : rounding == PTX_DOWN && error < 0;
  return step ? nextafter(value, error * INFINITY) : value;
}

// Between floats a NaN becomes the canonical one, but for these conversions.
static bool keeps_payload(const PtxInstruction *instruction) {
  const PtxType *to = instruction->types[0], *from = instruction->types[1];
  const uint8_t *modifiers = instruction->modifiers;
  return !modifiers[MODIFIER_SAT] &&
         (to->bits == 64 || from->bits == 64 || modifiers[MODIFIER_ROUNDING] == PTX_AWAY ||
          (from == &cute_ptx_types[PTX_BF16] && to->bits == 32));
}

static uint64_t convert_nan(const PtxType *to, const PtxType *from, uint64_t bits) {
  uint64_t sign = bits >> (from->bits - 1) & 1,
           payload = bits << (65 - from->bits + from->exponent_bits);
  if (to->bits == 64 || from->bits == 64)
    payload |= UINT64_C(1) << 63; // makes it quiet
  uint64_t head = sign << to->exponent_bits | low_bits(UINT64_MAX, to->exponent_bits);
  int unused = to->bits - 1 - to->exponent_bits - to->fraction_bits;
  return (head << to->fraction_bits | payload >> (64 - to->fraction_bits)) << unused;
}

static uint64_t convert_lane(const PtxInstruction *instruction, uint64_t bits) {
  const PtxType *to = instruction->types[0], *from = instruction->types[1];
  const uint8_t *modifiers = instruction->modifiers;
  if (is_float(from)) {
    double value = cute_ptx_read_float(from, bits, modifiers[MODIFIER_FTZ] && from->bits == 32);
    if (isnan(value) && is_float(to) && keeps_payload(instruction))
      return convert_nan(to, from, bits);
    if (modifiers[MODIFIER_INTEGRAL])
      value = round_integral(value, (PtxRounding)(modifiers[MODIFIER_INTEGRAL] - 1));
    return is_float(to) ? cute_ptx_write_float(instruction, to, value)
                        : extend(to, float_to_integer(to, from, value));
  }
  bits = extend(from, bits);
  if (is_float(to))
    return cute_ptx_write_float(instruction, to, integer_to_double(instruction, bits));
  if (modifiers[MODIFIER_SAT] && from->is_signed && (int64_t)bits < 0)
    return (int64_t)bits < (int64_t)lowest(to) ? lowest(to) : bits;
  if (modifiers[MODIFIER_SAT] && bits > highest(to))
    return highest(to);
  return extend(to, bits); // the register may be wider than the type
}

// A 6-bit element lies in a byte of its own.
static int lane_pitch(const PtxType *type) { return type->bits == 6 ? 8 : type->bits; }

// Of two sources, the first gives the upper lane.
static void run_cvt(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *to = instruction->types[0], *from = instruction->types[1];
  if (from->lanes * (instruction->operand_count - 1) != to->lanes || type_bytes(to) > 8)
    cute_thread_fail(thread, "'%s' cannot take %d operands", instruction->name,
                     instruction->operand_count);
  uint64_t result = 0;
  for (int lane = 0; lane < to->lanes; lane++) {
    uint64_t source = from->lanes == 2 ? get(thread, 1) >> lane * lane_pitch(from)
                                       : get(thread, to->lanes - lane);
    result |= convert_lane(instruction, source) << lane * lane_pitch(to);
  }
  set(thread, 0, result);
}

// Each lane's random bits are added to the first of those that it drops, and a carry rounds away
// from zero.
static void run_stochastic(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *to = instruction->types[0], *from = instruction->types[1];
  if (to->bits != 16 || to->lanes != 2 || from != &cute_ptx_types[PTX_F32])
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
  int random_bits = from->fraction_bits - to->fraction_bits;
  uint64_t result = 0;
  for (int lane = 0; lane < 2; lane++) {
    double value = cute_number_decode(from, get(thread, 2 - lane));
    uint64_t inner = cute_number_encode(to, value, PTX_TO_ZERO, false);
    double kept = cute_number_decode(to, inner);
    double unit = fabs(kept - cute_number_decode(to, inner ^ 1));
    double random = ldexp((double)low_bits(get(thread, 3) >> 16 * lane, random_bits), -random_bits);
    if (isfinite(value))
      value = fabs(value - kept) + random * unit >= unit ? kept + copysign(unit, value) : kept;
    result |= cute_ptx_write_float(instruction, to, value) << 16 * lane;
  }
  set(thread, 0, result);
}

const Opcode cute_ptx_convert[] = {
    {"cvt", "ROUND INTEGRAL ftz sat satfinite relu", "**", "ds?s", run_cvt, 0},
    {"cvt.rs", "satfinite relu", "ff", "dsss", run_stochastic, 0},
    {0},
};
