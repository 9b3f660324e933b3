// The simulator behind the runtime's table of device functions.
#include "sim/device.h"

#include "runtime/error.h"
#include "runtime/target.h"
#include "sim/module/module.h"
#include "sim/sim.h"
#include "sim/stream.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct SimModule {
  Module base;
  SimDevice device;
  SimProgram *program;
  PtxModule *kernels[]; // if the artifact has the PTX of a GPU, and no sites
} SimModule;

// Of the call that is running on this thread. An interrupt check may make another.
static _Thread_local SimStream *call_stream;

static bool enter(Visit *visit) {
  if (visit->device != CUTE_DEVICE_AUTO && visit->device != 0)
    return CUTE_REFUSE("the function was compiled for the simulator, not for cuda:%d",
                       visit->device);
  SimStream *stream = cute_allocate(1, sizeof *stream);
  if (!stream)
    return false;
  visit->device = 0;
  visit->previous = call_stream;
  call_stream = stream;
  return true;
}

static void leave(const Visit *visit) {
  cute_pool_release(&call_stream->pool);
  free(call_stream);
  call_stream = visit->previous;
}

static void unload(Module *base) {
  SimModule *module = (SimModule *)base;
  cute_sim_program_destroy(module->program);
  for (int i = 0; i < base->variant->artifact->kernel_count; i++)
    cute_ptx_module_destroy(module->kernels[i]);
  free(module);
}

static bool load_code(SimModule *module, const Artifact *artifact) {
  for (int i = 0; artifact->image.ptx.size && i < artifact->kernel_count; i++) {
    module->kernels[i] =
        cute_ptx_module_load("<ptx>", artifact->image.ptx.data, artifact->kernels[i].symbol);
    if (!module->kernels[i])
      return false;
  }
  module->program = cute_sim_program_create(artifact->sites, artifact->site_count);
  return module->program || CUTE_OUT_OF_MEMORY();
}

static Module *load(int device, const Variant *variants, int count) {
  (void)device;
  (void)count; // there is one of each
  const Artifact *artifact = variants->artifact;
  SimModule *module =
      cute_allocate(1, sizeof *module + (size_t)artifact->kernel_count * sizeof(PtxModule *));
  if (!module)
    return NULL;
  enum { UNMAPPED = 256 };
  module->base =
      (Module){variants, cute_sim_default_sm_count(), (void *)UNMAPPED, !getenv("CUTE_SIM_SMS")};
  module->device = (SimDevice){module->base.sm_count, cute_target_shared_limit(artifact->target)};
  if (load_code(module, artifact))
    return &module->base;
  unload(&module->base);
  return NULL;
}

static void print(void *data, const char *text, size_t size) {
  (void)data;
  fwrite(text, 1, size, stdout);
}

// A bare pointer has no bounds, and may write to any tensor.
static int list_tensors(const Launch *launch, SimTensor *tensors) {
  const Memory *end = launch->memories + launch->memory_count;
  bool writes_anywhere = false;
  for (const Memory *memory = launch->memories; memory < end; memory++)
    writes_anywhere |= memory->rank < 0 && memory->pattern->written;
  int count = 0;
  for (const Memory *memory = launch->memories; memory < end; memory++) {
    if (memory->rank < 0)
      continue;
    tensors[count++] = (SimTensor){.name = memory->pattern->name,
                                   .memory = (int)(memory - launch->memories),
                                   .data = memory->address,
                                   .element_bits = memory->pattern->dtype.bits,
                                   .rank = memory->rank,
                                   .extents = memory->extents,
                                   .strides = memory->strides,
                                   .read_only = !memory->pattern->written && !writes_anywhere};
  }
  return count;
}

static bool has_early_start(const Artifact *artifact) {
  bool any = false;
  for (int i = 0; i < artifact->kernel_count; i++)
    any |= artifact->kernels[i].starts_early;
  return any;
}

// A grid that no GPU could hold at once is refused, with the driver's name for that.
static bool make_room_for_all(SimLaunch *launch) {
  enum { MOST_SMS = 192 };
  const LaunchSize *size = &launch->size;
  int64_t each = cute_sim_occupancy(
      &launch->device, size->block[0] * size->block[1] * size->block[2], size->shared_bytes);
  int64_t blocks = size->grid[0] * size->grid[1] * size->grid[2];
  if (blocks > MOST_SMS * each)
    return CUTE_FAIL_AT(launch->location,
                        "no GPU holds the %lld blocks of this cooperative launch at once "
                        "(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)",
                        (long long)blocks);
  while (launch->device.sm_count * each < blocks)
    launch->device.sm_count++;
  return true;
}

static bool launch_kernel(Module *base, const Launch *launch) {
  const SimModule *module = (const SimModule *)base;
  const Artifact *artifact = base->variant->artifact;
  const PtxModule *loaded = artifact->module ? artifact->module : module->kernels[launch->kernel];
  if (loaded && loaded->unsimulated)
    return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s", loaded->unsimulated);
  if (!cute_launch_check_shared(launch, loaded ? loaded->static_shared_bytes : 0,
                                module->device.max_shared_bytes, artifact->target))
    return false;
  SimTensor tensors[launch->memory_count + 1];
  SimLaunch simulated = {
      .program = loaded ? &loaded->program : module->program,
      .module = loaded,
      .confined = artifact->confined,
      .kernel = loaded ? cute_ptx_module_kernel : base->variant->code->kernels[launch->kernel],
      .location = launch->location,
      .device = {cute_schedule_sm_count(base, launch->schedule), module->device.max_shared_bytes},
      .seed = launch->schedule.seed,
      .size = *launch->size,
      .parameters = launch->parameters,
      .check = artifact->checked,
      .starts_early = artifact->kernels[launch->kernel].starts_early,
      .is_independent = artifact->kernels[launch->kernel].is_independent,
      .stream = has_early_start(artifact) ? call_stream : NULL,
      .trial = launch->schedule.trial,
      .tensor_count = list_tensors(launch, tensors),
      .tensors = tensors,
      .on_print = launch->schedule.quiet ? NULL : print,
      .on_memory_report = launch->schedule.quiet ? NULL : launch->reporter->report,
      .data = launch->reporter->data};
  bool is_cooperative =
      artifact->kernels[launch->kernel].is_cooperative || (loaded && loaded->is_cooperative);
  if (is_cooperative && !make_room_for_all(&simulated))
    return false;
  char *error = NULL;
  SimOutcome outcome = cute_sim_launch(&simulated, &error);
  if (outcome == SIM_SUCCEEDED)
    return true;
  if (outcome == SIM_INTERRUPTED)
    return CUTE_FAIL(CUTE_ERROR_INTERRUPTED, "the launch was interrupted");
  if (!error)
    return CUTE_OUT_OF_MEMORY();
  cute_error_set(CUTE_ERROR_RUN, "%s", error);
  free(error);
  return false;
}

static bool occupancy(Module *module, int kernel, int threads, int64_t shared_bytes, int *blocks) {
  (void)kernel;
  *blocks = cute_sim_occupancy(&((SimModule *)module)->device, threads, shared_bytes);
  return true;
}

static bool encode_tensor_map(const TensorMapSpec *spec, void *map) {
  char error[512];
  return cute_sim_encode_tensor_map(spec, map, error, sizeof error) || CUTE_REFUSE("%s", error);
}

const DeviceTable cute_simulator_device = {
    enter, leave, load, unload, launch_kernel, occupancy, encode_tensor_map};
