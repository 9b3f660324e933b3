// Calls an entry, and serves the compiled code while it runs: the functions of abi.h.
#include "runtime/callable.h"

#include "layout/floats.h"
#include "layout/overlap.h"
#include "runtime/bounds.h"
#include "runtime/error.h"
#include "runtime/format.h"
#include "runtime/schedules.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static bool prepare(void *data) {
  Callable *callable = data;
  return cute_signature_prepare(&callable->arena, callable->variants[0].artifact,
                                &callable->signature);
}

Callable *cute_callable_create(const DeviceTable *table, const Variant *variants, int count) {
  Callable *callable = cute_allocate(1, sizeof *callable);
  if (!callable)
    return NULL;
  callable->table = table;
  callable->variants = variants;
  callable->variant_count = count;
  pthread_mutex_init(&callable->loading, NULL);
  if (cute_guard(&callable->arena, prepare, callable))
    return callable;
  cute_callable_destroy(callable);
  return NULL;
}

void cute_callable_destroy(Callable *callable) {
  if (!callable)
    return;
  for (int device = 0; device < MAX_DEVICES; device++)
    if (callable->modules[device])
      callable->table->unload(callable->modules[device]);
  pthread_mutex_destroy(&callable->loading);
  cute_arena_release(&callable->arena);
  free(callable);
}

// ---- One call

typedef struct ActiveCall {
  Callable *callable;
  const Memory *memories;
  void *stream;
  Schedule schedule;
  Visit visit;
  bool entered;
  Module *module;
  jmp_buf escape;
} ActiveCall;

static _Thread_local ActiveCall *running;

static Module *load_once(Callable *callable, int device) {
  pthread_mutex_lock(&callable->loading);
  if (!callable->modules[device])
    callable->modules[device] =
        callable->table->load(device, callable->variants, callable->variant_count);
  Module *module = callable->modules[device];
  pthread_mutex_unlock(&callable->loading);
  return module;
}

bool cute_callable_load(Callable *callable, int device) {
  Visit visit = {.device = device};
  if (!callable->table->enter(&visit))
    return false;
  bool ok = load_once(callable, visit.device);
  callable->table->leave(&visit);
  return ok;
}

// Goes to the call's device when it is first needed, so that an entry without kernels needs none.
static bool attach(ActiveCall *call) {
  if (call->module)
    return true;
  Callable *callable = call->callable;
  call->entered = callable->table->enter(&call->visit);
  if (!call->entered)
    return false;
  call->module = atomic_load_explicit(&callable->modules[call->visit.device], memory_order_acquire);
  if (!call->module)
    call->module = load_once(callable, call->visit.device);
  return call->module;
}

static bool run_entry(ActiveCall *call, HostEntry *entry, const uint64_t *slots) {
  if (_setjmp(call->escape))
    return false;
  entry(slots);
  return true;
}

// Only the device can tell which of several variants to run.
static bool run(ActiveCall *call, const uint64_t *slots) {
  const Callable *callable = call->callable;
  if (callable->variant_count > 1 && !attach(call))
    return false;
  const Variant *variant = call->module ? call->module->variant : callable->variants;
  ActiveCall *outer = running;
  running = call;
  bool ok = run_entry(call, variant->code->entry, slots);
  running = outer;
  return ok;
}

bool cute_callable_run(Callable *callable, const Packing *packing, void *stream,
                       Schedule schedule) {
  // An initializer would clear the jmp_buf too, which takes as long as a tensor's checks.
  ActiveCall call;
  call.callable = callable;
  call.memories = packing->memories;
  call.stream = stream;
  call.schedule = schedule;
  call.visit = (Visit){.device = packing->device};
  call.entered = false;
  call.module = NULL;
  bool ok = run(&call, packing->slots);
  if (call.entered)
    callable->table->leave(&call.visit);
  return ok;
}

