// The named barriers of a block, which count whole warps, and the barrier of a cluster.
#include "sim/check/check.h"
#include "sim/ptx/operand.h"
#include "sim/ptx/sync.h"

typedef enum BarrierVariant { SYNC, ARRIVE, COUNT_VOTES, ALL_VOTE, ANY_VOTES } BarrierVariant;

static bool is_vote(const PtxInstruction *instruction) {
  return instruction->opcode->variant >= COUNT_VOTES;
}

static void report_exited(const Thread *waiter, const Thread *exited) {
  Machine *machine = waiter->machine;
  if (cute_report_is_new(machine, "deadlock", waiter->site, waiter->site))
    cute_report_error(machine, waiter->site,
                      "deadlock: a divergent barrier: %s waits here for the whole block, but %s "
                      "has exited without coming",
                      cute_name_thread(waiter).text, cute_name_thread(exited).text);
}

static void check_nobody_exited(const Block *block, const NamedBarrier *barrier) {
  const Warp *waiting = &block->warps[__builtin_ctz(barrier->waiting_warps)];
  for (uint32_t warp = 0; warp < block->machine->block_warps; warp++) {
    uint32_t exited = block->warps[warp].exited;
    uint32_t index = exited ? warp * WARP_SIZE + (uint32_t)__builtin_ctz(exited) : UINT32_MAX;
    if (index < block->machine->block_threads) {
      report_exited(&waiting->lanes[__builtin_ctz(~waiting->exited)], &block->threads[index]);
      return;
    }
  }
}

static void let_go(Thread *thread, const NamedBarrier *barrier) {
  BarrierVariant variant = (BarrierVariant)thread->instruction->opcode->variant;
  if (variant >= COUNT_VOTES)
    set(thread, 0,
        variant == COUNT_VOTES ? barrier->votes
        : variant == ALL_VOTE  ? barrier->votes == barrier->voters
                               : barrier->votes != 0);
  if (thread->order)
    cute_order_acquire(thread, &barrier->released);
  cute_thread_wake(thread);
}

static void try_complete(Block *block, NamedBarrier *barrier) {
  uint32_t expected = barrier->expected ? barrier->expected : block->live_warps * WARP_SIZE;
  if (!barrier->arrived || barrier->arrived < expected)
    return;
  // PTX releases a barrier that only exited threads hold up, and other compilers rely on it.
  if (block->machine->checker && !block->machine->module_run && !barrier->expected &&
      barrier->waiting_warps)
    check_nobody_exited(block, barrier);
  FOR_EACH_BIT (warp, barrier->waiting_warps)
    FOR_EACH_BIT (lane, ~block->warps[warp].exited)
      let_go(&block->warps[warp].lanes[lane], barrier);
  if (block->machine->checker) {
    cute_order_forget(block->machine, &barrier->released);
    cute_round_complete(&block->rounds[barrier - block->barriers], block->machine);
  }
  *barrier = (NamedBarrier){0};
}

// One for the whole block is checked for exits when it completes.
static void check_converged(const Thread *lanes, uint32_t mask, const NamedBarrier *barrier) {
  const Thread *first = &lanes[__builtin_ctz(mask)];
  if (strncmp(first->instruction->name, "bar.", 4) != 0 &&
      !first->instruction->modifiers[MODIFIER_ALIGNED])
    return;
  if (barrier->expected)
    cute_warp_check_present(lanes, mask, UINT32_MAX);
  FOR_EACH_BIT (lane, mask)
    if (lanes[lane].site != first->site &&
        cute_report_is_new(first->machine, "deadlock", first->site, lanes[lane].site)) {
      cute_report_error(first->machine, first->site,
                        "deadlock: a divergent barrier: %s waits here, but all lanes of its warp "
                        "must take the same one",
                        cute_name_thread(first).text);
      cute_report_note(first->machine, lanes[lane].site, "%s waits here",
                       cute_name_thread(&lanes[lane]).text);
    }
}

static void warp_arrives(Thread *lanes, uint32_t mask, NamedBarrier *barrier) {
  if (lanes->order) {
    check_converged(lanes, mask, barrier);
    cute_round_arrive(&lanes->block->rounds[barrier - lanes->block->barriers], lanes, mask,
                      barrier->waiting_warps >> lanes->index / WARP_SIZE & 1);
    cute_order_release_lanes(lanes, mask, &barrier->released);
    cute_traffic_flush(lanes->warp);
  }
  barrier->arrived += WARP_SIZE;
  try_complete(lanes->block, barrier);
}

// Reads the barrier's number and thread count, and returns the number.
static uint32_t join_barrier(Thread *thread) {
  const PtxInstruction *instruction = thread->instruction;
  int first = is_vote(instruction);
  uint32_t id = get32(thread, first);
  bool counted = instruction->operand_count == 2 + 2 * first;
  uint32_t expected = counted ? get32(thread, first + 1) : 0;
  if (id >= NAMED_BARRIERS || expected % WARP_SIZE || (counted && !expected))
    cute_thread_fail(thread,
                     "a barrier needs a number below 16 and a positive multiple of 32 "
                     "threads, not barrier %u with %u threads",
                     id, expected);
  NamedBarrier *barrier = &thread->block->barriers[id];
  uint32_t all = thread->machine->block_warps * WARP_SIZE;
  uint32_t before = barrier->expected ? barrier->expected : all, now = expected ? expected : all;
  if (barrier->arrived && before != now)
    cute_thread_fail(thread,
                     "deadlock: this expects %u threads at barrier %u, but those who are "
                     "there expect %u",
                     now, id, before);
  barrier->expected = expected;
  return id;
}

