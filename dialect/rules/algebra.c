// The rules of dialect/ops/algebra.td and tiling.td. The mathematics is in layout/; here it is
// applied to whatever holds the layout.
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "layout/composed.h"

#include <inttypes.h>
#include <limits.h>

// The layout that an op acts on: that of a tensor, or the B of a composed layout.
static Layout subject(Call *call) {
  const Value *input = call->operands[0];
  return input->kind == KIND_TENSOR ? cute_tensor_wide_layout(call, input) : input->layout;
}

// Returns the first operand with `layout` in place of its own.
static void return_with(Call *call, Layout layout) {
  const Value *input = call->operands[0];
  if (call->g->error)
    return;
  cute_call_return(call, input->kind == KIND_TENSOR ? cute_tensor_view(call, input, layout, NULL)
                                                    : cute_composed_with(call->g, input, layout));
}

static void return_layout(Call *call, Layout layout) {
  cute_call_return(call, cute_value(call->g, (Value){.kind = KIND_LAYOUT, .layout = layout}));
}

static void return_tuple(Call *call, Kind kind, const Tuple *tuple) {
  cute_call_return(call, cute_value(call->g, (Value){.kind = kind, .tuple = tuple}));
}

static Tile tiler_of(Algebra *g, const Value *tiler) {
  if (tiler->kind == KIND_LAYOUT)
    return cute_tile_of_layout(tiler->layout);
  if (tiler->kind == KIND_TILE)
    return tiler->tile;
  // Making it a value refuses an extent that no layout has.
  return cute_value(g, (Value){.kind = KIND_TILE, .tile = cute_tile_of_shape(g, tiler->tuple)})
      ->tile;
}

// For the ops that can look through a swizzle, but not through a second layout.
static Layout unswizzled(Call *call) {
  const Value *input = call->operands[0];
  if (input->kind == KIND_COMPOSED_LAYOUT && input->inner->kind != KIND_SWIZZLE)
    cute_fail(call->g, "the first part of %s must be a swizzle", cute_literal_text(call->g, input));
  return input->layout;
}

static int mode_parameter(Call *call, int index) {
  int64_t mode = call->parameters[index];
  if (mode >= INT_MIN && mode <= INT_MAX)
    return (int)mode;
  cute_fail(call->g, "no layout has a mode %" PRId64, mode);
  return 0;
}

// ---- Constructors and measures

void cute_rule_make_ordered_layout(Call *call) {
  const Tuple *shape = call->operands[0]->tuple, *order = call->operands[1]->tuple;
  return_layout(call, cute_layout_ordered(call->g, shape, order));
}

void cute_rule_make_layout_like(Call *call) {
  return_layout(call, cute_layout_like(call->g, unswizzled(call)));
}

void cute_rule_make_identity_layout(Call *call) {
  return_layout(call, cute_layout_identity(call->g, call->operands[0]->tuple));
}

void cute_rule_cosize(Call *call) {
  Algebra *g = call->g;
  Layout part = call->operands[0]->kind == KIND_TENSOR ? subject(call) : unswizzled(call);
  for (int i = 0; i < call->parameter_count && !g->error; i++) {
    if (i > 0 && part.shape->kind != TUPLE_LIST)
      cute_fail(g, "the first %d of the modes already lead to the leaf %s", i,
                cute_layout_text(g, part));
    part = cute_layout_mode(g, part, mode_parameter(call, i));
  }
  return_tuple(call, KIND_INT_TUPLE, cute_tuple_leaf(g, cute_layout_cosize(g, part)));
}

void cute_rule_fragment_layout(Call *call) {
  return_layout(call, cute_layout_for_fragment(call->g, call->operands[0]->layout));
}

void cute_rule_max_alignment(Call *call) {
  const Value *input = call->operands[0];
  int64_t run = cute_layout_max_alignment(call->g, unswizzled(call));
  if (input->kind == KIND_COMPOSED_LAYOUT && !call->g->error) {
    Swizzle swizzle = input->inner->swizzle;
    run = cute_gcd(run, cute_int_divisor(input->tuple->leaf));
    run = cute_gcd(run, swizzle.bits ? INT64_C(1) << swizzle.base : 0);
  }
  return_tuple(call, KIND_INT_TUPLE, cute_tuple_leaf(call->g, cute_int(run)));
}

void cute_rule_max_common_layout(Call *call) {
  return_layout(call, cute_layout_max_common(call->g, subject(call), call->operands[1]->layout));
}

void cute_rule_layout_eval(Call *call) {
  const Tuple *coord = call->operands[0]->tuple;
  return_tuple(call, KIND_INT_TUPLE, cute_composed_eval(call->g, call->operands[1], coord));
}

void cute_rule_layout_coord(Call *call) {
  Int offset = cute_value_int(call->g, call->operands[0], "the offset");
  return_tuple(call, KIND_COORD, cute_layout_coord(call->g, call->operands[1]->layout, offset));
}

// ---- Picking and regrouping modes

static void push_tile_leaves(Algebra *g, Tile tile, Tile **leaves, int *count) {
  if (tile.kind != TILE_LIST)
    CUTE_PUSH(g->arena, *leaves, *count, tile);
  else
    for (int i = 0; i < tile.count; i++)
      push_tile_leaves(g, tile.modes[i], leaves, count);
}

static Tile flat_tile(Algebra *g, Tile tile) {
  if (tile.kind != TILE_LIST)
    return tile;
  Tile *leaves = NULL;
  int count = 0;
  push_tile_leaves(g, tile, &leaves, &count);
  return (Tile){.kind = TILE_LIST, .count = count, .modes = leaves};
}

