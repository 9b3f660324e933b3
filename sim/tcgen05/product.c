// The arithmetic of tcgen05.mma, once its turn has come.
#include "sim/tcgen05/product.h"

#include "sim/ptx/matrix.h"

#include <math.h>

enum { MAX_K = 128, B_STRIDE = MMA_MAX_N + 48 };

// Both factors are dense, with K along the rows of A and down the columns of B.
typedef struct ProductScratch {
  float a[TMEM_LANES * MAX_K], b[MAX_K * B_STRIDE], d[STRIP_LANES * MMA_MAX_N],
      strip_a[STRIP_LANES * MAX_K], masked_b[MAX_K * B_STRIDE];
} ProductScratch;

// Elements of less than a byte are packed, unless each has a byte around it.
static void unpack_chunk(const TensorProduct *p, const PtxType *type, const void *chunk,
                         bool has_bytes, float *to, size_t stride) {
  uint32_t words[CHUNK_BYTES / 4];
  memcpy(words, chunk, sizeof words);
  if (type->bits > 8) {
    for (size_t i = 0; i < CHUNK_BYTES / 4; i++)
      unpack_register(type, words[i], to + i * p->per_chunk / 4 * stride, stride);
    return;
  }
  const float *values = cute_matrix_values(p->work.group.first->machine, type);
  const uint8_t *bytes = chunk;
  for (int i = 0; i < (int)p->per_chunk; i++, to += stride)
    *to = values[has_bytes ? (uint32_t)bytes[i] >> container_shift(type->bits)
                           : packed_element(chunk, type->bits, i)];
}

static void read_shared(const TensorProduct *p, const Factor *factor, Block *block, float *to,
                        size_t row_stride, size_t k_stride) {
  const SharedMatrix *matrix = &factor->shared;
  const char *window = cute_block_window(block);
  FactorExtent extent = extent_of(p, factor);
  size_t across = matrix->transposed ? k_stride : row_stride;
  size_t along = matrix->transposed ? row_stride : k_stride;
  for (uint32_t line = 0; line < extent.lines; line++)
    for (uint32_t chunk = 0; chunk < extent.chunks; chunk++)
      unpack_chunk(p, matrix->type, window + chunk_address(matrix, line, chunk * CHUNK_BYTES),
                   matrix->type->bits == 8, to + line * across + chunk * along * p->per_chunk,
                   along);
}

// The four bits that place the stored elements of one group of a row. With elements of 16 or 32
// bits, rows r and r + 8 share two lanes, each of which has half of K.
static uint32_t metadata_of(const TensorProduct *p, const TensorMemory *tmem, uint32_t lane,
                            uint32_t group) {
  uint32_t column = column_of(p->metadata);
  if (metadata_columns(p) == 2)
    return tmem->cells[lane][column + group / 8] >> group % 8 * 4 & 15;
  return tmem->cells[(lane & ~8U) + group / 4 * 8][column] >> (group % 4 * 4 + (lane & 8) * 2) & 15;
}

// An index counts elements, pairs of e2m1, or halves of a tf32.
static void expand_row(const TensorProduct *p, const TensorMemory *tmem, uint32_t lane,
                       const float *stored, float *row) {
  uint32_t kept = p->per_chunk == 4 ? 1 : p->per_chunk == 32 ? 4 : 2;
  memset(row, 0, p->k * sizeof *row);
  for (uint32_t i = 0; i < p->k / 2; i++) {
    uint32_t group = i / kept, indices = metadata_of(p, tmem, lane, group);
    uint32_t index = indices >> i % kept * 2 / kept * 2 & 3;
    row[group * 2 * kept + index * kept / 2 + (kept == 4 ? i % 2 : 0)] = stored[i];
  }
}

static void gather_a(const TensorProduct *p, const TensorMemory *tmem, Strip strip,
                     ProductScratch *s) {
  for (uint32_t i = 0; i < STRIP_LANES; i++) {
    float from_tmem[MAX_K / 2], *row = &s->strip_a[(size_t)i * MAX_K];
    for (size_t chunk = 0; p->a_in_tmem && chunk < 2; chunk++)
      unpack_chunk(p, p->a.shared.type,
                   &tmem->cells[strip.lane + i][column_of(p->a.address) + 4 * chunk],
                   p->per_chunk == 16, &from_tmem[chunk * p->per_chunk], 1);
    const float *stored = p->a_in_tmem ? from_tmem : &s->a[(size_t)(strip.row + i) * MAX_K];
    if (p->is_sparse)
      expand_row(p, tmem, strip.lane + i, stored, row);
    else
      memcpy(row, stored, p->k * sizeof *row);
    for (uint32_t k = 0; p->negates && k < p->k; k++)
      row[k] = -row[k];
  }
}

