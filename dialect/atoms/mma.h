// MMA atoms, and the table of their families.
//
// An atom is a record whose layouts `a`, `b` and `c` map (thread, value) into tiles of (M,K), (N,K)
// and (M,N), first mode fastest. A tiled MMA is a record of the same form over more threads.
#ifndef CUTE_DIALECT_ATOMS_MMA_H
#define CUTE_DIALECT_ATOMS_MMA_H

#include "dialect/builder.h"
#include "dialect/op.h"

// A block-scaled MMA has two more, which span the modes of A and B.
typedef enum MmaOperand {
  MMA_A,
  MMA_B,
  MMA_C,
  MMA_OPERAND_COUNT,
  MMA_SCALE_A = MMA_OPERAND_COUNT,
  MMA_SCALE_B,
  MMA_SCALED_OPERAND_COUNT,
} MmaOperand;
typedef enum MmaMode { MMA_M, MMA_N, MMA_K, MMA_MODE_COUNT } MmaMode;

static inline char cute_mma_mode_name(MmaMode mode) { return "MNK"[mode]; }

// An operand's name, and the two modes that it spans.
typedef struct MmaOperandRow {
  const char *name;
  MmaMode modes[2];
} MmaOperandRow;

extern const MmaOperandRow cute_mma_operands[MMA_SCALED_OPERAND_COUNT];

typedef struct MmaFamily MmaFamily;

// One instruction.
typedef struct Mma {
  const MmaFamily *family;
  Element types[MMA_OPERAND_COUNT];
  int shape[MMA_MODE_COUNT];
  int blocks; // 2 for a pair of blocks, else 1
  Element scale_type;
  int scale_block; // how many elements along K share a scale; 0 without scales
} Mma;

// d = a * b + c. Each tensor is (values, tiles, tiles), and has been checked against the atom.
typedef struct Gemm {
  Mma mma;
  const Value *a, *b, *c, *d; // `d` may be `c`
  int m, n, k;                // in atoms
  Int accumulate;             // if false, `c` counts as zero
  const Value *scales[2];     // of A and B, if the MMA has them
  Int negate[2];              // whether A, and B, change their sign
} Gemm;

struct MmaFamily {
  const char *name;
  int threads;
  // Where each operand must be. The threads divide one in registers among them, and one in
  // SPACE_GENERIC, which may be anywhere and is loaded for them. They share any other whole.
  Space spaces[MMA_OPERAND_COUNT];
  bool has_scales; // whether some of its instructions are block-scaled
  // Picks the instruction for the types of A and B. An extent of 0, and ELEMENT_COUNT for the type
  // of C, ask for the default. Fails if the family or the call's target has no such instruction.
  void (*choose)(Call *call, Mma *mma);
  Layout (*layout)(Algebra *g, Mma mma, MmaOperand operand);
  // Checks what else the family demands of the tensors, and writes code if there is a builder.
  void (*multiply)(Call *call, const Gemm *gemm);
};

extern const MmaFamily cute_mma_fma, cute_mma_sync, cute_mma_wgmma, cute_mma_wgmma_rs,
    cute_mma_tcgen05, cute_mma_tcgen05_ts;

static inline bool cute_mma_is_tcgen05(Mma mma) { return mma.family->spaces[MMA_C] == SPACE_TMEM; }
// For tcgen05 these are blocks.
static inline int cute_mma_threads(Mma mma) { return mma.family->threads * mma.blocks; }

// ---- mma_atoms.c

// The instruction of an atom, or of a tiled MMA, checked against the call's target.
Mma cute_mma_of(Call *call, const Value *record);
// Whether each thread holds a part of the operand in registers.
bool cute_mma_is_fragment(Mma mma, MmaOperand operand);
// `record`, and after its fields a layout for each operand of the MMA.
const Value *cute_mma_with_layouts(Algebra *g, Mma mma, const Value *record, const Layout *layouts);
static inline MmaOperand cute_mma_operand_count(Mma mma) {
  return mma.scale_block ? MMA_SCALED_OPERAND_COUNT : MMA_OPERAND_COUNT;
}
const Value *cute_mma_shape(Algebra *g, const int *extents);

// ---- gemm.c

// `old`, a number of C, or zero where the sum starts afresh.
MlirValue cute_gemm_addend(Builder *b, const Gemm *gemm, MlirValue old);

#endif
