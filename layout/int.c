// Arithmetic on leaves. What folds depends on types alone, never on handles, so that a result has
// the same type with and without an emitter.
#include "layout/int.h"

#include <inttypes.h>
#include <string.h>

// ---- Failure

void cute_fail(Algebra *g, const char *format, ...) {
  if (g->error)
    return;
  va_list arguments;
  va_start(arguments, format);
  g->error = cute_arena_vformat(g->arena, format, arguments);
  va_end(arguments);
}

static bool emits(const Algebra *g) { return g->emitter && !g->error; }
static bool checks(const Algebra *g) { return emits(g) && g->emitter->check; }

static Handle handle_of(Algebra *g, Int a, int width) {
  if (cute_int_is_static(a))
    return g->emitter->constant(g->emitter, a.value, width);
  return a.width == width ? a.handle : g->emitter->resize(g->emitter, a.handle, width);
}

void cute_require(Algebra *g, Int ok, const char *message, ...) {
  bool broken = cute_int_is(ok, 0);
  g->preconditions += !cute_int_is_static(ok);
  if (g->error || (!broken && (cute_int_is_static(ok) || !checks(g))))
    return;
  Handle numbers[CHECK_NUMBERS];
  int count = 0;
  const char *text = "";
  va_list arguments;
  va_start(arguments, message);
  for (const char *hole; (hole = strstr(message, "{}")); message = hole + 2) {
    Int number = va_arg(arguments, Int);
    const char *shown = "?";
    if (cute_int_is_static(number)) {
      shown = cute_arena_format(g->arena, "%" PRId64, number.value);
    } else if (!broken && count < CHECK_NUMBERS) {
      numbers[count++] = handle_of(g, number, 64);
      shown = "{}";
    }
    text = cute_arena_format(g->arena, "%s%.*s%s", text, (int)(hole - message), message, shown);
  }
  va_end(arguments);
  text = cute_arena_format(g->arena, "%s%s", text, message);
  if (broken)
    g->error = text;
  else
    g->emitter->check(g->emitter, ok.handle, text, count, numbers);
}

// ---- Widths and divisors

static const int64_t largest_power = INT64_C(1) << 62;

static int64_t magnitude(int64_t a) {
  if (a == INT64_MIN)
    return largest_power;
  return a < 0 ? -a : a;
}

int64_t cute_int_divisor(Int a) { return magnitude(a.value); }

