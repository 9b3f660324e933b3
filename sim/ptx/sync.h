// How threads meet at instructions of a warp, and at barriers.
#ifndef CUTE_SIM_PTX_SYNC_H
#define CUTE_SIM_PTX_SYNC_H

#include "sim/machine.h"

// Waits until all lanes of `mask` that have not exited stand at this kind of instruction with this
// mask. `collective` then runs once, for all of them.
void cute_warp_gather(Thread *thread, uint32_t mask, Collective *collective);
// Fails the launch unless all 32 lanes stand at the same instruction.
void cute_warp_need_all(Thread *lanes, uint32_t mask);
// Lets the lanes at activemask go on, once no other can come. False if there are none.
bool cute_warp_resolve_activemask(Cluster *cluster);

// Nobody waits for a thread that has exited.
void cute_warp_after_exit(Warp *warp);
void cute_barrier_after_exit(Thread *thread);

#endif
