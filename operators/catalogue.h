// What is behind a CuteCatalogue.
#ifndef CUTE_OPERATORS_CATALOGUE_H
#define CUTE_OPERATORS_CATALOGUE_H

#include "operators/operator.h"

enum { MEMO_SIZE = 256 };

// All that a choice depends on. It has no padding, so it may be compared and hashed as bytes.
typedef struct Question {
  int64_t batch, m, n, k;
  const Target *target;
  Form forms[ROLES];
  int32_t off_line[B + 1];
  DLDataType accumulator;
  int16_t gpu; // or -1 for the simulator
  bool fast_accumulation, is_fused;
} Question;

struct CuteCatalogue {
  Settings settings;
  pthread_mutex_t lock; // for all that follows
  Arena arena;
  VariantEntry **entries;
  int count;
  CuteOperator *operators;
  struct KeptChoice *choices; // the autotuner's, where they have no file
  struct {
    Question question;
    CuteOperator *answer;
    uint64_t generation;
  } memo[MEMO_SIZE];
};

Question cute_question_make(const Problem *problem, const Target *target);
uint64_t cute_operators_hash(const void *data, size_t size);
// Drops the answers that any catalogue remembers.
void cute_catalogues_forget(void);

#endif
