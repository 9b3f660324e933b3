// What the language server learns from generic code without arguments for it. Both functions take a
// module whose imports are resolved, and look at some of its top-level ops.
#ifndef CUTE_LSP_ANALYSIS_H
#define CUTE_LSP_ANALYSIS_H

#include "dialect/target.h"
#include "passes/walk.h"

// Reports each op that names no function, or whose arguments do not fit in number or name, whether
// or not a compile would reach it.
bool cute_check_names(MlirOperation module, Ops definitions);

// Replaces !cute.any wherever constants, defaults and written types decide a value's type, and all
// instances of its function agree. A function that no other one reaches is an instance by itself.
// The module is then fit only for reading those types.
void cute_survey_types(MlirOperation module, Ops definitions, const Target *target);

#endif
