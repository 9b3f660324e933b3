// The autotuner: times operators, and keeps the fastest as the choice for a problem.
#include "operators/choices.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/timing.h"

#include <math.h>
#include <stdio.h>

typedef struct Trial {
  const Settings *settings;
  CuteOperator *op;
  CuteGemm gemm;
  void *workspace;
  size_t workspace_size;
} Trial;

static CuteStatus run_trial(void *data, void *stream) {
  Trial *t = data;
  return cute_operator_run(t->op, &t->gemm, t->workspace, t->workspace_size, stream);
}

// After a failed build: warns, unless the fault is the machine's and would meet every operator.
static bool skip(const Trial *t) {
  CuteStatus status = cute_error_status();
  if (status == CUTE_ERROR_MEMORY || status == CUTE_ERROR_DEVICE)
    return false;
  char text[ERROR_MESSAGE_SIZE];
  snprintf(text, sizeof text, "warning: tuning skips %s, which does not compile: %s",
           t->op->metadata.name, cute_error_message());
  if (t->settings->handler)
    t->settings->handler(t->settings->data, false, text);
  return true;
}

// The time is infinite if the operator does not compile.
static bool measure(Trial *t, DLDevice device, double *seconds) {
  GemmRun run;
  *seconds = INFINITY;
  if (!cute_run_plan(&run, t->op, &t->gemm))
    return false;
  if (!cute_build_find(t->op, &run.problem, !cute_device_is_gpu(device)))
    return skip(t);
  t->workspace_size = run.workspace_size;
  t->workspace = cute_device_allocate(device, t->workspace_size);
  bool ok = t->workspace && cute_time_discreetly(device, run_trial, t, seconds);
  cute_device_free(device, t->workspace);
  return ok;
}

static CuteOperator *find_fastest(Trial *trial, DLDevice device, CuteOperator *const *operators,
                                  int count, CuteTuningHandler *handler, void *data) {
  CuteOperator *best = NULL;
  double least = INFINITY, seconds = 0;
  for (int i = 0; i < count; i++) {
    trial->op = operators[i];
    if (!measure(trial, device, &seconds))
      return NULL;
    if (handler && !handler(data, i + 1, count, trial->op, seconds)) {
      cute_error_set(CUTE_ERROR_RUN, "tuning was stopped after %d of %d operators", i + 1, count);
      return NULL;
    }
    if (seconds < least) {
      least = seconds;
      best = trial->op;
    }
  }
  if (!best)
    cute_error_prefix("no operator to tune compiles");
  return best;
}

CuteOperator *cute_catalogue_tune(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                  CuteOperator *const *operators, int count,
                                  CuteTuningHandler *handler, void *data) {
  enum { SLACK = 256 };
  Problem problem;
  if (!cute_operators_require(catalogue, "catalogue") || !cute_problem_read(&problem, gemm) ||
      !(count > 0 || CUTE_REFUSE("there is no operator to tune")))
    return NULL;
  // The trials write to a twin of d, with the same strides and alignment.
  int64_t begin, end;
  cute_matrix_span(&problem.operands[D], &begin, &end);
  DLTensor twin = *gemm->d;
  twin.data = cute_device_allocate(problem.device, (size_t)(end - begin) + SLACK);
  twin.byte_offset =
      ((uintptr_t)problem.operands[D].data + (uint64_t)begin) % SLACK - (uint64_t)begin;
  Trial trial = {.settings = &catalogue->settings, .gemm = *gemm};
  trial.gemm.d = &twin;
  CuteOperator *best =
      twin.data ? find_fastest(&trial, problem.device, operators, count, handler, data) : NULL;
  cute_device_free(problem.device, twin.data);
  if (!best)
    return NULL;
  Question question = cute_question_make(&problem, best->target);
  return cute_choice_keep(catalogue, &question, best->entry->variant.name) ? best : NULL;
}
