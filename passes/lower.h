// The stages from upstream's dialects to the LLVM dialect. They follow those of passes/passes.h,
// and keep the same conventions.
#ifndef CUTE_PASSES_LOWER_H
#define CUTE_PASSES_LOWER_H

#include <mlir-c/IR.h>

// cute-lower-checks: adds the checks of fragments' bounds and of upstream's ops. Then it turns each
// cute_check and cf.assert into a branch to the function that reports its failure, with its
// location. Without `kernel_checks`, kernels lose theirs.
bool cute_pass_lower_checks(MlirOperation module, bool kernel_checks);

// cute-to-nvvm: leaves host code in the LLVM dialect, calling runtime/abi.h, and one gpu.module in
// the LLVM and NVVM dialects. A launch names a kernel by its rank in that module. Each kernel gets
//   cute_launch = array<i64: grid x, y, z, block x, y, z, cluster x, y, z, shared bytes>
// with -1 where its launches do not agree on a constant. A parameter that the entry may write
// through gets
//   written = array<i1: one truth value for each dynamic leaf>
// A kernel may get CUTE_MEMORIES_ATTRIBUTE too.
bool cute_pass_to_nvvm(MlirOperation module);

// cute-to-sim: replaces all in that gpu.module that only a GPU can do with calls of sim/abi.h, and
// lists their sites on it as cute_sites = [["location", "ptx"], ...]. With `check_accesses` the
// simulator also hears of each load and store, and the gpu.module gets cute_checked.
bool cute_pass_to_sim(MlirOperation module, bool check_accesses);

// cute-to-sim puts this before the name of a function of libm, if the program defines that name
// too.
#define CUTE_LIBM_PREFIX "libm."

// The last two leave their name on the module, in this attribute.
#define CUTE_STAGE_ATTRIBUTE "cute.stage"

// For each of a kernel's parameters, which of the entry's tensors and pointers it surely comes
// from, counted from 0; or else -1.
#define CUTE_MEMORIES_ATTRIBUTE "cute_memories"

enum { LAUNCH_NUMBERS = 10 };

#endif
