// What is behind a CuteCatalogue.
#ifndef CUTE_OPERATORS_CATALOGUE_H
#define CUTE_OPERATORS_CATALOGUE_H

#include "operators/operator.h"

enum { MEMO_SIZE = 256, FAMILIES = 2 };

// The variants of one family.
typedef struct Shelf {
  const OperatorFamily *family;
  VariantEntry **entries;
  int count;
} Shelf;

struct CuteCatalogue {
  Settings settings;
  pthread_mutex_t lock; // for all that follows
  Arena arena;
  Shelf shelves[FAMILIES]; // the first is GEMM's, which users may list and add to
  CuteOperator *operators;
  struct KeptChoice *choices; // the autotuner's, where they have no file
  struct {
    Question question;
    CuteOperator *answer;
    uint64_t generation;
  } memo[MEMO_SIZE];
};

// As cute_catalogue_select and cute_catalogue_best. A NULL request stands for a recorded failure.
CuteSelection *cute_catalogue_rank(CuteCatalogue *catalogue, const Request *request);
CuteOperator *cute_catalogue_first(CuteCatalogue *catalogue, const Request *request);

uint64_t cute_operators_hash(const void *data, size_t size);
// Drops the answers that any catalogue remembers.
void cute_catalogues_forget(void);

#endif
