// The checker's life in a launch, and the kinds of access that it tells apart.
#include "sim/check/check.h"

void cute_check_start(Machine *machine) {
  machine->checker = TAKE(machine, Checker, 1);
  cute_clocks_init(&machine->checker->clocks, &machine->pool,
                   machine->cluster_count * machine->cluster_blocks);
  cute_bounds_start(machine);
  cute_overlap_start(machine);
}

void cute_check_block_start(Block *block) {
  ThreadOrder *orders = TAKE(block->machine, ThreadOrder, block->machine->block_threads);
  for (uint32_t index = 0; index < block->machine->block_threads; index++) {
    orders[index].epoch = 1;
    block->threads[index].order = &orders[index];
  }
}

void cute_check_block_end(Block *block) {
  Machine *machine = block->machine;
  cute_shadow_block_end(block);
  cute_overlap_block_end(block);
  for (uint32_t warp = 0; warp < machine->block_warps; warp++)
    cute_traffic_flush(&block->warps[warp]);
  for (int id = 0; id < NAMED_BARRIERS; id++) {
    cute_order_forget(machine, &block->barriers[id].released);
    cute_round_forget(&block->rounds[id], machine);
  }
  cute_order_forget(machine, &block->cluster->barrier_released);
  cute_order_forget(machine, &block->cluster->barrier_completed);
  for (uint32_t index = 0; index < machine->block_threads; index++) {
    ThreadOrder *order = block->threads[index].order;
    cute_order_forget(machine, &order->known);
    cute_clock_assign(&machine->checker->clocks, &order->tensor, NULL);
    for (int scope = SCOPE_BLOCK; scope < SCOPE_COUNT; scope++) {
      cute_order_forget(machine, &order->fenced[scope]);
      cute_order_forget(machine, &order->brought[scope]);
    }
  }
  cute_pool_give(&machine->pool, block->threads->order,
                 machine->block_threads * sizeof(ThreadOrder));
}

static Actor itself(Thread *thread) {
  return (Actor){thread, agent_of(thread, AGENT_THREAD), thread->order->epoch};
}

// Only the cluster's barrier tells a thread that the other blocks have started.
static void check_started(Thread *thread, HostByte place) {
  if (place.block && place.block != thread->block && !thread->cluster_waits &&
      !thread->block->cluster->barrier_phase &&
      cute_report_is_new(thread->machine, "async-hazard", thread->site, NO_SITE))
    cute_report_error(thread->machine, thread->site,
                      "async-hazard: %s reaches the shared memory of another block, which may not "
                      "have started: no cluster barrier comes before",
                      cute_name_thread(thread).text);
}

// The thread's own stack: a fragment that stayed in memory, or a parameter.
static bool is_local(const Thread *thread, HostByte place) {
  return (uintptr_t)place.host - (uintptr_t)thread->fiber->bottom < thread->fiber->size;
}

void cute_check_access(Thread *thread, HostByte place, uint32_t bytes, AccessKind kind,
                       AccessOrder order, AccessScope scope, const void *stored) {
  if (is_local(thread, place))
    return;
  bool strong = kind == ACCESS_ATOMIC || order >= ORDER_RELAXED;
  scope = !strong ? SCOPE_UNSTATED : scope ? scope : SCOPE_DEVICE;
  check_started(thread, place);
  cute_traffic_count(thread, place, bytes, kind);
  if (strong && kind != ACCESS_STORE)
    cute_order_read(thread, place, order, scope);
  cute_shadow_access(
      &(MemoryAccess){itself(thread), kind, scope, false, true, strong ? NULL : stored}, place,
      bytes);
  if (strong && kind != ACCESS_LOAD)
    cute_order_write(thread, place, kind, order, scope);
}

static void check_issued(const Actor *actor, HostByte place, uint32_t bytes, AccessKind kind,
                         bool async_proxy) {
  AccessScope scope = kind == ACCESS_ATOMIC ? SCOPE_DEVICE : SCOPE_UNSTATED;
  cute_shadow_access(&(MemoryAccess){*actor, kind, scope, async_proxy, true, NULL}, place, bytes);
}

void cute_check_async(const Actor *actor, HostByte place, uint32_t bytes, AccessKind kind) {
  check_issued(actor, place, bytes, kind, agent_kind(actor->agent) != AGENT_COPY);
}

void cute_check_small_store(const Actor *actor, HostByte place, uint32_t bytes, AccessKind kind) {
  check_issued(actor, place, bytes, kind, false);
}

// Only an arrival from another block is kept, for the check at the owner's exit.
void cute_check_mbarrier(Thread *thread, HostByte place) {
  bool kept =
      place.block != thread->block && strncmp(thread->instruction->name, "mbarrier", 8) == 0;
  check_started(thread, place);
  cute_shadow_access(
      &(MemoryAccess){itself(thread), ACCESS_ATOMIC, SCOPE_DEVICE, false, kept, NULL}, place, 8);
}
