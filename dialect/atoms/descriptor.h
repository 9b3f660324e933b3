// How the hardware finds a matrix in shared memory.
#ifndef CUTE_DIALECT_ATOMS_DESCRIPTOR_H
#define CUTE_DIALECT_ATOMS_DESCRIPTOR_H

#include "dialect/builder.h"
#include "dialect/op.h"

typedef struct MatrixFormat {
  bool for_tcgen05; // and not for wgmma
  bool transposed;  // contiguous along M or N, not K
  int swizzle_mode;
  int64_t leading_bytes, stride_bytes;
} MatrixFormat;

// The format of the first mode of `tensor`, a matrix of (rows, k). Fails if there is none.
MatrixFormat cute_matrix_format(Algebra *g, const Value *tensor, int rows, int k, const char *name,
                                bool for_tcgen05);
// The descriptor of matrix number `atom`, counted through the other modes of the tensor.
MlirValue cute_matrix_descriptor(Call *call, const Value *tensor, MatrixFormat format, int atom);

// The hardware's swizzles have the driver's numbers: 0 for none; 1, 2 or 3 for lines of 32, 64 or
// 128 bytes; and this for Blackwell's S<2,5,2>, which swaps pieces of 32 bytes in lines of 128.
enum { SWIZZLE_WIDE_PIECES = 4 };
#define HARDWARE_SWIZZLES "S<1,4,3>, S<2,4,3>, S<3,4,3> or on Blackwell S<2,5,2>"

// The number of a swizzle of bytes, or -1 if the hardware lacks it.
int cute_swizzle_mode(Swizzle swizzle);
// The bytes in a line; without a swizzle, 16.
static inline int cute_swizzle_line(int mode) {
  return mode == SWIZZLE_WIDE_PIECES ? 128 : 16 << mode;
}
// The mode of a pointer's swizzle. Fails if there is none.
int cute_hardware_swizzle(Algebra *g, const Value *pointer, const char *name);

#endif
