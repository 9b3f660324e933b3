// PTX's special registers.
#include "sim/module/run.h"

#define SPECIAL(name, value)                                                                       \
  static uint64_t name(const Thread *thread, int axis) {                                           \
    Machine *machine = thread->machine;                                                            \
    (void)machine, (void)axis;                                                                     \
    return (uint64_t)(value);                                                                      \
  }

static uint64_t tid(const Thread *thread, int axis) {
  const uint32_t *shape = thread->machine->block_shape;
  if (thread->index < shape[0])
    return axis == 0 ? thread->index : 0;
  uint32_t row = thread->index / shape[0];
  return axis == 0 ? thread->index % shape[0] : axis == 1 ? row % shape[1] : row / shape[1];
}

// Time passes whenever it is read, so that a loop which waits for it ends.
static uint64_t ticks(const Thread *thread, int axis) {
  (void)axis;
  thread->machine->progressed = true;
  return thread->machine->ticks += 32;
}

static uint64_t low_ticks(const Thread *thread, int axis) { return (uint32_t)ticks(thread, axis); }

static uint32_t static_shared(const Machine *machine) {
  return machine->launch->module ? machine->launch->module->static_shared_bytes : 0;
}

// A cooperative launch finds its barrier through two of the driver's registers.
static uint64_t grid_workspace(const Machine *machine) {
  return machine->module_run ? (uintptr_t)machine->module_run->grid_workspace : 0;
}

static uint32_t reserved_shared(const Machine *machine) {
  return machine->launch->module ? machine->launch->module->reserved_shared : 0;
}

SPECIAL(high_ticks, machine->ticks >> 32)
SPECIAL(gridid, 1)
SPECIAL(envreg1, grid_workspace(machine) >> 32)
SPECIAL(envreg2, (uint32_t)grid_workspace(machine))
SPECIAL(reserved_begin, reserved_shared(machine))
SPECIAL(reserved_scratch, reserved_shared(machine) + RESERVED_SHARED_SCRATCH)
SPECIAL(reserved_end, reserved_shared(machine) + RESERVED_SHARED_BYTES)
SPECIAL(total_smem_size, machine->launch->size.shared_bytes + static_shared(machine))
SPECIAL(ntid, machine->block_shape[axis])
SPECIAL(ctaid, thread->block->id[axis])
SPECIAL(nctaid, machine->launch->size.grid[axis])
SPECIAL(laneid, lane_of(thread))
SPECIAL(warpid, thread->index / WARP_SIZE)
SPECIAL(nwarpid, 64)
SPECIAL(smid, thread->block->serial % (uint64_t)machine->launch->device.sm_count)
SPECIAL(nsmid, machine->launch->device.sm_count)
SPECIAL(clusterid, thread->block->cluster->id[axis])
SPECIAL(nclusterid, machine->cluster_grid[axis])
SPECIAL(cluster_ctaid, thread->block->id[axis] % machine->cluster_shape[axis])
SPECIAL(cluster_nctaid, machine->cluster_shape[axis])
SPECIAL(cluster_ctarank, thread->block->rank)
SPECIAL(cluster_nctarank, machine->cluster_blocks)
SPECIAL(is_explicit_cluster, machine->cluster_blocks > 1)
SPECIAL(lanemask_eq, 1U << lane_of(thread))
SPECIAL(lanemask_lt, (1U << lane_of(thread)) - 1)
SPECIAL(lanemask_le, (2U << lane_of(thread)) - 1)
SPECIAL(lanemask_gt, ~((2U << lane_of(thread)) - 1))
SPECIAL(lanemask_ge, ~((1U << lane_of(thread)) - 1))
SPECIAL(dynamic_smem_size, machine->launch->size.shared_bytes)

const Special cute_ptx_specials[] = {
    {"tid.", tid},
    {"ntid.", ntid},
    {"ctaid.", ctaid},
    {"nctaid.", nctaid},
    {"laneid", laneid},
    {"warpid", warpid},
    {"nwarpid", nwarpid},
    {"smid", smid},
    {"nsmid", nsmid},
    {"clusterid.", clusterid},
    {"nclusterid.", nclusterid},
    {"cluster_ctaid.", cluster_ctaid},
    {"cluster_nctaid.", cluster_nctaid},
    {"cluster_ctarank", cluster_ctarank},
    {"cluster_nctarank", cluster_nctarank},
    {"is_explicit_cluster", is_explicit_cluster},
    {"lanemask_eq", lanemask_eq},
    {"lanemask_lt", lanemask_lt},
    {"lanemask_le", lanemask_le},
    {"lanemask_gt", lanemask_gt},
    {"lanemask_ge", lanemask_ge},
    {"dynamic_smem_size", dynamic_smem_size},
    {"total_smem_size", total_smem_size},
    {"reserved_smem_offset_begin", reserved_begin},
    {"reserved_smem_offset_0", reserved_begin},
    {"reserved_smem_offset_1", reserved_scratch},
    {"reserved_smem_offset_end", reserved_end},
    {"reserved_smem_offset_cap", reserved_end},
    {"gridid", gridid},
    {"envreg1", envreg1},
    {"envreg2", envreg2},
    {"clock", low_ticks},
    {"clock_hi", high_ticks},
    {"globaltimer_lo", low_ticks},
    {"globaltimer_hi", high_ticks},
    {"clock64", ticks},
    {"globaltimer", ticks},
    {NULL, NULL},
};
