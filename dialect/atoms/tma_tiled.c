// Finds the tensor map for the tiles of a tensor, as CuTe does.
//
// It walks through the tile in the order of shared memory. Each leaf of the tensor that the walk
// enters at its start becomes a dimension of the tensor map, and of its box. The other leaves
// follow with a box of 1. A leaf's "step" is then what it adds to TMA's coordinates, such as 1@2.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "layout/modes.h"

#include <inttypes.h>

// A dimension of the box. It counts the tensor's elements.
typedef struct BoxSide {
  int64_t extent;
  int last; // the slowest of its leaves
} BoxSide;

typedef struct Tiling {
  Algebra *g;
  Modes leaves, axes; // the tensor's, and those of its identity layout
  const Tuple **steps;
  int rank;
  BoxSide box[TMA_MODES];
  int64_t line; // the elements in a line of the swizzle, or 0
  int64_t longest_first;
  bool is_folded;
} Tiling;

static int leaf_at(const Tiling *t, Axis axis) {
  for (int i = 0; i < t->axes.count; i++)
    if (cute_axis_equal(t->axes.items[i].axis, axis))
      return i;
  cute_fail(t->g, "the tile steps along something that is no leaf of the tensor");
  return 0;
}

static const Tuple *step_along(Algebra *g, Int scale, int dimension) {
  return cute_tuple_basis(g, scale, 1, &dimension);
}

// Whether `next` goes on in memory where the box has covered all of the last dimension.
static bool continues_box(const Tiling *t, Mode next) {
  BoxSide side = t->box[t->rank - 1];
  Mode last = t->leaves.items[side.last];
  return cute_int_is_static(last.extent) && cute_int_is_static(last.stride) &&
         last.extent.value * t->steps[side.last]->leaf.value == side.extent &&
         cute_int_is(next.stride, cute_int_mul(t->g, last.extent, last.stride).value);
}

// The box grows along `walk`, for at most `most` dimensions.
static void grow_box(Tiling *t, Modes walk, int most) {
  for (int i = 0; i < walk.count && cute_int_is(walk.items[i].stride, 1); i++) {
    int leaf = leaf_at(t, walk.items[i].axis);
    int64_t wanted = walk.items[i].extent.value, longest = TMA_LONGEST;
    if (t->steps[leaf] || t->g->error)
      return;
    if (t->rank && continues_box(t, t->leaves.items[leaf]) &&
        t->box[t->rank - 1].extent * wanted <= (t->rank == 1 ? t->longest_first : longest)) {
      BoxSide *side = &t->box[t->rank - 1];
      t->steps[leaf] = step_along(t->g, cute_int(side->extent), t->rank - 1);
      *side = (BoxSide){side->extent * wanted, leaf};
      continue;
    }
    if (t->rank == most)
      return;
    longest = t->rank ? longest : t->longest_first;
    int64_t extent = wanted < longest ? wanted : longest;
    while (wanted % extent)
      extent--;
    t->steps[leaf] = step_along(t->g, cute_int(1), t->rank);
    t->box[t->rank++] = (BoxSide){extent, leaf};
    if (extent < wanted)
      return;
  }
}

// A leaf that never moves needs no dimension, unless the tile reaches past its one element.
static bool is_left_over(const Tiling *t, Modes walk, int leaf) {
  Mode mode = t->leaves.items[leaf];
  bool is_walked = false;
  for (int i = 0; i < walk.count; i++)
    is_walked |= cute_axis_equal(walk.items[i].axis, t->axes.items[leaf].axis);
  return !t->steps[leaf] && !cute_int_is(mode.stride, 0) &&
         (is_walked || !cute_int_is(mode.extent, 1));
}

static int count_left_over(const Tiling *t, Modes walk) {
  int count = 0;
  for (int leaf = 0; leaf < t->leaves.count; leaf++)
    count += is_left_over(t, walk, leaf);
  return count;
}

