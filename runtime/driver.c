// Opens the CUDA driver, and moves threads between the GPUs' primary contexts.
#include "runtime/driver.h"

#include "runtime/error.h"
#include "runtime/target.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

Driver cute_driver;

static Gpu gpus[MAX_DEVICES];
static int gpu_count;
static char why_none[512];

bool cute_driver_fail(CuResult result, const char *function) {
  const char *name = NULL, *text = NULL;
  cute_driver.cuGetErrorName(result, &name);
  cute_driver.cuGetErrorString(result, &text);
  return CUTE_FAIL(result == CU_OUT_OF_MEMORY ? CUTE_ERROR_MEMORY : CUTE_ERROR_DEVICE,
                   "%s failed: %s (%s, %d)", function, text ? text : "unknown error",
                   name ? name : "unnamed", result);
}

static const char *chosen_driver(void) {
  const char *path = secure_getenv("CUTE_CUDA_DRIVER");
  return path && *path ? path : NULL;
}

static void *open_library(int flags) {
  const char *path = chosen_driver();
  return dlopen(path ? path : "libcuda.so.1", RTLD_NOW | RTLD_LOCAL | flags);
}

static bool resolve_symbols(void) {
  static const struct {
    const char *name;
    void *slot;
  } symbols[] = {
#define ROW(name, ...) {#name, (void *)&cute_driver.name},
      CUTE_DRIVER_FUNCTIONS(ROW)
#undef ROW
  };
  void *library = open_library(0);
  if (!library)
    return CUTE_FAIL(CUTE_ERROR_DEVICE, "cannot open the CUDA driver: %s", dlerror());
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    void *address = dlsym(library, symbols[i].name);
    if (!address)
      return CUTE_FAIL(CUTE_ERROR_DEVICE,
                       "the CUDA driver lacks %s; it must be release 525 or later, for CUDA 12",
                       symbols[i].name);
    *(void **)symbols[i].slot = address;
  }
  return true;
}

// 13010 for CUDA 13.1.
static int driver_version(void) {
  CuResult (*get)(int *) = dlsym(open_library(0), "cuDriverGetVersion");
  int version = 0;
  return get && get(&version) == CU_SUCCESS ? version : 0;
}

static bool describe_gpu(Gpu *gpu, int ordinal) {
  int major = 0, minor = 0;
  gpu->ordinal = ordinal;
  if (!CUTE_DRIVER(cuDeviceGet, &gpu->handle, ordinal) ||
      !CUTE_DRIVER(cuDeviceGetAttribute, &major, CU_DEVICE_MAJOR, gpu->handle) ||
      !CUTE_DRIVER(cuDeviceGetAttribute, &minor, CU_DEVICE_MINOR, gpu->handle) ||
      !CUTE_DRIVER(cuDeviceGetAttribute, &gpu->sm_count, CU_DEVICE_SM_COUNT, gpu->handle) ||
      !CUTE_DRIVER(cuDeviceGetAttribute, &gpu->shared_limit, CU_DEVICE_SHARED_LIMIT, gpu->handle))
    return false;
  gpu->capability = 10 * major + minor;
  gpu->spoils_small_maps = major >= 10 && driver_version() <= 13010;
  gpu->target = cute_target_choose(gpu->capability, gpu->shared_limit);
  bool is_specific =
      gpu->target && cute_target_capability(gpu->target) == gpu->capability && major >= 9;
  snprintf(gpu->architecture, sizeof gpu->architecture, "sm_%d%s", gpu->capability,
           is_specific ? "a" : "");
  return true;
}

static bool find_gpus(void) {
  int count = 0;
  if (!resolve_symbols() || !CUTE_DRIVER(cuInit, 0) || !CUTE_DRIVER(cuDeviceGetCount, &count))
    return false;
  if (count > MAX_DEVICES)
    count = MAX_DEVICES;
  for (int i = 0; i < count; i++)
    if (!describe_gpu(&gpus[i], i))
      return false;
  gpu_count = count;
  return count > 0 || CUTE_FAIL(CUTE_ERROR_DEVICE, "the CUDA driver finds none");
}

