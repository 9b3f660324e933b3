// Floats that depend on nothing in the caller's process: not on its modes, nor on its locale.
#ifndef CUTE_LAYOUT_FLOATS_H
#define CUTE_LAYOUT_FLOATS_H

#include <fenv.h>
#include <locale.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FloatModes {
  femode_t arithmetic;
  locale_t locale;
} FloatModes;

// Makes this thread round to nearest, keep subnormals, trap on nothing and use the C locale, until
// the modes that this returns are restored. A program may have chosen others, as
// torch.set_flush_denormal does.
FloatModes cute_float_modes_reset(void);
void cute_float_modes_restore(FloatModes modes);

// As strtod in the C locale and the default modes.
double cute_float_parse(const char *text, char **end);

// These round to odd: of the two doubles around an inexact number they give the one whose last bit
// is set. Any narrower float then rounds that as it would round the number itself.
double cute_float_parse_to_odd(const char *text);
double cute_float_of_integer_to_odd(uint64_t bits, bool is_signed);
// The number is `value` plus an `error` of less than its last place.
double cute_float_to_odd(double value, double error);
// a * b + c, for operands of at most 26 significant bits.
double cute_float_fma_to_odd(double a, double b, double c);

// A GPU's arithmetic below 64 bits has one NaN, with all bits set but the sign. In f64 it passes an
// operand's NaN on, made quiet, and gives F64_INVALID if there is none.
#define F64_QUIET_NAN UINT64_C(0x7ff8000000000000)
#define F64_INVALID UINT64_C(0xfff8000000000000)

// Which of three operands has this rank, where the NaN of a higher rank wins.
static inline int f64_nan_operand(int rank, bool divides) {
  return divides ? 2 - rank : (3 - rank) % 3;
}

#endif
