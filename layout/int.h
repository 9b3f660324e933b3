// The leaves of cute values: integers that are static or dynamic, and their arithmetic.
//
// One function serves three purposes. On static leaves it folds. On dynamic leaves it gives the
// result's width and divisor, which is type inference. With an emitter it also writes the code.
#ifndef CUTE_LAYOUT_INT_H
#define CUTE_LAYOUT_INT_H

#include "layout/arena.h"

#include <stdint.h>

// Names a run-time value for the emitter. NULL in a type.
typedef const void *Handle;

// A truth value is an Int too: static 0 or 1, or dynamic of width 1.
typedef struct Int {
  int64_t value; // static: the integer; dynamic: a positive divisor of it
  int width;     // 0 if static; else 1, 32 or 64 bits
  Handle handle;
} Int;

typedef enum IntOp {
  INT_ADD,
  INT_SUB,
  INT_MUL,
  INT_DIV,  // signed, towards zero
  INT_REM,  // signed
  INT_UDIV, // for operands that are known not to be negative
  INT_UREM,
  INT_MIN,
  INT_MAX,
  INT_AND,
  INT_OR,
  INT_XOR,
  INT_SHL,
  INT_SHR, // arithmetic
  // These give a truth value.
  INT_EQ,
  INT_NE,
  INT_LT,
  INT_LE,
  INT_ADD_FITS, // the signed result does not overflow
  INT_SUB_FITS,
  INT_MUL_FITS,
} IntOp;

enum { CHECK_NUMBERS = 4 };

// Writes the code for dynamic leaves. The operands of `binary` and `select` have equal widths.
typedef struct Emitter Emitter;
struct Emitter {
  Handle (*constant)(Emitter *self, int64_t value, int width);
  Handle (*binary)(Emitter *self, IntOp op, Handle a, Handle b);
  Handle (*select)(Emitter *self, Handle condition, Handle a, Handle b);
  // Truncates or sign-extends; a truth value extends to 0 or 1.
  Handle (*resize)(Emitter *self, Handle a, int width);
  // Ends the run unless `ok`; no later code runs then. Each {} in `message` stands for one of the
  // at most CHECK_NUMBERS 64-bit `numbers`. NULL where run-time checks are off.
  void (*check)(Emitter *self, Handle ok, const char *message, int count, const Handle *numbers);
};

// The state of one computation. Failure sticks: after the first error every function returns a
// harmless value, and the caller looks at `error` once.
typedef struct Algebra {
  Arena *arena;
  Emitter *emitter;  // NULL to compute types alone
  const char *error; // the first failure, or NULL
  // Counts the preconditions that depend on run-time values, also without an emitter. Those of leaf
  // arithmetic, such as overflow, need not count: they matter only if the result is used.
  int preconditions;
  int64_t unrolled; // the most elements for which a rule has said that it writes code one by one
} Algebra;

static inline void cute_note_unrolled(Algebra *g, int64_t elements) {
  g->unrolled = elements > g->unrolled ? elements : g->unrolled;
}

void cute_fail(Algebra *g, const char *format, ...) CUTE_PRINTF(2, 3);

// States a precondition: an error now if `ok` is statically false, a run-time check if it is
// dynamic. Each {} in `message` takes one Int argument; a static one is written into the text.
void cute_require(Algebra *g, Int ok, const char *message, ...);

static inline Int cute_int(int64_t value) { return (Int){.value = value}; }
static inline bool cute_int_is_static(Int a) { return a.width == 0; }
static inline bool cute_int_is(Int a, int64_t value) { return a.width == 0 && a.value == value; }

// The largest number known to divide `a`; 0 for a static 0, which every number divides.
int64_t cute_int_divisor(Int a);
int64_t cute_gcd(int64_t a, int64_t b);
// The bits that `a` takes at run time: its width, or for a static leaf 32 if that holds it,
// else 64.
int cute_int_width(Int a);

// A result is as wide as its widest operand, and 64 bits if a static operand needs them.
// Overflow and division by zero are errors.
Int cute_int_add(Algebra *g, Int a, Int b);
Int cute_int_sub(Algebra *g, Int a, Int b);
Int cute_int_mul(Algebra *g, Int a, Int b);
Int cute_int_div(Algebra *g, Int a, Int b); // towards zero
Int cute_int_rem(Algebra *g, Int a, Int b);
Int cute_int_ceil_div(Algebra *g, Int a, Int b); // b must be positive
// INT_ADD, INT_SUB or INT_MUL, which wraps instead. The result is dynamic.
Int cute_int_wrapping(Algebra *g, IntOp op, Int a, Int b);
// Cheaper, for a caller who knows that a >= 0 and b > 0. Nothing is checked at run time.
Int cute_int_udiv(Algebra *g, Int a, Int b);
Int cute_int_urem(Algebra *g, Int a, Int b);
Int cute_int_min(Algebra *g, Int a, Int b);
Int cute_int_max(Algebra *g, Int a, Int b);
// INT_AND, INT_OR, INT_XOR, INT_SHL or INT_SHR.
Int cute_int_bitwise(Algebra *g, IntOp op, Int a, Int b);

// INT_EQ, INT_NE, INT_LT or INT_LE.
Int cute_int_compare(Algebra *g, IntOp op, Int a, Int b);
// Whether `a` is a multiple of `b`; static where the divisors prove it.
Int cute_int_is_multiple(Algebra *g, Int a, Int b);
Int cute_bool_and(Algebra *g, Int a, Int b);
Int cute_bool_or(Algebra *g, Int a, Int b);
Int cute_bool_not(Algebra *g, Int a);
Int cute_int_select(Algebra *g, Int condition, Int a, Int b);

// `a` as a dynamic leaf of `width` bits. A number that does not fit is an error.
Int cute_int_dynamic(Algebra *g, Int a, int width);
// `a`, known from here on to be a multiple of the positive `divisor`, which is a precondition.
Int cute_int_assume_multiple(Algebra *g, Int a, int64_t divisor);

#endif
