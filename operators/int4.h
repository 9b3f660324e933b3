// The packed format of 4-bit weights, which docs/operators.md describes.
#ifndef CUTE_OPERATORS_INT4_H
#define CUTE_OPERATORS_INT4_H

#include "operators/matrix.h"

enum { INT4_STEP = 128 }; // along K

// How many along K share a stored scale: a step repeats that of a larger group.
static inline int cute_int4_stored_group(int64_t group) {
  return (int)((group | INT4_STEP) & -(group | INT4_STEP));
}

// Fails unless the tensor called `name` can be the packed form of (K,N).
bool cute_int4_check(const Matrix *packed, const char *name, int64_t k, int64_t n, int64_t group);

#endif
