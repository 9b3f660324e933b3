// Finds the fragments that a wgmma_fence or wgmma_wait guards, where the program names none.
#ifndef CUTE_PASSES_WGMMA_FENCES_H
#define CUTE_PASSES_WGMMA_FENCES_H

#include "passes/run.h"

// Makes them operands of those ops. The function's `gemm`s are not yet expanded.
void cute_complete_wgmma_fences(Algebra *g, MlirOperation function);

// PTX lets one fence serve many groups of products, but ptxas wants one for each, and complains
// that it had to add it. This repeats a fence that names no fragment where ptxas would.
void cute_repeat_wgmma_fences(Algebra *g, MlirOperation function);

#endif
