// Composition: the layout R with R(c) = A(B(c)).
//
//   (10,2):(16,4) o (3,4):(1,5) = (3,(2,2)):(16,(80,4))
//
// A reads an index as digits, one for each of its modes. Each leaf of B is split into pieces that
// step through one digit each: above, 4:5 takes 2 steps of 5 through the extent 10, and then 2
// steps of 1 through the extent 2. The pieces add up to A(B(c)) only if no digit overflows into the
// next, either within a leaf or in the sum of all leaves. Those are the preconditions.
#include "layout/modes.h"

// A static composition that the preconditions cannot vouch for may still be right, and is then
// compared point by point. This bounds the cost.
enum { MOST_POINTS_COMPARED = 1 << 18 };

// The modes of A that the strides of B with one axis index, and what they have done to them so far.
typedef struct Radix {
  Axis axis;
  Modes modes;
  Int *greatest_digit; // for each mode, summed over the leaves of B
  Int *is_outermost;   // for each mode, whether whatever overflows it leaves A's domain
  Int ascends, descends;
} Radix;

typedef struct Composer {
  Algebra *g;
  Algebra doubts; // takes the preconditions that a comparison may overrule
  Task *task;
  Layout a, b;
  Domain domain;
  Int b_is_empty;
  int radix_count;
  Radix *radixes;
  int crossings; // of a leaf of B with a mode of A
} Composer;

static Int is_less(Algebra *g, Int a, Int b) { return cute_int_compare(g, INT_LT, a, b); }
static Int at_most(Algebra *g, Int a, Int b) { return cute_int_compare(g, INT_LE, a, b); }

// `ok || excuse`. A fault that is known statically is not left to run time for a mere excuse.
static Int unless(Algebra *g, Int ok, Int excuse) {
  return cute_int_is(ok, false) && !cute_int_is_static(excuse) ? ok : cute_bool_or(g, ok, excuse);
}

// After a failure nothing more may be emitted, not even a doubt.
static Algebra *doubts(Composer *c) { return c->g->error ? c->g : &c->doubts; }

static Int has_no_points(Algebra *g, Layout a) {
  Modes modes = cute_modes_of(g, a);
  Int is_empty = cute_int(false);
  for (int i = 0; i < modes.count; i++)
    is_empty = cute_bool_or(g, is_empty, at_most(g, modes.items[i].extent, cute_int(0)));
  return is_empty;
}

static Radix new_radix(Composer *c, Axis axis) {
  Algebra *g = c->g;
  Layout part = c->a;
  for (int level = 0; level < axis.depth && !g->error; level++) {
    if (part.shape->kind != TUPLE_LIST || axis.path[level] >= part.shape->count)
      TASK_REQUIRE(g, c->task, cute_int(false), "a stride steps along mode {}, which is not there",
                   cute_int(axis.path[level]));
    part = cute_layout_mode(g, part, axis.path[level]);
  }
  Radix radix = {.axis = axis, .modes = cute_modes_merge(g, cute_modes_of(g, part))};
  int count = radix.modes.count;
  if (count <= 1)
    return radix;
  radix.greatest_digit = CUTE_NEW(g->arena, Int, count);
  radix.is_outermost = CUTE_NEW(g->arena, Int, count);
  radix.is_outermost[count - 1] = cute_int(c->domain == DOMAIN_SIZE);
  for (int i = count - 1; i > 0; i--) {
    Int is_trivial = at_most(g, radix.modes.items[i].extent, cute_int(1));
    radix.is_outermost[i - 1] = cute_bool_and(g, radix.is_outermost[i], is_trivial);
  }
  if (cute_int_is(c->b_is_empty, false))
    c->b_is_empty = has_no_points(g, c->b);
  return radix;
}

