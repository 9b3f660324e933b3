// Records the types that the source's values have had, over all instances of their functions.
#ifndef CUTE_LSP_OBSERVATIONS_H
#define CUTE_LSP_OBSERVATIONS_H

#include "passes/specialize/specializer.h"

// Becomes the specializer's observer. The other functions need that.
void cute_observations_start(Specializer *s);
// Whether a parameter of the function has been bound.
bool cute_observations_include(const Specializer *s, MlirOperation function);
// Gives each placeholder inside the definitions the type on which all its observations agree.
void cute_observations_apply(Specializer *s, Ops definitions);

#endif
