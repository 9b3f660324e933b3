// The thread's floating-point modes, decimal text, and rounding to odd.
#include "layout/floats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

FloatModes cute_float_modes_reset(void) {
  // The C locale is built in, so making it allocates nothing and cannot fail.
  FloatModes modes = {.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0))};
  fegetmode(&modes.arithmetic);
  fesetmode(FE_DFL_MODE);
  return modes;
}

void cute_float_modes_restore(FloatModes modes) {
  fesetmode(&modes.arithmetic);
  freelocale(uselocale(modes.locale));
}

static double parse_rounded(const char *text, char **end, int rounding) {
  FloatModes modes = cute_float_modes_reset();
  fesetround(rounding);
  double value = strtod(text, end);
  cute_float_modes_restore(modes);
  return value;
}

double cute_float_parse(const char *text, char **end) {
  return parse_rounded(text, end, FE_TONEAREST);
}

static bool is_odd(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits & 1;
}

double cute_float_parse_to_odd(const char *text) {
  double below = parse_rounded(text, NULL, FE_DOWNWARD);
  return is_odd(below) ? below : parse_rounded(text, NULL, FE_UPWARD);
}

double cute_float_of_integer_to_odd(uint64_t bits, bool is_signed) {
  bool negative = is_signed && (int64_t)bits < 0;
  uint64_t magnitude = negative ? -bits : bits;
  uint64_t last_place = magnitude >> 53 ? UINT64_C(1) << (11 - __builtin_clzll(magnitude)) : 1;
  if (magnitude % last_place)
    magnitude = (magnitude - magnitude % last_place) | last_place;
  return negative ? -(double)magnitude : (double)magnitude;
}

double cute_float_to_odd(double value, double error) {
  if (error == 0 || isnan(error) || !isfinite(value) || is_odd(value))
    return value;
  return nextafter(value, error > 0 ? INFINITY : -INFINITY);
}

// The product is exact, and Knuth's two-sum gives the error of the sum.
double cute_float_fma_to_odd(double a, double b, double c) {
  double product = a * b, sum = product + c, part = sum - product;
  return cute_float_to_odd(sum, (product - (sum - part)) + (c - part));
}
