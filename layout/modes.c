// Layouts as flat lists of modes: merging, sorting, and taking them apart by axis.
#include "layout/modes.h"

#include "layout/value.h"

#include <stdlib.h>
#include <string.h>

// ---- Axes

bool cute_axis_equal(Axis a, Axis b) {
  return a.depth == b.depth && (a.depth == 0 || !memcmp(a.path, b.path, a.depth * sizeof(int)));
}

static Axis axis_below(Algebra *g, Axis axis, int mode) {
  int *path = CUTE_NEW(g->arena, int, axis.depth + 1);
  for (int i = 0; i < axis.depth; i++)
    path[i] = axis.path[i];
  path[axis.depth] = mode;
  return (Axis){axis.depth + 1, path};
}

const Tuple *cute_axis_strides(Algebra *g, Axis axis, const Tuple *shape) {
  if (shape->kind != TUPLE_LIST)
    return cute_tuple_basis(g, cute_int(1), axis.depth, axis.path);
  const Tuple **strides = CUTE_NEW(g->arena, const Tuple *, shape->count);
  for (int i = 0; i < shape->count; i++)
    strides[i] = cute_axis_strides(g, axis_below(g, axis, i), shape->modes[i]);
  return cute_tuple_list(g, shape->count, strides);
}

static Layout split_axis(Algebra *g, Modes modes, Axis axis, const Tuple *shape, AxisRule *rule,
                         void *data) {
  int rank = 0;
  for (int i = 0; i < modes.count; i++) {
    Axis own = modes.items[i].axis;
    if (own.depth > axis.depth && own.path[axis.depth] >= rank)
      rank = own.path[axis.depth] + 1;
  }
  if (rank == 0 || g->error)
    return rule(g, modes, axis, shape, data);

  Modes *parts = CUTE_NEW(g->arena, Modes, rank);
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (mode.axis.depth > axis.depth) {
      Modes *part = &parts[mode.axis.path[axis.depth]];
      CUTE_PUSH(g->arena, part->items, part->count, mode);
    } else if (!cute_int_is(mode.stride, 0) && !cute_int_is(mode.extent, 1)) {
      cute_fail(g, "the strides of %s add an integer to a tuple",
                cute_layout_text(g, cute_modes_layout(g, modes)));
      break;
    }
  }
  int count = shape && cute_tuple_rank(shape) > rank ? cute_tuple_rank(shape) : rank;
  Layout *results = CUTE_NEW(g->arena, Layout, count);
  for (int i = 0; i < count; i++) {
    Axis below = axis_below(g, axis, i);
    const Tuple *part = shape ? cute_tuple_mode(g, shape, i) : NULL;
    results[i] = i < rank ? split_axis(g, parts[i], below, part, rule, data)
                          : (Layout){part, cute_axis_strides(g, below, part)};
  }
  return cute_layout_list(g, count, results);
}

Layout cute_modes_by_axis(Algebra *g, Modes modes, const Tuple *shape, AxisRule *rule, void *data) {
  return split_axis(g, modes, (Axis){0}, shape, rule, data);
}

// ---- Lists

void cute_modes_push(Algebra *g, Modes *modes, Mode mode) {
  mode.position = modes->count;
  CUTE_PUSH(g->arena, modes->items, modes->count, mode);
}

static void push_leaves(Algebra *g, Modes *modes, const Tuple *shape, const Tuple *stride) {
  if (shape->kind != TUPLE_LIST) {
    Axis axis = {stride->basis_depth, stride->basis};
    cute_modes_push(g, modes, (Mode){.extent = shape->leaf, .stride = stride->leaf, .axis = axis});
  }
  for (int i = 0; i < shape->count && i < stride->count; i++)
    push_leaves(g, modes, shape->modes[i], stride->modes[i]);
}

Modes cute_modes_of(Algebra *g, Layout a) {
  Modes modes = {0};
  push_leaves(g, &modes, a.shape, a.stride);
  return modes;
}

static Layout leaf_of(Algebra *g, Mode mode) {
  return (Layout){cute_tuple_leaf(g, mode.extent),
                  cute_tuple_basis(g, mode.stride, mode.axis.depth, mode.axis.path)};
}

Layout cute_modes_layout(Algebra *g, Modes modes) {
  if (modes.count == 0)
    return cute_layout_leaf(g, cute_int(1), cute_int(0));
  if (modes.count == 1)
    return leaf_of(g, modes.items[0]);
  Layout *leaves = CUTE_NEW(g->arena, Layout, modes.count);
  for (int i = 0; i < modes.count; i++)
    leaves[i] = leaf_of(g, modes.items[i]);
  return cute_layout_list(g, modes.count, leaves);
}

static bool is_static(Mode mode) {
  return cute_int_is_static(mode.extent) && cute_int_is_static(mode.stride);
}

