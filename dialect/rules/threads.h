// Special registers, and what is known of the launch.
#ifndef CUTE_DIALECT_RULES_THREADS_H
#define CUTE_DIALECT_RULES_THREADS_H

#include "dialect/op.h"

// A register such as "laneid" or "tid.x", as a leaf of `width` bits.
Int cute_special_register(Call *call, const char *name, int width);
// The optional operand `index`, which is 0, 1 or 2.
int cute_axis(Call *call, int index);
// The rule of an op that reads a register with three axes, of which operand 0 picks one.
void cute_return_register(Call *call, const char *name, int width);
// The threads of the kernel's blocks; 0 if that is not known, as always without a builder.
int64_t cute_block_threads(const Call *call);
// The precondition that the block has the threads that `user`, such as "the MMA", works with. Host
// code has no block, and passes.
void cute_require_threads(Call *call, const char *user, int64_t needed, bool whole_warps);

#endif
