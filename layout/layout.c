// Building layouts, regrouping their modes, and measuring them.
#include "layout/layout.h"

#include "layout/modes.h"
#include "layout/value.h"

// ---- Building

// Tuples past the limits lose their structure, and a layout must stay congruent even then.
static Layout congruent(Algebra *g, const Tuple *shape, const Tuple *stride) {
  if (g->error && !cute_tuple_congruent(shape, stride))
    return cute_layout_leaf(g, cute_int(1), cute_int(0));
  return (Layout){shape, stride};
}

Layout cute_layout_leaf(Algebra *g, Int extent, Int stride) {
  const Tuple *shape = cute_tuple_leaf(g, extent);
  return (Layout){shape, cute_tuple_leaf(g, stride)};
}

Layout cute_layout_list(Algebra *g, int count, const Layout *modes) {
  const Tuple **shapes = CUTE_NEW(g->arena, const Tuple *, count);
  const Tuple **strides = CUTE_NEW(g->arena, const Tuple *, count);
  for (int i = 0; i < count; i++) {
    shapes[i] = modes[i].shape;
    strides[i] = modes[i].stride;
  }
  const Tuple *shape = cute_tuple_list(g, count, shapes);
  return congruent(g, shape, cute_tuple_list(g, count, strides));
}

Layout cute_layout_pair(Algebra *g, Layout first, Layout second) {
  return cute_layout_list(g, 2, (Layout[]){first, second});
}

Layout cute_layout_mode(Algebra *g, Layout a, int mode) {
  const Tuple *shape = cute_tuple_mode(g, a.shape, mode);
  return (Layout){shape, cute_tuple_mode(g, a.stride, mode)};
}

Layout cute_layout_pad(Algebra *g, Layout a, int rank) {
  int own = cute_layout_rank(a), count = own > rank ? own : rank;
  Layout *modes = CUTE_NEW(g->arena, Layout, count);
  for (int i = 0; i < count; i++)
    modes[i] = i < own ? cute_layout_mode(g, a, i) : cute_layout_leaf(g, cute_int(1), cute_int(0));
  return cute_layout_list(g, count, modes);
}

Layout cute_layout_compact(Algebra *g, const Tuple *shape) {
  return congruent(g, shape, cute_compact_strides(g, shape));
}

Layout cute_layout_identity(Algebra *g, const Tuple *shape) {
  return congruent(g, shape, cute_axis_strides(g, (Axis){0}, shape));
}

Tile cute_tile_of_shape(Algebra *g, const Tuple *shape) {
  if (shape->kind == TUPLE_UNDERSCORE)
    return (Tile){.kind = TILE_UNDERSCORE};
  if (shape->kind == TUPLE_INT)
    return cute_tile_of_layout(cute_layout_compact(g, shape));
  Tile *modes = CUTE_NEW(g->arena, Tile, shape->count);
  for (int i = 0; i < shape->count; i++)
    modes[i] = cute_tile_of_shape(g, shape->modes[i]);
  return (Tile){.kind = TILE_LIST, .count = shape->count, .modes = modes};
}

// `shape`, compact in the order of the strides of `keys`. Those that do not move get stride 0.
static Layout compact_by(Algebra *g, const Tuple *shape, Modes keys) {
  const Tuple **strides = CUTE_NEW(g->arena, const Tuple *, keys.count);
  for (int i = 0; i < keys.count; i++)
    strides[i] = cute_tuple_leaf(g, cute_int(0));
  Modes sorted = cute_modes_sorted(g, keys);
  Int stride = cute_int(1);
  for (int i = 0; i < sorted.count; i++) {
    if (i > 0)
      stride = cute_int_mul(g, stride, sorted.items[i - 1].extent);
    strides[sorted.items[i].position] = cute_tuple_leaf(g, stride);
  }
  const Tuple *leaves = cute_tuple_list(g, keys.count, strides);
  return congruent(g, shape, cute_tuple_unflatten(g, leaves, shape));
}

static void push_order(Algebra *g, Modes *keys, const Tuple *shape, const Tuple *order) {
  if (shape->kind != TUPLE_LIST) {
    // An order of 0 must not read as a stride of 0.
    Int key = order->leaf.value > 0 ? order->leaf : cute_int_sub(g, order->leaf, cute_int(1));
    cute_modes_push(g, keys, (Mode){.extent = shape->leaf, .stride = key});
  }
  for (int i = 0; i < shape->count; i++)
    push_order(g, keys, shape->modes[i], order->kind == TUPLE_LIST ? order->modes[i] : order);
}

Layout cute_layout_ordered(Algebra *g, const Tuple *shape, const Tuple *order) {
  if (!cute_tuple_is_static(order) || cute_tuple_has_underscore(order))
    cute_fail(g, "the order %s must hold static integers", cute_tuple_text(g, order));
  if (!cute_tuple_weakly_congruent(order, shape))
    cute_fail(g, "the order %s does not match the modes of the shape %s", cute_tuple_text(g, order),
              cute_tuple_text(g, shape));
  if (g->error)
    return cute_layout_compact(g, shape);
  Modes keys = {0};
  push_order(g, &keys, shape, order);
  return compact_by(g, shape, keys);
}

Layout cute_layout_like(Algebra *g, Layout a) {
  if (a.stride->has_basis)
    cute_fail(g, "the strides of %s are coordinates, which have no order", cute_layout_text(g, a));
  return compact_by(g, a.shape, cute_modes_of(g, a));
}

