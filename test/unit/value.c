// The text of types and literals, their limits, and the relations between types.
#include "test/unit/interpreter.h"

#include <math.h>

static Arena arena;

static const Value *type(const char *text) {
  Algebra g = {.arena = &arena};
  const Value *value = cute_type_parse(&g, text, strlen(text));
  if (!CHECK_THAT(value != NULL, "%s: %s", text, g.error))
    exit(1);
  return value;
}

static const char *text_of(const Value *value) {
  return cute_type_text(&(Algebra){.arena = &arena}, value);
}

static const char *error_of(const char *text) {
  Algebra g = {.arena = &arena};
  CHECK(!cute_type_parse(&g, text, strlen(text)));
  return g.error;
}

static const char *literal(const char *text) {
  Algebra g = {.arena = &arena};
  const Value *value = cute_literal_parse(&g, text, strlen(text));
  return value ? text_of(value) : g.error;
}

static const char *const canonical[] = {
    "int_tuple<\"(4,?,?{i64},?{div=8},(?{i64 div=8},()),-9223372036854775808)\">",
    "shape<\"(0,-1)\">",
    "stride<\"(0,?@1,4@1@0,3@0@0)\">",
    "coord<\"(_,(?,1))\">",
    "tile<\"[4:1;_;[(2,?):(1,2);[]]]\">",
    "tile<\"4:1\">",
    "layout<\"(4,(?,2)):(-1,(?{i64},0))\">",
    "composed_layout<\"S<3,4,-3> o ? o (8,64):(64,1)\">",
    "composed_layout<\"(4,5):(1,4) o (0,1) o (2,3):(1@0,1@1)\">",
    "swizzle<\"S<0,4,3>\">",
    "ptr<f16, smem, align<1024>, S<3,4,3>>",
    "tensor<ui8, gmem, align<16>, \"(?,64):(64,1)\">",
    "tensor<coord<\"(?,0)\">, \"(4,4):(1@0,1@1)\">",
    "tensor_map",
    "any",
    "bf16",
    "const<none>",
    "const<false>",
    "const<1.0>",
    "const<-0.0>",
    "const<0.001>",
    "const<1200.0>",
    "const<1.0e-06>",
    "const<-inf>",
    "const<nan>",
    "const<\"a\\22\\\\\\0A>\">",
    "const<f8E4M3FN>",
    "const<@name>",
    "const<@\"two words\">",
    "struct<>",
    "tiled_copy<0 = f32, atom = copy_atom<rows = int_tuple<\"?\">, to = const<\"smem\">>>",
};

static void canonical_text_round_trips(void) {
  size_t count = sizeof(canonical) / sizeof(*canonical);
  for (size_t i = 0; i < count; i++) {
    CHECK_TEXT(text_of(type(canonical[i])), canonical[i]);
    for (size_t j = 0; j < count; j++)
      CHECK_INT(cute_type_equal(type(canonical[i]), type(canonical[j])), i == j);
    // No prefix of a type with brackets is a type. The copy lets a sanitizer see a read past it.
    for (size_t length = 1; strchr(canonical[i], '<') && length < strlen(canonical[i]); length++) {
      char *prefix = memcpy(malloc(length), canonical[i], length);
      CHECK(!cute_type_parse(&(Algebra){.arena = &arena}, prefix, length));
      free(prefix);
    }
  }
}

