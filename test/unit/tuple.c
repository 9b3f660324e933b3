// The laws of coordinates and of dividing shapes, on seeded random tuples with static and dynamic
// leaves. The references count, and share no code with the library.
#include "layout/tuple_divide.h"
#include "test/unit/interpreter.h"

enum { MOST_LEAVES = 5 };

static Arena arena;
static Interpreter run;
static Algebra g;
static uint64_t state = 20240229;

static int random_below(int bound) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int)((state >> 33) % bound);
}

static Int random_leaf(int64_t value) {
  if (random_below(2))
    return cute_int(value);
  return interpreter_leaf(&run, value, random_below(2) ? 32 : 64,
                          random_below(2) ? 1 : cute_gcd(value, 24));
}

static const Tuple *random_profile(int leaves, int depth) {
  if (leaves == 1 && (depth > 2 || random_below(4)))
    return cute_tuple_underscore();
  const Tuple *modes[MOST_LEAVES];
  int count = 0;
  for (int taken; leaves > 0; leaves -= taken) {
    taken = depth > 2 ? 1 : 1 + random_below(leaves);
    modes[count++] = random_profile(taken, depth + 1);
  }
  return cute_tuple_list(&g, count, modes);
}

static const Tuple *fill(const Tuple *profile, const int64_t *values) {
  const Tuple *leaves[MOST_LEAVES];
  for (int i = 0; i < profile->weight; i++)
    leaves[i] = cute_tuple_leaf(&g, random_leaf(values[i]));
  return cute_tuple_unflatten(&g, cute_tuple_list(&g, profile->weight, leaves), profile);
}

static const Tuple *random_integer(int64_t value) {
  return cute_tuple_leaf(&g, random_leaf(value));
}

static void check_holds(const Tuple *t, const Tuple *profile, const int64_t *values) {
  if (!CHECK_THAT(!g.error && !run.failure, "%s", g.error ? g.error : run.failure) ||
      !CHECK(cute_tuple_congruent(t, profile)))
    return;
  const Tuple *leaves = cute_tuple_leaves(&g, t);
  for (int i = 0; i < leaves->count; i++)
    CHECK_INT(interpreter_value(&run, leaves->modes[i]->leaf), values[i]);
}

// Walks all coordinates like an odometer, and a few past the end.
static void coordinates_count(void *unused) {
  (void)unused;
  g = interpreter_start(&run, &arena, random_below(2));
  int count = 1 + random_below(MOST_LEAVES);
  int64_t extents[MOST_LEAVES], strides[MOST_LEAVES], compact[MOST_LEAVES], size = 1;
  for (int i = 0; i < count; size *= extents[i++]) {
    extents[i] = 1 + random_below(count > 3 ? 3 : 5);
    strides[i] = i && random_below(2) ? extents[i - 1] * strides[i - 1] : random_below(12) - 3;
  }
  const Tuple *profile = random_profile(count, 0), *leaf = cute_tuple_underscore();
  const Tuple *shape = fill(profile, extents), *stride = fill(profile, strides);
  check_holds(cute_tuple_leaf(&g, cute_tuple_product(&g, shape)), leaf, &size);
  const Tuple *flat = cute_tuple_leaves(&g, shape);
  for (int i = 0, step = 1; i < count; step *= (int)extents[i++])
    compact[i] = cute_int_is(flat->modes[i]->leaf, 1) ? 0 : step;
  check_holds(cute_compact_strides(&g, shape), profile, compact);

  int64_t digits[MOST_LEAVES] = {0};
  for (int64_t index = 0; index < size + 2; index++) {
    int64_t offset = 0, inside = index < size;
    for (int i = 0; i < count; i++)
      offset += digits[i] * strides[i];
    const Tuple *coord = fill(profile, digits);
    check_holds(cute_idx2crd(&g, random_integer(index), shape), profile, digits);
    check_holds(cute_crd2idx(&g, random_integer(index), shape, stride), leaf, &offset);
    check_holds(cute_crd2idx_wide(&g, coord, shape, stride, 64), leaf, &offset);
    check_holds(cute_tuple_leaf(&g, cute_tuple_elem_less(&g, coord, shape)), leaf, &inside);
    check_holds(cute_tuple_sub(&g, cute_tuple_add(&g, coord, stride), stride), profile, digits);
    for (int i = 0; ++digits[i] == extents[i] && i < count - 1; i++)
      digits[i] = 0;
    check_holds(cute_increment_coord(&g, coord, shape), profile, digits);
  }
}

static int64_t tiles_to_cover(int64_t extent, int64_t tile) {
  int64_t tiles = 0;
  while (tiles * tile < extent)
    tiles++;
  return tiles;
}

