// cute.recast: the same memory, as elements of another type.
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "layout/modes.h"

#include <inttypes.h>

// Which leaves run backwards through the parts of the wider element. NULL if none does.
static const bool *backward_leaves(Algebra *g, Modes modes, int new_bits, int old_bits) {
  bool *backward = CUTE_NEW(g->arena, bool, modes.count), any = false;
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (!cute_int_is_static(mode.stride))
      continue;
    if (new_bits < old_bits && mode.stride.value == 1)
      return NULL;
    if (new_bits < old_bits)
      backward[i] = mode.stride.value == -1;
    else
      backward[i] = mode.stride.value < 0 && mode.stride.value > -(new_bits / old_bits) &&
                    !cute_int_is(mode.extent, 1);
    any |= backward[i];
  }
  return any ? backward : NULL;
}

// Negates the strides of those leaves. `reach` gets the sum of their old extents in elements.
static Layout turn_around(Algebra *g, Layout layout, const bool *leaves, Int *reach) {
  Modes modes = cute_modes_of(g, layout);
  *reach = cute_int(0);
  for (int i = 0; i < modes.count; i++) {
    Mode *mode = &modes.items[i];
    if (!leaves[i])
      continue;
    Int last = cute_int_sub(g, mode->extent, cute_int(1));
    *reach = cute_int_add(g, *reach, cute_int_mul(g, last, mode->stride));
    mode->stride = cute_int_sub(g, cute_int(0), mode->stride);
  }
  const Tuple *strides = cute_tuple_leaves(g, cute_modes_layout(g, modes).stride);
  return g->error ? layout : (Layout){layout.shape, cute_tuple_unflatten(g, strides, layout.shape)};
}

static const Value *retype(Algebra *g, Value pointer, Element element) {
  const char *name = cute_elements[element].name;
  int bytes = cute_element_alignment(element);
  if (pointer.alignment < bytes)
    cute_fail(g,
              "%s needs an alignment of %d bytes, but the operand has %" PRId64
              "; cute.assume_aligned states more",
              name, bytes, pointer.alignment);
  if (pointer.swizzle.bits && 1 << pointer.swizzle.base < bytes)
    cute_fail(g, "the swizzle moves pieces of %d bytes, and so would part the %d of one %s",
              1 << pointer.swizzle.base, bytes, name);
  pointer.element = element;
  return cute_value(g, pointer);
}

// Recasts the tensor as if it ran forwards, and starts the result at its other end.
static const Value *recast_backward(Call *call, const Value *pointer, Layout layout,
                                    const bool *backward, Element element) {
  Algebra *g = call->g;
  int new_bits = cute_elements[element].bits, old_bits = cute_elements[pointer->element].bits;
  Int down, up;
  layout = cute_layout_recast(g, turn_around(g, layout, backward, &down), new_bits, old_bits);
  layout = turn_around(g, layout, backward, &up);
  if (new_bits < old_bits) {
    down = cute_int_mul(g, down, cute_int(old_bits / new_bits));
    pointer = cute_pointer_add(call, retype(g, *pointer, element), cute_int_add(g, down, up));
    return cute_tensor_make(g, pointer, layout);
  }
  up = cute_int_mul(g, up, cute_int(new_bits / old_bits));
  Value moved = *cute_pointer_add(call, pointer, cute_int_add(g, down, up));
  // No type can state that an address is just below an aligned one, so the run checks it.
  Int bytes = cute_int(cute_element_alignment(element));
  Int aligned = cute_int_is_multiple(g, cute_pointer_address(call, &moved), bytes);
  cute_require(g, aligned, "the new elements of a reversed tensor must start on {} bytes", bytes);
  moved.alignment = bytes.value;
  return cute_tensor_make(g, retype(g, moved, element), layout);
}

static const Value *recast_tensor(Call *call, const Value *tensor, Element element) {
  Algebra *g = call->g;
  int new_bits = cute_elements[element].bits, old_bits = cute_elements[tensor->inner->element].bits;
  Layout layout = cute_tensor_wide_layout(call, tensor);
  const bool *backward = backward_leaves(g, cute_modes_of(g, layout), new_bits, old_bits);
  if (backward)
    return recast_backward(call, tensor->inner, layout, backward, element);
  const Value *pointer = retype(g, *tensor->inner, element);
  return cute_tensor_make(g, pointer, cute_layout_recast(g, layout, new_bits, old_bits));
}

void cute_rule_recast(Call *call) {
  const Value *input = call->operands[0], *pointer = cute_value_pointer(call->g, input);
  Element element = call->operands[1]->element;
  if (!call->g->error)
    cute_call_return(call, input->kind == KIND_TENSOR ? recast_tensor(call, input, element)
                                                      : retype(call->g, *pointer, element));
}
