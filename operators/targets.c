// The targets of operators.
#include "operators/targets.h"

#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/target.h"

#include <cute/operators.h>

#include <stdlib.h>

static const GpuModel h100 = {132, 3352};

static const Target *find_target(const char *name, const char *origin) {
  const Target *target = cute_target_find(name);
  if (!target)
    (void)CUTE_REFUSE("%s is '%s', but targets go from %s to %s, such as 90a or sm_100f", origin,
                      name, cute_targets[0].name, cute_targets[cute_target_count - 1].name);
  return target;
}

const Target *cute_operators_target(const char *name, DLDevice device) {
  if (name)
    return find_target(name, "the target");
  const char *variable = getenv("CUTE_TARGET");
  if (variable && *variable)
    return find_target(variable, "CUTE_TARGET");
  bool on_gpu = cute_device_is_gpu(device);
  if (!on_gpu && cute_device_count() == 0)
    return cute_target_find(CUTE_DEFAULT_TARGET);
  name = cute_device_target(on_gpu ? device.device_id : CUTE_DEVICE_AUTO);
  return name ? find_target(name, "the GPU") : NULL;
}

bool cute_operators_device_runs(DLDevice device, const Target *target) {
  if (!cute_device_is_gpu(device))
    return true;
  const Gpu *gpu = cute_gpu_find(device.device_id);
  return gpu && (cute_target_runs_ptx(target->name, gpu->capability) ||
                 CUTE_FAIL(CUTE_ERROR_DEVICE, "it is for %s, which cuda:%d cannot run; that is %s",
                           target->name, gpu->ordinal, gpu->target));
}

// The driver takes long to tell a clock, so it is asked once.
static double find_bandwidth(const Gpu *gpu) {
  static _Atomic double known[MAX_DEVICES];
  if (known[gpu->ordinal] == 0) {
    int kilohertz = 0, bits = 0;
    cute_driver.cuDeviceGetAttribute(&kilohertz, CU_DEVICE_MEMORY_CLOCK, gpu->handle);
    cute_driver.cuDeviceGetAttribute(&bits, CU_DEVICE_MEMORY_BUS, gpu->handle);
    known[gpu->ordinal] = kilohertz > 0 && bits > 0 ? 2e-6 * kilohertz * bits / 8 : h100.bandwidth;
  }
  return known[gpu->ordinal];
}

GpuModel cute_operators_machine(DLDevice device) {
  const Gpu *gpu = cute_device_is_gpu(device) ? cute_gpu_find(device.device_id) : NULL;
  return gpu ? (GpuModel){gpu->sm_count, find_bandwidth(gpu)} : h100;
}

const char *cute_device_or_env_target(void) {
  const Target *target = cute_operators_target(NULL, (DLDevice){kDLCPU, 0});
  return target ? target->name : NULL;
}

CuteStatus cute_device_or_env_supports(const char *target, bool *supported) {
  const Target *own = cute_operators_target(NULL, (DLDevice){kDLCPU, 0});
  const Target *asked = own ? find_target(target ? target : "", "the target") : NULL;
  *supported = asked && cute_target_runs_ptx(asked->name, own->sm);
  return cute_status(asked);
}
