// The checker, which instructions tell what they do. None of this is called without --check.
//
// It decides by happens-before, so a finding does not depend on the order in which threads ran.
// Asynchronous work is checked when it is issued, as an access of an agent that nobody knows to be
// done until they have waited for it.
#ifndef CUTE_SIM_CHECK_CHECK_H
#define CUTE_SIM_CHECK_CHECK_H

#include "sim/tcgen05/tmem.h"

enum { SCOPE_COUNT = SCOPE_DEVICE + 1, MAX_ORIGINS = 4, MAX_SLOTS = 320 };

// Where a pointer came from: see cute_sim_origin.
typedef struct Origin {
  uint64_t base;
  int slot, site;
  uint32_t bytes;
  int element_bits;
} Origin;

// See cute_sim_shuffle_begin.
typedef struct ShuffleShadow {
  bool followed;
  uint32_t unwritten;
} ShuffleShadow;

// A shuffle that has read a lane which took no part.
typedef struct StrayShuffle {
  bool happened, source_exited;
  uint8_t reader, source; // lanes
  int site;
} StrayShuffle;

typedef struct ThreadOrder {
  uint32_t epoch;
  Knowledge known;
  uint64_t last_poll;   // the checker's time at its last atomic read, or wait for an mbarrier
  Clock *tensor;        // what its tcgen05.fence::after_thread_sync have put before its later work
  uint32_t tensor_load; // its warp's latest tcgen05.ld, until it is known to be complete
  // What the compiler has said about the operands of the current site.
  Origin given[MAX_ORIGINS];
  int origin_count;
  const Origin *global_origin, *shared_origin; // of the pointers that are being followed
  bool has_unwritten;
  int unwritten_read_site;
  uint64_t unwritten[MAX_SLOTS / 64];
  ShuffleShadow shuffle;
  StrayShuffle stray; // the first that any value of this thread has come from
  // By scope: what it knew at its last release fence, which its relaxed writes hand on; and what
  // its relaxed reads have brought, which an acquire fence makes known.
  Knowledge fenced[SCOPE_COUNT], brought[SCOPE_COUNT];
} ThreadOrder;

typedef struct Checker {
  Clocks clocks;
  uint64_t time;         // counts polls and signals
  PoolTable pages;       // the shadow of global memory
  PoolTable releases;    // what atomics have released, by address
  PoolTable byte_uses;   // through which parameters, in a kernel with a restrict one
  PoolTable tensor_maps; // those that the launch has changed, and who has acquired them
  struct MapChange *unreleased_maps;
  uint64_t last_page;
  struct Granule *last_granules;
  struct Region *regions;
  int region_count;
  struct SiteTraffic *traffic;
  struct TouchedMemory *footprint; // NULL unless a launch of the program starts early
  bool outlasts_earlier; // some block waits for the earlier launches before it releases the next
} Checker;

// Who makes an access: a thread, or work that it issued.
typedef struct Actor {
  Thread *thread;
  Agent agent;
  uint32_t epoch;
} Actor;

static inline Agent agent_of(const Thread *thread, AgentKind kind) {
  return make_agent(thread->block->serial, kind, thread->index);
}

static inline Agent warpgroup_agent(const Thread *thread) {
  return make_agent(thread->block->serial, AGENT_WGMMA, thread->index / WARPGROUP_SIZE);
}

// TENSOR_CORE_ISSUED counts the same work as TENSOR_CORE, but does not say that it is complete.
typedef enum TensorRole { TENSOR_CORE, TENSOR_CORE_ISSUED, TENSOR_LOADS, TENSOR_STORES } TensorRole;

static inline Agent tensor_agent(const Thread *thread, TensorRole role) {
  return make_agent(thread->block->serial, AGENT_TENSOR,
                    role * MAX_WARPS + thread->index / WARP_SIZE);
}

static inline TensorRole tensor_role(Agent agent) {
  return (TensorRole)(agent % (1U << AGENT_INDEX_BITS) / MAX_WARPS);
}

static inline void cute_check_forget_operands(Thread *thread) {
  ThreadOrder *order = thread->order;
  order->origin_count = 0;
  order->global_origin = order->shared_origin = NULL;
  if (order->has_unwritten)
    memset(order->unwritten, 0, sizeof order->unwritten);
  order->has_unwritten = false;
}

// check.c
void cute_check_start(Machine *machine);
void cute_check_block_start(Block *block);
void cute_check_block_end(Block *block);
// `stored` is what a store is about to write, or NULL if that is not known.
void cute_check_access(Thread *thread, HostByte place, uint32_t bytes, AccessKind kind,
                       AccessOrder order, AccessScope scope, const void *stored);
void cute_check_async(const Actor *actor, HostByte place, uint32_t bytes, AccessKind kind);
// st.async and the like, which need no proxy fence.
void cute_check_small_store(const Actor *actor, HostByte place, uint32_t bytes, AccessKind kind);
void cute_check_mbarrier(Thread *thread, HostByte place);

// order.c
void cute_order_acquire(Thread *thread, const Knowledge *from);
void cute_order_release_lanes(Thread *lanes, uint32_t mask, Knowledge *into);
// Every lane learns what the others know.
void cute_order_meet(Thread *lanes, uint32_t mask);
// The two sides of an mbarrier or the cluster's barrier. Without order they act as relaxed atomics.
// `needed` is the scope that holds the thread and those on the other side.
void cute_order_arrive(Thread *thread, bool releases, AccessScope scope, AccessScope needed,
                       Knowledge *into);