static CuteStatus call_with(Callable *callable, const CuteArgument *arguments, int count,
                            const FlatValue *values, int device, void *stream) {
  const Signature *signature = &callable->signature;
  uint64_t slots[signature->slot_count + 1];
  SymbolValue symbols[signature->symbol_count + 1];
  Memory memories[signature->memory_count + 1];
  int64_t numbers[signature->number_count + 1];
  memset(symbols, 0, sizeof symbols);
  Packing packing = {
      callable->variants[0].artifact->simulated, device, slots, symbols, memories, numbers};
  if (!(values ? cute_signature_pack_flat(signature, values, &packing)
               : cute_signature_pack(signature, arguments, count, &packing)))
    return cute_error_status();
  return cute_status(callable->seed || callable->more_schedules || callable->excuses_unwritten
                         ? cute_schedules_run(callable, &packing)
                         : cute_callable_run(callable, &packing, stream, (Schedule){0}));
}

CuteStatus cute_callable_call(Callable *callable, const CuteArgument *arguments, int count,
                              int device, void *stream) {
  FloatModes modes = cute_float_modes_reset();
  CuteStatus status = call_with(callable, arguments, count, NULL, device, stream);
  cute_float_modes_restore(modes);
  return status;
}

CuteStatus cute_callable_call_flat(Callable *callable, const FlatValue *values, void *stream) {
  FloatModes modes = cute_float_modes_reset();
  CuteStatus status = call_with(callable, NULL, 0, values, CUTE_DEVICE_AUTO, stream);
  cute_float_modes_restore(modes);
  return status;
}

static void abandon_unless(bool ok) {
  if (!ok)
    _longjmp(running->escape, 1);
}

// ---- Launches

enum { MAX_THREADS = 1024, MAX_CLUSTER = 16 };

static bool check_axes(const char *location, const char *what, const int64_t sizes[3],
                       int64_t least, const int64_t limits[3]) {
  for (int axis = 0; axis < 3; axis++)
    if (sizes[axis] < least || sizes[axis] > limits[axis])
      return CUTE_FAIL_AT(location,
                          "the %s's size along %c is %" PRId64 ", outside %" PRId64 " to %" PRId64,
                          what, "xyz"[axis], sizes[axis], least, limits[axis]);
  return true;
}

static int64_t volume(const int64_t sizes[3]) { return sizes[0] * sizes[1] * sizes[2]; }

static bool check_cluster(const char *location, const LaunchSize *size) {
  static const int64_t limits[3] = {MAX_CLUSTER, MAX_CLUSTER, MAX_CLUSTER};
  if (!check_axes(location, "cluster", size->cluster, 1, limits))
    return false;
  if (volume(size->cluster) > MAX_CLUSTER)
    return CUTE_FAIL_AT(location, "a cluster has at most %d blocks, not %" PRId64, MAX_CLUSTER,
                        volume(size->cluster));
  for (int axis = 0; axis < 3; axis++)
    if (size->cluster[axis] > 1 && size->grid[axis] % size->cluster[axis])
      return CUTE_FAIL_AT(location,
                          "the grid's size along %c, %" PRId64
                          ", is not a multiple of the cluster's, %" PRId64,
                          "xyz"[axis], size->grid[axis], size->cluster[axis]);
  return true;
}

static bool check_size(const char *location, const LaunchSize *size) {
  static const int64_t grid_limits[3] = {INT32_MAX, 65535, 65535};
  static const int64_t block_limits[3] = {MAX_THREADS, MAX_THREADS, 64};
  if (!check_axes(location, "grid", size->grid, 0, grid_limits) ||
      !check_axes(location, "block", size->block, 1, block_limits))
    return false;
  if (volume(size->block) > MAX_THREADS)
    return CUTE_FAIL_AT(location, "a block has at most %d threads, not %" PRId64, MAX_THREADS,
                        volume(size->block));
  if (size->shared_bytes < 0)
    return CUTE_FAIL_AT(location, "a launch cannot have %" PRId64 " bytes of shared memory",
                        size->shared_bytes);
  return check_cluster(location, size);
}

static bool is_empty(const int64_t grid[3]) {
  return (!grid[0] || !grid[1] || !grid[2]) && grid[0] >= 0 && grid[1] >= 0 && grid[2] >= 0;
}

bool cute_launch_check_shared(const Launch *launch, int64_t static_bytes, int64_t limit,
                              const char *target) {
  return launch->size->shared_bytes <= limit - static_bytes ||
         CUTE_FAIL_AT(launch->location,
                      "the kernel needs %" PRIu64 " bytes of shared memory, and the limit on %s is "
                      "%" PRId64,
                      (uint64_t)launch->size->shared_bytes + (uint64_t)static_bytes, target, limit);
}