// Whether `second` is known to go on where `first` ends.
static bool continues(Mode first, Mode second) {
  int64_t end;
  return is_static(first) && cute_axis_equal(first.axis, second.axis) &&
         !__builtin_mul_overflow(first.extent.value, first.stride.value, &end) &&
         cute_int_is(second.stride, end);
}

// Makes `first` cover `second` too, if that is static and continues it.
static bool absorb(Mode *first, Mode second) {
  int64_t extent;
  if (!is_static(second) || !continues(*first, second) ||
      __builtin_mul_overflow(first->extent.value, second.extent.value, &extent))
    return false;
  first->extent.value = extent;
  return true;
}

Modes cute_modes_merge(Algebra *g, Modes modes) {
  Modes merged = {.items = CUTE_NEW(g->arena, Mode, modes.count)};
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (merged.count > 0 && cute_int_is(merged.items[merged.count - 1].extent, 1))
      merged.count--;
    mode.position = merged.count;
    if (merged.count == 0 || !absorb(&merged.items[merged.count - 1], mode))
      merged.items[merged.count++] = mode;
  }
  return merged;
}

Layout cute_modes_coalesce(Algebra *g, Modes modes) {
  modes = cute_modes_merge(g, modes);
  if (modes.count > 1 && cute_int_is(modes.items[modes.count - 1].extent, 1))
    modes.count--;
  return cute_modes_layout(g, modes);
}

Layout cute_layout_fuse(Algebra *g, Layout a) {
  Modes modes = cute_modes_merge(g, cute_modes_of(g, a)), fused = {0};
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    if (i + 1 < modes.count && !is_static(modes.items[i + 1]) &&
        continues(mode, modes.items[i + 1]))
      mode.extent = cute_int_mul(g, mode.extent, modes.items[++i].extent);
    cute_modes_push(g, &fused, mode);
  }
  return fused.count < modes.count ? cute_modes_layout(g, fused) : a;
}

static int compare_strides(const void *left, const void *right) {
  const Mode *a = left, *b = right;
  if (cute_int_is_static(a->stride) != cute_int_is_static(b->stride))
    return cute_int_is_static(a->stride) ? -1 : 1;
  if (cute_int_is_static(a->stride) && a->stride.value != b->stride.value)
    return a->stride.value < b->stride.value ? -1 : 1;
  return a->position - b->position;
}

Modes cute_modes_sorted(Algebra *g, Modes modes) {
  Modes sorted = {.items = CUTE_NEW(g->arena, Mode, modes.count)};
  for (int i = 0; i < modes.count; i++)
    if (!cute_int_is(modes.items[i].extent, 1) && !cute_int_is(modes.items[i].stride, 0))
      sorted.items[sorted.count++] = modes.items[i];
  if (sorted.count > 1)
    qsort(sorted.items, sorted.count, sizeof(Mode), compare_strides);
  return sorted;
}

Int cute_extent_positive(Algebra *g, Int extent) {
  return cute_int_max(g, extent, cute_int(cute_int_is_static(extent) ? 1 : extent.value));
}

Int cute_int_magnitude(Algebra *g, Int a) {
  return cute_int_max(g, a, cute_int_sub(g, cute_int(0), a));
}

// ---- Preconditions

// A message may be repeated for each mode, so it must not grow with their number.
static const char *abridged(Algebra *g, Layout a) {
  enum { LONGEST = 200 };
  const char *text = cute_layout_text(g, a);
  return strlen(text) <= LONGEST ? text : cute_arena_format(g->arena, "%.*s...", LONGEST, text);
}

static const char *path_text(Algebra *g, const ModePath *path) {
  return path->parent ? cute_arena_format(g->arena, "%s.%d", path_text(g, path->parent), path->mode)
                      : cute_arena_format(g->arena, "%d", path->mode);
}

static const char *opening(Algebra *g, const Task *task) {
  const char *operands = abridged(g, task->a);
  if (task->path)
    operands = cute_arena_format(g->arena, "mode %s, %s,", path_text(g, task->path), operands);
  if (task->preposition)
    operands =
        cute_arena_format(g->arena, "%s %s %s", operands, task->preposition, abridged(g, task->b));
  return cute_arena_format(g->arena, "cannot %s %s", task->verb, operands);
}

void cute_task_require(Algebra *g, Task *task, Int ok, const char *reason,
                       const Int numbers[TASK_NUMBERS]) {
  bool is_checked = cute_int_is_static(ok) ? !ok.value : g->emitter && g->emitter->check;
  if (!is_checked || g->error) {
    cute_require(g, ok, ""); // only counts it
    return;
  }
  if (!task->opening)
    task->opening = opening(g, task);
  cute_require(g, ok, cute_arena_format(g->arena, "%s: %s", task->opening, reason), numbers[0],
               numbers[1], numbers[2], numbers[3], numbers[4]);
}

void cute_task_fail(Algebra *g, Task *task, const char *reason) {
  TASK_REQUIRE(g, task, cute_int(false), reason, cute_int(0));
}
