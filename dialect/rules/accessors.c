// The rules of dialect/ops/accessors.td.
#include "dialect/rules.h"

#include "dialect/rules/cast.h"
#include "dialect/rules/parts.h"

#include <inttypes.h>

static void return_tuple(Call *call, Kind kind, const Tuple *t) {
  cute_call_return(call, cute_value_of_tuple(call->g, kind, t));
}

static void return_layout(Call *call, Layout layout) {
  cute_call_return(call, cute_value(call->g, (Value){.kind = KIND_LAYOUT, .layout = layout}));
}

// ---- Modes

void cute_rule_get(Call *call) {
  cute_call_return(call, cute_value_at_path(call, call->operands[0]));
}

void cute_rule_select(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  Value *modes = CUTE_NEW(g->arena, Value, call->parameter_count);
  for (int i = 0; i < call->parameter_count; i++) {
    int64_t index = call->parameters[i];
    if (index < 0 || index >= cute_value_rank(input)) {
      cute_fail(g, "%s has rank %d, so it has no mode %" PRId64, cute_literal_text(g, input),
                cute_value_rank(input), index);
      return;
    }
    modes[i] = cute_value_mode(g, input, (int)index);
  }
  cute_call_return(call, cute_value_of_modes(g, input, call->parameter_count, modes));
}

// ---- Leaves

static void return_slots(Call *call, Tile tile, bool underscores) {
  if (tile.kind == TILE_LAYOUT)
    return_layout(call, tile.layout);
  else if (tile.kind == TILE_UNDERSCORE && underscores)
    cute_call_return(call, cute_value(call->g, (Value){.kind = KIND_TILE, .tile = tile}));
  for (int i = 0; tile.kind == TILE_LIST && i < tile.count; i++)
    return_slots(call, tile.modes[i], underscores);
}

void cute_rule_get_leaves(Call *call) {
  const Value *input = call->operands[0];
  if (input->kind == KIND_TILE) {
    return_slots(call, input->tile, true);
    return;
  }
  const Tuple *leaves = cute_tuple_leaves(call->g, input->tuple);
  for (int i = 0; i < leaves->count; i++)
    return_tuple(call, input->kind, leaves->modes[i]);
}

void cute_rule_get_layouts_from_tile(Call *call) {
  return_slots(call, call->operands[0]->tile, false);
  if (call->result_count == 0)
    cute_fail(call->g, "the tile %s holds no layout",
              cute_literal_text(call->g, call->operands[0]));
}

static void return_scalar(Call *call, Int leaf) {
  leaf = cute_int_dynamic(call->g, leaf, cute_int_width(leaf));
  Element element = leaf.width == 64 ? ELEMENT_I64 : ELEMENT_I32;
  cute_call_return(call, cute_value_of_scalar(call->g, element, leaf.handle));
}

void cute_rule_get_scalars(Call *call) {
  bool only_dynamic = call->parameter_count > 0 && call->parameters[0];
  Leaves leaves = cute_value_leaves(call->g, call->operands[0]);
  for (int i = 0; i < leaves.count; i++) {
    const Tuple *t = leaves.items[i];
    if (!only_dynamic || !cute_int_is_static(t->leaf))
      return_scalar(call, t->leaf);
    for (int level = 0; !only_dynamic && level < t->basis_depth; level++)
      return_scalar(call, cute_int(t->basis[level]));
  }
}

// ---- Components

static const Tuple *tile_shape(Algebra *g, Tile tile, const Value *whole) {
  if (tile.kind == TILE_LAYOUT)
    return tile.layout.shape;
  if (tile.kind == TILE_UNDERSCORE) {
    if (!g->error)
      cute_fail(g, "the tile %s has an underscore, and so no shape", cute_literal_text(g, whole));
    return cute_tuple_leaf(g, cute_int(1));
  }
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, tile.count);
  for (int i = 0; i < tile.count; i++)
    modes[i] = tile_shape(g, tile.modes[i], whole);
  return cute_tuple_list(g, tile.count, modes);
}

void cute_rule_get_shape(Call *call) {
  const Value *input = call->operands[0];
  return_tuple(call, KIND_SHAPE,
               input->kind == KIND_TILE ? tile_shape(call->g, input->tile, input)
                                        : input->layout.shape);
}

void cute_rule_get_stride(Call *call) {
  return_tuple(call, KIND_STRIDE, call->operands[0]->layout.stride);
}

void cute_rule_composed_get_inner(Call *call) { cute_call_return(call, call->operands[0]->inner); }

void cute_rule_composed_get_offset(Call *call) {
  return_tuple(call, KIND_INT_TUPLE, call->operands[0]->tuple);
}

void cute_rule_composed_get_outer(Call *call) { return_layout(call, call->operands[0]->layout); }

// ---- Conversions

static void convert(Call *call, Kind kind) { return_tuple(call, kind, call->operands[0]->tuple); }

void cute_rule_to_int_tuple(Call *call) { convert(call, KIND_INT_TUPLE); }
void cute_rule_to_shape(Call *call) { convert(call, KIND_SHAPE); }
void cute_rule_to_stride(Call *call) { convert(call, KIND_STRIDE); }
void cute_rule_to_coord(Call *call) { convert(call, KIND_COORD); }
