// cute.decay: a swizzle as strides, after CuTe's slice of a swizzled layout.
//
// A swizzle flips each bit of an offset that has a partner, if that is set. Where a layout moves at
// most one of the two, the other is fixed by where the tensor starts, and so is the step's sign.
#include "dialect/rules.h"
#include "dialect/rules/tensor.h"

// All in bytes.
typedef struct Decay {
  Algebra *g;
  Swizzle swizzle;
  int64_t element, period;
  Int start;
  int64_t moved; // the bits within a period that the layout's steps set
  bool fails;
} Decay;

static bool is_power_of_two(int64_t n) { return n > 0 && (n & (n - 1)) == 0; }

// 0 for a bit that the swizzle neither reads nor flips.
static int64_t partner_of(Swizzle swizzle, int64_t bit) {
  int64_t flipped = ((INT64_C(1) << swizzle.bits) - 1) << swizzle.base;
  if (bit & flipped)
    return bit << swizzle.shift;
  return bit >> swizzle.shift & flipped;
}

// In elements: how far setting this bit of the offset moves the address.
static Int step_of(Decay *d, int64_t bit) {
  Algebra *g = d->g;
  int64_t partner = partner_of(d->swizzle, bit);
  d->fails |= (d->moved & (bit | partner)) != 0;
  d->moved |= bit;
  if (!partner)
    return cute_int(bit / d->element);
  Int is_set = cute_int_udiv(g, cute_int_bitwise(g, INT_AND, d->start, cute_int(partner)),
                             cute_int(partner));
  int64_t flipped = (bit < partner ? bit : partner) / d->element;
  int64_t forwards = bit < partner ? flipped : bit / d->element + flipped;
  return cute_int_sub(g, cute_int(forwards), cute_int_mul(g, is_set, cute_int(2 * flipped)));
}

static Layout decay_leaf(Decay *d, int64_t extent, int64_t stride) {
  Algebra *g = d->g;
  Layout *parts = NULL;
  int count = 0;
  for (; extent > 1 && stride % (d->period / d->element); extent /= 2, stride *= 2) {
    d->fails |= extent % 2 || !is_power_of_two(stride);
    if (d->fails)
      break;
    Layout part = cute_layout_leaf(g, cute_int(2), step_of(d, stride * d->element));
    CUTE_PUSH(g->arena, parts, count, part);
  }
  Layout rest = cute_layout_leaf(g, cute_int(extent), cute_int(stride));
  if (!count)
    return rest;
  CUTE_PUSH(g->arena, parts, count, rest);
  return cute_layout_coalesce(g, cute_layout_list(g, count, parts));
}

static Layout decay_layout(Decay *d, Layout layout) {
  if (layout.shape->kind != TUPLE_LIST) {
    d->fails |= layout.stride->kind != TUPLE_INT;
    return d->fails ? layout : decay_leaf(d, layout.shape->leaf.value, layout.stride->leaf.value);
  }
  Layout *modes = CUTE_NEW(d->g->arena, Layout, layout.shape->count);
  for (int i = 0; i < layout.shape->count; i++)
    modes[i] = decay_layout(d, cute_layout_mode(d->g, layout, i));
  return cute_layout_list(d->g, layout.shape->count, modes);
}

static const Value *decayed(Call *call, const Value *tensor) {
  Algebra *g = call->g;
  const Value *pointer = tensor->inner;
  if (!cute_tensor_has_memory(tensor) || !pointer->tuple || cute_int_is(pointer->tuple->leaf, 0) ||
      !cute_layout_is_static(tensor->layout))
    return tensor;
  Decay d = {g, pointer->swizzle, cute_elements[pointer->element].bits / 8,
             cute_swizzle_period(pointer->swizzle), .start = pointer->tuple->leaf};
  if (!d.element || d.swizzle.shift < d.swizzle.bits || d.period > INT32_MAX)
    return tensor;
  Layout layout = decay_layout(&d, tensor->layout);
  Int shared = cute_int_bitwise(g, INT_AND, d.start, cute_int(d.moved));
  if (d.fails || (cute_int_is_static(shared) && shared.value))
    return tensor;
  cute_require(g, cute_int_compare(g, INT_EQ, shared, cute_int(0)),
               "the tensor starts {} bytes into its swizzle, which its layout's steps would carry",
               d.start);
  return cute_tensor_make(g, cute_pointer_resolve(call, pointer), layout);
}

void cute_rule_decay(Call *call) { cute_call_return(call, decayed(call, call->operands[0])); }
