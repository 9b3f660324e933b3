// From the LLVM dialect to machine code. Failure sticks in `g`, whose arena holds the results.
//
// `kernels` come with their symbols, and get the layout of their parameters. `unit` is zeroed
// scratch space, which the caller closes in any case.
#ifndef CUTE_PASSES_CODEGEN_CODEGEN_H
#define CUTE_PASSES_CODEGEN_CODEGEN_H

#include "dialect/target.h"
#include "passes/codegen/unit.h"

typedef struct KernelList {
  MlirOperation module; // the gpu.module; null if there are no kernels
  int count;
  ArtifactKernel *kernels;
} KernelList;

// Makes the locations of the kernels in a builtin.module show in their PTX.
bool cute_attach_line_info(MlirOperation module);

// The PTX of what cute-to-nvvm left.
Bytes cute_codegen_ptx(Algebra *g, Unit *unit, const Target *target, const KernelList *list);

typedef struct NativeCode {
  MlirOperation module;
  const char *entry, *symbol;
  const KernelList *simulated; // what cute-to-sim left; NULL if the kernels run on a GPU
} NativeCode;

// A position-independent object file, for every CPU of this architecture, that exports only
// `symbol`, a Code of runtime/abi.h.
Bytes cute_codegen_native(Algebra *g, Unit *unit, const NativeCode *code);

#endif
