// The state of clusters and their blocks, which is reused from one cluster to the next.
#include "sim/check/check.h"
#include "sim/module/module.h"
#include "sim/ptx/async.h"
#include "sim/ptx/sync.h"
#include "sim/tcgen05/tmem.h"

#include <sys/mman.h>

static void unflatten(uint64_t index, const uint32_t shape[3], uint32_t id[3]) {
  for (int axis = 0; axis < 3; axis++) {
    id[axis] = (uint32_t)(index % shape[axis]);
    index /= shape[axis];
  }
}

uint64_t cute_cluster_draw(Machine *machine) {
  uint64_t serial = machine->next_serial;
  machine->next_serial = (serial + machine->serial_step) % machine->cluster_count;
  machine->next_cluster++;
  return serial;
}

void cute_cluster_id(const Machine *machine, uint64_t serial, uint32_t id[3]) {
  unflatten(serial, machine->cluster_grid, id);
}

void cute_block_id(const Machine *machine, uint64_t serial, uint32_t id[3]) {
  uint32_t cluster[3];
  cute_cluster_id(machine, serial / machine->cluster_blocks, cluster);
  unflatten(serial % machine->cluster_blocks, machine->cluster_shape, id);
  for (int axis = 0; axis < 3; axis++)
    id[axis] += cluster[axis] * machine->cluster_shape[axis];
}

static Cluster *make_cluster(Machine *machine) {
  Cluster *cluster = TAKE(machine, Cluster, 1);
  cluster->blocks = TAKE(machine, Block, machine->cluster_blocks);
  for (uint32_t rank = 0; rank < machine->cluster_blocks; rank++) {
    Block *block = &cluster->blocks[rank];
    block->machine = machine;
    block->cluster = cluster;
    block->rank = rank;
    block->threads = TAKE(machine, Thread, machine->block_warps * WARP_SIZE);
    for (uint32_t index = 0; index < machine->block_warps * WARP_SIZE; index++) {
      Warp *warp = &block->warps[index / WARP_SIZE];
      warp->lanes = &block->threads[index - index % WARP_SIZE];
      block->threads[index] = (Thread){
          .machine = machine, .block = block, .warp = warp, .index = index, .wait = WAIT_EXITED};
    }
  }
  cluster->next_made = machine->clusters;
  machine->clusters = cluster;
  return cluster;
}

static void start_block(Machine *machine, Block *block) {
  block->serial = block->cluster->serial * machine->cluster_blocks + block->rank;
  cute_block_id(machine, block->serial, block->id);
  block->poisoned = block->has_waited = block->releases_early = false;
  block->live_warps = machine->block_warps;
  memset(block->barriers, 0, sizeof block->barriers);
  for (uint32_t warp = 0; warp < machine->block_warps; warp++) {
    uint32_t lanes = machine->block_threads - warp * WARP_SIZE;
    block->warps[warp].exited = lanes < WARP_SIZE ? UINT32_MAX << lanes : 0;
  }
  // The rest of a thread's state is idle again by the time it exits.
  for (uint32_t index = 0; index < machine->block_threads; index++) {
    Thread *thread = &block->threads[index];
    thread->site = NO_SITE;
    thread->wait = WAIT_NONE;
    thread->cluster_arrivals = thread->cluster_waits = 0;
    thread->async = NULL;
    push_thread(&block->cluster->ready, thread);
  }
  if (machine->checker)
    cute_check_block_start(block);
}

Cluster *cute_cluster_start(Machine *machine, uint64_t serial) {
  Cluster *cluster = machine->unused_clusters;
  if (cluster)
    machine->unused_clusters = cluster->next_unused;
  else
    cluster = make_cluster(machine);
  cluster->serial = serial;
  cute_cluster_id(machine, serial, cluster->id);
  cluster->live_threads = machine->cluster_blocks * machine->block_threads;
  cluster->barrier_missing = cluster->live_threads;
  cluster->barrier_phase = 0;
  for (uint32_t rank = 0; rank < machine->cluster_blocks; rank++)
    start_block(machine, &cluster->blocks[rank]);
  if (machine->launch->seed)
    cute_chance_order_threads(cluster);
  return cluster;
}

void cute_cluster_retire(Machine *machine, Cluster *cluster) {
  for (uint32_t rank = 0; rank < machine->cluster_blocks; rank++) {
    Block *block = &cluster->blocks[rank];
    for (uint32_t index = 0; index < machine->block_threads; index++) {
      Thread *thread = &block->threads[index];
      if (!thread->async)
        continue;
      cute_copy_finish(thread, UINT32_MAX);
      cute_bulk_finish(thread);
      cute_pool_give(&machine->pool, thread->async->loans, SIM_ACCUMULATORS * sizeof(Loan));
      cute_pool_give(&machine->pool, thread->async, sizeof *thread->async);
    }
    if (machine->checker)
      cute_check_block_end(block);
    cute_register_pool_end(block);
    cute_tmem_block_end(block);
    cute_mbarrier_release_all(block);
  }
  cluster->next_unused = machine->unused_clusters;
  machine->unused_clusters = cluster;
}

// Inaccessible space lies around each window, so that a stray access faults.
static size_t mapping_bytes(const Machine *machine) {
  return (size_t)(machine->cluster_blocks + 1) * WINDOW_STRIDE;
}

static void map_windows(Machine *machine, Cluster *cluster) {
  char *windows = mmap(NULL, mapping_bytes(machine), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (windows == MAP_FAILED)
    cute_machine_stop(machine);
  cluster->windows = windows;
  for (uint32_t rank = 0; rank < machine->cluster_blocks; rank++) {
    cluster->blocks[rank].window = windows + (size_t)(rank + 1) * WINDOW_STRIDE;
    if (mprotect(cluster->blocks[rank].window, SIM_SHARED_END, PROT_READ | PROT_WRITE) != 0)
      cute_machine_stop(machine);
  }
}

char *cute_block_window(Block *block) {
  if (!block->poisoned) {
    if (!block->cluster->windows)
      map_windows(block->machine, block->cluster);
    const UnwrittenTrial *trial = block->machine->launch->trial;
    memset(block->window, POISON ^ (trial ? trial->flipped : 0), SIM_SHARED_END);
    const PtxModule *module = block->machine->launch->module;
    if (module && module->reserved_shared)
      memset(block->window + module->reserved_shared, 0, RESERVED_SHARED_BYTES);
    block->poisoned = true;
  }
  return block->window;
}

void cute_cluster_release_all(Machine *machine) {
  for (Cluster *cluster = machine->clusters; cluster; cluster = cluster->next_made)
    if (cluster->windows)
      munmap(cluster->windows, mapping_bytes(machine));
}

AsyncState *cute_thread_async(Thread *thread) {
  if (!thread->async)
    thread->async = TAKE(thread->machine, AsyncState, 1);
  return thread->async;
}
