// How the hardware finds a matrix in shared memory.
#ifndef CUTE_DIALECT_ATOMS_DESCRIPTOR_H
#define CUTE_DIALECT_ATOMS_DESCRIPTOR_H

#include "dialect/builder.h"
#include "dialect/op.h"

typedef struct MatrixFormat {
  bool for_tcgen05; // and not for wgmma
  bool transposed;  // contiguous along M or N, not K
  int swizzle_bits;
  int64_t leading_bytes, stride_bytes;
} MatrixFormat;

// The format of the first mode of `tensor`, a matrix of (rows, k). Fails if there is none.
MatrixFormat cute_matrix_format(Algebra *g, const Value *tensor, int rows, int k, const char *name,
                                bool for_tcgen05);
// The descriptor of matrix number `atom`, counted through the other modes of the tensor.
MlirValue cute_matrix_descriptor(Call *call, const Value *tensor, MatrixFormat format, int atom);

// The bits of a swizzle that TMA and wgmma have: 1, 2 or 3 for rows of 32, 64 or 128 bytes, and 0
// for none. Fails for any other.
int cute_hardware_swizzle(Algebra *g, const Value *pointer, const char *name);

#endif
