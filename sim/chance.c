// What a seed changes in a launch: the order of blocks and of threads, which warps and clusters
// fall behind, and when asynchronous work completes. With seed 0 none of this is called.
#include "sim/ptx/async.h"

static uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

// The same for the same seed and numbers.
static uint64_t fate(const Machine *machine, uint64_t a, uint64_t b) {
  return scramble(scramble(scramble(machine->launch->seed) + a) + b);
}

uint64_t cute_chance_below(Machine *machine, uint64_t bound) {
  return fate(machine, UINT64_MAX, machine->draws++) % bound;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

void cute_chance_order_clusters(Machine *machine) {
  uint64_t count = machine->cluster_count;
  machine->next_serial = cute_chance_below(machine, count);
  do
    machine->serial_step = cute_chance_below(machine, count);
  while (common_divisor(machine->serial_step, count) != 1);
}

void cute_chance_order_threads(Cluster *cluster) {
  Machine *machine = cluster->blocks->machine;
  Thread **threads = TAKE(machine, Thread *, cluster->live_threads);
  for (uint32_t count = 0; count < cluster->live_threads; count++) {
    uint64_t place = cute_chance_below(machine, count + 1);
    threads[count] = threads[place];
    threads[place] = pop_thread(&cluster->ready);
  }
  for (uint32_t i = 0; i < cluster->live_threads; i++)
    push_thread(&cluster->ready, threads[i]);
  cute_pool_give(&machine->pool, (void *)threads, cluster->live_threads * sizeof *threads);
}

// Each warp or cluster has a pace for the whole launch: it is held in none, half, or nearly all of
// its chances. The lanes of a warp share their fate, so they stay together.
static bool is_held(Machine *machine, uint64_t who, uint64_t chance) {
  static const uint64_t sixteenths[] = {0, 0, 8, 15};
  bool held = !machine->hurries && fate(machine, who, scramble(machine->round) + chance) % 16 <
                                       sixteenths[fate(machine, who, 0) % 4];
  machine->has_held |= held;
  return held;
}

bool cute_chance_holds_cluster(Machine *machine, uint64_t serial) {
  return is_held(machine, serial * MAX_CLUSTER_BLOCKS * 2 * MAX_WARPS + MAX_WARPS, 0);
}

bool cute_chance_holds_thread(const Thread *thread) {
  return is_held(thread->machine, thread->block->serial * 2 * MAX_WARPS + thread->index / WARP_SIZE,
                 (uint64_t)thread->site);
}

// A quarter of the seeds leave all asynchronous work as late as it may be.
static bool completes_early(Machine *machine) {
  static const uint64_t sixteenths[] = {16, 1, 0, 4};
  return cute_chance_below(machine, 16) < sixteenths[(machine->launch->seed - 1) % 4];
}

void cute_chance_after_site(Thread *thread) {
  Machine *machine = thread->machine;
  if (thread->async && completes_early(machine)) {
    cute_copy_finish(thread, thread->async->copies_issued);
    cute_bulk_hasten(thread, cute_chance_below(machine, 2));
  }
  Block *block =
      &thread->block->cluster->blocks[cute_chance_below(machine, machine->cluster_blocks)];
  if (block->mbarrier_count && completes_early(machine))
    cute_mbarrier_hasten(block->mbarriers[cute_chance_below(machine, block->mbarrier_count)]);
  if (cute_chance_holds_thread(thread))
    cute_thread_poll(thread);
}
