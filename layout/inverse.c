// The inverses, which map offsets back to indices.
//
//   right_inverse((4,2):(1,16)) = 4:1          as far as the offsets 0, 1, 2, ... all occur
//   left_inverse((4,2):(1,16)) = (16,2):(1,4)  for every offset that occurs
#include "layout/modes.h"
#include "layout/value.h"

typedef struct Inverter {
  Task task;
  int count;          // of coalesced modes
  Int *index_strides; // for each of them, the step in the index that moves it by one
} Inverter;

static Layout invert(Algebra *g, Layout a, AxisRule *rule) {
  Modes leaves = cute_modes_of(g, a), merged = cute_modes_merge(g, leaves), modes = {0};
  Inverter inverter = {.task = {.verb = "invert", .a = a}, .count = merged.count};
  inverter.index_strides = CUTE_NEW(g->arena, Int, merged.count);
  Int stride = cute_int(1);
  for (int i = 0; i < merged.count; i++) {
    if (i > 0)
      stride = cute_int_mul(g, stride, merged.items[i - 1].extent);
    inverter.index_strides[i] = stride;
    cute_modes_push(g, &modes, merged.items[i]);
  }
  // Modes of extent 1 do not move, but their axes are modes of the result.
  for (int i = 0; i < leaves.count; i++)
    if (cute_int_is(leaves.items[i].extent, 1))
      cute_modes_push(g, &modes, leaves.items[i]);
  return cute_modes_by_axis(g, modes, NULL, rule, &inverter);
}

static Layout right_inverse(Algebra *g, Modes modes, Axis axis, const Tuple *shape, void *data) {
  (void)axis, (void)shape;
  const Inverter *inverter = data;
  Modes sorted = cute_modes_sorted(g, modes), result = {0};
  Int reached = cute_int(1), pending = cute_int(1);
  for (int i = 0; i < sorted.count && cute_int_is_static(sorted.items[i].stride); i++) {
    Mode mode = sorted.items[i];
    reached = cute_int_mul(g, reached, pending);
    Int follows = cute_int_compare(g, INT_EQ, mode.stride, reached);
    pending = cute_int_select(g, follows, mode.extent, cute_int(1));
    if (!cute_int_is(pending, 1))
      cute_modes_push(g, &result,
                      (Mode){.extent = pending, .stride = inverter->index_strides[mode.position]});
  }
  return cute_modes_coalesce(g, result);
}

// Reads an offset as digits, one for each stride: each is that mode's coordinate. Where modes
// overlap, a digit takes a carry from those below it, and must still be a coordinate.
static Layout left_inverse(Algebra *g, Modes modes, Axis axis, const Tuple *shape, void *data) {
  (void)axis, (void)shape;
  Inverter *inverter = data;
  Task *task = &inverter->task;
  Modes sorted = cute_modes_sorted(g, modes), result = {0};
  for (int i = 0; i < sorted.count; i++) {
    Int stride = sorted.items[i].stride, mode = cute_int(sorted.items[i].position);
    TASK_REQUIRE(g, task, cute_int(cute_int_is_static(stride)),
                 "coalesced mode {} has a dynamic stride", mode);
    TASK_REQUIRE(g, task, cute_int(stride.value > 0),
                 "coalesced mode {} has the negative stride {}", mode, stride);
  }
  if (sorted.count > 0)
    cute_modes_push(g, &result, (Mode){.extent = sorted.items[0].stride});
  Int reach = cute_int(0);
  for (int i = 0; i < sorted.count && !g->error; i++) {
    Mode mode = sorted.items[i];
    Int digits = mode.extent, takes_any_digit = cute_int(false);
    if (i + 1 == sorted.count && mode.position == inverter->count - 1) {
      // The last mode does not wrap.
      takes_any_digit = cute_int_compare(g, INT_LT, cute_int(1), mode.extent);
    } else if (i + 1 < sorted.count) {
      Int next = sorted.items[i + 1].stride;
      TASK_REQUIRE(g, task, cute_int_is_multiple(g, next, mode.stride),
                   "the stride {} of coalesced mode {} is no multiple of the next smaller one, {}",
                   next, cute_int(sorted.items[i + 1].position), mode.stride);
      digits = cute_int_div(g, next, mode.stride);
      takes_any_digit = cute_int_compare(g, INT_LE, digits, mode.extent);
    }
    Int takes_no_carry = cute_int_compare(g, INT_LT, reach, mode.stride);
    TASK_REQUIRE(g, task, cute_bool_or(g, takes_no_carry, takes_any_digit),
                 "coalesced mode {} has stride {}, but the modes below it already reach {}",
                 cute_int(mode.position), mode.stride, reach);
    cute_modes_push(g, &result,
                    (Mode){.extent = digits, .stride = inverter->index_strides[mode.position]});
    if (i + 1 < sorted.count) {
      Int last = cute_int_sub(g, mode.extent, cute_int(1));
      reach = cute_int_add(g, reach, cute_int_mul(g, last, mode.stride));
    }
  }
  return cute_modes_layout(g, cute_modes_merge(g, result));
}

Layout cute_layout_right_inverse(Algebra *g, Layout a) { return invert(g, a, right_inverse); }

Layout cute_layout_left_inverse(Algebra *g, Layout a) { return invert(g, a, left_inverse); }

const Tuple *cute_layout_coord(Algebra *g, Layout a, Int offset) {
  if (a.stride->has_basis)
    cute_fail(g, "the strides of %s are coordinates, so it has no offsets", cute_layout_text(g, a));
  Modes modes = cute_modes_of(g, a);
  const Tuple **digits = CUTE_NEW(g->arena, const Tuple *, modes.count);
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    Int steps = cute_int_is(mode.stride, 0) ? cute_int(0) : cute_int_div(g, offset, mode.stride);
    digits[i] = cute_tuple_leaf(g, cute_int_rem(g, steps, mode.extent));
  }
  return cute_tuple_unflatten(g, cute_tuple_list(g, modes.count, digits), a.shape);
}
