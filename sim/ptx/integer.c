// Arithmetic and logic on integers and predicates.
#include "sim/ptx/operand.h"

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

// clang-format off
typedef enum IntegerOperation {
  ADD, SUB, MUL_LO, MUL_HI, MUL_WIDE, DIV, REM, ABS, NEG, MIN, MAX, AND, OR, XOR, NOT, CNOT, SHL,
  SHR, POPC, CLZ, BREV, BFIND, BFE, BFI, LOP3, PRMT, SHF_L_WRAP, SHF_L_CLAMP, SHF_R_WRAP,
  SHF_R_CLAMP, MUL24_LO, MUL24_HI, SAD, BFIND_SHIFT, FNS, SZEXT_WRAP, SZEXT_CLAMP, BMSK_WRAP,
  BMSK_CLAMP,
} IntegerOperation;
// clang-format on

static Wide widen(const PtxType *type, uint64_t bits) {
  uint64_t value = extend(type, bits);
  return type->is_signed ? (Wide)(int64_t)value : (Wide)value;
}

static uint64_t bit_field_extract(const PtxType *type, uint64_t a, uint64_t start, uint64_t count) {
  uint64_t top = (uint64_t)type->bits - 1, last = start + count - 1;
  bool sign = type->is_signed && count && a >> (last < top ? last : top) & 1;
  uint64_t result = 0;
  for (uint64_t i = 0; i <= top; i++)
    result |= (i < count && start + i <= top ? a >> (start + i) & 1 : sign) << i;
  return result;
}

static uint64_t bit_field_insert(uint64_t field, uint64_t base, uint64_t start, uint64_t count) {
  if (start >= 64)
    return base;
  uint64_t mask = low_bits(UINT64_MAX, (int)count) << start;
  return (base & ~mask) | (field << start & mask);
}

