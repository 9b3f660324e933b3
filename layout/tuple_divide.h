// Dividing shapes.
#ifndef CUTE_LAYOUT_TUPLE_DIVIDE_H
#define CUTE_LAYOUT_TUPLE_DIVIDE_H

#include "layout/layout.h"

// How many `b` cover `a`. Lists divide mode by mode, and modes past the end of `b` stay. An integer
// is divided by the product of a list. A list is divided by an integer from its first mode on,
// each mode using up as much of the integer as it can: (4,8) by 8 is (1,4).
const Tuple *cute_tuple_ceil_div(Algebra *g, const Tuple *a, const Tuple *b);
// The same, where in each step one number must divide the other, and lists have equal ranks.
const Tuple *cute_shape_div(Algebra *g, const Tuple *a, const Tuple *b);
// The shape of the grid of tiles that covers `shape`.
const Tuple *cute_shape_tile_count(Algebra *g, const Tuple *shape, Tile tile);

#endif
