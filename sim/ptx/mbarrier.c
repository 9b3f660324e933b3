// mbarriers. The eight bytes of one hold only a tag that finds its state, so one that was never
// initialised, or was overwritten, is noticed.
#include "sim/check/check.h"
#include "sim/ptx/async.h"

enum { MAX_COUNT = (1 << 20) - 1 };

struct Mbarrier {
  Block *block;
  uint32_t address, index;
  uint32_t phase, expected, pending;
  int32_t pending_bytes;
  ThreadQueue waiters;
  bool polled; // test_wait found this phase unfinished
  TransferQueue transfers;
  uint32_t sequence;
  // In this phase, and in those before: by the block's own threads and by copies; by other blocks.
  Knowledge released, completed, remote_released, remote_completed;
  PhaseOrder order;
};

static uint64_t tag(uint32_t index) { return UINT64_C(0x6d626172) << 32 | index; }

Mbarrier *cute_mbarrier_at(Thread *thread, HostByte place) {
  Block *block = place.block;
  uint64_t word;
  memcpy(&word, place.host, sizeof word);
  uint32_t index = (uint32_t)word;
  if (word != tag(index) || index >= block->mbarrier_count ||
      block->mbarriers[index]->address != shared_address(place))
    cute_thread_fail(thread,
                     "uninitialized: block (%u,%u,%u) has no mbarrier at shared address %u: it was "
                     "not initialised yet, or was overwritten",
                     block->id[0], block->id[1], block->id[2], shared_address(place));
  if (thread->order)
    cute_check_mbarrier(thread, place);
  return block->mbarriers[index];
}

static HostByte operand_place(Thread *thread, int index) {
  return cute_operand_shared(thread, index, thread->instruction->windows[0], 8, 8);
}

static uint32_t checked_count(Thread *thread, int index, uint32_t least) {
  uint32_t count = get32(thread, index);
  if (count < least || count > MAX_COUNT)
    cute_thread_fail(thread, "'%s' needs a count from %u to %d, not %u", thread->instruction->name,
                     least, MAX_COUNT, count);
  return count;
}

static Mbarrier *find_or_add(Block *block, uint32_t address) {
  uint32_t count = block->mbarrier_count;
  for (uint32_t i = 0; i < count; i++)
    if (block->mbarriers[i]->address == address)
      return block->mbarriers[i];
  block->mbarriers =
      (Mbarrier **)cute_pool_resize(&block->machine->pool, (void *)block->mbarriers,
                                    count * sizeof(Mbarrier *), (count + 1) * sizeof(Mbarrier *));
  Mbarrier *mbarrier = TAKE(block->machine, Mbarrier, 1);
  *mbarrier = (Mbarrier){.block = block, .address = address, .index = count};
  return block->mbarriers[block->mbarrier_count++] = mbarrier;
}

static void write_word(Thread *thread, HostByte place, uint64_t word) {
  if (thread->order)
    cute_check_access(thread, place, sizeof word, ACCESS_STORE, ORDER_WEAK, SCOPE_UNSTATED, NULL);
  memcpy(place.host, &word, sizeof word);
}

static void run_init(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  HostByte place = operand_place(thread, 0);
  Mbarrier *mbarrier = find_or_add(place.block, shared_address(place));
  mbarrier->expected = mbarrier->pending = checked_count(thread, 1, 1);
  mbarrier->phase = 0;
  mbarrier->pending_bytes = 0;
  if (thread->order)
    cute_phase_forget(&mbarrier->order, thread->machine);
  write_word(thread, place, tag(mbarrier->index));
}

static void run_inval(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  write_word(thread, operand_place(thread, 0), UINT64_MAX);
}

static bool is_ordered(const Thread *thread) {
  return thread->instruction->modifiers[MODIFIER_ORDER] != ORDER_RELAXED;
}

static AccessScope scope_of(const Thread *thread) {
  return thread->instruction->modifiers[MODIFIER_SCOPE] >= SCOPE_CLUSTER ? SCOPE_CLUSTER
                                                                         : SCOPE_BLOCK;
}

static void observe(Thread *thread, Mbarrier *mbarrier) {
  if (!thread->order)
    return;
  cute_order_observe(thread, is_ordered(thread), scope_of(thread), SCOPE_BLOCK,
                     &mbarrier->completed);
  cute_order_observe(thread, is_ordered(thread), scope_of(thread), SCOPE_CLUSTER,
                     &mbarrier->remote_completed);
  cute_phase_wait(&mbarrier->order, thread);
}

static void contribute(Thread *thread, Mbarrier *mbarrier) {
  if (thread->order)
    cute_phase_contribute(&mbarrier->order, thread);
}

