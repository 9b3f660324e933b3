// MMA atoms and tiled MMAs.
//
// Both are records whose layouts `a`, `b` and `c` map (thread, value) into tiles of (M,K), (N,K)
// and (M,N), first mode fastest.
#ifndef CUTE_DIALECT_ATOMS_MMA_H
#define CUTE_DIALECT_ATOMS_MMA_H

#include "dialect/builder.h"
#include "dialect/op.h"

typedef enum MmaFamily { MMA_FMA, MMA_SYNC, MMA_WGMMA, MMA_WGMMA_RS } MmaFamily;

typedef struct Mma {
  MmaFamily family;
  Element a, b, c;
  int m, n, k, threads;
} Mma;

// The atom of a record, or of a tiled MMA, checked against the call's target.
Mma cute_mma_of(Call *call, const Value *record);
// An operand's type as PTX spells it.
const char *cute_mma_type_name(Element element);

// How wgmma finds a matrix in shared memory.
typedef struct MatrixFormat {
  bool transposed; // contiguous along M or N, not K
  int swizzle_bits;
  int64_t leading_bytes, stride_bytes;
} MatrixFormat;

// The format of the first mode of `tensor`, a matrix of (rows, k). Fails if there is none.
MatrixFormat cute_matrix_format(Algebra *g, const Value *tensor, int rows, int k, const char *name);
// The descriptor of the matrix that starts `offset` elements into the tensor.
MlirValue cute_matrix_descriptor(Call *call, const Value *tensor, MatrixFormat format,
                                 int64_t offset);

// The bits of a swizzle that TMA and wgmma have: 1, 2 or 3 for rows of 32, 64 or 128 bytes, and 0
// for none. Fails for any other.
int cute_hardware_swizzle(Algebra *g, Swizzle swizzle, const char *name);

#endif
