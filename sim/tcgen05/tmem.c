// The allocator of tensor memory. Each block has all 512 columns to itself.
#include "sim/tcgen05/tmem.h"

#include "sim/check/check.h"
#include "sim/ptx/sync.h"

TensorMemory *cute_tmem_of(Block *block) {
  if (!block->tmem) {
    block->tmem = TAKE(block->machine, TensorMemory, 1);
    block->tmem->cells = (void *)TAKE(block->machine, uint32_t, TMEM_LANES *TMEM_COLUMNS);
  }
  return block->tmem;
}

BlockGroup cute_tmem_group(Thread *thread) {
  Machine *machine = thread->machine;
  const char *name = thread->instruction->name;
  uint32_t count = thread->instruction->modifiers[MODIFIER_CTA_GROUP];
  if (!count)
    cute_thread_fail(thread, "'%s' needs .cta_group::1 or .cta_group::2", name);
  if (machine->cta_group && machine->cta_group != count)
    cute_thread_fail(thread,
                     "tensor-memory: this kernel has used .cta_group::%u, so it cannot run '%s'",
                     machine->cta_group, name);
  machine->cta_group = count;
  if (machine->cluster_blocks % count)
    cute_thread_fail(thread,
                     "tensor-memory: '%s' needs a pair of blocks, but a cluster of this launch has "
                     "%u",
                     name, machine->cluster_blocks);
  return (BlockGroup){thread->block - thread->block->rank % count, count};
}

static uint32_t units_of(uint32_t column, uint32_t columns) {
  return (2U << (column + columns - 1) / TMEM_UNIT) - (1U << column / TMEM_UNIT);
}

void cute_tmem_need(Thread *thread, TmemTile tile) {
  const uint32_t *id = tile.block->id;
  if (tile.lane + tile.lanes > TMEM_LANES)
    cute_thread_fail(thread,
                     "out-of-bounds: '%s' reaches lanes %u to %u of the 128 of tensor memory",
                     thread->instruction->name, tile.lane, tile.lane + tile.lanes - 1);
  if (tile.column + tile.columns > TMEM_COLUMNS ||
      units_of(tile.column, tile.columns) & ~cute_tmem_of(tile.block)->allocated)
    cute_thread_fail(thread,
                     "out-of-bounds: '%s' reaches columns %u to %u of the tensor memory of block "
                     "(%u,%u,%u), which are not all allocated",
                     thread->instruction->name, tile.column, tile.column + tile.columns - 1, id[0],
                     id[1], id[2]);
}

static uint32_t value_of(const Thread *thread, int index) {
  return thread->instruction->operands[index].is_address
             ? (uint32_t)cute_operand_address(thread, index)
             : get32(thread, index);
}

uint32_t cute_tmem_uniform(Thread *lanes, int index) {
  uint32_t value = value_of(lanes, index);
  for (Thread *thread = lanes + 1; thread < lanes + WARP_SIZE; thread++)
    if (value_of(thread, index) != value)
      cute_thread_fail(thread,
                       "all lanes must give '%s' the same operand %d, but lane 0 gives 0x%x and "
                       "lane %u 0x%x",
                       thread->instruction->name, index + 1, value, lane_of(thread),
                       value_of(thread, index));
  return value;
}

typedef enum Management { ALLOCATE, FREE, RELINQUISH } Management;

static bool is_allocation(const Thread *thread) {
  return thread->instruction->opcode->variant == ALLOCATE;
}

static void check_request(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  cute_warp_need_all(lanes, mask);
  cute_tmem_group(lanes);
  TensorMemory *tmem = cute_tmem_of(lanes->block);
  if (instruction->opcode->variant == RELINQUISH) {
    tmem->relinquished = true;
    return;
  }
  uint32_t columns = cute_tmem_uniform(lanes, 1), address = cute_tmem_uniform(lanes, 0);
  if (columns < TMEM_UNIT || columns > TMEM_COLUMNS || columns & (columns - 1))
    cute_thread_fail(lanes, "tensor-memory: '%s' needs 32, 64, 128, 256 or 512 columns, not %u",
                     instruction->name, columns);
  if (is_allocation(lanes)) {
    if (tmem->relinquished)
      cute_thread_fail(lanes, "tensor-memory: the block has relinquished its permit to allocate");
    if (tmem->last_columns && columns > tmem->last_columns)
      cute_thread_fail(
          lanes, "tensor-memory: a block's allocations must not grow, but %u columns follow %u",
          columns, tmem->last_columns);
    tmem->last_columns = columns;
    return;
  }
  if (address >= TMEM_COLUMNS || address % TMEM_UNIT ||
      tmem->allocations[address / TMEM_UNIT].columns != columns)
    cute_thread_fail(lanes, "tensor-memory: no allocation of %u columns starts at the address 0x%x",
                     columns, address);
  if (lanes->order)
    cute_tmem_check_free(lanes, tile_at(lanes->block, address, TMEM_LANES, columns));
}

// The first free place, or with some seeds the last. TMEM_COLUMNS if there is none.
static uint32_t find_room(Block *block, uint32_t columns) {
  bool from_top = block->machine->launch->seed % 2;
  for (uint32_t offset = 0; offset < TMEM_COLUMNS; offset += columns) {
    uint32_t column = from_top ? TMEM_COLUMNS - columns - offset : offset;
    if (!(units_of(column, columns) & block->tmem->allocated))
      return column;
  }
  return TMEM_COLUMNS;
}

