// New tensors in registers. Each is one alloca, which LLVM takes apart.
#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>

enum { ALIGNMENT = 16 };

static const Value *allocate(Call *call, Element element, Layout layout, int64_t alignment) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const Tuple *strides = cute_tuple_leaves(g, layout.stride);
  bool fits = cute_layout_is_static(layout) && !layout.stride->has_basis;
  for (int i = 0; i < strides->count; i++)
    fits &= strides->modes[i]->leaf.value >= 0;
  if (!fits)
    cute_fail(g, "a fragment needs a static layout with no negative stride, but got %s",
              cute_layout_text(g, layout));
  int64_t count = g->error ? 1 : cute_layout_cosize(g, layout).value;
  if (count > LIMIT_UNROLLED)
    cute_fail(g, "a fragment holds at most %d elements, but %s needs %" PRId64, LIMIT_UNROLLED,
              cute_layout_text(g, layout), count);
  Value pointer = {
      .kind = KIND_POINTER, .element = element, .space = SPACE_RMEM, .alignment = alignment};
  if (b && !g->error) {
    MlirType item = cute_memory_type(b, element);
    int64_t bytes = (count * cute_elements[element].bits + 7) / 8;
    int64_t items = cute_fragment_room(bytes) / cute_type_bytes(item);
    pointer.handle = cute_build_alloca(b, item, items, alignment).ptr;
    cute_fragment_note_size(call, pointer.handle, bytes);
  }
  return cute_tensor_make(g, cute_value(g, pointer), layout);
}

const Value *cute_fragment_create(Call *call, Element element, Layout layout) {
  return allocate(call, element, layout, ALIGNMENT);
}

// Tells LLVM that nothing is left from the loop's last round, which it would keep in registers.
static const Value *forget_contents(Call *call, const Value *fragment) {
  Builder *b = call->ir;
  if (!b || call->g->error)
    return fragment;
  MlirValue pointer = cute_ssa(fragment->inner->handle);
  MlirOperation alloca = mlirOpResultGetOwner(pointer);
  MlirType array =
      mlirTypeAttrGetValue(mlirOperationGetAttributeByName(alloca, cute_ref("elem_type")));
  if (!mlirBlockEqual(b->position.block, mlirOperationGetBlock(alloca)))
    cute_build_store(b, pointer, cute_build_undef(b, array), fragment->inner->alignment);
  return fragment;
}

const Value *cute_fragment_fresh(Call *call, Element element, Layout layout) {
  return forget_contents(call, cute_fragment_create(call, element, layout));
}

void cute_rule_make_fragment(Call *call) {
  const Value *input = call->operands[0];
  Layout layout =
      input->kind == KIND_SHAPE ? cute_layout_compact(call->g, input->tuple) : input->layout;
  const Value *wanted = cute_call_optional(call, 2);
  int64_t alignment = wanted ? cute_value_alignment(call->g, wanted) : 0;
  const Value *fragment = allocate(call, call->operands[1]->element, layout,
                                   alignment > ALIGNMENT ? alignment : ALIGNMENT);
  cute_call_return(call, forget_contents(call, fragment));
}

void cute_rule_make_fragment_like(Call *call) {
  const Value *tensor = call->operands[0];
  const Value *type = cute_call_optional(call, 1);
  Element element = (type ? type : cute_value_pointer(call->g, tensor))->element;
  Layout layout = cute_layout_compact(call->g, tensor->layout.shape);
  cute_call_return(call, cute_fragment_fresh(call, element, layout));
}
