// Between coordinates and indices. This code runs for every address of a kernel, so it emits as
// little as it can.
#include "layout/tuple.h"
#include "layout/value.h"

// Takes an index apart, one extent at a time, first mode fastest.
typedef struct Digits {
  Int rest;
  bool checked; // that the index is not negative
} Digits;

static void prepare_division(Algebra *g, Digits *digits, Int *extent) {
  bool checks = g->emitter && g->emitter->check;
  if (!digits->checked && (checks || cute_int_is_static(digits->rest)))
    cute_require(g, cute_int_compare(g, INT_LE, cute_int(0), digits->rest),
                 "the index {} is negative, so it stands for no coordinate", digits->rest);
  digits->checked = true;
  if (cute_int_is_static(*extent))
    cute_require(g, cute_int(extent->value > 0), "cannot index a mode of extent {}", *extent);
  else // An empty mode has no coordinate, but must not divide by zero.
    extent->handle = cute_int_max(g, *extent, cute_int(1)).handle;
}

// The coordinate in a mode that is not the last; 0 if it is not `wanted`. The rest is computed only
// if there is `more` to take.
static Int take_digit(Algebra *g, Digits *digits, Int extent, bool wanted, bool more) {
  if (cute_int_is(extent, 1) || cute_int_is(digits->rest, 0) || (!wanted && !more))
    return cute_int(0);
  prepare_division(g, digits, &extent);
  Int digit = wanted ? cute_int_urem(g, digits->rest, extent) : cute_int(0);
  if (more)
    digits->rest = cute_int_udiv(g, digits->rest, extent);
  return digit;
}

static bool fits_modes(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->count == cute_tuple_rank(shape))
    return true;
  cute_fail(g, "the coordinate %s has rank %d, but the shape %s has rank %d",
            cute_tuple_text(g, coord), coord->count, cute_tuple_text(g, shape),
            cute_tuple_rank(shape));
  return false;
}

const Tuple *cute_idx2crd(Algebra *g, const Tuple *index, const Tuple *shape) {
  if (index->kind == TUPLE_LIST) {
    if (!fits_modes(g, index, shape))
      return shape;
    if (shape->kind != TUPLE_LIST)
      return cute_idx2crd(g, index->modes[0], shape);
    const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, index->count);
    for (int i = 0; i < index->count; i++)
      modes[i] = cute_idx2crd(g, index->modes[i], shape->modes[i]);
    return cute_tuple_list(g, index->count, modes);
  }
  if (index->kind == TUPLE_UNDERSCORE || shape->kind != TUPLE_LIST)
    return index;
  const Tuple *extents = cute_tuple_leaves(g, shape);
  const Tuple **leaves = CUTE_NEW(g->arena, const Tuple *, extents->count);
  Digits digits = {.rest = index->leaf};
  for (int i = 0; i < extents->count; i++) {
    bool last = i == extents->count - 1;
    leaves[i] = cute_tuple_leaf(
        g, last ? digits.rest : take_digit(g, &digits, extents->modes[i]->leaf, true, true));
  }
  return cute_tuple_unflatten(g, cute_tuple_list(g, extents->count, leaves), shape);
}

// ---- Coordinate to index

typedef struct Sum {
  const Tuple *total;
  int width; // the least width of a dynamic term
} Sum;

// Adds coordinate * stride. Even a 0 gives the sum the modes that the stride's basis names.
static void add_term(Algebra *g, Sum *sum, Int coordinate, const Tuple *stride) {
  Int scale = stride->leaf;
  if (!cute_int_is(coordinate, 0) && !cute_int_is(scale, 0)) {
    Int *widened = cute_int_is_static(coordinate) ? &scale : &coordinate;
    if (!cute_int_is_static(*widened) && widened->width < sum->width)
      *widened = cute_int_dynamic(g, *widened, sum->width);
  }
  const Tuple *term = cute_tuple_leaf(g, cute_int_mul(g, coordinate, scale));
  for (int level = stride->basis_depth - 1; level >= 0; level--) {
    int mode = stride->basis[level];
    const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, mode + 1);
    for (int i = 0; i < mode; i++)
      modes[i] = cute_tuple_leaf(g, cute_int(0));
    modes[mode] = term;
    term = cute_tuple_list(g, mode + 1, modes);
  }
  sum->total = cute_tuple_add(g, sum->total, term);
}

// Whether the mode with stride `next` goes on where extent:stride ends.
static bool continues(Int extent, const Tuple *stride, const Tuple *next) {
  int64_t end;
  return cute_int_is_static(extent) && extent.value > 0 && cute_int_is_static(stride->leaf) &&
         !__builtin_mul_overflow(extent.value, stride->leaf.value, &end) &&
         cute_int_is(next->leaf, end) && cute_tuple_same_basis(stride, next);
}

