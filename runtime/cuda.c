// A CUDA GPU as a device: loads kernels and launches them.
#include "runtime/driver.h"

#include "runtime/error.h"
#include "runtime/failures.h"
#include "runtime/target.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SHARED_LIMIT = 48 << 10, PORTABLE_CLUSTER = 8, FIRST_WITH_CLUSTERS = 90 };

typedef struct LoadedKernel {
  void *function;
  int max_threads, static_shared;
  bool starts_early, is_cooperative;
  _Atomic bool has_all_shared, has_large_clusters;
} LoadedKernel;

typedef struct CudaModule {
  Module base;
  const Gpu *gpu;
  void *handle;
  Watcher watcher;         // of kernels that check themselves
  pthread_mutex_t failing; // held from such a launch until its failure has been read
  _Atomic bool captured;   // a graph may launch its kernels for as long as the process lives
  struct CudaModule *next; // among the retired
  LoadedKernel kernels[];
} CudaModule;

// Those that are no longer wanted, but still loaded.
static CudaModule *_Atomic retired;

static bool enter_relaxed(const Gpu *gpu, Visit *visit) {
  return cute_device_enter((DLDevice){kDLCUDA, gpu->ordinal}, visit);
}

// ---- Unloading

static void retire(CudaModule *module) {
  module->next = retired;
  while (!atomic_compare_exchange_weak(&retired, &module->next, module))
    continue;
}

static void unload(Module *base) {
  CudaModule *module = (CudaModule *)base;
  pthread_mutex_destroy(&module->failing);
  if (module->handle && !module->captured)
    retire(module);
  else
    free(module);
}

// Those of one GPU, or of all for NULL.
static void unload_retired(const Gpu *gpu) {
  for (CudaModule *module = atomic_exchange(&retired, NULL), *next; module; module = next) {
    next = module->next;
    if (gpu && module->gpu != gpu) {
      retire(module);
      continue;
    }
    Visit visit;
    if (enter_relaxed(module->gpu, &visit)) {
      cute_watcher_close(&module->watcher);
      cute_driver.cuModuleUnload(module->handle);
      cute_gpu_leave(&visit);
    }
    free(module);
  }
}

void cute_cuda_unload_retired(void) { unload_retired(NULL); }

// ---- Loading

static const Variant *choose_variant(const Gpu *gpu, const Variant *variants, int count) {
  const Variant *best = NULL;
  char targets[256] = "";
  for (const Variant *variant = variants; variant < variants + count; variant++) {
    const char *target = variant->artifact->target;
    bool runs = !variant->artifact->kernel_count || cute_target_runs_ptx(target, gpu->capability);
    if (runs &&
        (!best || cute_target_preference(target) > cute_target_preference(best->artifact->target)))
      best = variant;
    size_t used = strlen(targets);
    snprintf(targets + used, sizeof targets - used, "%s%s", used ? ", " : "", target);
  }
  if (!best)
    cute_error_set(CUTE_ERROR_DEVICE,
                   "'%s' was compiled for %s, which cuda:%d cannot run; it is %s",
                   variants->artifact->entry, targets, gpu->ordinal, gpu->architecture);
  return best;
}

// A cubin can be too new for the driver, which may then still manage the PTX.
static bool load_image(CudaModule *module, const Artifact *artifact) {
  const DeviceImage *image = &artifact->image;
  if (image->cubin.size && cute_target_runs_cubin(artifact->target, module->gpu->capability) &&
      CUTE_DRIVER(cuModuleLoadDataEx, &module->handle, image->cubin.data, 0, NULL, NULL))
    return true;
  char log[2048] = "";
  int options[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_SIZE};
  void *values[] = {log, (void *)(sizeof log - 1)};
  if (CUTE_DRIVER(cuModuleLoadDataEx, &module->handle, image->ptx.data, 2, options, values))
    return true;
  module->handle = NULL;
  return CUTE_FAIL(cute_error_status(), "cannot load the kernels of '%s': %s%s%s", artifact->entry,
                   cute_error_message(), *log ? "\n" : "", log);
}

// Only such modules have CUTE_NOWHERE. compute-sanitizer counts asking the others as an error.
static bool takes_tensor_map(const Artifact *artifact) {
  for (int i = 0; i < artifact->kernel_count; i++)
    for (int k = 0; k < artifact->kernels[i].parameter_count; k++)
      if (artifact->kernels[i].parameters[k].size >= 128)
        return true;
  return false;
}

