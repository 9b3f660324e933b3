// What mma.sync and wgmma share: the manual's register fragments, and the product itself.
//
// Products are summed in f32 with ordinary rounding, so the last bits may differ from a GPU's.
#ifndef CUTE_SIM_PTX_MATRIX_H
#define CUTE_SIM_PTX_MATRIX_H

#include "sim/ptx/operand.h"

enum { MMA_ROWS = 16, MMA_MAX_N = 256, MMA_MAX_K = 32 };

// The operands of one warp, each dense: A is 16 x K, B is K x N, and D is 16 x N.
typedef struct MmaScratch {
  _Alignas(16) float a[MMA_ROWS * MMA_MAX_K], b[MMA_MAX_K * MMA_MAX_N], d[MMA_ROWS * MMA_MAX_N];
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

void cute_matrix_multiply(MmaScratch *scratch, int n, int k);

#endif