// Adds the terms of an index that stands for a coordinate in the flat modes extents:strides.
static void add_index(Algebra *g, Sum *sum, Int index, const Tuple *extents, const Tuple *strides) {
  int count = extents->count, last_used = count - 1;
  while (last_used >= 0 && cute_int_is(strides->modes[last_used]->leaf, 0))
    last_used--;
  Digits digits = {.rest = index};
  for (int i = 0; i < count; i++) {
    const Tuple *stride = strides->modes[i];
    Int extent = extents->modes[i]->leaf;
    // Contiguous static modes need no division between them.
    while (i + 1 < count && continues(extent, stride, strides->modes[i + 1])) {
      Int next = extents->modes[i + 1]->leaf;
      if (i + 2 < count &&
          (!cute_int_is_static(next) || next.value <= 0 || next.value > INT32_MAX / extent.value))
        break;
      if (++i + 1 < count)
        extent.value *= next.value;
    }
    bool wanted = !cute_int_is(stride->leaf, 0);
    Int digit =
        i == count - 1 ? digits.rest : take_digit(g, &digits, extent, wanted, i < last_used);
    add_term(g, sum, digit, stride);
  }
}

static void add_coord(Algebra *g, Sum *sum, const Tuple *coord, const Tuple *shape,
                      const Tuple *stride) {
  if (g->error)
    return;
  if (coord->kind == TUPLE_LIST) {
    if (fits_modes(g, coord, shape))
      for (int i = 0; i < coord->count; i++)
        add_coord(g, sum, coord->modes[i], cute_tuple_mode(g, shape, i),
                  cute_tuple_mode(g, stride, i));
    return;
  }
  Int index = coord->kind == TUPLE_UNDERSCORE ? cute_int(0) : coord->leaf;
  if (shape->kind == TUPLE_LIST)
    add_index(g, sum, index, cute_tuple_leaves(g, shape), cute_tuple_leaves(g, stride));
  else
    add_term(g, sum, index, stride);
}

const Tuple *cute_crd2idx_wide(Algebra *g, const Tuple *coord, const Tuple *shape,
                               const Tuple *stride, int width) {
  if (!cute_tuple_congruent(shape, stride))
    cute_fail(g, "the shape %s and the stride %s differ in structure", cute_tuple_text(g, shape),
              cute_tuple_text(g, stride));
  Sum sum = {cute_tuple_leaf(g, cute_int(0)), width};
  add_coord(g, &sum, coord, shape, stride);
  return sum.total;
}

const Tuple *cute_crd2idx(Algebra *g, const Tuple *coord, const Tuple *shape, const Tuple *stride) {
  return cute_crd2idx_wide(g, coord, shape, stride, 32);
}

const Tuple *cute_increment_coord(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (!cute_tuple_congruent(coord, shape))
    cute_fail(g, "the coordinate %s and the shape %s differ in structure",
              cute_tuple_text(g, coord), cute_tuple_text(g, shape));
  if (coord->has_underscore)
    cute_fail(g, "the coordinate %s has an underscore", cute_tuple_text(g, coord));
  if (g->error)
    return coord;
  const Tuple *digits = cute_tuple_leaves(g, coord), *extents = cute_tuple_leaves(g, shape);
  const Tuple **next = CUTE_NEW(g->arena, const Tuple *, digits->count);
  Int carry = cute_int(1);
  for (int i = 0; i < digits->count; i++) {
    Int extent = extents->modes[i]->leaf, digit = cute_int(0);
    if (i == digits->count - 1) {
      digit = cute_int_add(g, digits->modes[i]->leaf, carry);
    } else if (!cute_int_is(extent, 1)) {
      Int sum = cute_int_add(g, digits->modes[i]->leaf, carry);
      Int inside = cute_int_compare(g, INT_LT, sum, extent);
      digit = cute_int_select(g, inside, sum, cute_int(0));
      carry = cute_bool_not(g, inside);
    }
    next[i] = cute_tuple_leaf(g, digit);
  }
  return cute_tuple_unflatten(g, cute_tuple_list(g, digits->count, next), shape);
}

const Tuple *cute_compact_strides(Algebra *g, const Tuple *shape) {
  const Tuple *extents = cute_tuple_leaves(g, shape);
  const Tuple **strides = CUTE_NEW(g->arena, const Tuple *, extents->count);
  // The last extent enters no stride, so multiplying by it must not overflow.
  Int stride = cute_int(1), pending = cute_int(1);
  for (int i = 0; i < extents->count; i++) {
    Int extent = extents->modes[i]->leaf;
    if (cute_int_is(extent, 1)) {
      strides[i] = cute_tuple_leaf(g, cute_int(0));
      continue;
    }
    stride = cute_int_mul(g, stride, pending);
    strides[i] = cute_tuple_leaf(g, stride);
    pending = extent;
  }
  return cute_tuple_unflatten(g, cute_tuple_list(g, extents->count, strides), shape);
}
