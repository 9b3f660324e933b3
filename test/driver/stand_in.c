// A stand-in for the CUDA driver: see stand_in.h.
#include "test/driver/stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The definitions below must agree with what the runtime calls.
#define DECLARE(name, ...) CuResult name(__VA_ARGS__);
CUTE_DRIVER_FUNCTIONS(DECLARE)
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

enum { INVALID_VALUE = 1, NO_BINARY = 209, INVALID_CONTEXT = 201, INVALID_HANDLE = 400 };
enum { CAPTURE_UNSUPPORTED = 900, INVALID_CLUSTER = 912, LAUNCH_FAILED = 719, UNKNOWN = 999 };

typedef struct Context {
  int device, major, minor, sm_count, shared_limit;
} Context;

typedef struct Function {
  const Context *context;
  int static_shared, max_dynamic_shared;
  bool large_clusters;
  KernelFailure failure;
  FailureWatch watch;
  bool is_captured;
  struct Function *next_captured;
} Function;

StandIn stand_in;

static Context contexts[STAND_IN_GPUS] = {{0, 9, 0, 132, 232448}, {1, 8, 6, 84, 101376}};
static _Thread_local Context *current;
static _Thread_local int capture_mode;
static bool initialized;
static void *capturing;
// Those that a graph holds. They stay loaded, and are no leak.
static Function *volatile captured;
static int graph_size, elapsed_launches;

static CuResult in_context(void) { return current ? CU_SUCCESS : INVALID_CONTEXT; }

static bool is_due(const char *function) {
  if (!stand_in.fail_in)
    return false;
  stand_in.failed = function;
  return --stand_in.fail_in == 0;
}

#define MAY_FAIL()                                                                                 \
  if (is_due(__func__))                                                                            \
  return UNKNOWN

static CuResult give(void **handle) {
  *handle = malloc(1);
  stand_in.handles++;
  return in_context();
}

static CuResult take(void *handle) {
  free(handle);
  stand_in.handles--;
  return is_due("a release") ? UNKNOWN : in_context();
}

// ---- Devices and contexts

CuResult cuInit(unsigned flags) {
  MAY_FAIL();
  initialized = true;
  if (getenv("STAND_IN_TRACE_INIT"))
    fputs("cuInit\n", stderr);
  const char *first = getenv("STAND_IN_GPU");
  if (first) {
    char *rest;
    contexts->major = (int)strtol(first, &rest, 10);
    contexts->minor = (int)strtol(rest + 1, &rest, 10);
    contexts->shared_limit = (int)strtol(rest, NULL, 10) << 10;
  }
  return flags ? INVALID_VALUE : CU_SUCCESS;
}

CuResult cuGetErrorName(CuResult result, const char **name) {
  *name = "CUDA_ERROR_STAND_IN";
  return CU_SUCCESS;
}

CuResult cuGetErrorString(CuResult result, const char **text) {
  *text = "refused";
  return CU_SUCCESS;
}

CuResult cuDeviceGetCount(int *count) {
  MAY_FAIL();
  *count = STAND_IN_GPUS;
  return CU_SUCCESS;
}

CuResult cuDeviceGet(int *device, int ordinal) {
  MAY_FAIL();
  *device = ordinal;
  return CU_SUCCESS;
}

CuResult cuDeviceGetName(char *name, int size, int device) {
  MAY_FAIL();
  snprintf(name, (size_t)size, "stand-in %d", device);
  return CU_SUCCESS;
}

CuResult cuDeviceGetAttribute(int *value, int attribute, int device) {
  MAY_FAIL();
  switch (attribute) {
  case CU_DEVICE_MAJOR: *value = contexts[device].major; return CU_SUCCESS;
  case CU_DEVICE_MINOR: *value = contexts[device].minor; return CU_SUCCESS;
  case CU_DEVICE_SM_COUNT: *value = contexts[device].sm_count; return CU_SUCCESS;
  case CU_DEVICE_SHARED_LIMIT: *value = contexts[device].shared_limit; return CU_SUCCESS;
  default: return INVALID_VALUE;
  }
}

