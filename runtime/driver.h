// The part of the CUDA Driver API that the runtime uses, opened at run time.
//
// The declarations follow cuda.h of CUDA 12, so building needs no toolkit. Every symbol is named
// with its version, and every handle is a pointer.
#ifndef CUTE_RUNTIME_DRIVER_H
#define CUTE_RUNTIME_DRIVER_H

#include "runtime/device.h"

typedef int CuResult;
typedef uint64_t CuAddress;

enum {
  CU_SUCCESS = 0,
  CU_OUT_OF_MEMORY = 2,
  CU_NOT_INITIALIZED = 3,
  CU_NOT_FOUND = 500,
  CU_NOT_READY = 600,

  CU_DEVICE_SM_COUNT = 16,
  CU_DEVICE_MEMORY_CLOCK = 36,
  CU_DEVICE_MEMORY_BUS = 37,
  CU_DEVICE_MAJOR = 75,
  CU_DEVICE_MINOR = 76,
  CU_DEVICE_SHARED_LIMIT = 97, // of a block that opts in

  CU_FUNCTION_MAX_THREADS = 0,
  CU_FUNCTION_STATIC_SHARED = 1,
  CU_FUNCTION_MAX_DYNAMIC_SHARED = 8,
  CU_FUNCTION_LARGE_CLUSTERS = 14,

  CU_JIT_ERROR_LOG = 5,
  CU_JIT_ERROR_LOG_SIZE = 6,
  CU_LAUNCH_COOPERATIVE = 2,
  CU_LAUNCH_CLUSTER = 4,
  CU_LAUNCH_EARLY = 6, // programmatic stream serialization
  CU_CAPTURE_RELAXED = 2,
  CU_STREAM_NON_BLOCKING = 1,
  CU_HOST_MAPPED = 2,
};

typedef struct CuLaunchAttribute {
  int id;
  _Alignas(8) unsigned value[16];
} CuLaunchAttribute;

typedef struct CuLaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  CuLaunchAttribute *attributes;
  unsigned attribute_count;
} CuLaunchConfig;