// The address stays 0 if the module has no such global.
static bool find_global(const CudaModule *module, const char *name, CuAddress *address) {
  size_t size;
  CuResult result = cute_driver.cuModuleGetGlobal_v2(address, &size, module->handle, name);
  if (result == CU_NOT_FOUND)
    *address = 0;
  return result == CU_NOT_FOUND || cute_driver_check(result, "cuModuleGetGlobal");
}

static bool load_kernels(CudaModule *module, const Artifact *artifact) {
  if (!load_image(module, artifact))
    return false;
  for (int i = 0; i < artifact->kernel_count; i++) {
    LoadedKernel *kernel = &module->kernels[i];
    if (!CUTE_DRIVER(cuModuleGetFunction, &kernel->function, module->handle,
                     artifact->kernels[i].symbol) ||
        !CUTE_DRIVER(cuFuncGetAttribute, &kernel->max_threads, CU_FUNCTION_MAX_THREADS,
                     kernel->function) ||
        !CUTE_DRIVER(cuFuncGetAttribute, &kernel->static_shared, CU_FUNCTION_STATIC_SHARED,
                     kernel->function))
      return false;
    kernel->starts_early = artifact->kernels[i].starts_early;
    kernel->is_cooperative = artifact->kernels[i].is_cooperative;
  }
  CuAddress nowhere = 0;
  if (takes_tensor_map(artifact) && !find_global(module, CUTE_NOWHERE, &nowhere))
    return false;
  module->base.nowhere = (void *)(uintptr_t)nowhere;
  // They are missing if every check was proved, and older libraries have only the first.
  return !artifact->checked || (find_global(module, "cute_failure", &module->watcher.failure) &&
                                find_global(module, CUTE_WATCH, &module->watcher.watch) &&
                                cute_watcher_open(&module->watcher, module->handle));
}

static Module *load(int device, const Variant *variants, int count) {
  const Gpu *gpu = cute_gpu_find(device);
  const Variant *variant = choose_variant(gpu, variants, count);
  if (!variant)
    return NULL;
  const Artifact *artifact = variant->artifact;
  CudaModule *module =
      cute_allocate(1, sizeof *module + (size_t)artifact->kernel_count * sizeof(LoadedKernel));
  if (!module)
    return NULL;
  module->base = (Module){variant, gpu->sm_count, NULL, false};
  module->gpu = gpu;
  pthread_mutex_init(&module->failing, NULL);

  if (!artifact->kernel_count)
    return &module->base;
  unload_retired(gpu);
  Visit visit;
  if (enter_relaxed(gpu, &visit)) {
    bool ok = load_kernels(module, artifact);
    cute_gpu_leave(&visit);
    if (ok)
      return &module->base;
  }
  unload(&module->base);
  return NULL;
}

// ---- Launching

static bool allow_shared(const CudaModule *module, LoadedKernel *kernel, int64_t bytes) {
  if (bytes + kernel->static_shared <= DEFAULT_SHARED_LIMIT || kernel->has_all_shared)
    return true;
  if (!CUTE_DRIVER(cuFuncSetAttribute, kernel->function, CU_FUNCTION_MAX_DYNAMIC_SHARED,
                   module->gpu->shared_limit - kernel->static_shared))
    return false;
  kernel->has_all_shared = true;
  return true;
}

static bool allow_cluster(const CudaModule *module, LoadedKernel *kernel, int64_t blocks) {
  if (module->gpu->capability < FIRST_WITH_CLUSTERS)
    return CUTE_FAIL(CUTE_ERROR_RUN, "clusters need sm_90, and the GPU is %s",
                     module->gpu->architecture);
  if (blocks <= PORTABLE_CLUSTER || kernel->has_large_clusters)
    return true;
  if (!CUTE_DRIVER(cuFuncSetAttribute, kernel->function, CU_FUNCTION_LARGE_CLUSTERS, 1))
    return false;
  kernel->has_large_clusters = true;
  return true;
}

