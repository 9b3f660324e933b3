// The algebra on chosen operands: inputs that break other implementations, the results that
// kernels rely on, and the edges.
#include "layout/composed.h"
#include "test/unit/random_layouts.h"

static Arena arena;
static Interpreter run;
static Algebra algebra, *const g = &algebra;

static void start(void) { algebra = interpreter_start(&run, &arena, true); }

// Reads a literal in which ?6 is a dynamic leaf that holds 6.
static const Value *literal(const char *text) {
  char *type = CUTE_NEW(&arena, char, strlen(text) + 1), *end = type;
  int64_t *held = NULL;
  int count = 0;
  while (*text) {
    *end++ = *text++;
    if (text[-1] != '?')
      continue;
    for (bool open = *text == '{'; open; open = *text++ != '}')
      *end++ = *text;
    char *rest;
    int64_t number = strtoll(text, &rest, 10);
    CUTE_PUSH(&arena, held, count, number);
    text = rest;
  }
  const Value *value = cute_literal_parse(g, type, strlen(type));
  if (!CHECK_THAT(value != NULL, "%s", g->error ? g->error : ""))
    exit(check_status());
  const Slot *slots = cute_value_slots(g, value);
  Handle *handles = CUTE_NEW(&arena, Handle, count);
  for (int i = 0; i < count; i++)
    handles[i] =
        interpreter_constant(&run.emitter, held[i], slots[i].element == ELEMENT_I64 ? 64 : 32);
  return cute_value_bind(g, value, handles);
}

static Layout layout(const char *text) { return literal(text)->layout; }
static const Tuple *tuple(const char *text) { return literal(text)->tuple; }

static Tile tiler(const char *text) {
  const Value *value = literal(text);
  if (value->kind == KIND_LAYOUT)
    return cute_tile_of_layout(value->layout);
  return value->kind == KIND_TILE ? value->tile : cute_tile_of_shape(g, value->tuple);
}

static Layout compose(const char *a, const char *b) {
  start();
  return cute_layout_composition(g, layout(a), tiler(b));
}

static Layout divide(const char *a, const char *tile, Grouping grouping) {
  start();
  return cute_layout_divide(g, layout(a), tiler(tile), grouping);
}

static Layout repeat(const char *a, const char *grid) {
  start();
  return cute_layout_product(g, layout(a), tiler(grid), GROUP_LOGICAL);
}

static Layout complement(const char *a, const char *cotarget) {
  start();
  return cute_layout_complement(g, layout(a), tuple(cotarget));
}

static Layout recast(const char *a, int new_bits, int old_bits) {
  start();
  return cute_layout_recast(g, layout(a), new_bits, old_bits);
}

static Layout apply(Layout (*operation)(Algebra *, Layout), const char *a) {
  start();
  return operation(g, layout(a));
}

static Layout held(Layout a) {
  return (Layout){interpreter_tuple(&run, g, a.shape), interpreter_tuple(&run, g, a.stride)};
}

static const char *failure(void) {
  if (g->error)
    return cute_arena_format(&arena, "error: %s", g->error);
  return run.failure ? cute_arena_format(&arena, "at run time: %s", run.failure) : NULL;
}

// The type of a result; what it holds; and that as a function. Or else the failure.
static const char *type(Layout a) { return failure() ? failure() : cute_layout_text(g, a); }
static const char *value(Layout a) { return failure() ? failure() : cute_layout_text(g, held(a)); }

static const char *function(Layout a) {
  return failure() ? failure() : cute_layout_text(g, cute_layout_coalesce(g, held(a)));
}