CuResult cuDevicePrimaryCtxRetain(void **context, int device) {
  MAY_FAIL();
  *context = &contexts[device];
  return CU_SUCCESS;
}

CuResult cuCtxGetCurrent(void **context) {
  MAY_FAIL();
  *context = current;
  return initialized ? CU_SUCCESS : CU_NOT_INITIALIZED;
}

CuResult cuCtxSetCurrent(void *context) {
  MAY_FAIL();
  current = context;
  return CU_SUCCESS;
}

CuResult cuCtxGetDevice(int *device) {
  MAY_FAIL();
  *device = current ? current->device : -1;
  return in_context();
}

// Only libraries in format 1 call this.
CuResult cuCtxSynchronize(void);
CuResult cuCtxSynchronize(void) { return cuStreamSynchronize(NULL); }

// For a call that the real driver forbids beside a capture, unless the thread has relaxed that.
static void note_unsafe_call(void) { stand_in.unsafe_calls += capture_mode != CU_CAPTURE_RELAXED; }

// ---- Modules. All the kernels of one are the same function.

CuResult cuModuleLoadDataEx(void **module, const void *image, unsigned count, int *options,
                            void **values) {
  MAY_FAIL();
  if (!current)
    return INVALID_CONTEXT;
  note_unsafe_call();
  if (stand_in.refuses_cubins && strncmp(image, "\177ELF", 4) == 0)
    return NO_BINARY;
  Function *function = calloc(1, sizeof *function);
  if (!function)
    return CU_OUT_OF_MEMORY;
  *function = (Function){.context = current,
                         .static_shared = stand_in.static_shared,
                         .max_dynamic_shared = (48 << 10) - stand_in.static_shared};
  *module = function;
  stand_in.modules++;
  stand_in.handles++;
  stand_in.loads++;
  strncpy(stand_in.image, image, sizeof stand_in.image - 1);
  const char *target = strstr(image, ".target");
  if (target && getenv("STAND_IN_TRACE"))
    fprintf(stderr, "load %.*s\n", (int)strcspn(target, "\n"), target);
  return CU_SUCCESS;
}

CuResult cuModuleUnload(void *module) {
  if (((Function *)module)->context != current)
    return INVALID_CONTEXT;
  note_unsafe_call();
  stand_in.synchronizations++;
  stand_in.modules--;
  if (getenv("STAND_IN_TRACE"))
    fputs("unload\n", stderr);
  return take(module);
}

CuResult cuModuleGetFunction(void **function, void *module, const char *name) {
  MAY_FAIL();
  *function = strcmp(name, CUTE_STOP) == 0 ? &stand_in.stops : module;
  return in_context();
}

CuResult cuModuleGetGlobal_v2(CuAddress *address, size_t *size, void *module, const char *name) {
  MAY_FAIL();
  Function *function = module;
  bool is_watch = stand_in.has_watch && strcmp(name, CUTE_WATCH) == 0;
  *address = is_watch ? (uintptr_t)&function->watch : (uintptr_t)&function->failure;
  *size = is_watch ? sizeof function->watch : sizeof function->failure;
  return is_watch || strcmp(name, "cute_failure") == 0 ? CU_SUCCESS : CU_NOT_FOUND;
}

CuResult cuFuncGetAttribute(int *value, int attribute, void *function) {
  MAY_FAIL();
  *value = attribute == CU_FUNCTION_MAX_THREADS ? 512 : ((Function *)function)->static_shared;
  return in_context();
}

CuResult cuFuncSetAttribute(void *handle, int attribute, int value) {
  MAY_FAIL();
  Function *function = handle;
  if (attribute == CU_FUNCTION_LARGE_CLUSTERS)
    function->large_clusters = value;
  else if (value + function->static_shared <= function->context->shared_limit)
    function->max_dynamic_shared = value;
  else
    return INVALID_VALUE;
  return in_context();
}

CuResult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads,
                                                     size_t shared_bytes) {
  MAY_FAIL();
  bool fits = shared_bytes <= (size_t)((Function *)function)->max_dynamic_shared;
  *blocks = fits ? 2048 / threads : 0;
  return in_context();
}

// ---- Launches