static void other_spellings(void) {
  CHECK_TEXT(text_of(type("!cute.ptr<f32,gmem>")), "ptr<f32, gmem, align<4>>");
  CHECK_TEXT(text_of(type("ptr<f4e2m1, rmem>")), "ptr<f4E2M1FN, rmem, align<1>>");
  CHECK_TEXT(text_of(type("shape<\"( ?{i32}, ?{div=1} )\">")), "shape<\"(?,?)\">");
  CHECK_TEXT(literal("(_4, _8,):(_1,_-4)"), "layout<\"(4,8):(1,-4)\">");
  CHECK_TEXT(literal("(None, _, 3)"), "coord<\"(_,_,3)\">");
  CHECK_TEXT(literal("(_1@0,_1@1)"), "stride<\"(1@0,1@1)\">");
  CHECK_TEXT(literal("(8,)"), "int_tuple<\"(8)\">");
  CHECK_TEXT(literal("(_4:_2,_,8)"), "tile<\"[4:2;_;8:1]\">");
  CHECK_TEXT(literal("Sw<3,4,3> o _0 o _8:_1"), "composed_layout<\"S<3,4,3> o 0 o 8:1\">");
  CHECK_TEXT(literal("Sw<3,4,3> o smem_ptr[16b](unset) o _8:_1"),
             "composed_layout<\"S<3,3,3> o 0 o 8:1\">");
  CHECK_TEXT(literal("SW_3_4_3 o 8:1"), "composed_layout<\"S<3,4,3> o 0 o 8:1\">");
  CHECK_INT(type("stride<\"4@1@0\">")->tuple->basis[1], 1);
}

static void floats_round_trip(void) {
  uint64_t bits = 1;
  for (int i = 0; i < 3000; i++) {
    bits = bits * 6364136223846793005U + 1442695040888963407U;
    Value value = {.kind = KIND_FLOAT};
    memcpy(&value.number, &bits, sizeof(bits));
    if (i % 2)
      value.number = (double)(bits >> (i % 64)) / 1e6;
    double back = type(text_of(&value))->number;
    CHECK(back == value.number || isnan(value.number));
  }
}

static void bad_text_names_the_cause(void) {
  CHECK_TEXT(error_of("shape<\"(1,,2)\">"),
             "expected an integer, '?' or '(' at character 4 of '(1,,2)'");
  CHECK_CONTAINS(error_of("shape<\"(1,2\">"), "expected ',' or ')' at the end");
  CHECK_CONTAINS(error_of("shape<\"(1,_)\">"), "has an underscore");
  CHECK_CONTAINS(error_of("coord<\"1@0\">"), "has a basis");
  CHECK_CONTAINS(error_of("shape<\"?{div=0}\">"), "an integer from 1 to");
  CHECK_CONTAINS(error_of("shape<\"9223372036854775808\">"), "limit of 64 bits");
  CHECK_CONTAINS(error_of("stride<\"(2,1@0)\">"), "mixes the integer 2 with the basis 1@0");
  CHECK_CONTAINS(error_of("stride<\"(1@1@0,1@1,2@0)\">"), "2@0 makes an integer");
  CHECK_CONTAINS(error_of("layout<\"(2,0):(1,2)\">"), "has the extent 0");
  CHECK_CONTAINS(error_of("layout<\"(2,2):1\">"), "differ in structure");
  CHECK_CONTAINS(error_of("swizzle<\"S<3,4,2>\">"), "must shift by at least");
  CHECK_CONTAINS(error_of("swizzle<\"S<3,27,3>\">"), "within 32 bits");
  CHECK_CONTAINS(error_of("composed_layout<\"S<1,1,1> o 0 o 4:1@0\">"), "needs an integer");
  CHECK_CONTAINS(error_of("composed_layout<\"4:1 o 1 o 4:1@0\">"), "cannot be added");
  CHECK_CONTAINS(error_of("composed_layout<\"4:1 o 0 o 4:1@1\">"), "do not fit its shape");
  CHECK_CONTAINS(error_of("ptr<f32, gmem, align<12>>"), "power of two");
  CHECK_CONTAINS(error_of("ptr<f32, lmem>"), "generic, gmem, smem, rmem or tmem");
  CHECK_CONTAINS(error_of("tensor<f32, gmem, \"4:1@0\">"), "a pointer steps by integers");
  CHECK_CONTAINS(error_of("struct<a = f32, a = f32>"), "'a' comes twice");
  CHECK_CONTAINS(error_of("const<\"\\00\">"), "no NUL");
}

