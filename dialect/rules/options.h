// Optional operands that choose among a few words, or switch something on.
#ifndef CUTE_DIALECT_RULES_OPTIONS_H
#define CUTE_DIALECT_RULES_OPTIONS_H

#include "dialect/op.h"

// The place of string operand `index` in `words`, which NULL ends; `fallback` if it is left out.
// Fails, listing the words, for any other string.
int cute_option_choice(Call *call, int index, const char *const *words, int fallback);
// Whether operand `index` is given and true.
bool cute_option_flag(const Call *call, int index);
// The operation that operand `index` names: add, mul, min, max, and, or, or xor.
IntOp cute_option_combiner(Call *call, int index);

#endif
