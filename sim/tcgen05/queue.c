// The order of the tensor core's work: its queue, its commits and its fences.
#include "sim/check/check.h"
#include "sim/ptx/async.h"
#include "sim/tcgen05/tmem.h"

void *cute_tensor_queue_push(Machine *machine, TensorQueue *queue, size_t size,
                             void (*perform)(const TensorWork *work)) {
  TensorWork *work = cute_pool_take(&machine->pool, size);
  *work = (TensorWork){.perform = perform, .size = (uint32_t)size, .ordinal = ++queue->issued};
  *(queue->first ? &queue->last->next : &queue->first) = work;
  return queue->last = work;
}

void cute_tensor_queue_finish(TensorQueue *queue, uint32_t ordinal) {
  while (queue->first && queue->first->ordinal <= ordinal) {
    TensorWork *work = queue->first;
    queue->first = work->next;
    work->perform(work);
    cute_pool_give(&work->group.first->machine->pool, work, work->size);
  }
}

static void *push_to_core(Thread *thread, size_t size, void (*perform)(const TensorWork *work)) {
  BlockGroup group = cute_tmem_group(thread);
  for (const Block *block = group.first; block < group.first + group.count; block++)
    if (!block->live_warps)
      cute_thread_fail(thread, "tensor-memory: '%s' needs block (%u,%u,%u), which has exited",
                       thread->instruction->name, block->id[0], block->id[1], block->id[2]);
  TensorWork *work =
      cute_tensor_queue_push(thread->machine, &cute_tmem_of(group.first)->core, size, perform);
  work->group = group;
  return work;
}

void *cute_tensor_core_issue(Thread *thread, size_t size, void (*perform)(const TensorWork *work)) {
  TensorWork *work = push_to_core(thread, size, perform);
  cute_thread_async(thread)->tensor_issued = work->ordinal;
  return work;
}

static Actor latest_work(Thread *thread) {
  return (Actor){thread, tensor_agent(thread, TENSOR_CORE), thread->async->tensor_issued};
}

void cute_tensor_core_touch(Thread *thread, TmemTile tile, AccessKind kind) {
  cute_tmem_need(thread, tile);
  Actor actor = latest_work(thread);
  if (thread->order)
    cute_tmem_check_access(&actor, tile, kind);
}

void cute_tensor_core_read(Thread *thread, Block *block, uint32_t address, uint32_t bytes) {
  HostByte place = {cute_block_window(block) + address, block};
  Actor actor = latest_work(thread);
  cute_bounds_check(thread, place, bytes);
  cute_check_async(&actor, place, bytes, ACCESS_LOAD);
}

SharedMatrix cute_tensor_core_matrix(Thread *thread, int index, bool transposed,
                                     const PtxType *type) {
  uint64_t descriptor = get(thread, index), swizzle = descriptor >> 61;
  const char *problem = low_bits(descriptor >> 46, 3) != 1 ? "bits 46 to 48 must be 1"
                        : descriptor >> 52 & 1 ? "the simulator lacks absolute leading addresses"
                        : low_bits(descriptor >> 53, 8) ? "bits 53 to 60 must be 0"
                        : swizzle % 2 && swizzle != 1   ? "bits 61 to 63 are no swizzle"
                        : (swizzle == 1) != (transposed && type->bits == 32)
                            ? "the swizzle of 32-byte atoms goes with transposed tf32, and only so"
                            : NULL;
  if (problem)
    cute_thread_fail(thread, "operand %d of '%s' is the descriptor 0x%016llx, but %s", index + 1,
                     thread->instruction->name, (unsigned long long)descriptor, problem);
  SharedMatrix matrix = describe_matrix(descriptor, transposed, type);
  if (swizzle == 1)
    matrix.wide_atoms = true, matrix.span = 128;
  return matrix;
}

// Commits complete in order, so one that nobody waits for arrives before the next one does.
typedef struct Commit {
  TensorWork work;
  Mbarrier *mbarriers[MAX_CLUSTER_BLOCKS];
  uint32_t sequences[MAX_CLUSTER_BLOCKS];
} Commit;

static void perform_commit(const TensorWork *work) {
  const Commit *commit = (const Commit *)work;
  for (int rank = 0; rank < MAX_CLUSTER_BLOCKS; rank++)
    if (commit->mbarriers[rank])
      cute_mbarrier_land(commit->mbarriers[rank], commit->sequences[rank]);
}

// `ordinal` is the commit's own, and `group` that of its thread's latest work.
static void land_commit(Transfer *arrival, Knowledge *released) {
  Thread *thread = arrival->thread;
  Block *leader = thread->block - thread->block->rank % thread->machine->cta_group;
  cute_tensor_queue_finish(&leader->tmem->core, arrival->ordinal - 1);
  if (thread->order)
    cute_clock_raise(&thread->machine->checker->clocks, &released->seen,
                     tensor_agent(thread, TENSOR_CORE), arrival->group);
}

static void run_commit(Thread *thread, const PtxInstruction *instruction) {
  bool is_multicast = instruction->modifiers[MODIFIER_MULTICAST];
  if (instruction->operand_count != 1 + is_multicast)
    cute_thread_fail(thread, "'%s' takes a mask of blocks only with, and always with, a multicast",
                     instruction->name);
  Commit *commit = push_to_core(thread, sizeof *commit, perform_commit);
  HostByte named = cute_operand_shared(thread, 0, WINDOW_CLUSTER, 8, 8);
  if (thread->order)
    cute_order_fence_before_sync(thread);
  FOR_EACH_BIT (rank, is_multicast ? (uint16_t)get(thread, 1) : 1U << named.block->rank) {
    HostByte place = cute_place_in_block(thread, named, rank);
    place = cute_place_find(thread, WINDOW_GENERIC, (uintptr_t)place.host, 0, 8);
    Transfer *arrival = cute_transfer_create(thread);
    arrival->land = land_commit;
    arrival->ordinal = commit->work.ordinal;
    arrival->group = cute_thread_async(thread)->tensor_issued;
    commit->mbarriers[rank] = cute_mbarrier_at(thread, place);
    Agent agent = cute_mbarrier_enqueue(commit->mbarriers[rank], arrival);
    commit->sequences[rank] = arrival->sequence;
    if (thread->order && place.block != thread->block)
      cute_check_small_store(&(Actor){thread, agent, arrival->sequence}, place, 8, ACCESS_ATOMIC);
  }
}

// The variant says whether it comes before the synchronization.
static void run_fence(Thread *thread, const PtxInstruction *instruction) {
  if (thread->order && instruction->opcode->variant)
    cute_order_fence_before_sync(thread);
  else if (thread->order)
    cute_order_fence_after_sync(thread);
}

const Opcode cute_ptx_tensor_queue[] = {
    {"tcgen05.commit.mbarrier::arrive::one", "GROUP shared::cluster multicast::cluster", "i", "a?s",
     run_commit, 0},
    {"tcgen05.fence::before_thread_sync", "", "", "", run_fence, true},
    {"tcgen05.fence::after_thread_sync", "", "", "", run_fence, false},
    {0},
};
