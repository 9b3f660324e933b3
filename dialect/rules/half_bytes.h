// Widens fragments of 4-bit numbers by their bit patterns, where a GPU has no fast instruction.
#ifndef CUTE_DIALECT_RULES_HALF_BYTES_H
#define CUTE_DIALECT_RULES_HALF_BYTES_H

#include "dialect/builder.h"
#include "dialect/op.h"

// A new fragment with the same numbers: of bf16 if that is `wanted`, and else of f16. It is `x`
// itself unless a kernel converts a tensor of such numbers to a float of 16 bits or more.
const Value *cute_half_bytes_widen(Call *call, const Value *x, Element wanted);

#endif