static void tiles_cover(void *unused) {
  (void)unused;
  g = interpreter_start(&run, &arena, true);
  int count = 1 + random_below(MOST_LEAVES);
  int64_t extents[MOST_LEAVES], tile[MOST_LEAVES], tiles[MOST_LEAVES];
  bool exact = true;
  for (int i = 0; i < count; i++) {
    extents[i] = random_below(13);
    tile[i] = 1 + random_below(6);
    tiles[i] = tiles_to_cover(extents[i], tile[i]);
    exact &= extents[i] % tile[i] == 0 || tile[i] % extents[i] == 0;
  }
  const Tuple *profile = random_profile(count, 0);
  const Tuple *shape = fill(profile, extents), *tiler = fill(profile, tile);
  check_holds(cute_tuple_ceil_div(&g, shape, tiler), profile, tiles);
  const Tuple *quotient = cute_shape_div(&g, shape, tiler);
  if (exact)
    check_holds(quotient, profile, tiles);
  else
    CHECK_CONTAINS(g.error ? g.error : run.failure, "divides the other");
}

// Dividing by the size of the first modes and a factor of the next leaves the rest.
static void an_integer_divides_from_the_front(void *unused) {
  (void)unused;
  g = interpreter_start(&run, &arena, true);
  int count = 1 + random_below(MOST_LEAVES), split = random_below(count);
  int64_t extents[MOST_LEAVES], left[MOST_LEAVES], divisor = 1;
  for (int i = 0; i < count; i++) {
    int64_t taken = i <= split ? 1 + random_below(4) : 1;
    left[i] = i < split ? 1 : 1 + random_below(4);
    extents[i] = taken * left[i];
    divisor *= taken;
  }
  const Tuple *profile = random_profile(count, 0), *shape = fill(profile, extents);
  check_holds(cute_shape_div(&g, shape, random_integer(divisor)), profile, left);
  check_holds(cute_tuple_ceil_div(&g, shape, random_integer(divisor)), profile, left);
}

// ---- Examples

// A literal whose dynamic leaves all hold `held`.
static const Tuple *tuple(const char *text, int64_t held) {
  const Value *type = cute_literal_parse(&g, text, strlen(text));
  const Slot *slots = cute_value_slots(&g, type);
  Handle handles[MOST_LEAVES];
  for (int i = 0; i < cute_value_slot_count(type); i++)
    handles[i] = interpreter_leaf(&run, held, cute_elements[slots[i].element].bits, 1).handle;
  return cute_value_bind(&g, type, handles)->tuple;
}

static const char *held_by(const Tuple *t) {
  return run.failure ? run.failure : cute_tuple_text(&g, interpreter_tuple(&run, &g, t));
}

static void examples(void *unused) {
  (void)unused;
  g = interpreter_start(&run, &arena, true);
  CHECK_TEXT(held_by(cute_idx2crd(&g, tuple("?", 3), tuple("(1,(2,2))", 0))), "(0,(1,1))");
  CHECK_TEXT(held_by(cute_idx2crd(&g, tuple("?", 0), tuple("(?,3)", 0))), "(0,0)");
  CHECK_TEXT(held_by(cute_tuple_ceil_div(&g, tuple("(?,8)", 0), tuple("4", 0))), "(0,2)");
  CHECK_INT(interpreter_value(&run, cute_tuple_product(&g, tuple("(?,65536,65536)", 2))),
            8589934592);
  CHECK_TEXT(held_by(cute_crd2idx(&g, tuple("(5,_)", 0), tuple("((2,4),3)", 0),
                                  tuple("((1@1@0,?@2),1@0@0)", 10))),
             "((0,1),0,20)");
  const Tuple *row = tuple("(?,0)", 536870912), *shape = tuple("(536870913,4)", 0);
  CHECK_TEXT(held_by(cute_crd2idx(&g, row, shape, tuple("(?{i64},1)", 4))), "2147483648");
  CHECK_TEXT(held_by(cute_crd2idx_wide(&g, row, shape, tuple("(4,1)", 0), 64)), "2147483648");
  CHECK_CONTAINS(held_by(cute_crd2idx(&g, row, shape, tuple("(4,1)", 0))), "overflow");

  g = interpreter_start(&run, &arena, true);
  CHECK_CONTAINS(held_by(cute_idx2crd(&g, tuple("?", -1), tuple("(4,4)", 0))), "-1 is negative");

  // Contiguous modes, modes of extent 1 and modes of stride 0 cost nothing.
  g = interpreter_start(&run, &arena, false);
  CHECK_TEXT(
      held_by(cute_crd2idx(&g, tuple("?", 37), tuple("(4,8,1,2,3)", 0), tuple("(1,4,7,100,0)", 0))),
      "105");
  CHECK(run.counts[INT_UREM] == 2 && run.counts[INT_UDIV] == 1 && run.counts[INT_MUL] == 1);
  CHECK(run.counts[INT_ADD] == 1 && run.selects == 0 && !g.error);
}

int main(void) {
  void (*const laws[])(void *) = {coordinates_count, tiles_cover,
                                  an_integer_divides_from_the_front};
  int cases = check_long() ? 100000 : 2000;
  for (int i = 0; i < 3 * cases && checks_failed < 10; i++) {
    CHECK(cute_arena_guard(&arena, laws[i % 3], NULL));
    cute_arena_release(&arena);
  }
  CHECK(cute_arena_guard(&arena, examples, NULL));
  cute_arena_release(&arena);
  return check_status();
}
