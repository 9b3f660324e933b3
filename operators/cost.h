// The cost model: how long a variant takes for a problem, and into how many parts to split K.
#ifndef CUTE_OPERATORS_COST_H
#define CUTE_OPERATORS_COST_H

#include "operators/variants.h"

// `forms` are those of a, b and d. These two are the `seconds` and `least_seconds` of family.h.
double cute_cost_seconds(const VariantEntry *entry, const Problem *problem, const Form *forms,
                         double limit);
void cute_cost_least_seconds(const VariantEntry *const *entries, int count, const Problem *problem,
                             const Form *forms, double *seconds);
// For a variant that splits K. It depends on no address, so the order of a sum never does.
int cute_cost_splits(const VariantEntry *entry, const Problem *problem, const Form *forms);

// How badly the lines of `a` or `b` miss those of the cache, from 0 to 2.
int cute_cost_off_line(const Problem *problem, Role role, Form form);

#endif
