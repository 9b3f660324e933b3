// Tiled copies: how a tile is shared among threads.
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/copy.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <string.h>

static int64_t mode_size(Algebra *g, Layout layout, int mode) {
  return cute_layout_size(g, cute_layout_mode(g, layout, mode)).value;
}

Layout cute_copy_other_side(Algebra *g, Layout thread_values, Layout first, Layout other) {
  Layout atoms = cute_layout_divide(
      g, thread_values, cute_tile_of_shape(g, cute_tuple_mode_sizes(g, first.shape)), GROUP_ZIPPED);
  Layout renumbering =
      cute_layout_composition(g, cute_layout_right_inverse(g, first), cute_tile_of_layout(other));
  Layout atom =
      cute_layout_composition(g, cute_layout_mode(g, atoms, 0), cute_tile_of_layout(renumbering));
  Layout modes[2];
  for (int i = 0; i < 2; i++)
    modes[i] = cute_layout_coalesce(
        g, cute_layout_pair(g, cute_layout_mode(g, atom, i),
                            cute_layout_mode(g, cute_layout_mode(g, atoms, 1), i)));
  return cute_layout_list(g, 2, modes);
}

// As in CuTe, a copy's layout is that of its side in tensor memory, or else of that in registers.
static bool is_tiled_by_src(Algebra *g, const Value *atom) {
  const char *name = cute_record_field(g, atom, "name", KIND_STRING)->text;
  if (strcmp(name, "tmem_store") == 0)
    return false;
  return strcmp(name, "tmem_load") == 0 || cute_copy_atom_stores(g, atom);
}

const Value *cute_tiled_copy_make(Algebra *g, const Value *atom, Layout thread_values,
                                  const Value *tile, const Tuple *repeats) {
  Layout sides[2] = {thread_values, thread_values};
  if (atom) {
    bool is_src = is_tiled_by_src(g, atom);
    Layout given = cute_record_thread_values(g, atom, is_src ? "src" : "dst");
    Layout other = cute_record_thread_values(g, atom, is_src ? "dst" : "src");
    for (int i = 0; i < 2 && !g->error; i++)
      if (mode_size(g, thread_values, i) % mode_size(g, given, i))
        cute_fail(g, "the atom takes %" PRId64 " %s at once, but the layout has %" PRId64,
                  mode_size(g, given, i), i ? "values" : "threads", mode_size(g, thread_values, i));
    if (!g->error && mode_size(g, given, 0) > 1)
      sides[is_src] = cute_copy_other_side(g, thread_values, given, other);
  }
  return RECORD(
      g, KIND_TILED_COPY, {"atom", atom ? atom : cute_value(g, (Value){.kind = KIND_NONE})},
      {"threads", cute_value_of_int(g, cute_int(mode_size(g, thread_values, 0)))}, {"tile", tile},
      {"repeats", cute_value_of_tuple(g, KIND_SHAPE, repeats)},
      {"src", cute_value_of_layout(g, sides[0])}, {"dst", cute_value_of_layout(g, sides[1])});
}

static const Tuple *no_repeats(Algebra *g) { return cute_tuple_list(g, 0, NULL); }

void cute_rule_make_tiled_copy(Call *call) {
  Algebra *g = call->g;
  Layout threads = cute_layout_numbering(g, call->operands[0], "thread");
  Layout values = cute_layout_numbering(g, call->operands[1], "value");
  if (cute_layout_rank(threads) != cute_layout_rank(values))
    cute_fail(g, "the thread layout %s and the value layout %s must have the same rank",
              cute_layout_text(g, threads), cute_layout_text(g, values));
  if (g->error)
    return;
  // From a place in the tile to thread + threads * value.
  Layout owners = cute_layout_raked_product(g, threads, values);
  const Tuple *counts = cute_tuple_pair(g, cute_tuple_leaf(g, cute_layout_size(g, threads)),
                                        cute_tuple_leaf(g, cute_layout_size(g, values)));
  Layout thread_values = cute_layout_composition(
      g, cute_layout_right_inverse(g, owners), cute_tile_of_layout(cute_layout_compact(g, counts)));
  const Tuple *tile =
      cute_layout_rank(threads) == 1
          ? cute_tuple_list(g, 1,
                            (const Tuple *[]){cute_tuple_leaf(g, cute_layout_size(g, owners))})
          : cute_tuple_mode_sizes(g, owners.shape);
  cute_call_return(call,
                   cute_tiled_copy_make(g, cute_call_optional(call, 2), thread_values,
                                        cute_value_of_tuple(g, KIND_SHAPE, tile), no_repeats(g)));
}