static void try_complete(Mbarrier *mbarrier) {
  if (mbarrier->pending || mbarrier->pending_bytes)
    return;
  Machine *machine = mbarrier->block->machine;
  mbarrier->phase++;
  mbarrier->pending = mbarrier->expected;
  mbarrier->polled = false;
  machine->progressed = true;
  if (machine->checker) {
    cute_order_publish(machine, &mbarrier->released, &mbarrier->completed);
    cute_order_publish(machine, &mbarrier->remote_released, &mbarrier->remote_completed);
    cute_phase_complete(&mbarrier->order, mbarrier->block, mbarrier->address);
  }
  for (Thread *thread; (thread = pop_thread(&mbarrier->waiters));) {
    thread->outcome = true;
    observe(thread, mbarrier);
    cute_thread_wake(thread);
  }
}

static void count_arrivals(Thread *thread, Mbarrier *mbarrier, uint32_t count) {
  if (count > mbarrier->pending)
    cute_thread_fail(thread,
                     "deadlock: a wrong arrival count: the mbarrier at shared address %u expects "
                     "%u arrivals in a phase, and this makes %u",
                     mbarrier->address, mbarrier->expected,
                     mbarrier->expected - mbarrier->pending + count);
  mbarrier->pending -= count;
  thread->machine->progressed = true;
}

enum { EXPECTS_BYTES = 1, DROPS = 2 };

static void run_arrive(Thread *thread, const PtxInstruction *instruction) {
  int variant = instruction->opcode->variant;
  Mbarrier *mbarrier = cute_mbarrier_at(thread, operand_place(thread, 1));
  uint32_t count = 1;
  if (variant & EXPECTS_BYTES)
    mbarrier->pending_bytes += (int32_t)checked_count(thread, 2, 0);
  else if (instruction->operand_count == 3)
    count = checked_count(thread, 2, 1);
  set(thread, 0, (uint64_t)mbarrier->pending << 32 | mbarrier->phase);
  count_arrivals(thread, mbarrier, count);
  if (variant & DROPS)
    mbarrier->expected -= count;
  contribute(thread, mbarrier);
  bool remote = mbarrier->block != thread->block;
  if (thread->order)
    cute_order_arrive(thread, is_ordered(thread), scope_of(thread),
                      remote ? SCOPE_CLUSTER : SCOPE_BLOCK,
                      remote ? &mbarrier->remote_released : &mbarrier->released);
  try_complete(mbarrier);
}

static void run_count_bytes(Thread *thread, const PtxInstruction *instruction) {
  Mbarrier *mbarrier = cute_mbarrier_at(thread, operand_place(thread, 0));
  mbarrier->pending_bytes += instruction->opcode->variant * (int32_t)checked_count(thread, 1, 0);
  contribute(thread, mbarrier);
  try_complete(mbarrier);
}

static void run_pending_count(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  set(thread, 0, get(thread, 1) >> 32);
}

// A state and a parity both name a phase by their lowest bit. try_wait, the variant, may block.
static void run_wait(Thread *thread, const PtxInstruction *instruction) {
  Mbarrier *mbarrier = cute_mbarrier_at(thread, operand_place(thread, 1));
  if (mbarrier->block != thread->block)
    cute_thread_fail(thread, "'%s' cannot wait for another block's mbarrier", instruction->name);
  thread->outcome = (mbarrier->phase ^ get(thread, 2)) & 1;
  if (thread->outcome) {
    observe(thread, mbarrier);
  } else if (instruction->opcode->variant) {
    push_thread(&mbarrier->waiters, thread);
    cute_thread_suspend(thread, WAIT_MBARRIER, mbarrier->address);
  } else {
    mbarrier->polled = true;
    push_thread(&thread->block->cluster->polling, thread);
    cute_thread_suspend(thread, WAIT_MBARRIER, mbarrier->address);
  }
  set(thread, 0, thread->outcome);
}

Agent cute_mbarrier_enqueue(Mbarrier *mbarrier, Transfer *transfer) {
  contribute(transfer->thread, mbarrier);
  // Whatever its thread had waited for comes before the phase's end, though it shows no writes.
  const ThreadOrder *order = transfer->thread->order;
  if (order) {
    Clocks *clocks = &mbarrier->block->machine->checker->clocks;
    cute_clock_join(clocks, &mbarrier->released.unscoped, order->known.seen);
    cute_clock_join(clocks, &mbarrier->released.unscoped, order->known.unscoped);
    // An arrival, or a copy from another block, may be all that is heard of its thread.
    if (!transfer->bytes || mbarrier->block != transfer->thread->block)
      cute_order_precede(transfer->thread, &mbarrier->released);
    cute_clock_join(clocks, &mbarrier->released.tensor, order->known.tensor);
  }
  transfer->sequence = ++mbarrier->sequence;
  push_transfer(&mbarrier->transfers, transfer);
  return make_agent(mbarrier->block->serial, AGENT_DELIVERY, mbarrier->index);
}

void cute_mbarrier_expect_arrival(Mbarrier *mbarrier) { mbarrier->pending++; }

static bool is_wanted(const Mbarrier *mbarrier) {
  return mbarrier->transfers.first && (mbarrier->waiters.first || mbarrier->polled);
}

