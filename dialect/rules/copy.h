// Copy atoms and tiled copies.
//
// An atom's `src` and `dst` map (thread, value) to the elements that one instruction moves. A
// tiled copy's map (thread, value) into its `tile`, with the values of one instruction adjacent.
#ifndef CUTE_DIALECT_RULES_COPY_H
#define CUTE_DIALECT_RULES_COPY_H

#include "dialect/op.h"

typedef struct Copy {
  const Value *atom; // NULL to go as wide as the tensors allow
  const Value *src, *dst, *predicate;
} Copy;

// ---- tiled_copy.c

// `thread_values` gives the elements of the tile that each thread holds in registers, or for a
// copy between memories moves. `atom` may be NULL. The tile is `repeats` times that of the MMA
// which the registers belong to. It is a shape, or a tile if it has gaps or another order.
const Value *cute_tiled_copy_make(Algebra *g, const Value *atom, Layout thread_values,
                                  const Value *tile, const Tuple *repeats);
// `first` is one side of an atom, and `thread_values` repeats it over a tile. Gives the same for
// the side `other`, whose threads may name other elements, as ldmatrix's name whole rows.
Layout cute_copy_other_side(Algebra *g, Layout thread_values, Layout first, Layout other);

// The part of a tensor that one round of a tiled copy touches, and who touches what.
typedef struct Cotiling {
  const Value *tile;
  Layout thread_values;
} Cotiling;

// CuTe's make_cotiled_copy. `places` maps (thread, value) to an offset of `data`.
Cotiling cute_cotile(Algebra *g, Layout places, Layout data);
// A thread's part of `tensor`, as (values, which tile...). Unless `any_thread`, the thread must be
// one of the layout's.
const Value *cute_tensor_partition(Call *call, const Value *tensor, Tile tile, Layout thread_values,
                                   const Value *thread, bool any_thread);

// ---- copy_atoms.c

// Checks the tensors against the atom, and writes its instructions if there is a builder.
void cute_copy_with_atom(Call *call, Copy copy);
// Whether the atom's registers are its source.
bool cute_copy_atom_stores(Algebra *g, const Value *atom);

// ---- copy.c

// With plain loads and stores of at most `most_bytes`, or 0 for the widest. `eviction` is as in
// Access.
void cute_copy_plain(Call *call, Copy copy, int most_bytes, const char *eviction);

#endif