void cute_order_observe(Thread *thread, bool acquires, AccessScope scope, AccessScope needed,
                        const Knowledge *from);
// What the thread has done so far comes earlier in time, but shows no writes.
void cute_order_precede(Thread *thread, Knowledge *into);
// Moves what a phase has gathered to what those who wait for it learn.
void cute_order_publish(Machine *machine, Knowledge *released, Knowledge *completed);
void cute_order_forget(Machine *machine, Knowledge *knowledge);
// The thread has waited for the agent's work up to this epoch.
void cute_order_learn(Thread *thread, Agent agent, uint32_t epoch);
void cute_order_fence(Thread *thread, AccessOrder order, AccessScope scope);
// WINDOW_GENERIC stands for all spaces.
void cute_order_proxy_fence(Thread *thread, Window window);
// The two tcgen05 fences. A tcgen05.commit implies the first.
void cute_order_fence_before_sync(Thread *thread);
void cute_order_fence_after_sync(Thread *thread);
// The halves of a strong access.
void cute_order_read(Thread *thread, HostByte place, AccessOrder order, AccessScope scope);
void cute_order_write(Thread *thread, HostByte place, AccessKind kind, AccessOrder order,
                      AccessScope scope);

// shadow.c
typedef struct MemoryAccess {
  Actor actor;
  AccessKind kind;
  AccessScope scope;  // unstated for a weak access
  bool async_proxy;   // needs a proxy fence after ordinary writes
  bool leaves_record; // for later accesses to be checked against
  const char *stored; // by a plain store of a thread; may be NULL
} MemoryAccess;

void cute_shadow_access(const MemoryAccess *access, HostByte place, uint32_t bytes);
// Checks that nothing can still reach the block's shared memory, and frees its shadow.
void cute_shadow_block_end(Block *block);

// tmem.c
// An access that both reads and writes is an ACCESS_ATOMIC.
void cute_tmem_check_access(const Actor *actor, TmemTile tile, AccessKind kind);
// The thread has waited for its tcgen05.ld, or has used what one gave.
void cute_tmem_finish_loads(Thread *thread);
void cute_tmem_check_free(Thread *lanes, TmemTile tile);

// phases.c
// The current phase of an mbarrier. A zeroed one is new.
typedef struct PhaseOrder {
  struct WarpMoment *waits;  // by warp: those that saw the phase before it end
  Clock *causes;             // all that comes before its own end
  uint64_t last_poll;        // of those who contribute
  const Thread *contributor; // the last one
  int site;
} PhaseOrder;

void cute_phase_wait(PhaseOrder *phase, Thread *thread);
// The phase cannot end before the thread has done this.
void cute_phase_contribute(PhaseOrder *phase, Thread *thread);
void cute_phase_complete(PhaseOrder *phase, Block *block, uint32_t address);
void cute_phase_forget(PhaseOrder *phase, Machine *machine);
// Comes before the lanes release to the barrier.
void cute_round_arrive(BarrierRounds *rounds, Thread *lanes, uint32_t mask, bool waits);
void cute_round_complete(BarrierRounds *rounds, Machine *machine);
void cute_round_forget(BarrierRounds *rounds, Machine *machine);

// overlap.c
void cute_overlap_start(Machine *machine);
void cute_overlap_wait(Thread *thread);
void cute_overlap_release(Thread *thread);
void cute_overlap_access(const MemoryAccess *access, HostByte place, uint32_t bytes);
void cute_overlap_block_end(Block *block);
// Hands what the launch has touched to its stream.
void cute_overlap_end(Machine *machine);

// bounds.c
void cute_bounds_start(Machine *machine);
// The pointer that the thread follows next is this term.
void cute_bounds_follow(Thread *thread, const PtxValue *term);
// Each fails the launch if the bytes lie outside what the pointer came from.
void cute_bounds_check(Thread *thread, HostByte place, uint32_t bytes);
void cute_bounds_check_box(Thread *thread, const char *tensor, HostByte place, uint32_t bytes);
// Whether the byte lies in a tensor that the launch only reads.
bool cute_bounds_is_constant(const Machine *machine, HostByte place);
// "element (3,5) of 'a'". This one also works without --check.
Phrase cute_bounds_name(const Thread *thread, HostByte place);
// Adds a note that points at the shared allocation, if it is known.
void cute_bounds_note(const Thread *thread, HostByte place);

// tensor_maps.c, for maps in global memory
void cute_tensor_maps_change(Thread *thread, const char *map);
void cute_tensor_maps_release(Thread *thread);
void cute_tensor_maps_acquire(Thread *thread, const char *map);
void cute_tensor_maps_use(Thread *thread, char *map);

// restrict.c
void cute_restrict_access(Thread *thread, char *address, uint32_t bytes, int parameter,
                          bool is_restricted, bool writes);

// registers.c
void cute_registers_unwritten(Thread *thread, int read_site, int use);
// Each lane of `mask` has read the lane `sources[lane]`.
void cute_registers_shuffle(Thread *lanes, uint32_t mask, const uint32_t *sources);
// Checks the instruction that the thread is about to run.
void cute_registers_check_operands(Thread *thread);
void cute_registers_accumulator(Thread *thread, int number, AccessKind kind);

// traffic.c
void cute_traffic_count(Thread *thread, HostByte place, uint32_t bytes, AccessKind kind);
// Ends the warp's open requests, where its lanes are known to be together again.
void cute_traffic_flush(Warp *warp);
// Hands the report to the launch's caller. False if memory runs out.
bool cute_traffic_report(const Machine *machine);

#endif