static void try_arrive(Warp *warp, uint32_t id) {
  uint32_t mask = warp->at_barrier[id];
  if ((mask | warp->exited) != UINT32_MAX)
    return;
  NamedBarrier *barrier = &warp->lanes->block->barriers[id];
  warp->at_barrier[id] = 0;
  warp->at_barriers &= ~(1U << id);
  barrier->waiting_warps |= 1U << warp->lanes->index / WARP_SIZE;
  warp_arrives(warp->lanes, mask, barrier);
}

static void run_sync(Thread *thread, const PtxInstruction *instruction) {
  uint32_t id = join_barrier(thread);
  if (is_vote(instruction)) {
    thread->block->barriers[id].voters++;
    thread->block->barriers[id].votes += get(thread, instruction->operand_count - 1) & 1;
  }
  thread->warp->at_barrier[id] |= 1U << lane_of(thread);
  thread->warp->at_barriers |= 1U << id;
  thread->wait = WAIT_BARRIER;
  try_arrive(thread->warp, id);
  cute_thread_suspend(thread, thread->wait, id);
}

static void arrive(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  uint32_t id = join_barrier(&lanes[__builtin_ctz(mask)]);
  warp_arrives(lanes, mask, &lanes->block->barriers[id]);
}

static void run_arrive(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_gather(thread, UINT32_MAX, arrive);
}

static void count_cluster_arrival(Machine *machine, Cluster *cluster) {
  if (--cluster->barrier_missing)
    return;
  cluster->barrier_phase++;
  cluster->barrier_missing = cluster->live_threads;
  if (machine->checker)
    cute_order_publish(machine, &cluster->barrier_released, &cluster->barrier_completed);
  for (Thread *thread; (thread = pop_thread(&cluster->at_barrier));)
    cute_thread_wake(thread);
}

static void run_cluster_arrive(Thread *thread, const PtxInstruction *instruction) {
  Cluster *cluster = thread->block->cluster;
  cute_warp_check_aligned(thread);
  if (thread->cluster_arrivals++ != thread->cluster_waits)
    cute_thread_fail(thread, "deadlock: this arrives at the cluster's barrier a second time, "
                             "with no wait between");
  if (thread->order)
    cute_order_arrive(thread, instruction->modifiers[MODIFIER_ORDER] != ORDER_RELAXED,
                      SCOPE_CLUSTER,
                      thread->machine->cluster_blocks > 1 ? SCOPE_CLUSTER : SCOPE_BLOCK,
                      &cluster->barrier_released);
  count_cluster_arrival(thread->machine, cluster);
}

static void run_cluster_wait(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  Cluster *cluster = thread->block->cluster;
  cute_warp_check_aligned(thread);
  if (cluster->barrier_phase == thread->cluster_waits++) {
    push_thread(&cluster->at_barrier, thread);
    cute_thread_suspend(thread, WAIT_CLUSTER, 0);
  }
  if (thread->order)
    cute_order_observe(thread, true, SCOPE_CLUSTER, SCOPE_CLUSTER, &cluster->barrier_completed);
}

void cute_barrier_after_exit(Thread *thread) {
  Block *block = thread->block;
  FOR_EACH_BIT (id, thread->warp->at_barriers)
    try_arrive(thread->warp, id);
  if (thread->warp->exited == UINT32_MAX)
    for (int id = 0; id < NAMED_BARRIERS; id++)
      try_complete(block, &block->barriers[id]);
  if (thread->cluster_arrivals <= block->cluster->barrier_phase)
    count_cluster_arrival(thread->machine, block->cluster);
}

const Opcode cute_ptx_barrier[] = {
    {"bar.sync", "cta", "", "s?s", run_sync, SYNC},
    {"bar.arrive", "cta", "", "ss", run_arrive, ARRIVE},
    {"bar.red.popc", "cta", "i", "dss?s", run_sync, COUNT_VOTES},
    {"bar.red.and", "cta", "i", "dss?s", run_sync, ALL_VOTE},
    {"bar.red.or", "cta", "i", "dss?s", run_sync, ANY_VOTES},
    {"barrier.sync", "cta aligned", "", "s?s", run_sync, SYNC},
    {"barrier.arrive", "cta aligned", "", "ss", run_arrive, ARRIVE},
    {"barrier.red.popc", "cta aligned", "i", "dss?s", run_sync, COUNT_VOTES},
    {"barrier.red.and", "cta aligned", "i", "dss?s", run_sync, ALL_VOTE},
    {"barrier.red.or", "cta aligned", "i", "dss?s", run_sync, ANY_VOTES},
    {"barrier.cluster.arrive", "release relaxed aligned", "", "", run_cluster_arrive, 0},
    {"barrier.cluster.wait", "acquire aligned", "", "", run_cluster_wait, 0},
    {0},
};
