// FP8 and FP4, which a register holds as their bits: by the GPU's instructions where the target has
// them, else by integer arithmetic with the same results.
#ifndef CUTE_DIALECT_RULES_NARROW_H
#define CUTE_DIALECT_RULES_NARROW_H

#include "dialect/builder.h"
#include "dialect/op.h"

bool cute_element_is_narrow_float(Element element);
double cute_narrow_largest(Element element);
bool cute_narrow_has_instructions(const Call *call, Element element);

// Both work on `count` numbers, 1 or 2, in place.
// From f32, to nearest even, saturating. A NaN becomes all ones but the sign.
void cute_narrow_encode(Call *call, Element to, int count, MlirValue *x);
// To f16 or f32, whichever is cheaper, which this returns. Both hold every value.
Element cute_narrow_decode(Call *call, Element from, int count, MlirValue *x);

// f8E8M0FNU from the magnitude of an f32, saturating at both ends. A number between two powers of
// two goes to the greater if its 23 bits of fraction are at least `threshold`.
MlirValue cute_scale_encode(Builder *b, MlirValue x, int32_t threshold);

#endif
