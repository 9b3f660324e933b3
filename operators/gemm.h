// The GEMM family: its operators and their runs.
#ifndef CUTE_OPERATORS_GEMM_H
#define CUTE_OPERATORS_GEMM_H

#include "operators/job.h"
#include "operators/operator.h"

// A problem that fits an operator, with its workspace laid out from address 0.
typedef struct GemmRun {
  Job job;
  Problem problem;
  Matrix rooms[ROOMS];
} GemmRun;

// Each records a failure if it returns false or NULL.
bool cute_gemm_set_up(CuteOperator *op, const Problem *problem);
const Job *cute_gemm_plan(GemmRun *run, const CuteOperator *op, const CuteGemm *gemm);
// The code for the problem's epilogue.
CuteFunction *cute_gemm_build(const Job *job, bool simulated);

// As cute_catalogue_best, for GEMMs that come with one more row each time. All are remembered.
CuteOperator *cute_gemm_best_to_keep(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                     const char *target);

// The tensors of a run: one for each role, then one for each room, and last the groups' ends.
enum { ENDS = ROLES + ROOMS, GEMM_TENSORS };

// Zeroed for a tensor that is absent.
Form cute_run_form(const GemmRun *run, int index);

// The arguments of a kernel file's `gemm` that are known only at run time. It points into itself.
typedef struct GemmArguments {
  CuteArgument items[D + 4], epilogue[ROLES - C + 2], workspace[ROOMS];
  int count;
} GemmArguments;

// `tensors` holds an argument, or none, for each of a run's.
void cute_arguments_arrange(GemmArguments *arguments, const CuteOperator *op,
                            const Problem *problem, const CuteArgument *tensors);

#endif
