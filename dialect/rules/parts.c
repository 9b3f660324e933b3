// Leaves and modes, alike for every kind that has them.
#include "dialect/rules/parts.h"

#include <inttypes.h>

static void collect_tuple(Algebra *g, Leaves *leaves, const Tuple *t) {
  if (t->kind == TUPLE_INT)
    CUTE_PUSH(g->arena, leaves->items, leaves->count, t);
  for (int i = 0; i < t->count; i++)
    collect_tuple(g, leaves, t->modes[i]);
}

static void collect_tile(Algebra *g, Leaves *leaves, Tile tile) {
  if (tile.kind == TILE_LAYOUT) {
    collect_tuple(g, leaves, tile.layout.shape);
    collect_tuple(g, leaves, tile.layout.stride);
  }
  for (int i = 0; tile.kind == TILE_LIST && i < tile.count; i++)
    collect_tile(g, leaves, tile.modes[i]);
}

static void collect(Algebra *g, Leaves *leaves, const Value *value) {
  switch (value->kind) {
  case KIND_SWIZZLE:
    collect_tuple(g, leaves, cute_tuple_leaf(g, cute_int(value->swizzle.bits)));
    collect_tuple(g, leaves, cute_tuple_leaf(g, cute_int(value->swizzle.base)));
    collect_tuple(g, leaves, cute_tuple_leaf(g, cute_int(value->swizzle.shift)));
    break;
  case KIND_COMPOSED_LAYOUT:
    collect(g, leaves, value->inner);
    collect_tuple(g, leaves, value->tuple);
    collect_tile(g, leaves, cute_tile_of_layout(value->layout));
    break;
  case KIND_LAYOUT: collect_tile(g, leaves, cute_tile_of_layout(value->layout)); break;
  case KIND_TILE: collect_tile(g, leaves, value->tile); break;
  default: collect_tuple(g, leaves, value->tuple);
  }
}

Leaves cute_value_leaves(Algebra *g, const Value *value) {
  Leaves leaves = {0};
  collect(g, &leaves, value);
  return leaves;
}

// ---- Modes

static const Tuple *profile(const Value *value) {
  return cute_kind_is_tuple(value->kind) ? value->tuple : value->layout.shape;
}

static bool is_list(const Value *value) {
  if (value->kind == KIND_TILE)
    return value->tile.kind == TILE_LIST;
  return profile(value)->kind == TUPLE_LIST;
}

int cute_value_rank(const Value *value) {
  if (!is_list(value))
    return 1;
  return value->kind == KIND_TILE ? value->tile.count : profile(value)->count;
}

Value cute_value_mode(Algebra *g, const Value *value, int index) {
  Value mode = *value;
  if (cute_kind_is_tuple(value->kind))
    mode.tuple = cute_tuple_mode(g, value->tuple, index);
  else if (value->kind != KIND_TILE)
    mode.layout = cute_layout_mode(g, value->layout, index);
  else if (is_list(value))
    mode.tile = value->tile.modes[index];
  return mode;
}

const Value *cute_value_at_path(Call *call, const Value *value) {
  Algebra *g = call->g;
  Value part = *value;
  for (int depth = 0; depth < call->parameter_count && !g->error; depth++) {
    int64_t index = call->parameters[depth];
    bool past_leaf = depth > 0 && !is_list(&part);
    if (!past_leaf && index >= 0 && index < cute_value_rank(&part)) {
      part = cute_value_mode(g, &part, (int)index);
      continue;
    }
    const char *name = cute_literal_text(g, &part);
    if (depth > 0)
      name = cute_arena_format(g->arena, "the part %s of %s", name, cute_literal_text(g, value));
    if (past_leaf)
      cute_fail(g, "%s is a leaf, but the path goes on to its mode %" PRId64, name, index);
    else
      cute_fail(g, "%s has rank %d, so it has no mode %" PRId64, name, cute_value_rank(&part),
                index);
  }
  return cute_value(g, part);
}

const Value *cute_value_of_modes(Algebra *g, const Value *model, int count, const Value *modes) {
  Value result = *model;
  if (cute_kind_is_tuple(model->kind)) {
    const Tuple **tuples = CUTE_NEW(g->arena, const Tuple *, count);
    for (int i = 0; i < count; i++)
      tuples[i] = modes[i].tuple;
    result.tuple = cute_tuple_list(g, count, tuples);
  } else if (model->kind == KIND_TILE) {
    Tile *tiles = CUTE_NEW(g->arena, Tile, count);
    for (int i = 0; i < count; i++)
      tiles[i] = modes[i].tile;
    result.tile = (Tile){.kind = TILE_LIST, .count = count, .modes = tiles};
  } else {
    Layout *layouts = CUTE_NEW(g->arena, Layout, count);
    for (int i = 0; i < count; i++)
      layouts[i] = modes[i].layout;
    result.layout = cute_layout_list(g, count, layouts);
  }
  return cute_value(g, result);
}
