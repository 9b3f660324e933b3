// Applies an operation on scalars to scalars, constants and fragments alike.
#ifndef CUTE_DIALECT_RULES_ELEMENTWISE_H
#define CUTE_DIALECT_RULES_ELEMENTWISE_H

#include "dialect/builder.h"
#include "dialect/op.h"

enum { MOST_OPERANDS = 3 };

typedef struct Elementwise Elementwise;
struct Elementwise {
  int count;
  const Value *operands[MOST_OPERANDS];
  Element inputs[MOST_OPERANDS], output;
  // Computes one result from one element of each operand.
  MlirValue (*one)(Call *call, const Elementwise *self, const MlirValue *x);
  // Optional: computes two neighbouring results at once, from x[0] and x[1] of a sole operand.
  void (*two)(Call *call, const Elementwise *self, const MlirValue *x, MlirValue *results);
  const void *data;
  bool is_arithmetic; // a GPU gives its own NaN for it, and does not move one
};

// A scalar; or, if an operand is a tensor, a new fragment of its shape. Scalars are broadcast.
const Value *cute_elementwise(Call *call, const Elementwise *operation);

// Whether the scalar is computed from constants alone, in a few steps.
bool cute_scalar_will_fold(MlirValue x);

// The element type that these operands share. A fragment decides; else a scalar; constants and
// leaves adapt. Among constants alone a float makes it f64, and integers give i32 or i64.
Element cute_common_element(Algebra *g, int count, const Value *const *operands);
// The same, but fails for the types that only store.
Element cute_arithmetic_element(Call *call, int count, const Value *const *operands);

// Whether the value is a float constant or a static leaf, and which number it then is.
bool cute_number_is_constant(const Value *value);
double cute_number_value(const Value *value);
// Two constants, of which at least one is a float.
bool cute_numbers_are_float_constants(const Value *a, const Value *b);
// Two constants that fit i1, of which at least one is a truth value; and such a one as 0 or 1.
bool cute_numbers_are_truth_constants(const Value *a, const Value *b);
Int cute_number_bit(const Value *value);
// Two leaves; or a dynamic one and an i32 or i64, which then counts as a leaf too.
bool cute_numbers_are_indices(Algebra *g, const Value *a, const Value *b);

// x[0] * x[1] + x[2]
MlirValue cute_fma_element(Builder *b, Element element, const MlirValue *x);
// As cute.add and its kin.
const Value *cute_number_binary(Call *call, IntOp op, const Value *a, const Value *b);

// One element, converted with rounding to nearest even. Floats become integers by truncation,
// saturating, with NaN as 0. Integers narrow by wrapping.
MlirValue cute_convert_element(Call *call, MlirValue x, Element from, Element to);
// A new fragment with the elements of a tensor.
const Value *cute_tensor_snapshot(Call *call, const Value *tensor);

// The rule of cute.div with `fast = true`.
void cute_return_fast_division(Call *call);

#endif
