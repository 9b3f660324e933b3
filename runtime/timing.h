// Timing for code that shares its process with other threads' work.
#ifndef CUTE_RUNTIME_TIMING_H
#define CUTE_RUNTIME_TIMING_H

#include <cute/device.h>

// As cute_device_time, but it neither uses the default stream nor captures a graph, during which
// another thread that waits for the GPU would fail. Short launches then seem about 1 us longer.
bool cute_time_discreetly(DLDevice device, CuteWork *work, void *data, double *seconds);

#endif
