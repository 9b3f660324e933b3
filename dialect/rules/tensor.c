// Tensors: making them, taking them apart, and views of their parts.
#include "dialect/rules/tensor.h"

#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>

bool cute_tensor_has_memory(const Value *tensor) { return tensor->inner->kind == KIND_POINTER; }

bool cute_tensor_is_fragment(const Value *value) {
  return value->kind == KIND_TENSOR && cute_tensor_has_memory(value) &&
         value->inner->space == SPACE_RMEM;
}

const Value *cute_tensor_make(Algebra *g, const Value *iterator, Layout layout) {
  if (iterator->kind == KIND_POINTER && layout.stride->has_basis)
    cute_fail(g, "a pointer needs integer strides, but the layout is %s",
              cute_layout_text(g, layout));
  return cute_value(g, (Value){.kind = KIND_TENSOR, .inner = iterator, .layout = layout});
}

static int widest_leaf(Algebra *g, const Tuple *tuple) {
  const Tuple *leaves = cute_tuple_leaves(g, tuple);
  for (int i = 0; i < leaves->count; i++)
    if (cute_int_width(leaves->modes[i]->leaf) == 64)
      return 64;
  return 32;
}

// Shared memory and registers are small. Coordinates are as wide as what they count.
static int offset_width(Algebra *g, const Value *tensor) {
  if (cute_tensor_has_memory(tensor))
    return tensor->inner->space == SPACE_SMEM || tensor->inner->space == SPACE_RMEM ? 32 : 64;
  return widest_leaf(g, cute_tuple_pair(g, tensor->layout.shape, tensor->inner->tuple));
}

Layout cute_tensor_wide_layout(Call *call, const Value *tensor) {
  Algebra *g = call->g;
  Layout layout = tensor->layout;
  if (!layout.stride->dynamic_count || offset_width(g, tensor) == 32)
    return layout;
  const Tuple *leaves = cute_tuple_leaves(g, layout.stride);
  const Tuple **wide = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++) {
    const Tuple *stride = wide[i] = leaves->modes[i];
    if (stride->leaf.width == 32)
      wide[i] = cute_tuple_basis(g, cute_int_dynamic(g, stride->leaf, 64), stride->basis_depth,
                                 stride->basis);
  }
  layout.stride = cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, wide), layout.stride);
  return layout;
}

const Tuple *cute_tensor_offset(Call *call, const Value *tensor, Layout layout,
                                const Tuple *coord) {
  Algebra *g = call->g;
  if (!cute_tuple_weakly_congruent(coord, layout.shape)) {
    cute_fail(g, "the coordinate %s does not fit the shape %s", cute_tuple_text(g, coord),
              cute_tuple_text(g, layout.shape));
    return cute_tuple_leaf(g, cute_int(0));
  }
  return cute_crd2idx_wide(g, coord, layout.shape, layout.stride, offset_width(g, tensor));
}

const Value *cute_tensor_view(Call *call, const Value *tensor, Layout layout, const Tuple *offset) {
  const Value *iterator = offset ? cute_iterator_add(call, tensor->inner, offset) : tensor->inner;
  return cute_tensor_make(call->g, iterator, layout);
}

void cute_require_inside(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->kind == TUPLE_LIST) {
    for (int i = 0; i < coord->count && i < cute_tuple_rank(shape); i++)
      cute_require_inside(g, coord->modes[i], cute_tuple_mode(g, shape, i));
  } else if (coord->kind == TUPLE_INT) {
    Int extent = cute_tuple_product(g, shape);
    Int above = cute_int_compare(g, INT_LE, cute_int(0), coord->leaf);
    Int below = cute_int_compare(g, INT_LT, coord->leaf, extent);
    cute_require(g, cute_bool_and(g, above, below), "the index {} is outside a mode of extent {}",
                 coord->leaf, extent);
  }
}

