// The part of a tensor that a block or a thread takes: cute.local_tile and cute.local_partition.
#include "dialect/rules.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

Tile cute_tile_of_value(Algebra *g, const Value *tiler) {
  if (tiler->kind == KIND_TILE)
    return tiler->tile;
  return tiler->kind == KIND_LAYOUT ? cute_tile_of_layout(tiler->layout)
                                    : cute_tile_of_shape(g, tiler->tuple);
}

Layout cute_tensor_tiles(Call *call, const Value *tensor, Tile tile) {
  Algebra *g = call->g;
  Layout layout = cute_tensor_wide_layout(call, tensor);
  if (tile.kind == TILE_LIST && tile.count > cute_layout_rank(layout))
    cute_fail(g, "a tile of %d modes does not fit the tensor's %s", tile.count,
              cute_layout_text(g, layout));
  // A tile of one mode divides the first mode alone.
  if (tile.kind == TILE_LIST && layout.shape->kind != TUPLE_LIST)
    layout = cute_layout_list(g, 1, &layout);
  return cute_layout_divide(g, layout, tile, GROUP_ZIPPED);
}

static void append_modes(Algebra *g, Layout **modes, int *count, Layout layout) {
  for (int i = 0; i < cute_layout_rank(layout) && !g->error; i++)
    CUTE_PUSH(g->arena, *modes, *count, cute_layout_mode(g, layout, i));
}

Layout cute_layout_prepend(Algebra *g, Layout first, Layout rest) {
  Layout *modes = NULL;
  int count = 0;
  CUTE_PUSH(g->arena, modes, count, first);
  append_modes(g, &modes, &count, rest);
  return cute_layout_list(g, count, modes);
}

// Modes that `coord` leaves out are kept.
static const Tuple *pad_with_underscores(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->kind == TUPLE_INT || shape->kind != TUPLE_LIST || coord->count > shape->count)
    return coord->kind == TUPLE_LIST && coord->count == 1 ? coord->modes[0] : coord;
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, shape->count);
  for (int i = 0; i < shape->count; i++)
    modes[i] = i < coord->count ? coord->modes[i] : cute_tuple_underscore();
  return cute_tuple_list(g, shape->count, modes);
}

// Registers have no neighbours to spare, so a part of a fragment must lie inside it.
static void return_part(Call *call, const Value *tensor, Layout layout, const Tuple *offset) {
  const Value *part = cute_tensor_view(call, tensor, layout, offset);
  if (cute_tensor_is_fragment(part))
    cute_require_allocated(call, part);
  cute_call_return(call, part);
}

void cute_rule_local_tile(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  Tile tile = cute_tile_of_value(g, call->operands[1]);
  Layout tiles = cute_tensor_tiles(call, tensor, tile);
  Layout inside = cute_layout_mode(g, tiles, 0);
  Layout rest = cute_layout_mode(g, tiles, 1);
  const Tuple *coord = pad_with_underscores(g, call->operands[2]->tuple, rest.shape);
  const Tuple *offset = cute_tensor_offset(call, tensor, rest, coord);
  Layout *modes = NULL;
  int count = 0;
  append_modes(g, &modes, &count,
               tile.kind == TILE_LIST ? inside : cute_layout_list(g, 1, &inside));
  if (coord->has_underscore)
    append_modes(g, &modes, &count, cute_layout_slice(g, rest, coord));
  if (cute_tensor_is_fragment(tensor))
    cute_require_inside(g, coord, rest.shape);
  return_part(call, tensor, cute_layout_list(g, count, modes), offset);
}

const Tuple *cute_tuple_mode_sizes(Algebra *g, const Tuple *shape) {
  if (shape->kind != TUPLE_LIST)
    return shape;
  const Tuple **sizes = CUTE_NEW(g->arena, const Tuple *, shape->count);
  for (int i = 0; i < shape->count; i++)
    sizes[i] = cute_tuple_leaf(g, cute_tuple_product(g, shape->modes[i]));
  return cute_tuple_list(g, shape->count, sizes);
}

bool cute_layouts_agree(Algebra *g, Layout a, Layout b) {
  const Value *first = cute_value_of_layout(g, cute_layout_coalesce(g, a));
  const Value *second = cute_value_of_layout(g, cute_layout_coalesce(g, b));
  return !g->error && cute_type_equal(first, second);
}

Layout cute_layout_numbering(Algebra *g, const Value *value, const char *what) {
  if (value->kind == KIND_SHAPE) // as a layout, its extents must be positive
    value = cute_value_of_layout(g, cute_layout_compact(g, value->tuple));
  if (g->error)
    return cute_layout_leaf(g, cute_int(1), cute_int(0));
  Layout layout = value->layout;
  if (!cute_layout_is_static(layout))
    cute_fail(g, "the %s layout must be static, but is %s", what, cute_layout_text(g, layout));
  int64_t size = cute_layout_size(g, layout).value;
  if (!g->error && (layout.stride->has_basis ||
                    cute_layout_size(g, cute_layout_right_inverse(g, layout)).value != size))
    cute_fail(g, "the %s layout %s must give each number from 0 to %" PRId64 " once", what,
              cute_layout_text(g, layout), size - 1);
  return g->error ? cute_layout_leaf(g, cute_int(1), cute_int(0)) : layout;
}

const Tuple *cute_thread_offset(Call *call, const Value *tensor, Layout threads,
                                const Value *thread) {
  Algebra *g = call->g;
  Int index = cute_value_int(g, thread, "the thread");
  Int count = cute_layout_size(g, threads);
  Int above = cute_int_compare(g, INT_LE, cute_int(0), index);
  Int below = cute_int_compare(g, INT_LT, index, count);
  cute_require(g, cute_bool_and(g, above, below), "thread {} is outside a layout of {} threads",
               index, count);
  return cute_tensor_offset(call, tensor, threads, cute_tuple_leaf(g, index));
}

void cute_rule_local_partition(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  Layout threads = cute_layout_numbering(g, call->operands[1], "thread");
  Layout tiles = cute_tensor_tiles(call, tensor,
                                   cute_tile_of_shape(g, cute_tuple_mode_sizes(g, threads.shape)));
  Tile by_index = cute_tile_of_layout(cute_layout_right_inverse(g, threads));
  Layout starts = cute_layout_composition(g, cute_layout_mode(g, tiles, 0), by_index);
  const Tuple *offset = cute_thread_offset(call, tensor, starts, call->operands[2]);
  return_part(call, tensor, cute_layout_mode(g, tiles, 1), offset);
}