static uint64_t lookup_logic(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
  uint64_t result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

// Each nibble of the selector picks one of eight bytes, or with its top bit that byte's sign.
static uint64_t permute(uint64_t bytes, uint64_t selector) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    uint64_t byte = bytes >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static uint64_t reverse(uint64_t a, int bits) {
  uint64_t result = 0;
  for (int i = 0; i < bits; i++)
    result = result << 1 | (a >> i & 1);
  return result;
}

static int significant_bits(uint64_t a) { return a ? 64 - __builtin_clzll(a) : 0; }

static int64_t product24(const PtxType *type, uint64_t a, uint64_t b) {
  return (int64_t)bit_field_extract(&cute_ptx_types[type->is_signed ? PTX_S64 : PTX_U64], a, 0,
                                    24) *
         (int64_t)bit_field_extract(&cute_ptx_types[type->is_signed ? PTX_S64 : PTX_U64], b, 0, 24);
}

// Counts from `base` on, and downwards if `offset` is negative.
static int nth_set_bit(uint64_t mask, uint32_t base, int32_t offset) {
  int64_t left = offset < 0 ? -(int64_t)offset : offset;
  for (uint32_t at = base; at < 32; at += offset < 0 ? UINT32_MAX : 1) {
    if (mask >> at & 1 && --left <= 0)
      return (int)at;
    if (!offset)
      break;
  }
  return -1;
}

static uint64_t bit_mask(uint64_t start, uint32_t count) {
  return start < 32 ? low_bits(UINT64_MAX, count < 32 ? (int)count : 32) << start : 0;
}

static Wide evaluate(const Thread *thread, IntegerOperation operation, const PtxType *type) {
  uint64_t a = low_bits(get(thread, 1), type->bits), b = get(thread, 2), c = get(thread, 3);
  Wide x = widen(type, a), y = widen(type, b);
  UnsignedWide product = (UnsignedWide)x * (UnsignedWide)y;
  uint32_t shift = (uint32_t)b < 64 ? (uint32_t)b : 64;
  uint32_t clamped = (uint32_t)c < 32 ? (uint32_t)c : 32;
  uint64_t pair = b << 32 | a;
  switch (operation) {
  case ADD: return x + y;
  case SUB: return x - y;
  case MUL_LO: // c is the addend of mad, and absent from mul
  case MUL_WIDE: return (Wide)(product + c);
  case MUL_HI:
    return (Wide)((UnsignedWide)((Wide)product >> type->bits) + (UnsignedWide)widen(type, c));
  case MUL24_LO: return product24(type, a, b) + widen(type, c);
  case MUL24_HI: return (product24(type, a, b) >> 16) + widen(type, c);
  case SAD: return (x < y ? y - x : x - y) + c;
  case DIV: return y ? x / y : -1; // a GPU does not trap
  case REM: return y ? x % y : -1;
  case ABS: return x < 0 ? -x : x;
  case NEG: return -x;
  case MIN: return x < y ? x : y;
  case MAX: return x > y ? x : y;
  case AND: return a & b;
  case OR: return a | b;
  case XOR: return a ^ b;
  case NOT: return ~a;
  case CNOT: return !a;
  case SHL: return (Wide)((UnsignedWide)a << shift);
  case SHR: return x >> shift;
  case POPC: return __builtin_popcountll(a);
  case CLZ: return type->bits - significant_bits(a);
  case BREV: return reverse(a, type->bits);
  case BFIND: return (uint32_t)(significant_bits((uint64_t)(x < 0 ? ~x : x)) - 1);
  case BFIND_SHIFT:
    return x && ~x ? type->bits - significant_bits((uint64_t)(x < 0 ? ~x : x)) : (Wide)UINT32_MAX;
  case FNS: return nth_set_bit(a, (uint32_t)b, (int32_t)c);
  case SZEXT_WRAP: return bit_field_extract(type, a, 0, b & 31);
  case SZEXT_CLAMP: return bit_field_extract(type, a, 0, shift);
  case BMSK_WRAP: return bit_mask(a & 31, b & 31);
  case BMSK_CLAMP: return bit_mask(a, (uint32_t)b);
  case BFE: return bit_field_extract(type, a, b & 0xff, c & 0xff);
  case BFI: return bit_field_insert(a, b, c & 0xff, get(thread, 4) & 0xff);
  case LOP3: return lookup_logic(a, b, c, get(thread, 4));
  case PRMT: return permute(pair, c);
  case SHF_L_WRAP: return pair << (c & 31) >> 32;
  case SHF_L_CLAMP: return pair << clamped >> 32;
  case SHF_R_WRAP: return pair >> (c & 31);
  case SHF_R_CLAMP: return pair >> clamped;
  }
  return 0;
}

// The variant is ADD, SUB, MUL_LO or MUL_HI. A subtraction adds the complement, so its carry is set
// when it does not borrow. The manual says the opposite, but nvcc's 128-bit division reads it so.
static void run_carrying(Thread *thread, const PtxInstruction *instruction, bool carry) {
  const PtxType *type = instruction->types[0];
  IntegerOperation operation = (IntegerOperation)instruction->opcode->variant;
  bool multiplies = operation == MUL_LO || operation == MUL_HI;
  UnsignedWide a = low_bits(get(thread, 1), type->bits);
  UnsignedWide b = low_bits(get(thread, multiplies ? 3 : 2), type->bits);
  if (multiplies)
    a = low_bits((uint64_t)evaluate(thread, operation, type) - get(thread, 3), type->bits);
  if (operation == SUB)
    b = low_bits(~(uint64_t)b, type->bits);
  UnsignedWide result = a + b + carry;
  if (instruction->modifiers[MODIFIER_CARRY])
    thread->carry = result >> type->bits & 1;
  set(thread, 0, low_bits((uint64_t)result, type->bits));
}

static void run_with_carry(Thread *thread, const PtxInstruction *instruction) {
  run_carrying(thread, instruction, thread->carry);
}

static void run(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  if (instruction->modifiers[MODIFIER_CARRY]) {
    run_carrying(thread, instruction, instruction->opcode->variant == SUB);
    return;
  }
  IntegerOperation operation = (IntegerOperation)instruction->opcode->variant;
  Wide result = evaluate(thread, operation, type);
  if (instruction->modifiers[MODIFIER_SAT])
    result = result < INT32_MIN ? INT32_MIN : result > INT32_MAX ? INT32_MAX : result;
  if (instruction->modifiers[MODIFIER_RELU] && result < 0)
    result = 0;
  set(thread, 0, low_bits((uint64_t)result, operation == MUL_WIDE ? 2 * type->bits : type->bits));
}

// The variant is a mode, which has four selectors for the low bits of c to choose from.
static void run_prmt_mode(Thread *thread, const PtxInstruction *instruction) {
  static const uint16_t selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  set(thread, 0,
      permute(get(thread, 2) << 32 | get32(thread, 1),
              selectors[instruction->opcode->variant][get(thread, 3) & 3]));
}

const Opcode cute_ptx_integer[] = {
    {"add", "sat cc", "n", "dss", run, ADD},
    {"sub", "sat cc", "n", "dss", run, SUB},
    {"mul.lo", "", "n", "dss", run, MUL_LO},
    {"mul.hi", "", "n", "dss", run, MUL_HI},
    {"mul.wide", "", "n", "dss", run, MUL_WIDE},
    {"mad.lo", "cc", "n", "dsss", run, MUL_LO},
    {"mad.hi", "sat cc", "n", "dsss", run, MUL_HI},
    {"mad.wide", "", "n", "dsss", run, MUL_WIDE},
    {"addc", "cc", "n", "dss", run_with_carry, ADD},
    {"subc", "cc", "n", "dss", run_with_carry, SUB},
    {"madc.lo", "cc", "n", "dsss", run_with_carry, MUL_LO},
    {"madc.hi", "cc", "n", "dsss", run_with_carry, MUL_HI},
    {"mul24.lo", "", "n", "dss", run, MUL24_LO},
    {"mul24.hi", "", "n", "dss", run, MUL24_HI},
    {"mad24.lo", "", "n", "dsss", run, MUL24_LO},
    {"mad24.hi", "sat", "n", "dsss", run, MUL24_HI},
    {"sad", "", "n", "dsss", run, SAD},
    {"div", "", "n", "dss", run, DIV},
    {"rem", "", "n", "dss", run, REM},
    {"abs", "", "n", "ds", run, ABS},
    {"neg", "", "n", "ds", run, NEG},
    {"min", "relu", "n", "dss", run, MIN},
    {"max", "relu", "n", "dss", run, MAX},
    {"and", "", "n", "dss", run, AND},
    {"or", "", "n", "dss", run, OR},
    {"xor", "", "n", "dss", run, XOR},
    {"not", "", "n", "ds", run, NOT},
    {"cnot", "", "n", "ds", run, CNOT},
    {"shl", "", "n", "dss", run, SHL},
    {"shr", "", "n", "dss", run, SHR},
    {"popc", "", "n", "ds", run, POPC},
    {"clz", "", "n", "ds", run, CLZ},
    {"brev", "", "n", "ds", run, BREV},
    {"bfind", "", "n", "ds", run, BFIND},
    {"bfind.shiftamt", "", "n", "ds", run, BFIND_SHIFT},
    {"fns", "", "n", "dsss", run, FNS},
    {"szext.wrap", "", "n", "dss", run, SZEXT_WRAP},
    {"szext.clamp", "", "n", "dss", run, SZEXT_CLAMP},
    {"bmsk.wrap", "", "n", "dss", run, BMSK_WRAP},
    {"bmsk.clamp", "", "n", "dss", run, BMSK_CLAMP},
    {"bfe", "", "n", "dsss", run, BFE},
    {"bfi", "", "n", "dssss", run, BFI},
    {"lop3", "", "n", "dssss", run, LOP3},
    {"prmt", "", "n", "dsss", run, PRMT},
    {"shf.l.wrap", "", "n", "dsss", run, SHF_L_WRAP},
    {"shf.l.clamp", "", "n", "dsss", run, SHF_L_CLAMP},
    {"shf.r.wrap", "", "n", "dsss", run, SHF_R_WRAP},
    {"shf.r.clamp", "", "n", "dsss", run, SHF_R_CLAMP},
    {"prmt.f4e", "", "n", "dsss", run_prmt_mode, 0},
    {"prmt.b4e", "", "n", "dsss", run_prmt_mode, 1},
    {"prmt.rc8", "", "n", "dsss", run_prmt_mode, 2},
    {"prmt.ecl", "", "n", "dsss", run_prmt_mode, 3},
    {"prmt.ecr", "", "n", "dsss", run_prmt_mode, 4},
    {"prmt.rc16", "", "n", "dsss", run_prmt_mode, 5},
    {0},
};
