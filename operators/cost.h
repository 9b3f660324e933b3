// The cost model: how long a variant takes for a problem, and into how many parts to split K.
#ifndef CUTE_OPERATORS_COST_H
#define CUTE_OPERATORS_COST_H

#include "operators/variants.h"

typedef struct Estimate {
  double seconds;
  int splits;
} Estimate;

// `forms` are those of a, b and d.
Estimate cute_cost_estimate(const Entry *entry, const Problem *problem, const Form *forms, int sms);

#endif