// Gives every leaf its step. `unit` is the elements in 16 bytes.
static void find_steps(Tiling *t, Modes walk, int64_t unit) {
  Algebra *g = t->g;
  t->steps = CUTE_NEW(g->arena, const Tuple *, t->leaves.count);
  grow_box(t, walk, TMA_MODES);
  if (t->rank == TMA_MODES && count_left_over(t, walk)) {
    t->steps = CUTE_NEW(g->arena, const Tuple *, t->leaves.count);
    t->rank = 0;
    grow_box(t, walk, TMA_MODES - 1);
  }
  if (!t->rank)
    cute_fail(g, "the first elements of the tile in shared memory are no neighbours in the tensor");
  t->is_folded = t->rank + count_left_over(t, walk) > TMA_MODES;
  for (int leaf = 0; leaf < t->leaves.count; leaf++) {
    Mode mode = t->leaves.items[leaf];
    if (!is_left_over(t, walk, leaf)) {
      t->steps[leaf] = t->steps[leaf] ? t->steps[leaf] : cute_tuple_leaf(g, cute_int(0));
    } else if (t->is_folded && t->rank >= TMA_MODES - 1) {
      t->steps[leaf] = step_along(g, cute_int_div(g, mode.stride, cute_int(unit)), TMA_MODES - 1);
      t->rank = TMA_MODES;
      t->box[TMA_MODES - 1] = (BoxSide){1, leaf};
    } else {
      t->steps[leaf] = step_along(g, cute_int(1), t->rank);
      t->box[t->rank++] = (BoxSide){1, leaf};
    }
  }
}

// The stride of a dimension: that of its leaf whose step is 1, or else 16 bytes.
static MapDimension start_dimension(Modes leaves, const Tuple *steps, int index, int64_t unit) {
  for (int i = 0; i < leaves.count; i++) {
    const Tuple *step = steps->modes[i];
    if (step->basis_depth && step->basis[0] == index && cute_int_is(step->leaf, 1))
      return (MapDimension){cute_int(1), leaves.items[i].stride, .mode = i};
  }
  return (MapDimension){cute_int(1), cute_int(unit), .mode = leaves.count - 1};
}

TensorMapPlan cute_tma_plan(Call *call, const Value *tensor, const Tuple *steps) {
  Algebra *g = call->g;
  TensorMapPlan plan = {.pointer = tensor->inner, .is_empty = cute_tma_is_empty(g, tensor)};
  Modes leaves = cute_modes_of(g, cute_tensor_wide_layout(call, tensor));
  steps = cute_tuple_leaves(g, steps);
  for (int i = 0; i < TMA_MODES; i++)
    plan.dimensions[i] = start_dimension(leaves, steps, i,
                                         8 * TMA_UNIT / cute_elements[tensor->inner->element].bits);
  for (int i = 0; i < leaves.count && !g->error; i++) {
    const Tuple *step = steps->modes[i];
    Mode leaf = leaves.items[i];
    int index = step->basis_depth ? step->basis[0] : 0;
    if (index >= TMA_MODES) {
      cute_fail(g, "a tensor map has no dimension %d", index);
      break;
    }
    MapDimension *dimension = &plan.dimensions[index];
    plan.rank = index < plan.rank ? plan.rank : index + 1;
    Int extent =
        cute_int_is_static(leaf.extent) ? leaf.extent : cute_int_dynamic(g, leaf.extent, 64);
    Int last = cute_int_sub(g, extent, cute_int(1));
    dimension->extent = cute_int_add(g, dimension->extent, cute_int_mul(g, last, step->leaf));
    if (cute_int_is(step->leaf, 1) && dimension->mode == i)
      continue;
    Int stride = cute_int_mul(g, step->leaf, dimension->stride);
    Int unused = cute_bool_or(g, cute_int_compare(g, INT_EQ, last, cute_int(0)), plan.is_empty);
    Int fits = cute_bool_and(g, cute_int_compare(g, INT_EQ, stride, leaf.stride),
                             cute_int_compare(g, INT_LE, cute_int(0), stride));
    cute_require(g, cute_bool_or(g, unused, fits),
                 "the tensor map cannot give mode {} the stride {}", cute_int(i), leaf.stride);
  }
  // The runtime knows an empty tensor by an extent of 0.
  Int *outermost = &plan.dimensions[plan.rank ? plan.rank - 1 : 0].extent;
  *outermost = cute_int_select(g, plan.is_empty, cute_int(0), *outermost);
  return plan;
}