static const char *repeat(const char *part, int count) {
  char *text = cute_arena_alloc(&arena, strlen(part) * count + 1, 1);
  for (int i = 0; i < count; i++)
    memcpy(text + i * strlen(part), part, strlen(part) + 1);
  return text;
}

static const char *nested(int depth) {
  return cute_arena_format(&arena, "shape<\"%s2%s\">", repeat("(", depth), repeat(")", depth));
}

static const char *flat(int count) {
  return cute_arena_format(&arena, "shape<\"(%s2)\">", repeat("2,", count - 1));
}

static void limits_hold(void) {
  CHECK_INT(cute_tuple_depth(type(nested(LIMIT_DEPTH))->tuple), LIMIT_DEPTH);
  CHECK_CONTAINS(error_of(nested(LIMIT_DEPTH + 1)), "the limit is 64");
  CHECK_CONTAINS(error_of(nested(1000000)), "the limit, 64");
  CHECK_CONTAINS(error_of(repeat("struct<a = ", 100000)), "the limit, 64");
  CHECK_INT(cute_tuple_rank(type(flat(LIMIT_LEAVES))->tuple), LIMIT_LEAVES);
  CHECK_CONTAINS(error_of(flat(LIMIT_LEAVES + 1)), "the limit, 4096");

  Algebra tuples = {.arena = &arena}, records = tuples, tiles = tuples;
  const Tuple *tuple = cute_tuple_list(&tuples, 0, NULL);
  const Value *record = type("f32"), *tile = type("tile<\"_\">");
  Field fields[40][2];
  Tile modes[40][2];
  for (int i = 0; i < 40; i++) {
    tuple = cute_tuple_pair(&tuples, tuple, tuple);
    fields[i][0] = (Field){"a", record};
    fields[i][1] = (Field){"b", record};
    record =
        cute_value(&records, (Value){.kind = KIND_STRUCT, .field_count = 2, .fields = fields[i]});
    modes[i][0] = modes[i][1] = tile->tile;
    Tile pair = {.kind = TILE_LIST, .count = 2, .modes = modes[i]};
    tile = cute_value(&tiles, (Value){.kind = KIND_TILE, .tile = pair});
  }
  CHECK_TEXT(tuples.error, "a tuple has 8192 leaves, and the limit is 4096");
  CHECK_CONTAINS(records.error, "the limit is 65536");
  CHECK_CONTAINS(tiles.error, "the limit, 4096");
}

static void slots_follow_the_text(void) {
  Algebra g = {.arena = &arena};
  const Value *record = type("struct<t = tensor<f16, smem, \"(?,4):(1,?{i64})\">, x = ui8, "
                             "c = composed_layout<\"?:1 o ?{i64} o 4:?\">, k = const<true>>");
  const char places[7] = {0};
  Handle handles[7];
  for (int i = 0; i < 7; i++)
    handles[i] = places + i;
  CHECK_INT(cute_value_slot_count(record), 7);
  const Value *bound = cute_value_bind(&g, record, handles);
  CHECK(cute_type_equal(bound, record));
  CHECK(cute_value_field(bound, "t")->layout.stride->modes[1]->leaf.handle == handles[2]);
  CHECK(cute_value_field(bound, "c")->tuple->leaf.handle == handles[5]);
  const Slot *slots = cute_value_slots(&g, bound);
  const Element elements[] = {ELEMENT_F16, ELEMENT_I32, ELEMENT_I64, ELEMENT_U8,
                              ELEMENT_I32, ELEMENT_I64, ELEMENT_I32};
  for (int i = 0; i < 7; i++)
    CHECK(slots[i].handle == handles[i] && slots[i].element == elements[i]);
  CHECK(slots[0].kind == KIND_POINTER && slots[0].space == SPACE_SMEM);
  CHECK_TEXT(cute_literal_format(&g, cute_value_field(bound, "c")), "%d:1 o %lld o 4:%d");
}

