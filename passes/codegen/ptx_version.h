// The PTX version that a module states. The older it is, the more drivers and toolkits take it.
#ifndef CUTE_PASSES_CODEGEN_PTX_VERSION_H
#define CUTE_PASSES_CODEGEN_PTX_VERSION_H

#include "dialect/target.h"
#include "runtime/artifact.h"

// The version, times ten, whose instructions LLVM may choose from.
int cute_ptx_version_allowed(const Target *target);

// The same PTX, stating the oldest version that has its target and all that its kernels use.
Bytes cute_ptx_state_version(Arena *arena, Bytes ptx, const Target *target,
                             const ArtifactKernel *kernels, int count);

#endif
