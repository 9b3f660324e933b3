// Stopping a launch on the simulator, which runs on the calling thread and may take any time.
#ifndef CUTE_INTERRUPT_H
#define CUTE_INTERRUPT_H

#include <cute/status.h>
#include <stdbool.h>

// Is called on the launching thread, about ten times a second. If it returns true the call fails
// with CUTE_ERROR_INTERRUPTED, and its outputs are partly written.
typedef bool CuteInterruptCheck(void);

// The check holds for the whole process. NULL, the default, is none. Python sets one that runs its
// signal handlers.
CUTE_API void cute_set_interrupt_check(CuteInterruptCheck *check);

#endif
