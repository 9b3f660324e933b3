// Sets up the machine of a launch, runs it from the host's stack, and takes it down.
#include "runtime/interrupt.h"
#include "sim/check/check.h"
#include "sim/report.h"

#include <stdlib.h>

enum { DEFAULT_SMS = 4, MAX_SMS = 1024, SM_THREADS = 2048, SM_BLOCKS = 32, RESERVED_SHARED = 1024 };

_Thread_local Machine *cute_sim_machine;

int cute_sim_default_sm_count(void) {
  const char *text = getenv("CUTE_SIM_SMS");
  char *end = NULL;
  long count = text ? strtol(text, &end, 10) : 0;
  return count >= 1 && count <= MAX_SMS && !*end ? (int)count : DEFAULT_SMS;
}

int cute_sim_occupancy(const SimDevice *device, int64_t threads, int64_t shared_bytes) {
  if (threads < 1 || threads > MAX_BLOCK_THREADS || shared_bytes < 0 ||
      shared_bytes > device->max_shared_bytes)
    return 0;
  int64_t by_threads = SM_THREADS / ((threads + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE);
  int64_t by_shared =
      (device->max_shared_bytes + RESERVED_SHARED) / (shared_bytes + RESERVED_SHARED);
  int64_t blocks = by_threads < by_shared ? by_threads : by_shared;
  return blocks < SM_BLOCKS ? (int)blocks : SM_BLOCKS;
}

static void measure(Machine *machine) {
  const LaunchSize *size = &machine->launch->size;
  machine->block_threads = machine->cluster_blocks = 1;
  machine->cluster_count = 1;
  for (int axis = 0; axis < 3; axis++) {
    machine->block_shape[axis] = (uint32_t)size->block[axis];
    machine->cluster_shape[axis] = size->cluster[axis] > 0 ? (uint32_t)size->cluster[axis] : 1;
    machine->cluster_grid[axis] = (uint32_t)(size->grid[axis] / machine->cluster_shape[axis]);
    machine->block_threads *= machine->block_shape[axis];
    machine->cluster_blocks *= machine->cluster_shape[axis];
    machine->cluster_count *= machine->cluster_grid[axis];
  }
  machine->block_warps = (machine->block_threads + WARP_SIZE - 1) / WARP_SIZE;

  const SimDevice *device = &machine->launch->device;
  uint64_t blocks =
      (uint64_t)device->sm_count *
      (uint64_t)cute_sim_occupancy(device, machine->block_threads, size->shared_bytes);
  uint64_t slots = blocks < machine->cluster_blocks ? 1 : blocks / machine->cluster_blocks;
  machine->slot_count = (uint32_t)(slots < machine->cluster_count ? slots : machine->cluster_count);
}

static void on_exhaustion(void) { cute_machine_stop(cute_sim_machine); }

// The caller's functions run on the caller's own stack, and may launch in their turn.
static void run(Machine *machine) {
  const SimLaunch *launch = machine->launch;
  Machine *outer = cute_sim_machine;
  FaultGuard guard;
  cute_fault_guard(&guard);
  for (Fiber *next = machine->scheduler; next && !machine->interrupted;) {
    cute_sim_machine = machine;
    cute_machine_switch(machine, next);
    cute_sim_machine = outer;
    next = machine->paused;
    machine->paused = NULL;
    if (machine->printed && launch->trial)
      launch->trial->has_printed = true;
    if (machine->printed && launch->on_print)
      launch->on_print(launch->data, machine->printed, machine->printed_size);
    free((void *)machine->printed);
    machine->printed = NULL;
    machine->interrupted = next && cute_interrupt_is_due() && cute_interrupt_is_wanted();
  }
  cute_fault_unguard(&guard);
}

SimOutcome cute_sim_launch(const SimLaunch *launch, char **error) {
  Machine machine = {.launch = launch, .pool.on_exhaustion = on_exhaustion};
  measure(&machine);
  machine.fiber = &machine.host;
  machine.scheduler = cute_fiber_create(&machine.fibers, cute_machine_schedule);
  if (machine.scheduler)
    run(&machine);

  bool succeeded = machine.ended && !machine.findings;
  *error = machine.findings && !machine.interrupted ? cute_report_text(&machine) : NULL;
  if (machine.ended && machine.checker && launch->on_memory_report)
    succeeded &= cute_traffic_report(&machine);
  cute_cluster_release_all(&machine);
  cute_fiber_release(&machine.fibers);
  cute_pool_release(&machine.pool);
  return machine.interrupted ? SIM_INTERRUPTED : succeeded ? SIM_SUCCEEDED : SIM_FAILED;
}
