// The defining law of each operation of the algebra, checked by enumeration on random operands.
//
// Each case runs four times: static; with random leaves made dynamic; the same without run-time
// checks, which must stay defined; and for its type alone, which must be that of the dynamic run.
// A result must obey the law, and refusals must stay rare.
#include "layout/composed.h"
#include "test/unit/random_layouts.h"

typedef struct LawOperands {
  Layout a, b;
  const Tuple *tuple;
  Swizzle swizzle;
  Grouping grouping;
  int old_bits, new_bits;
  bool had_dynamic_strides;
} LawOperands;

typedef struct Law {
  const char *name;
  void (*draw)(Random *random, Algebra *g, LawOperands *x);
  const Value *(*apply)(Algebra *g, const LawOperands *x);
  bool (*holds)(Algebra *g, const LawOperands *x, const Value *result); // all static
  int least_static, least_dynamic; // the percentage of cases that must have a result
} Law;

static const Value *layout(Algebra *g, Layout a) {
  return cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = a});
}

static const Tuple *number(Algebra *g, int64_t n) { return cute_tuple_leaf(g, cute_int(n)); }
static int64_t size_of(Layout a) { return reference_size(a.shape); }
static int64_t mode_size(Algebra *g, Layout a, int i) { return size_of(cute_layout_mode(g, a, i)); }

// ---- Sets of offsets

typedef struct Set {
  int64_t count, *items; // ascending and distinct
} Set;

static int compare(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static Set set_of(int64_t count, int64_t *items) {
  qsort(items, count, sizeof(*items), compare);
  Set set = {0, items};
  for (int64_t i = 0; i < count; i++)
    if (i == 0 || items[i] != items[set.count - 1])
      items[set.count++] = items[i];
  return set;
}

// The values of `a`, each standing for `width` adjacent ones.
static Set image(Algebra *g, Layout a, int64_t width) {
  int64_t count = size_of(a) * width, *items = CUTE_NEW(g->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++)
    items[i] = i % width ? items[i - 1] + 1 : reference_at(a, i / width) * width;
  return set_of(count, items);
}

static bool is_compact(Set set) {
  return set.items[0] == 0 && set.items[set.count - 1] < set.count;
}

static bool copies_are_disjoint(Algebra *g, Layout block, Layout places) {
  int64_t all = image(g, cute_layout_pair(g, block, places), 1).count;
  return all == image(g, block, 1).count * image(g, places, 1).count;
}

// ---- Operands

static Strides any_strides(Random *random) {
  return one_in(random, 5) ? STRIDES_COORDINATES : STRIDES_ANY;
}

static void draw_one(Random *random, Algebra *g, LawOperands *x) {
  x->a = random_layout(random, g, 4, any_strides(random));
}

static void draw_integers(Random *random, Algebra *g, LawOperands *x) {
  x->a = random_layout(random, g, 4, STRIDES_ANY);
}

static void draw_two(Random *random, Algebra *g, LawOperands *x) {
  draw_one(random, g, x);
  x->b = random_layout(random, g, 2 + one_in(random, 4), STRIDES_ANY);
}

static void draw_blocks(Random *random, Algebra *g, LawOperands *x) {
  x->a = random_layout(random, g, 2, STRIDES_ANY);
  x->b = random_layout(random, g, 2, STRIDES_ANY);
}

// ---- Coalesce and cosize

static const Value *coalesce(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_coalesce(g, x->a));
}

static bool is_the_same_function(Algebra *g, const LawOperands *x, const Value *result) {
  (void)g;
  Layout r = result->layout;
  bool holds = size_of(r) == size_of(x->a) && r.shape->depth <= 1;
  for (int64_t i = 0; holds && i < size_of(r); i++)
    holds = reference_at(r, i) == reference_at(x->a, i);
  return holds;
}

static const Value *cosize(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_leaf(g, cute_layout_cosize(g, x->a), cute_int(1)));
}

static bool spans_the_image(Algebra *g, const LawOperands *x, const Value *result) {
  Set set = image(g, x->a, 1);
  return size_of(result->layout) == set.items[set.count - 1] - set.items[0] + 1;
}