static void test_composition(void) {
  CHECK_TEXT(type(compose("(10,2):(16,4)", "(3,4):(1,5)")), "(3,(2,2)):(16,(80,4))");
  CHECK_TEXT(type(compose("(32,128):(128,1)", "(30,128):(1,32)")), "(30,128):(128,1)");
  CHECK_TEXT(type(compose("(4096,8192):(1,4096)", "(32,?5,8,128):(1@0,8@1,1@1,32@0)")),
             "(32,?,8,128):(1,32768,4096,32)");
  CHECK_TEXT(type(compose("(4,8):(1,10)", "4:3")),
             "error: cannot compose (4,8):(1,10) with 4:3: 4 steps of 3 run past the extent 4 of "
             "coalesced mode 0, which is no multiple of the step");
  CHECK_CONTAINS(type(compose("(4,6,8):(2,3,5)", "6:3")), "error: ");
  CHECK_TEXT(
      type(compose("(?6,8):(1,6)", "8:1")),
      "at run time: cannot compose (?,8):(1,6) with 8:1: 8 steps of 1 are no multiple of the "
      "6 that fit the extent 6 of coalesced mode 0");
  CHECK_TEXT(function(compose("(4,8):(1,10)", "4:?0")), "4:0");
  CHECK_TEXT(function(compose("(4,8):(1,10)", "6:?0")), "6:0");
  CHECK_TEXT(function(compose("(4,8):(1,10)", "?0:1")), "0:10");
  CHECK_TEXT(type(compose("(4,8):(1,10)", "8:-1")), "(4,2):(-1,-10)");

  // Each leaf alone is fine, but their sum carries: index 4 is at 10, not at 4.
  CHECK_CONTAINS(type(compose("(4,8):(1,10)", "(2,2):(2,2)")), "error: ");
  CHECK_CONTAINS(type(compose("(4,8):(1,10)", "(2,2):(2,?2)")),
                 "at run time: cannot compose (4,8):(1,10) with (2,2):(2,?): together the steps "
                 "reach 4 in coalesced mode 0, whose extent is 4");
  CHECK_TEXT(function(compose("(4,8):(1,?4)", "(2,2):(2,2)")), "(2,2):(2,2)");
  CHECK_CONTAINS(type(compose("(4,8):(1,10)", "(2,2):(4,-1)")), "strides of both signs");
  // These signs are harmless, which a comparison point by point shows.
  CHECK_TEXT(type(compose("(4,8):(1,10)", "(2,2):(2,-1)")), "(2,2):(2,-1)");
}

static void test_divides(void) {
  CHECK_TEXT(type(divide("(100,70):(1,100)", "128:1", GROUP_LOGICAL)), "(128,55):(1,128)");
  CHECK_TEXT(type(divide("(6,3):(1,6)", "16:1", GROUP_LOGICAL)), "(16,2):(1,16)");
  CHECK_CONTAINS(type(divide("(12,(4,8)):(7,(1,30))", "?128:1", GROUP_LOGICAL)), "at run time: ");
  CHECK_TEXT(function(divide("(12,(4,8)):(7,(1,30))", "?12:1", GROUP_LOGICAL)),
             "(12,4,8):(7,1,30)");
  CHECK_TEXT(type(divide("(64,50,80):(16000,160,1)", "[32:1;_;40:1]", GROUP_ZIPPED)),
             "((32,1,40),(2,50,2)):((16000,0,1),(512000,160,40))");
  CHECK_TEXT(type(divide("(12,2,5):(1,12,100)", "8:1", GROUP_LOGICAL)), "(8,(3,5)):(1,(8,100))");
  CHECK_TEXT(value(divide("(3,?100):(1,3)", "128:1", GROUP_LOGICAL)), "(128,3):(1,128)");
  CHECK_CONTAINS(type(divide("40:1", "(4,2):(1,10)", GROUP_LOGICAL)), "would leave holes");
  CHECK_CONTAINS(type(divide("(8,(12,32)):(1,(8,128))", "(2,32)", GROUP_FLAT)),
                 "error: cannot divide mode 1, (12,32):(8,128), by 32:1: ");
  CHECK_CONTAINS(type(divide("8:1", "?0:1", GROUP_LOGICAL)), "leaf 0 has extent 0");
}

