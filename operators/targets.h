// Which target a problem is compiled for, and what the cost model knows of its device.
#ifndef CUTE_OPERATORS_TARGETS_H
#define CUTE_OPERATORS_TARGETS_H

#include "dialect/target.h"

#include <cute/device.h>

// Each records a failure if it returns NULL or false.

// The named target; for NULL, the environment's, the device's or the default.
const Target *cute_operators_target(const char *name, DLDevice device);
// The simulator runs any target.
bool cute_operators_device_runs(DLDevice device, const Target *target);
// Without a GPU, those of a large one, so that the simulator runs what a GPU would.
int cute_operators_sm_count(DLDevice device);

#endif
