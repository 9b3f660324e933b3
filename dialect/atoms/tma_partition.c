// Partitions tensors for an atom of cute.make_tiled_tma_atom, and copies those parts.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

// The atom's fields that both need.
typedef struct TiledTma {
  const Value *atom;
  Element element;
  Layout box; // of one block
  int64_t blocks, box_size;
} TiledTma;

static TiledTma tiled_tma(Algebra *g, const Value *atom) {
  cute_require_tiled_tma(g, atom);
  TiledTma tma = {.atom = atom,
                  .element = cute_record_field(g, atom, "element", KIND_TYPE)->element};
  tma.box = cute_record_field(g, atom, "box", KIND_LAYOUT)->layout;
  tma.blocks = cute_record_int(g, atom, "blocks");
  tma.box_size = cute_layout_size(g, tma.box).value;
  if (cute_layout_rank(tma.box) > TMA_MODES || tma.box_size > INT64_C(2) * TMA_MOST_BYTES)
    cute_fail(g, "TMA has no box like %s", cute_layout_text(g, tma.box));
  return tma;
}

static Tile first_elements(Algebra *g, int64_t count) {
  return cute_tile_of_layout(cute_layout_leaf(g, cute_int(count), cute_int(1)));
}

// ---- Partitions

// The first mode becomes (in a box, which box), by `order`, and starts at index `start` of a box.
static const Value *partition(Call *call, const Value *tensor, Layout order, Int start) {
  Algebra *g = call->g;
  Layout whole = tensor->layout;
  Layout *modes = CUTE_NEW(g->arena, Layout, cute_layout_rank(whole));
  for (int i = 0; i < cute_layout_rank(whole); i++)
    modes[i] = cute_layout_mode(g, whole, i);
  const Tuple *one = cute_tuple_leaf(g, cute_int(1));
  modes[0] = cute_layout_composition(g, modes[0], cute_tile_of_layout(order));
  modes[0] = cute_layout_coalesce_modes(g, modes[0], cute_tuple_pair(g, one, one));
  const Tuple *offset =
      cute_tensor_offset(call, tensor, cute_layout_mode(g, modes[0], 0), cute_tuple_leaf(g, start));
  return cute_tensor_view(call, tensor, cute_layout_list(g, cute_layout_rank(whole), modes),
                          offset);
}

void cute_rule_tma_partition(Call *call) {
  Algebra *g = call->g;
  TiledTma tma = tiled_tma(g, call->operands[0]);
  const Value *shared = call->operands[1], *global = call->operands[2];
  const Value *block = cute_call_optional(call, 3), *blocks = cute_call_optional(call, 4);
  Layout tile = cute_layout_mode(g, shared->layout, 0);
  Int size = cute_layout_size(g, tile),
      other = cute_layout_size(g, cute_layout_mode(g, global->layout, 0));
  if (!cute_layout_is_static(tile) || !cute_int_is(other, size.value))
    cute_fail(g, "the first mode of each tensor must be the static tile, but they are %s and %s",
              cute_layout_text(g, shared->layout), cute_layout_text(g, global->layout));
  Layout slices = blocks ? blocks->layout : cute_layout_leaf(g, cute_int(tma.blocks), cute_int(1));
  if (!cute_int_is(cute_layout_cosize(g, slices), tma.blocks))
    cute_fail(g, "the atom's multicast has %" PRId64 " blocks, but their layout is %s", tma.blocks,
              cute_layout_text(g, slices));
  else if (!block && tma.blocks > 1)
    cute_fail(g, "the atom's multicast has %" PRId64 " blocks, so `block` must say which this is",
              tma.blocks);
  if (!g->error && size.value % (tma.box_size * tma.blocks))
    cute_fail(g, "the atom moves %" PRId64 " elements at once, which do not divide the tile %s",
              tma.box_size * tma.blocks, cute_layout_text(g, tile));
  if (g->error)
    return;
  Int slice = cute_int(0);
  if (block && tma.blocks > 1) {
    cute_require_inside(g, block->tuple, slices.shape);
    slice = cute_layout_eval(g, slices, block->tuple)->leaf;
  }
  Int start = cute_int_mul(g, slice, cute_int(tma.box_size));
  Layout order = cute_layout_right_inverse(g, tile);
  order = cute_layout_pair(g, order, cute_layout_complement(g, order, cute_tuple_leaf(g, size)));
  order = cute_layout_divide(g, order, first_elements(g, tma.box_size * tma.blocks), GROUP_LOGICAL);
  cute_call_return(call, partition(call, shared, order, start));
  cute_call_return(call, partition(call, global, order, start));
}