// Whether a static layout has a negative value.
static bool steps_back(Algebra *g, Layout layout) {
  const Tuple *strides = cute_tuple_leaves(g, cute_layout_coalesce(g, layout).stride);
  for (int i = 0; i < strides->count; i++)
    if (strides->modes[i]->leaf.value < 0)
      return true;
  return false;
}

static const Tuple *tile_sizes(Algebra *g, Tile tile) {
  if (tile.kind == TILE_LAYOUT && cute_layout_is_static(tile.layout))
    return cute_tuple_leaf(g, cute_layout_size(g, tile.layout));
  if (tile.kind != TILE_LIST) {
    cute_fail(g, "each mode of the tile must be a static layout");
    return cute_tuple_leaf(g, cute_int(1));
  }
  const Tuple **sizes = CUTE_NEW(g->arena, const Tuple *, tile.count);
  for (int i = 0; i < tile.count; i++)
    sizes[i] = tile_sizes(g, tile.modes[i]);
  return cute_tuple_list(g, tile.count, sizes);
}

void cute_rule_make_tiled_copy_tv(Call *call) {
  Algebra *g = call->g;
  Layout layout = call->operands[0]->layout;
  const Value *given = call->operands[1];
  const Tuple *tile = given->kind == KIND_TILE ? tile_sizes(g, given->tile) : given->tuple;
  tile = cute_tuple_mode_sizes(g, tile->kind == TUPLE_LIST ? tile : cute_tuple_list(g, 1, &tile));
  if (cute_layout_rank(layout) != 2 || !cute_layout_is_static(layout) || layout.stride->has_basis ||
      !cute_tuple_is_static(tile))
    cute_fail(g, "needs a static layout of (threads, values) and a static tile, but got %s and %s",
              cute_layout_text(g, layout), cute_tuple_text(g, tile));
  else if (steps_back(g, layout) ||
           cute_layout_cosize(g, layout).value > cute_tuple_product(g, tile).value)
    cute_fail(g, "the layout %s reaches past the tile %s", cute_layout_text(g, layout),
              cute_tuple_text(g, tile));
  if (!g->error)
    cute_call_return(call, cute_tiled_copy_make(g, cute_call_optional(call, 2), layout,
                                                given->kind == KIND_TILE
                                                    ? given
                                                    : cute_value_of_tuple(g, KIND_SHAPE, tile),
                                                no_repeats(g)));
}

static Layout compose(Algebra *g, Layout a, Layout b) {
  return cute_layout_composition(g, a, cute_tile_of_layout(b));
}

// Past its end, the result starts again.
static Layout repeating(Algebra *g, Layout a) {
  return cute_layout_pair(g, a, cute_layout_leaf(g, cute_int(1), cute_int(0)));
}

Cotiling cute_cotile(Algebra *g, Layout places, Layout data) {
  Layout indices = compose(g, repeating(g, cute_layout_left_inverse(g, data)), places);
  Layout reached = compose(g, repeating(g, data), cute_layout_mode(g, indices, 1));
  if (!cute_layouts_agree(g, reached, cute_layout_mode(g, places, 1)))
    cute_fail(g, "some of the places are not in the data");
  int rank = cute_layout_rank(data);
  data = cute_layout_pad(g, data, rank);
  const Tuple *sizes = cute_tuple_mode_sizes(g, data.shape);
  Tile *modes = CUTE_NEW(g->arena, Tile, rank);
  const Tuple **strides = CUTE_NEW(g->arena, const Tuple *, rank);
  for (int mode = 0; mode < rank && !g->error; mode++) {
    for (int i = 0; i < rank; i++)
      strides[i] = cute_tuple_leaf(g, cute_int(i == mode));
    Layout along = compose(g, (Layout){sizes, cute_tuple_list(g, rank, strides)}, indices);
    modes[mode].layout = cute_layout_coalesce(g, cute_layout_filter_zeros(g, along, along.stride));
    if (!g->error && sizes->modes[mode]->leaf.value % cute_layout_size(g, modes[mode].layout).value)
      cute_fail(g, "the last tile is ragged");
  }
  if (g->error)
    return (Cotiling){0};
  Tile tile = {TILE_LIST, .count = rank, .modes = modes};
  Layout inside = cute_layout_composition(g, cute_layout_compact(g, sizes), tile);
  return (Cotiling){cute_value(g, (Value){.kind = KIND_TILE, .tile = tile}),
                    compose(g, cute_layout_left_inverse(g, inside), indices)};
}