static const Value *like(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_like(g, x->a));
}

static bool is_compact_and_as_injective(Algebra *g, const LawOperands *x, const Value *result) {
  Set set = image(g, result->layout, 1);
  return is_compact(set) && set.count >= image(g, x->a, 1).count &&
         size_of(result->layout) == size_of(x->a);
}

// ---- Composition

static const Value *composition(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_composition(g, x->a, cute_tile_of_layout(x->b)));
}

static bool keeps_modes(Algebra *g, Layout r, Layout b) {
  bool holds = size_of(r) == size_of(b);
  for (int i = 0; holds && i < b.shape->count; i++)
    holds = mode_size(g, r, i) == mode_size(g, b, i);
  return holds;
}

static bool is_a_after_b(Algebra *g, const LawOperands *x, const Value *result) {
  bool holds = keeps_modes(g, result->layout, x->b);
  for (int64_t i = 0, size = size_of(x->a); holds && i < size_of(x->b); i++) {
    int64_t index = reference_at(x->b, i);
    holds =
        index < 0 || index >= size || reference_at(result->layout, i) == reference_at(x->a, index);
  }
  return holds;
}

static void draw_axes(Random *random, Algebra *g, LawOperands *x) {
  Layout modes[AXES];
  for (int i = 0; i < AXES; i++)
    modes[i] = random_layout(random, g, 2, STRIDES_ANY);
  x->a = cute_layout_list(g, AXES, modes);
  x->b = random_layout(random, g, 3, STRIDES_COORDINATES);
}

static bool is_a_at_coordinates(Algebra *g, const LawOperands *x, const Value *result) {
  bool holds = keeps_modes(g, result->layout, x->b);
  for (int64_t i = 0; holds && i < size_of(x->b); i++) {
    int64_t packed = reference_at(x->b, i), sum = 0;
    bool inside = true;
    for (int axis = 0; axis < AXES; axis++) {
      int64_t index = packed >> 20 * axis & 0xfffff;
      inside &= index < mode_size(g, x->a, axis);
      sum += reference_at(cute_layout_mode(g, x->a, axis), index);
    }
    holds = !inside || reference_at(result->layout, i) == sum;
  }
  return holds;
}

// ---- Complement

static void draw_cotarget(Random *random, Algebra *g, LawOperands *x) {
  x->a = random_layout(random, g, 3, one_in(random, 2) ? STRIDES_ANY : STRIDES_INJECTIVE);
  x->tuple = random_layout(random, g, 3, STRIDES_ANY).shape;
}

static const Value *complement(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_complement(g, x->a, x->tuple));
}

// Where copies of `tile` start if each takes the least index that is still free, until all of 0 to
// size - 1 are taken. The count is 0 if that makes them overlap.
static Set greedy_places(Algebra *g, Layout tile, int64_t size) {
  Set offsets = image(g, tile, 1), places = {0, CUTE_NEW(g->arena, int64_t, size)};
  if (offsets.items[0] < 0)
    return places;
  bool *taken = CUTE_NEW(g->arena, bool, size + offsets.items[offsets.count - 1]);
  for (int64_t start = 0; start < size; start++) {
    if (taken[start])
      continue;
    places.items[places.count++] = start;
    for (int64_t i = 0; i < offsets.count; i++) {
      if (taken[start + offsets.items[i]])
        return (Set){0};
      taken[start + offsets.items[i]] = true;
    }
  }
  return places;
}

static bool fills_in_order(Algebra *g, const LawOperands *x, const Value *result) {
  Layout r = result->layout;
  bool holds = copies_are_disjoint(g, x->a, r);
  for (int64_t i = 1; holds && i < size_of(r); i++)
    holds = reference_at(r, i - 1) < reference_at(r, i);
  // Where copies can leave no hole, these are they.
  int64_t size = reference_size(x->tuple);
  Set offsets = image(g, x->a, 1);
  if (greedy_places(g, x->a, 2 * offsets.items[offsets.count - 1] + 1).count == 0)
    return holds;
  Set places = greedy_places(g, x->a, size);
  holds &= size_of(r) >= places.count;
  for (int64_t i = 0; holds && i < places.count; i++)
    holds = reference_at(r, i) == places.items[i];
  return holds;
}

