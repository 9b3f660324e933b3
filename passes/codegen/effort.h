// Keeps LLVM's time in proportion to the code. Many of its passes are quadratic in the size of a
// function, so very large code goes round them. docs/limits.md says what that means for users.
#ifndef CUTE_PASSES_CODEGEN_EFFORT_H
#define CUTE_PASSES_CODEGEN_EFFORT_H

#include "passes/codegen/unit.h"

// Each pipeline is written as for `opt -passes=`, and may be NULL.
typedef struct Pipelines {
  const char *inlining;  // leaves each function whole
  const char *cleaning;  // puts fragments in registers
  const char *thorough;  // for ordinary code
  const char *brief;     // in its place for very large code: only passes that take linear time
  const char *unrolling; // between the two
  int longest_block;     // in instructions; with more, a function is very large
  bool spares_no_effort; // no function is very large
  uint64_t stack_bytes;  // unless 0: the code generator still optimises if its frames need more
} Pipelines;

// Fails if inlining all calls would make too much code: a few lines can double it many times.
void cute_unit_check_inlining(Unit *unit);

// Runs the pipelines in order. After `brief`, the unit's code generator does not optimise either.
void cute_unit_optimize_within_bounds(Unit *unit, const Pipelines *pipelines);

#endif
