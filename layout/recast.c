// Recasting: the same memory, counted in items of another width.
//
//   (32,4):(1,32) in bytes is (8,4):(1,8) in words
#include "layout/modes.h"

static Layout with_modes(Algebra *g, Layout a, Modes modes) {
  if (modes.count == 0 || g->error)
    return a;
  Layout flat = cute_modes_layout(g, modes);
  const Tuple *shape = cute_tuple_unflatten(g, cute_tuple_leaves(g, flat.shape), a.shape);
  return (Layout){shape, cute_tuple_unflatten(g, cute_tuple_leaves(g, flat.stride), a.shape)};
}

// Shrinks a mode that may step within a wide item of `factor` narrow ones. `filled` counts the
// narrow items that the modes so far cover in it, without gap or overlap.
static void join_mode(Algebra *g, Task *task, Mode *mode, Int factor, Int *filled) {
  Int one = cute_int(1), extent = mode->extent, stride = mode->stride;
  Int leaf = cute_int(mode->position);
  Int is_whole = cute_int_is_multiple(g, stride, factor);
  Int is_single = cute_int_compare(g, INT_EQ, extent, one);
  Int ok = cute_bool_or(g, is_whole, is_single);
  // A static extent cannot shrink by what a dynamic stride holds.
  if (cute_int_is_static(extent) && !cute_int_is_static(stride)) {
    TASK_REQUIRE(g, task, ok, "the stride {} of leaf {} is no multiple of {}", stride, leaf,
                 factor);
    return;
  }
  Int follows = cute_int_compare(g, INT_EQ, stride, *filled);
  Int divides = cute_int_is_multiple(g, factor, stride);
  TASK_REQUIRE(g, task, cute_bool_or(g, ok, cute_bool_and(g, follows, divides)),
               "the stride {} of leaf {} is no multiple of {}, nor does it go on from the {} "
               "adjacent items below it",
               stride, leaf, factor, *filled);
  Int steps_inside = cute_int_ceil_div(g, factor, cute_int_max(g, stride, one));
  Int per_item = cute_int_select(g, is_whole, one, steps_inside);
  Int fills = cute_int_is_multiple(g, extent, per_item);
  TASK_REQUIRE(g, task, cute_bool_or(g, fills, cute_int_compare(g, INT_LT, extent, per_item)),
               "the extent {} of leaf {} is no multiple of the {} steps that make a new item",
               extent, leaf, per_item);
  *filled = cute_int_mul(g, *filled, cute_int_select(g, fills, per_item, extent));
  mode->extent = cute_int_ceil_div(g, extent, per_item);
}

static void join_items(Algebra *g, Task *task, Modes modes, Int factor) {
  Modes sorted = cute_modes_sorted(g, modes);
  Int filled = cute_int(1);
  for (int i = 0; i < sorted.count; i++)
    join_mode(g, task, &modes.items[sorted.items[i].position], factor, &filled);
  TASK_REQUIRE(g, task, cute_int_compare(g, INT_EQ, filled, factor),
               "a new item takes {} adjacent ones, but only {} are known to be adjacent", factor,
               filled);
  for (int i = 0; i < modes.count; i++)
    modes.items[i].stride = cute_int_ceil_div(g, modes.items[i].stride, factor);
}

// The leaf that takes the parts of each item: one of static stride 1, and longer than 1 if
// possible. -1 if there is none.
static int static_unit_leaf(Modes modes) {
  int found = -1;
  for (int i = 0; i < modes.count; i++) {
    if (!cute_int_is(modes.items[i].stride, 1))
      continue;
    if (!cute_int_is(modes.items[i].extent, 1))
      return i;
    found = found < 0 ? i : found;
  }
  return found;
}

static void split_items(Algebra *g, Task *task, Modes modes, Int factor) {
  int unit = static_unit_leaf(modes);
  Int one = cute_int(1), found = cute_int(unit >= 0);
  for (int i = 0; i < modes.count; i++) {
    Mode *mode = &modes.items[i];
    Int grows = cute_int(i == unit);
    if (unit < 0 && !cute_int_is_static(mode->extent)) {
      Int is_unit = cute_int_compare(g, INT_EQ, mode->stride, one);
      grows = cute_bool_and(g, is_unit, cute_bool_not(g, found));
      found = cute_bool_or(g, found, is_unit);
    }
    mode->extent = cute_int_mul(g, mode->extent, cute_int_select(g, grows, factor, one));
    mode->stride = cute_int_mul(g, mode->stride, cute_int_select(g, grows, one, factor));
  }
  TASK_REQUIRE(g, task, found, "no leaf is known to have stride 1, to take the {} parts of an item",
               factor);
}

Layout cute_layout_recast(Algebra *g, Layout a, int64_t new_bits, int64_t old_bits) {
  Task task = {.verb = "recast", .a = a};
  TASK_REQUIRE(g, &task, cute_int(new_bits > 0 && old_bits > 0),
               "the widths {} and {} must be positive", cute_int(new_bits), cute_int(old_bits));
  if (a.stride->has_basis)
    cute_task_fail(g, &task, "its strides are coordinates");
  if (g->error)
    return a;
  Modes modes = cute_modes_of(g, a);
  int64_t common = cute_gcd(new_bits, old_bits);
  if (old_bits > common)
    split_items(g, &task, modes, cute_int(old_bits / common));
  if (new_bits > common)
    join_items(g, &task, modes, cute_int(new_bits / common));
  return with_modes(g, a, modes);
}