// ---- Divides

static void draw_tile(Random *random, Algebra *g, LawOperands *x) {
  draw_one(random, g, x);
  x->b = random_layout(random, g, 2, one_in(random, 3) ? STRIDES_ANY : STRIDES_INJECTIVE);
}

static const Value *divide(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_divide(g, x->a, cute_tile_of_layout(x->b), GROUP_LOGICAL));
}

static bool tiles_every_element(Algebra *g, const LawOperands *x, const Value *result) {
  Layout r = result->layout;
  int64_t size = size_of(x->a), tile = size_of(x->b);
  Set places = greedy_places(g, x->b, size);
  bool holds = places.count > 0 && mode_size(g, r, 0) == tile && mode_size(g, r, 1) >= places.count;
  for (int64_t i = 0; holds && i < tile * places.count; i++) {
    int64_t index = reference_at(x->b, i % tile) + places.items[i / tile];
    holds = index >= size || reference_at(r, i) == reference_at(x->a, index);
  }
  return holds;
}

static void draw_matrix(Random *random, Algebra *g, LawOperands *x) {
  Layout modes[2];
  const Tuple *tile[2];
  bool identity = one_in(random, 3);
  for (int i = 0; i < 2; i++) {
    modes[i].shape = number(g, 1 + random_below(random, 12));
    modes[i].stride = identity ? cute_tuple_basis(g, cute_int(1), 1, &i)
                               : number(g, random_below(random, 40) - 8);
    tile[i] = number(g, 1 + random_below(random, 8));
  }
  x->a = cute_layout_list(g, 2, modes);
  x->tuple = cute_tuple_list(g, 2, tile);
  x->grouping = (Grouping)(GROUP_ZIPPED + random_below(random, 3));
}

static const Value *divide_modes(Algebra *g, const LawOperands *x) {
  Tile tile = cute_tile_of_shape(g, x->tuple);
  return layout(g, cute_layout_divide(g, x->a, tile, x->grouping));
}

// Past the edge too: that is what makes the coordinates of an identity layout a predicate.
static bool is_a_grid_of_tiles(Algebra *g, const LawOperands *x, const Value *result) {
  int64_t m = x->tuple->modes[0]->leaf.value, n = x->tuple->modes[1]->leaf.value;
  int64_t rows = (mode_size(g, x->a, 0) + m - 1) / m, columns = (mode_size(g, x->a, 1) + n - 1) / n;
  bool holds = size_of(result->layout) == m * n * rows * columns &&
               cute_layout_rank(result->layout) == (int)x->grouping + 1;
  for (int64_t i = 0; holds && i < m * n * rows * columns; i++) {
    int64_t tile = i / (m * n), row = tile % rows * m + i % m, column = tile / rows * n + i / m % n;
    holds = reference_at(result->layout, i) == row * reference_stride(x->a.stride->modes[0]) +
                                                   column * reference_stride(x->a.stride->modes[1]);
  }
  return holds;
}

// ---- Products

static const Value *product(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_product(g, x->a, cute_tile_of_layout(x->b), GROUP_LOGICAL));
}

static bool repeats_in_order(Algebra *g, const LawOperands *x, const Value *result) {
  Layout block = cute_layout_mode(g, result->layout, 0);
  Layout places = cute_layout_mode(g, result->layout, 1);
  bool holds = keeps_modes(g, places, x->b) && size_of(block) == size_of(x->a);
  for (int64_t i = 0; holds && i < size_of(block); i++)
    holds = reference_at(block, i) == reference_at(x->a, i);
  // The places are numbered from 0, so a negative number names none.
  if (image(g, x->b, 1).items[0] < 0)
    return holds;
  for (int64_t i = 1; holds && i < size_of(places); i++) {
    int64_t step = reference_at(x->b, i) - reference_at(x->b, i - 1), zero = 0;
    int64_t move = reference_at(places, i) - reference_at(places, i - 1);
    holds = compare(&step, &zero) == compare(&move, &zero);
  }
  return holds && copies_are_disjoint(g, block, places) &&
         image(g, places, 1).count == image(g, x->b, 1).count;
}

