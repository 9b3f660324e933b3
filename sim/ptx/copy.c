// cp.async: a thread's small copies to shared memory, done when it waits for their group.
#include "sim/check/check.h"
#include "sim/ptx/async.h"

Transfer *cute_transfer_create(Thread *thread) {
  Transfer *transfer = TAKE(thread->machine, Transfer, 1);
  transfer->thread = thread;
  return transfer;
}

void cute_transfer_destroy(Transfer *transfer) {
  Pool *pool = &transfer->thread->machine->pool;
  cute_pool_give(pool, transfer->box, sizeof *transfer->box);
  cute_pool_give(pool, transfer->staged, transfer->bytes);
  cute_pool_give(pool, transfer, sizeof *transfer);
}

// The fourth operand is a size, or a predicate that ignores the source.
static uint32_t source_bytes(Thread *thread, const PtxInstruction *instruction, uint32_t bytes) {
  if (instruction->operand_count - instruction->modifiers[MODIFIER_CACHE_HINT] < 4)
    return bytes;
  if (instruction->operands[3].terms->is_predicate)
    return get(thread, 3) & 1 ? 0 : bytes;
  if (get32(thread, 3) > bytes)
    cute_thread_fail(thread, "'%s' cannot read %u bytes for a copy of %u", instruction->name,
                     get32(thread, 3), bytes);
  return get32(thread, 3);
}

// The variant is the least size.
static void run_copy(Thread *thread, const PtxInstruction *instruction) {
  uint32_t bytes = get32(thread, 2);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || bytes < (uint32_t)instruction->opcode->variant)
    cute_thread_fail(thread, "'%s' cannot copy %u bytes", instruction->name, bytes);
  AsyncState *state = cute_thread_async(thread);
  Transfer *copy = cute_transfer_create(thread);
  copy->bytes = bytes;
  copy->source_bytes = source_bytes(thread, instruction, bytes);
  copy->shared = cute_operand_shared(thread, 0, WINDOW_SHARED, bytes, bytes);
  if (copy->source_bytes)
    copy->other = cute_operand_place(thread, 1, WINDOW_GLOBAL, copy->source_bytes, bytes);
  copy->group = state->copy_groups;
  copy->ordinal = ++state->copies_issued;
  push_transfer(&state->copies, copy);
  if (!thread->order)
    return;
  Actor actor = {thread, agent_of(thread, AGENT_COPY), copy->ordinal};
  cute_bounds_follow(thread, instruction->operands[0].terms);
  cute_check_async(&actor, copy->shared, bytes, ACCESS_STORE);
  cute_traffic_count(thread, copy->shared, bytes, ACCESS_STORE);
  if (copy->source_bytes) {
    cute_check_async(&actor, copy->other, copy->source_bytes, ACCESS_LOAD);
    cute_traffic_count(thread, copy->other, copy->source_bytes, ACCESS_LOAD);
  }
}

void cute_copy_finish(Thread *thread, uint32_t ordinal) {
  TransferQueue *copies = &thread->async->copies;
  while (copies->first && copies->first->ordinal <= ordinal) {
    Transfer *copy = pop_transfer(copies);
    memset(copy->shared.host, 0, copy->bytes);
    if (copy->source_bytes)
      memcpy(copy->shared.host, copy->other.host, copy->source_bytes);
    cute_transfer_destroy(copy);
  }
}

static void run_commit(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_thread_async(thread)->copy_groups++;
}

// The variant commits first. Copies that an mbarrier has landed have left the queue.
static void run_wait(Thread *thread, const PtxInstruction *instruction) {
  AsyncState *state = cute_thread_async(thread);
  state->copy_groups += (uint32_t)instruction->opcode->variant;
  const Transfer *later = state->copies.first;
  while (is_awaited(later, state->copy_groups, get32(thread, 0)))
    later = later->next;
  uint32_t ordinal = later ? later->ordinal - 1 : state->copies_issued;
  cute_copy_finish(thread, ordinal);
  if (thread->order)
    cute_order_learn(thread, agent_of(thread, AGENT_COPY), ordinal);
}

static void land_arrival(Transfer *arrival, Knowledge *released) {
  Thread *thread = arrival->thread;
  cute_copy_finish(thread, arrival->ordinal);
  if (thread->order)
    cute_clock_raise(&thread->machine->checker->clocks, &released->seen,
                     agent_of(thread, AGENT_COPY), arrival->ordinal);
}

// The variant says whether the arrival is one of those that the mbarrier expects anyway.
static void run_arrive(Thread *thread, const PtxInstruction *instruction) {
  Mbarrier *mbarrier =
      cute_mbarrier_at(thread, cute_operand_shared(thread, 0, WINDOW_SHARED, 8, 8));
  if (!instruction->opcode->variant)
    cute_mbarrier_expect_arrival(mbarrier);
  Transfer *arrival = cute_transfer_create(thread);
  arrival->ordinal = cute_thread_async(thread)->copies_issued;
  arrival->land = land_arrival;
  cute_mbarrier_enqueue(mbarrier, arrival);
}

const Opcode cute_ptx_copy[] = {
    {"cp.async.ca", "SPACE CACHE", "", "aas?ss", run_copy, 4},
    {"cp.async.cg", "SPACE CACHE", "", "aas?ss", run_copy, 16},
    {"cp.async.commit_group", "", "", "", run_commit, 0},
    {"cp.async.wait_group", "", "", "s", run_wait, false},
    {"cp.async.wait_all", "", "", "", run_wait, true},
    {"cp.async.mbarrier.arrive", "SPACE", "i", "a", run_arrive, false},
    {"cp.async.mbarrier.arrive.noinc", "SPACE", "i", "a", run_arrive, true},
    {0},
};
