// The table of stages.
#include "passes/pipeline.h"

#include "dialect/version.h"
#include "passes/lower.h"
#include "passes/walk.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

const PipelineRow cute_pipeline[STEP_COUNT] = {
    [STEP_IMPORT] = {"cute-import", "Read the files that cute.import names"},
    [STEP_SPECIALIZE] = {"cute-specialize", "Bind the entry's arguments, and type generic code"},
    [STEP_ALLOCATE_SMEM] = {"cute-allocate-smem", "Place shared allocations, and size launches"},
    [STEP_EXPAND_COPIES] = {"cute-expand-copies", "Turn copies and MMAs into instructions"},
    [STEP_FOLD_STATIC] = {"cute-fold-static", "Replace ops whose result is static"},
    [STEP_EXPAND_OPS] = {"cute-expand-ops", "Turn cute ops into arithmetic on dynamic leaves"},
    [STEP_TO_BASE] = {"cute-to-base", "Split cute values into their dynamic leaves"},
    [STEP_LOWER_CHECKS] = {"cute-lower-checks", "Turn checks into branches that report a failure"},
    [STEP_TO_NVVM] = {"cute-to-nvvm", "Convert host code and kernels to the LLVM dialect"},
    [STEP_TO_SIM] = {"cute-to-sim", "Replace GPU instructions with calls of the simulator"},
};

PipelineStep cute_pipeline_find(const char *name) {
  PipelineStep step = 0;
  while (step < STEP_COUNT && strcmp(name, cute_pipeline[step].name) != 0 &&
         strcmp(name, cute_pipeline[step].name + strlen("cute-")) != 0)
    step++;
  return step;
}

PipelineStep cute_pipeline_resume(MlirOperation module) {
  MlirAttribute stage = cute_op_attribute(module, CUTE_STAGE_ATTRIBUTE);
  for (PipelineStep step = 0; stage.ptr && mlirAttributeIsAString(stage) && step < STEP_COUNT;
       step++)
    if (mlirStringRefEqual(mlirStringAttrGetValue(stage),
                           mlirStringRefCreateFromCString(cute_pipeline[step].name)))
      return step + 1;
  return STEP_IMPORT;
}

static bool run_step(PipelineStep step, MlirOperation module, const PipelineOptions *options) {
  switch (step) {
  case STEP_IMPORT: return cute_pass_import(module, &options->import);
  case STEP_SPECIALIZE: return cute_pass_specialize(module, &options->specialize);
  case STEP_ALLOCATE_SMEM: return cute_pass_allocate_smem(module);
  case STEP_EXPAND_COPIES: return cute_pass_expand_copies(module, options->kernel_checks);
  case STEP_FOLD_STATIC: return cute_pass_fold_static(module);
  case STEP_EXPAND_OPS: return cute_pass_expand_ops(module, options->kernel_checks);
  case STEP_TO_BASE: return cute_pass_to_base(module);
  case STEP_LOWER_CHECKS: return cute_pass_lower_checks(module, options->kernel_checks);
  case STEP_TO_NVVM: return cute_pass_to_nvvm(module);
  case STEP_TO_SIM: return cute_pass_to_sim(module, options->check_accesses);
  default: return false;
  }
}

bool cute_pipeline_run(PipelineStep step, MlirOperation module, const PipelineOptions *options) {
  if (!run_step(step, module, options))
    return false;
  // Upstream's own IR may join the stages after the first of these.
  if (step == STEP_SPECIALIZE || step == STEP_LOWER_CHECKS || step == STEP_TO_NVVM)
    cute_module_stamp_version(module);
  return true;
}