void cute_rule_multicast_mask(Call *call) {
  enum { MOST_BLOCKS = 16 };
  Algebra *g = call->g;
  Layout cluster = call->operands[0]->layout;
  const Tuple *coord = call->operands[1]->tuple;
  if (!cute_layout_is_static(cluster) || cluster.stride->has_basis ||
      cute_layout_size(g, cluster).value > MOST_BLOCKS ||
      cute_layout_cosize(g, cluster).value > MOST_BLOCKS)
    cute_fail(g, "needs a static layout of at most %d blocks, but got %s", MOST_BLOCKS,
              cute_layout_text(g, cluster));
  Layout others = cute_layout_slice(g, cluster, coord);
  cute_require_inside(g, coord, cluster.shape);
  Int mask = cute_int(0);
  for (int64_t i = 0; !g->error && i < cute_layout_size(g, others).value; i++) {
    Int rank = cute_layout_eval(g, others, cute_tuple_leaf(g, cute_int(i)))->leaf;
    mask = cute_int_bitwise(g, INT_OR, mask, cute_int_bitwise(g, INT_SHL, cute_int(1), rank));
  }
  mask = cute_int_bitwise(g, INT_SHL, mask, cute_layout_eval(g, cluster, coord)->leaf);
  cute_call_return(call, cute_value_of_int(g, mask));
}

// ---- Copies

// Fails unless the tensor's first elements lie as `box` says. `name` is the operand's.
static void require_box(Algebra *g, const TiledTma *tma, const Value *tensor, Layout box,
                        const char *name) {
  int64_t step = tma->box_size * tma->blocks;
  if (!cute_tuple_is_static(tensor->layout.shape) ||
      cute_layout_size(g, tensor->layout).value % step ||
      cute_layout_size(g, tensor->layout).value / step > LIMIT_UNROLLED)
    cute_fail(g, "the %s must be a static number of boxes of %" PRId64 " elements, but is %s", name,
              step, cute_layout_text(g, tensor->layout));
  if (g->error)
    return;
  Layout first = cute_layout_composition(g, tensor->layout, first_elements(g, tma->box_size));
  g->error = NULL; // what cannot be composed is no box either
  if (!cute_type_equal(cute_value_of_layout(g, cute_layout_coalesce(g, first)),
                       cute_value_of_layout(g, cute_layout_coalesce(g, box))))
    cute_fail(g, "the %s must start with the atom's box %s, as tma_partition gives it, but is %s",
              name, cute_layout_text(g, box), cute_layout_text(g, tensor->layout));
}

// The tile, with the swizzle that the hardware gives its addresses taken away.
static const Value *shared_side(Call *call, const TiledTma *tma, const Value *tile) {
  Algebra *g = call->g;
  const Value *pointer = cute_value_pointer(g, tile);
  const Value *swizzle = cute_record_field(g, tma->atom, "swizzle", KIND_SWIZZLE);
  Swizzle own = pointer->swizzle, wanted = swizzle->swizzle;
  if (pointer->space != SPACE_SMEM ||
      cute_elements[pointer->element].bits != cute_elements[tma->element].bits ||
      own.bits != wanted.bits ||
      (own.bits && (own.base != wanted.base || own.shift != wanted.shift)))
    cute_fail(g, "the atom was made for %s in smem with bytes swizzled by %s, but the tile is %s",
              cute_elements[tma->element].name, cute_literal_text(g, swizzle),
              cute_type_text(g, tile));
  require_box(g, tma, tile, first_elements(g, tma->box_size).layout, "tile");
  if (g->error)
    return tile;
  if (pointer->tuple) {
    Value origin = *cute_pointer_origin(call, pointer);
    origin.alignment = 1;
    Int address = cute_pointer_address(call, &origin), period = cute_int(cute_swizzle_period(own));
    cute_require(g, cute_int_is_multiple(g, address, period),
                 "TMA swizzles addresses, so the tile's layout must start on {} bytes, not at {}",
                 period, address);
  }
  return cute_tensor_make(g, cute_pointer_unswizzled(call, pointer), tile->layout);
}

static void box_corner(Call *call, const TiledTma *tma, const Value *global, Int index,
                       Int *corner) {
  Algebra *g = call->g;
  const Tuple *offset = cute_tensor_offset(call, global, global->layout, cute_tuple_leaf(g, index));
  const Tuple *coord = cute_tuple_add(g, global->inner->tuple, offset);
  if (cute_tuple_rank(coord) != cute_layout_rank(tma->box) || cute_tuple_depth(coord) > 1)
    cute_fail(g, "the tensor map has %d dimensions, but the coordinates are %s",
              cute_layout_rank(tma->box), cute_tuple_text(g, coord));
  for (int i = 0; i < cute_layout_rank(tma->box); i++)
    corner[i] = g->error ? cute_int(0) : cute_tuple_mode(g, coord, i)->leaf;
  cute_require(
      g,
      cute_int_is_multiple(g, corner[0], cute_int(8 * TMA_UNIT / cute_elements[tma->element].bits)),
      "a TMA box must start on 16 bytes, but starts at element {} of its line", corner[0]);
}

