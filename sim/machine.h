// The state of one launch: its clusters, blocks, warps and threads, and how they wait.
//
// A thread runs until it waits or polls. A cluster runs until none of its threads can; only then
// does asynchronous work that someone waits for complete. The resident clusters take turns. A
// seed upsets this order: see sim/chance.c.
#ifndef CUTE_SIM_MACHINE_H
#define CUTE_SIM_MACHINE_H

#include "runtime/device.h"
#include "sim/abi.h"
#include "sim/check/clock.h"
#include "sim/fiber.h"
#include "sim/pool.h"
#include "sim/program.h"

#include <stdio.h>

enum {
  WARP_SIZE = 32,
  WARPGROUP_SIZE = 128,
  MAX_BLOCK_THREADS = 1024,
  MAX_WARPS = MAX_BLOCK_THREADS / WARP_SIZE,
  MAX_CLUSTER_BLOCKS = 16,
  NAMED_BARRIERS = 16,
  REMEMBERED_ACCUMULATORS = 16,
  // The windows of a cluster lie this far apart, on the host and as shared::cluster addresses.
  WINDOW_STRIDE = 1 << 24,
  // Fills new memory. It reads as NaN in every float type that has one, and as -1.
  POISON = 0xff,
};

#define FOR_EACH_BIT(bit, mask)                                                                    \
  for (uint32_t bit##s_left = (mask), bit;                                                         \
       bit##s_left && ((bit) = (uint32_t)__builtin_ctz(bit##s_left), true);                        \
       bit##s_left &= bit##s_left - 1)

typedef struct Machine Machine;
typedef struct Cluster Cluster;
typedef struct Block Block;
typedef struct Mbarrier Mbarrier;
typedef struct Transfer Transfer;

typedef enum Wait {
  WAIT_NONE,
  WAIT_POLL,          // for its cluster's next turn
  WAIT_WARP,          // for the lanes in `awaited`
  WAIT_ACTIVE,        // at activemask, for whichever lanes come
  WAIT_WARPGROUP,     // for the rest of its warpgroup
  WAIT_BARRIER,       // at the named barrier `awaited`
  WAIT_CLUSTER,       // at the cluster's barrier
  WAIT_MBARRIER,      // for the phase of the mbarrier at the shared address `awaited`
  WAIT_REGISTERS,     // until the block has enough for its warp to have `awaited` each
  WAIT_TENSOR_MEMORY, // for `awaited` columns; with 0, for the other block of its pair
  WAIT_EXITED,
} Wait;

typedef struct ThreadQueue {
  Thread *first, *last;
} ThreadQueue;

typedef struct TransferQueue {
  Transfer *first, *last;
} TransferQueue;

// Does the work of an instruction for all lanes in `mask`, once they are there.
typedef void Collective(Thread *lanes, uint32_t mask, const PtxInstruction *instruction);

typedef struct Loan {
  uint32_t group; // from 1
  int site;
} Loan;

// A thread's asynchronous work, each kind in the order of issue.
typedef struct AsyncState {
  TransferQueue copies;      // cp.async
  TransferQueue bulk_reads;  // bulk stores that have not read their source
  TransferQueue bulk_writes; // those that have, but have not written
  uint32_t copies_issued, copy_groups, bulks_issued, bulk_groups;
  uint32_t wgmma_groups, wgmma_groups_done;
  uint32_t last_loan;                             // in a module, the group of the latest wgmma
  bool wgmma_fenced;                              // since the last wait
  uint32_t wgmma_issued;                          // counts the instructions
  uint32_t accumulators[REMEMBERED_ACCUMULATORS]; // hashes of the latest results
  uint32_t tensor_issued; // the ordinal of its latest work for tcgen05's tensor core
  Loan *loans;            // which accumulators a wgmma has; NULL without --check
} AsyncState;

typedef struct Warp {
  Thread *lanes;
  uint32_t exited; // lanes beyond the block's end too
  uint32_t gathering;
  uint32_t at_barriers;
  uint32_t at_barrier[NAMED_BARRIERS]; // lanes that wait for the rest of the warp
  uint32_t registers;                  // of each lane; 0 until setmaxnreg changes them
  int registers_site;                  // where it last did
  uint64_t last_signal; // the checker's time at a lane's last atomic write or relaxed arrival
  struct WarpTraffic *traffic;
} Warp;

struct Thread {
  Machine *machine;
  Block *block;
  Warp *warp;
  Thread *next; // in a queue
  Fiber *fiber; // from its start to its exit
  uint32_t index;

  // Where it stands in a site.
  int site, next_instruction;
  const PtxInstruction *instruction;
  uint64_t *operands, *locals;
  bool carry;

  // In a module: the function that it runs, and the local addresses of its frame.
  struct PtxActivation *activation;
  uint32_t frame, frame_end;

  Wait wait;
  uint32_t awaited;
  Collective *collective;
  bool outcome;              // of its wait
  uint32_t cluster_arrivals; // at the cluster's barrier
  uint32_t cluster_waits;

  uint64_t last_run, last_repeat; // rounds; the second is when a loop of its last repeated itself
  uint64_t branches;              // taken backwards in this site
  SimLoop loop;                   // of those

  AsyncState *async;         // NULL until it is needed
  struct ThreadOrder *order; // NULL without --check
};

typedef struct NamedBarrier {
  uint32_t expected; // threads; 0 for all that have not exited
  uint32_t arrived;  // a warp counts as 32
  uint32_t waiting_warps;
  uint32_t voters, votes; // of bar.red
  Knowledge released;
} NamedBarrier;

// For the checker: when each warp arrived at a named barrier, in this round of it and the last.
typedef struct BarrierRounds {
  struct WarpMoment *current, *last;
} BarrierRounds;

struct Block {
  Machine *machine;
  Cluster *cluster;
  uint32_t rank, id[3];
  uint64_t serial; // unique in the launch
  Thread *threads;
  uint32_t live_warps;
  char *window;
  bool poisoned;
  bool has_waited, releases_early; // some thread runs grid_wait; some runs grid_release before it
  Warp warps[MAX_WARPS];
  uint32_t warpgroup_arrivals[MAX_BLOCK_THREADS / WARPGROUP_SIZE];
  NamedBarrier barriers[NAMED_BARRIERS];
  BarrierRounds rounds[NAMED_BARRIERS];
  uint32_t spare_registers; // that setmaxnreg has given up, summed over one lane of each warp
  ThreadQueue needing_registers;
  Mbarrier **mbarriers;
  uint32_t mbarrier_count;
  struct SharedShadow *shadow;
  struct TensorMemory *tmem; // NULL until it is needed
};

struct Cluster {
  uint64_t serial;
  uint32_t id[3];
  Block *blocks;
  uint32_t live_threads;
  ThreadQueue ready, polling, at_activemask;
  char *windows; // the mapping that holds them; NULL until one is used

  ThreadQueue at_barrier;
  uint32_t barrier_phase, barrier_missing;
  Knowledge barrier_released, barrier_completed;

  Cluster *next_unused, *next_made;
};

// Room for one cluster on the device. Its state is set up when it first runs.
typedef struct ClusterSeat {
  bool taken;
  uint64_t serial;
  Cluster *cluster;
} ClusterSeat;

struct Machine {
  const SimLaunch *launch;
  uint32_t block_threads, block_warps, cluster_blocks;
  uint32_t block_shape[3], cluster_shape[3], cluster_grid[3];
  uint64_t cluster_count, next_cluster; // so many were launched or cancelled
  uint64_t next_serial, serial_step;    // the order in which they are
  ClusterSeat *slots;
  uint32_t slot_count;
  uint32_t first_registers; // of each thread; 0 if the kernel has no limit, and ignores setmaxnreg
  Cluster *unused_clusters, *clusters;

  Pool pool;
  FiberPool fibers;
  Fiber host, *scheduler, *fiber, *unused_fibers;
  Thread *thread; // the running one; NULL in the scheduler
  Fiber *paused;  // what goes on after the host has done its part
  bool ended, interrupted;

  bool progressed, polled_memory; // in this round of turns
  bool has_held, hurries;         // the seed has held someone back in this round; it may not
  uint64_t round, polls, ticks, draws;
  uint64_t instructions; // sites, atomics and volatile accesses so far
  uint32_t steps, work;  // see count_step and cute_spin_work

  const char *printed; // for the host to hand on
  size_t printed_size;
  struct Findings *findings;
  struct Checker *checker; // NULL without --check
  struct MmaScratch *scratch;
  struct ProductScratch *product_scratch;
  uint32_t cta_group;           // of the tcgen05 instructions so far
  struct ModuleRun *module_run; // NULL unless the kernel is a module's
};

extern _Thread_local Machine *cute_sim_machine;

#define TAKE(machine, Type, count)                                                                 \
  ((Type *)cute_pool_take(&(machine)->pool, sizeof(Type) * (size_t)(count)))

static inline uint32_t lane_of(const Thread *thread) { return thread->index % WARP_SIZE; }

static inline void push_thread(ThreadQueue *queue, Thread *thread) {
  thread->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = thread;
  queue->last = thread;
}

static inline Thread *pop_thread(ThreadQueue *queue) {
  Thread *thread = queue->first;
  if (thread)
    queue->first = thread->next;
  return thread;
}

// sim/schedule.c
void cute_machine_schedule(void);
void cute_machine_switch(Machine *machine, Fiber *to);
// Ends the launch, from any fiber.
_Noreturn void cute_machine_stop(Machine *machine);
// Lets the host print, or ask whether to go on.
void cute_machine_pause(Machine *machine);
// Stops the launch if the process wants that.
void cute_machine_attend(Machine *machine);
// The running thread waits until it is woken. One that has just woken itself gives WAIT_NONE.
void cute_thread_suspend(Thread *thread, Wait wait, uint32_t awaited);
void cute_thread_wake(Thread *thread);
// Lets all other threads and clusters run.
void cute_thread_poll(Thread *thread);
// The same, where the thread may be waiting for their stores.
void cute_thread_poll_memory(Thread *thread);
_Noreturn void cute_thread_exit(Thread *thread);

// Nothing may run long without steps.
static inline void count_step(Machine *machine) {
  if (++machine->steps % 64 == 0)
    cute_machine_attend(machine);
}

// sim/spin.c
static inline uint64_t mix_trace(uint64_t hash, uint64_t value) {
  return ((hash << 5 | hash >> 59) ^ value) * 0x9e3779b97f4a7c15U + 1;
}
// See cute_sim_loop.
void cute_spin_turn(Thread *thread, SimLoop *loop, uint64_t trace);
// The thread has branched backwards within its site.
void cute_spin_branch(Thread *thread);
// The thread has run about this many ops in a loop.
void cute_spin_work(Thread *thread, uint32_t work);

// sim/chance.c
uint64_t cute_chance_below(Machine *machine, uint64_t bound);
void cute_chance_order_clusters(Machine *machine);
// Of a cluster that has just started.
void cute_chance_order_threads(Cluster *cluster);
// Whether it misses this round.
bool cute_chance_holds_cluster(Machine *machine, uint64_t serial);
bool cute_chance_holds_thread(const Thread *thread);
// May complete asynchronous work, and let others run.
void cute_chance_after_site(Thread *thread);

// sim/cluster.c
// The serial of the next cluster that has not started, which there must be.
uint64_t cute_cluster_draw(Machine *machine);
Cluster *cute_cluster_start(Machine *machine, uint64_t serial);
void cute_cluster_retire(Machine *machine, Cluster *cluster);
void cute_cluster_release_all(Machine *machine);
void cute_cluster_id(const Machine *machine, uint64_t serial, uint32_t id[3]);
void cute_block_id(const Machine *machine, uint64_t serial, uint32_t id[3]);
// The host address of shared address 0.
char *cute_block_window(Block *block);
AsyncState *cute_thread_async(Thread *thread);

// sim/deadlock.c: called after each round of turns. Stops the launch if it can never end.
typedef struct Stall {
  uint64_t rounds; // with no progress
  uint64_t quiet_rounds, quiet_polls;
  int idle_windows, held_rounds;
} Stall;
void cute_deadlock_watch(Machine *machine, Stall *stall);

// sim/fault.c: between these, a fault of the host's CPU stops the launch.
typedef struct FaultGuard {
  void *stack;
} FaultGuard;
void cute_fault_guard(FaultGuard *guard);
void cute_fault_unguard(FaultGuard *guard);

#endif
