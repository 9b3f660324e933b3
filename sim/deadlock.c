// Notices that a launch can never end, and says who waits for what.
//
// That is plain when no thread can run. Threads that poll can always run, so they count as stuck
// when they only ever ask an mbarrier that nobody touches, or when all of them are in loops that
// repeat themselves: see sim/spin.c.
#include "sim/ptx/async.h"
#include "sim/ptx/sync.h"
#include "sim/report.h"
#include "sim/tcgen05/tmem.h"

enum { PATIENCE_POLLS = 1 << 20, PATIENCE_ROUNDS = 16, MAX_GROUPS = 12 };
// A round in which a seed holds someone back proves nothing, so only so many in a row may.
enum { MOST_HELD_ROUNDS = 1000 };

static bool waits_alike(const Thread *a, const Thread *b) {
  return a->wait == b->wait && a->awaited == b->awaited && a->site == b->site;
}

// As in "threads 0-31, 64". Marks those that it lists.
static Phrase list_threads(const Thread *first, bool *listed) {
  const Thread *threads = first->block->threads;
  uint32_t count = first->machine->block_threads, members = 0, runs = 0;
  Phrase list = {""};
  for (uint32_t start = first->index, end; start < count; start = end + 1) {
    for (end = start; end < count && waits_alike(&threads[end], first); end++)
      listed[end] = true, members++;
    if (end == start || ++runs > 7)
      continue;
    Phrase run = end - start == 1 ? cute_phrase("%u", start) : cute_phrase("%u-%u", start, end - 1);
    list = cute_phrase("%s%s%s", list.text, runs > 1 ? ", " : "", runs < 7 ? run.text : "...");
  }
  const uint32_t *id = first->block->id;
  return cute_phrase("thread%s %s of block (%u,%u,%u) wait%s", members > 1 ? "s" : "", list.text,
                     id[0], id[1], id[2], members > 1 ? "" : "s");
}

static Phrase describe_barrier(const Thread *thread) {
  const Block *block = thread->block;
  const NamedBarrier *barrier = &block->barriers[thread->awaited];
  uint32_t arrived = barrier->arrived;
  for (uint32_t warp = 0; warp < block->machine->block_warps; warp++)
    arrived += (uint32_t)__builtin_popcount(block->warps[warp].at_barrier[thread->awaited]);
  return cute_phrase("at barrier %u, where %u of %u threads have arrived", thread->awaited, arrived,
                     barrier->expected ? barrier->expected : block->live_warps * WARP_SIZE);
}

static uint32_t absent_lanes(const Thread *thread) {
  uint32_t absent = 0;
  FOR_EACH_BIT (lane, thread->awaited & ~thread->warp->exited)
    absent |= (uint32_t)!waits_alike(&thread->warp->lanes[lane], thread) << lane;
  return absent;
}

static Phrase describe_wait(const Thread *thread) {
  switch (thread->wait) {
  case WAIT_WARP:
    return cute_phrase("at '%s' for the lanes 0x%08x of the warp", thread->instruction->name,
                       absent_lanes(thread));
  case WAIT_WARPGROUP:
    return cute_phrase("at a wgmma, where %u of the warpgroup's 128 threads have arrived",
                       thread->block->warpgroup_arrivals[thread->index / WARPGROUP_SIZE]);
  case WAIT_BARRIER: return describe_barrier(thread);
  case WAIT_CLUSTER:
    return cute_phrase("at the cluster's barrier, where %u threads have yet to arrive",
                       thread->block->cluster->barrier_missing);
  case WAIT_MBARRIER: return cute_mbarrier_describe(thread->block, thread->awaited);
  case WAIT_REGISTERS: return cute_register_pool_describe(thread);
  case WAIT_TENSOR_MEMORY: return cute_tmem_describe_wait(thread);
  default: return cute_phrase("in a loop that polls, and nothing changes");
  }
}