// The coordinates in the tensor of each element of the tile.
static Layout tile_coordinates(Algebra *g, Layout identity, const Value *tiler) {
  if (tiler->kind == KIND_LAYOUT && tiler->layout.stride->has_basis)
    return tiler->layout;
  Tile tile = tiler->kind == KIND_TILE     ? tiler->tile
              : tiler->kind == KIND_LAYOUT ? cute_tile_of_layout(tiler->layout)
                                           : cute_tile_of_shape(g, tiler->tuple);
  if (tile.kind != TILE_LIST)
    return cute_layout_composition(g, identity, tile);
  if (identity.shape->kind != TUPLE_LIST)
    identity = cute_layout_list(g, 1, &identity);
  Layout composed = cute_layout_composition(g, identity, tile);
  return cute_layout_mode(g, cute_layout_group(g, composed, 0, tile.count), 0);
}

// Leaves out the last modes of `layout`, such as its stages, until it has the size of the tile.
static Layout one_stage(Algebra *g, Layout layout, Layout tile) {
  Int size = cute_layout_size(g, tile);
  if (!cute_layout_is_static(layout) || !cute_layout_is_static(tile))
    cute_fail(g, "TMA needs a static tile, but its layout is %s and it covers %s",
              cute_layout_text(g, layout), cute_layout_text(g, tile));
  for (int rank = cute_layout_rank(layout); rank > 0 && !g->error; rank--) {
    Layout stage = cute_layout_mode(g, cute_layout_group(g, layout, 0, rank), 0);
    if (cute_int_is(cute_layout_size(g, stage), size.value))
      return stage;
  }
  cute_fail(g, "the tile has %" PRId64 " elements, which the shared-memory layout %s does not fit",
            size.value, cute_layout_text(g, layout));
  return layout;
}

// A swizzle of the hardware is known by its shape, whether it counts bytes or elements.
static Swizzle swizzle_of(Algebra *g, const Value *layout, Element element) {
  if (layout->kind != KIND_COMPOSED_LAYOUT)
    return (Swizzle){0};
  Swizzle swizzle = layout->inner->swizzle;
  if (cute_swizzle_mode(swizzle) < 0)
    swizzle.base += __builtin_ctz((unsigned)cute_elements[element].bits) - 3;
  if (layout->inner->kind != KIND_SWIZZLE || !cute_int_is(layout->tuple->leaf, 0) ||
      cute_swizzle_mode(swizzle) < 0)
    cute_fail(g, "TMA swizzles bytes by " HARDWARE_SWIZZLES ", but the layout is %s",
              cute_literal_text(g, layout));
  return swizzle.bits && !g->error ? swizzle : (Swizzle){0};
}

// Each block of a multicast moves a slice of the box, cut across its slowest dimensions.
static void cut_box(Tiling *t, int64_t blocks) {
  int64_t left = blocks;
  for (int i = t->rank - 1; i >= 0; i--) {
    int64_t parts = cute_gcd(left, t->box[i].extent);
    t->box[i].extent /= parts;
    left /= parts;
    if (t->box[i].extent > 1)
      break;
  }
  if (left > 1)
    cute_fail(t->g, "the tile's box cannot be cut into %" PRId64 " slices for a multicast", blocks);
}

// From the index in a box to TMA's coordinates.
static Layout box_layout(const Tiling *t) {
  Layout sides[TMA_MODES];
  for (int i = 0; i < t->rank; i++)
    sides[i] = (Layout){cute_tuple_leaf(t->g, cute_int(t->box[i].extent)),
                        step_along(t->g, cute_int(1), i)};
  return cute_layout_list(t->g, t->rank, sides);
}

