// Bulk copies: TMA's copies of contiguous bytes, which need no tensor map.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

#include <string.h>

// The pieces that are contiguous in both tensors.
typedef struct Runs {
  Int length;    // in elements
  Layout starts; // from the number of a run to the index of its first element
} Runs;

static bool is_one_run(Algebra *g, Layout layout) {
  Layout flat = cute_layout_coalesce(g, layout);
  return flat.shape->kind == TUPLE_INT && cute_int_is(flat.stride->leaf, 1);
}

static Runs common_runs(Algebra *g, Layout a, Layout b) {
  Runs runs = {cute_layout_size(g, a), cute_layout_leaf(g, cute_int(1), cute_int(0))};
  if (is_one_run(g, a) && is_one_run(g, b))
    return runs;
  if (!cute_tuple_is_static(a.shape) || !cute_tuple_is_static(b.shape)) {
    cute_fail(g, "a bulk copy of a run-time size needs contiguous tensors, but got %s and %s",
              cute_layout_text(g, a), cute_layout_text(g, b));
    return runs;
  }
  Layout run = cute_layout_max_common(g, a, b);
  runs.starts = cute_layout_complement(g, run, cute_tuple_leaf(g, runs.length));
  runs.length = cute_layout_size(g, run);
  if (cute_layout_size(g, runs.starts).value > LIMIT_UNROLLED)
    cute_fail(g, "a bulk copy has at most %d contiguous pieces, but %s and %s have more",
              LIMIT_UNROLLED, cute_layout_text(g, a), cute_layout_text(g, b));
  return runs;
}

static MlirValue run_address(Call *call, const Value *tensor, const Tuple *index) {
  Algebra *g = call->g;
  const Value *pointer = cute_iterator_add(call, tensor->inner,
                                           cute_tensor_offset(call, tensor, tensor->layout, index));
  Int address = cute_pointer_address(call, pointer);
  cute_require(g, cute_int_is_multiple(g, address, cute_int(TMA_UNIT)),
               "a bulk copy must start on 16 bytes, but the address is {}", address);
  return cute_ssa(pointer->handle);
}

// `dst` is NULL for a prefetch. The operand `cache` is the call's last.
static void write_runs(Call *call, TmaTransfer transfer, const Value *src, const Value *dst) {
  Algebra *g = call->g;
  transfer.cache = cute_call_optional(call, call->row->operand_count - 1);
  const InstructionRow *row = cute_tma_instruction(call, &transfer);
  Runs runs = common_runs(g, src->layout, (dst ? dst : src)->layout);
  Int bytes = cute_tma_recount(g, runs.length, src->inner->element, ELEMENT_U8);
  cute_require(g, cute_int_is_multiple(g, bytes, cute_int(TMA_UNIT)),
               "a bulk copy moves multiples of 16 contiguous bytes, but these come in runs of {}",
               bytes);
  for (int64_t i = 0; !g->error && i < cute_layout_size(g, runs.starts).value; i++) {
    const Tuple *index = cute_layout_eval(g, runs.starts, cute_tuple_leaf(g, cute_int(i)));
    MlirValue operands[6] = {0};
    Ptx ptx = {.operands = operands};
    if (dst)
      operands[ptx.operand_count++] = run_address(call, dst, index);
    if (transfer.receiver)
      operands[0] = cute_address_in_block(call, operands[0],
                                          cute_value_int(g, transfer.receiver, "the block"));
    operands[ptx.operand_count++] = run_address(call, src, index);
    operands[ptx.operand_count++] = cute_ssa(cute_int_dynamic(g, bytes, 32).handle);
    // A load's variant is the space of its source, and a reduction's follows the modifiers.
    int variant = transfer.barrier ? 0 : 1;
    ptx.pieces[variant] = transfer.variant ? transfer.variant : "";
    cute_tma_append_options(call, &transfer, operands, &ptx.operand_count, &ptx.pieces[1 - variant],
                            &ptx.pieces[2]);
    if (call->ir)
      cute_build_instruction(call->ir, row, ptx);
  }
}

// Whether the tensor is in shared memory, and not in global memory.
static bool is_shared(Algebra *g, const Value *tensor) {
  const Value *pointer = cute_value_pointer(g, tensor);
  if ((pointer->space > SPACE_GMEM && pointer->space != SPACE_SMEM) || pointer->swizzle.bits)
    cute_fail(g, "a bulk copy needs gmem or smem with no swizzle, but got %s",
              cute_type_text(g, tensor));
  return pointer->space == SPACE_SMEM;
}

// Such as ".add.noftz.f16", or NULL for no reduction.
static const char *typed_reduction(Algebra *g, const Value *name, Element element) {
  const char *operation = cute_tma_reduction(g, name, element);
  if (!operation)
    return NULL;
  const ElementRow *type = &cute_elements[element];
  bool adds = strcmp(operation, ".add") == 0;
  if (type->number == NUMBER_FLOAT)
    return cute_arena_format(g->arena, "%s%s.%s", operation,
                             adds && type->bits == 16 ? ".noftz" : "", type->name);
  bool is_bitwise = !adds && strcmp(operation, ".min") != 0 && strcmp(operation, ".max") != 0;
  const char *letter = type->number == NUMBER_SIGNED ? "s" : "u";
  return cute_arena_format(g->arena, "%s.%s%d", operation, is_bitwise ? "b" : letter, type->bits);
}

void cute_rule_bulk_copy(Call *call) {
  Algebra *g = call->g;
  const Value *src = call->operands[0], *dst = call->operands[1];
  bool from_shared = is_shared(g, src), loads = is_shared(g, dst);
  if (g->error)
    return;
  if (src->inner->element != dst->inner->element || !(from_shared || loads))
    cute_fail(g, "a bulk copy moves one type into or out of smem, but got %s and %s",
              cute_type_text(g, src), cute_type_text(g, dst));
  cute_require_same_extents(g, src->layout.shape, "src", dst->layout.shape, "dst");
  TmaTransfer transfer = {.barrier = cute_call_optional(call, 2),
                          .blocks = cute_call_optional(call, 3),
                          .receiver = cute_call_optional(call, 5)};
  if ((from_shared && loads) != (transfer.receiver != NULL))
    cute_fail(g, "a copy from smem to smem needs the `block` that gets it, and no other takes one");
  if (transfer.receiver && (transfer.blocks || cute_call_optional(call, 6)))
    cute_fail(g, "a copy to another block takes no multicast and no cache hint");
  const char *reduction = typed_reduction(g, cute_call_optional(call, 4), src->inner->element);
  if (loads && (!transfer.barrier || reduction))
    cute_fail(g, "a copy into shared memory needs a barrier, and cannot reduce");
  if (!loads && (transfer.barrier || transfer.blocks))
    cute_fail(g, "only a copy into shared memory takes a barrier or a multicast");
  transfer.instruction = loads ? "bulk.load" : reduction ? "bulk.reduce" : "bulk.store";
  transfer.variant = !loads ? reduction : from_shared ? "shared::cta" : "global";
  if (!g->error)
    write_runs(call, transfer, src, dst);
}

void cute_rule_bulk_prefetch(Call *call) {
  if (is_shared(call->g, call->operands[0]))
    cute_fail(call->g, "only global memory can be prefetched");
  if (!call->g->error)
    write_runs(call, (TmaTransfer){.instruction = "bulk.prefetch"}, call->operands[0], NULL);
}