#define CUTE_DRIVER_FUNCTIONS(X)                                                                   \
  X(cuInit, unsigned flags)                                                                        \
  X(cuGetErrorName, CuResult result, const char **name)                                            \
  X(cuGetErrorString, CuResult result, const char **text)                                          \
  X(cuDeviceGetCount, int *count)                                                                  \
  X(cuDeviceGet, int *device, int ordinal)                                                         \
  X(cuDeviceGetName, char *name, int size, int device)                                             \
  X(cuDeviceGetAttribute, int *value, int attribute, int device)                                   \
  X(cuDevicePrimaryCtxRetain, void **context, int device)                                          \
  X(cuCtxGetCurrent, void **context)                                                               \
  X(cuCtxSetCurrent, void *context)                                                                \
  X(cuCtxGetDevice, int *device)                                                                   \
  X(cuModuleLoadDataEx, void **module, const void *image, unsigned count, int *options,            \
    void **values)                                                                                 \
  X(cuModuleUnload, void *module)                                                                  \
  X(cuModuleGetFunction, void **function, void *module, const char *name)                          \
  X(cuModuleGetGlobal_v2, CuAddress *address, size_t *size, void *module, const char *name)        \
  X(cuFuncGetAttribute, int *value, int attribute, void *function)                                 \
  X(cuFuncSetAttribute, void *function, int attribute, int value)                                  \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, void *function, int threads,         \
    size_t shared_bytes)                                                                           \
  X(cuLaunchKernel, void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,             \
    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,     \
    void **parameters, void **extra)                                                               \
  X(cuLaunchKernelEx, const CuLaunchConfig *config, void *function, void **parameters,             \
    void **extra)                                                                                  \
  X(cuLaunchHostFunc, void *stream, void (*function)(void *data), void *data)                      \
  X(cuTensorMapEncodeTiled, void *map, int data_type, uint32_t rank, void *address,                \
    const uint64_t *extents, const uint64_t *strides, const uint32_t *box,                         \
    const uint32_t *element_strides, int interleave, int swizzle, int l2_promotion, int fill)      \
  X(cuMemAlloc_v2, CuAddress *address, size_t size)                                                \
  X(cuMemFree_v2, CuAddress address)                                                               \
  X(cuMemAllocAsync, CuAddress *address, size_t size, void *stream)                                \
  X(cuMemFreeAsync, CuAddress address, void *stream)                                               \
  X(cuMemHostAlloc, void **address, size_t size, unsigned flags)                                   \
  X(cuMemFreeHost, void *address)                                                                  \
  X(cuMemcpy, CuAddress to, CuAddress from, size_t size)                                           \
  X(cuStreamCreate, void **stream, unsigned flags)                                                 \
  X(cuStreamCreateWithPriority, void **stream, unsigned flags, int priority)                       \
  X(cuStreamQuery, void *stream)                                                                   \
  X(cuStreamDestroy_v2, void *stream)                                                              \
  X(cuStreamSynchronize, void *stream)                                                             \
  X(cuStreamIsCapturing, void *stream, int *status)                                                \
  X(cuStreamBeginCapture_v2, void *stream, int mode)                                               \
  X(cuStreamEndCapture, void *stream, void **graph)                                                \
  X(cuThreadExchangeStreamCaptureMode, int *mode)                                                  \
  X(cuGraphInstantiateWithFlags, void **executable, void *graph, unsigned long long flags)         \
  X(cuGraphLaunch, void *executable, void *stream)                                                 \
  X(cuGraphExecDestroy, void *executable)                                                          \
  X(cuGraphDestroy, void *graph)                                                                   \
  X(cuEventCreate, void **event, unsigned flags)                                                   \
  X(cuEventDestroy_v2, void *event)                                                                \
  X(cuEventRecord, void *event, void *stream)                                                      \
  X(cuEventSynchronize, void *event)                                                               \
  X(cuEventElapsedTime, float *milliseconds, void *start, void *end)

typedef struct Driver {
#define CUTE_DECLARE(name, ...) CuResult (*name)(__VA_ARGS__);
  CUTE_DRIVER_FUNCTIONS(CUTE_DECLARE)
#undef CUTE_DECLARE
} Driver;

// Filled in once cute_gpu_find or cute_gpu_enter has succeeded.
extern Driver cute_driver;

// Records a failure, named for the driver's function, and gives false.
bool cute_driver_fail(CuResult result, const char *function);
static inline bool cute_driver_check(CuResult result, const char *function) {
  return result == CU_SUCCESS || cute_driver_fail(result, function);
}
#define CUTE_DRIVER(function, ...) cute_driver_check(cute_driver.function(__VA_ARGS__), #function)

typedef struct Gpu {
  int ordinal, handle;
  int capability, sm_count, shared_limit;
  char architecture[16];  // "sm_90a", "sm_75", "sm_130": its own, whether it is a target or not
  const char *target;     // what to compile for; NULL if it is too old
  bool spoils_small_maps; // its driver does: see runtime/cuda.c
  void *_Atomic context;  // the primary one, retained at the first visit and never released
} Gpu;

// Whether the current GPU can run our kernels. With `gently` this is judged, where that is
// possible, without initialising CUDA, which the children of a later fork could not use.
bool cute_gpu_is_available(bool gently);

// Opens the driver if need be. `device` may be CUTE_DEVICE_AUTO.
Gpu *cute_gpu_find(int device);
bool cute_gpu_enter(Visit *visit);
void cute_gpu_leave(const Visit *visit);

static inline bool cute_device_is_gpu(DLDevice device) {
  return device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged;
}
// As cute_gpu_enter, but takes the CPU too, where there is nothing to do. The visit may allocate,
// load and wait: by default that would spoil any graph that any thread is capturing.
bool cute_device_enter(DLDevice device, Visit *visit);

#endif
