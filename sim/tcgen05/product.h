// One tcgen05.mma after decoding, and where its operands lie.
#ifndef CUTE_SIM_TCGEN05_PRODUCT_H
#define CUTE_SIM_TCGEN05_PRODUCT_H

#include "sim/tcgen05/tmem.h"

enum { A_COLUMNS = 8 }; // that A takes in tensor memory

typedef struct Factor {
  SharedMatrix shared; // its type also holds for A in tensor memory
  uint32_t address;    // in tensor memory, of such an A
  uint32_t scales;     // in tensor memory
  uint32_t scale_byte;
} Factor;

typedef struct TensorProduct {
  TensorWork work;
  uint32_t rows, n, k;  // the rows are those of one block
  uint32_t per_chunk;   // elements in 16 bytes
  uint32_t d, metadata; // in tensor memory
  uint32_t scale_count; // along K; 0 without scales
  const PtxType *d_type, *scale_type;
  Factor a, b;
  bool a_in_tmem, is_sparse, takes_half, accumulates, negates, saturates, shifts_a;
  float d_factor;
  uint64_t column_mask;                   // a zero-column mask descriptor
  uint32_t disabled[2 * TMEM_LANES / 32]; // a bit for each lane of each block
} TensorProduct;

// The part of a block's result that 16 lanes hold. They read their own copy of any scales,
// metadata or A in tensor memory.
typedef struct Strip {
  uint32_t lane, row, first_column, columns;
  uint32_t part; // of N, where the rows are too few to fill the lanes
} Strip;

static inline uint32_t strip_count(const TensorProduct *product) {
  return product->takes_half ? 4 : 8;
}

static inline Strip strip_of(const TensorProduct *product, uint32_t index) {
  uint32_t lane = index * STRIP_LANES;
  if (product->takes_half)
    return (Strip){2 * lane + (product->d >> 16), lane, 0, product->n, 0};
  uint32_t columns = product->n * product->rows / TMEM_LANES, part = lane / product->rows;
  return (Strip){lane, lane % product->rows, part * columns, columns, part};
}

static inline uint32_t column_of(uint32_t address) { return address & 0xffff; }

// Sparse metadata has four bits for each two elements that are stored, or each pair of e2m1.
static inline uint32_t metadata_columns(const TensorProduct *product) {
  return product->per_chunk < 16 ? 1 : 2;
}

// The first column of B that is used.
static inline uint32_t column_shift(const TensorProduct *product) {
  return (uint32_t)low_bits(product->column_mask >> 56, 6);
}

// What one block holds of a factor in shared memory: lines, each of so many chunks.
typedef struct FactorExtent {
  uint32_t lines, chunks;
} FactorExtent;

static inline FactorExtent extent_of(const TensorProduct *product, const Factor *factor) {
  bool is_a = factor == &product->a;
  uint32_t k = is_a && product->is_sparse ? product->k / 2 : product->k, per = product->per_chunk;
  uint32_t rows =
      is_a ? product->rows : product->n / product->work.group.count + column_shift(product);
  return factor->shared.transposed ? (FactorExtent){k, (rows + per - 1) / per}
                                   : (FactorExtent){rows, k / per};
}

void cute_product_perform(const TensorWork *work);

#endif
