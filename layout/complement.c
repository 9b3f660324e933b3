// The complement: where copies of a layout go, so that they fill its gaps and then follow it.
//
//   complement(4:2, 24) = (2,3):(1,8)
//
// In the order of its strides, each mode leaves a gap below it, which becomes a mode of the result.
// Layout and gaps make a block of some span, 8 above, and the last modes count such blocks.
#include "layout/modes.h"

typedef struct Filler {
  Task *task;
  Counting counting;
} Filler;

// Appends the gaps of `modes`, and returns their span.
static Int push_gaps(Algebra *g, const Filler *filler, Modes *result, Modes modes, Axis axis) {
  Task *task = filler->task;
  Int zero = cute_int(0), one = cute_int(1), span = one;
  // Not because of a dynamic extent that holds 1: a static one would be left out, with its holes.
  Int may_leave_holes = cute_int(filler->counting == COUNT_COPIES);
  Modes sorted = cute_modes_sorted(g, modes);
  for (int i = 0; i < sorted.count && !g->error; i++) {
    Int extent = sorted.items[i].extent, stride = sorted.items[i].stride;
    Int leaf = cute_int(sorted.items[i].position);
    if (!cute_int_is_static(stride))
      TASK_REQUIRE(g, task, cute_int(sorted.count == 1),
                   "leaf {} has a dynamic stride, so the order of the {} modes is unknown", leaf,
                   cute_int(sorted.count));
    TASK_REQUIRE(g, task, cute_int_compare(g, INT_LT, zero, extent),
                 "leaf {} has extent {}, so its copies cover nothing", leaf, extent);
    TASK_REQUIRE(g, task, cute_int_compare(g, INT_LE, zero, stride),
                 "leaf {} has the negative stride {}", leaf, stride);
    // A stride that holds 0 leaves no gap, and spans nothing.
    Int stands = cute_int_compare(g, INT_EQ, stride, zero);
    Int end = cute_int_mul(g, extent, stride);
    stride = cute_int_select(g, stands, one, stride);
    Int is_single = cute_int_compare(g, INT_EQ, extent, one);
    may_leave_holes = cute_bool_and(g, may_leave_holes, cute_bool_not(g, is_single));
    if (i > 0) {
      TASK_REQUIRE(g, task, cute_int_compare(g, INT_LE, span, stride),
                   "leaf {} has stride {}, but the modes below it already span {}", leaf, stride,
                   span);
      TASK_REQUIRE(g, task, cute_bool_or(g, cute_int_is_multiple(g, stride, span), may_leave_holes),
                   "leaf {} has stride {}, which is no multiple of the {} that the modes below "
                   "it span, so the copies would leave holes",
                   leaf, stride, span);
    }
    Int gap = cute_int_div(g, stride, span);
    cute_modes_push(g, result, (Mode){.extent = gap, .stride = span, .axis = axis});
    span = cute_int_select(g, stands, one, end);
  }
  return span;
}

// How many whole extents a block of `span` covers, or 1: its span in the next mode of a shape.
// Rounding down counts too many blocks there, and never too few.
static Int span_above(Algebra *g, Int span, Int extent) {
  if (cute_int_is_static(span) && !cute_int_is_static(extent) && extent.value > 1 &&
      span.value <= extent.value)
    return cute_int(1);
  Int whole = cute_int_udiv(g, span, cute_extent_positive(g, extent));
  return cute_int_max(g, whole, cute_int(1));
}

// The number of blocks for the first `count` extents, which are static like `span`. Leaves in
// `span` that for the next extent.
static Int count_static(Algebra *g, const Tuple *extents, int count, Int *span, Counting counting) {
  Int size = cute_int(1), blocks = cute_int(1), above = *span;
  for (int i = 0; i < count; i++) {
    Int extent = extents->modes[i]->leaf;
    size = cute_int_mul(g, size, extent);
    blocks = cute_int_mul(g, blocks, cute_int_ceil_div(g, extent, above));
    above = cute_int_ceil_div(g, above, cute_extent_positive(g, extent));
  }
  // Mode by mode, a block that wraps around unevenly is taken for more than it is.
  Int fewest = cute_int_ceil_div(g, size, *span);
  *span = span_above(g, *span, size);
  return counting == COUNT_FEWEST_TILES ? fewest : cute_int_max(g, blocks, fewest);
}

// Appends a mode that counts `blocks`, right after the last such mode.
static void push_blocks(Algebra *g, Modes *result, Mode *last, Int blocks) {
  last->stride = cute_int_mul(g, last->stride, last->extent);
  last->extent = blocks;
  cute_modes_push(g, result, *last);
}

static void push_counts(Algebra *g, Modes *result, Mode last, const Tuple *shape,
                        Counting counting) {
  const Tuple *extents = cute_tuple_leaves(g, shape);
  Int span = last.stride;
  int i = 0;
  while (i < extents->count && cute_int_is_static(span) && cute_tuple_is_static(extents->modes[i]))
    i++;
  if (i > 0 || extents->count == 0)
    push_blocks(g, result, &last, count_static(g, extents, i, &span, counting));
  bool is_unit = result->count <= 1 && cute_int_is(last.stride, 1);
  if (counting == COUNT_COPIES && is_unit) {
    for (; i < extents->count; i++)
      push_blocks(g, result, &last, extents->modes[i]->leaf);
  } else if (counting == COUNT_COPIES && i < extents->count) {
    Int size = cute_tuple_product(g, cute_tuple_list(g, extents->count - i, extents->modes + i));
    push_blocks(g, result, &last, cute_int_ceil_div(g, size, span));
  } else {
    // The modes stay apart, since each is composed with its own mode of the layout being divided.
    for (; i < extents->count; i++) {
      push_blocks(g, result, &last, cute_int_ceil_div(g, extents->modes[i]->leaf, span));
      if (i + 1 < extents->count)
        span = span_above(g, span, extents->modes[i]->leaf);
    }
  }
}

static Layout fill_axis(Algebra *g, Modes modes, Axis axis, const Tuple *shape, void *data) {
  const Filler *filler = data;
  Modes result = {0};
  Int span = push_gaps(g, filler, &result, modes, axis);
  Mode next = {.extent = cute_int(1), .stride = span, .axis = axis};
  if (!shape || g->error) {
    cute_modes_push(g, &result, next);
    return cute_modes_layout(g, cute_modes_merge(g, result));
  }
  push_counts(g, &result, next, shape, filler->counting);
  return cute_modes_coalesce(g, result);
}

Layout cute_task_complement(Algebra *g, Task *task, Layout a, const Tuple *shape,
                            Counting counting) {
  return cute_modes_by_axis(g, cute_modes_of(g, a), shape, fill_axis, &(Filler){task, counting});
}

Layout cute_layout_complement(Algebra *g, Layout a, const Tuple *cotarget) {
  Task task = {.verb = "complement", .a = a};
  return cute_task_complement(g, &task, a, cotarget, COUNT_COPIES);
}
