// Whether cute-trial has passed on a model of GPU. Until it has, the kernels that no GPU has run
// are not chosen there unasked.
#ifndef CUTE_OPERATORS_TRIALS_H
#define CUTE_OPERATORS_TRIALS_H

#include "operators/catalogue.h"

// Whether the request is for such kernels on such a GPU. The first time, it warns. It may not be
// called with the catalogue's lock.
bool cute_trial_is_due(CuteCatalogue *catalogue, const Request *request);

#endif