// The strip's columns of B. A mask alternates between columns that are used and those that are not.
static const float *columns_of_b(const TensorProduct *p, Strip strip, ProductScratch *s) {
  uint64_t mask = p->column_mask;
  const float *b = &s->b[strip.first_column + column_shift(p)];
  if (!(mask >> 39 & 1))
    return b;
  uint32_t zeros = (uint8_t)(mask >> 40) + 1U, used = (uint8_t)(mask >> 48) + 1U;
  uint32_t start = (uint8_t)(mask >> 8 * strip.part) + (mask >> (32 + strip.part) & 1 ? used : 0);
  for (size_t k = 0; k < p->k; k++)
    for (size_t n = 0; n < strip.columns; n++)
      s->masked_b[k * B_STRIDE + n] = (start + n) % (used + zeros) < used ? b[k * B_STRIDE + n] : 0;
  return s->masked_b;
}

// Each 32 lanes hold the scales of all rows, or of all their columns: 32 to a column of theirs.
static double scale_of(const TensorProduct *p, const Factor *factor, const TensorMemory *tmem,
                       Strip strip, uint32_t index, uint32_t block) {
  uint32_t word = tmem->cells[strip.lane / WARP_SIZE * WARP_SIZE + index % WARP_SIZE]
                             [column_of(factor->scales) + index / WARP_SIZE];
  return cute_matrix_values(p->work.group.first->machine,
                            p->scale_type)[word >> 8 * (factor->scale_byte + block) & 0xff];
}

static void add_scaled(const TensorProduct *p, const TensorMemory *tmem, Strip strip,
                       const float *b, ProductScratch *s) {
  double a_scales[STRIP_LANES], b_scales[MMA_MAX_N];
  size_t depth = p->k / p->scale_count;
  for (uint32_t block = 0; block < p->scale_count; block++) {
    for (uint32_t i = 0; i < STRIP_LANES; i++)
      a_scales[i] = scale_of(p, &p->a, tmem, strip, strip.row + i, block);
    for (uint32_t i = 0; i < strip.columns; i++)
      b_scales[i] = scale_of(p, &p->b, tmem, strip, i, block);
    cute_matrix_add_scaled(&(DenseProduct){s->strip_a + block * depth, b + block * depth * B_STRIDE,
                                           s->d, MAX_K, B_STRIDE, strip.columns, depth},
                           a_scales, b_scales);
  }
}

// An integer is added later, since a float could not hold it.
static void read_d(const TensorProduct *p, const uint32_t *cells, float *d, uint32_t count) {
  if (!p->accumulates || !is_float(p->d_type))
    memset(d, 0, count * sizeof *d);
  else if (p->d_type->bits == 32)
    memcpy(d, cells, count * sizeof *d);
  else
    for (uint32_t i = 0; i < count; i++)
      d[i] = float_from_half(cells[i]);
  for (uint32_t i = 0; p->d_factor != 1 && i < count; i++)
    d[i] *= p->d_factor;
}

static void write_d(const TensorProduct *p, uint32_t *cells, const float *d, uint32_t count) {
  if (p->d_type == &cute_ptx_types[PTX_F32])
    cute_matrix_store_floats(cells, d, count);
  else
    for (uint32_t i = 0; i < count; i++)
      cells[i] = is_float(p->d_type)
                     ? (uint32_t)cute_number_encode(p->d_type, d[i], PTX_NEAREST, false)
                     : add_integer(d[i], p->accumulates ? cells[i] : 0, p->saturates);
}

static void multiply_strip(const TensorProduct *p, Block *block, Strip strip, ProductScratch *s) {
  TensorMemory *tmem = block->tmem;
  uint32_t column = column_of(p->d);
  gather_a(p, tmem, strip, s);
  const float *b = columns_of_b(p, strip, s);
  for (size_t i = 0; i < STRIP_LANES; i++)
    read_d(p, &tmem->cells[strip.lane + i][column], &s->d[i * strip.columns], strip.columns);
  if (p->scale_count)
    add_scaled(p, tmem, strip, b, s);
  else
    cute_matrix_add(&(DenseProduct){s->strip_a, b, s->d, MAX_K, B_STRIDE, strip.columns, p->k});
  for (size_t i = 0; i < STRIP_LANES; i++) {
    size_t lane = (size_t)(block - p->work.group.first) * TMEM_LANES + strip.lane + i;
    if (!(p->disabled[lane / 32] >> lane % 32 & 1))
      write_d(p, &tmem->cells[strip.lane + i][column], &s->d[i * strip.columns], strip.columns);
  }
}

// Each block of a pair has its own rows of A and D, and half of the columns of B.
void cute_product_perform(const TensorWork *work) {
  const TensorProduct *p = (const TensorProduct *)work;
  BlockGroup group = work->group;
  Machine *machine = group.first->machine;
  if (!machine->product_scratch)
    machine->product_scratch = TAKE(machine, ProductScratch, 1);
  ProductScratch *s = machine->product_scratch;
  for (uint32_t i = 0; i < group.count; i++)
    read_shared(p, &p->b, group.first + i, &s->b[i * p->n / 2], 1, B_STRIDE);
  for (Block *block = group.first; block < group.first + group.count; block++) {
    if (!p->a_in_tmem)
      read_shared(p, &p->a, block, s->a, MAX_K, 1);
    for (uint32_t i = 0; i < strip_count(p); i++)
      multiply_strip(p, block, strip_of(p, i), s);
    if (p->shifts_a)
      cute_tmem_shift(tile_at(block, column_of(p->a.address), TMEM_LANES, A_COLUMNS));
  }
}