// Registers have no neighbours to spare, so an index into them is checked even in a mere view.
const Value *cute_tensor_slice(Call *call, const Value *tensor, const Tuple *coord) {
  const Tuple *offset = cute_tensor_offset(call, tensor, tensor->layout, coord);
  if (cute_tensor_is_fragment(tensor))
    cute_require_inside(call->g, coord, tensor->layout.shape);
  return cute_tensor_view(call, tensor, cute_layout_slice(call->g, tensor->layout, coord), offset);
}

// ---- Making and taking apart

// A layout swizzles element offsets, and a pointer byte addresses. They agree if the pointer
// starts a period of the swizzle.
static const Value *swizzled_tensor(Call *call, const Value *iterator, const Value *composed) {
  Algebra *g = call->g;
  Value pointer = *cute_value_pointer(g, iterator);
  if (composed->inner->kind != KIND_SWIZZLE || pointer.swizzle.bits) {
    cute_fail(g, "a tensor's composed layout must be a swizzle, over a pointer that has none");
    return iterator;
  }
  Swizzle swizzle = composed->inner->swizzle;
  swizzle.base += __builtin_ctz((unsigned)cute_elements[pointer.element].bits) - 3;
  int64_t period = cute_swizzle_period(swizzle);
  if (swizzle.bits && swizzle.base < 0)
    cute_fail(g, "a swizzle cannot part two 4-bit elements of one byte");
  else if (swizzle.bits && pointer.alignment < period)
    cute_fail(g, "%s needs a pointer aligned to %" PRId64 " bytes, but it is aligned to %" PRId64,
              cute_literal_text(g, composed->inner), period, pointer.alignment);
  if (swizzle.bits)
    pointer.swizzle = swizzle;
  return cute_tensor_make(g, cute_iterator_add(call, cute_value(g, pointer), composed->tuple),
                          composed->layout);
}

int64_t cute_swizzle_period(Swizzle swizzle) {
  int bits = swizzle.bits + swizzle.base + (swizzle.shift < 0 ? -swizzle.shift : swizzle.shift);
  return INT64_C(1) << (bits < 0 ? 0 : (bits > 62 ? 62 : bits));
}

const Value *cute_tensor_over(Call *call, const Value *iterator, const Value *layout) {
  if (layout->kind == KIND_COMPOSED_LAYOUT)
    return swizzled_tensor(call, iterator, layout);
  if (layout->kind == KIND_SHAPE)
    return cute_tensor_make(call->g, iterator, cute_layout_compact(call->g, layout->tuple));
  return cute_tensor_make(call->g, iterator, layout->layout);
}

void cute_rule_make_tensor(Call *call) {
  const Value *tensor = cute_tensor_over(call, call->operands[0], call->operands[1]);
  cute_require_allocated(call, tensor);
  cute_call_return(call, tensor);
}

void cute_rule_get_iterator(Call *call) { cute_call_return(call, call->operands[0]->inner); }

void cute_rule_get_layout(Call *call) {
  Value layout = {.kind = KIND_LAYOUT, .layout = call->operands[0]->layout};
  cute_call_return(call, cute_value(call->g, layout));
}

void cute_rule_make_identity_tensor(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  const Tuple *shape = input->kind == KIND_TENSOR ? input->layout.shape : input->tuple;
  const Tuple *leaves = cute_tuple_leaves(g, shape);
  const Tuple **zeros = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++)
    zeros[i] = cute_tuple_leaf(g, cute_int(0));
  const Tuple *origin = cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, zeros), shape);
  cute_call_return(call, cute_tensor_make(g, cute_value_of_tuple(g, KIND_INT_TUPLE, origin),
                                          cute_layout_identity(g, shape)));
}

// ---- Fragments

