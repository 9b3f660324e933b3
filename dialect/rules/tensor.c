// Tensors: making them, taking them apart, and views of their parts.
#include "dialect/rules/tensor.h"

#include "dialect/rules.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"

#include <inttypes.h>

bool cute_tensor_has_memory(const Value *tensor) { return tensor->inner->kind == KIND_POINTER; }

bool cute_tensor_is_fragment(const Value *value) {
  return value->kind == KIND_TENSOR && cute_tensor_has_memory(value) &&
         value->inner->space == SPACE_RMEM;
}

bool cute_value_holds_registers(Algebra *g, const Value *value) {
  const Slot *slots = cute_value_slots(g, value);
  for (int i = 0; i < cute_value_slot_count(value); i++)
    if (slots[i].kind == KIND_POINTER && slots[i].space == SPACE_RMEM)
      return true;
  return false;
}

const Value *cute_tensor_make(Algebra *g, const Value *iterator, Layout layout) {
  if (iterator->kind == KIND_POINTER && layout.stride->has_basis)
    cute_fail(g, "a pointer needs integer strides, but the layout is %s",
              cute_layout_text(g, layout));
  return cute_value(g, (Value){.kind = KIND_TENSOR, .inner = iterator, .layout = layout});
}

static int widest_leaf(Algebra *g, const Tuple *tuple) {
  const Tuple *leaves = cute_tuple_leaves(g, tuple);
  for (int i = 0; i < leaves->count; i++)
    if (cute_int_width(leaves->modes[i]->leaf) == 64)
      return 64;
  return 32;
}

// All but global memory is small. Coordinates are as wide as what they count.
static int offset_width(Algebra *g, const Value *tensor) {
  if (cute_tensor_has_memory(tensor))
    return tensor->inner->space > SPACE_GMEM ? 32 : 64;
  return widest_leaf(g, cute_tuple_pair(g, tensor->layout.shape, tensor->inner->tuple));
}

Layout cute_tensor_wide_layout(Call *call, const Value *tensor) {
  Algebra *g = call->g;
  Layout layout = tensor->layout;
  if (!layout.stride->dynamic_count || offset_width(g, tensor) == 32)
    return layout;
  const Tuple *leaves = cute_tuple_leaves(g, layout.stride);
  const Tuple **wide = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++) {
    const Tuple *stride = wide[i] = leaves->modes[i];
    if (stride->leaf.width == 32)
      wide[i] = cute_tuple_basis(g, cute_int_dynamic(g, stride->leaf, 64), stride->basis_depth,
                                 stride->basis);
  }
  layout.stride = cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, wide), layout.stride);
  return layout;
}

const Tuple *cute_tensor_offset(Call *call, const Value *tensor, Layout layout,
                                const Tuple *coord) {
  Algebra *g = call->g;
  if (!cute_tuple_weakly_congruent(coord, layout.shape)) {
    cute_fail(g, "the coordinate %s does not fit the shape %s", cute_tuple_text(g, coord),
              cute_tuple_text(g, layout.shape));
    return cute_tuple_leaf(g, cute_int(0));
  }
  return cute_crd2idx_wide(g, coord, layout.shape, layout.stride, offset_width(g, tensor));
}

const Value *cute_tensor_view(Call *call, const Value *tensor, Layout layout, const Tuple *offset) {
  const Value *iterator = offset ? cute_iterator_add(call, tensor->inner, offset) : tensor->inner;
  return cute_tensor_make(call->g, iterator, layout);
}

void cute_require_inside(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->kind == TUPLE_LIST) {
    for (int i = 0; i < coord->count && i < cute_tuple_rank(shape); i++)
      cute_require_inside(g, coord->modes[i], cute_tuple_mode(g, shape, i));
  } else if (coord->kind == TUPLE_INT) {
    Int extent = cute_tuple_product(g, shape);
    Int above = cute_int_compare(g, INT_LE, cute_int(0), coord->leaf);
    Int below = cute_int_compare(g, INT_LT, coord->leaf, extent);
    cute_require(g, cute_bool_and(g, above, below), "the index {} is outside a mode of extent {}",
                 coord->leaf, extent);
  }
}

// Registers have no neighbours to spare, so an index into them is checked even in a mere view.
const Value *cute_tensor_slice(Call *call, const Value *tensor, const Tuple *coord) {
  const Tuple *offset = cute_tensor_offset(call, tensor, tensor->layout, coord);
  if (cute_tensor_is_fragment(tensor))
    cute_require_inside(call->g, coord, tensor->layout.shape);
  return cute_tensor_view(call, tensor, cute_layout_slice(call->g, tensor->layout, coord), offset);
}

// ---- Making and taking apart

// The logarithm of an element's bytes.
static int byte_shift(Element element) {
  return __builtin_ctz((unsigned)cute_elements[element].bits) - 3;
}

