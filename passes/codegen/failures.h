// Keeps a kernel whose check has failed from waiting in vain for the threads that this has ended.
#ifndef CUTE_PASSES_CODEGEN_FAILURES_H
#define CUTE_PASSES_CODEGEN_FAILURES_H

#include "passes/codegen/unit.h"

// Gives an optimised module the device's side of FailureWatch (runtime/abi.h), if it has checks.
void cute_unit_watch_failures(Unit *unit);

#endif