void cute_host_launch(const char *location, int32_t kernel, const LaunchSize *size,
                      void *const *parameters) {
  if (is_empty(size->grid))
    return;
  ActiveCall *call = running;
  Launch launch = {.location = location,
                   .kernel = kernel,
                   .size = size,
                   .parameters = parameters,
                   .stream = call->stream,
                   .memory_count = call->callable->signature.memory_count,
                   .memories = call->memories,
                   .reporter = &call->callable->reporter,
                   .schedule = call->schedule};
  abandon_unless(check_size(location, size) && attach(call) &&
                 call->callable->table->launch(call->module, &launch));
}

// ---- The other services

void cute_host_fail(const char *location, const char *message, int64_t a, int64_t b, int64_t c,
                    int64_t d) {
  char text[ERROR_MESSAGE_SIZE];
  cute_format_check(text, sizeof text, message, (const int64_t[]){a, b, c, d});
  abandon_unless(CUTE_FAIL_AT(location, "%s", text));
}

void cute_host_access(const char *location, uint64_t memories, const void *address, int64_t bytes) {
  const Memory *source = NULL;
  for (int i = running->callable->signature.memory_count - 1; i >= 0; i--) {
    if (!(memories >> i % 64 & 1))
      continue;
    source = &running->memories[i];
    if (cute_memory_holds(source, (uintptr_t)address, bytes))
      return;
  }
  abandon_unless(!source || cute_memory_refuse(location, source, (uintptr_t)address, bytes));
}

void cute_host_print(const char *format, const void *arguments) {
  if (!running->schedule.quiet)
    cute_format_print(stdout, format, arguments);
}

int32_t cute_host_sm_count(void) {
  abandon_unless(attach(running));
  return cute_schedule_sm_count(running->module, running->schedule);
}

int32_t cute_host_occupancy(int32_t kernel, int64_t threads, int64_t shared_bytes) {
  int blocks = 0;
  if (threads >= 1 && threads <= MAX_THREADS && shared_bytes >= 0)
    abandon_unless(attach(running) &&
                   running->callable->table->occupancy(running->module, kernel, (int)threads,
                                                       shared_bytes, &blocks));
  return blocks;
}

static Footprint footprint_of(uint64_t address, const int64_t *shape) {
  return (Footprint){address, shape[0], shape[1], shape + 2, shape + 2 + shape[1]};
}

int32_t cute_host_overlaps(uint64_t x_address, const int64_t *x_shape, uint64_t y_address,
                           const int64_t *y_shape, int32_t in_place) {
  Footprint x = footprint_of(x_address, x_shape), y = footprint_of(y_address, y_shape);
  return !(in_place && cute_footprints_equal(&x, &y)) && cute_footprints_overlap(&x, &y);
}

int32_t cute_host_repeating_mode(const int64_t *shape) {
  Footprint x = footprint_of(0, shape);
  return cute_footprint_repeating_mode(&x);
}

void cute_host_encode_tensor_map(const char *location, const TensorMapSpec *spec, void *map) {
  enum { MAP_BYTES = 128, STRIDE_UNIT = 16, MAX_MAP_RANK = 5 };
  TensorMapSpec legal = *spec;
  bool has_no_elements = false;
  for (int i = 0; i < spec->rank && i < MAX_MAP_RANK; i++)
    has_no_elements |= spec->extents[i] == 0;
  abandon_unless(attach(running));
  if (has_no_elements)
    legal.address = running->module->nowhere;
  if (has_no_elements && !legal.address) {
    memset(map, 0, MAP_BYTES);
    return;
  }
  for (int i = 0; i < spec->rank && i < MAX_MAP_RANK; i++) {
    if (has_no_elements)
      legal.extents[i] = 1;
    if (has_no_elements ||
        (spec->extents[i] == 1 && (spec->strides[i] <= 0 || spec->strides[i] % STRIDE_UNIT)))
      legal.strides[i] = STRIDE_UNIT;
  }
  abandon_unless(running->callable->table->encode_tensor_map(&legal, map) ||
                 CUTE_FAIL_AT(location, "%s", cute_error_message()));
}
