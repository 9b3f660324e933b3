// Which values of a function may depend on a register that nothing has written.
#ifndef CUTE_PASSES_TO_SIM_TAINT_H
#define CUTE_PASSES_TO_SIM_TAINT_H

#include "passes/to_sim/steps.h"

// Maps each such value, and each Variable that one is loaded from, to a load or a shuffle that it
// may stem from.
Map cute_find_tainted(Simulation *s, const Body *body);

// Whether the op is a shuffle of its operand 0 whose name holds `mode`.
bool cute_is_shuffle(Arena *arena, MlirOperation op, const char *mode);
// Whether its result counts as unwritten if it does, instead of being a finding at once.
bool cute_may_read_missing_lane(Arena *arena, MlirOperation op);

// False for structs and arrays, which count as written.
bool cute_can_shadow(MlirValue value);
// Whether the op is the store by which a fragment that a branch or a loop makes starts undefined.
bool cute_forgets_contents(MlirOperation op);
// The operand that an instruction hands on unchanged as the op's result, which is that of an inline
// assembly or a member of it; null if there is none.
MlirValue cute_passed_through(Arena *arena, MlirOperation op);
// Whether the op's result is a function of its own thread's operands.
bool cute_computes_value(Arena *arena, MlirOperation op);

#endif
