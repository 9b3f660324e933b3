// Makes a TMA atom in host code: finds the box that a shared-memory layout allows, and encodes the
// tensor map.
#include "dialect/atoms/descriptor.h"
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

// A leaf of the shared-memory layout: `extent` steps of `step` along a mode of the tile.
typedef struct BoxLeaf {
  int mode;
  int64_t extent, step, stride;
} BoxLeaf;

// The leaves by their strides, which must leave no gap.
static int sorted_pieces(Algebra *g, Layout layout, BoxLeaf **sorted) {
  BoxLeaf *pieces = NULL;
  int count = 0;
  for (int mode = 0; mode < cute_layout_rank(layout); mode++) {
    Layout flat = cute_layout_coalesce(g, cute_layout_mode(g, layout, mode));
    int64_t step = 1;
    for (int i = 0; i < cute_layout_rank(flat) && !g->error; i++) {
      Layout leaf = cute_layout_mode(g, flat, i);
      BoxLeaf piece = {mode, leaf.shape->leaf.value, step, leaf.stride->leaf.value};
      step *= piece.extent;
      if (piece.extent == 1)
        continue;
      CUTE_PUSH(g->arena, pieces, count, piece);
      for (int j = count - 1; j > 0 && pieces[j - 1].stride > piece.stride; j--) {
        pieces[j] = pieces[j - 1];
        pieces[j - 1] = piece;
      }
    }
  }
  int64_t dense = 1;
  for (int i = 0; i < count; dense *= pieces[i++].extent)
    if (pieces[i].stride != dense)
      cute_fail(g, "TMA fills shared memory without gaps, but the layout %s has some",
                cute_layout_text(g, layout));
  if (!count)
    cute_fail(g, "TMA moves at least 16 bytes, but the tile has one element");
  *sorted = pieces;
  return g->error ? 0 : count;
}

Box cute_tma_box(Algebra *g, const Value *tile, int rank) {
  Box box = {.rank = rank, .size = 1};
  int bytes = cute_elements[tile->inner->element].bits / 8;
  box.swizzle_mode = cute_hardware_swizzle(g, tile->inner, "the tile");
  if (rank > TMA_MODES || cute_layout_rank(tile->layout) > rank)
    cute_fail(g, "TMA takes tensors of up to %d modes and tiles of no more, but got %d and %d",
              TMA_MODES, rank, cute_layout_rank(tile->layout));
  if (!bytes)
    cute_fail(g, "TMA moves whole bytes: recast %s to ui8",
              cute_elements[tile->inner->element].name);
  if (!cute_layout_is_static(tile->layout) ||
      cute_layout_size(g, tile->layout).value > TMA_MOST_BYTES)
    cute_fail(g, "TMA needs a static tile that fits shared memory, but got %s",
              cute_layout_text(g, tile->layout));
  BoxLeaf *pieces = NULL;
  int count = g->error ? 0 : sorted_pieces(g, tile->layout, &pieces);
  int line = box.swizzle_mode ? cute_swizzle_line(box.swizzle_mode) : 0;
  int used = 0;
  bool in_box[TMA_MODES] = {0};
  // The box grows for as long as shared memory follows the order of its dimensions.
  for (int i = 0; i < count && pieces[i].step == 1; i++) {
    int64_t most = i == 0 && line ? line / bytes : TMA_LONGEST;
    int64_t extent = pieces[i].extent < most ? pieces[i].extent : most;
    while (pieces[i].extent % extent)
      extent--;
    in_box[pieces[i].mode] = true;
    box.modes[used] = pieces[i].mode;
    box.extents[used++] = extent;
    box.size *= extent;
    if (extent < pieces[i].extent)
      break;
  }
  for (int mode = rank - 1; mode >= 0 && !g->error; mode--)
    if (!in_box[mode]) {
      box.modes[used] = mode;
      box.extents[used++] = 1;
    }
  int64_t first = box.extents[0] * bytes;
  if (first % 16 || (line && first != line))
    cute_fail(g, "TMA needs lines of %s%d bytes in shared memory, but those of %s have %" PRId64,
              line ? "" : "a multiple of ", line ? line : 16, cute_layout_text(g, tile->layout),
              first);
  box.alignment = line ? (int)cute_swizzle_period(tile->inner->swizzle) : 128;
  if (!g->error && box.size < cute_layout_size(g, tile->layout).value &&
      box.size * bytes % box.alignment)
    cute_fail(g, "TMA must cut %s into boxes of %" PRId64 " bytes, but each has to start on %d",
              cute_layout_text(g, tile->layout), box.size * bytes, box.alignment);
  return box;
}