static const Value *blocked(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_blocked_product(g, x->a, x->b));
}

static const Value *raked(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_raked_product(g, x->a, x->b));
}

static bool interleaves(Algebra *g, const LawOperands *x, Layout r, bool is_raked) {
  Layout a = cute_layout_pad(g, x->a, 2), b = cute_layout_pad(g, x->b, 2), copies[2];
  r = cute_layout_pad(g, r, 2);
  bool holds = true;
  for (int mode = 0; mode < 2; mode++) {
    Layout own = cute_layout_mode(g, a, mode), both = cute_layout_mode(g, r, mode);
    int64_t m = size_of(own), n = mode_size(g, b, mode);
    holds &= size_of(both) == m * n;
    copies[mode] = both;
    for (int64_t i = 0; holds && i < m * n; i++) {
      int64_t within = is_raked ? i / n : i % m, start = is_raked ? i % n : i - within;
      holds = reference_at(both, i) == reference_at(own, within) + reference_at(both, start);
    }
  }
  int64_t distinct = image(g, cute_layout_list(g, 2, copies), 1).count;
  Set grid = image(g, b, 1);
  return holds && (grid.items[0] < 0 || distinct == image(g, a, 1).count * grid.count);
}

static bool is_blocked(Algebra *g, const LawOperands *x, const Value *result) {
  return interleaves(g, x, result->layout, false);
}

static bool is_raked(Algebra *g, const LawOperands *x, const Value *result) {
  return interleaves(g, x, result->layout, true);
}

// ---- Inverses

static const Value *right_inverse(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_right_inverse(g, x->a));
}

static bool is_right_inverse(Algebra *g, const LawOperands *x, const Value *result) {
  Layout r = result->layout;
  bool holds = true;
  for (int64_t i = 0; holds && i < size_of(r); i++)
    holds = reference_at(r, i) < size_of(x->a) && reference_at(x->a, reference_at(r, i)) == i;
  // Only a dynamic stride may keep a bijection from being inverted whole.
  Set set = image(g, x->a, 1);
  bool is_whole = size_of(r) == set.count;
  return holds &&
         (is_whole || x->had_dynamic_strides || !is_compact(set) || set.count < size_of(x->a));
}

static const Value *left_inverse(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_left_inverse(g, x->a));
}

static bool is_left_inverse(Algebra *g, const LawOperands *x, const Value *result) {
  bool holds = true, is_injective = image(g, x->a, 1).count == size_of(x->a);
  for (int64_t i = 0; holds && i < size_of(x->a); i++) {
    int64_t offset = reference_at(x->a, i), back = reference_at(result->layout, offset);
    holds = is_injective ? back == i : reference_at(x->a, back) == offset;
  }
  return holds;
}

// ---- Recasts and swizzles

static void draw_widths(Random *random, Algebra *g, LawOperands *x) {
  x->a = random_layout(random, g, 3, one_in(random, 2) ? STRIDES_ANY : STRIDES_BITS);
  x->new_bits = 1 + random_below(random, 4);
  x->old_bits = 1 + random_below(random, 4);
}

static const Value *recast(Algebra *g, const LawOperands *x) {
  return layout(g, cute_layout_recast(g, x->a, x->new_bits, x->old_bits));
}

static bool covers_the_same_bits(Algebra *g, const LawOperands *x, const Value *result) {
  Set before = image(g, x->a, x->old_bits), after = image(g, result->layout, x->new_bits);
  return size_of(x->a) * x->old_bits == size_of(result->layout) * x->new_bits &&
         before.count == after.count &&
         !memcmp(before.items, after.items, before.count * sizeof(int64_t));
}

