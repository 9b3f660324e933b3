// Floating-point arithmetic. Each result is computed in double and rounded once. An approximate
// instruction gives the nearest number, which is within the error that the manual allows.
#include "layout/floats.h"
#include "layout/nearest.h"
#include "sim/ptx/operand.h"

#include <fenv.h>
#include <math.h>

// clang-format off
typedef enum FloatOperation {
  ADD, SUB, MUL, FMA, DIV, DIV_APPROX, RCP, SQRT, RSQRT, ABS, NEG, MIN, MAX, EX2, LG2,
  SIN, COS, TANH,
} FloatOperation;
// clang-format on

static bool is_subnormal(const PtxType *type, uint64_t bits) {
  return low_bits(bits >> (type->bits - 1 - type->exponent_bits), type->exponent_bits) == 0;
}

static uint64_t flushed(const PtxType *type, uint64_t bits) {
  return is_subnormal(type, bits) ? bits & UINT64_C(1) << (type->bits - 1) : bits;
}

double cute_ptx_read_float(const PtxType *type, uint64_t bits, bool flush) {
  return cute_number_decode(type, flush ? flushed(type, bits) : bits);
}

uint64_t cute_ptx_write_float(const PtxInstruction *instruction, const PtxType *type,
                              double value) {
  const uint8_t *modifiers = instruction->modifiers;
  if (modifiers[MODIFIER_SAT])
    value = value > 1 ? 1 : value > 0 ? value : 0;
  if (modifiers[MODIFIER_RELU] && value <= 0)
    value = 0;
  uint64_t bits = cute_number_encode(type, value, (PtxRounding)modifiers[MODIFIER_ROUNDING],
                                     modifiers[MODIFIER_SATFINITE]);
  // In a conversion, .ftz concerns only f32.
  bool flush = modifiers[MODIFIER_FTZ] && (!instruction->types[1] || type->bits == 32);
  return flush ? flushed(type, bits) : bits;
}

// A double near the exact result, and on which side of it that lies.
typedef struct Inexact {
  double value, error;
} Inexact;

static Inexact sum(double a, double b, PtxRounding rounding) {
  double value = rounding == PTX_DOWN ? -(-a - b) : a + b; // for the sign of zero
  double part = value - a;
  return (Inexact){value, (a - (value - part)) + (b - part)};
}

static Inexact quotient(double a, double b) {
  double value = a / b;
  return (Inexact){value, fma(-value, b, a) * copysign(1, b)};
}

// A NaN loses to a number, and -0 is less than +0.
static double extreme(double a, double b, bool greatest, bool keeps_nan) {
  if (isnan(a) || isnan(b))
    return keeps_nan ? NAN : isnan(a) ? b : a;
  bool less = a == b ? signbit(a) != 0 : a < b;
  return less == greatest ? b : a;
}

static double extreme_of_all(const PtxInstruction *instruction, double a, double b, double c) {
  const uint8_t *modifiers = instruction->modifiers;
  bool greatest = instruction->opcode->variant == MAX, differ = !signbit(a) != !signbit(b);
  if (modifiers[MODIFIER_ABS])
    a = fabs(a), b = fabs(b), c = fabs(c);
  a = extreme(a, b, greatest, modifiers[MODIFIER_NAN]);
  if (instruction->operand_count == 4)
    a = extreme(a, c, greatest, modifiers[MODIFIER_NAN]);
  return modifiers[MODIFIER_XORSIGN] && differ ? -a : a;
}

