// The store of the autotuner's choices. No function may be called with the catalogue's lock.
#ifndef CUTE_OPERATORS_CHOICES_H
#define CUTE_OPERATORS_CHOICES_H

#include "operators/catalogue.h"

// The name of the variant that was chosen, which the caller frees; or NULL.
char *cute_choice_find(CuteCatalogue *catalogue, const Request *request);
// The same, but it may miss a file that was written in the last second, unless the catalogues'
// `generation` has changed since.
char *cute_choice_find_quickly(CuteCatalogue *catalogue, const Request *request,
                               uint64_t generation);
// In a file if the catalogue has a cache, and else in the catalogue. Records a failure.
bool cute_choice_keep(CuteCatalogue *catalogue, const Request *request, const char *variant);

#endif
