// Asynchronous work, which is queued when it is issued and, without a seed, done as late as it may
// be.
#ifndef CUTE_SIM_PTX_ASYNC_H
#define CUTE_SIM_PTX_ASYNC_H

#include "sim/ptx/operand.h"

struct Transfer {
  Transfer *next;
  Thread *thread;
  uint32_t group;   // how many groups its thread had committed before
  uint32_t ordinal; // counts its thread's transfers of this kind, from 1

  // One side is shared memory. The other is plain memory, a box of a tensor, or `data`.
  HostByte shared, other;
  struct PlacedBox *box;
  uint64_t data[2];
  uint32_t bytes;
  uint32_t padding;      // those of its bytes that an mbarrier does not count
  uint32_t source_bytes; // of cp.async, which fills the rest with zeros
  Combine combine;       // for a reduction
  const PtxType *type;
  char *staged; // what a bulk store has read
  bool written;

  // For an mbarrier: does the work. The mbarrier then counts `bytes`, or an arrival if that is 0.
  void (*land)(Transfer *transfer, Knowledge *released);
  uint32_t sequence; // counts the transfers of that mbarrier, from 1
};

static inline void push_transfer(TransferQueue *queue, Transfer *transfer) {
  transfer->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = transfer;
  queue->last = transfer;
}

static inline Transfer *pop_transfer(TransferQueue *queue) {
  Transfer *transfer = queue->first;
  if (transfer)
    queue->first = transfer->next;
  return transfer;
}

// Whether a wait that leaves the latest `pending` of `committed` groups covers the transfer.
static inline bool is_awaited(const Transfer *transfer, uint32_t committed, uint32_t pending) {
  return transfer && committed > pending && transfer->group < committed - pending;
}

Transfer *cute_transfer_create(Thread *thread);
void cute_transfer_destroy(Transfer *transfer);

// Does the thread's cp.async up to this ordinal.
void cute_copy_finish(Thread *thread, uint32_t ordinal);
// Does all its bulk stores.
void cute_bulk_finish(Thread *thread);
// Lets them read their sources, and perhaps write, ahead of any wait.
void cute_bulk_hasten(Thread *thread, bool writes);

// Fails the launch unless an mbarrier was initialised there.
Mbarrier *cute_mbarrier_at(Thread *thread, HostByte place);
// Takes the transfer, and returns the agent that stands for it in the checker.
Agent cute_mbarrier_enqueue(Mbarrier *mbarrier, Transfer *transfer);
void cute_mbarrier_expect_arrival(Mbarrier *mbarrier);
// Lands the transfers of one mbarrier that someone waits for. False if there are none.
bool cute_mbarrier_deliver(Cluster *cluster);
// Lands its next transfer, if there is one, though nobody may wait for it.
void cute_mbarrier_hasten(Mbarrier *mbarrier);
// Lands its transfers up to this one.
void cute_mbarrier_land(Mbarrier *mbarrier, uint32_t sequence);
// Ends every try_wait with false.
void cute_mbarrier_time_out(Cluster *cluster);
Phrase cute_mbarrier_describe(Block *block, uint32_t address);
void cute_mbarrier_release_all(Block *block);

// Elements of less than a byte lie side by side in global memory. In shared memory each 16 may be
// padded to 16 bytes.
typedef enum TmaPacking { PACKING_NONE, PACKING_4, PACKING_4_PADDED, PACKING_6_PADDED } TmaPacking;

// The simulator's own encoding of a tensor map.
typedef struct TensorMap {
  uint64_t magic;
  char *address;
  uint64_t extents[5], strides[5]; // in bytes
  uint16_t box[5];
  uint8_t rank, type; // a PtxTypeName
  uint8_t span;       // of the swizzle in bytes; 16 for none
  uint8_t is_changed; // by a kernel, so it may be invalid
  bool wide_atoms;    // see swizzle_wide_atoms
  uint8_t packing;    // a TmaPacking; with one, extents and coordinates count its elements
} TensorMap;

typedef struct PlacedBox {
  TensorMap map;
  int32_t start[5];
  bool gathers; // four rows, which `start` gives after the column
} PlacedBox;

// Sixteen bytes of a bulk transfer.
enum { PIECE_BYTES = 16 };

typedef struct Piece {
  HostByte shared, other;
  uint32_t inside; // how many of them lie within the tensor
} Piece;

// Reads operand `index`, [map, {coordinates}], into the transfer, and sets its size and type.
void cute_box_read(Thread *thread, int index, bool is_store, Transfer *transfer);
Piece cute_box_piece(const PlacedBox *box, HostByte shared, uint32_t index);

#endif