static Inexact evaluate(const PtxInstruction *instruction, double a, double b, double c) {
  PtxRounding rounding = (PtxRounding)instruction->modifiers[MODIFIER_ROUNDING];
  FloatOperation operation = (FloatOperation)instruction->opcode->variant;
  switch (operation) {
  case ADD: return sum(a, b, rounding);
  case SUB: return sum(a, -b, rounding);
  case MUL: return (Inexact){a * b, 0};
  case FMA: // the product of narrower types is exact
    return instruction->types[0]->bits == 64 ? (Inexact){fma(a, b, c), 0} : sum(a * b, c, rounding);
  case DIV: return quotient(a, b);
  case DIV_APPROX: return quotient(a, fabs(b) > 0x1p126 ? b * INFINITY : b);
  case RCP: return quotient(1, a);
  case SQRT: return (Inexact){sqrt(a), fma(-sqrt(a), sqrt(a), a)};
  case RSQRT: return (Inexact){1 / sqrt(a), 0};
  case ABS: return (Inexact){fabs(a), 0};
  case NEG: return (Inexact){-a, 0};
  case MIN:
  case MAX: return (Inexact){extreme_of_all(instruction, a, b, c), 0};
  case EX2: return (Inexact){cute_nearest_exp2f((float)a), 0};
  case LG2: return (Inexact){cute_nearest_log2f((float)a), 0};
  case SIN: return (Inexact){cute_nearest_sinf((float)a), 0};
  case COS: return (Inexact){cute_nearest_cosf((float)a), 0};
  case TANH: return (Inexact){cute_nearest_tanhf((float)a), 0};
  }
  return (Inexact){0};
}

// No wider type holds an f64 result, so the CPU rounds it. The volatile accesses keep the
// arithmetic between the changes of its mode.
static Inexact evaluate_directed(const PtxInstruction *instruction,
                                 const volatile double *sources) {
  static const int modes[] = {
      [PTX_TO_ZERO] = FE_TOWARDZERO, [PTX_DOWN] = FE_DOWNWARD, [PTX_UP] = FE_UPWARD};
  PtxInstruction plain = *instruction;
  plain.modifiers[MODIFIER_ROUNDING] = PTX_NEAREST;
  fesetround(modes[instruction->modifiers[MODIFIER_ROUNDING]]);
  volatile double value = evaluate(&plain, sources[0], sources[1], sources[2]).value;
  fesetround(FE_TONEAREST);
  return (Inexact){value, 0};
}

static double f64_nan(const double sources[3], bool divides) {
  uint64_t bits = F64_INVALID;
  for (int rank = 0; rank < 3; rank++)
    if (isnan(sources[f64_nan_operand(rank, divides)]))
      bits = double_to_bits(sources[f64_nan_operand(rank, divides)]);
  return double_from_bits(bits | F64_QUIET_NAN);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  bool is_directed = type->bits == 64 && instruction->modifiers[MODIFIER_ROUNDING] > PTX_AWAY;
  uint64_t result = 0;
  for (int shift = 0; shift < type->bits * type->lanes; shift += type->bits) {
    double sources[3] = {0};
    // A second type is that of all sources but the last.
    for (int i = 1; i < instruction->operand_count; i++) {
      bool is_narrow = instruction->types[1] && i + 1 < instruction->operand_count;
      sources[i - 1] =
          cute_ptx_read_float(is_narrow ? instruction->types[1] : type, get(thread, i) >> shift,
                              instruction->modifiers[MODIFIER_FTZ]);
    }
    Inexact exact = is_directed ? evaluate_directed(instruction, sources)
                                : evaluate(instruction, sources[0], sources[1], sources[2]);
    double value = cute_float_to_odd(exact.value, type->bits == 64 ? 0 : exact.error);
    if (isnan(value))
      value = f64_nan(sources, instruction->opcode->variant == DIV);
    result |= cute_ptx_write_float(instruction, type, value) << shift;
  }
  set(thread, 0, result);
}

// With f64 and .ftz these take and give only the upper word. libdevice refines the result.
static void run_coarse(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  if (type->bits != 64 || !instruction->modifiers[MODIFIER_FTZ]) {
    run(thread, instruction);
    return;
  }
  double a = cute_ptx_read_float(type, get(thread, 1) >> 32 << 32, true);
  double value = evaluate(instruction, a, 0, 0).value;
  uint64_t upper = isnan(value) ? INT32_MAX : flushed(type, double_to_bits(value)) >> 32;
  set(thread, 0, upper << 32);
}

static void run_copysign(Thread *thread, const PtxInstruction *instruction) {
  int magnitude = instruction->types[0]->bits - 1;
  set(thread, 0, (get(thread, 1) & UINT64_C(1) << magnitude) | low_bits(get(thread, 2), magnitude));
}