static Radix *radix_of(Composer *c, Axis axis) {
  for (int i = 0; i < c->radix_count; i++) {
    Axis known = c->radixes[i].axis;
    if (cute_axis_equal(known, axis))
      return &c->radixes[i];
    int common = known.depth < axis.depth ? known.depth : axis.depth;
    if (cute_axis_equal((Axis){common, known.path}, (Axis){common, axis.path}))
      cute_task_fail(c->g, c->task, "the strides of the second add an integer to a tuple");
  }
  Radix radix = new_radix(c, axis);
  CUTE_PUSH(c->g->arena, c->radixes, c->radix_count, radix);
  return &c->radixes[c->radix_count - 1];
}

// What is left of a leaf of B: `count` steps of `step` >= 0 through the next mode of A.
typedef struct CompositionStep {
  Int count, step;
} CompositionStep;

// Whether the divisor of a dynamic extent proves that the walk ends within it.
static bool surely_ends_in(CompositionStep walk, Int extent) {
  return !cute_int_is_static(extent) && cute_int_is_static(walk.count) &&
         cute_int_is_static(walk.step) && walk.count.value > 1 &&
         walk.count.value - 1 <= (extent.value - 1) / walk.step.value;
}

// Walks through mode `i`, which is not the last. Returns the number of steps taken there.
static Int walk_through(Composer *c, Radix *radix, int i, CompositionStep *walk) {
  Algebra *g = c->g;
  Int count = walk->count, step = walk->step, one = cute_int(1), mode = cute_int(i);
  Int extent = cute_extent_positive(g, radix->modes.items[i].extent);
  if (surely_ends_in(*walk, extent)) {
    walk->count = one;
    return count;
  }
  walk->step = cute_int_ceil_div(g, step, extent);
  if (cute_int_is(count, 1))
    return one;

  // A step of 0 passes through every mode.
  Int stands = cute_int_compare(g, INT_EQ, step, cute_int(0));
  Int room = cute_int_ceil_div(g, extent, cute_int_select(g, stands, extent, step));
  Int stops = is_less(g, step, extent);
  Int passes = cute_int_is_multiple(g, step, extent);
  Int is_idle = cute_bool_or(g, at_most(g, count, one), c->b_is_empty);
  TASK_REQUIRE(g, c->task, unless(g, cute_bool_or(g, stops, passes), is_idle),
               "a step of {} passes the extent {} of coalesced mode {}, but is no multiple of it",
               step, extent, mode);
  if (cute_int_is(room, 1))
    return one;

  Int taken = cute_int_max(g, cute_int_min(g, room, count), one);
  TASK_REQUIRE(
      g, c->task, unless(g, cute_int_is_multiple(g, count, taken), c->b_is_empty),
      "{} steps of {} are no multiple of the {} that fit the extent {} of coalesced mode {}", count,
      step, taken, extent, mode);
  Int ends = at_most(g, count, room);
  Int wraps_evenly = cute_bool_or(g, cute_int_is_multiple(g, extent, step), passes);
  Int excuse = cute_bool_or(g, radix->is_outermost[i], c->b_is_empty);
  Int ok = unless(g, cute_bool_or(g, ends, wraps_evenly), excuse);
  TASK_REQUIRE(doubts(c), c->task, ok,
               "{} steps of {} run past the extent {} of coalesced mode {}, which is no multiple "
               "of the step",
               count, step, extent, mode);
  walk->count = cute_int_udiv(g, count, taken);
  return taken;
}

// `extent` steps of `step` through `mode`.
static Mode piece(Algebra *g, Mode mode, Int extent, Int step) {
  mode.extent = extent;
  mode.stride = cute_int_mul(g, step, mode.stride);
  return mode;
}

