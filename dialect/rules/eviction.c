// Accesses to global memory with a priority in the L1 cache, for which LLVM has no words.
#include "dialect/instruction.h"
#include "dialect/rules/access.h"
#include "dialect/rules/allocation.h"

// The registers that hold an access: one of 16 bits, or some of 32.
typedef struct AccessRegisters {
  int count;
  MlirType each, all;
  const char *suffix;
} AccessRegisters;

static AccessRegisters registers_of(Builder *b, MlirType type) {
  static const char *const suffixes[] = {"b16", "b32", "v2.b32", NULL, "v4.b32"};
  int words = (int)cute_type_bytes(type) / 4, count = words ? words : 1;
  MlirType each = cute_int_type(b, words ? 32 : 16);
  return (AccessRegisters){count, each, cute_vector_type(each, count), suffixes[words]};
}

static const char *operand_text(Algebra *g, int first, int count) {
  const char *list = cute_ptx_operands(g, first, count);
  return count > 1 ? cute_arena_format(g->arena, "{%s}", list) : list;
}

MlirValue cute_build_hinted_load(Call *call, MlirValue address, MlirType type,
                                 const char *eviction) {
  Builder *b = call->ir;
  AccessRegisters r = registers_of(b, type);
  Ptx ptx = {
      {eviction, r.suffix, operand_text(b->g, 0, r.count), cute_ptx_operands(b->g, r.count, 1)},
      .result_count = r.count,
      .results = (MlirType[]){r.each, r.each, r.each, r.each},
      OPERANDS(address)};
  const MlirValue *words = cute_build_instruction(b, cute_instruction_find(call, "ld.global"), ptx);
  return cute_build_unary(b, "llvm.bitcast", cute_build_pack(b, r.count, words), type);
}

void cute_build_hinted_store(Call *call, MlirValue address, MlirValue value, const char *eviction) {
  Builder *b = call->ir;
  AccessRegisters r = registers_of(b, cute_build_type_of(b, value));
  MlirValue operands[5] = {address};
  cute_build_unpack(b, cute_build_unary(b, "llvm.bitcast", value, r.all), r.count, operands + 1);
  Ptx ptx = {{eviction, r.suffix, operand_text(b->g, 1, r.count)},
             .operand_count = 1 + r.count,
             .operands = operands};
  cute_build_instruction(b, cute_instruction_find(call, "st.global"), ptx);
}
