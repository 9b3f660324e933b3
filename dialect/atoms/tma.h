// What making a TMA atom and using it agree on.
#ifndef CUTE_DIALECT_ATOMS_TMA_H
#define CUTE_DIALECT_ATOMS_TMA_H

#include "dialect/builder.h"
#include "dialect/op.h"

enum { TMA_MODES = 5 };

// What one instruction moves. A tile may need several.
typedef struct Box {
  int rank;
  int modes[TMA_MODES]; // the tensor's mode for each dimension of the tensor map, fastest first
  int64_t extents[TMA_MODES];
  int64_t size;
  int swizzle_bits;
  int alignment; // of its place in shared memory
} Box;

// The largest box for `tile`, a tensor in shared memory, cut from a tensor of `rank` modes.
Box cute_tma_box(Algebra *g, const Value *tile, int rank);

// The address of an mbarrier: a pointer to a 64-bit integer in shared memory. Null without a
// builder.
MlirValue cute_mbarrier_address(Call *call, const Value *pointer);

#endif
