// The stages as passes with names, for cute-opt and for pass pipelines.
#ifndef CUTE_COMPILER_NAMED_PASSES_H
#define CUTE_COMPILER_NAMED_PASSES_H

#include <mlir-c/IR.h>

// Registers each stage, and cute-pipeline. Further calls do nothing.
void cute_register_passes(void);

// cute-opt's main, over those passes. `more_dialects` may be null.
int cute_opt_run(int argc, char **argv, MlirDialectRegistry more_dialects);

#endif
