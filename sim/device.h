// The simulator behind the runtime's table of device functions.
#ifndef CUTE_SIM_DEVICE_H
#define CUTE_SIM_DEVICE_H

#include "runtime/device.h"

extern const DeviceTable cute_simulator_device;

#endif