// Two modes, an offset, and a coordinate in the first.
static void draw_swizzled(Random *random, Algebra *g, LawOperands *x) {
  Layout a;
  do
    a = random_layout(random, g, 4, one_in(random, 3) ? STRIDES_ANY : STRIDES_BITS);
  while (cute_layout_rank(a) < 2);
  x->b = cute_layout_group(g, a, 1, cute_layout_rank(a));
  int bits = 1 + random_below(random, 2), distance = bits + random_below(random, 2);
  x->swizzle = (Swizzle){bits, random_below(random, 3), one_in(random, 4) ? -distance : distance};
  const Tuple *offset = number(g, one_in(random, 4) ? random_below(random, 70) : 0);
  x->tuple = cute_tuple_pair(g, offset, number(g, random_below(random, (int)mode_size(g, a, 0))));
}

static const Value *slice(Algebra *g, const LawOperands *x) {
  const Value *swizzle = cute_value(g, (Value){.kind = KIND_SWIZZLE, .swizzle = x->swizzle});
  Value whole = {.kind = KIND_COMPOSED_LAYOUT, .inner = swizzle, .layout = x->b};
  whole.tuple = x->tuple->modes[0];
  const Tuple *coord = cute_tuple_pair(g, x->tuple->modes[1], cute_tuple_underscore());
  return cute_composed_slice(g, cute_value(g, whole), coord);
}

static int64_t value_at(const Value *a, int64_t index) {
  int64_t offset = reference_at(a->layout, index);
  return a->kind == KIND_LAYOUT
             ? offset
             : reference_swizzle(a->inner->swizzle, a->tuple->leaf.value + offset);
}

static bool is_the_row(Algebra *g, const LawOperands *x, const Value *result) {
  int64_t offset = x->tuple->modes[0]->leaf.value, row = x->tuple->modes[1]->leaf.value;
  int64_t rows = mode_size(g, x->b, 0);
  int64_t first = reference_swizzle(x->swizzle, offset + reference_at(x->b, row));
  bool holds = size_of(result->layout) == mode_size(g, x->b, 1);
  for (int64_t i = 0; holds && i < size_of(result->layout); i++)
    holds = value_at(result, i) - value_at(result, 0) ==
            reference_swizzle(x->swizzle, offset + reference_at(x->b, row + rows * i)) - first;
  return holds;
}

static const Law laws[] = {
    {"coalesce", draw_one, coalesce, is_the_same_function, 100, 100},
    {"cosize", draw_integers, cosize, spans_the_image, 100, 100},
    {"like", draw_integers, like, is_compact_and_as_injective, 100, 100},
    {"composition", draw_two, composition, is_a_after_b, 70, 60},
    {"composition by axes", draw_axes, composition, is_a_at_coordinates, 80, 75},
    {"complement", draw_cotarget, complement, fills_in_order, 88, 53},
    {"divide", draw_tile, divide, tiles_every_element, 60, 42},
    {"divide by modes", draw_matrix, divide_modes, is_a_grid_of_tiles, 100, 100},
    {"product", draw_blocks, product, repeats_in_order, 75, 57},
    {"blocked product", draw_blocks, blocked, is_blocked, 75, 57},
    {"raked product", draw_blocks, raked, is_raked, 75, 57},
    {"right inverse", draw_integers, right_inverse, is_right_inverse, 100, 100},
    {"left inverse", draw_integers, left_inverse, is_left_inverse, 76, 32},
    {"recast", draw_widths, recast, covers_the_same_bits, 55, 46},
    {"swizzled slice", draw_swizzled, slice, is_the_row, 100, 97},
};

// ---- Running a case

typedef struct LawTrial {
  const Law *law;
  Arena arena;
  Random random;
  int static_results, dynamic_results;
} LawTrial;

static Layout dynamic_layout(Random *random, Interpreter *run, Algebra *g, Layout a) {
  if (!a.shape)
    return a;
  const Tuple *shape = random_dynamic(random, run, g, a.shape);
  return (Layout){shape, random_dynamic(random, run, g, a.stride)};
}