static void describe_block(const Block *block, int *groups) {
  bool listed[MAX_BLOCK_THREADS] = {0};
  for (uint32_t index = 0; index < block->machine->block_threads; index++) {
    const Thread *thread = &block->threads[index];
    if (listed[index] || thread->wait == WAIT_EXITED)
      continue;
    Phrase who = list_threads(thread, listed), what = describe_wait(thread);
    if (++*groups == 1)
      cute_report_error(block->machine, thread->site, "deadlock: %s %s", who.text, what.text);
    else if (*groups <= MAX_GROUPS)
      cute_report_note(block->machine, thread->site, "%s %s", who.text, what.text);
  }
}

// Other clusters mostly repeat the first one's story.
static void report(Machine *machine) {
  int groups = 0, other_clusters = 0;
  for (const ClusterSeat *slot = machine->slots; slot < machine->slots + machine->slot_count;
       slot++) {
    other_clusters += slot->cluster && groups;
    if (slot->cluster && !groups)
      for (uint32_t rank = 0; rank < machine->cluster_blocks; rank++)
        describe_block(&slot->cluster->blocks[rank], &groups);
  }
  if (other_clusters)
    cute_report_note(machine, NO_SITE, "%u more blocks of this launch are stuck",
                     (uint32_t)other_clusters * machine->cluster_blocks);
  if (machine->polled_memory && machine->next_cluster < machine->cluster_count)
    cute_report_note(machine, NO_SITE,
                     "%llu blocks cannot start before another ends, on %d simulated SMs",
                     (unsigned long long)(machine->cluster_count - machine->next_cluster) *
                         machine->cluster_blocks,
                     machine->launch->device.sm_count);
  cute_machine_stop(machine);
}

// Whether each thread that has run since that round has also repeated itself.
static bool all_repeat(const Machine *machine, uint64_t since) {
  for (const ClusterSeat *slot = machine->slots; slot < machine->slots + machine->slot_count;
       slot++)
    for (uint32_t rank = 0; slot->cluster && rank < machine->cluster_blocks; rank++)
      for (uint32_t index = 0; index < machine->block_threads; index++) {
        const Thread *thread = &slot->cluster->blocks[rank].threads[index];
        if (thread->last_run > since && thread->last_repeat <= since)
          return false;
      }
  return true;
}

// Looks at windows of rounds, each twice as long as the last, so that laps of any length fit. In
// one window a thread may have repeated itself and then left its loop.
static bool is_idle(const Machine *machine, Stall *stall) {
  if (stall->rounds < PATIENCE_ROUNDS || stall->rounds & (stall->rounds - 1))
    return false;
  bool idle = all_repeat(machine, machine->round - stall->rounds / 2);
  stall->idle_windows = idle ? stall->idle_windows + 1 : 0;
  return stall->idle_windows == 2;
}

void cute_deadlock_watch(Machine *machine, Stall *stall) {
  if (machine->progressed) {
    *stall = (Stall){0};
  } else if (machine->has_held) {
    *stall = (Stall){.held_rounds = stall->held_rounds + 1};
  } else {
    stall->rounds++;
    stall->quiet_rounds = machine->polled_memory ? 0 : stall->quiet_rounds + 1;
    stall->quiet_polls = machine->polled_memory ? 0 : stall->quiet_polls + machine->polls;
    if ((stall->quiet_rounds >= PATIENCE_ROUNDS && stall->quiet_polls >= PATIENCE_POLLS) ||
        is_idle(machine, stall))
      report(machine);
    bool anyone_runs = false;
    for (const ClusterSeat *slot = machine->slots; slot < machine->slots + machine->slot_count;
         slot++)
      if (slot->cluster) {
        cute_mbarrier_time_out(slot->cluster);
        anyone_runs |= slot->cluster->polling.first != NULL;
      }
    if (!anyone_runs)
      report(machine);
  }
  machine->hurries = stall->held_rounds == MOST_HELD_ROUNDS;
  machine->progressed = machine->polled_memory = machine->has_held = false;
  machine->polls = 0;
}
