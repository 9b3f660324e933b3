// The allocation of tensor memory, and what orders tcgen05's asynchronous instructions.
#include "dialect/atoms/tmem.h"

#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <inttypes.h>

int cute_tmem_blocks(Algebra *g, const Value *blocks) {
  int64_t count = blocks ? cute_value_static_int(g, blocks, "'blocks'") : 1;
  if (count != 1 && count != 2)
    cute_fail(g, "'blocks' is 1, or 2 for a pair, but got %" PRId64, count);
  return g->error ? 1 : (int)count;
}

// The ops that call this belong to one stage, and so to one builder.
const char *cute_tmem_note_group(Call *call, int blocks) {
  static const char *const numbers[] = {"1", "2"};
  const char *number = numbers[blocks - 1];
  Builder *b = call->ir;
  const char *earlier = b ? cute_map_get(&b->known, KEY(numbers)) : number;
  if (!earlier)
    cute_map_set(call->g->arena, &b->known, KEY(numbers), number);
  else if (earlier != number)
    cute_fail(call->g,
              "all of a kernel's tcgen05 ops must have the same 'blocks', but this has %s and an "
              "earlier one %s",
              number, earlier);
  return number;
}

MlirValue cute_tmem_address(Call *call, const Value *tensor, int64_t index) {
  if (tensor->kind == KIND_POINTER)
    return cute_ssa(tensor->handle);
  const Tuple *offset =
      cute_tensor_offset(call, tensor, tensor->layout, cute_tuple_leaf(call->g, cute_int(index)));
  return cute_ssa(cute_iterator_add(call, tensor->inner, offset)->handle);
}

// The instruction's first piece is the group, which the operand `blocks` gives.
static void write_for_group(Call *call, const char *name, int blocks, Ptx ptx) {
  const InstructionRow *row = cute_instruction_find(call, name);
  ptx.pieces[0] =
      cute_tmem_note_group(call, cute_tmem_blocks(call->g, cute_call_optional(call, blocks)));
  if (call->ir)
    cute_build_instruction(call->ir, row, ptx);
}

// ---- Allocation

static MlirValue column_count(Call *call) {
  enum { FEWEST = 32 };
  Algebra *g = call->g;
  Int count = cute_value_int(g, call->operands[1], "the number of columns");
  Int is_legal = cute_int(false);
  for (int legal = FEWEST; legal <= TMEM_COLUMNS; legal *= 2)
    is_legal = cute_bool_or(g, is_legal, cute_int_compare(g, INT_EQ, count, cute_int(legal)));
  cute_require(g, is_legal, "tensor memory comes in 32, 64, 128, 256 or 512 columns, but got {}",
               count);
  cute_require_threads(call, "the allocator of tensor memory", 32, false);
  return call->ir ? cute_build_leaf(call->ir, count, 32) : (MlirValue){0};
}

void cute_rule_tmem_alloc(Call *call) {
  const Value *slot = call->operands[0];
  if (slot->space != SPACE_SMEM || cute_elements[slot->element].bits != 32 || slot->swizzle.bits)
    cute_fail(call->g, "the address goes to an i32 in smem, but got %s",
              cute_type_text(call->g, slot));
  MlirValue columns = column_count(call);
  write_for_group(call, "tcgen05.alloc", 2, (Ptx){OPERANDS(cute_ssa(slot->handle), columns)});
}

void cute_rule_tmem_free(Call *call) {
  const Value *start = call->operands[0];
  if (start->space != SPACE_TMEM)
    cute_fail(call->g, "needs a pointer to tmem, but got %s", cute_type_text(call->g, start));
  MlirValue columns = column_count(call);
  write_for_group(call, "tcgen05.dealloc", 2, (Ptx){OPERANDS(cute_ssa(start->handle), columns)});
}

void cute_rule_tmem_relinquish(Call *call) {
  write_for_group(call, "tcgen05.relinquish_alloc_permit", 0, (Ptx){0});
}

// ---- Order

void cute_rule_tcgen05_commit(Call *call) {
  const Value *mask = cute_call_optional(call, 2);
  MlirValue operands[2] = {cute_mbarrier_address(call, call->operands[0])};
  if (mask)
    operands[1] = cute_ssa(cute_value_scalar(call, mask, ELEMENT_U16));
  write_for_group(call, "tcgen05.commit", 1,
                  (Ptx){{NULL, mask ? ".multicast::cluster" : "", mask ? ", $1" : ""},
                        .operands = operands,
                        .operand_count = mask ? 2 : 1});
}

static void write_choice(Call *call, const char *name, const char *const *words,
                         const char *const *pieces) {
  const InstructionRow *row = cute_instruction_find(call, name);
  int choice = cute_option_choice(call, 0, words, 0);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){.pieces = {pieces[choice]}});
}

void cute_rule_tcgen05_fence(Call *call) {
  static const char *const sides[] = {"before", "after", NULL};
  write_choice(call, "tcgen05.fence", sides, sides);
}

void cute_rule_tmem_wait(Call *call) {
  write_choice(call, "tcgen05.wait", (const char *const[]){"loads", "stores", NULL},
               (const char *const[]){"ld", "st"});
}
