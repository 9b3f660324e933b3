// Tensor memory: 128 lanes of 512 columns of 32 bits, which only tcgen05's instructions reach.
//
// As in CuTe, a tensor there has an ordinary layout, in which a lane has 65536 columns.
#ifndef CUTE_DIALECT_ATOMS_TMEM_H
#define CUTE_DIALECT_ATOMS_TMEM_H

#include "dialect/atoms/mma.h"
#include "dialect/rules/copy.h"

enum { TMEM_LANES = 128, TMEM_COLUMNS = 512, TMEM_WARP_LANES = 32 };

// How many elements a column holds, and how many lie between one lane and the next.
static inline int cute_tmem_per_column(Element element) { return 32 / cute_elements[element].bits; }
static inline int cute_tmem_lane_stride(Element element) {
  return cute_tmem_per_column(element) << 16;
}

// ---- tmem.c

// The operand `blocks` of the call, which is 1 by default, or 2 for a pair.
int cute_tmem_blocks(Algebra *g, const Value *blocks);
// The text of `.cta_group::N`'s number. Fails if the kernel has used the other one.
const char *cute_tmem_note_group(Call *call, int blocks);
// The address of element `index` of a tensor in tmem, or of a pointer. Needs a builder.
MlirValue cute_tmem_address(Call *call, const Value *tensor, int64_t index);

// ---- tmem_layouts.c

// Where an MMA keeps `tiles` atoms of an operand, whose values in one block span `rows`. The result
// is (values of an atom, the modes of `tiles`).
Layout cute_tmem_layout(Algebra *g, Mma mma, MmaOperand operand, int rows, const Tuple *tiles);
// How many rows of the operand one block holds. For scales, how many it needs at least.
int cute_tmem_rows(Mma mma, MmaOperand operand);
// Fails unless the layout is static, and stays within the lanes and columns.
int64_t cute_tmem_columns(Algebra *g, Layout layout, Element element);

// ---- tmem_atoms.c

// To registers, from them, and from shared memory.
typedef enum TmemAction { TMEM_LOAD, TMEM_STORE, TMEM_FILL } TmemAction;

typedef struct TmemShape {
  const char *name; // as PTX spells it
  int lanes, columns;
  int copies, copy_lanes; // of a fill that writes its lanes several times, that far apart; or 0
} TmemShape;

typedef struct TmemAtom {
  TmemAction action;
  const TmemShape *shape;
  Element element;
  int repeats, blocks;
  bool is_packed; // a register holds the low halves of two columns
} TmemAtom;

static inline bool cute_is_tmem_atom(const Value *atom) { return cute_value_field(atom, "cells"); }
// Checked against the call's target.
TmemAtom cute_tmem_atom_of(Call *call, const Value *record);
// From the number of each element that one instruction moves to its offset in tensor memory.
Layout cute_tmem_atom_cells(Algebra *g, TmemAtom atom, bool with_copies);

// ---- tmem_copies.c

// As cute_copy_with_atom.
void cute_copy_with_tmem_atom(Call *call, Copy copy);

#endif
