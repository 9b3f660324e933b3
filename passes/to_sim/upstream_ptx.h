// The PTX that an op of a kernel stands for, as the simulator reads it: see sim/abi.h.
#ifndef CUTE_PASSES_TO_SIM_UPSTREAM_PTX_H
#define CUTE_PASSES_TO_SIM_UPSTREAM_PTX_H

#include "passes/rewrite.h"

// `op` is an nvvm op, an llvm.fence or a call of an intrinsic, with that many scalar results. An op
// that has no known PTX gives its own name, which fails the launch that reaches it.
const char *cute_sim_ptx_of(Arena *arena, MlirOperation op, int result_count);

#endif