static bool enqueue(const CudaModule *module, LoadedKernel *kernel, const Launch *launch) {
  const LaunchSize *size = launch->size;
  if (!allow_shared(module, kernel, size->shared_bytes))
    return false;
  void **parameters = (void **)launch->parameters;
  int64_t blocks = size->cluster[0] * size->cluster[1] * size->cluster[2];
  if (blocks == 1 && !kernel->starts_early && !kernel->is_cooperative)
    return CUTE_DRIVER(cuLaunchKernel, kernel->function, (unsigned)size->grid[0],
                       (unsigned)size->grid[1], (unsigned)size->grid[2], (unsigned)size->block[0],
                       (unsigned)size->block[1], (unsigned)size->block[2],
                       (unsigned)size->shared_bytes, launch->stream, parameters, NULL);

  CuLaunchAttribute attributes[3] = {{.id = CU_LAUNCH_CLUSTER}};
  unsigned count = 1;
  if (kernel->starts_early)
    attributes[count++] = (CuLaunchAttribute){CU_LAUNCH_EARLY, {true}};
  if (kernel->is_cooperative)
    attributes[count++] = (CuLaunchAttribute){CU_LAUNCH_COOPERATIVE, {true}};
  CuLaunchConfig config = {.shared_bytes = (unsigned)size->shared_bytes,
                           .stream = launch->stream,
                           .attributes = attributes + (blocks == 1),
                           .attribute_count = count - (blocks == 1)};
  for (int axis = 0; axis < 3; axis++) {
    config.grid[axis] = (unsigned)size->grid[axis];
    config.block[axis] = (unsigned)size->block[axis];
    attributes[0].value[axis] = (unsigned)size->cluster[axis];
  }
  return (blocks == 1 || allow_cluster(module, kernel, blocks)) &&
         CUTE_DRIVER(cuLaunchKernelEx, &config, kernel->function, parameters, NULL);
}

static bool locate(const Launch *launch) {
  return CUTE_FAIL_AT(launch->location, "%s", cute_error_message());
}

static bool launch_checked(const CudaModule *module, LoadedKernel *kernel, const Launch *launch) {
  int capturing = 0;
  if (!CUTE_DRIVER(cuStreamIsCapturing, launch->stream, &capturing))
    return locate(launch);
  if (capturing)
    return CUTE_FAIL_AT(launch->location,
                        "a kernel with checks is waited for, so a graph cannot capture it");
  if (!enqueue(module, kernel, launch))
    return locate(launch);
  return cute_watcher_wait(&module->watcher, launch->stream, launch->location);
}

static bool launch_and_wait(CudaModule *module, LoadedKernel *kernel, const Launch *launch) {
  Visit visit;
  if (!enter_relaxed(module->gpu, &visit))
    return locate(launch);
  pthread_mutex_lock(&module->failing);
  bool ok = launch_checked(module, kernel, launch);
  pthread_mutex_unlock(&module->failing);
  cute_gpu_leave(&visit);
  return ok;
}

// The default stream cannot be captured.
static bool note_capture(CudaModule *module, void *stream) {
  if (!stream || atomic_load_explicit(&module->captured, memory_order_relaxed))
    return true;
  int capturing = 0;
  if (!CUTE_DRIVER(cuStreamIsCapturing, stream, &capturing))
    return false;
  if (capturing)
    module->captured = true;
  return true;
}

static bool holds_address(const Memory *memory, uintptr_t address) {
  uintptr_t low = (uintptr_t)memory->address, high = low;
  for (int i = 0; i < memory->rank; i++) {
    uintptr_t stride = (uintptr_t)llabs(memory->strides[i]) * memory->pattern->dtype.bits;
    uintptr_t reach = (uintptr_t)(memory->extents[i] - 1) * stride / 8;
    if (memory->strides[i] < 0)
      low -= reach;
    else
      high += reach;
  }
  return memory->address && address >= low && address <= high;
}

// A GPU that follows a pointer into the CPU's memory faults, and its context is lost for good.
static bool check_not_on_cpu(const ArtifactKernel *kernel, const Launch *launch,
                             const Memory *memory) {
  for (int i = 0; i < kernel->parameter_count; i++) {
    uintptr_t address;
    if (kernel->parameters[i].size != sizeof address)
      continue;
    memcpy(&address, launch->parameters[i], sizeof address);
    if (holds_address(memory, address))
      return CUTE_FAIL_AT(launch->location,
                          "argument '%s' is in the CPU's memory, which a GPU's kernel cannot reach",
                          memory->pattern->name);
  }
  return true;
}

static bool launch_kernel(Module *base, const Launch *launch) {
  CudaModule *module = (CudaModule *)base;
  LoadedKernel *kernel = &module->kernels[launch->kernel];
  int64_t threads = launch->size->block[0] * launch->size->block[1] * launch->size->block[2];
  if (threads > kernel->max_threads)
    return CUTE_FAIL_AT(launch->location,
                        "this kernel's registers and bounds allow %d threads in a block, not "
                        "%" PRId64,
                        kernel->max_threads, threads);
  if (!cute_launch_check_shared(launch, kernel->static_shared, module->gpu->shared_limit,
                                module->gpu->architecture))
    return false;
  for (const Memory *m = launch->memories; m < launch->memories + launch->memory_count; m++)
    if (m->pattern->pointer->space == SPACE_GENERIC && m->rank >= 0 &&
        !check_not_on_cpu(&base->variant->artifact->kernels[launch->kernel], launch, m))
      return false;
  if (module->watcher.failure)
    return launch_and_wait(module, kernel, launch);
  return (note_capture(module, launch->stream) && enqueue(module, kernel, launch)) ||
         locate(launch);
}

