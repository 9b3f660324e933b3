// What the MMAs share: the manual's register fragments, and the product itself.
//
// Products are summed in f32 with ordinary rounding, so the last bits may differ from a GPU's.
#ifndef CUTE_SIM_PTX_MATRIX_H
#define CUTE_SIM_PTX_MATRIX_H

#include "sim/ptx/operand.h"

enum { MMA_ROWS = 16, MMA_MAX_N = 256, MMA_MAX_K = 64 };

// The operands of one warp, each dense: A is 16 x K, B is K x N, and D is 16 x N.
typedef struct MmaScratch {
  _Alignas(16) float a[MMA_ROWS * MMA_MAX_K], b[MMA_MAX_K * MMA_MAX_N], d[MMA_ROWS * MMA_MAX_N];
  float *values[PTX_TYPE_COUNT]; // see cute_matrix_values
} MmaScratch;

MmaScratch *cute_matrix_scratch(Machine *machine);

void cute_matrix_unpack_bytes(const PtxType *type, uint32_t bits, float *to, size_t stride);

// The elements of one register, lowest first, written `stride` apart.
static inline void unpack_register(const PtxType *type, uint32_t bits, float *to, size_t stride) {
  if (type->bits == 32) {
    to[0] = float_from_bits(type == &cute_ptx_types[PTX_TF32] ? bits & 0xffffe000U : bits);
  } else if (type == &cute_ptx_types[PTX_F16]) {
    to[0] = float_from_half(bits);
    to[stride] = float_from_half(bits >> 16);
  } else if (type == &cute_ptx_types[PTX_BF16]) {
    to[0] = float_from_bits(bits << 16);
    to[stride] = float_from_bits(bits & 0xffff0000U);
  } else {
    cute_matrix_unpack_bytes(type, bits, to, stride);
  }
}

// What an element takes of a register. Some kinds give each a byte.
static inline int register_bits(const PtxInstruction *instruction, const PtxType *type) {
  return type->bits < 8 && instruction->modifiers[MODIFIER_KIND] < MMA_MXF4 ? 8 : type->bits;
}

// Element e of lane 4g + t lies at g * group + t * place + e * element.
typedef struct Steps {
  size_t group, place, element;
} Steps;

// Value `item` of operand `index`, from all lanes.
void cute_matrix_read_register(Thread *lanes, int index, int item, const PtxType *type, float *to,
                               Steps steps);

// Each of these moves a fragment of a warp, which is operand `index` of its instruction.
void cute_matrix_read_a(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch);
void cute_matrix_read_c(Thread *lanes, int index, const PtxType *type, MmaScratch *scratch);
// An integer result is added to the operand `addend` here, unless that is -1.
void cute_matrix_write_d(Thread *lanes, int addend, const PtxType *type, const MmaScratch *scratch);

// The products of 8-bit integers add up to less than 2^24, so a float holds them exactly.
static inline uint32_t add_integer(float products, uint32_t addend, bool saturates) {
  int64_t sum = (int64_t)products + (int32_t)addend;
  if (saturates)
    sum = sum < INT32_MIN ? INT32_MIN : sum > INT32_MAX ? INT32_MAX : sum;
  return (uint32_t)sum;
}

// 16 rows of D += A B. The rows of D follow each other, and `n` is a multiple of 8.
typedef struct DenseProduct {
  const float *a, *b;
  float *d;
  size_t a_stride, b_stride, n, k;
} DenseProduct;

void cute_matrix_add(const DenseProduct *product);
// Each sum is first multiplied by the scales of its row and its column.
void cute_matrix_add_scaled(const DenseProduct *product, const double *a_scales,
                            const double *b_scales);
void cute_matrix_multiply(MmaScratch *scratch, int n, int k);
// Copies a multiple of 4 sums, and makes each NaN the canonical one.
void cute_matrix_store_floats(uint32_t *to, const float *sums, size_t count);

// How many scales a row has in the thread's block-scaled MMA. Fails the launch if its kind does not
// take that many of that type.
uint32_t cute_matrix_scale_count(Thread *thread, const PtxType *scale_type);

// The number for each byte, of whose bits the type takes the lowest.
const float *cute_matrix_values(Machine *machine, const PtxType *type);

// Element `index` of those that lie side by side from the lowest bit on, with at most 8 bits each.
static inline uint32_t packed_element(const void *bytes, int bits, int index) {
  const uint8_t *first = (const uint8_t *)bytes + index * bits / 8;
  int skipped = index * bits % 8;
  uint32_t pair = first[0] | (skipped + bits > 8 ? (uint32_t)first[1] << 8 : 0);
  return pair >> skipped & ((1U << bits) - 1);
}

// Those of .b4x16_p64 and .b6x16_p32; otherwise 8.
static inline int packed_bits_of(const PtxInstruction *instruction) {
  int bits = instruction->modifiers[MODIFIER_PACKED_BITS];
  return bits ? bits : 8;
}

// Where an element has a byte to itself, one of 4 bits lies in the middle.
static inline int container_shift(int bits) { return bits == 4 ? 2 : 0; }

#endif
