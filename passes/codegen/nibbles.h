// Keeps loads of 4-bit elements as wide as they were written, and their widening short.
#ifndef CUTE_PASSES_CODEGEN_NIBBLES_H
#define CUTE_PASSES_CODEGEN_NIBBLES_H

#include "passes/codegen/unit.h"

// InstCombine turns the halves of loaded bytes into the lanes of a vector of i4, which NVPTX would
// load 16 bits at a time. This puts the unit's vectors of i4 back into 32-bit words. It also
// makes one lop3 of the `and` and the `or` that put two codes into two 16-bit floats.
void cute_unit_pack_nibbles(Unit *unit);

#endif
