#ifndef CUTE_PASSES_SINK_DIVISIONS_H
#define CUTE_PASSES_SINK_DIVISIONS_H

#include "passes/walk.h"

// A division by a run-time number, and what is computed from it, moves into the one branch of an
// scf.if that uses the result. Its divisor may then be 0 wherever that branch is not taken.
void cute_sink_divisions(Arena *arena, MlirOperation function);

#endif
