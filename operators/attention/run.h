// One run of an attention operator.
#ifndef CUTE_OPERATORS_ATTENTION_RUN_H
#define CUTE_OPERATORS_ATTENTION_RUN_H

#include "operators/attention/variants.h"

// A problem that fits an operator, with its workspace laid out from address 0.
typedef struct AttentionRun {
  Job job;
  AttentionProblem problem;
  AttentionRooms rooms;
  // Compact copies of the operands whose rows are not aligned vectors; the others are zeroed.
  Strided copies[SLOT_LSE];
} AttentionRun;

// Records a failure if it returns NULL.
const Job *cute_attention_plan(AttentionRun *run, const CuteOperator *op,
                               const CuteAttention *attention);

#endif