static CuResult enqueue(const CuLaunchConfig *config, void *handle, void **parameters) {
  if (handle == &stand_in.stops) {
    stand_in.stops++;
    stand_in.after_failure = LAUNCH_FAILED;
    return CU_SUCCESS;
  }
  Function *function = handle;
  if (!current || function->context != current)
    return INVALID_HANDLE;
  StandInLaunch launch = {.device = current->device,
                          .cluster = {1, 1, 1},
                          .shared_bytes = config->shared_bytes,
                          .stream = config->stream};
  memcpy(launch.grid, config->grid, sizeof launch.grid);
  memcpy(launch.block, config->block, sizeof launch.block);
  if (config->attribute_count && config->attributes->id == CU_LAUNCH_CLUSTER)
    memcpy(launch.cluster, config->attributes->value, sizeof launch.cluster);
  for (unsigned i = 0; i < config->attribute_count; i++)
    launch.starts_early |=
        config->attributes[i].id == CU_LAUNCH_EARLY && config->attributes[i].value[0];
  if (!launch.grid[0] || !launch.grid[1] || !launch.grid[2] ||
      launch.shared_bytes > (unsigned)function->max_dynamic_shared)
    return INVALID_VALUE;
  if (launch.cluster[0] * launch.cluster[1] * launch.cluster[2] > 8 && !function->large_clusters)
    return INVALID_CLUSTER;
  for (int i = 0; i < stand_in.parameter_count; i++)
    memcpy(&launch.parameters[i], parameters[i], sizeof(uint64_t));

  stand_in.last = launch;
  stand_in.default_stream_uses += !launch.stream;
  if (capturing && capturing == launch.stream) {
    stand_in.captured_launches++;
    if (!function->is_captured) {
      function->is_captured = true;
      function->next_captured = captured;
      captured = function;
    }
    graph_size++;
    return CU_SUCCESS;
  }
  stand_in.launches++;
  elapsed_launches++;
  function->failure = stand_in.next_failure.failed ? stand_in.next_failure : function->failure;
  stand_in.next_failure.failed = false;
  FailureReport *report = (FailureReport *)function->watch.report;
  if (report && function->failure.failed) {
    report->failure = function->failure;
    memcpy(report->texts, (const void *)report->failure.text, report->failure.text_bytes);
  }
  static int tracing = -1;
  if (tracing < 0)
    tracing = getenv("STAND_IN_TRACE") != NULL;
  if (tracing)
    fprintf(stderr, "launch on %d, grid %u, block %u\n", launch.device, launch.grid[0],
            launch.block[0]);
  return CU_SUCCESS;
}

CuResult cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        void *stream, void **parameters, void **extra) {
  MAY_FAIL();
  CuLaunchConfig config = {.grid = {grid_x, grid_y, grid_z},
                           .block = {block_x, block_y, block_z},
                           .shared_bytes = shared_bytes,
                           .stream = stream};
  return enqueue(&config, function, parameters);
}

CuResult cuLaunchKernelEx(const CuLaunchConfig *config, void *function, void **parameters,
                          void **extra) {
  MAY_FAIL();
  return enqueue(config, function, parameters);
}

CuResult cuLaunchHostFunc(void *stream, void (*function)(void *data), void *data) {
  MAY_FAIL();
  return in_context();
}

CuResult cuDriverGetVersion(int *version);
CuResult cuDriverGetVersion(int *version) {
  const char *given = getenv("STAND_IN_VERSION");
  *version = given ? (int)strtol(given, NULL, 10) : 13000;
  return CU_SUCCESS;
}

CuResult cuTensorMapEncodeTiled(void *map, int data_type, uint32_t rank, void *address,
                                const uint64_t *extents, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *element_strides,
                                int interleave, int swizzle, int l2_promotion, int fill) {
  MAY_FAIL();
  memset(map, 0xff, 128);
  stand_in.map = (TensorMapSpec){.address = address,
                                 .data_type = data_type,
                                 .rank = rank,
                                 .swizzle = swizzle,
                                 .l2_promotion = l2_promotion};
  for (uint32_t i = 0; i < rank; i++) {
    if (!extents[i] || element_strides[i] != 1 || (i && strides[i - 1] % 16))
      return INVALID_VALUE;
    stand_in.map.extents[i] = (int64_t)extents[i];
    stand_in.map.strides[i] = i ? (int64_t)strides[i - 1] : 0;
    stand_in.map.box[i] = box[i];
  }
  return in_context();
}

