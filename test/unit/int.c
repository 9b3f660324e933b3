// Leaf arithmetic against 128-bit integers: every op on every pair of edge values, in every mix of
// static and dynamic operands, with and without run-time checks.
#include "test/unit/interpreter.h"

typedef __int128 Wide;
typedef Int Binary(Algebra *g, Int a, Int b);

static Arena arena;
static const Wide undefined = (Wide)1 << 126;

typedef enum NamedValue {
  ADD,
  SUB,
  MUL,
  DIV,
  REM,
  CEIL,
  MIN,
  MAX,
  MULTIPLE,
  AND,
  OR,
  XOR,
  SHL,
  SHR,
  EQ,
  NE,
  LT,
  LE,
  SELECT,
  NAME_COUNT
} NamedValue;

static Int apply(Algebra *g, NamedValue name, Int a, Int b) {
  static Binary *const direct[] = {cute_int_add, cute_int_sub, cute_int_mul,
                                   cute_int_div, cute_int_rem, cute_int_ceil_div,
                                   cute_int_min, cute_int_max, cute_int_is_multiple};
  if (name < AND)
    return direct[name](g, a, b);
  if (name < EQ)
    return cute_int_bitwise(g, (IntOp)(INT_AND + name - AND), a, b);
  if (name < SELECT)
    return cute_int_compare(g, (IntOp)(INT_EQ + name - EQ), a, b);
  return cute_int_select(g, cute_int_compare(g, INT_LT, a, cute_int(5)), a, b);
}

static Wide reference(NamedValue name, Wide a, Wide b, int shift_limit) {
  switch (name) {
  case ADD: return a + b;
  case SUB: return a - b;
  case MUL: return a * b;
  case DIV: return b ? a / b : undefined;
  case REM: return b ? a % b : undefined;
  case CEIL: return b <= 0 ? undefined : (a > 0 ? a + b - 1 : a) / b;
  case MIN: return a < b ? a : b;
  case MAX: return a > b ? a : b;
  case MULTIPLE: return b ? a % b == 0 : a == 0;
  case AND: return a & b;
  case OR: return a | b;
  case XOR: return a ^ b;
  case SHL: return b < 0 || b >= shift_limit ? undefined : a * ((Wide)1 << b);
  case SHR: return b < 0 || b >= shift_limit ? undefined : a >> b;
  case EQ: return a == b;
  case NE: return a != b;
  case LT: return a < b;
  case LE: return a <= b;
  default: return a < 5 ? a : b;
  }
}

static const int64_t edges[] = {0,
                                1,
                                -1,
                                2,
                                3,
                                -7,
                                8,
                                24,
                                -24,
                                31,
                                32,
                                63,
                                65536,
                                1 << 30,
                                INT32_MAX,
                                INT32_MIN,
                                INT64_C(3) << 31,
                                INT64_MAX,
                                INT64_MIN};
enum { EDGE_COUNT = sizeof(edges) / sizeof(*edges), FORM_COUNT = 5 };

// Static; or 32 or 64 bits wide, with no divisor or a large one. False if the value does not fit.
static bool make_leaf(Interpreter *run, int64_t value, int form, Int *leaf) {
  int width = form % 2 ? 32 : 64;
  int64_t divisor = form > 2 ? cute_gcd(value, 3 << 29) : 1;
  *leaf = form ? interpreter_leaf(run, value, width, divisor) : cute_int(value);
  return width == 64 || value == (int32_t)value;
}

static void check_case(NamedValue name, int64_t x, int64_t y, int forms, bool checked) {
  Interpreter run;
  Algebra g = interpreter_start(&run, &arena, checked), types = {.arena = &arena};
  Int a, b;
  if (!make_leaf(&run, x, forms / FORM_COUNT, &a) || !make_leaf(&run, y, forms % FORM_COUNT, &b))
    return;
  Int result = apply(&g, name, a, b), type = apply(&types, name, a, b);
  bool narrow = b.width == 32 && cute_int_width(a) == 32;
  Wide exact = reference(name, x, y, narrow ? 32 : 64);
  bool fits = exact == (type.width == 32 ? (int32_t)exact : (int64_t)exact);
  bool agrees = !g.error == !types.error &&
                (g.error || (result.width == type.width && result.value == type.value));
  bool failed = g.error || run.failure;
  bool right = fits ? !failed && interpreter_value(&run, result) == exact : failed || !checked;
  CHECK_THAT(agrees && right, "op %d on %lld and %lld, forms %d, checked %d: %s", (int)name,
             (long long)x, (long long)y, forms, checked,
             g.error       ? g.error
             : run.failure ? run.failure
                           : "no error");
}

