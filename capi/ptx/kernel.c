// Loads a PTX entry, and launches it through the runtime.
#include "capi/ptx/kernel.h"

#include "layout/floats.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/schedules.h"
#include "runtime/target.h"
#include "sim/device.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

// The one slot of the host code points to this.
typedef struct PtxHostLaunch {
  const char *location;
  LaunchSize size;
  void *const *parameters;
} PtxHostLaunch;

static void host_entry(const uint64_t *slots) {
  const PtxHostLaunch *launch = (const PtxHostLaunch *)(uintptr_t)slots[0];
  cute_host_launch(launch->location, 0, &launch->size, launch->parameters);
}

static const Code code = {host_entry, NULL};

// ---- Loading

static bool describe(void *data) {
  CutePtx *kernel = data;
  PtxModule *module = kernel->module;
  Arena *arena = &module->program.arena;
  kernel->function = module->entry->function;
  kernel->parameters =
      CUTE_NEW(arena, CutePtxParameter, (size_t)kernel->function->parameter_count + 1);
  for (int i = 0; i < kernel->function->parameter_count; i++) {
    const PtxParameter *parameter = &kernel->function->parameters[i];
    const char *type = parameter->type->name;
    uint32_t each = type_bytes(parameter->type) ? (uint32_t)type_bytes(parameter->type) : 1;
    if (parameter->is_array)
      type = cute_arena_format(arena, "%s[%u]", type, parameter->size / each);
    kernel->parameters[i] = (CutePtxParameter){parameter->name, type, parameter->size};
  }
  kernel->kernel =
      (ArtifactKernel){.symbol = module->entry->name, .is_cooperative = module->is_cooperative};
  kernel->artifact.entry = module->entry->name;
  kernel->artifact.target = kernel->artifact.image.target = module->target;
  kernel->artifact.kernel_count = 1;
  kernel->artifact.kernels = &kernel->kernel;
  kernel->variant = (Variant){&kernel->artifact, &code};
  kernel->on_gpu = cute_callable_create(&cute_cuda_device, &kernel->variant, 1);
  return kernel->on_gpu;
}

// An editor may put a byte order mark first, and NVRTC puts a NUL last.
static char *plain_text(const char *path, const char *text, size_t size) {
  static const char mark[] = "\xef\xbb\xbf";
  size_t skipped = size >= 3 && memcmp(text, mark, 3) == 0 ? 3 : 0;
  while (size > skipped && !text[size - 1])
    size--;
  if (size > INT_MAX || (size && memchr(text, 0, size))) {
    cute_error_set(CUTE_ERROR_COMPILE, "%s:1:1: error: %s", path,
                   size > INT_MAX
                       ? "PTX can have at most 2 GiB"
                       : "this holds a NUL, as UTF-16 or a cubin would; PTX is ASCII text");
    return NULL;
  }
  char *copy = cute_allocate(size + 1, 1);
  return copy && size ? memcpy(copy, text + skipped, size - skipped) : copy;
}

CutePtx *cute_ptx_load(const char *path, const char *text, size_t size, const char *entry) {
  path = path ? path : "<ptx>";
  CutePtx *kernel = cute_allocate(1, sizeof *kernel);
  if (!kernel)
    return NULL;
  const char *plain = kernel->artifact.image.ptx.data = plain_text(path, text, text ? size : 0);
  kernel->module = plain ? cute_ptx_module_load(path, plain, entry) : NULL;
  if (kernel->module && cute_guard(&kernel->module->program.arena, describe, kernel))
    return kernel;
  cute_ptx_destroy(kernel);
  return NULL;
}

CutePtx *cute_ptx_load_file(const char *path, const char *entry) {
  Bytes text;
  if (!cute_file_read(path, &text))
    return NULL;
  CutePtx *kernel = cute_ptx_load(path, text.data, text.size, entry);
  free((void *)text.data);
  return kernel;
}

void cute_ptx_destroy(CutePtx *kernel) {
  if (!kernel)
    return;
  cute_callable_destroy(kernel->on_gpu);
  cute_ptx_module_destroy(kernel->module);
  free((void *)kernel->artifact.image.ptx.data);
  free(kernel);
}

const char *cute_ptx_entry(const CutePtx *kernel) { return kernel->artifact.entry; }
const char *cute_ptx_target(const CutePtx *kernel) { return kernel->artifact.target; }

const CutePtxParameter *cute_ptx_parameter(const CutePtx *kernel, int index) {
  return index >= 0 && index < kernel->function->parameter_count ? &kernel->parameters[index]
                                                                 : NULL;
}