static Layout split_leaf(Composer *c, Radix *radix, Int count, Int stride) {
  Algebra *g = c->g;
  Int zero = cute_int(0), one = cute_int(1);
  Int moves = is_less(g, one, count), is_negative = is_less(g, stride, zero);
  Int ascends = cute_bool_and(g, moves, is_less(g, zero, stride));
  radix->ascends = cute_bool_or(g, radix->ascends, ascends);
  radix->descends = cute_bool_or(g, radix->descends, cute_bool_and(g, moves, is_negative));
  Int sign = cute_int_select(g, is_negative, cute_int(-1), one);

  CompositionStep walk = {count, cute_int_magnitude(g, stride)};
  Modes pieces = {0};
  int last = radix->modes.count - 1;
  for (int i = 0; i < last && !g->error; i++) {
    TASK_REQUIRE(g, c->task, cute_int(++c->crossings <= LIMIT_CROSSINGS),
                 "leaves would step through modes more often than the limit, {}",
                 cute_int(LIMIT_CROSSINGS));
    Int step = walk.step, taken = walk_through(c, radix, i, &walk);
    if (cute_int_is(taken, 1))
      continue;
    Int digit = cute_int_mul(g, cute_int_sub(g, taken, one), step);
    radix->greatest_digit[i] = cute_int_add(g, radix->greatest_digit[i], digit);
    Int signed_step = cute_int_mul(g, sign, step);
    cute_modes_push(g, &pieces, piece(g, radix->modes.items[i], taken, signed_step));
    if (cute_int_is(walk.count, 1))
      return cute_modes_layout(g, pieces);
  }
  Int signed_step = cute_int_mul(g, sign, walk.step);
  cute_modes_push(g, &pieces, piece(g, radix->modes.items[last], walk.count, signed_step));
  return cute_modes_coalesce(g, pieces);
}

static Layout compose_leaves(Composer *c, Layout b) {
  Algebra *g = c->g;
  if (g->error)
    return b;
  if (b.shape->kind == TUPLE_LIST) {
    Layout *modes = CUTE_NEW(g->arena, Layout, b.shape->count);
    for (int i = 0; i < b.shape->count; i++)
      modes[i] = compose_leaves(c, cute_layout_mode(g, b, i));
    return cute_layout_list(g, b.shape->count, modes);
  }
  Int count = b.shape->leaf, stride = b.stride->leaf;
  if (cute_int_is(stride, 0))
    return cute_layout_leaf(g, count, stride);
  Radix *radix = radix_of(c, (Axis){b.stride->basis_depth, b.stride->basis});
  if (radix->modes.count > 1)
    return split_leaf(c, radix, count, stride);
  Mode only = piece(g, radix->modes.count ? radix->modes.items[0] : (Mode){0}, count, stride);
  return cute_modes_layout(g, (Modes){1, &only});
}

// Whether `next` goes on where `mode` ends, so that a carry between them changes nothing.
static Int continues(Algebra *g, Mode mode, Int extent, Mode next) {
  if (!cute_axis_equal(mode.axis, next.axis))
    return cute_int(false);
  // Dividing cannot overflow, as multiplying could.
  Int divides = cute_int_is_multiple(g, next.stride, extent);
  Int quotient = cute_int_div(g, next.stride, extent);
  return cute_bool_and(g, divides, cute_int_compare(g, INT_EQ, quotient, mode.stride));
}

static void require_no_carry(Composer *c, const Radix *radix) {
  Algebra *g = c->g;
  Int one_way = cute_bool_not(g, cute_bool_and(g, radix->ascends, radix->descends));
  one_way = unless(g, one_way, c->b_is_empty);
  TASK_REQUIRE(doubts(c), c->task, one_way,
               "strides of both signs step through {} modes that do not coalesce",
               cute_int(radix->modes.count));
  Int carry = cute_int(0);
  for (int i = 0; i + 1 < radix->modes.count; i++) {
    Mode mode = radix->modes.items[i];
    Int digit = cute_int_add(g, radix->greatest_digit[i], carry);
    // A dynamic extent is at least its divisor.
    if (cute_int_is_static(digit) && digit.value < mode.extent.value) {
      carry = cute_int(0);
      continue;
    }
    Int extent = cute_extent_positive(g, mode.extent);
    Int fits = is_less(g, digit, extent);
    Int ok = cute_bool_or(g, fits, continues(g, mode, extent, radix->modes.items[i + 1]));
    Int excuse = cute_bool_or(g, radix->is_outermost[i], c->b_is_empty);
    ok = unless(g, ok, excuse);
    TASK_REQUIRE(doubts(c), c->task, ok,
                 "together the steps reach {} in coalesced mode {}, whose extent is {}, so no "
                 "layout has these values",
                 digit, cute_int(i), extent);
    carry = cute_int_udiv(g, digit, extent);
  }
}

