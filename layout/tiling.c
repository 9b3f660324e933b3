// The divides, which cut a layout into tiles, and the products, which repeat one.
#include "layout/modes.h"

#include "layout/value.h"

// Gives the pair (position in a tile, which tile).
typedef Layout Tiling(Algebra *g, const ModePath *path, Layout a, Layout tile);

static Layout divide_counting(Algebra *g, Task *task, Layout a, Counting counting) {
  Layout rest = cute_task_complement(g, task, task->b, a.shape, counting);
  return cute_task_compose(g, task, a, cute_layout_pair(g, task->b, rest), DOMAIN_SIZE);
}

static Layout divide(Algebra *g, const ModePath *path, Layout a, Layout tile) {
  Task task = {.verb = "divide", .path = path, .a = a, .preposition = "by", .b = tile};
  // CuTe counts the tiles leaf by leaf. Where that gives no layout, fewer modes and tiles may.
  Algebra trial = {.arena = g->arena};
  if (a.shape->weight > 1)
    divide_counting(&trial, &task, a, COUNT_TILES);
  if (!trial.error)
    return divide_counting(g, &task, a, COUNT_TILES);
  Layout fused = tile.stride->has_basis ? a : cute_layout_fuse(g, a);
  return divide_counting(g, &task, fused, COUNT_FEWEST_TILES);
}

static Layout repeat(Algebra *g, const ModePath *path, Layout a, Layout grid) {
  Task task = {.verb = "repeat", .path = path, .a = a, .preposition = "over", .b = grid};
  if (grid.stride->has_basis)
    cute_task_fail(g, &task, "the strides of the second must be integers");
  Layout places = cute_task_complement(g, &task, a, NULL, COUNT_COPIES);
  return cute_layout_pair(g, a, cute_task_compose(g, &task, places, grid, DOMAIN_UNBOUNDED));
}

// A pair for a mode that is not tiled. One of rank 2 is taken to be such a pair already.
static Layout untiled(Algebra *g, Layout a) {
  if (a.shape->kind == TUPLE_LIST && a.shape->count == 2)
    return a;
  return cute_layout_pair(g, cute_layout_leaf(g, cute_int(1), cute_int(0)), a);
}

// Tiles each mode by its own tiler. Zipped, the result is one pair; else each mode is one.
static Layout tile_modes(Algebra *g, Tiling *tiling, const ModePath *path, Layout a, Tile tile,
                         bool zipped) {
  if (tile.kind == TILE_UNDERSCORE || g->error)
    return zipped ? untiled(g, a) : a;
  if (tile.kind == TILE_LAYOUT)
    return tiling(g, path, a, tile.layout);
  int rank = cute_layout_rank(a);
  Task task = {.verb = "tile", .path = path, .a = a};
  TASK_REQUIRE(g, &task, cute_int(tile.count <= rank), "it has rank {}, but its tiler has rank {}",
               cute_int(rank), cute_int(tile.count));
  Layout *tiles = CUTE_NEW(g->arena, Layout, rank), *modes = CUTE_NEW(g->arena, Layout, rank);
  int tiled = tile.count < rank ? tile.count : rank;
  for (int i = 0; i < rank; i++)
    modes[i] = cute_layout_mode(g, a, i);
  for (int i = 0; i < tiled; i++) {
    modes[i] = tile_modes(g, tiling, &(ModePath){path, i}, modes[i], tile.modes[i], zipped);
    if (zipped) {
      tiles[i] = cute_layout_mode(g, modes[i], 0);
      modes[i] = cute_layout_mode(g, modes[i], 1);
    }
  }
  Layout all = cute_layout_list(g, rank, modes);
  return zipped ? cute_layout_pair(g, cute_layout_list(g, tiled, tiles), all) : all;
}