// A layout swizzles element offsets, and a pointer byte addresses. They agree if the pointer
// starts a period of the swizzle, or if it is `relative` and so keeps its offset apart.
static const Value *swizzled_tensor(Call *call, const Value *iterator, const Value *composed,
                                    bool relative) {
  Algebra *g = call->g;
  Value pointer = *cute_value_pointer(g, iterator);
  if (composed->inner->kind != KIND_SWIZZLE || pointer.swizzle.bits) {
    cute_fail(g, "a tensor's composed layout must be a swizzle, over a pointer that has none");
    return iterator;
  }
  Swizzle swizzle = composed->inner->swizzle;
  swizzle.base += byte_shift(pointer.element);
  int64_t period = cute_swizzle_period(swizzle);
  if (swizzle.bits && swizzle.base < 0)
    cute_fail(g, "a swizzle cannot part two 4-bit elements of one byte");
  else if (swizzle.bits && !relative && pointer.alignment < period)
    cute_fail(g, "%s needs a pointer aligned to %" PRId64 " bytes, but it is aligned to %" PRId64,
              cute_literal_text(g, composed->inner), period, pointer.alignment);
  if (swizzle.bits)
    pointer.swizzle = swizzle;
  if (swizzle.bits && relative)
    pointer.tuple = cute_tuple_leaf(g, cute_int(0));
  return cute_tensor_make(g, cute_iterator_add(call, cute_value(g, pointer), composed->tuple),
                          composed->layout);
}

int64_t cute_swizzle_period(Swizzle swizzle) {
  int bits = swizzle.bits + swizzle.base + (swizzle.shift < 0 ? -swizzle.shift : swizzle.shift);
  return INT64_C(1) << (bits < 0 ? 0 : (bits > 62 ? 62 : bits));
}

const Value *cute_tensor_over(Call *call, const Value *iterator, const Value *layout) {
  if (layout->kind == KIND_COMPOSED_LAYOUT)
    return swizzled_tensor(call, iterator, layout, false);
  if (layout->kind == KIND_SHAPE)
    return cute_tensor_make(call->g, iterator, cute_layout_compact(call->g, layout->tuple));
  return cute_tensor_make(call->g, iterator, layout->layout);
}

void cute_rule_make_tensor(Call *call) {
  const Value *iterator = call->operands[0], *layout = call->operands[1];
  const Value *tensor = layout->kind == KIND_COMPOSED_LAYOUT && cute_option_flag(call, 2)
                            ? swizzled_tensor(call, iterator, layout, true)
                            : cute_tensor_over(call, iterator, layout);
  cute_require_allocated(call, tensor);
  cute_call_return(call, tensor);
}

static bool is_relative(const Value *tensor) {
  return cute_tensor_has_memory(tensor) && tensor->inner->tuple;
}

void cute_rule_get_iterator(Call *call) {
  const Value *tensor = call->operands[0];
  cute_call_return(call,
                   is_relative(tensor) ? cute_pointer_origin(call, tensor->inner) : tensor->inner);
}

void cute_rule_get_layout(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0], *pointer = tensor->inner;
  Value layout = {.kind = KIND_LAYOUT, .layout = tensor->layout};
  if (is_relative(tensor)) {
    int shift = byte_shift(pointer->element);
    Value swizzle = {.kind = KIND_SWIZZLE, .swizzle = pointer->swizzle};
    swizzle.swizzle.base -= shift;
    Int offset = cute_int_bitwise(g, shift < 0 ? INT_SHL : INT_SHR, pointer->tuple->leaf,
                                  cute_int(shift < 0 ? -shift : shift));
    layout.kind = KIND_COMPOSED_LAYOUT;
    layout.inner = cute_value(g, swizzle);
    layout.tuple = cute_tuple_leaf(g, offset);
  }
  cute_call_return(call, cute_value(g, layout));
}

void cute_rule_make_identity_tensor(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  const Tuple *shape = input->kind == KIND_TENSOR ? input->layout.shape : input->tuple;
  const Tuple *leaves = cute_tuple_leaves(g, shape);
  const Tuple **zeros = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++)
    zeros[i] = cute_tuple_leaf(g, cute_int(0));
  const Tuple *origin = cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, zeros), shape);
  cute_call_return(call, cute_tensor_make(g, cute_value_of_tuple(g, KIND_INT_TUPLE, origin),
                                          cute_layout_identity(g, shape)));
}

void cute_rule_domain_offset(Call *call) {
  const Value *tensor = call->operands[0];
  const Tuple *offset = cute_tensor_offset(call, tensor, tensor->layout, call->operands[1]->tuple);
  cute_call_return(call, cute_tensor_view(call, tensor, tensor->layout, offset));
}