static void take_columns(Thread *thread, uint32_t column, uint32_t columns) {
  TensorMemory *tmem = thread->block->tmem;
  tmem->allocated |= units_of(column, columns);
  tmem->allocations[column / TMEM_UNIT] = (TmemAllocation){columns, thread->site};
  for (int lane = 0; lane < TMEM_LANES; lane++)
    memset(&tmem->cells[lane][column], POISON, columns * sizeof(uint32_t));
  HostByte place = cute_operand_shared(thread, 0, WINDOW_SHARED, sizeof column, sizeof column);
  if (thread->order)
    cute_check_access(thread, place, sizeof column, ACCESS_STORE, ORDER_WEAK, SCOPE_UNSTATED, NULL);
  memcpy(place.host, &column, sizeof column);
}

static void free_columns(Thread *thread, uint32_t column, uint32_t columns) {
  TensorMemory *tmem = thread->block->tmem;
  tmem->allocated &= ~units_of(column, columns);
  tmem->allocations[column / TMEM_UNIT].columns = 0;
  for (Thread *waiter; (waiter = pop_thread(&tmem->needing_columns));)
    cute_thread_wake(waiter);
}

static Phrase describe_request(const Thread *thread) {
  const uint32_t *id = thread->block->id;
  Phrase place = is_allocation(thread) ? (Phrase){""} : cute_phrase(" at %u", get32(thread, 0));
  return cute_phrase("block (%u,%u,%u) %s %u columns%s", id[0], id[1], id[2],
                     is_allocation(thread) ? "allocates" : "frees", get32(thread, 1), place.text);
}

// The first of the two to come waits, and gets NULL once the second has acted for both.
static Thread *meet_peer(Thread *thread) {
  Block *block = thread->block;
  TensorMemory *other = cute_tmem_of(&block->cluster->blocks[block->rank ^ 1]);
  Thread *peer = other->waits_for_peer;
  if (!peer) {
    if (block->tmem->waits_for_peer)
      cute_thread_fail(thread, "tensor-memory: only one warp of each block of a pair may run '%s'",
                       thread->instruction->name);
    block->tmem->waits_for_peer = thread;
    cute_thread_suspend(thread, WAIT_TENSOR_MEMORY, 0);
    return NULL;
  }
  other->waits_for_peer = NULL;
  if (is_allocation(thread) != is_allocation(peer) || get32(thread, 1) != get32(peer, 1) ||
      (!is_allocation(thread) && get32(thread, 0) != get32(peer, 0))) {
    cute_report_error(thread->machine, thread->site, "tensor-memory: a pair disagrees: %s",
                      describe_request(thread).text);
    cute_report_note(thread->machine, peer->site, "%s", describe_request(peer).text);
    cute_machine_stop(thread->machine);
  }
  return peer;
}

static void manage(Thread *thread, bool is_pair) {
  Thread *peer = is_pair ? meet_peer(thread) : NULL;
  if (is_pair && !peer)
    return;
  uint32_t columns = get32(thread, 1), column = is_allocation(thread) ? 0 : get32(thread, 0);
  while (is_allocation(thread) && (column = find_room(thread->block, columns)) == TMEM_COLUMNS) {
    push_thread(&thread->block->tmem->needing_columns, thread);
    cute_thread_suspend(thread, WAIT_TENSOR_MEMORY, columns);
  }
  void (*act)(Thread *, uint32_t, uint32_t) = is_allocation(thread) ? take_columns : free_columns;
  act(thread, column, columns);
  if (peer) {
    act(peer, column, columns);
    cute_thread_wake(peer);
  }
  thread->machine->progressed = true;
}

static void leave_together(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  if (lanes->order && instruction->opcode->variant == ALLOCATE)
    cute_order_meet(lanes, mask);
}

// Lane 0 acts for its warp.
static void run_management(Thread *thread, const PtxInstruction *instruction) {
  cute_warp_gather(thread, UINT32_MAX, check_request);
  if (!lane_of(thread) && instruction->opcode->variant != RELINQUISH)
    manage(thread, instruction->modifiers[MODIFIER_CTA_GROUP] == 2);
  cute_warp_gather(thread, UINT32_MAX, leave_together);
}

Phrase cute_tmem_describe_wait(const Thread *thread) {
  if (!thread->awaited)
    return cute_phrase("for a warp of the other block of its pair to run '%s' too",
                       thread->instruction->name);
  return cute_phrase("for %u columns of tensor memory, of whose 512 the block holds %d",
                     thread->awaited,
                     __builtin_popcount(thread->block->tmem->allocated) * TMEM_UNIT);
}

static void drop_queue(Machine *machine, TensorQueue *queue) {
  for (TensorWork *work = queue->first, *next; work; work = next) {
    next = work->next;
    cute_pool_give(&machine->pool, work, work->size);
  }
}

void cute_tmem_block_end(Block *block) {
  Machine *machine = block->machine;
  TensorMemory *tmem = block->tmem;
  if (!tmem)
    return;
  if (tmem->allocated) {
    const TmemAllocation *kept = &tmem->allocations[__builtin_ctz(tmem->allocated)];
    cute_report_error(machine, kept->site,
                      "tensor-memory: block (%u,%u,%u) exits without freeing these %u columns",
                      block->id[0], block->id[1], block->id[2], kept->columns);
    cute_machine_stop(machine);
  }
  drop_queue(machine, &tmem->core);
  for (uint32_t warp = 0; warp < machine->block_warps; warp++)
    drop_queue(machine, &tmem->stores[warp]);
  *tmem = (TensorMemory){.cells = tmem->cells, .shadow = tmem->shadow};
}

const Opcode cute_ptx_tmem[] = {
    {"tcgen05.alloc", "GROUP sync aligned shared::cta", "i", "as", run_management, ALLOCATE},
    {"tcgen05.dealloc", "GROUP sync aligned", "i", "ss", run_management, FREE},
    {"tcgen05.relinquish_alloc_permit", "GROUP sync aligned", "", "", run_management, RELINQUISH},
    {0},
};