static TensorMapPlan plan_of(Call *call, const Value *tensor, Box box) {
  Algebra *g = call->g;
  TensorMapPlan plan = {.pointer = tensor->inner,
                        .element = tensor->inner->element,
                        .rank = box.rank,
                        .swizzle_mode = box.swizzle_mode,
                        .is_empty = cute_tma_is_empty(g, tensor)};
  for (int i = 0; i < box.rank; i++) {
    Layout leaf = cute_layout_mode(g, cute_tensor_wide_layout(call, tensor), box.modes[i]);
    plan.dimensions[i] =
        (MapDimension){leaf.shape->leaf, leaf.stride->leaf, box.extents[i], box.modes[i]};
  }
  return plan;
}

// The tile in shared memory, as a tensor's type.
static const Value *shared_tile(Call *call, Element element, const Value *layout,
                                const Value *shape) {
  Algebra *g = call->g;
  Value pointer = {
      .kind = KIND_POINTER, .element = element, .space = SPACE_SMEM, .alignment = LIMIT_ALIGNMENT};
  Call types = {.g = g};
  if (cute_value_slot_count(layout)) {
    cute_fail(g, "the shared-memory layout must be static, but is %s", cute_type_text(g, layout));
    return NULL;
  }
  const Value *tile = cute_tensor_over(&types, cute_value(g, pointer), layout);
  if (!shape || g->error)
    return tile;
  Layout tiles = cute_tensor_tiles(&types, tile, cute_tile_of_shape(g, shape->tuple));
  return cute_tensor_make(g, tile->inner, cute_layout_mode(g, tiles, 0));
}

void cute_rule_make_tma_atom(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  const Value *pointer = cute_value_pointer(g, tensor);
  cute_require_target(call, "sm_90", "TMA");
  if (pointer->space > SPACE_GMEM || pointer->swizzle.bits ||
      cute_tuple_depth(tensor->layout.shape) > 1)
    cute_fail(g, "TMA needs a tensor in gmem whose modes are not nested, but got %s",
              cute_type_text(g, tensor));
  const Value *tile =
      shared_tile(call, pointer->element, call->operands[1], cute_call_optional(call, 2));
  if (g->error)
    return;
  Box box = cute_tma_box(g, tile, cute_layout_rank(tensor->layout));
  if (g->error)
    return;
  TensorMapPlan plan = plan_of(call, tensor, box);
  const Value *pairs = cute_call_optional(call, 3);
  plan.fetches_pairs = pairs && pairs->truth;
  cute_tma_plan_rounding(g, &plan, cute_call_optional(call, 4));
  Handle map = cute_tma_encode_map(call, &plan);
  int64_t bytes =
      cute_layout_size(g, tile->layout).value * cute_elements[pointer->element].bits / 8;
  const Value *atom = RECORD(
      g, KIND_COPY_ATOM, {"name", cute_value_of_string(g, "tma")},
      {"element", cute_value_of_type(g, pointer->element)},
      {"line", cute_value_of_tuple(g, KIND_INT_TUPLE,
                                   cute_tuple_mode(g, tensor->layout.shape, box.modes[0]))},
      {"rank", cute_value_of_int(g, cute_int(box.rank))},
      {"bytes", cute_value_of_int(g, cute_int(bytes))},
      {"layout", cute_value_of_layout(g, tile->layout)},
      {"swizzle", cute_value(g, (Value){.kind = KIND_SWIZZLE, .swizzle = tile->inner->swizzle})},
      {"map", cute_value(g, (Value){.kind = KIND_TENSOR_MAP, .handle = map})});
  cute_call_return(call, cute_tma_with_floor(call, atom, plan.is_empty));
}
