// The one table of functions behind which the CUDA driver and the simulator sit.
#ifndef CUTE_RUNTIME_DEVICE_H
#define CUTE_RUNTIME_DEVICE_H

#include "runtime/abi.h"
#include "runtime/signature.h"

#include <cute/device.h>

enum { MAX_DEVICES = 64 };

// An entry, compiled for one target and linked.
typedef struct Variant {
  const Artifact *artifact;
  const Code *code;
} Variant;

// A variant's kernels on one device. Each device extends this with its own state.
typedef struct Module {
  const Variant *variant;
  int sm_count;
  void *nowhere; // see CUTE_NOWHERE; NULL if no kernel takes a tensor map
  bool varies;   // a schedule may have another number of SMs
} Module;

// How the simulator orders one call. A zeroed one is the usual order.
// A run in which a read of unwritten shared memory is noted, and not reported.
typedef struct UnwrittenTrial {
  uint8_t flipped; // the bits in which such memory differs from its usual bytes
  bool was_read, has_printed;
} UnwrittenTrial;

typedef struct Schedule {
  uint64_t seed;
  bool quiet;            // it prints nothing
  UnwrittenTrial *trial; // or NULL
} Schedule;

// Any eight seeds in a row have each number from 1 to 8.
static inline int cute_schedule_sm_count(const Module *module, Schedule schedule) {
  return schedule.seed && module->varies ? (int)(schedule.seed * 5 % 8 + 1) : module->sm_count;
}

// A thread's stay on one device.
typedef struct Visit {
  int device; // may be CUTE_DEVICE_AUTO on entry
  bool restore, relaxed;
  void *previous;
  int capture_mode; // to put back, if it was relaxed
} Visit;

// Gets the simulator's memory reports, unless `report` is NULL.
typedef struct Reporter {
  void (*report)(void *data, const char *text, size_t size);
  void *data;
} Reporter;

typedef struct Launch {
  const char *location;
  int kernel;
  const LaunchSize *size; // not empty, and within the limits that all targets share
  void *const *parameters;
  void *stream;
  int memory_count; // of the entry's arguments
  const Memory *memories;
  const Reporter *reporter;
  Schedule schedule;
} Launch;

// A function that fails records why. Those after `leave`, but for `unload`, run during a visit.
typedef struct DeviceTable {
  bool (*enter)(Visit *visit);
  void (*leave)(const Visit *visit);
  // Loads the variant that suits the device best.
  Module *(*load)(int device, const Variant *variants, int count);
  // Waits for nothing, though the module's kernels may be queued, or held by a graph.
  void (*unload)(Module *module);
  bool (*launch)(Module *module, const Launch *launch);
  bool (*occupancy)(Module *module, int kernel, int threads, int64_t shared_bytes, int *blocks);
  bool (*encode_tensor_map)(const TensorMapSpec *spec, void *map);
} DeviceTable;

extern const DeviceTable cute_cuda_device;
// The driver unloads code only once the whole GPU is idle, so the table's `unload` leaves that to
// the next `load`, which has to wait as well. This does it now.
void cute_cuda_unload_retired(void);

// Whether the launch's shared memory is within the limit; records the failure if not.
bool cute_launch_check_shared(const Launch *launch, int64_t static_bytes, int64_t limit,
                              const char *target);

#endif
