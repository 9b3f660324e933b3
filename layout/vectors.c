// What copies and registers ask of a layout: where it repeats itself, and how it runs.
#include "layout/modes.h"
#include "layout/value.h"

Layout cute_layout_filter_zeros(Algebra *g, Layout a, const Tuple *strides) {
  if (!cute_tuple_congruent(strides, a.shape)) {
    cute_fail(g, "the strides %s differ in structure from %s", cute_tuple_text(g, strides),
              cute_layout_text(g, a));
    return a;
  }
  const Tuple *extents = cute_tuple_leaves(g, a.shape), *steps = cute_tuple_leaves(g, strides);
  const Tuple **kept = CUTE_NEW(g->arena, const Tuple *, extents->count);
  for (int i = 0; i < extents->count; i++)
    kept[i] =
        cute_int_is(steps->modes[i]->leaf, 0) ? cute_tuple_leaf(g, cute_int(1)) : extents->modes[i];
  return (Layout){cute_tuple_unflatten(g, cute_tuple_list(g, extents->count, kept), a.shape),
                  a.stride};
}

Layout cute_layout_for_fragment(Algebra *g, Layout a) {
  if (!cute_tuple_is_static(a.shape))
    cute_fail(g, "a fragment needs a static shape, but got %s", cute_tuple_text(g, a.shape));
  if (g->error || cute_layout_rank(a) < 2 || a.stride->has_basis)
    return cute_layout_compact(g, a.shape);
  const Tuple *strides = cute_tuple_leaves(g, a.stride);
  int first_count = cute_tuple_leaves(g, a.shape->modes[0])->count;
  const Tuple **order = CUTE_NEW(g->arena, const Tuple *, strides->count);
  const Tuple **moves = CUTE_NEW(g->arena, const Tuple *, strides->count);
  for (int i = 0; i < strides->count; i++) {
    Int stride = strides->modes[i]->leaf;
    int64_t rank = cute_int_is_static(stride) ? cute_int_divisor(stride) : INT64_MAX;
    order[i] = cute_tuple_leaf(g, cute_int(i < first_count ? -1 : rank));
    moves[i] = i < first_count ? strides->modes[i] : cute_tuple_leaf(g, cute_int(1));
  }
  const Tuple *held = cute_layout_filter_zeros(g, cute_layout_flatten(g, a),
                                               cute_tuple_list(g, strides->count, moves))
                          .shape;
  Layout compact = cute_layout_ordered(g, held, cute_tuple_list(g, strides->count, order));
  return (Layout){a.shape, cute_tuple_unflatten(g, compact.stride, a.shape)};
}

int64_t cute_layout_max_alignment(Algebra *g, Layout a) {
  if (a.stride->has_basis)
    cute_fail(g, "the strides of %s are coordinates, which have no alignment",
              cute_layout_text(g, a));
  Modes modes = cute_modes_sorted(g, cute_modes_of(g, a));
  int64_t run = 1, starts = 0;
  bool in_run = true;
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (in_run && cute_int_is(mode.stride, run)) {
      run = cute_int_mul(g, cute_int(run), cute_int(cute_int_divisor(mode.extent))).value;
      in_run = cute_int_is_static(mode.extent);
    } else {
      starts = cute_gcd(starts, cute_int_divisor(mode.stride));
    }
  }
  return cute_gcd(run, starts);
}

Layout cute_layout_max_common(Algebra *g, Layout a, Layout b) {
  Layout inverse = cute_layout_right_inverse(g, b);
  Layout both =
      cute_layout_coalesce(g, cute_layout_composition(g, a, cute_tile_of_layout(inverse)));
  Mode first = cute_modes_of(g, both).items[0];
  if (g->error || !cute_int_is_static(first.extent) || !cute_int_is(first.stride, 1))
    return cute_layout_leaf(g, cute_int(1), cute_int(0));
  return cute_layout_composition(
      g, inverse, cute_tile_of_layout(cute_layout_leaf(g, first.extent, first.stride)));
}