// ---- Launching

static bool choose_shape(const CutePtx *kernel, const char *what, const int64_t given[3],
                         const int64_t required[3], int64_t most, int64_t shape[3]) {
  const int64_t *chosen = given[0] ? given : required;
  double volume = 1;
  for (int axis = 0; axis < 3; axis++) {
    shape[axis] = chosen[axis] ? chosen[axis] : 1;
    volume *= (double)shape[axis];
  }
  const char *location = kernel->module->location;
  if (required[0] && memcmp(shape, required, 3 * sizeof *shape) != 0)
    return CUTE_REFUSE("%s: error: the entry requires a %s of (%" PRId64 ",%" PRId64 ",%" PRId64
                       "), not (%" PRId64 ",%" PRId64 ",%" PRId64 ")",
                       location, what, required[0], required[1], required[2], shape[0], shape[1],
                       shape[2]);
  return !most || volume <= (double)most ||
         CUTE_REFUSE("%s: error: the entry allows a %s of at most %" PRId64 ", not %.0f", location,
                     what, most, volume);
}

static bool choose_size(const CutePtx *kernel, const CutePtxLaunch *launch, LaunchSize *size) {
  const PtxFunction *entry = kernel->function;
  if (!launch->block[0] && !entry->required_block[0])
    return CUTE_REFUSE("%s: error: the launch needs a block's size, since the entry requires none",
                       kernel->module->location);
  for (int axis = 0; axis < 3; axis++)
    size->grid[axis] = launch->grid[axis] || !axis ? launch->grid[axis] : 1;
  size->shared_bytes = launch->shared_bytes;
  return choose_shape(kernel, "block", launch->block, entry->required_block, entry->most_threads,
                      size->block) &&
         choose_shape(kernel, "cluster", launch->cluster, entry->required_cluster,
                      entry->most_cluster_blocks, size->cluster);
}

// Schedules can restore only the memory that they know.
static bool simulate(const CutePtx *kernel, const CutePtxLaunch *launch, const PtxArguments *packed,
                     const Packing *packing) {
  if (launch->schedules < 0)
    return CUTE_REFUSE("there cannot be %d schedules", launch->schedules);
  if (launch->on_memory_report && !launch->check)
    return CUTE_REFUSE("a memory report needs checks");
  Artifact artifact = kernel->artifact;
  artifact.target = cute_target_shared_limit(artifact.target) ? artifact.target : "sm_80";
  artifact.image = (DeviceImage){0};
  artifact.simulated = true;
  artifact.checked = launch->check;
  artifact.module = kernel->module;
  artifact.confined = !packed->hides_addresses || launch->schedules;
  Variant variant = {&artifact, &code};
  Callable *callable = cute_callable_create(&cute_simulator_device, &variant, 1);
  if (!callable)
    return false;
  callable->signature.memory_count = packed->memory_count;
  callable->reporter = (Reporter){launch->on_memory_report, launch->report_data};
  callable->seed = launch->seed;
  callable->more_schedules = launch->schedules;
  bool ok = cute_schedules_run(callable, packing);
  cute_callable_destroy(callable);
  return ok;
}

static bool run(CutePtx *kernel, const CutePtxLaunch *launch, const PtxArguments *packed) {
  PtxHostLaunch host = {.location = kernel->module->location, .parameters = packed->parameters};
  if (!choose_size(kernel, launch, &host.size))
    return false;
  bool is_on_gpu = packed->device.device_type == kDLCUDA;
  Packing packing = {.device = is_on_gpu ? packed->device.device_id : 0,
                     .slots = &(uint64_t){(uintptr_t)&host},
                     .memories = packed->memories};
  return is_on_gpu ? cute_callable_run(kernel->on_gpu, &packing, launch->stream, (Schedule){0})
                   : simulate(kernel, launch, packed, &packing);
}

CuteStatus cute_ptx_launch(CutePtx *kernel, const CutePtxLaunch *launch,
                           const CuteArgument *arguments, int count) {
  DLDeviceType type = launch->device.device_type;
  if (type && type != kDLCPU && type != kDLCUDA)
    return cute_status(CUTE_REFUSE("a launch's device is kDLCPU or kDLCUDA, not %d", type));
  FloatModes modes = cute_float_modes_reset();
  PtxArguments packed = {.device = launch->device};
  bool ok = cute_ptx_pack(kernel, arguments, count, &packed) && run(kernel, launch, &packed);
  free(packed.allocation);
  cute_float_modes_restore(modes);
  return cute_status(ok);
}
