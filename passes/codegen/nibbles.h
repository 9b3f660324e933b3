// Keeps loads of 4-bit elements as wide as they were written.
#ifndef CUTE_PASSES_CODEGEN_NIBBLES_H
#define CUTE_PASSES_CODEGEN_NIBBLES_H

#include "passes/codegen/unit.h"

// InstCombine turns the halves of loaded bytes into the lanes of a vector of i4, which NVPTX would
// load 16 bits at a time. This puts the unit's vectors of i4 back into 32-bit words.
void cute_unit_pack_nibbles(Unit *unit);

#endif
