// The checks that no rule can write, which cute-lower-checks adds before it lowers them all.
#ifndef CUTE_PASSES_CHECKS_STEPS_H
#define CUTE_PASSES_CHECKS_STEPS_H

#include "passes/rewrite.h"

// Refuses an access that surely leaves its fragment, and checks each that may.
void cute_check_fragments(Rewrite *r, Ops ops, bool kernel_checks);

// Checks what one of upstream's ops takes for granted, if anything.
void cute_check_upstream(Rewrite *r, MlirOperation op, bool kernel_checks);

// If the op launches a kernel that allocates tensor memory for pairs, checks that it has them.
void cute_check_pairs(Rewrite *r, MlirOperation op);

#endif
