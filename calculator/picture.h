// Pictures of layouts: grids of labelled cells, written as a text table or as SVG.
#ifndef CUTE_CALCULATOR_PICTURE_H
#define CUTE_CALCULATOR_PICTURE_H

#include "layout/value.h"

#include <stdio.h>

enum { PICTURE_MOST_CELLS = 1 << 16 };

typedef struct Cell {
  const char *label; // NULL for an empty cell; in SVG each word gets a line
  int64_t colour;    // equal numbers look the same, and neighbouring ones differ; -1 for none
} Cell;

typedef struct Picture {
  const char *title;
  int rows, columns;
  Cell *cells; // row by row
} Picture;

// The values of a static layout, plain or composed. Its first mode runs down and the others
// across; a single mode runs across.
Picture cute_picture_of_layout(Algebra *g, const Value *layout);
// Who holds each element of a tile of `shape`. The layout maps (thread, value) to an index into
// the shape, or to a coordinate in it. A + marks an element that has more than the holder shown.
Picture cute_picture_of_threads(Algebra *g, const Value *layout, const Tuple *shape);

void cute_picture_write_table(FILE *file, Picture picture);
// The pictures side by side.
void cute_picture_write_svg(FILE *file, int count, const Picture *pictures);

#endif
