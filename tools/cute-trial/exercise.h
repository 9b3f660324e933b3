// Runs one variant of GEMM on a device, in each format that it takes.
#ifndef CUTE_TOOLS_TRIAL_EXERCISE_H
#define CUTE_TOOLS_TRIAL_EXERCISE_H

#include <cute/operators.h>

typedef struct Bench {
  CuteCatalogue *catalogue;
  DLDevice device;
  const char *target;
} Bench;

// Whether the variant takes any of the formats. It compiles nothing.
bool cute_trial_applies(const Bench *bench, const char *variant);
// Compares every element of two products, and times the larger. Prints a line on what it found,
// and returns whether all was exact.
bool cute_trial_exercise(const Bench *bench, const char *variant);

#endif