static void open_driver(void) {
  if (!find_gpus())
    snprintf(why_none, sizeof why_none, "%s", cute_error_message());
}

int cute_device_count(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_driver);
  if (gpu_count == 0)
    cute_error_set(CUTE_ERROR_DEVICE, "there is no GPU: %s", why_none);
  return gpu_count;
}

static int current_ordinal(void) {
  int handle;
  if (gpu_count > 1 && cute_driver.cuCtxGetDevice(&handle) == CU_SUCCESS)
    for (int i = 0; i < gpu_count; i++)
      if (gpus[i].handle == handle)
        return i;
  return 0;
}

Gpu *cute_gpu_find(int device) {
  if (cute_device_count() == 0)
    return NULL;
  if (device == CUTE_DEVICE_AUTO)
    device = current_ordinal();
  if (device >= 0 && device < gpu_count)
    return &gpus[device];
  cute_error_set(CUTE_ERROR_DEVICE, "there is no cuda:%d; the last GPU is cuda:%d", device,
                 gpu_count - 1);
  return NULL;
}

const char *cute_device_target(int device) {
  const Gpu *gpu = cute_gpu_find(device);
  if (gpu && !gpu->target)
    cute_error_set(CUTE_ERROR_DEVICE, "cuda:%d is %s, and kernels need sm_80 or later",
                   gpu->ordinal, gpu->architecture);
  return gpu ? gpu->target : NULL;
}

CuteStatus cute_device_describe(int device, char *text, size_t size) {
  const Gpu *gpu = cute_gpu_find(device);
  char name[128] = "";
  if (!gpu || !CUTE_DRIVER(cuDeviceGetName, name, sizeof name - 1, gpu->handle))
    return cute_error_status();
  int version = driver_version();
  snprintf(text, size, "%s with %d SMs and a driver for CUDA %d.%d", name, gpu->sm_count,
           version / 1000, version % 1000 / 10);
  return CUTE_OK;
}

// ---- Questions that leave CUDA as it is

// What the driver says to a harmless call; -1 if there is no driver, or `flags` do not open it.
static CuResult probe_driver(int flags) {
  void *library = open_library(flags), *context = NULL;
  CuResult (*get_context)(void **) = library ? dlsym(library, "cuCtxGetCurrent") : NULL;
  return get_context ? get_context(&context) : -1;
}

bool cute_device_is_initialized(void) { return probe_driver(RTLD_NOLOAD) == CU_SUCCESS; }

static bool machine_shows_gpu(void) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (visible && (!*visible || *visible == '-'))
    return false;
  // The kernel driver's files on Linux, under Windows and on Tegra.
  return chosen_driver() || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
         access("/dev/nvgpu", F_OK) == 0;
}

bool cute_gpu_is_available(bool gently) {
  if (gently && machine_shows_gpu() && probe_driver(0) == CU_NOT_INITIALIZED)
    return true;
  return cute_device_target(CUTE_DEVICE_AUTO);
}

// ---- Visits

bool cute_gpu_enter(Visit *visit) {
  Gpu *gpu = cute_gpu_find(visit->device);
  if (!gpu)
    return false;
  visit->device = gpu->ordinal;
  void *context = gpu->context;
  if (!context) {
    // Threads that race here all get the same context.
    if (!CUTE_DRIVER(cuDevicePrimaryCtxRetain, &context, gpu->handle))
      return false;
    gpu->context = context;
  }
  if (!CUTE_DRIVER(cuCtxGetCurrent, &visit->previous))
    return false;
  // To CUDA's runtime no context means device 0, so that one may stay and speed up the next call.
  visit->restore = visit->previous != context && (visit->previous || gpu->ordinal != 0);
  return visit->previous == context || CUTE_DRIVER(cuCtxSetCurrent, context);
}

void cute_gpu_leave(const Visit *visit) {
  int mode = visit->capture_mode;
  if (visit->relaxed)
    cute_driver.cuThreadExchangeStreamCaptureMode(&mode);
  if (visit->restore)
    cute_driver.cuCtxSetCurrent(visit->previous);
}