void cute_rule_make_cotiled_copy(Call *call) {
  Algebra *g = call->g;
  Layout places = call->operands[0]->layout, data = call->operands[1]->layout;
  if (cute_layout_rank(places) != 2 || !cute_layout_is_static(places) || places.stride->has_basis ||
      !cute_layout_is_static(data) || data.stride->has_basis)
    cute_fail(g, "needs static layouts of (threads, values) and of the data, but got %s and %s",
              cute_layout_text(g, places), cute_layout_text(g, data));
  if (g->error)
    return;
  Cotiling tiling = cute_cotile(g, places, data);
  if (g->error) {
    g->error = NULL;
    cute_fail(g, "the offsets %s do not tile the data's %s", cute_layout_text(g, places),
              cute_layout_text(g, data));
    return;
  }
  cute_call_return(call, cute_tiled_copy_make(g, cute_call_optional(call, 2), tiling.thread_values,
                                              tiling.tile, no_repeats(g)));
}

// The source may have a tile of its own: see cute_rule_make_tmem_copy.
static const Value *tile_of(Algebra *g, const Value *copy, const char *side) {
  const char *name = *side == 's' && cute_value_field(copy, "src_tile") ? "src_tile" : "tile";
  const Value *tile = cute_value_field(copy, name);
  return cute_record_field(g, copy, name, tile && tile->kind == KIND_TILE ? KIND_TILE : KIND_SHAPE);
}

static void return_matching_copy(Call *call, const char *side) {
  Algebra *g = call->g;
  const Value *other = call->operands[1];
  Layout layout = cute_record_thread_values(g, other, side);
  const Value *tile = tile_of(g, other, side);
  const Tuple *repeats = cute_record_field(g, other, "repeats", KIND_SHAPE)->tuple;
  cute_call_return(call, cute_tiled_copy_make(g, call->operands[0], layout, tile, repeats));
}

void cute_rule_make_tiled_copy_src(Call *call) { return_matching_copy(call, "src"); }
void cute_rule_make_tiled_copy_dst(Call *call) { return_matching_copy(call, "dst"); }

const Value *cute_tensor_partition(Call *call, const Value *tensor, Tile tile, Layout thread_values,
                                   const Value *thread, bool any_thread) {
  Algebra *g = call->g;
  Layout tiles = cute_tensor_tiles(call, tensor, tile);
  Layout inside =
      cute_layout_composition(g, cute_layout_mode(g, tiles, 0), cute_tile_of_layout(thread_values));
  Layout threads = cute_layout_mode(g, inside, 0);
  const Tuple *offset =
      any_thread ? cute_tensor_offset(call, tensor, threads,
                                      cute_tuple_leaf(g, cute_value_int(g, thread, "the thread")))
                 : cute_thread_offset(call, tensor, threads, thread);
  Layout part =
      cute_layout_prepend(g, cute_layout_mode(g, inside, 1), cute_layout_mode(g, tiles, 1));
  return cute_tensor_view(call, tensor, part, offset);
}

static void return_partition(Call *call, const char *side) {
  Algebra *g = call->g;
  const Value *copy = call->operands[0];
  Tile tile = cute_tile_of_value(g, tile_of(g, copy, side));
  Layout layout = cute_record_thread_values(g, copy, side);
  cute_call_return(call, cute_tensor_partition(call, call->operands[1], tile, layout,
                                               call->operands[2], cute_option_flag(call, 3)));
}

void cute_rule_partition_src(Call *call) { return_partition(call, "src"); }
void cute_rule_partition_dst(Call *call) { return_partition(call, "dst"); }

void cute_rule_partition(Call *call) {
  Algebra *g = call->g;
  if (!cute_type_equal(cute_record_field(g, call->operands[0], "src", KIND_LAYOUT),
                       cute_record_field(g, call->operands[0], "dst", KIND_LAYOUT)))
    cute_fail(g, "this copy shares its source and its destination differently: use partition_src "
                 "or partition_dst");
  return_partition(call, "src");
}

