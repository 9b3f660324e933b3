// Evaluates expressions of the language, such as logical_divide((8,8):(1,8), 4:2), for their types.
#ifndef CUTE_CALCULATOR_CALCULATOR_H
#define CUTE_CALCULATOR_CALCULATOR_H

#include "layout/value.h"

#include <mlir-c/IR.h>

// The result lives as long as both the arena and the context. NULL on failure; `*fault` is then the
// offset in `text` of the part that failed.
const Value *cute_calculate(Algebra *g, MlirContext context, const char *text, size_t length,
                            size_t *fault);

#endif
