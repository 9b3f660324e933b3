// cute.copy and cute.fill.
#include "dialect/rules/copy.h"

#include "dialect/atoms/tmem.h"
#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

static bool can_unroll(Algebra *g, const Value *tensor) {
  return cute_tuple_is_static(tensor->layout.shape) &&
         cute_layout_size(g, tensor->layout).value <= LIMIT_UNROLLED;
}

// dst[i] = src[i], or `constant` without a source, in a run-time loop.
static void copy_in_loop(Call *call, Copy copy, Handle constant) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  Int size = cute_layout_size(g, copy.dst->layout);
  if (copy.predicate && copy.predicate->kind == KIND_TENSOR) {
    cute_tensor_static_size(g, copy.dst, "a tensor under a predicate");
    cute_tensor_static_size(g, copy.src ? copy.src : copy.dst, "a tensor under a predicate");
  } else if (copy.predicate) {
    Int enabled = cute_value_truth(g, copy.predicate, "the predicate");
    size = cute_int_select(g, enabled, cute_int_dynamic(g, size, 64), cute_int(0));
  }
  if (!b || g->error)
    return;
  MlirType type = cute_int_type(b, 64);
  MlirValue zero = cute_build_int(b, 0, type);
  MlirValue one = cute_build_int(b, 1, type);
  MlirValue end = cute_build_leaf(b, size, 64);
  MlirOperation loop =
      cute_build_op(b, (OpSpec){"scf.for", OPERANDS(zero, end, one), .region_count = 1});
  MlirBlock body = cute_build_block(b, loop, 0, 1, &type);
  Position after = cute_build_move_to_end(b, body);
  const Tuple *index = cute_tuple_leaf(g, (Int){1, 64, mlirBlockGetArgument(body, 0).ptr});
  Handle element = copy.src ? cute_tensor_load(call, copy.src, index)->handle : constant;
  cute_tensor_write(call, cute_element_access(call, copy.dst, index), &element);
  cute_build_op(b, (OpSpec){.name = "scf.yield"});
  b->position = after;
}

// Everything is read before anything is written. Registers outside the predicate keep their
// values by being read into, so that no branch has to wait for a load.
void cute_copy_plain(Call *call, Copy copy, int most_bytes, const char *eviction) {
  Algebra *g = call->g;
  if (!can_unroll(g, copy.src) || !can_unroll(g, copy.dst)) {
    copy_in_loop(call, copy, NULL);
    return;
  }
  cute_note_unrolled(g, cute_layout_size(g, copy.dst->layout).value);
  int unit = most_bytes * 8 / cute_elements[copy.dst->inner->element].bits;
  bool into_registers = cute_tensor_is_fragment(copy.dst);
  const Value *guarded = into_registers ? copy.src : copy.dst;
  const Int *mask = cute_predicate_mask(call, copy.predicate, guarded, unit);
  if (!call->ir || g->error)
    return;
  Access src = {copy.src, .most_bytes = most_bytes, .eviction = eviction};
  Access dst = {copy.dst, .most_bytes = most_bytes, .eviction = eviction};
  *(into_registers || !cute_tensor_is_fragment(copy.src) ? &src.mask : &src.needed) = mask;
  *(into_registers ? &dst.needed : &dst.mask) = mask;
  const Handle *old = dst.needed ? cute_tensor_read(call, dst, NULL) : NULL;
  cute_tensor_write(call, dst, cute_tensor_read(call, src, old));
}

void cute_rule_copy(Call *call) {
  Algebra *g = call->g;
  const Value *how = call->operands[0]->kind == KIND_TENSOR ? NULL : call->operands[0];
  const Value *third = cute_call_optional(call, 2);
  if (!how != !third) {
    cute_fail(g, "takes (src, dst) or (atom or tiled copy, src, dst); a predicate follows `if`");
    return;
  }
  Copy copy = {how, call->operands[how ? 1 : 0], how ? third : call->operands[1],
               cute_call_optional(call, 3)};
  Element from = cute_value_pointer(g, copy.src)->element;
  Element to = cute_value_pointer(g, copy.dst)->element;
  bool is_tiled = how && how->kind == KIND_TILED_COPY;
  if (is_tiled)
    copy.atom = cute_value_field(how, "atom");
  if (copy.atom && cute_is_tmem_atom(copy.atom)) {
    cute_copy_with_tmem_atom(call, copy);
    return;
  }
  if (is_tiled)
    cute_require_threads(call, "the tiled copy", cute_record_int(g, how, "threads"), false);
  if (from != to)
    cute_fail(g, "src holds %s, but dst holds %s; cute.convert changes a fragment's type",
              cute_elements[from].name, cute_elements[to].name);
  if (g->error)
    return;
  if (copy.atom && copy.atom->kind == KIND_COPY_ATOM) {
    cute_copy_with_atom(call, copy);
    return;
  }
  cute_require_same_extents(g, copy.src->layout.shape, "src", copy.dst->layout.shape, "dst");
  cute_copy_plain(call, copy, 0, NULL);
}

void cute_rule_fill(Call *call) {
  Algebra *g = call->g;
  Copy copy = {.dst = call->operands[0], .predicate = cute_call_optional(call, 2)};
  Handle element =
      cute_value_scalar(call, call->operands[1], cute_value_pointer(g, copy.dst)->element);
  if (!can_unroll(g, copy.dst)) {
    copy_in_loop(call, copy, element);
    return;
  }
  const Int *mask = cute_predicate_mask(call, copy.predicate, copy.dst, 0);
  int size = cute_tensor_static_size(g, copy.dst, "the tensor");
  Handle *elements = CUTE_NEW(g->arena, Handle, size);
  for (int i = 0; i < size; i++)
    elements[i] = element;
  if (call->ir && !g->error)
    cute_tensor_write(call, (Access){copy.dst, .mask = mask}, elements);
}