const Value *cute_fragment_create(Call *call, Element element, Layout layout) {
  enum { ALIGNMENT = 16 };
  Algebra *g = call->g;
  Builder *b = call->ir;
  const Tuple *strides = cute_tuple_leaves(g, layout.stride);
  bool fits = cute_layout_is_static(layout) && !layout.stride->has_basis;
  for (int i = 0; i < strides->count; i++)
    fits &= strides->modes[i]->leaf.value >= 0;
  if (!fits)
    cute_fail(g, "a fragment needs a static layout with no negative stride, but got %s",
              cute_layout_text(g, layout));
  int64_t count = g->error ? 1 : cute_layout_cosize(g, layout).value;
  if (count > LIMIT_UNROLLED)
    cute_fail(g, "a fragment holds at most %d elements, but %s needs %" PRId64, LIMIT_UNROLLED,
              cute_layout_text(g, layout), count);
  Value pointer = {
      .kind = KIND_POINTER, .element = element, .space = SPACE_RMEM, .alignment = ALIGNMENT};
  if (b && !g->error) {
    int64_t items = cute_elements[element].bits < 8 ? (count + 1) / 2 : count;
    pointer.handle = cute_build_alloca(b, cute_memory_type(b, element), items, ALIGNMENT).ptr;
    cute_fragment_note_size(call, pointer.handle, (count * cute_elements[element].bits + 7) / 8);
  }
  return cute_tensor_make(g, cute_value(g, pointer), layout);
}

// Tells LLVM that nothing is left from the loop's last round, which it would keep in registers.
const Value *cute_fragment_fresh(Call *call, Element element, Layout layout) {
  Builder *b = call->ir;
  const Value *fragment = cute_fragment_create(call, element, layout);
  if (!b || call->g->error)
    return fragment;
  MlirValue pointer = cute_ssa(fragment->inner->handle);
  MlirOperation alloca = mlirOpResultGetOwner(pointer);
  MlirType array =
      mlirTypeAttrGetValue(mlirOperationGetAttributeByName(alloca, cute_ref("elem_type")));
  if (!mlirBlockEqual(b->position.block, mlirOperationGetBlock(alloca)))
    cute_build_store(b, pointer, cute_build_undef(b, array), fragment->inner->alignment);
  return fragment;
}

void cute_rule_make_fragment(Call *call) {
  const Value *input = call->operands[0];
  Layout layout =
      input->kind == KIND_SHAPE ? cute_layout_compact(call->g, input->tuple) : input->layout;
  cute_call_return(call, cute_fragment_fresh(call, call->operands[1]->element, layout));
}

void cute_rule_make_fragment_like(Call *call) {
  const Value *tensor = call->operands[0];
  const Value *type = cute_call_optional(call, 1);
  Element element = (type ? type : cute_value_pointer(call->g, tensor))->element;
  Layout layout = cute_layout_compact(call->g, tensor->layout.shape);
  cute_call_return(call, cute_fragment_fresh(call, element, layout));
}

// ---- Views

void cute_rule_domain_offset(Call *call) {
  const Value *tensor = call->operands[0];
  const Tuple *offset = cute_tensor_offset(call, tensor, tensor->layout, call->operands[1]->tuple);
  cute_call_return(call, cute_tensor_view(call, tensor, tensor->layout, offset));
}

static Tile tile_of(Algebra *g, const Value *tiler) {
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

void cute_rule_local_tile(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  Tile tile = tile_of(g, call->operands[1]);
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
  cute_call_return(call, cute_tensor_view(call, tensor, cute_layout_list(g, count, modes), offset));
}

const Tuple *cute_tuple_mode_sizes(Algebra *g, const Tuple *shape) {
  if (shape->kind != TUPLE_LIST)
    return shape;
  const Tuple **sizes = CUTE_NEW(g->arena, const Tuple *, shape->count);
  for (int i = 0; i < shape->count; i++)
    sizes[i] = cute_tuple_leaf(g, cute_tuple_product(g, shape->modes[i]));
  return cute_tuple_list(g, shape->count, sizes);
}

Layout cute_layout_numbering(Algebra *g, const Value *value, const char *what) {
  Layout layout = value->kind == KIND_SHAPE ? cute_layout_compact(g, value->tuple) : value->layout;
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
  cute_call_return(call, cute_tensor_view(call, tensor, cute_layout_mode(g, tiles, 1), offset));
}
