// The autotuner, for any family.
#ifndef CUTE_OPERATORS_TUNING_H
#define CUTE_OPERATORS_TUNING_H

#include "operators/job.h"

enum { MOST_OUTPUTS = 3 };

typedef struct Tuning {
  Request *request; // NULL stands for a recorded failure. Its target becomes the winner's.
  // The outputs, within the description that `plan` reads. Trials write to twins of them.
  const DLTensor **outputs[MOST_OUTPUTS];
  // The job lives until the next call. Records a failure.
  const Job *(*plan)(void *data, const CuteOperator *op);
  void *data;
} Tuning;

// As cute_catalogue_tune.
CuteOperator *cute_tuning_run(CuteCatalogue *catalogue, const Tuning *tuning,
                              CuteOperator *const *operators, int count, CuteTuningHandler *handler,
                              void *data);

#endif