int64_t cute_gcd(int64_t a, int64_t b) {
  a = magnitude(a);
  b = magnitude(b);
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

int cute_int_width(Int a) {
  if (!cute_int_is_static(a))
    return a.width;
  return a.value >= INT32_MIN && a.value <= INT32_MAX ? 32 : 64;
}

static int common_width(Int a, Int b) {
  return cute_int_width(a) == 64 || cute_int_width(b) == 64 ? 64 : 32;
}

static int64_t common_divisor(Int a, Int b) { return cute_gcd(a.value, b.value); }
static int64_t power_of_two_in(Int a) { return cute_int_divisor(a) & -cute_int_divisor(a); }

// a * b; or, where that does not fit `width` bits, a divisor of it that does.
static int64_t divisor_product(int64_t a, int64_t b, int width) {
  int64_t limit = width == 64 ? INT64_MAX : INT32_MAX;
  if (a <= limit / b)
    return a * b;
  int64_t kept = a & -a;
  for (; b % 2 == 0 && kept <= limit / 2; b /= 2)
    kept *= 2;
  return kept;
}

// A divisor of a / b, if the division is known to be exact; else 0.
static int64_t exact_quotient(Int a, Int b) {
  if (!cute_int_is_static(b) || b.value == 0 || b.value == INT64_MIN)
    return 0;
  return cute_int_divisor(a) % b.value == 0 ? cute_int_divisor(a) / magnitude(b.value) : 0;
}

// ---- Code

static bool both_static(Int a, Int b) { return cute_int_is_static(a) && cute_int_is_static(b); }

static Handle emit(Algebra *g, IntOp op, Int a, Int b, int width) {
  if (!emits(g))
    return NULL;
  Handle left = handle_of(g, a, width);
  Handle right = handle_of(g, b, width);
  return g->emitter->binary(g->emitter, op, left, right);
}

static Int number(Algebra *g, IntOp op, Int a, Int b, int64_t divisor) {
  int width = common_width(a, b);
  return (Int){divisor, width, emit(g, op, a, b, width)};
}

static Int truth(Algebra *g, IntOp op, Int a, Int b) {
  return (Int){1, 1, emit(g, op, a, b, common_width(a, b))};
}

// An operand that is the result: a truth value must become a number first.
static Int unchanged(Algebra *g, Int a) { return a.width == 1 ? cute_int_dynamic(g, a, 32) : a; }

static void require_no_overflow(Algebra *g, Int fits, Int a, const char *symbol, Int b, int width) {
  const char *message =
      cute_arena_format(g->arena, "overflow: {} %s {} does not fit in %d bits", symbol, width);
  cute_require(g, fits, message, a, b);
}

static Int overflowed(Algebra *g, Int a, const char *symbol, Int b) {
  require_no_overflow(g, cute_int(false), a, symbol, b, 64);
  return cute_int(1);
}

static void check_overflow(Algebra *g, IntOp fits, Int a, const char *symbol, Int b) {
  if (checks(g))
    require_no_overflow(g, truth(g, fits, a, b), a, symbol, b, common_width(a, b));
}

// ---- Arithmetic

Int cute_int_add(Algebra *g, Int a, Int b) {
  int64_t sum;
  if (both_static(a, b))
    return __builtin_add_overflow(a.value, b.value, &sum) ? overflowed(g, a, "+", b)
                                                          : cute_int(sum);
  if (cute_int_is(a, 0) || cute_int_is(b, 0))
    return unchanged(g, cute_int_is(a, 0) ? b : a);
  check_overflow(g, INT_ADD_FITS, a, "+", b);
  return number(g, INT_ADD, a, b, common_divisor(a, b));
}

Int cute_int_sub(Algebra *g, Int a, Int b) {
  int64_t difference;
  if (both_static(a, b))
    return __builtin_sub_overflow(a.value, b.value, &difference) ? overflowed(g, a, "-", b)
                                                                 : cute_int(difference);
  if (cute_int_is(b, 0))
    return unchanged(g, a);
  check_overflow(g, INT_SUB_FITS, a, "-", b);
  return number(g, INT_SUB, a, b, common_divisor(a, b));
}

Int cute_int_mul(Algebra *g, Int a, Int b) {
  int64_t product;
  if (both_static(a, b))
    return __builtin_mul_overflow(a.value, b.value, &product) ? overflowed(g, a, "*", b)
                                                              : cute_int(product);
  if (cute_int_is(a, 0) || cute_int_is(b, 0))
    return cute_int(0);
  if (cute_int_is(a, 1) || cute_int_is(b, 1))
    return unchanged(g, cute_int_is(a, 1) ? b : a);
  check_overflow(g, INT_MUL_FITS, a, "*", b);
  int64_t divisor = divisor_product(cute_int_divisor(a), cute_int_divisor(b), common_width(a, b));
  return number(g, INT_MUL, a, b, divisor);
}

// The dynamic `b`, or 1 where dividing by it is undefined: unchecked code must stay defined too.
static Int one_where(Algebra *g, Int undefined, Int b) {
  b = unchanged(g, b);
  b.handle = cute_int_select(g, undefined, cute_int(1), b).handle;
  return b;
}

static Int nonzero_divisor(Algebra *g, Int a, const char *message, Int b) {
  if (cute_int_is_static(b) || checks(g))
    cute_require(g, cute_int_compare(g, INT_NE, b, cute_int(0)), message, a);
  else
    b = one_where(g, cute_int_compare(g, INT_EQ, b, cute_int(0)), b);
  return g->error ? cute_int(1) : b;
}

// a / b towards zero, where that is defined and b is no static -1.
static Int quotient(Algebra *g, IntOp op, Int a, Int b) {
  if (both_static(a, b))
    return cute_int(a.value / b.value);
  if (cute_int_is(a, 0) || cute_int_is(b, 1))
    return unchanged(g, a);
  int64_t exact = exact_quotient(a, b);
  if (exact && b.value == power_of_two_in(b))
    return number(g, INT_SHR, a, cute_int(__builtin_ctzll((uint64_t)b.value)), exact);
  return number(g, op, a, b, exact ? exact : 1);
}

static Int modulus(Algebra *g, IntOp op, Int a, Int b) {
  if (cute_int_is(a, 0) || exact_quotient(a, b))
    return cute_int(0);
  if (both_static(a, b))
    return cute_int(a.value % b.value);
  return number(g, op, a, b, common_divisor(a, b));
}

Int cute_int_wrapping(Algebra *g, IntOp op, Int a, Int b) {
  int width = common_width(a, b);
  int64_t most = INT64_C(1) << (width - 2);
  int64_t x = a.value && power_of_two_in(a) < most ? power_of_two_in(a) : most;
  int64_t y = b.value && power_of_two_in(b) < most ? power_of_two_in(b) : most;
  return number(g, op, a, b, op == INT_MUL ? divisor_product(x, y, width) : cute_gcd(x, y));
}

Int cute_int_div(Algebra *g, Int a, Int b) {
  b = nonzero_divisor(g, a, "division by zero: {} / 0", b);
  if (cute_int_is(b, -1))
    return cute_int_sub(g, cute_int(0), a);
  int width = common_width(a, b);
  if (emits(g) && !cute_int_is_static(b)) {
    Int least = cute_int_compare(g, INT_EQ, a, cute_int(width == 64 ? INT64_MIN : INT32_MIN));
    Int overflows = cute_int_is(least, false)
                        ? least
                        : cute_bool_and(g, least, cute_int_compare(g, INT_EQ, b, cute_int(-1)));
    if (checks(g))
      require_no_overflow(g, cute_bool_not(g, overflows), a, "/", b, width);
    else
      b = one_where(g, overflows, b);
  }
  return quotient(g, INT_DIV, a, b);
}

Int cute_int_rem(Algebra *g, Int a, Int b) {
  b = nonzero_divisor(g, a, "division by zero: {} % 0", b);
  // The least integer % -1 traps on a CPU, and % 1 gives the same.
  if (!cute_int_is_static(b))
    b = one_where(g, cute_int_compare(g, INT_EQ, b, cute_int(-1)), b);
  return modulus(g, INT_REM, a, b);
}

static bool has_unsigned_operands(Algebra *g, Int a, Int b) {
  bool broken = a.value < 0 || b.value <= 0;
  cute_require(g, cute_int(!broken),
               "cannot divide {} by {}: the first must not be negative, and the second must be "
               "positive",
               a, b);
  return !broken;
}

Int cute_int_udiv(Algebra *g, Int a, Int b) {
  return has_unsigned_operands(g, a, b) ? quotient(g, INT_UDIV, a, b) : cute_int(1);
}

Int cute_int_urem(Algebra *g, Int a, Int b) {
  return has_unsigned_operands(g, a, b) ? modulus(g, INT_UREM, a, b) : cute_int(0);
}

Int cute_int_ceil_div(Algebra *g, Int a, Int b) {
  if (cute_int_is_static(b) || checks(g))
    cute_require(g, cute_int_compare(g, INT_LT, cute_int(0), b),
                 "cannot divide {} by {}, rounding up: the divisor must be positive", a, b);
  else
    b = one_where(g, cute_int_compare(g, INT_LE, b, cute_int(0)), b);
  if (g->error)
    return cute_int(1);
  if (exact_quotient(a, b))
    return quotient(g, INT_DIV, a, b);
  if (both_static(a, b))
    return cute_int(a.value / b.value + (a.value % b.value > 0));
  // (a - 1) / b + 1 for a positive a, else a / b. Neither step can overflow.
  Int positive = cute_int_compare(g, INT_LT, cute_int(0), a);
  Int less = cute_int_is_static(a) ? cute_int(a.value - positive.value)
                                   : number(g, INT_SUB, a, positive, 1);
  Int whole = number(g, INT_DIV, less, b, 1);
  return number(g, INT_ADD, whole, positive, 1);
}

Int cute_int_min(Algebra *g, Int a, Int b) {
  if (both_static(a, b))
    return a.value < b.value ? a : b;
  return number(g, INT_MIN, a, b, common_divisor(a, b));
}

Int cute_int_max(Algebra *g, Int a, Int b) {
  if (both_static(a, b))
    return a.value > b.value ? a : b;
  return number(g, INT_MAX, a, b, common_divisor(a, b));
}

// ---- Bits

static Int shift(Algebra *g, IntOp op, Int a, Int count) {
  int width = cute_int_is_static(count) ? 64 : common_width(a, count);
  if (cute_int_is_static(count) || checks(g)) {
    Int not_negative = cute_int_compare(g, INT_LE, cute_int(0), count);
    Int in_width = cute_int_compare(g, INT_LT, count, cute_int(width));
    cute_require(g, cute_bool_and(g, not_negative, in_width),
                 "cannot shift {} by {} bits: the count must be from 0 to {}", a, count,
                 cute_int(width - 1));
  } else {
    count = number(g, INT_AND, count, cute_int(width - 1), 1);
  }
  if (g->error || cute_int_is(a, 0))
    return cute_int(0);
  if (!cute_int_is_static(count)) {
    Int result = number(g, op, a, count, op == INT_SHL ? cute_int_divisor(a) : 1);
    if (op == INT_SHL && checks(g)) {
      Int back = number(g, INT_SHR, result, count, 1);
      require_no_overflow(g, truth(g, INT_EQ, back, a), a, "<<", count, width);
    }
    return result;
  }
  if (op == INT_SHL) {
    if (count.value == 63)
      return cute_int_mul(g, cute_int_mul(g, a, cute_int(largest_power)), cute_int(2));
    return cute_int_mul(g, a, cute_int(INT64_C(1) << count.value));
  }
  if (cute_int_is_static(a))
    return cute_int(a.value >> count.value);
  if (count.value == 0)
    return unchanged(g, a);
  int64_t bits = a.width == 64 || count.value < 32 ? count.value : 31;
  bool exact = power_of_two_in(a) >> bits != 0;
  return number(g, INT_SHR, a, cute_int(bits), exact ? a.value >> bits : 1);
}

Int cute_int_bitwise(Algebra *g, IntOp op, Int a, Int b) {
  if (op == INT_SHL || op == INT_SHR)
    return shift(g, op, a, b);
  if (both_static(a, b)) {
    if (op == INT_AND)
      return cute_int(a.value & b.value);
    return cute_int(op == INT_OR ? a.value | b.value : a.value ^ b.value);
  }
  if (cute_int_is_static(a))
    return cute_int_bitwise(g, op, b, a);
  int64_t low_a = power_of_two_in(a), low_b = power_of_two_in(b);
  if (op != INT_AND)
    return cute_int_is(b, 0) ? unchanged(g, a) : number(g, op, a, b, cute_gcd(low_a, low_b));
  if (cute_int_is_static(b) && b.value >= 0 && b.value < low_a)
    return cute_int(0);
  return number(g, op, a, b, low_a > low_b ? low_a : low_b);
}

// ---- Truth values

// Whether one is a static number that the other's divisor rules out.
static bool never_equal(Int a, Int b) {
  if (cute_int_is_static(a))
    return a.value % b.value != 0;
  return cute_int_is_static(b) && b.value % a.value != 0;
}

Int cute_int_compare(Algebra *g, IntOp op, Int a, Int b) {
  if (both_static(a, b)) {
    switch (op) {
    case INT_EQ: return cute_int(a.value == b.value);
    case INT_NE: return cute_int(a.value != b.value);
    case INT_LT: return cute_int(a.value < b.value);
    default: return cute_int(a.value <= b.value);
    }
  }
  if ((op == INT_EQ || op == INT_NE) && never_equal(a, b))
    return cute_int(op == INT_NE);
  return truth(g, op, a, b);
}

// Only 0 is a multiple of 0.
Int cute_int_is_multiple(Algebra *g, Int a, Int b) {
  if (cute_int_is(a, 0) || cute_int_is(b, 0))
    return cute_int_compare(g, INT_EQ, a, cute_int(0));
  if (cute_int_is_static(b))
    return cute_int_compare(g, INT_EQ, modulus(g, INT_REM, a, b), cute_int(0));
  if (never_equal(a, b))
    return cute_int(false);
  Int zero = truth(g, INT_EQ, b, cute_int(0));
  Int traps = cute_bool_or(g, zero, cute_int_compare(g, INT_EQ, b, cute_int(-1)));
  Int rest = modulus(g, INT_REM, a, one_where(g, traps, b));
  return cute_int_compare(g, INT_EQ, cute_int_select(g, zero, a, rest), cute_int(0));
}

static Int logical(Algebra *g, IntOp op, Int a, Int b) { return (Int){1, 1, emit(g, op, a, b, 1)}; }

Int cute_bool_and(Algebra *g, Int a, Int b) {
  if (cute_int_is_static(a))
    return a.value ? b : a;
  if (cute_int_is_static(b))
    return b.value ? a : b;
  return logical(g, INT_AND, a, b);
}

Int cute_bool_or(Algebra *g, Int a, Int b) {
  if (cute_int_is_static(a))
    return a.value ? a : b;
  if (cute_int_is_static(b))
    return b.value ? b : a;
  return logical(g, INT_OR, a, b);
}

Int cute_bool_not(Algebra *g, Int a) {
  return cute_int_is_static(a) ? cute_int(!a.value) : logical(g, INT_XOR, a, cute_int(1));
}

static bool is_truth(Int a) { return a.width == 1 || cute_int_is(a, 0) || cute_int_is(a, 1); }

Int cute_int_select(Algebra *g, Int condition, Int a, Int b) {
  if (cute_int_is_static(condition))
    return condition.value ? a : b;
  if (both_static(a, b) && a.value == b.value)
    return a;
  bool truths = !both_static(a, b) && is_truth(a) && is_truth(b);
  Int result = {common_divisor(a, b), truths ? 1 : common_width(a, b), NULL};
  if (emits(g)) {
    Handle if_true = handle_of(g, a, result.width);
    Handle if_false = handle_of(g, b, result.width);
    result.handle = g->emitter->select(g->emitter, condition.handle, if_true, if_false);
  }
  return result;
}

// ---- Conversion

Int cute_int_dynamic(Algebra *g, Int a, int width) {
  if (a.width == width)
    return a;
  Int result = {cute_int_is(a, 0) ? 1 : cute_int_divisor(a), width, NULL};
  if (width < 64 && result.value > INT32_MAX)
    result.value = cute_gcd(result.value, INT64_C(1) << 30);
  if (emits(g))
    result.handle = handle_of(g, a, width);
  const char *message = "overflow: {} does not fit in {} bits";
  if (cute_int_is_static(a)) {
    bool fits = width == 1 ? is_truth(a) : cute_int_width(a) <= width;
    cute_require(g, cute_int(fits), message, a, cute_int(width));
  } else if (a.width > width && checks(g)) {
    cute_require(g, truth(g, INT_EQ, result, a), message, a, cute_int(width));
  }
  return result;
}

Int cute_int_assume_multiple(Algebra *g, Int a, int64_t divisor) {
  cute_require(g, cute_int_is_multiple(g, a, cute_int(divisor)), "{} is not a multiple of {}", a,
               cute_int(divisor));
  if (cute_int_is_static(a))
    return a;
  if (a.width < 64 && divisor > INT32_MAX)
    divisor = cute_gcd(divisor, INT64_C(1) << 30);
  a.value = divisor_product(divisor, a.value / cute_gcd(a.value, divisor), a.width);
  return a;
}