// ---- Memory

CuResult cuMemAlloc_v2(CuAddress *address, size_t size) {
  MAY_FAIL();
  note_unsafe_call();
  *address = (uintptr_t)aligned_alloc(256, (size + 255) / 256 * 256);
  stand_in.handles += *address != 0;
  return *address ? in_context() : CU_OUT_OF_MEMORY;
}

CuResult cuMemFree_v2(CuAddress address) {
  note_unsafe_call();
  return take((void *)address);
}

CuResult cuMemAllocAsync(CuAddress *address, size_t size, void *stream) {
  return cuMemAlloc_v2(address, size);
}

CuResult cuMemFreeAsync(CuAddress address, void *stream) { return cuMemFree_v2(address); }

CuResult cuMemHostAlloc(void **address, size_t size, unsigned flags) {
  return cuMemAlloc_v2((CuAddress *)address, size);
}

CuResult cuMemFreeHost(void *address) { return cuMemFree_v2((uintptr_t)address); }

CuResult cuMemcpy(CuAddress to, CuAddress from, size_t size) {
  MAY_FAIL();
  memcpy((void *)to, (const void *)from, size);
  return in_context();
}

// ---- Streams, graphs and events. Each kernel takes 10 microseconds.

CuResult cuStreamCreate(void **stream, unsigned flags) {
  MAY_FAIL();
  stand_in.default_stream_uses += flags != CU_STREAM_NON_BLOCKING;
  return give(stream);
}
CuResult cuStreamCreateWithPriority(void **stream, unsigned flags, int priority) {
  return cuStreamCreate(stream, flags);
}
CuResult cuStreamQuery(void *stream) { return stand_in.after_failure; }
CuResult cuStreamDestroy_v2(void *stream) { return take(stream); }

CuResult cuStreamSynchronize(void *stream) {
  MAY_FAIL();
  note_unsafe_call();
  stand_in.default_stream_uses += !stream;
  stand_in.synchronizations++;
  return capturing && capturing == stream ? CAPTURE_UNSUPPORTED : in_context();
}

CuResult cuStreamIsCapturing(void *stream, int *status) {
  MAY_FAIL();
  *status = capturing && capturing == stream;
  return in_context();
}

CuResult cuStreamBeginCapture_v2(void *stream, int mode) {
  MAY_FAIL();
  capturing = stream;
  graph_size = 0;
  return stream ? in_context() : CAPTURE_UNSUPPORTED;
}

CuResult cuStreamEndCapture(void *stream, void **graph) {
  capturing = NULL;
  MAY_FAIL();
  return give(graph);
}

CuResult cuThreadExchangeStreamCaptureMode(int *mode) {
  MAY_FAIL();
  int old = capture_mode;
  capture_mode = *mode;
  *mode = old;
  return CU_SUCCESS;
}

CuResult cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) {
  MAY_FAIL();
  return give(executable);
}

CuResult cuGraphLaunch(void *executable, void *stream) {
  MAY_FAIL();
  elapsed_launches += graph_size;
  return in_context();
}

CuResult cuGraphExecDestroy(void *executable) { return take(executable); }
CuResult cuGraphDestroy(void *graph) { return take(graph); }

CuResult cuEventCreate(void **event, unsigned flags) {
  MAY_FAIL();
  *event = calloc(1, sizeof(int));
  stand_in.handles++;
  return in_context();
}

CuResult cuEventDestroy_v2(void *event) { return take(event); }

CuResult cuEventRecord(void *event, void *stream) {
  MAY_FAIL();
  *(int *)event = elapsed_launches;
  return in_context();
}

CuResult cuEventSynchronize(void *event) {
  MAY_FAIL();
  return in_context();
}

CuResult cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  MAY_FAIL();
  *milliseconds = 0.01f * (float)(*(int *)end - *(int *)start);
  return in_context();
}
// NOLINTEND(misc-unused-parameters)