void cute_rule_flatten(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  if (input->kind == KIND_TILE)
    cute_call_return(call,
                     cute_value(g, (Value){.kind = KIND_TILE, .tile = flat_tile(g, input->tile)}));
  else if (!cute_kind_is_tuple(input->kind))
    return_with(call, cute_layout_flatten(g, subject(call)));
  else if (input->tuple->kind == TUPLE_LIST)
    return_tuple(call, input->kind, cute_tuple_leaves(g, input->tuple));
  else
    cute_call_return(call, input);
}

void cute_rule_filter_zeros(Call *call) {
  const Value *strides = cute_call_optional(call, 1);
  Layout layout = subject(call);
  return_with(call,
              cute_layout_filter_zeros(call->g, layout, strides ? strides->tuple : layout.stride));
}

void cute_rule_group_modes(Call *call) {
  int begin = mode_parameter(call, 0), end = mode_parameter(call, 1);
  return_with(call, cute_layout_group(call->g, subject(call), begin, end));
}

void cute_rule_slice(Call *call) {
  const Value *input = call->operands[0];
  const Tuple *coord = call->operands[1]->tuple;
  if (cute_kind_is_tuple(input->kind))
    return_tuple(call, input->kind, cute_tuple_slice(call->g, input->tuple, coord));
  else if (input->kind == KIND_TENSOR)
    cute_call_return(call, cute_tensor_slice(call, input, coord));
  else
    cute_call_return(call, cute_composed_slice(call->g, input, coord));
}

void cute_rule_dice(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  const Tuple *coord = call->operands[1]->tuple;
  if (!cute_tuple_is_static(coord))
    cute_fail(g, "the coordinate %s must be static", cute_tuple_text(g, coord));
  if (cute_kind_is_tuple(input->kind))
    return_tuple(call, input->kind, cute_tuple_dice(g, input->tuple, coord));
  else
    return_with(call, cute_layout_dice(g, input->layout, coord));
}

// ---- The algebra

void cute_rule_coalesce(Call *call) {
  const Value *profile = cute_call_optional(call, 1);
  Layout layout = subject(call);
  return_with(call, profile ? cute_layout_coalesce_modes(call->g, layout, profile->tuple)
                            : cute_layout_coalesce(call->g, layout));
}

void cute_rule_composition(Call *call) {
  Algebra *g = call->g;
  Tile rhs = tiler_of(g, call->operands[1]);
  if (call->operands[0]->kind != KIND_SWIZZLE)
    return_with(call, cute_layout_composition(g, subject(call), rhs));
  else if (rhs.kind == TILE_LAYOUT)
    return_with(call, rhs.layout);
  else
    cute_fail(g, "a swizzle has no modes, so it composes with a layout and not with %s",
              cute_tile_text(g, rhs));
}

void cute_rule_complement(Call *call) {
  const Value *cotarget = cute_call_optional(call, 1);
  const Tuple *shape = NULL;
  if (cotarget)
    shape = cotarget->kind == KIND_LAYOUT ? cotarget->layout.shape : cotarget->tuple;
  return_layout(call, cute_layout_complement(call->g, subject(call), shape));
}

void cute_rule_left_inverse(Call *call) {
  return_layout(call, cute_layout_left_inverse(call->g, subject(call)));
}

void cute_rule_right_inverse(Call *call) {
  return_layout(call, cute_layout_right_inverse(call->g, subject(call)));
}

void cute_rule_recast_layout(Call *call) {
  int64_t new_bits = call->parameters[0], old_bits = call->parameters[1];
  cute_call_return(call, cute_composed_recast(call->g, call->operands[0], new_bits, old_bits));
}

// ---- Tiling

static void divide(Call *call, Grouping grouping) {
  Tile tiler = tiler_of(call->g, call->operands[1]);
  return_with(call, cute_layout_divide(call->g, subject(call), tiler, grouping));
}

void cute_rule_logical_divide(Call *call) { divide(call, GROUP_LOGICAL); }
void cute_rule_zipped_divide(Call *call) { divide(call, GROUP_ZIPPED); }
void cute_rule_tiled_divide(Call *call) { divide(call, GROUP_TILED); }
void cute_rule_flat_divide(Call *call) { divide(call, GROUP_FLAT); }

// The first operand of a product. A dynamic one would make every extent of the copies dynamic.
static Layout block_of(Call *call) {
  Layout block = subject(call);
  if (!cute_layout_is_static(block))
    cute_fail(call->g, "the layout to repeat must be static, but is %s",
              cute_layout_text(call->g, block));
  return block;
}

static void product(Call *call, Grouping grouping) {
  Tile tiler = tiler_of(call->g, call->operands[1]);
  return_with(call, cute_layout_product(call->g, block_of(call), tiler, grouping));
}

void cute_rule_logical_product(Call *call) { product(call, GROUP_LOGICAL); }
void cute_rule_zipped_product(Call *call) { product(call, GROUP_ZIPPED); }
void cute_rule_tiled_product(Call *call) { product(call, GROUP_TILED); }
void cute_rule_flat_product(Call *call) { product(call, GROUP_FLAT); }

void cute_rule_blocked_product(Call *call) {
  Layout grid = call->operands[1]->layout;
  return_with(call, cute_layout_blocked_product(call->g, block_of(call), grid));
}

void cute_rule_raked_product(Call *call) {
  Layout grid = call->operands[1]->layout;
  return_with(call, cute_layout_raked_product(call->g, block_of(call), grid));
}

void cute_rule_tile_to_shape(Call *call) {
  const Value *order = cute_call_optional(call, 2);
  const Tuple *shape = call->operands[1]->tuple;
  return_with(
      call, cute_layout_tile_to_shape(call->g, subject(call), shape, order ? order->tuple : NULL));
}
