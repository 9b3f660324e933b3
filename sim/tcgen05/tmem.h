// Tensor memory, and the queue of the tensor core that works on it.
//
// An MMA, a copy or a shift is checked and queued when it is issued. The queue runs in order, and
// only as far as a commit that someone waits for.
#ifndef CUTE_SIM_TCGEN05_TMEM_H
#define CUTE_SIM_TCGEN05_TMEM_H

#include "sim/ptx/shared_matrix.h"

enum {
  TMEM_LANES = 128,
  TMEM_COLUMNS = 512,
  TMEM_UNIT = 32,   // of allocation, in columns
  STRIP_LANES = 16, // the fewest that an instruction takes together
};

// Some columns of some lanes of one block.
typedef struct TmemTile {
  Block *block;
  uint32_t lane, lanes, column, columns;
} TmemTile;

// The blocks that an instruction works on: its own, or its pair with the even one first.
typedef struct BlockGroup {
  Block *first;
  uint32_t count;
} BlockGroup;

// Starts a piece of queued work, which has `size` bytes in all.
typedef struct TensorWork {
  struct TensorWork *next;
  void (*perform)(const struct TensorWork *work);
  BlockGroup group;
  uint32_t size, ordinal;
} TensorWork;

typedef struct TensorQueue {
  TensorWork *first, *last;
  uint32_t issued;
} TensorQueue;

typedef struct TmemAllocation {
  uint32_t columns; // 0 if none starts here
  int site;
} TmemAllocation;

typedef struct TensorMemory {
  uint32_t (*cells)[TMEM_COLUMNS];
  uint32_t allocated; // a bit for each unit
  TmemAllocation allocations[TMEM_COLUMNS / TMEM_UNIT];
  uint32_t last_columns; // of the latest allocation
  bool relinquished;
  ThreadQueue needing_columns;
  Thread *waits_for_peer;
  TensorQueue core;              // of a pair, only the even block's is used
  TensorQueue stores[MAX_WARPS]; // tcgen05.st
  uint32_t loads[MAX_WARPS];
  struct Granule *shadow;
} TensorMemory;

static inline TmemTile tile_at(Block *block, uint64_t address, uint32_t lanes, uint32_t columns) {
  return (TmemTile){block, (uint32_t)address >> 16, lanes, address & 0xffff, columns};
}

// tmem.c
TensorMemory *cute_tmem_of(Block *block);
// Fails the launch if the instruction's .cta_group cannot be.
BlockGroup cute_tmem_group(Thread *thread);
// Fails the launch unless all of the tile is allocated.
void cute_tmem_need(Thread *thread, TmemTile tile);
// The value that all lanes give, or a failure.
uint32_t cute_tmem_uniform(Thread *lanes, int index);
Phrase cute_tmem_describe_wait(const Thread *thread);
// Checks that all was freed.
void cute_tmem_block_end(Block *block);

// queue.c
// Returns zeroed work of that size, for the caller to fill in.
void *cute_tensor_queue_push(Machine *machine, TensorQueue *queue, size_t size,
                             void (*perform)(const TensorWork *work));
// Performs the work up to this ordinal.
void cute_tensor_queue_finish(TensorQueue *queue, uint32_t ordinal);
// The same as a push, for the tensor core. The work is then the thread's latest.
void *cute_tensor_core_issue(Thread *thread, size_t size, void (*perform)(const TensorWork *work));
// Tells the checker what the thread's latest work does. Each fails the launch where a GPU would.
void cute_tensor_core_touch(Thread *thread, TmemTile tile, AccessKind kind);
void cute_tensor_core_read(Thread *thread, Block *block, uint32_t address, uint32_t bytes);
// Operand `index` as a descriptor.
SharedMatrix cute_tensor_core_matrix(Thread *thread, int index, bool transposed,
                                     const PtxType *type);

// copy.c: each lane takes eight columns from the next, but for the last of each 32.
void cute_tmem_shift(TmemTile tile);

#endif
