// Broadcasting and unrolling for the typeless arithmetic.
#include "dialect/rules/elementwise.h"

#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

Element cute_common_element(Algebra *g, int count, const Value *const *operands) {
  enum { LEAF, WIDE_LEAF, CONSTANT, SCALAR, FRAGMENT };
  Element common = ELEMENT_I32;
  int strongest = LEAF;
  for (int i = 0; i < count; i++) {
    const Value *value = operands[i];
    Element element = value->element;
    int strength = SCALAR;
    if (value->kind == KIND_TENSOR) {
      element = cute_value_pointer(g, value)->element;
      strength = FRAGMENT;
    } else if (value->kind == KIND_FLOAT || value->kind == KIND_BOOL) {
      element = value->kind == KIND_FLOAT ? ELEMENT_F64 : ELEMENT_BOOL;
      strength = CONSTANT;
    } else if (value->kind != KIND_SCALAR) {
      element = ELEMENT_I64;
      strength = cute_int_width(cute_value_int(g, value, "an operand")) == 64 ? WIDE_LEAF : LEAF;
    }
    if (strength > strongest)
      common = element;
    else if (strength == strongest && strength >= SCALAR && element != common)
      cute_fail(g, "the operands hold %s and %s; cute.convert changes a number's type",
                cute_elements[common].name, cute_elements[element].name);
    strongest = strength > strongest ? strength : strongest;
  }
  return common;
}

// Beside a fragment of floats, a float scalar of another width is converted, as a constant is.
static Handle broadcast(Call *call, const Value *value, Element element, bool beside_fragment) {
  if (!beside_fragment || value->kind != KIND_SCALAR ||
      cute_elements[value->element].number != NUMBER_FLOAT ||
      cute_elements[element].number != NUMBER_FLOAT)
    return cute_value_scalar(call, value, element);
  return call->ir ? cute_convert_element(call, cute_ssa(value->handle), value->element, element).ptr
                  : NULL;
}

const Value *cute_elementwise(Call *call, const Elementwise *operation) {
  Algebra *g = call->g;
  const Value *model = NULL;
  int size = 1;
  for (int i = 0; i < operation->count; i++) {
    const Value *operand = operation->operands[i];
    if (operand->kind != KIND_TENSOR)
      continue;
    size = cute_tensor_static_size(g, operand, "an operand");
    if (cute_value_pointer(g, operand)->element != operation->inputs[i])
      cute_fail(g, "expected %s elements, but got %s", cute_elements[operation->inputs[i]].name,
                cute_type_text(g, operand));
    if (model)
      cute_require_same_extents(g, model->layout.shape, "one operand", operand->layout.shape,
                                "another");
    model = model ? model : operand;
  }

  const Handle *columns[MOST_OPERANDS] = {0};
  Handle scalars[MOST_OPERANDS] = {0};
  for (int i = 0; i < operation->count && !g->error; i++) {
    const Value *operand = operation->operands[i];
    if (operand->kind != KIND_TENSOR)
      scalars[i] = broadcast(call, operand, operation->inputs[i], model != NULL);
    else if (call->ir)
      columns[i] = cute_tensor_read(call, (Access){.tensor = operand}, NULL);
  }
  Handle *results = CUTE_NEW(g->arena, Handle, size);
  for (int at = 0; call->ir && at < size && !g->error; at++) {
    MlirValue x[MOST_OPERANDS];
    for (int i = 0; i < operation->count; i++)
      x[i] = cute_ssa(columns[i] ? columns[i][at] : scalars[i]);
    if (operation->two && columns[0] && at + 1 < size) {
      MlirValue pair[2];
      x[1] = cute_ssa(columns[0][at + 1]);
      operation->two(call, operation, x, pair);
      results[at++] = pair[0].ptr;
      results[at] = pair[1].ptr;
    } else {
      results[at] = operation->one(call, operation, x).ptr;
    }
  }
  if (!model || g->error)
    return cute_value_of_scalar(g, operation->output, results[0]);
  const Value *fragment =
      cute_fragment_create(call, operation->output, cute_layout_compact(g, model->layout.shape));
  if (call->ir)
    cute_tensor_write(call, (Access){.tensor = fragment}, results);
  return fragment;
}