static void test_tiles_of_kernels(void) {
  static const char *const cases[][3] = {
      {"(?300,?70):(?70,1)", "(128,64)", "((128,64),(?,?)):((?,1),(?{div=128},64))"},
      {"?{i64}5000000000:1", "1024", "(1024,?{i64}):(1,1024)"},
      {"(?300,?70):(1@0,1@1)", "(128,64)", "((128,64),(?,?)):((1@0,1@1),(128@0,64@1))"},
      {"(100,1):(1@0,1@1)", "(128,64)", "((128,64),(1,1)):((1@0,1@1),(128@0,64@1))"},
      {"?{div=512}1024:1", "128", "(128,?{div=4}):(1,128)"},
  };
  for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
    CHECK_TEXT(type(divide(cases[i][0], cases[i][1], GROUP_ZIPPED)), cases[i][2]);
    Algebra types = {.arena = &arena};
    cute_layout_divide(&types, layout(cases[i][0]), tiler(cases[i][1]), GROUP_ZIPPED);
    CHECK_INT(types.preconditions, 0);
  }
  CHECK_TEXT(type(compose("(?{div=8}16,?4):(1,?20)", "(4,2):(1,4)")), "(4,2):(1,4)");
  CHECK_INT(g->preconditions, 0);
  compose("(?16,?4):(1,?20)", "(4,2):(1,4)");
  CHECK(g->preconditions > 0 && !failure());
}

static void test_empty_layouts(void) {
  CHECK_TEXT(value(divide("(?0,?3):(?3,1)", "(128,64)", GROUP_ZIPPED)),
             "((128,64),(0,1)):((3,1),(384,64))");
  static const char *const empty[] = {"(?0,?3):(1,?7)", "(?3,?0):(1,?7)", "(?0,?0,5):(?0,?0,1)"};
  for (size_t i = 0; i < sizeof(empty) / sizeof(*empty); i++) {
    Layout tiles = cute_layout_mode(g, divide(empty[i], "128:1", GROUP_LOGICAL), 1);
    CHECK_INT(reference_size(held(tiles).shape), 0);
    CHECK_INT(interpreter_value(&run, cute_layout_cosize(g, layout(empty[i]))), 0);
    CHECK(!failure());
  }
}

static void test_complements_and_products(void) {
  CHECK_TEXT(type(complement("((4,8)):((1,?4))", "64")),
             "error: cannot complement ((4,8)):((1,?)): leaf 1 has a dynamic stride, so the order "
             "of the 2 modes is unknown");
  CHECK_TEXT(function(complement("3:?0", "12")), "12:1");
  CHECK_CONTAINS(type(complement("3:?-2", "12")), "at run time: ");
  CHECK_CONTAINS(type(complement("(4,2):(1,2)", "12")), "the modes below it already span 4");
  CHECK_TEXT(type(complement("128:1", "(100,70)")), "55:128");
  // The copy numbered 4 starts at 12. Placing it at 4 would overlap the block.
  CHECK_CONTAINS(type(repeat("3:4", "(3,2):(1,3)")), "error: cannot repeat 3:4 over (3,2):(1,3)");
}

static void test_inverses(void) {
  CHECK_TEXT(function(apply(cute_layout_right_inverse, "(16,?8192):(1,16)")), "131072:1");
  CHECK_TEXT(function(apply(cute_layout_right_inverse, "(?4,3):(1,4)")), "12:1");
  CHECK_TEXT(function(apply(cute_layout_right_inverse, "(?3,3):(1,4)")), "3:1");
  CHECK_TEXT(type(apply(cute_layout_left_inverse, "(128,160):(65536,1)")), "(65536,128):(128,1)");
  CHECK_TEXT(type(apply(cute_layout_left_inverse, "(4,5):(2@1,1@0)")), "(5,(2,4)):(4,(0,1))");
  CHECK_CONTAINS(type(apply(cute_layout_left_inverse, "(2,2,2):(1,1,4)")), "already reach 1");
}

