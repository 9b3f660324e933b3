// Replaces the ops of one stage with the code that their rules emit.
#ifndef CUTE_PASSES_EXPAND_H
#define CUTE_PASSES_EXPAND_H

#include "dialect/op.h"
#include "passes/run.h"

// The target that cute-specialize recorded for the function, or else the default.
const Target *cute_function_target(Builder *b, MlirOperation function);

// Lowers the function's ops of `stage`. Values that other ops still need are made from, and taken
// apart into, their dynamic leaves by conversions, which cute-to-base removes.
void cute_expand_function(Builder *b, MlirOperation function, Stage stage, bool kernel_checks);

#endif
