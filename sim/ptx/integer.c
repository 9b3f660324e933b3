// Arithmetic and logic on integers and predicates.
#include "sim/ptx/operand.h"

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

// clang-format off
typedef enum IntegerOperation {
  ADD, SUB, MUL_LO, MUL_HI, MUL_WIDE, DIV, REM, ABS, NEG, MIN, MAX, AND, OR, XOR, NOT, CNOT, SHL,
  SHR, POPC, CLZ, BREV, BFIND, BFE, BFI, LOP3, PRMT, SHF_L_WRAP, SHF_L_CLAMP, SHF_R_WRAP,
  SHF_R_CLAMP,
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
  case MUL_HI: return (Wide)((product >> type->bits) + c);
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

static void run(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  IntegerOperation operation = (IntegerOperation)instruction->opcode->variant;
  Wide result = evaluate(thread, operation, type);
  if (instruction->modifiers[MODIFIER_SAT])
    result = result < INT32_MIN ? INT32_MIN : result > INT32_MAX ? INT32_MAX : result;
  if (instruction->modifiers[MODIFIER_RELU] && result < 0)
    result = 0;
  set(thread, 0, low_bits((uint64_t)result, operation == MUL_WIDE ? 2 * type->bits : type->bits));
}

static void run_dp4a(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *a = &cute_ptx_types[instruction->types[0]->is_signed ? PTX_S8 : PTX_U8];
  const PtxType *b = &cute_ptx_types[instruction->types[1]->is_signed ? PTX_S8 : PTX_U8];
  uint64_t sum = get(thread, 3);
  for (int shift = 0; shift < 32; shift += 8)
    sum += extend(a, get(thread, 1) >> shift) * extend(b, get(thread, 2) >> shift);
  set(thread, 0, (uint32_t)sum);
}

const Opcode cute_ptx_integer[] = {
    {"add", "sat", "i", "dss", run, ADD},
    {"sub", "sat", "i", "dss", run, SUB},
    {"mul.lo", "", "i", "dss", run, MUL_LO},
    {"mul.hi", "", "i", "dss", run, MUL_HI},
    {"mul.wide", "", "i", "dss", run, MUL_WIDE},
    {"mad.lo", "", "i", "dsss", run, MUL_LO},
    {"mad.hi", "", "i", "dsss", run, MUL_HI},
    {"mad.wide", "", "i", "dsss", run, MUL_WIDE},
    {"div", "", "i", "dss", run, DIV},
    {"rem", "", "i", "dss", run, REM},
    {"abs", "", "i", "ds", run, ABS},
    {"neg", "", "i", "ds", run, NEG},
    {"min", "relu", "i", "dss", run, MIN},
    {"max", "relu", "i", "dss", run, MAX},
    {"and", "", "i", "dss", run, AND},
    {"or", "", "i", "dss", run, OR},
    {"xor", "", "i", "dss", run, XOR},
    {"not", "", "i", "ds", run, NOT},
    {"cnot", "", "i", "ds", run, CNOT},
    {"shl", "", "i", "dss", run, SHL},
    {"shr", "", "i", "dss", run, SHR},
    {"popc", "", "i", "ds", run, POPC},
    {"clz", "", "i", "ds", run, CLZ},
    {"brev", "", "i", "ds", run, BREV},
    {"bfind", "", "i", "ds", run, BFIND},
    {"bfe", "", "i", "dsss", run, BFE},
    {"bfi", "", "i", "dssss", run, BFI},
    {"lop3", "", "i", "dssss", run, LOP3},
    {"prmt", "", "i", "dsss", run, PRMT},
    {"shf.l.wrap", "", "i", "dsss", run, SHF_L_WRAP},
    {"shf.l.clamp", "", "i", "dsss", run, SHF_L_CLAMP},
    {"shf.r.wrap", "", "i", "dsss", run, SHF_R_WRAP},
    {"shf.r.clamp", "", "i", "dsss", run, SHF_R_CLAMP},
    {"dp4a", "", "ii", "dsss", run_dp4a, 0},
    {0},
};
