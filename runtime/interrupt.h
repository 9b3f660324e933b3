// The runtime's side of cute/interrupt.h.
#ifndef CUTE_RUNTIME_INTERRUPT_H
#define CUTE_RUNTIME_INTERRUPT_H

#include <cute/interrupt.h>

// Whether it is time for this thread to ask. That takes a few nanoseconds.
bool cute_interrupt_is_due(void);
// Runs the process's check.
bool cute_interrupt_is_wanted(void);

#endif
