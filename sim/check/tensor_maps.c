// A tensor map that a kernel has changed must be released, and then acquired by each block that
// uses it: TMA reads it through a cache of its own.
#include "sim/check/check.h"

enum { MAP_BYTES = 128 };

// The last change of a map in global memory.
typedef struct MapChange {
  struct MapChange *next_unreleased;
  Agent writer;
  uint32_t epoch, version;
  int site;
  bool is_unreleased;
} MapChange;

static MapChange *change_of(Machine *machine, const char *map, size_t size) {
  return cute_pool_find(&machine->pool, &machine->checker->tensor_maps, (uintptr_t)map, 0, size);
}

// The version that the thread's block has acquired.
static uint32_t *acquired(const Thread *thread, const char *map) {
  Machine *machine = thread->machine;
  return cute_pool_find(&machine->pool, &machine->checker->tensor_maps, (uintptr_t)map,
                        thread->block->serial + 1, sizeof(uint32_t));
}

void cute_tensor_maps_change(Thread *thread, const char *map) {
  Checker *checker = thread->machine->checker;
  MapChange *change = change_of(thread->machine, map, sizeof *change);
  if (!change->is_unreleased) {
    change->next_unreleased = checker->unreleased_maps;
    checker->unreleased_maps = change;
  }
  *change = (MapChange){change->next_unreleased,
                        agent_of(thread, AGENT_THREAD),
                        thread->order->epoch,
                        change->version + 1,
                        thread->site,
                        true};
}

void cute_tensor_maps_release(Thread *thread) {
  Checker *checker = thread->machine->checker;
  for (MapChange **link = &checker->unreleased_maps; *link;) {
    MapChange *change = *link;
    change->is_unreleased =
        change->writer != agent_of(thread, AGENT_THREAD) &&
        cute_clock_get(&checker->clocks, thread->order->known.seen, change->writer) < change->epoch;
    if (change->is_unreleased)
      link = &change->next_unreleased;
    else
      *link = change->next_unreleased;
  }
}

void cute_tensor_maps_acquire(Thread *thread, const char *map) {
  const MapChange *change = change_of(thread->machine, map, 0);
  if (change && !change->is_unreleased)
    *acquired(thread, map) = change->version;
}

void cute_tensor_maps_use(Thread *thread, char *map) {
  Machine *machine = thread->machine;
  const MapChange *change = change_of(machine, map, 0);
  if (!change)
    return;
  cute_check_access(thread, (HostByte){.host = map}, MAP_BYTES, ACCESS_LOAD, ORDER_WEAK,
                    SCOPE_UNSTATED, NULL);
  if (*acquired(thread, map) == change->version ||
      !cute_report_is_new(machine, "async-hazard", thread->site, change->site))
    return;
  cute_report_error(machine, thread->site,
                    "async-hazard: %s uses a tensor map that has changed, but %s",
                    cute_name_thread(thread).text,
                    change->is_unreleased
                        ? "no release (fence.proxy.tensormap::generic.release) follows the change"
                        : "its block has not acquired it (fence.proxy.tensormap::generic.acquire) "
                          "since its release");
  cute_report_note(machine, change->site, "it is changed here");
}
