// Filling pictures from layouts.
#include "calculator/picture.h"

#include "layout/composed.h"

#include <inttypes.h>

// The number of points in `shape`, or 0 after an error.
static int points_to_draw(Algebra *g, const Tuple *shape) {
  Int size = cute_tuple_product(g, shape);
  const Tuple *extents = cute_tuple_leaves(g, shape);
  for (int i = 0; i < extents->count; i++)
    if (!cute_int_is_static(extents->modes[i]->leaf) || extents->modes[i]->leaf.value < 1)
      cute_fail(g, "cannot draw the shape %s: its extents must be static and positive",
                cute_tuple_text(g, shape));
  if (size.value > PICTURE_MOST_CELLS)
    cute_fail(g, "cannot draw the %" PRId64 " points of %s: the limit is %d, so slice it first",
              size.value, cute_tuple_text(g, shape), PICTURE_MOST_CELLS);
  return g->error ? 0 : (int)size.value;
}

static int first_mode_size(Algebra *g, const Tuple *shape) {
  return cute_tuple_rank(shape) ? points_to_draw(g, cute_tuple_mode(g, shape, 0)) : 1;
}

static Picture blank(Algebra *g, const Value *layout, const Tuple *shape) {
  if (layout->kind != KIND_LAYOUT && layout->kind != KIND_COMPOSED_LAYOUT)
    cute_fail(g, "cannot draw %s, which is no layout", cute_literal_text(g, layout));
  else if (cute_value_slot_count(layout) > 0)
    cute_fail(g, "cannot draw %s, which is not static", cute_literal_text(g, layout));
  if (g->error)
    return (Picture){0};
  shape = shape ? shape : layout->layout.shape;
  int size = points_to_draw(g, shape);
  int rows = cute_tuple_rank(shape) > 1 ? first_mode_size(g, shape) : 1;
  if (g->error)
    return (Picture){0};
  Picture picture = {cute_literal_text(g, layout), rows, size / rows,
                     CUTE_NEW(g->arena, Cell, size)};
  for (int i = 0; i < size; i++)
    picture.cells[i].colour = -1;
  return picture;
}

// Indices count down the columns.
static Cell *cell_at(Picture picture, int64_t index) {
  return &picture.cells[index % picture.rows * picture.columns + index / picture.rows];
}

// `layout` without the leaves of extent 1, which would cost time at every point.
static const Value *simplified(Algebra *g, const Value *layout) {
  if (layout->layout.stride->has_basis)
    return layout;
  return cute_composed_with(g, layout, cute_layout_coalesce(g, layout->layout));
}

static const Tuple *value_at(Algebra *g, const Value *layout, int index) {
  return cute_composed_eval(g, layout, cute_tuple_leaf(g, cute_int(index)));
}

Picture cute_picture_of_layout(Algebra *g, const Value *layout) {
  Picture picture = blank(g, layout, NULL);
  if (g->error)
    return picture;
  layout = simplified(g, layout);
  for (int i = 0; i < picture.rows * picture.columns && !g->error; i++) {
    const Tuple *value = value_at(g, layout, i);
    cell_at(picture, i)->label = cute_tuple_text(g, value);
    if (value->kind == TUPLE_INT)
      cell_at(picture, i)->colour = value->leaf.value & 7;
  }
  return picture;
}

// The index of `place` in `shape`, or -1 if it is outside.
static int64_t index_in(Algebra *g, const Tuple *place, const Tuple *shape) {
  if (place->kind == TUPLE_INT)
    return place->leaf.value < cute_tuple_product(g, shape).value ? place->leaf.value : -1;
  if (place->count > cute_tuple_rank(shape))
    return -1;
  int64_t index = 0, stride = 1;
  for (int i = 0; i < place->count; i++) {
    const Tuple *mode = cute_tuple_mode(g, shape, i);
    int64_t part = index_in(g, place->modes[i], mode);
    if (part < 0)
      return -1;
    index += part * stride;
    stride *= cute_tuple_product(g, mode).value;
  }
  return index;
}

Picture cute_picture_of_threads(Algebra *g, const Value *layout, const Tuple *shape) {
  Picture picture = blank(g, layout, shape);
  if (g->error)
    return picture;
  int size = points_to_draw(g, layout->layout.shape);
  int threads = first_mode_size(g, layout->layout.shape);
  bool *is_shared = CUTE_NEW(g->arena, bool, (size_t)picture.rows *picture.columns);
  layout = simplified(g, layout);
  for (int thread = 0; thread < threads; thread++) {
    for (int value = 0; value < size / threads && !g->error; value++) {
      const Tuple *place = value_at(g, layout, thread + threads * value);
      int64_t index = index_in(g, place, shape);
      if (index < 0) {
        cute_fail(g, "value %d of thread %d is at %s, outside the tile %s", value, thread,
                  cute_tuple_text(g, place), cute_tuple_text(g, shape));
        break;
      }
      Cell *cell = cell_at(picture, index);
      if (!cell->label) {
        *cell = (Cell){cute_arena_format(g->arena, "T%d V%d", thread, value), thread};
      } else if (!is_shared[index]) {
        cell->label = cute_arena_format(g->arena, "%s+", cell->label);
        is_shared[index] = true;
      }
    }
  }
  return picture;
}