// ---- Regrouping

Layout cute_layout_flatten(Algebra *g, Layout a) {
  if (a.shape->kind != TUPLE_LIST)
    return a;
  return (Layout){cute_tuple_leaves(g, a.shape), cute_tuple_leaves(g, a.stride)};
}

Layout cute_layout_group(Algebra *g, Layout a, int begin, int end) {
  int rank = cute_layout_rank(a);
  if (begin < 0 || begin >= end || end > rank) {
    cute_fail(g, "cannot group modes %d to %d of %s: that needs 0 <= begin < end <= %d", begin, end,
              cute_layout_text(g, a), rank);
    return a;
  }
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  for (int i = 0; i < rank; i++)
    modes[i] = cute_layout_mode(g, a, i);
  modes[begin] = cute_layout_list(g, end - begin, modes + begin);
  for (int i = end; i < rank; i++)
    modes[begin + 1 + i - end] = modes[i];
  return cute_layout_list(g, rank - (end - begin) + 1, modes);
}

typedef struct Picked {
  TupleKind where; // the kind of the coordinate's leaves whose modes are kept
  int count;
  const Tuple **modes;
} Picked;

static void pick_modes(Algebra *g, Picked *picked, const Tuple *t, const Tuple *coord) {
  if (coord->kind == picked->where)
    CUTE_PUSH(g->arena, picked->modes, picked->count, t);
  for (int i = 0; i < coord->count; i++)
    pick_modes(g, picked, t->modes[i], coord->modes[i]);
}

static const Tuple *pick(Algebra *g, const Tuple *t, const Tuple *coord, TupleKind where) {
  if (!cute_tuple_weakly_congruent(coord, t)) {
    cute_fail(g, "the coordinate %s does not match the modes of %s", cute_tuple_text(g, coord),
              cute_tuple_text(g, t));
    return t;
  }
  if (coord->kind == where)
    return t;
  Picked picked = {.where = where};
  pick_modes(g, &picked, t, coord);
  return cute_tuple_list(g, picked.count, picked.modes);
}

const Tuple *cute_tuple_slice(Algebra *g, const Tuple *t, const Tuple *coord) {
  return pick(g, t, coord, TUPLE_UNDERSCORE);
}

const Tuple *cute_tuple_dice(Algebra *g, const Tuple *t, const Tuple *coord) {
  return pick(g, t, coord, TUPLE_INT);
}

Layout cute_layout_slice(Algebra *g, Layout a, const Tuple *coord) {
  const Tuple *shape = cute_tuple_slice(g, a.shape, coord);
  return (Layout){shape, cute_tuple_slice(g, a.stride, coord)};
}

Layout cute_layout_dice(Algebra *g, Layout a, const Tuple *coord) {
  const Tuple *shape = cute_tuple_dice(g, a.shape, coord);
  return (Layout){shape, cute_tuple_dice(g, a.stride, coord)};
}

Layout cute_layout_coalesce(Algebra *g, Layout a) {
  Modes modes = cute_modes_of(g, a);
  return modes.count == 0 ? cute_layout_flatten(g, a) : cute_modes_coalesce(g, modes);
}

Layout cute_layout_coalesce_modes(Algebra *g, Layout a, const Tuple *profile) {
  if (profile->kind != TUPLE_LIST)
    return cute_layout_coalesce(g, a);
  int rank = cute_layout_rank(a);
  if (profile->count > rank)
    cute_fail(g, "the profile %s has rank %d, but %s has only rank %d", cute_tuple_text(g, profile),
              profile->count, cute_layout_text(g, a), rank);
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  for (int i = 0; i < rank; i++) {
    modes[i] = cute_layout_mode(g, a, i);
    if (i < profile->count && !g->error)
      modes[i] = cute_layout_coalesce_modes(g, modes[i], profile->modes[i]);
  }
  return cute_layout_list(g, rank, modes);
}

// ---- Measuring

Int cute_layout_size(Algebra *g, Layout a) { return cute_tuple_product(g, a.shape); }

// A leaf whose extent is the cosize along one axis.
static Layout axis_cosize(Algebra *g, Modes modes, Axis axis, const Tuple *shape, void *data) {
  (void)axis, (void)shape, (void)data;
  Int cosize = cute_int(1), is_empty = cute_int(false);
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (cute_int_is(mode.stride, 0) || cute_int_is(mode.extent, 1))
      continue;
    Int last = cute_int_sub(g, mode.extent, cute_int(1));
    Int reach = cute_int_mul(g, last, cute_int_magnitude(g, mode.stride));
    cosize = cute_int_add(g, cosize, reach);
    is_empty = cute_bool_or(g, is_empty, cute_int_compare(g, INT_LT, last, cute_int(0)));
  }
  return cute_layout_leaf(g, cute_int_select(g, is_empty, cute_int(0), cosize), cute_int(0));
}

Int cute_layout_cosize(Algebra *g, Layout a) {
  return cute_layout_size(g, cute_modes_by_axis(g, cute_modes_of(g, a), NULL, axis_cosize, NULL));
}

const Tuple *cute_layout_eval(Algebra *g, Layout a, const Tuple *coord) {
  return cute_crd2idx(g, coord, a.shape, a.stride);
}
