// The matrices that descriptors find in shared memory, for wgmma and tcgen05.
#ifndef CUTE_SIM_PTX_SHARED_MATRIX_H
#define CUTE_SIM_PTX_SHARED_MATRIX_H

#include "sim/ptx/operand.h"

enum { CHUNK_BYTES = 16 };

typedef struct SharedMatrix {
  uint32_t start, leading_offset, stride_offset, base_offset;
  uint32_t span;   // of the swizzle in bytes; 16 for none
  bool wide_atoms; // the swizzle moves 32 bytes at a time, and repeats after four lines
  bool transposed; // contiguous along M or N, instead of K
  const PtxType *type;
} SharedMatrix;

static inline SharedMatrix describe_matrix(uint64_t descriptor, bool transposed,
                                           const PtxType *type) {
  static const uint32_t spans[] = {16, 128, 64, 32};
  return (SharedMatrix){.start = (uint32_t)low_bits(descriptor, 14) << 4,
                        .leading_offset = (uint32_t)low_bits(descriptor >> 16, 14) << 4,
                        .stride_offset = (uint32_t)low_bits(descriptor >> 32, 14) << 4,
                        .base_offset = (uint32_t)low_bits(descriptor >> 49, 3) << 7,
                        .span = spans[descriptor >> 62],
                        .transposed = transposed,
                        .type = type};
}

// A matrix is made of lines, eight of which lie `span` bytes apart. A line runs along K, or along
// M or N if the matrix is transposed. This is the address of the 16 bytes at `along` in a line.
static inline uint32_t chunk_address(const SharedMatrix *matrix, uint32_t line, uint32_t along) {
  bool swapped = matrix->transposed && matrix->span == CHUNK_BYTES;
  uint32_t to_next_lines = swapped ? matrix->leading_offset : matrix->stride_offset;
  uint32_t to_next_span = swapped ? matrix->stride_offset : matrix->leading_offset;
  uint32_t group = matrix->wide_atoms ? 4 : 8;
  uint32_t address = matrix->start + line / group * to_next_lines + line % group * matrix->span +
                     along / matrix->span * to_next_span + along % matrix->span -
                     matrix->base_offset;
  address =
      matrix->wide_atoms ? swizzle_wide_atoms(address) : swizzle_address(address, matrix->span);
  return (address + matrix->base_offset) % SIM_SHARED_END;
}

#endif
