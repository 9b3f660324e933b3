// What making a TMA atom and using it agree on.
#ifndef CUTE_DIALECT_ATOMS_TMA_H
#define CUTE_DIALECT_ATOMS_TMA_H

#include "dialect/atoms/descriptor.h"
#include "dialect/instruction.h"

enum {
  TMA_MODES = 5,
  TMA_LONGEST = 256, // extent of a box
  TMA_UNIT = 16,     // bytes
  TMA_MOST_BYTES = 1 << 18,
  TMA_TILE_ALIGNMENT = 128,
};

// What one instruction moves. A tile may need several.
typedef struct Box {
  int rank;
  int modes[TMA_MODES]; // the tensor's mode for each dimension of the tensor map, fastest first
  int64_t extents[TMA_MODES];
  int64_t size;
  int swizzle_mode;
  int alignment; // of its place in shared memory
} Box;

// The largest box for `tile`, a tensor in shared memory, cut from a tensor of `rank` modes.
Box cute_tma_box(Algebra *g, const Value *tile, int rank);

// ---- tensor_map.c

typedef struct MapDimension {
  Int extent, stride; // in elements of the tensor
  int64_t box;
  int mode; // of the flattened tensor, for messages
} MapDimension;

// What a tensor map says.
typedef struct TensorMapPlan {
  const Value *pointer;
  Element element; // that TMA sees, which may be wider or narrower than the pointer's
  int rank, swizzle_mode;
  bool rounds;        // loads of f32, to tf32
  bool fetches_pairs; // whether L2 fetches 256 bytes at a miss, rather than 128
  Int is_empty;
  MapDimension dimensions[TMA_MODES];
} TensorMapPlan;

// Follows an op's optional operand `tf32`, once the plan has its element.
void cute_tma_plan_rounding(Algebra *g, TensorMapPlan *plan, const Value *tf32);
Int cute_tma_is_empty(Algebra *g, const Value *tensor);
// A count of `from` elements as one of `to` elements. That it is whole is a precondition.
Int cute_tma_recount(Algebra *g, Int count, Element from, Element to);
// In host code. Null without a builder.
Handle cute_tma_encode_map(Call *call, const TensorMapPlan *plan);
// No tensor map is empty, so an empty tensor gets one of a single element. The atom's `floor` is
// the least first coordinate of a copy, which then keeps every box away from that element. An atom
// whose type is written without the field has none.
const Value *cute_tma_with_floor(Call *call, const Value *atom, Int is_empty);
// The atom's own map, or the one that `pointer` points to unless that is NULL.
MlirValue cute_tma_map_address(Call *call, const Value *atom, const Value *pointer);

// ---- tma_tiled.c

typedef struct TiledMap {
  TensorMapPlan plan;
  const Tuple *steps; // what each leaf of the tensor adds to TMA's coordinates, such as 1@2
  Layout box;         // from the index in one block's box to those coordinates
  Swizzle swizzle;
  int64_t blocks, bytes; // of a multicast; of a tile
  bool is_folded;        // the last dimension holds all the leaves that were left over
} TiledMap;

// From the operands of cute.make_tiled_tma_atom, which start at `first`.
TiledMap cute_tma_tile(Call *call, int first);
// The map of `tensor`, but for its box and its swizzle, in which each leaf of the tensor steps as
// its leaf of `steps` says.
TensorMapPlan cute_tma_plan(Call *call, const Value *tensor, const Tuple *steps);

// ---- tma_tiled_atom.c

// Fails unless the atom is one of cute.make_tiled_tma_atom.
void cute_require_tiled_tma(Algebra *g, const Value *atom);

// ---- tma_copy.c

// What the instructions of one copy share.
typedef struct TmaTransfer {
  const char *instruction;
  const char *variant; // such as ".add", or NULL
  int rank;
  MlirValue map;
  const Value *floor;                    // see cute_tma_with_floor; may be NULL
  const Value *barrier, *blocks, *cache; // each may be NULL
  const Value *receiver; // the rank of the block whose barrier and memory are meant, or NULL
  bool for_pair;         // the barrier is that of the even block of this block's pair
} TmaTransfer;

// The address of the same shared memory in the block of that rank.
MlirValue cute_address_in_block(Call *call, MlirValue address, Int rank);
const InstructionRow *cute_tma_instruction(Call *call, const TmaTransfer *transfer);
// The instruction for the box at `coordinates`. `shared` is NULL for a prefetch.
void cute_tma_write_box(Call *call, const TmaTransfer *transfer, const Value *shared,
                        const Int *coordinates);
// Appends the transfer's barrier, blocks and cache policy to the `*count` operands. `modifiers`
// and `text` get what the instruction says of them.
void cute_tma_append_options(Call *call, const TmaTransfer *transfer, MlirValue *operands,
                             int *count, const char **modifiers, const char **text);
// The variant for that reduction, or NULL for none.
const char *cute_tma_reduction(Algebra *g, const Value *name, Element element);
// At the end of a line, the hardware writes up to the next multiple of 16 bytes. So a store from
// `start` to `end` must stay clear of the end of the atom's `line`, unless that is such a multiple.
// `mode` names the line in the message.
void cute_tma_require_whole_units(Algebra *g, const Value *atom, const char *mode, Int start,
                                  Int end);

// The address of an mbarrier: a pointer to a 64-bit integer in shared memory. Null without a
// builder.
MlirValue cute_mbarrier_address(Call *call, const Value *pointer);

#endif