// Along each mode of the tile, how many groups of `values` a thread has.
static const Tuple *repeats_of_part(Algebra *g, const Value *copy, Int values) {
  const Value *atom = cute_value_field(copy, "atom");
  bool stores = atom && atom->kind != KIND_NONE && cute_copy_atom_stores(g, atom);
  Layout all = cute_layout_mode(g, cute_record_thread_values(g, copy, stores ? "src" : "dst"), 1);
  Layout groups = cute_layout_divide(
      g, all, cute_tile_of_layout(cute_layout_leaf(g, values, cute_int(1))), GROUP_LOGICAL);
  Layout rest = cute_layout_mode(g, groups, 1);
  const Tuple *extents = cute_tuple_leaves(g, rest.shape);
  const Tuple *strides = cute_tuple_leaves(g, rest.stride);
  const Tuple *tile = cute_record_field(g, copy, "tile", KIND_SHAPE)->tuple;
  const Tuple **counts = CUTE_NEW(g->arena, const Tuple *, tile->count);
  for (int64_t mode = 0, begin = 1; mode < tile->count; mode++) {
    int64_t end = begin * tile->modes[mode]->leaf.value, count = 1;
    for (int i = 0; i < extents->count; i++)
      if (strides->modes[i]->leaf.value >= begin && strides->modes[i]->leaf.value < end)
        count *= extents->modes[i]->leaf.value;
    counts[mode] = cute_tuple_leaf(g, cute_int(count));
    begin = end;
  }
  return cute_tuple_list(g, tile->count, counts);
}

// A copy that was given an MMA's own layout has values of (one atom's, (repeats down, across)).
static const Tuple *repeats_of_layout(Algebra *g, const Value *copy, int64_t atom_values) {
  const Tuple *values = cute_layout_mode(g, cute_record_thread_values(g, copy, "dst"), 1).shape;
  bool has_repeats = cute_tuple_rank(values) == 2 && cute_tuple_rank(values->modes[1]) == 2 &&
                     cute_int_is(cute_tuple_product(g, values->modes[0]), atom_values);
  return has_repeats ? cute_tuple_mode_sizes(g, values->modes[1]) : no_repeats(g);
}

void cute_rule_retile(Call *call) {
  Algebra *g = call->g;
  const Value *fragment = call->operands[1];
  const Tuple *repeats = cute_record_field(g, call->operands[0], "repeats", KIND_SHAPE)->tuple;
  int rank = cute_layout_rank(fragment->layout);
  cute_tensor_static_size(g, fragment, "the fragment");
  int64_t given = mode_size(g, fragment->layout, 0);
  int64_t wanted = mode_size(g, cute_record_thread_values(g, call->operands[0], "src"), 1);
  if (!g->error && !repeats->count && given < wanted && rank > 2)
    repeats = repeats_of_layout(g, call->operands[0], given);
  if (!g->error && repeats->count && given * cute_tuple_product(g, repeats).value < wanted &&
      wanted % given == 0)
    repeats = repeats_of_part(g, call->operands[0], cute_int(given));
  if (repeats->count >= rank)
    cute_fail(g, "needs a fragment of (values, tiles, tiles), but got %s",
              cute_layout_text(g, fragment->layout));
  Layout *modes = CUTE_NEW(g->arena, Layout, rank);
  for (int i = 0; i < rank; i++)
    modes[i] = cute_layout_mode(g, fragment->layout, i);
  for (int i = 1; i <= repeats->count && !g->error; i++) {
    Int count = repeats->modes[i - 1]->leaf;
    if (cute_int_is(count, 1))
      continue;
    Int tiles = cute_layout_size(g, modes[i]);
    cute_require(g, cute_int_is_multiple(g, tiles, count),
                 "the copy moves {} MMA tiles at once along mode {}, but the fragment has {}",
                 count, cute_int(i), tiles);
    Layout split = cute_layout_divide(
        g, modes[i], cute_tile_of_layout(cute_layout_leaf(g, count, cute_int(1))), GROUP_LOGICAL);
    modes[0] = cute_layout_pair(g, modes[0], cute_layout_mode(g, split, 0));
    modes[i] = cute_layout_mode(g, split, 1);
  }
  cute_call_return(call, cute_tensor_view(call, fragment, cute_layout_list(g, rank, modes), NULL));
}