static void check_box(const Tiling *t, int bits, Layout stage) {
  Algebra *g = t->g;
  int64_t first = t->box[0].extent, bytes = cute_layout_size(g, box_layout(t)).value * bits / 8;
  if (first * bits % (INT64_C(8) * TMA_UNIT) || (t->line && first != t->line))
    cute_fail(g, "TMA needs lines of %s%" PRId64 " bytes in shared memory, but those of %s have %g",
              t->line ? "" : "a multiple of ", t->line ? t->line * bits / 8 : TMA_UNIT,
              cute_layout_text(g, stage), (double)(first * bits) / 8);
  if (bytes % TMA_TILE_ALIGNMENT && bytes < cute_layout_cosize(g, stage).value * bits / 8)
    cute_fail(g, "TMA must cut %s into boxes of %" PRId64 " bytes, but each has to start on %d",
              cute_layout_text(g, stage), bytes, TMA_TILE_ALIGNMENT);
}

static Element moved_element(Algebra *g, Element element, const Value *given) {
  Element moved = given ? given->element : element;
  if (given && cute_elements[element].bits == 4 && cute_elements[moved].bits == 8)
    cute_fail(g, "TMA cannot unpack %s to bytes; it moves them packed by default",
              cute_elements[element].name);
  return cute_elements[moved].bits < 8 ? ELEMENT_U8 : moved;
}

TiledMap cute_tma_tile(Call *call, int first) {
  enum { MOST_BLOCKS = 16 };
  Algebra *g = call->g;
  const Value *tensor = call->operands[first], *layout = call->operands[first + 1];
  cute_require_target(call, "sm_90", "TMA");
  Element element = cute_value_pointer(g, tensor)->element;
  Element moved = moved_element(g, element, cute_call_optional(call, first + 4));
  int bits = cute_elements[element].bits;
  const Value *multicast = cute_call_optional(call, first + 3);
  int64_t blocks = multicast ? cute_value_static_int(g, multicast, "the number of blocks") : 1;
  if (blocks < 1 || blocks > MOST_BLOCKS)
    cute_fail(g, "a multicast has 1 to %d blocks, not %" PRId64, MOST_BLOCKS, blocks);
  Swizzle swizzle = swizzle_of(g, layout, element);
  Layout identity = cute_layout_identity(g, tensor->layout.shape);
  Layout tile = tile_coordinates(g, identity, call->operands[first + 2]);
  Layout stage = one_stage(g, layout->layout, tile);
  Layout places = cute_layout_right_inverse(g, stage);
  if (!g->error && cute_layout_size(g, places).value * bits / 8 > TMA_MOST_BYTES)
    cute_fail(g, "TMA needs a tile that fits shared memory, but got %s",
              cute_layout_text(g, stage));
  Layout walk =
      cute_layout_coalesce(g, cute_layout_composition(g, tile, cute_tile_of_layout(places)));
  if (g->error)
    return (TiledMap){0};

  Tiling t = {g, cute_modes_of(g, tensor->layout), cute_modes_of(g, identity),
              .line = swizzle.bits ? 8 * cute_swizzle_line(cute_swizzle_mode(swizzle)) / bits : 0};
  t.longest_first = t.line ? t.line : TMA_LONGEST * cute_elements[moved].bits / bits;
  find_steps(&t, cute_modes_of(g, walk), 8 * TMA_UNIT / bits);
  cut_box(&t, blocks);
  if (g->error)
    return (TiledMap){0};
  check_box(&t, bits, stage);
  const Tuple *steps =
      cute_tuple_unflatten(g, cute_tuple_list(g, t.leaves.count, t.steps), tensor->layout.shape);
  TensorMapPlan plan = cute_tma_plan(call, tensor, steps);
  plan.element = moved;
  cute_tma_plan_rounding(g, &plan, cute_call_optional(call, first + 5));
  plan.swizzle_mode = cute_swizzle_mode(swizzle);
  for (int i = 0; i < t.rank; i++)
    plan.dimensions[i].box = t.box[i].extent;
  int64_t bytes = cute_layout_size(g, places).value * bits / 8;
  return (TiledMap){plan, steps, box_layout(&t), swizzle, blocks, bytes, t.is_folded};
}