static const char *joined(const char *a, const char *b) {
  Algebra g = {.arena = &arena};
  const Value *result = cute_type_join(&g, type(a), type(b));
  return g.error ? g.error : text_of(result);
}

static void types_relate(void) {
  CHECK(cute_type_admits(type("shape<\"?{div=4}\">"), type("shape<\"?{div=8}\">")));
  CHECK(!cute_type_admits(type("shape<\"?{div=8}\">"), type("shape<\"?{div=4}\">")));
  CHECK(!cute_type_admits(type("shape<\"?\">"), type("shape<\"8\">")));
  CHECK(!cute_type_admits(type("shape<\"?\">"), type("shape<\"?{i64}\">")));
  CHECK(cute_type_admits(type("ptr<f32, gmem>"), type("ptr<f32, gmem, align<16>>")));
  CHECK(!cute_type_admits(type("ptr<f32, gmem, align<16>>"), type("ptr<f32, gmem>")));

  CHECK_TEXT(joined("shape<\"(0,4,12,?{div=6},1)\">", "shape<\"(8,4,8,?{i64 div=9},4294967296)\">"),
             "shape<\"(?{div=8},4,?{div=4},?{i64 div=3},?{i64})\">");
  CHECK_TEXT(joined("ptr<f32, gmem, align<16>>", "ptr<f32, gmem, align<8>>"),
             "ptr<f32, gmem, align<8>>");
  CHECK_CONTAINS(joined("shape<\"(1,2)\">", "shape<\"2\">"), "no type holds both");
  CHECK_CONTAINS(joined("ptr<f32, gmem>", "ptr<f32, smem>"), "no type holds both");
}

// Conforms (6,?{i64}), whose dynamic leaf holds `held`. Gives the leaves' values, or the error.
static const char *conformed(int64_t held, const char *to) {
  Interpreter run;
  Algebra g = interpreter_start(&run, &arena, true);
  Handle handle = interpreter_leaf(&run, held, 64, 1).handle;
  const Value *value = cute_value_bind(&g, type("int_tuple<\"(6,?{i64})\">"), &handle);
  value = cute_value_conform(&g, value, type(to));
  if (g.error || run.failure)
    return g.error ? g.error : run.failure;
  CHECK_TEXT(text_of(value), to);
  return cute_tuple_text(&g, interpreter_tuple(&run, &g, value->tuple));
}

static void values_conform(void) {
  CHECK_TEXT(conformed(16, "shape<\"(?{i64 div=3},?{div=8})\">"), "(6,16)");
  CHECK_TEXT(conformed(16, "coord<\"(6,16)\">"), "(6,16)");
  CHECK_TEXT(conformed(15, "coord<\"(6,16)\">"), "a leaf of (6,16) must be 16, but is 15");
  CHECK_CONTAINS(conformed(12, "shape<\"(6,?{div=8})\">"), "must be a multiple of 8, but is 12");
  CHECK_CONTAINS(conformed(1, "shape<\"(?{div=4},?)\">"), "must be a multiple of 4, but is 6");
  CHECK_TEXT(conformed(2684354560, "shape<\"(6,?)\">"),
             "overflow: 2684354560 does not fit in 32 bits");
  CHECK_CONTAINS(conformed(1, "shape<\"?\">"), "cannot become");
  Algebra g = {.arena = &arena};
  cute_value_conform(&g, type("ptr<f32, gmem>"), type("ptr<f32, gmem, align<16>>"));
  CHECK_TEXT(g.error, "the pointer must be aligned to 16 bytes, but only 4 are known");
}

static void run_all(void *unused) {
  (void)unused;
  canonical_text_round_trips();
  other_spellings();
  floats_round_trip();
  bad_text_names_the_cause();
  limits_hold();
  slots_follow_the_text();
  types_relate();
  values_conform();
}

int main(void) {
  CHECK(cute_arena_guard(&arena, run_all, NULL));
  cute_arena_release(&arena);
  return check_status();
}
