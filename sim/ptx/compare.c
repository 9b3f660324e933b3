// Comparisons, tests and selections.
#include "sim/ptx/operand.h"

#include <math.h>

static int compare(const PtxInstruction *instruction, const PtxType *type, uint64_t a, uint64_t b) {
  if (is_float(type)) {
    bool flush = instruction->modifiers[MODIFIER_FTZ];
    double x = cute_ptx_read_float(type, a, flush), y = cute_ptx_read_float(type, b, flush);
    return x < y ? IF_LESS : x > y ? IF_GREATER : x == y ? IF_EQUAL : IF_UNORDERED;
  }
  uint64_t bias = type->is_signed ? UINT64_C(1) << 63 : 0;
  uint64_t x = extend(type, a) + bias, y = extend(type, b) + bias;
  return x < y ? IF_LESS : x > y ? IF_GREATER : IF_EQUAL;
}

static bool is_pair(const PtxType *type) { return type->lanes == 2 && type->bits < 64; }

// Compares one lane of the first two sources.
static bool holds(const Thread *thread, const PtxType *type, int lane) {
  int shift = lane * type->bits;
  return compare(thread->instruction, type, get(thread, 1) >> shift, get(thread, 2) >> shift) &
         thread->instruction->modifiers[MODIFIER_COMPARE];
}

static bool with_third(const Thread *thread, bool outcome) {
  Combine combine = thread->instruction->modifiers[MODIFIER_COMBINE];
  return combine
             ? cute_ptx_combine(combine, &cute_ptx_types[PTX_PRED], outcome, get(thread, 3), false)
             : outcome;
}

// p|q gets the comparison and its opposite, or those of the two lanes of a packed type.
static void run_setp(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  bool first = holds(thread, type, 0);
  bool second = with_third(thread, is_pair(type) ? holds(thread, type, 1) : !first);
  set_item(thread, 0, 0, with_third(thread, first));
  set_item(thread, 0, 1, second);
}

// True is 1.0 in a float, and all ones in an integer.
static void run_set(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *to = instruction->types[0], *from = instruction->types[1];
  int lanes = 1 + is_pair(from), bits = lanes == 2 ? from->bits : to->bits;
  uint64_t truth = is_float(to) ? cute_number_encode(to, 1, PTX_NEAREST, false) : UINT64_MAX;
  uint64_t result = 0;
  for (int lane = 0; lane < lanes; lane++)
    if (with_third(thread, holds(thread, from, lane)))
      result |= low_bits(truth, bits) << lane * bits;
  set(thread, 0, result);
}

static void choose(Thread *thread, bool first) {
  set(thread, 0, low_bits(get(thread, first ? 1 : 2), thread->instruction->types[0]->bits));
}

static void run_selp(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  choose(thread, get(thread, 3) & 1);
}

static void run_slct(Thread *thread, const PtxInstruction *instruction) {
  choose(thread,
         compare(instruction, instruction->types[1], get(thread, 3), 0) & (IF_GREATER | IF_EQUAL));
}

enum { IS_NAN = 1, IS_INFINITE = 2, IS_NORMAL = 4, IS_SUBNORMAL = 8 };

// The variant is a set of classes. Zero counts as normal.
static void run_testp(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  double value = cute_ptx_read_float(type, get(thread, 1), false);
  int class = isnan(value)                                               ? IS_NAN
              : isinf(value)                                             ? IS_INFINITE
              : value == cute_ptx_read_float(type, get(thread, 1), true) ? IS_NORMAL
                                                                         : IS_SUBNORMAL;
  set(thread, 0, (class & instruction->opcode->variant) != 0);
}

const Opcode cute_ptx_compare[] = {
    {"setp", "COMPARE and or xor ftz", "*", "dss?s", run_setp, 0},
    {"set", "COMPARE and or xor ftz", "**", "dss?s", run_set, 0},
    {"selp", "", "*", "dsss", run_selp, 0},
    {"slct", "ftz", "**", "dsss", run_slct, 0},
    {"testp.finite", "", "f", "ds", run_testp, IS_NORMAL | IS_SUBNORMAL},
    {"testp.infinite", "", "f", "ds", run_testp, IS_INFINITE},
    {"testp.number", "", "f", "ds", run_testp, IS_NORMAL | IS_SUBNORMAL | IS_INFINITE},
    {"testp.notanumber", "", "f", "ds", run_testp, IS_NAN},
    {"testp.normal", "", "f", "ds", run_testp, IS_NORMAL},
    {"testp.subnormal", "", "f", "ds", run_testp, IS_SUBNORMAL},
    {0},
};
