// How threads meet at instructions of a warp, and at barriers.
#ifndef CUTE_SIM_PTX_SYNC_H
#define CUTE_SIM_PTX_SYNC_H

#include "sim/report.h"

// Waits until all lanes of `mask` that have not exited stand at this kind of instruction with this
// mask. `collective` then runs once, for all of them.
void cute_warp_gather(Thread *thread, uint32_t mask, Collective *collective);
// Fails the launch unless all 32 lanes stand at the same instruction.
void cute_warp_need_all(Thread *lanes, uint32_t mask);
// For an .aligned instruction that each lane can run alone: with --check, waits for the whole warp.
void cute_warp_check_aligned(Thread *thread);
// Reports if a lane that the block has is in `wanted` but not in `mask`, those that have come.
void cute_warp_check_present(const Thread *lanes, uint32_t mask, uint32_t wanted);
// Lets the lanes at activemask go on, once no other can come. False if there are none.
bool cute_warp_resolve_activemask(Cluster *cluster);

// Nobody waits for a thread that has exited.
void cute_warp_after_exit(Warp *warp);
void cute_barrier_after_exit(Thread *thread);

// See cute_sim_limit_registers.
void cute_register_pool_limit(Machine *machine, uint32_t most, uint32_t least_blocks);
Phrase cute_register_pool_describe(const Thread *thread);
// Checks that the warps of each warpgroup have acted alike, and empties the pool.
void cute_register_pool_end(Block *block);

#endif
