// Arithmetic on the small integers that one register holds side by side.
#include "sim/ptx/operand.h"

// A variant is the sum of an operation, its lanes, and whether they are signed.
typedef enum LaneOperation { ADD, SUB, AVERAGE, DIFFERENCE, MIN, MAX, COMPARE } LaneOperation;
enum { OPERATION_MASK = 7, HALVES = 0, BYTES = 8, SIGNED = 16 };

static int64_t lane_value(uint64_t word, int lane, int bits, bool is_signed) {
  uint64_t sign = is_signed ? UINT64_C(1) << (bits - 1) : 0;
  return (int64_t)((low_bits(word >> lane * bits, bits) ^ sign) - sign);
}

static uint64_t saturate(int64_t value, int bits, bool is_signed) {
  int64_t most = (INT64_C(1) << (bits - is_signed)) - 1, least = is_signed ? -most - 1 : 0;
  return low_bits((uint64_t)(value < least ? least : value > most ? most : value), bits);
}

static int64_t evaluate(const PtxInstruction *instruction, int64_t a, int64_t b) {
  switch ((LaneOperation)(instruction->opcode->variant & OPERATION_MASK)) {
  case ADD: return a + b;
  case SUB: return a - b;
  case AVERAGE: return (a + b + (a + b >= 0)) >> 1;
  case DIFFERENCE: return a < b ? b - a : a - b;
  case MIN: return a < b ? a : b;
  case MAX: return a < b ? b : a;
  case COMPARE: break;
  }
  int outcome = a < b ? IF_LESS : a > b ? IF_GREATER : IF_EQUAL;
  return (instruction->modifiers[MODIFIER_COMPARE] & outcome) != 0;
}

// With .add the results of the lanes are added to the third source.
static void run(Thread *thread, const PtxInstruction *instruction) {
  int variant = instruction->opcode->variant, bits = variant & BYTES ? 8 : 16;
  const PtxType *const *types = instruction->types, *const *sources = types + (types[2] != NULL);
  bool a_signed = types[0] ? sources[0]->is_signed : variant & SIGNED;
  bool b_signed = types[0] ? sources[1]->is_signed : variant & SIGNED;
  uint64_t result = 0, sum = get(thread, 3);
  for (int lane = 0; lane < 32 / bits; lane++) {
    int64_t value = evaluate(instruction, lane_value(get(thread, 1), lane, bits, a_signed),
                             lane_value(get(thread, 2), lane, bits, b_signed));
    value = instruction->modifiers[MODIFIER_RELU] && value < 0 ? 0 : value;
    sum += (uint64_t)value;
    result |= (instruction->modifiers[MODIFIER_SAT] ? saturate(value, bits, types[0]->is_signed)
                                                    : low_bits((uint64_t)value, bits))
              << lane * bits;
  }
  set(thread, 0, (uint32_t)(instruction->modifiers[MODIFIER_COMBINE] ? sum : result));
}

// The variant is the first byte of b that dp2a takes, or -1 for dp4a.
static void run_dot(Thread *thread, const PtxInstruction *instruction) {
  int first = instruction->opcode->variant, bits = first < 0 ? 8 : 16;
  uint64_t sum = get(thread, 3), b = get(thread, 2) >> (first < 0 ? 0 : 8 * first);
  for (int lane = 0; lane < 32 / bits; lane++)
    sum += (uint64_t)(lane_value(get(thread, 1), lane, bits, instruction->types[0]->is_signed) *
                      lane_value(b, lane, 8, instruction->types[1]->is_signed));
  set(thread, 0, (uint32_t)sum);
}

// The variant is the width, negative if it is signed, of a result that is narrower than any type.
static void run_pack(Thread *thread, const PtxInstruction *instruction) {
  int narrow = instruction->opcode->variant;
  int bits = narrow > 0 ? narrow : narrow < 0 ? -narrow : instruction->types[0]->bits;
  bool is_signed = narrow ? narrow < 0 : instruction->types[0]->is_signed;
  if (bits > 16)
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
  uint64_t upper = get(thread, 3) << bits | saturate((int32_t)get(thread, 1), bits, is_signed);
  set(thread, 0, (uint32_t)(upper << bits | saturate((int32_t)get(thread, 2), bits, is_signed)));
}

#define VIDEO(name, operation)                                                                     \
  {name "2", "sat add", "iii", "dsss", run, (operation) + HALVES}, {                               \
    name "4", "sat add", "iii", "dsss", run, (operation) + BYTES                                   \
  }

const Opcode cute_ptx_packed[] = {
    {"add.u16x2", "", "", "dss", run, ADD},
    {"add.s16x2", "", "", "dss", run, ADD + SIGNED},
    {"min.u16x2", "", "", "dss", run, MIN},
    {"min.s16x2", "relu", "", "dss", run, MIN + SIGNED},
    {"max.u16x2", "", "", "dss", run, MAX},
    {"max.s16x2", "relu", "", "dss", run, MAX + SIGNED},
    VIDEO("vadd", ADD),
    VIDEO("vsub", SUB),
    VIDEO("vavrg", AVERAGE),
    VIDEO("vabsdiff", DIFFERENCE),
    VIDEO("vmin", MIN),
    VIDEO("vmax", MAX),
    {"vset2", "COMPARE add", "ii", "dsss", run, COMPARE + HALVES},
    {"vset4", "COMPARE add", "ii", "dsss", run, COMPARE + BYTES},
    {"dp4a", "", "ii", "dsss", run_dot, -1},
    {"dp2a.lo", "", "ii", "dsss", run_dot, 0},
    {"dp2a.hi", "", "ii", "dsss", run_dot, 2},
    {"cvt.pack.sat", "", "ii", "dss", run_pack, 0},
    {"cvt.pack.sat", "", "iii", "dsss", run_pack, 0},
    {"cvt.pack.sat.u4", "", "ii", "dsss", run_pack, 4},
    {"cvt.pack.sat.s4", "", "ii", "dsss", run_pack, -4},
    {"cvt.pack.sat.u2", "", "ii", "dsss", run_pack, 2},
    {"cvt.pack.sat.s2", "", "ii", "dsss", run_pack, -2},
    {0},
};
