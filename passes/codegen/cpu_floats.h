// Makes code for the CPU compute floats as a GPU does, to the bit.
#ifndef CUTE_PASSES_CODEGEN_CPU_FLOATS_H
#define CUTE_PASSES_CODEGEN_CPU_FLOATS_H

#include "passes/codegen/unit.h"

// Before LLVM optimises, which would fold with this machine's libm: calls layout/nearest.h instead.
void cute_unit_call_nearest_functions(Unit *unit);

// After it has, so that what it folds for a GPU it also folds here: gives each result the NaN that
// a GPU gives, and rounds each fused multiply-add once.
void cute_unit_compute_as_gpu(Unit *unit);

#endif
