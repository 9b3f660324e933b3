// Operands that need checking, and the meaning of addresses.
//
// In a module the top byte of a shared address is its block's rank, as on a GPU, where clearing bit
// 24 gives the even block of a pair. Compiled code has constant addresses, so there 0 stands for
// the thread's own block, and ranks count from 2. A generic pointer into a window may stand for a
// shared address.
#include "sim/ptx/operand.h"

#include "sim/check/check.h"
#include "sim/module/run.h"

void cute_operand_need(Thread *thread, int index, int count) {
  const PtxInstruction *instruction = thread->instruction;
  if (instruction->operands[index].count != count)
    cute_thread_fail(thread, "operand %d of '%s' needs %d registers, not %d", index + 1,
                     instruction->name, count, instruction->operands[index].count);
}

uint64_t *cute_operand_wide(Thread *thread, int index) {
  const PtxValue *term = thread->instruction->operands[index].terms;
  if (term->kind != VALUE_LOCAL)
    cute_thread_fail(thread, "the simulator needs a 128-bit operand to be declared with '.reg "
                             ".b128' in the same PTX; mov.b128 packs and unpacks it");
  return &thread->locals[term->value];
}

uint64_t cute_operand_address(const Thread *thread, int index) {
  const PtxOperand *operand = &thread->instruction->operands[index];
  uint64_t base = get(thread, index);
  int64_t offset = operand->offset;
  if (!operand->is_vector && operand->count == 2)
    offset = (int32_t)get_item(thread, index, 1);
  uint64_t address = base + (uint64_t)offset;
  const Window *windows = thread->instruction->windows;
  Window window = windows[index == 1 && windows[1]];
  bool narrow = window >= WINDOW_SHARED || (is_private(window) && thread->activation);
  return narrow && base <= UINT32_MAX && offset ? (uint32_t)address : address;
}

static uint32_t first_selector(const Thread *thread) { return thread->activation ? 0 : 2; }

uint32_t cute_place_cluster_address(const Thread *thread, HostByte place) {
  return (first_selector(thread) + place.block->rank) * WINDOW_STRIDE + shared_address(place);
}

static HostByte place_in_cluster(Thread *thread, uint64_t rank, uint64_t address) {
  if (rank >= thread->machine->cluster_blocks)
    cute_thread_fail(thread, "out-of-bounds: 0x%llx is no shared address in a cluster of %u",
                     (unsigned long long)address, thread->machine->cluster_blocks);
  Block *block = &thread->block->cluster->blocks[rank];
  return (HostByte){cute_block_window(block) + address % WINDOW_STRIDE, block};
}

HostByte cute_place_of(Thread *thread, Window window, uint64_t address) {
  if (is_private(window) && thread->activation)
    return (HostByte){cute_ptx_module_host_address(thread, address), NULL};
  const char *windows = thread->block->cluster->windows;
  uint64_t offset = address - (uintptr_t)windows;
  uint64_t mapped = (uint64_t)(thread->machine->cluster_blocks + 1) * WINDOW_STRIDE;
  if (windows && offset < mapped)
    return place_in_cluster(
        thread, offset < WINDOW_STRIDE ? thread->block->rank : offset / WINDOW_STRIDE - 1, offset);
  if (window < WINDOW_SHARED)
    return (HostByte){(char *)(uintptr_t)address, NULL};
  bool is_own = address < WINDOW_STRIDE && (window == WINDOW_SHARED || !thread->activation);
  return place_in_cluster(
      thread, is_own ? thread->block->rank : address / WINDOW_STRIDE - first_selector(thread),
      address);
}

static void need_running(Thread *thread, const Block *block) {
  if (!block->live_warps)
    cute_thread_fail(thread,
                     "async-hazard: this reaches the shared memory of block (%u,%u,%u), which has "
                     "exited; a block must wait at a cluster barrier while others can reach it",
                     block->id[0], block->id[1], block->id[2]);
}

HostByte cute_place_find(Thread *thread, Window window, uint64_t address, uint32_t bytes,
                         uint32_t alignment) {
  HostByte place = cute_place_of(thread, window, address);
  if (place.block) {
    if ((uint64_t)shared_address(place) + bytes > SIM_SHARED_END && !thread->order)
      cute_thread_fail(thread, "out-of-bounds: shared address %u lies beyond the block's memory",
                       shared_address(place));
    if (window == WINDOW_GLOBAL || (window == WINDOW_SHARED && place.block != thread->block))
      cute_thread_fail(thread, "'%s' is given an address in %s", thread->instruction->name,
                       window == WINDOW_GLOBAL ? "shared memory" : "another block's shared memory");
    need_running(thread, place.block);
  }
  if (thread->order && bytes && !is_private(window))
    cute_bounds_check(thread, place, bytes);
  if (thread->activation && !place.block && bytes)
    cute_ptx_module_confine(thread, window, place.host, bytes);
  if ((uintptr_t)place.host & (alignment - 1))
    cute_thread_fail(thread,
                     "misaligned: an access of %u bytes to %s needs an alignment of %u, but its "
                     "address is %u bytes past that",
                     bytes, cute_bounds_name(thread, place).text, alignment,
                     (uint32_t)((uintptr_t)place.host & (alignment - 1)));
  return place;
}

HostByte cute_operand_place(Thread *thread, int index, Window window, uint32_t bytes,
                            uint32_t alignment) {
  if (thread->order)
    cute_bounds_follow(thread, thread->instruction->operands[index].terms);
  return cute_place_find(thread, window, cute_operand_address(thread, index), bytes, alignment);
}

HostByte cute_operand_shared(Thread *thread, int index, Window window, uint32_t bytes,
                             uint32_t alignment) {
  HostByte place = cute_operand_place(thread, index, window, bytes, alignment);
  if (!place.block)
    cute_thread_fail(thread, "operand %d of '%s' must point to shared memory", index + 1,
                     thread->instruction->name);
  return place;
}

void cute_place_will_write(Thread *thread, HostByte place) {
  if (thread->activation && !place.block)
    cute_ptx_module_check_writable(thread, place.host);
}

HostByte cute_place_in_block(Thread *thread, HostByte place, uint32_t rank) {
  if (rank >= thread->machine->cluster_blocks)
    cute_thread_fail(thread, "'%s' names block %u of a cluster of %u", thread->instruction->name,
                     rank, thread->machine->cluster_blocks);
  Block *block = &thread->block->cluster->blocks[rank];
  return (HostByte){cute_block_window(block) + shared_address(place), block};
}
