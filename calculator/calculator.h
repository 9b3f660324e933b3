// Evaluates expressions such as logical_divide((8,8):(1,8), 4:2).
#ifndef CUTE_CALCULATOR_CALCULATOR_H
#define CUTE_CALCULATOR_CALCULATOR_H

#include "layout/value.h"

// NULL on failure; `*fault` is then the offset in `text` of the part that failed.
const Value *cute_calculate(Algebra *g, const char *text, size_t length, size_t *fault);

#endif
