// The autotuner: times operators, and keeps the fastest as the choice for a problem.
#include "operators/tuning.h"

#include "operators/choices.h"
#include "operators/operand.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/tensor.h"
#include "runtime/timing.h"

#include <math.h>
#include <stdio.h>

typedef struct Trial {
  const Job *job;
  void *workspace;
} Trial;

static CuteStatus run_trial(void *data, void *stream) {
  const Trial *t = data;
  return cute_job_run(t->job, t->workspace, t->job->workspace_size, stream);
}

// After a failed build: warns, unless the fault is the machine's and would meet every operator.
static bool skip(const CuteOperator *op) {
  CuteStatus status = cute_error_status();
  if (status == CUTE_ERROR_MEMORY || status == CUTE_ERROR_DEVICE)
    return false;
  char text[ERROR_MESSAGE_SIZE];
  snprintf(text, sizeof text, "warning: tuning skips %s, which does not compile: %s",
           op->metadata.name, cute_error_message());
  if (op->settings->handler)
    op->settings->handler(op->settings->data, false, text);
  return true;
}

// The time is infinite if the operator does not compile.
static bool measure(const Job *job, double *seconds) {
  *seconds = INFINITY;
  if (!job || !job->steps->check_memory(job, NULL))
    return false;
  if (!job->steps->build(job, !cute_device_is_gpu(job->device)))
    return skip(job->op);
  Trial trial = {job, cute_device_allocate(job->device, job->workspace_size)};
  bool ok = trial.workspace && cute_time_discreetly(job->device, run_trial, &trial, seconds);
  cute_device_free(job->device, trial.workspace);
  return ok;
}

static CuteOperator *find_fastest(const Tuning *tuning, CuteOperator *const *operators, int count,
                                  CuteTuningHandler *handler, void *data) {
  CuteOperator *best = NULL;
  double least = INFINITY, seconds = 0;
  for (int i = 0; i < count; i++) {
    if (!measure(tuning->plan(tuning->data, operators[i]), &seconds))
      return NULL;
    if (handler && !handler(data, i + 1, count, operators[i], seconds)) {
      cute_error_set(CUTE_ERROR_RUN, "tuning was stopped after %d of %d operators", i + 1, count);
      return NULL;
    }
    if (seconds < least) {
      least = seconds;
      best = operators[i];
    }
  }
  if (!best)
    cute_error_prefix("no operator to tune compiles");
  return best;
}

// New memory for a tensor with the same strides and alignment.
static bool make_twin(const DLTensor *tensor, DLTensor *twin) {
  enum { SLACK = 256 };
  int64_t shape[CUTE_MAX_RANK], stride[CUTE_MAX_RANK], bytes = tensor->dtype.bits / 8;
  int64_t begin = 0, end = bytes;
  if (!cute_operand_read(tensor, "an output", shape, stride))
    return false;
  for (int mode = 0; mode < tensor->ndim; mode++)
    *(stride[mode] < 0 ? &begin : &end) +=
        shape[mode] ? (shape[mode] - 1) * stride[mode] * bytes : 0;
  *twin = *tensor;
  twin->device = cute_operand_device(tensor);
  twin->data = cute_device_allocate(twin->device, (size_t)(end - begin) + SLACK);
  twin->byte_offset = (cute_dltensor_address(tensor) + (uint64_t)begin) % SLACK - (uint64_t)begin;
  return twin->data;
}

CuteOperator *cute_tuning_run(CuteCatalogue *catalogue, const Tuning *tuning,
                              CuteOperator *const *operators, int count, CuteTuningHandler *handler,
                              void *data) {
  if (!cute_operators_require(catalogue, "catalogue") || !tuning->request ||
      !(count > 0 || CUTE_REFUSE("there is no operator to tune")))
    return NULL;
  DLTensor twins[MOST_OUTPUTS] = {0};
  bool ok = true;
  for (int i = 0; ok && i < MOST_OUTPUTS; i++)
    if (tuning->outputs[i] && *tuning->outputs[i]) {
      ok = make_twin(*tuning->outputs[i], &twins[i]);
      *tuning->outputs[i] = &twins[i];
    }
  CuteOperator *best = ok ? find_fastest(tuning, operators, count, handler, data) : NULL;
  for (int i = 0; i < MOST_OUTPUTS; i++)
    if (twins[i].data) {
      cute_device_free(twins[i].device, twins[i].data);
      *tuning->outputs[i] = NULL;
    }
  if (!best)
    return NULL;
  tuning->request->question.target = best->target;
  return cute_choice_keep(catalogue, tuning->request, best->entry->variant.name) ? best : NULL;
}
