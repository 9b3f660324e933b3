// The rules of dialect/ops/arithmetic.td and dialect/ops/indexing.td.
#include "dialect/rules.h"

#include "dialect/rules/cast.h"
#include "dialect/rules/parts.h"
#include "layout/tuple_divide.h"

#include <inttypes.h>

static const Tuple *operand(const Call *call, int index) { return call->operands[index]->tuple; }

static void return_tuple(Call *call, Kind kind, const Tuple *t) {
  cute_call_return(call, cute_value_of_tuple(call->g, kind, t));
}

static void return_like_input(Call *call, const Tuple *t) {
  return_tuple(call, call->operands[0]->kind, t);
}

// An i1 even if it is static, as in NVIDIA's dialect.
static void return_truth(Call *call, Int truth) {
  Handle handle = cute_int_dynamic(call->g, truth, 1).handle;
  cute_call_return(call, cute_value_of_scalar(call->g, ELEMENT_BOOL, handle));
}

static bool kinds_agree(Call *call) {
  const Value *a = call->operands[0], *b = call->operands[1];
  if (a->kind != b->kind)
    cute_fail(call->g, "needs operands of one kind, but got %s and %s", cute_type_text(call->g, a),
              cute_type_text(call->g, b));
  return a->kind == b->kind;
}

// ---- Arithmetic

void cute_rule_tuple_add(Call *call) {
  if (kinds_agree(call))
    return_like_input(call, cute_tuple_add(call->g, operand(call, 0), operand(call, 1)));
}

void cute_rule_tuple_sub(Call *call) {
  if (kinds_agree(call))
    return_like_input(call, cute_tuple_sub(call->g, operand(call, 0), operand(call, 1)));
}

void cute_rule_ceil_div(Call *call) {
  const Value *tiler = call->operands[1];
  if (tiler->kind == KIND_TILE)
    return_like_input(call, cute_shape_tile_count(call->g, operand(call, 0), tiler->tile));
  else
    return_like_input(call, cute_tuple_ceil_div(call->g, operand(call, 0), tiler->tuple));
}

void cute_rule_shape_div(Call *call) {
  return_like_input(call, cute_shape_div(call->g, operand(call, 0), operand(call, 1)));
}

static const Tuple *product(Algebra *g, const Tuple *t) {
  return cute_tuple_leaf(g, cute_tuple_product(g, t));
}

void cute_rule_tuple_product(Call *call) {
  return_like_input(call, product(call->g, operand(call, 0)));
}

void cute_rule_tuple_product_each(Call *call) {
  Algebra *g = call->g;
  int rank = cute_tuple_rank(operand(call, 0));
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, rank);
  for (int i = 0; i < rank; i++)
    modes[i] = product(g, cute_tuple_mode(g, operand(call, 0), i));
  return_like_input(call, cute_tuple_list(g, rank, modes));
}

// ---- Comparison

void cute_rule_elem_less(Call *call) {
  return_truth(call, cute_tuple_elem_less(call->g, operand(call, 0), operand(call, 1)));
}

static Int tuples_equal(Algebra *g, const Tuple *a, const Tuple *b) {
  if (a->kind != b->kind || a->count != b->count || !cute_tuple_same_basis(a, b))
    return cute_int(false);
  if (a->kind == TUPLE_INT)
    return cute_int_compare(g, INT_EQ, a->leaf, b->leaf);
  Int all = cute_int(true);
  for (int i = 0; i < a->count; i++)
    all = cute_bool_and(g, all, tuples_equal(g, a->modes[i], b->modes[i]));
  return all;
}

void cute_rule_equal(Call *call) {
  Algebra *g = call->g;
  const Value *a = call->operands[0], *b = call->operands[1];
  if (!kinds_agree(call))
    return;
  if (a->kind != KIND_LAYOUT) {
    return_truth(call, tuples_equal(g, a->tuple, b->tuple));
    return;
  }
  Int shapes = tuples_equal(g, a->layout.shape, b->layout.shape);
  Int strides = tuples_equal(g, a->layout.stride, b->layout.stride);
  return_truth(call, cute_bool_and(g, shapes, strides));
}

// ---- Sizes and coordinates

void cute_rule_size(Call *call) {
  const Value *part = cute_value_at_path(call, call->operands[0]);
  const Tuple *shape = cute_kind_is_tuple(part->kind) ? part->tuple : part->layout.shape;
  return_tuple(call, KIND_INT_TUPLE, product(call->g, shape));
}

// Horner's rule, from the slowest mode. An integer is an index already.
static Int linear_index(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->kind != TUPLE_LIST)
    return coord->leaf;
  Int index = cute_int(0);
  for (int i = coord->count - 1; i >= 0; i--) {
    if (!cute_int_is(index, 0))
      index = cute_int_mul(g, index, cute_tuple_product(g, shape->modes[i]));
    index = cute_int_add(g, index, linear_index(g, coord->modes[i], shape->modes[i]));
  }
  return index;
}

static bool fits_shape(Call *call, const char *what) {
  Algebra *g = call->g;
  const Tuple *coord = operand(call, 0), *shape = operand(call, 1);
  if (!cute_tuple_weakly_congruent(coord, shape))
    cute_fail(g, "the %s %s does not fit the structure of the shape %s", what,
              cute_tuple_text(g, coord), cute_tuple_text(g, shape));
  if (coord->has_underscore)
    cute_fail(g, "the %s %s has an underscore", what, cute_tuple_text(g, coord));
  return !g->error;
}

void cute_rule_crd2idx(Call *call) {
  if (!fits_shape(call, "coordinate"))
    return;
  Int index = linear_index(call->g, operand(call, 0), operand(call, 1));
  cute_call_return(call, cute_value_of_int(call->g, index));
}

void cute_rule_idx2crd(Call *call) {
  if (fits_shape(call, "index"))
    return_tuple(call, KIND_COORD, cute_idx2crd(call->g, operand(call, 0), operand(call, 1)));
}

void cute_rule_increment_coord(Call *call) {
  return_like_input(call, cute_increment_coord(call->g, operand(call, 0), operand(call, 1)));
}

// ---- Padding

static void pad_to_rank(Call *call, bool at_end) {
  Algebra *g = call->g;
  const Value *input = call->operands[0], *element = call->operands[1];
  int64_t rank = call->parameters[0];
  Kind wanted = input->kind == KIND_COMPOSED_LAYOUT ? KIND_LAYOUT : input->kind;
  if (element->kind != wanted)
    cute_fail(g, "the element for %s must be of kind %s, but is %s", cute_type_text(g, input),
              cute_kind_name(wanted), cute_type_text(g, element));
  if (rank < 1 || rank > LIMIT_LEAVES)
    cute_fail(g, "the rank must be from 1 to the limit, %d, but is %" PRId64, LIMIT_LEAVES, rank);
  int present = cute_value_rank(input);
  if (g->error || present >= rank) {
    cute_call_return(call, input);
    return;
  }
  int first = at_end ? 0 : (int)rank - present;
  Value *modes = CUTE_NEW(g->arena, Value, rank);
  for (int i = 0; i < rank; i++)
    modes[i] = i >= first && i < first + present ? cute_value_mode(g, input, i - first) : *element;
  cute_call_return(call, cute_value_of_modes(g, input, (int)rank, modes));
}

void cute_rule_append_to_rank(Call *call) { pad_to_rank(call, true); }
void cute_rule_prepend_to_rank(Call *call) { pad_to_rank(call, false); }