static bool occupancy(Module *base, int index, int threads, int64_t shared_bytes, int *blocks) {
  CudaModule *module = (CudaModule *)base;
  LoadedKernel *kernel = &module->kernels[index];
  *blocks = 0;
  if (threads > kernel->max_threads ||
      shared_bytes > module->gpu->shared_limit - kernel->static_shared)
    return true;
  return allow_shared(module, kernel, shared_bytes) &&
         CUTE_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, kernel->function, threads,
                     (size_t)shared_bytes);
}

// ---- Tensor maps

enum { MAX_MAP_RANK = 5, MAX_BOX = 256, MAP_UNIT = 16 };

// The driver says only "invalid argument", and takes narrower numbers than the spec holds.
static bool check_map(const TensorMapSpec *spec) {
  if (spec->rank < 1 || spec->rank > MAX_MAP_RANK)
    return CUTE_REFUSE("a tensor map has rank 1 to %d, not %" PRId64, MAX_MAP_RANK, spec->rank);
  if ((uintptr_t)spec->address % MAP_UNIT)
    return CUTE_REFUSE("a tensor map's address must be aligned to %d bytes, and %p is not",
                       MAP_UNIT, spec->address);
  for (int i = 0; i < spec->rank; i++) {
    if (spec->extents[i] < 1 || spec->extents[i] > 1ll << 32)
      return CUTE_REFUSE("extent %d of a tensor map is %" PRId64 ", outside 1 to 2^32", i,
                         spec->extents[i]);
    if (spec->box[i] < 1 || spec->box[i] > MAX_BOX)
      return CUTE_REFUSE("extent %d of a tensor map's box is %" PRId64 ", outside 1 to %d", i,
                         spec->box[i], MAX_BOX);
    int64_t stride = spec->strides[i];
    if (i > 0 && (stride < 0 || stride >= 1ll << 40 || stride % MAP_UNIT))
      return CUTE_REFUSE("stride %d of a tensor map is %" PRId64
                         " bytes; it must be a multiple of %d from 0 to 2^40",
                         i, stride, MAP_UNIT);
  }
  return true;
}

// On Blackwell, drivers up to CUDA 13.1 set a bit that makes TMA fault on a tensor of less than 128
// KiB that is not dense. NVIDIA's release notes say to clear it, and CUTLASS does that for every
// tensor so small.
static void mend_small_map(const TensorMapSpec *spec, uint8_t *map) {
  enum { SMALL = 128 << 10, BIT = 85 };
  static const int widths[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4}; // by CUtensorMapDataType
  bool is_listed = (size_t)spec->data_type < sizeof widths / sizeof *widths;
  double bytes = (double)spec->extents[0] * (is_listed ? widths[spec->data_type] : 0.5);
  for (int i = 1; i < spec->rank; i++)
    bytes += (double)(spec->extents[i] - 1) * (double)spec->strides[i];
  if (bytes < SMALL && cute_gpu_find(CUTE_DEVICE_AUTO)->spoils_small_maps)
    map[BIT / 8] &= (uint8_t)~(1 << BIT % 8);
}

static bool encode_tensor_map(const TensorMapSpec *spec, void *map) {
  static const uint32_t every_element[MAX_MAP_RANK] = {1, 1, 1, 1, 1};
  if (!check_map(spec))
    return false;
  uint32_t box[MAX_MAP_RANK] = {0};
  for (int i = 0; i < spec->rank; i++)
    box[i] = (uint32_t)spec->box[i];
  if (!CUTE_DRIVER(cuTensorMapEncodeTiled, map, (int)spec->data_type, (uint32_t)spec->rank,
                   spec->address, (const uint64_t *)spec->extents,
                   (const uint64_t *)spec->strides + 1, box, every_element, 0, (int)spec->swizzle,
                   (int)spec->l2_promotion, 0))
    return false;
  mend_small_map(spec, map);
  return true;
}

const DeviceTable cute_cuda_device = {cute_gpu_enter, cute_gpu_leave,   load, unload, launch_kernel,
                                      occupancy,      encode_tensor_map};