// The adder of global memory flushes f32, and passes an f64 NaN on as it is.
static uint64_t combine_lane(Combine combine, const PtxType *type, uint64_t old, uint64_t with,
                             bool in_global) {
  bool flush = in_global && type->bits == 32;
  double a = cute_ptx_read_float(type, old, flush), b = cute_ptx_read_float(type, with, flush);
  double value = combine == COMBINE_ADD ? a + b : extreme(a, b, combine == COMBINE_MAX, false);
  if (in_global && isnan(value) && (isnan(a) || isnan(b)))
    value = isnan(b) ? b : a;
  else if (isnan(value))
    value = f64_nan((double[]){b, a, 0}, false);
  uint64_t bits = cute_number_encode(type, value, PTX_NEAREST, false);
  return flush ? flushed(type, bits) : bits;
}

uint64_t cute_ptx_combine(Combine combine, const PtxType *type, uint64_t old, uint64_t operand,
                          bool in_global) {
  if (is_float(type) && combine >= COMBINE_ADD && combine <= COMBINE_MAX) {
    uint64_t result = 0;
    for (int shift = 0; shift < type->bits * type->lanes; shift += type->bits)
      result |= combine_lane(combine, type, old >> shift, operand >> shift, in_global) << shift;
    return result;
  }
  uint64_t a = low_bits(old, type->bits), b = low_bits(operand, type->bits);
  bool less = type->is_signed ? (int64_t)extend(type, a) < (int64_t)extend(type, b) : a < b;
  switch (combine) {
  case COMBINE_NONE: return a;
  case COMBINE_ADD: return low_bits(a + b, type->bits);
  case COMBINE_MIN: return less ? a : b;
  case COMBINE_MAX: return less ? b : a;
  case COMBINE_AND: return a & b;
  case COMBINE_OR: return a | b;
  case COMBINE_XOR: return a ^ b;
  case COMBINE_INC: return a >= b ? 0 : a + 1;
  case COMBINE_DEC: return a == 0 || a > b ? b : a - 1;
  case COMBINE_EXCHANGE: break;
  }
  return b;
}

const Opcode cute_ptx_float[] = {
    {"add", "ROUND ftz sat", "f", "dss", run, ADD},
    {"sub", "ROUND ftz sat", "f", "dss", run, SUB},
    {"mul", "ROUND ftz sat", "f", "dss", run, MUL},
    {"fma", "ROUND ftz sat relu", "f", "dsss", run, FMA},
    {"mad", "ROUND ftz sat", "f", "dsss", run, FMA},
    {"add", "ROUND sat", "ff", "dss", run, ADD},
    {"sub", "ROUND sat", "ff", "dss", run, SUB},
    {"fma", "ROUND sat", "ff", "dsss", run, FMA},
    {"div", "ROUND full ftz", "f", "dss", run, DIV},
    {"div.approx", "ftz", "f", "dss", run, DIV_APPROX},
    {"rcp", "ROUND ftz", "f", "ds", run, RCP},
    {"rcp.approx", "ftz", "f", "ds", run_coarse, RCP},
    {"sqrt", "ROUND approx ftz", "f", "ds", run, SQRT},
    {"rsqrt.approx", "ftz", "f", "ds", run_coarse, RSQRT},
    {"abs", "ftz", "f", "ds", run, ABS},
    {"neg", "ftz", "f", "ds", run, NEG},
    {"min", "ftz NaN abs xorsign", "f", "dss?s", run, MIN},
    {"max", "ftz NaN abs xorsign", "f", "dss?s", run, MAX},
    {"copysign", "", "f", "dss", run_copysign, 0},
    {"ex2.approx", "ftz", "f", "ds", run, EX2},
    {"lg2.approx", "ftz", "f", "ds", run, LG2},
    {"sin.approx", "ftz", "f", "ds", run, SIN},
    {"cos.approx", "ftz", "f", "ds", run, COS},
    {"tanh.approx", "", "f", "ds", run, TANH},
    {0},
};
