// Loops whose counters index fragments.
#ifndef CUTE_DIALECT_RULES_UNROLLING_H
#define CUTE_DIALECT_RULES_UNROLLING_H

#include "dialect/builder.h"
#include "dialect/op.h"

// If the dynamic `index` follows from constants and from the counters of short loops with constant
// bounds, marks those loops to be unrolled whole. Returns whether it does.
bool cute_unroll_for_index(Builder *b, Int index);

#endif