static void every_op_is_right_or_an_error(void *name) {
  for (int i = 0; i < EDGE_COUNT * EDGE_COUNT; i++) {
    for (int forms = 0; forms < FORM_COUNT * FORM_COUNT; forms++) {
      check_case(*(NamedValue *)name, edges[i / EDGE_COUNT], edges[i % EDGE_COUNT], forms, true);
      check_case(*(NamedValue *)name, edges[i / EDGE_COUNT], edges[i % EDGE_COUNT], forms, false);
    }
  }
}

static const char *text(Int a) {
  Algebra g = {.arena = &arena};
  return cute_tuple_text(&g, cute_tuple_leaf(&g, a));
}

static void divisors_flow(void) {
  Algebra g = {.arena = &arena};
  Int eights = {.value = 8, .width = 32}, sixes = {.value = 6, .width = 64};
  CHECK_TEXT(text(cute_int_mul(&g, eights, cute_int(0))), "0");
  CHECK_TEXT(text(cute_int_mul(&g, eights, sixes)), "?{i64 div=48}");
  CHECK_TEXT(text(cute_int_add(&g, eights, cute_int(12))), "?{div=4}");
  CHECK_TEXT(text(cute_int_div(&g, eights, cute_int(4))), "?{div=2}");
  CHECK_TEXT(text(cute_int_ceil_div(&g, eights, cute_int(2))), "?{div=4}");
  CHECK_TEXT(text(cute_int_rem(&g, eights, cute_int(4))), "0");
  CHECK_TEXT(text(cute_int_rem(&g, eights, cute_int(20))), "?{div=4}");
  CHECK_TEXT(text(cute_int_is_multiple(&g, sixes, cute_int(3))), "1");
  CHECK_TEXT(text(cute_int_bitwise(&g, INT_AND, eights, cute_int(7))), "0");
  CHECK_TEXT(text(cute_int_mul(&g, eights, cute_int(1 << 30))), "?{div=1073741824}");
  CHECK_INT(g.preconditions, 0);
  CHECK_TEXT(text(cute_int_assume_multiple(&g, eights, 4)), "?{div=8}");
  CHECK_INT(g.preconditions, 0);
  CHECK_TEXT(text(cute_int_assume_multiple(&g, eights, 6)), "?{div=24}");
  CHECK_INT(g.preconditions, 1);
  CHECK(!g.error);
}

static void messages_hold_the_numbers(void) {
  Interpreter run;
  Algebra g = interpreter_start(&run, &arena, true);
  Int large = interpreter_leaf(&run, 65536, 32, 1);
  CHECK(cute_int_mul(&g, cute_int_add(&g, large, cute_int(0)), cute_int(1)).handle == large.handle);
  CHECK_INT(run.checks, 0);
  cute_int_mul(&g, large, cute_int(32768));
  CHECK_TEXT(run.failure, "overflow: 65536 * 32768 does not fit in 32 bits");
  cute_int_div(&g, large, cute_int(0));
  cute_int_add(&g, cute_int(INT64_MAX), cute_int(1));
  CHECK_TEXT(g.error, "division by zero: ? / 0");
}

static void examples(void *unused) {
  (void)unused;
  divisors_flow();
  messages_hold_the_numbers();
}

int main(void) {
  for (NamedValue name = ADD; name < NAME_COUNT; name++) {
    CHECK(cute_arena_guard(&arena, every_op_is_right_or_an_error, &name));
    cute_arena_release(&arena);
  }
  CHECK(cute_arena_guard(&arena, examples, NULL));
  cute_arena_release(&arena);
  return check_status();
}