// ---- Comparison point by point

// The value of static modes at `index`. Returns false if that overflows.
static bool evaluate(Modes modes, int64_t index, int64_t *value) {
  *value = 0;
  for (int i = 0; i < modes.count; i++) {
    Mode mode = modes.items[i];
    int64_t term, digit = i + 1 < modes.count ? index % mode.extent.value : index;
    index /= mode.extent.value;
    if (__builtin_mul_overflow(digit, mode.stride.value, &term) ||
        __builtin_add_overflow(*value, term, value))
      return false;
  }
  return true;
}

// The size of a layout that `evaluate` takes, or 0 for any other.
static int64_t plain_size(Arena *arena, Layout a) {
  if (!cute_layout_is_static(a) || a.stride->has_basis)
    return 0;
  Algebra quiet = {.arena = arena};
  Int size = cute_layout_size(&quiet, a);
  return quiet.error ? 0 : size.value;
}

static bool agrees_everywhere(Composer *c, Layout result) {
  Algebra *g = c->g;
  int64_t a_size = plain_size(g->arena, c->a), points = plain_size(g->arena, c->b);
  if (a_size <= 0 || points <= 0 || points > MOST_POINTS_COMPARED)
    return false;
  Modes a = cute_modes_merge(g, cute_modes_of(g, c->a));
  Modes b = cute_modes_merge(g, cute_modes_of(g, c->b));
  Modes r = cute_modes_merge(g, cute_modes_of(g, result));
  for (int64_t i = 0; i < points; i++) {
    int64_t index, wanted, got;
    if (!evaluate(b, i, &index))
      return false;
    if (c->domain == DOMAIN_SIZE && index >= a_size)
      continue;
    if (!evaluate(a, index, &wanted) || !evaluate(r, i, &got) || wanted != got)
      return false;
  }
  return true;
}

Layout cute_task_compose(Algebra *g, Task *task, Layout a, Layout b, Domain domain) {
  Composer c = {.g = g, .doubts = *g, .task = task, .a = a, .b = b, .domain = domain};
  c.doubts.preconditions = 0;
  Layout result = compose_leaves(&c, b);
  for (int i = 0; i < c.radix_count && !g->error; i++)
    require_no_carry(&c, &c.radixes[i]);
  g->preconditions += c.doubts.preconditions;
  if (c.doubts.error && !g->error && !agrees_everywhere(&c, result))
    g->error = c.doubts.error;
  return result;
}

static Layout compose_modes(Algebra *g, const ModePath *path, Layout a, Tile b) {
  Task task = {.verb = "compose", .path = path, .a = a};
  if (b.kind == TILE_UNDERSCORE || g->error)
    return a;
  if (b.kind == TILE_LAYOUT) {
    task.preposition = "with";
    task.b = b.layout;
    if (!cute_tuple_is_static(a.shape) && !b.layout.stride->has_basis) {
      Algebra trial = {.arena = g->arena};
      cute_task_compose(&trial, &task, a, b.layout, DOMAIN_SIZE);
      a = trial.error ? cute_layout_fuse(g, a) : a;
    }
    return cute_task_compose(g, &task, a, b.layout, DOMAIN_SIZE);
  }
  TASK_REQUIRE(g, &task, cute_int(b.count <= cute_layout_rank(a)),
               "it has rank {}, but its tiler has rank {}", cute_int(cute_layout_rank(a)),
               cute_int(b.count));
  Layout *modes = CUTE_NEW(g->arena, Layout, b.count);
  for (int i = 0; i < b.count; i++)
    modes[i] = compose_modes(g, &(ModePath){path, i}, cute_layout_mode(g, a, i), b.modes[i]);
  return cute_layout_list(g, b.count, modes);
}

Layout cute_layout_composition(Algebra *g, Layout a, Tile b) {
  return compose_modes(g, NULL, a, b);
}
