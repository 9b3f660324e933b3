// What the MMA families of the tensor cores share: tables of types and shapes, and their spelling.
#ifndef CUTE_DIALECT_ATOMS_TENSOR_CORE_H
#define CUTE_DIALECT_ATOMS_TENSOR_CORE_H

#include "dialect/atoms/mma.h"

typedef uint64_t ElementSet;
#define ELEMENTS(name) ((ElementSet)1 << ELEMENT_##name)
#define MMA_FP8 (ELEMENTS(F8E4M3) | ELEMENTS(F8E5M2))
#define MMA_INT8 (ELEMENTS(I8) | ELEMENTS(U8))

// A form of an instruction. In a table, the first that fits is taken, so defaults come first.
typedef struct MmaForm {
  ElementSet inputs; // A and B may each be any of these
  Element accumulator;
  int shape[MMA_MODE_COUNT]; // 0 for an extent that the family checks itself
  const char *target;        // the first that has it; NULL ends a table
} MmaForm;

// A family's `choose`, from its table.
void cute_tensor_core_choose(Call *call, Mma *mma, const MmaForm *forms);

// The same for a family that has block-scaled instructions too, in a table of their own.
void cute_tensor_core_choose_scaled(Call *call, Mma *mma, const MmaForm *plain,
                                    const MmaForm *scaled);
// The kind of a block-scaled instruction, such as "mxf4".
const char *cute_tensor_core_scaled_kind(Mma mma);

// The layout of A in registers, for `mma.family->threads` threads.
Layout cute_tensor_core_layout_of_a(Algebra *g, Mma mma);
// The layout of (`threads`, `values`) of an operand in registers, nested as CuTe nests it.
Layout cute_tensor_core_layout(Algebra *g, Mma mma, Layout threads, Layout values);
// How many elements of A or B a register holds.
int cute_tensor_core_per_register(Mma mma);

// Fails in host code. Returns whether there is code to write.
bool cute_tensor_core_writes(Call *call);
// Three pieces of an instruction, such as "m16n8k16", "f32" and "f16.f16".
void cute_tensor_core_spell(Algebra *g, Mma mma, const char **pieces);

#endif
