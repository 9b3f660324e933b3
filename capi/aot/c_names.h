// The names that C and C++ leave free, in a file that includes a library's header.
#ifndef CUTE_CAPI_AOT_C_NAMES_H
#define CUTE_CAPI_AOT_C_NAMES_H

#include "layout/arena.h"

#include <stdbool.h>

// Callers link by a function's name, so only one that would really clash is refused.
bool cute_aot_function_may_be_named(const char *name);

// A parameter's name is for the reader, so it gives way to whatever might be a macro too:
// "job.shape[0]" becomes job_shape_0, "linux" linux_, and "EOF" EOF_.
const char *cute_aot_parameter_name(Arena *arena, const char *path);

#endif