static void land_next(Mbarrier *mbarrier) {
  Machine *machine = mbarrier->block->machine;
  Transfer *transfer = pop_transfer(&mbarrier->transfers);
  transfer->land(transfer, &mbarrier->released);
  if (machine->checker)
    cute_clock_raise(&machine->checker->clocks, &mbarrier->released.seen,
                     make_agent(mbarrier->block->serial, AGENT_DELIVERY, mbarrier->index),
                     transfer->sequence);
  mbarrier->pending_bytes -= (int32_t)(transfer->bytes - transfer->padding);
  count_arrivals(transfer->thread, mbarrier, !transfer->bytes);
  cute_transfer_destroy(transfer);
  try_complete(mbarrier);
}

void cute_mbarrier_hasten(Mbarrier *mbarrier) {
  if (mbarrier->transfers.first)
    land_next(mbarrier);
}

void cute_mbarrier_land(Mbarrier *mbarrier, uint32_t sequence) {
  while (mbarrier->transfers.first && mbarrier->transfers.first->sequence <= sequence)
    land_next(mbarrier);
}

bool cute_mbarrier_deliver(Cluster *cluster) {
  for (uint32_t rank = 0; rank < cluster->blocks->machine->cluster_blocks; rank++)
    for (uint32_t i = 0; i < cluster->blocks[rank].mbarrier_count; i++) {
      Mbarrier *mbarrier = cluster->blocks[rank].mbarriers[i];
      if (!is_wanted(mbarrier))
        continue;
      while (is_wanted(mbarrier))
        land_next(mbarrier);
      return true;
    }
  return false;
}

void cute_mbarrier_time_out(Cluster *cluster) {
  for (uint32_t rank = 0; rank < cluster->blocks->machine->cluster_blocks; rank++)
    for (uint32_t i = 0; i < cluster->blocks[rank].mbarrier_count; i++)
      for (Thread *thread; (thread = pop_thread(&cluster->blocks[rank].mbarriers[i]->waiters));)
        push_thread(&cluster->polling, thread);
}

Phrase cute_mbarrier_describe(Block *block, uint32_t address) {
  const Mbarrier *mbarrier = find_or_add(block, address);
  int32_t bytes = mbarrier->pending_bytes;
  Phrase tail = {""};
  if (bytes > 0)
    tail = cute_phrase(" and expects %d more bytes", bytes);
  else if (bytes < 0)
    tail = cute_phrase(" and %d bytes more than it expects", -bytes);
  return cute_phrase("for phase %u (parity %u) of the mbarrier at shared address %u, which has "
                     "had %d of %u arrivals%s",
                     mbarrier->phase, mbarrier->phase & 1, address,
                     (int)(mbarrier->expected - mbarrier->pending), mbarrier->expected, tail.text);
}

void cute_mbarrier_release_all(Block *block) {
  Machine *machine = block->machine;
  for (uint32_t i = 0; i < block->mbarrier_count; i++) {
    Mbarrier *mbarrier = block->mbarriers[i];
    for (Transfer *transfer; (transfer = pop_transfer(&mbarrier->transfers));)
      cute_transfer_destroy(transfer);
    if (machine->checker) {
      cute_order_forget(machine, &mbarrier->released);
      cute_order_forget(machine, &mbarrier->completed);
      cute_order_forget(machine, &mbarrier->remote_released);
      cute_order_forget(machine, &mbarrier->remote_completed);
      cute_phase_forget(&mbarrier->order, machine);
    }
    cute_pool_give(&machine->pool, mbarrier, sizeof *mbarrier);
  }
  cute_pool_give(&machine->pool, (void *)block->mbarriers,
                 block->mbarrier_count * sizeof(Mbarrier *));
  block->mbarriers = NULL;
  block->mbarrier_count = 0;
}

const Opcode cute_ptx_mbarrier[] = {
    {"mbarrier.init", "SPACE", "i", "as", run_init, 0},
    {"mbarrier.inval", "SPACE", "i", "a", run_inval, 0},
    {"mbarrier.arrive", "ORDER SCOPE SPACE noComplete", "i", "da?s", run_arrive, 0},
    {"mbarrier.arrive.expect_tx", "ORDER SCOPE SPACE", "i", "das", run_arrive, EXPECTS_BYTES},
    {"mbarrier.arrive_drop", "ORDER SCOPE SPACE noComplete", "i", "da?s", run_arrive, DROPS},
    {"mbarrier.arrive_drop.expect_tx", "ORDER SCOPE SPACE", "i", "das", run_arrive,
     DROPS | EXPECTS_BYTES},
    {"mbarrier.expect_tx", "ORDER SCOPE SPACE", "i", "as", run_count_bytes, 1},
    {"mbarrier.complete_tx", "ORDER SCOPE SPACE", "i", "as", run_count_bytes, -1},
    {"mbarrier.pending_count", "", "i", "ds", run_pending_count, 0},
    {"mbarrier.test_wait", "ORDER SCOPE SPACE parity", "i", "das", run_wait, false},
    {"mbarrier.try_wait", "ORDER SCOPE SPACE parity", "i", "das?s", run_wait, true},
    {0},
};
