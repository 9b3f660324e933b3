// Which target a problem is compiled for, and what the cost model knows of its device.
#ifndef CUTE_OPERATORS_TARGETS_H
#define CUTE_OPERATORS_TARGETS_H

#include "dialect/target.h"

#include <cute/device.h>

// Each records a failure if it returns NULL or false.

// The named target; for NULL, the environment's, the GPU's or, for the CPU, the default.
const Target *cute_operators_target(const char *name, DLDevice device);
// The simulator runs any target.
bool cute_operators_device_runs(DLDevice device, const Target *target);

typedef struct GpuModel {
  double sms;
  double bandwidth; // of its memory at best, in bytes a nanosecond
} GpuModel;

// Without a GPU, an H100, so that the simulator runs what that would.
GpuModel cute_operators_machine(DLDevice device);

#endif
