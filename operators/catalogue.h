// What is behind a CuteCatalogue.
#ifndef CUTE_OPERATORS_CATALOGUE_H
#define CUTE_OPERATORS_CATALOGUE_H

#include "operators/operator.h"

#include <time.h>

enum { MEMO_SIZE = 256, SHORTLISTS = 64, FAMILIES = 2 };

// The variants of one family.
typedef struct Shelf {
  const OperatorFamily *family;
  VariantEntry **entries;
  int count;
} Shelf;

// The variants that suit a kind of problem: a question whose extents are zero.
typedef struct Shortlist {
  Question kind;
  int shelved;                  // how many there were to choose from
  const VariantEntry **entries; // from malloc
  double *least_seconds;        // room for one choice, from malloc
  int count;
} Shortlist;

// The names of the files of stored choices, which spares most new problems a look at the disk.
typedef struct ChoiceIndex {
  uint64_t generation;
  time_t checked;          // the second in which the folder was last looked at
  struct timespec changed; // the folder, when it was listed
  uint64_t *names;         // from malloc, and sorted
  size_t count;
} ChoiceIndex;

struct CuteCatalogue {
  Settings settings;
  pthread_mutex_t lock; // for all that follows
  Arena arena;
  Shelf shelves[FAMILIES]; // the first is GEMM's, which users may list and add to
  CuteOperator *operators;
  struct KeptChoice *choices; // the autotuner's, where they have no file
  ChoiceIndex stored;
  Shortlist shortlists[SHORTLISTS];
  struct RowRanges *precompiled;
  struct {
    Question question;
    CuteOperator *answer;
    uint64_t generation;
  } memo[MEMO_SIZE];
};

// As cute_catalogue_select and cute_catalogue_best. A NULL request stands for a recorded failure.
CuteSelection *cute_catalogue_rank(CuteCatalogue *catalogue, const Request *request);
CuteOperator *cute_catalogue_first(CuteCatalogue *catalogue, const Request *request);
// The same, for a GEMM's requests that come with one more row each time. All are remembered.
CuteOperator *cute_catalogue_first_to_keep(CuteCatalogue *catalogue, const Request *request);

uint64_t cute_operators_hash(const void *data, size_t size);
// Drops the answers that any catalogue remembers.
void cute_catalogues_forget(void);

#endif
