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

// Each leaf n of the shape becomes the layout n:1, and a static 1 becomes 1:0.
Tile cute_tile_of_shape(Algebra *g, const Tuple *shape);
static inline Tile cute_tile_of_layout(Layout a) { return (Tile){.layout = a}; }

Layout cute_layout_leaf(Algebra *g, Int extent, Int stride);
Layout cute_layout_list(Algebra *g, int count, const Layout *modes);
Layout cute_layout_pair(Algebra *g, Layout first, Layout second);
Layout cute_layout_mode(Algebra *g, Layout a, int mode);
// `a` as a list of at least `rank` modes; the added ones are 1:0.
Layout cute_layout_pad(Algebra *g, Layout a, int rank);
Layout cute_layout_compact(Algebra *g, const Tuple *shape);
Layout cute_layout_identity(Algebra *g, const Tuple *shape);
// Compact, with the mode of least `order` fastest. A leaf of the static `order` may stand for a
// nested mode; among equals the first is fastest.
Layout cute_layout_ordered(Algebra *g, const Tuple *shape, const Tuple *order);
// Compact, with modes in the order of a's strides, dynamic ones last. A static stride 0 stays.
Layout cute_layout_like(Algebra *g, Layout a);
// Compact, with the first mode fastest and the others in the order of their strides.
Layout cute_layout_for_fragment(Algebra *g, Layout a);
// Extent 1 in each leaf where `strides`, which is congruent to `a`, has a static 0.
Layout cute_layout_filter_zeros(Algebra *g, Layout a, const Tuple *strides);
Layout cute_layout_flatten(Algebra *g, Layout a);
// Modes `begin` to `end`, exclusive, become one.
Layout cute_layout_group(Algebra *g, Layout a, int begin, int end);

static inline int cute_layout_rank(Layout a) { return cute_tuple_rank(a.shape); }
static inline bool cute_layout_is_static(Layout a) {
  return cute_tuple_is_static(a.shape) && cute_tuple_is_static(a.stride);
}
Int cute_layout_size(Algebra *g, Layout a);
// How many offsets lie between the least and the greatest, inclusive; for coordinate strides, the
// product of that over the axes.
Int cute_layout_cosize(Algebra *g, Layout a);
const Tuple *cute_layout_eval(Algebra *g, Layout a, const Tuple *coord);
// The coordinate that a compact layout maps to `offset`. Every leaf wraps.
const Tuple *cute_layout_coord(Algebra *g, Layout a, Int offset);
// The modes where `coord` has an underscore. The offset of the slice is cute_layout_eval's.
Layout cute_layout_slice(Algebra *g, Layout a, const Tuple *coord);
// The modes where `coord` has an integer.
Layout cute_layout_dice(Algebra *g, Layout a, const Tuple *coord);
const Tuple *cute_tuple_slice(Algebra *g, const Tuple *t, const Tuple *coord);
const Tuple *cute_tuple_dice(Algebra *g, const Tuple *t, const Tuple *coord);

Layout cute_layout_coalesce(Algebra *g, Layout a);
// Coalesces each mode at which `profile` has a leaf. Modes past the profile's stay as they are.
Layout cute_layout_coalesce_modes(Algebra *g, Layout a, const Tuple *profile);
// R(c) = a(b(c)) wherever b(c) is less than a's size. Past that, a's last mode goes on.
Layout cute_layout_composition(Algebra *g, Layout a, Tile b);
// The ascending offsets at which copies of `a` fit without overlap, until they reach the size of
// the shape `cotarget`. Without one, a last mode of extent 1 says where the next copy would start.
Layout cute_layout_complement(Algebra *g, Layout a, const Tuple *cotarget);
// a(R(i)) = i for every i of R. Modes of dynamic stride take no part.
Layout cute_layout_right_inverse(Algebra *g, Layout a);
// a(L(a(i))) = a(i), and so L(a(i)) = i if `a` is injective.
Layout cute_layout_left_inverse(Algebra *g, Layout a);
// The indices at which both take the offsets 0, 1, 2 and so on.
Layout cute_layout_max_common(Algebra *g, Layout a, Layout b);
// The greatest n such that the offsets are known to come in runs of n that start at multiples of n.
int64_t cute_layout_max_alignment(Algebra *g, Layout a);
// The same memory, counted in items of `new_bits` instead of `old_bits`.
Layout cute_layout_recast(Algebra *g, Layout a, int64_t new_bits, int64_t old_bits);

// How the modes of a divide or a product are grouped.
typedef enum Grouping { GROUP_LOGICAL, GROUP_ZIPPED, GROUP_TILED, GROUP_FLAT } Grouping;
Layout cute_layout_divide(Algebra *g, Layout a, Tile tile, Grouping grouping);
Layout cute_layout_product(Algebra *g, Layout a, Tile tile, Grouping grouping);
Layout cute_layout_blocked_product(Algebra *g, Layout block, Layout grid);
Layout cute_layout_raked_product(Algebra *g, Layout block, Layout grid);
// Copies of `block` that cover `shape`, laid out in `order`, or first mode fastest if that is NULL.
Layout cute_layout_tile_to_shape(Algebra *g, Layout block, const Tuple *shape, const Tuple *order);

#endif