static void test_recasts(void) {
  CHECK_TEXT(type(recast("(8,8):(8,1)", 128, 32)), "(8,2):(2,1)");
  CHECK_CONTAINS(type(recast("(8,8):(?8,?1)", 128, 32)), "error: cannot recast (8,8):(?,?): ");
  CHECK_TEXT(type(recast("(8,8):(?6,1)", 128, 32)),
             "at run time: cannot recast (8,8):(?,1): the stride 6 of leaf 0 is no multiple of 4");
  CHECK_TEXT(value(recast("(?8,?8):(?8,?1)", 128, 32)), "(8,2):(2,1)");
  CHECK_TEXT(type(recast("(?{div=8}8,3):(1,?{div=4}12)", 128, 32)), "(?{div=2},3):(1,?)");
  CHECK_INT(g->preconditions, 0);
  CHECK_CONTAINS(type(recast("6:1", 32, 8)), "the extent 6 of leaf 0 is no multiple of the 4");
  CHECK_CONTAINS(type(recast("8:2", 8, 32)), "no leaf is known to have stride 1");
}

static void test_indices(void) {
  start();
  Int size = cute_tuple_product(g, tuple("(?2,65536,65536)"));
  CHECK(failure() ? strstr(failure(), "overflow") != NULL
                  : interpreter_value(&run, size) == INT64_C(8589934592));
  start();
  const Tuple *coord = cute_idx2crd(g, tuple("?3"), tuple("(?1,(2,2))"));
  CHECK_TEXT(cute_tuple_text(g, interpreter_tuple(&run, g, coord)), "(0,(1,1))");
  CHECK_TEXT(cute_tuple_text(g, cute_idx2crd(g, tuple("3"), tuple("(1,(2,2))"))), "(0,(1,1))");
  CHECK(!failure());
}

static const char *slice_values(const char *a, const char *coord) {
  start();
  const Value *slice = cute_composed_slice(g, literal(a), tuple(coord));
  const char *text = "";
  for (int i = 0; !failure() && i < reference_size(slice->layout.shape); i++) {
    const Tuple *at = cute_composed_eval(g, slice, cute_tuple_leaf(g, cute_int(i)));
    text = cute_arena_format(&arena, "%s %d", text, (int)interpreter_value(&run, at->leaf));
  }
  return failure() ? failure() : text + 1;
}

static void test_swizzled_slices(void) {
  CHECK_TEXT(slice_values("S<3,4,3> o 0 o (10,2):(2,1)", "(_,0)"), "0 2 4 6 8 10 12 14 16 18");
  CHECK_TEXT(slice_values("S<3,4,3> o 0 o (8,2):(64,16)", "(_,1)"),
             "16 80 128 192 304 368 416 480");
  CHECK_TEXT(slice_values("S<1,0,1> o ?3 o (2,3):(1,2)", "(1,_)"), "4 7 8");
  CHECK_CONTAINS(slice_values("S<2,0,2> o 0 o (4,4):(1,4)", "(?5,_)"), "out of range");
}

static void test_limits(void) {
  // 64 dynamic modes split each of 4096 leaves 64 ways.
  start();
  Layout modes[LIMIT_LEAVES], a = layout("?2:?3"), b = layout("?1:?1");
  for (int i = 0; i < LIMIT_LEAVES; i++)
    modes[i] = i < 64 ? a : b;
  a = cute_layout_list(g, 64, modes);
  b = cute_layout_list(g, LIMIT_LEAVES, modes);
  CHECK_CONTAINS(type(cute_layout_composition(g, a, cute_tile_of_layout(b))), "the limit, 16384");
  CHECK_CONTAINS(type(compose("4:4611686018427387904", "2:2")), "overflow");
  CHECK_CONTAINS(type(divide("?5:?1000000000", "4", GROUP_LOGICAL)), "at run time: overflow");
  CHECK_TEXT(value(divide("?5:?{i64}1000000000", "4", GROUP_LOGICAL)),
             "(4,2):(1000000000,4000000000)");
}

static void test_all(void *data) {
  (void)data;
  test_composition();
  test_divides();
  test_tiles_of_kernels();
  test_empty_layouts();
  test_complements_and_products();
  test_inverses();
  test_recasts();
  test_indices();
  test_swizzled_slices();
  test_limits();
}

int main(void) {
  CHECK(cute_arena_guard(&arena, test_all, NULL));
  cute_arena_release(&arena);
  return check_status();
}