static const Value *held_value(const Interpreter *run, Algebra *g, const Value *value) {
  Value held = *value;
  held.layout.shape = interpreter_tuple(run, g, value->layout.shape);
  held.layout.stride = interpreter_tuple(run, g, value->layout.stride);
  held.tuple = value->tuple ? interpreter_tuple(run, g, value->tuple) : NULL;
  return cute_value(g, held);
}

static const char *operands_text(Algebra *g, const LawOperands *x) {
  return cute_arena_format(
      g->arena, "%s, %s, %s, S<%d,%d,%d>, <%d, %d>", x->a.shape ? cute_layout_text(g, x->a) : "-",
      x->b.shape ? cute_layout_text(g, x->b) : "-", x->tuple ? cute_tuple_text(g, x->tuple) : "-",
      x->swizzle.bits, x->swizzle.base, x->swizzle.shift, x->new_bits, x->old_bits);
}

static void check_law(LawTrial *trial, const LawOperands *held, const LawOperands *given,
                      const Value *result) {
  Algebra g = {.arena = &trial->arena};
  bool holds = trial->law->holds(&g, held, result) && !g.error;
  CHECK_THAT(holds, "%s of %s, holding %s, gives %s", trial->law->name,
             holds ? "" : operands_text(&g, given), holds ? "" : operands_text(&g, held),
             holds ? "" : cute_literal_text(&g, result));
}

static void run_case(void *data) {
  LawTrial *trial = data;
  const Law *law = trial->law;
  Algebra g = {.arena = &trial->arena};
  LawOperands x = {0};
  law->draw(&trial->random, &g, &x);
  const Value *result = law->apply(&g, &x);
  if (!g.error) {
    trial->static_results++;
    check_law(trial, &x, &x, result);
  }

  Interpreter run, unchecked;
  g = interpreter_start(&run, &trial->arena, true);
  LawOperands dynamic = x;
  dynamic.a = dynamic_layout(&trial->random, &run, &g, x.a);
  if (law->apply != slice) // a swizzled layout must be static
    dynamic.b = dynamic_layout(&trial->random, &run, &g, x.b);
  dynamic.tuple = x.tuple ? random_dynamic(&trial->random, &run, &g, x.tuple) : NULL;
  x.had_dynamic_strides = x.a.shape && !cute_tuple_is_static(dynamic.a.stride);
  result = law->apply(&g, &dynamic);

  Algebra types = {.arena = &trial->arena};
  const Value *type = law->apply(&types, &dynamic);
  Algebra fast = interpreter_start(&unchecked, &trial->arena, false);
  const Value *fast_result = law->apply(&fast, &dynamic);
  CHECK(!g.error == !types.error && !g.error == !fast.error);
  if (g.error || types.error || fast.error)
    return;
  CHECK(cute_type_equal(type, result) && cute_type_equal(type, fast_result));
  if (run.failure)
    return;
  trial->dynamic_results++;
  result = held_value(&run, &types, result);
  CHECK(cute_type_equal(result, held_value(&unchecked, &types, fast_result)) && !types.error);
  check_law(trial, &x, &dynamic, result);
}

int main(void) {
  int cases = check_long() ? 200000 : 10000;
  for (size_t i = 0; i < sizeof(laws) / sizeof(*laws); i++) {
    LawTrial trial = {.law = &laws[i], .random = {i}};
    for (long failed = checks_failed, n = 0; n < cases && checks_failed < failed + 5; n++) {
      CHECK(cute_arena_guard(&trial.arena, run_case, &trial));
      cute_arena_release(&trial.arena);
    }
    int statics = trial.static_results * 100 / cases,
        dynamics = trial.dynamic_results * 100 / cases;
    printf("%-20s %d cases: %3d%% have a result, %3d%% with dynamic leaves\n", laws[i].name, cases,
           statics, dynamics);
    CHECK(statics >= laws[i].least_static && dynamics >= laws[i].least_dynamic);
  }
  return check_status();
}