static void require_storable(Algebra *g, const TiledTma *tma, const Int *corner, bool own_map) {
  Int end = cute_int_add(g, corner[0], cute_tuple_mode(g, tma->box.shape, 0)->leaf);
  if (own_map)
    cute_tma_require_whole_units(g, tma->atom, "the contiguous mode", corner[0], end);
  for (int i = 0; i < cute_layout_rank(tma->box); i++)
    cute_require(g, cute_int_compare(g, INT_LE, cute_int(0), corner[i]),
                 "a TMA store cannot start at the negative coordinate {}", corner[i]);
}

// `shared` is NULL for a prefetch. The operands `map` and `cache` are the call's last.
static void write_boxes(Call *call, const TiledTma *tma, TmaTransfer transfer, const Value *shared,
                        const Value *global) {
  Algebra *g = call->g;
  int last = call->row->operand_count - 1;
  const Value *map = cute_call_optional(call, last - 1);
  if (cute_tensor_has_memory(global))
    cute_fail(g, "TMA takes the coordinates that make_tiled_tma_atom gave, but got %s",
              cute_type_text(g, global));
  require_box(g, tma, global, tma->box, "tensor of coordinates");
  int64_t size = cute_layout_size(g, global->layout).value;
  if (shared && !g->error && cute_layout_size(g, shared->layout).value != size)
    cute_fail(g, "the tile %s and the coordinates %s differ in size",
              cute_layout_text(g, shared->layout), cute_layout_text(g, global->layout));
  transfer.rank = cute_layout_rank(tma->box);
  transfer.map = cute_tma_map_address(call, tma->atom, map);
  transfer.floor = map ? NULL : cute_value_field(tma->atom, "floor");
  transfer.cache = cute_call_optional(call, last);
  Element moved = cute_record_field(g, tma->atom, "moves", KIND_TYPE)->element;
  for (int64_t index = 0; index < size && !g->error; index += tma->box_size * tma->blocks) {
    Int corner[TMA_MODES] = {0};
    box_corner(call, tma, global, cute_int(index), corner);
    const Value *place = NULL;
    if (shared) {
      const Tuple *offset =
          cute_tensor_offset(call, shared, shared->layout, cute_tuple_leaf(g, cute_int(index)));
      place = cute_iterator_add(call, shared->inner, offset);
      Int address = cute_pointer_address(call, place);
      cute_require(g, cute_int_is_multiple(g, address, cute_int(TMA_TILE_ALIGNMENT)),
                   "TMA needs the tile aligned to 128 bytes, but its address is {}", address);
    }
    if (shared && !transfer.barrier)
      require_storable(g, tma, corner, !map);
    corner[0] = cute_tma_recount(g, corner[0], tma->element, moved);
    cute_tma_write_box(call, &transfer, place, corner);
  }
}

void cute_rule_tma_copy(Call *call) {
  Algebra *g = call->g;
  TiledTma tma = tiled_tma(g, call->operands[0]);
  const Value *src = call->operands[1], *dst = call->operands[2];
  bool loads = cute_tensor_has_memory(dst) && dst->inner->space == SPACE_SMEM;
  Element moved = cute_record_field(g, tma.atom, "moves", KIND_TYPE)->element;
  TmaTransfer transfer = {.barrier = cute_call_optional(call, 3),
                          .blocks = cute_call_optional(call, 4),
                          .for_pair = cute_option_flag(call, 6),
                          .variant = cute_tma_reduction(g, cute_call_optional(call, 5), moved)};
  transfer.instruction = loads ? "tma.load" : transfer.variant ? "tma.reduce" : "tma.store";
  if (loads && (!transfer.barrier || transfer.variant))
    cute_fail(g, "a copy into shared memory needs a barrier, and cannot reduce");
  if (!loads && (transfer.barrier || transfer.blocks || transfer.for_pair))
    cute_fail(g, "only a copy into shared memory takes a barrier or a multicast, or is for a pair");
  if (loads && tma.blocks > 1 && !transfer.blocks)
    cute_fail(g, "the atom moves one of %" PRId64 " slices, so it needs the mask of a multicast",
              tma.blocks);
  const Value *shared = shared_side(call, &tma, loads ? dst : src);
  if (!g->error)
    write_boxes(call, &tma, transfer, shared, loads ? src : dst);
}

void cute_rule_tma_prefetch_part(Call *call) {
  TiledTma tma = tiled_tma(call->g, call->operands[0]);
  if (!call->g->error)
    write_boxes(call, &tma, (TmaTransfer){.instruction = "tma.to_l2"}, NULL, call->operands[1]);
}
