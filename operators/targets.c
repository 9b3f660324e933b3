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

static const char *environment_target(void) {
  const char *variable = getenv("CUTE_TARGET");
  return variable && *variable ? variable : NULL;
}

const Target *cute_operators_target(const char *name, DLDevice device) {
  if (name)
    return find_target(name, "the target");
  if (environment_target())
    return find_target(environment_target(), "CUTE_TARGET");
  name = cute_device_is_gpu(device) ? cute_device_target(device.device_id) : CUTE_DEFAULT_TARGET;
  return name ? cute_target_find(name) : NULL;
}

bool cute_operators_device_runs(DLDevice device, const Target *target) {
  if (!cute_device_is_gpu(device))
    return true;
  const Gpu *gpu = cute_gpu_find(device.device_id);
  return gpu && (cute_target_runs_ptx(target->name, gpu->capability) ||
                 CUTE_FAIL(CUTE_ERROR_DEVICE, "it is for %s, which cuda:%d cannot run; that is %s",
                           target->name, gpu->ordinal, gpu->architecture));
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

// Only a question about the current GPU may initialise CUDA.
static const Target *device_or_env_target(void) {
  bool on_gpu = !environment_target() && cute_gpu_is_available(false);
  return cute_operators_target(NULL, (DLDevice){on_gpu ? kDLCUDA : kDLCPU, CUTE_DEVICE_AUTO});
}

const char *cute_device_or_env_target(void) {
  const Target *target = device_or_env_target();
  return target ? target->name : NULL;
}

CuteStatus cute_device_or_env_supports(const char *target, bool *supported) {
  const Target *own = device_or_env_target();
  const Target *asked = own ? find_target(target ? target : "", "the target") : NULL;
  *supported = asked && cute_target_runs_ptx(asked->name, own->sm);
  return cute_status(asked);
}
