// Layouts, the functions from coordinates to offsets that a shape and a stride define, and their
// algebra. Every result is right or an error: see int.h.
#ifndef CUTE_LAYOUT_LAYOUT_H
#define CUTE_LAYOUT_LAYOUT_H

#include "layout/tuple.h"

typedef struct Layout {
  const Tuple *shape, *stride; // congruent
} Layout;

// What a layout is divided by, or composed with: one layout for the whole, or a tiler per mode.
typedef enum TileKind { TILE_LAYOUT, TILE_UNDERSCORE, TILE_LIST } TileKind;
typedef struct Tile Tile;
struct Tile {
  TileKind kind;
  Layout layout; // TILE_LAYOUT
  int count;     // TILE_LIST
  const Tile *modes;
};

// S<bits,base,shift>: XORs the `bits` bits at `base + shift` into those at `base`. A negative
// shift moves the bits at `base` up instead.
typedef struct Swizzle {
  int bits, base, shift;
} Swizzle;

Int cute_swizzle_apply(Algebra *g, Swizzle swizzle, Int offset);

// Each leaf n of the shape becomes the layout n:1.
Tile cute_tile_of_shape(Algebra *g, const Tuple *shape);
static inline Tile cute_tile_of_layout(Layout a) { return (Tile){.layout = a}; }

Layout cute_layout_leaf(Algebra *g, Int extent, Int stride);
Layout cute_layout_list(Algebra *g, int count, const Layout *modes);
Layout cute_layout_pair(Algebra *g, Layout first, Layout second);
Layout cute_layout_mode(Algebra *g, Layout a, int mode);
Layout cute_layout_compact(Algebra *g, const Tuple *shape);
Layout cute_layout_identity(Algebra *g, const Tuple *shape);
// Compact, with modes in the order of a's strides.
Layout cute_layout_like(Algebra *g, Layout a);
Layout cute_layout_flatten(Algebra *g, Layout a);
// Modes `begin` to `end`, exclusive, become one.
Layout cute_layout_group(Algebra *g, Layout a, int begin, int end);

Int cute_layout_size(Algebra *g, Layout a);
Int cute_layout_cosize(Algebra *g, Layout a);
const Tuple *cute_layout_eval(Algebra *g, Layout a, const Tuple *coord);
// The modes where `coord` has an underscore. The offset of the slice is cute_layout_eval's.
Layout cute_layout_slice(Algebra *g, Layout a, const Tuple *coord);

Layout cute_layout_coalesce(Algebra *g, Layout a);
Layout cute_layout_composition(Algebra *g, Layout a, Tile b);
// `cotarget` is a shape, or NULL for a's cosize.
Layout cute_layout_complement(Algebra *g, Layout a, const Tuple *cotarget);
Layout cute_layout_right_inverse(Algebra *g, Layout a);
Layout cute_layout_left_inverse(Algebra *g, Layout a);
// The same memory, counted in items of `new_bits` instead of `old_bits`.
Layout cute_layout_recast(Algebra *g, Layout a, int64_t new_bits, int64_t old_bits);

// How the modes of a divide or a product are grouped.
typedef enum Grouping { GROUP_LOGICAL, GROUP_ZIPPED, GROUP_TILED, GROUP_FLAT } Grouping;
Layout cute_layout_divide(Algebra *g, Layout a, Tile tile, Grouping grouping);
Layout cute_layout_product(Algebra *g, Layout a, Tile tile, Grouping grouping);
Layout cute_layout_blocked_product(Algebra *g, Layout block, Layout grid);
Layout cute_layout_raked_product(Algebra *g, Layout block, Layout grid);

#endif
