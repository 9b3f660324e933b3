// The parts of a compile that work on an MLIR module.
#ifndef CUTE_COMPILER_MODULE_H
#define CUTE_COMPILER_MODULE_H

#include "compiler/request.h"
#include "dialect/target.h"
#include "layout/int.h"
#include "passes/codegen/ptxas.h"

#include <mlir-c/IR.h>

// With the dialects registered, and without threads.
MlirContext cute_context_create(void);

// Describes a module that has passed all stages, and generates its code. `ptxas` may have been
// started early, and the caller closes it.
bool cute_generate_artifact(const CompileRequest *request, MlirOperation module,
                            const Target *target, PtxasRun *ptxas, Artifact *artifact);

// The target that was asked for, or else the module's own, or else the default. NULL on failure.
const Target *cute_choose_target(Algebra *g, MlirOperation module, const char *asked,
                                 const char *default_name);

// `directories`, and then the installed library. Updates `*count`.
const char *const *cute_import_path(Arena *arena, int *count, const char *const *directories);

#endif
