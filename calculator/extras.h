// Which ops the calculator takes, and the few calls that it takes beyond them.
#ifndef CUTE_CALCULATOR_EXTRAS_H
#define CUTE_CALCULATOR_EXTRAS_H

#include "dialect/evaluate.h"

// Whether the op computes a value and does nothing else.
bool cute_row_is_calculable(const OpRow *row);

// Whether a call of that name, with no '<>', goes to cute_extra_apply.
bool cute_extra_takes(const char *name);
// `call` is @name(arguments), which refer to `literals`.
Terms cute_extra_apply(Evaluator *e, const Expr *call, const Term *literals);

#endif