static Layout tile_and_group(Algebra *g, Tiling *tiling, Layout a, Tile tile, Grouping grouping) {
  Layout tiled = tile_modes(g, tiling, NULL, a, tile, grouping != GROUP_LOGICAL);
  if (grouping == GROUP_LOGICAL || grouping == GROUP_ZIPPED)
    return tiled;
  Layout *modes = NULL;
  int count = 0;
  for (int half = 0; half < 2; half++) {
    Layout part = cute_layout_mode(g, tiled, half);
    if (half == 0 && grouping == GROUP_TILED)
      CUTE_PUSH(g->arena, modes, count, part);
    else
      for (int i = 0; i < cute_layout_rank(part); i++)
        CUTE_PUSH(g->arena, modes, count, cute_layout_mode(g, part, i));
  }
  return cute_layout_list(g, count, modes);
}

Layout cute_layout_divide(Algebra *g, Layout a, Tile tile, Grouping grouping) {
  return tile_and_group(g, divide, a, tile, grouping);
}

Layout cute_layout_product(Algebra *g, Layout a, Tile tile, Grouping grouping) {
  return tile_and_group(g, repeat, a, tile, grouping);
}

// Joins each mode of the block with the same mode of its copies.
static Layout interleave(Algebra *g, Layout block, Layout grid, bool raked) {
  block = cute_layout_pad(g, block, cute_layout_rank(grid));
  int rank = cute_layout_rank(block);
  Layout copies = cute_layout_mode(g, repeat(g, NULL, block, cute_layout_pad(g, grid, rank)), 1);
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  for (int i = 0; i < rank; i++) {
    Layout within = cute_layout_mode(g, block, i), across = cute_layout_mode(g, copies, i);
    modes[i] = raked ? cute_layout_coalesce(g, cute_layout_pair(g, across, within))
                     : cute_layout_pair(g, within, across);
  }
  return cute_layout_list(g, rank, modes);
}

Layout cute_layout_blocked_product(Algebra *g, Layout block, Layout grid) {
  return interleave(g, block, grid, false);
}

Layout cute_layout_raked_product(Algebra *g, Layout block, Layout grid) {
  return interleave(g, block, grid, true);
}

static bool is_permutation(Algebra *g, const Tuple *order, int rank) {
  if (cute_tuple_rank(order) != rank || !cute_tuple_is_static(order))
    return false;
  bool *seen = CUTE_NEW(g->arena, bool, rank);
  for (int i = 0; i < rank; i++) {
    const Tuple *mode = cute_tuple_mode(g, order, i);
    int64_t place = mode->leaf.value;
    if (mode->kind != TUPLE_INT || place < 0 || place >= rank || seen[place])
      return false;
    seen[place] = true;
  }
  return true;
}

Layout cute_layout_tile_to_shape(Algebra *g, Layout block, const Tuple *shape, const Tuple *order) {
  int rank = cute_tuple_rank(shape);
  if (cute_layout_rank(block) > rank)
    cute_fail(g, "the block %s has rank %d, but the shape %s has only rank %d",
              cute_layout_text(g, block), cute_layout_rank(block), cute_tuple_text(g, shape), rank);
  if (order && !is_permutation(g, order, rank))
    cute_fail(g, "the order %s must be a static permutation of 0 to %d", cute_tuple_text(g, order),
              rank - 1);
  block = cute_layout_pad(g, block, rank);
  const Tuple **counts = CUTE_NEW(g->arena, const Tuple *, rank);
  for (int i = 0; i < rank; i++) {
    Int wanted = cute_tuple_product(g, cute_tuple_mode(g, shape, i));
    Int each = cute_layout_size(g, cute_layout_mode(g, block, i));
    counts[i] = cute_tuple_leaf(g, cute_int_ceil_div(g, wanted, each));
  }
  const Tuple *grid = cute_tuple_list(g, rank, counts);
  return cute_layout_blocked_product(
      g, block, order ? cute_layout_ordered(g, grid, order) : cute_layout_compact(g, grid));
}
