// Repeats a simulated call under other schedules, and compares the results.
#ifndef CUTE_RUNTIME_SCHEDULES_H
#define CUTE_RUNTIME_SCHEDULES_H

#include "runtime/callable.h"

// Runs a call as the callable's `schedules` say. The tensors keep the result of the first run.
bool cute_schedules_run(Callable *callable, const Packing *packing);

#endif
