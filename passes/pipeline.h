// The stages in their order. The compiler and cute-opt both run this one table.
#ifndef CUTE_PASSES_PIPELINE_H
#define CUTE_PASSES_PIPELINE_H

#include "passes/passes.h"

typedef struct PipelineOptions {
  ImportOptions import;
  SpecializeOptions specialize;
  bool kernel_checks;  // kernels keep their run-time checks
  bool check_accesses; // the simulator sees each load and store
} PipelineOptions;

typedef enum PipelineStep {
  STEP_IMPORT,
  STEP_SPECIALIZE,
  STEP_ALLOCATE_SMEM,
  STEP_EXPAND_COPIES,
  STEP_FOLD_STATIC,
  STEP_EXPAND_OPS,
  STEP_TO_BASE,
  STEP_LOWER_CHECKS,
  STEP_TO_NVVM, // the last for a GPU
  STEP_TO_SIM,
  STEP_COUNT,
} PipelineStep;

typedef struct PipelineRow {
  const char *name, *description;
} PipelineRow;

extern const PipelineRow cute_pipeline[STEP_COUNT];

// Takes "cute-to-base" or "to-base". STEP_COUNT if there is no such stage.
PipelineStep cute_pipeline_find(const char *name);
// The first stage that may have work left in `module`.
PipelineStep cute_pipeline_resume(MlirOperation module);
bool cute_pipeline_run(PipelineStep step, MlirOperation module, const PipelineOptions *options);

#endif
