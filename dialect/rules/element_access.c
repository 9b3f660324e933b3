// Single elements of tensors, and the predicates that guard them.
#include "dialect/builder.h"
#include "dialect/emitter.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

Access cute_element_access(Call *call, const Value *memory, const Tuple *coord) {
  Algebra *g = call->g;
  const Tuple *offset = coord;
  if (coord->has_underscore)
    cute_fail(g, "the coordinate %s of one element cannot have a '_'", cute_tuple_text(g, coord));
  if (memory->kind == KIND_TENSOR) {
    offset = cute_tensor_offset(call, memory, memory->layout, coord);
    cute_require_inside(g, coord, memory->layout.shape);
  }
  if (offset->kind != TUPLE_INT)
    cute_fail(g, "a pointer takes an integer offset, but got %s", cute_tuple_text(g, coord));
  Layout single = cute_layout_leaf(g, cute_int(1), cute_int(0));
  return (Access){.tensor = cute_tensor_make(g, cute_value_pointer(g, memory), single),
                  .shift = offset->leaf};
}

const Value *cute_tensor_load(Call *call, const Value *memory, const Tuple *coord) {
  Algebra *g = call->g;
  if (memory->kind == KIND_TENSOR && !cute_tensor_has_memory(memory))
    return cute_iterator_add(call, memory->inner,
                             cute_tensor_offset(call, memory, memory->layout, coord));
  Access access = cute_element_access(call, memory, coord);
  Handle element = call->ir ? cute_tensor_read(call, access, NULL)[0] : NULL;
  return cute_value_of_scalar(g, cute_value_pointer(g, memory)->element, element);
}

void cute_rule_load(Call *call) {
  const Value *coord = cute_call_optional(call, 1);
  const Tuple *zero = cute_tuple_leaf(call->g, cute_int(0));
  cute_call_return(call, cute_tensor_load(call, call->operands[0], coord ? coord->tuple : zero));
}

void cute_rule_store(Call *call) {
  const Value *memory = call->operands[0];
  Access access = cute_element_access(call, memory, call->operands[1]->tuple);
  Handle element =
      cute_value_scalar(call, call->operands[2], cute_value_pointer(call->g, memory)->element);
  if (call->ir)
    cute_tensor_write(call, access, &element);
}

// ---- Predicates

// A tensor's extents are never negative, but computed bounds may be, and then hold nothing.
static Int is_inside(Call *call, const Tuple *coord, const Tuple *shape, bool of_tensor) {
  Algebra *g = call->g;
  Int inside = cute_int(true);
  if (shape->kind == TUPLE_UNDERSCORE)
    return inside;
  if (coord->kind == TUPLE_LIST && cute_tuple_rank(shape) != coord->count)
    cute_fail(g, "the coordinate %s does not fit the shape %s", cute_tuple_text(g, coord),
              cute_tuple_text(g, shape));
  for (int i = 0; coord->kind == TUPLE_LIST && i < coord->count && !g->error; i++)
    inside = cute_bool_and(
        g, inside, is_inside(call, coord->modes[i], cute_tuple_mode(g, shape, i), of_tensor));
  if (coord->kind == TUPLE_LIST || g->error)
    return inside;
  Int extent = cute_tuple_product(g, shape);
  if (cute_int_is_static(coord->leaf) && coord->leaf.value < 0)
    return cute_int(false);
  if (cute_int_is_static(coord->leaf) || !call->ir)
    return cute_int_compare(g, INT_LT, coord->leaf, extent);
  if (!of_tensor)
    extent = cute_int_max(g, extent, cute_int(0));
  // Compared as unsigned, a negative coordinate is outside too.
  int width = coord->leaf.width == 64 ? 64 : cute_int_width(extent);
  MlirValue position = cute_build_leaf(call->ir, coord->leaf, width);
  MlirValue end = cute_build_leaf(call->ir, extent, width);
  return (Int){1, 1, cute_build_compare(call->ir, "arith.cmpi", CMPI_ULT, position, end).ptr};
}

// A divisor of the leaf of `tuple` that `stride` moves along, or 1.
static int64_t divisor_along(const Tuple *tuple, const Tuple *stride) {
  for (int i = 0; i < stride->basis_depth && tuple->kind == TUPLE_LIST; i++) {
    if (stride->basis[i] >= tuple->count)
      return 1;
    tuple = tuple->modes[stride->basis[i]];
  }
  if (tuple->kind == TUPLE_LIST)
    return tuple->count == 1 ? divisor_along(tuple->modes[0], stride) : 1;
  return tuple->kind == TUPLE_INT ? cute_int_divisor(tuple->leaf) : 0;
}

// The layout of a predicate over `coords`. Where divisibility proves that each `*together`
// neighbours are inside or outside as one, they share an entry, and a copy needs one test for them.
static Layout predicate_layout(Algebra *g, const Value *coords, const Tuple *shape,
                               int64_t *together) {
  const Tuple *extents = cute_tuple_leaves(g, coords->layout.shape);
  const Tuple *strides = cute_tuple_leaves(g, coords->layout.stride);
  int first = 0;
  while (first < extents->count && cute_int_is(extents->modes[first]->leaf, 1))
    first++;
  *together = 1;
  if (first == extents->count || !cute_int_is(strides->modes[first]->leaf, 1))
    return cute_layout_compact(g, coords->layout.shape);
  const Tuple *along = strides->modes[first];
  int64_t extent = extents->modes[first]->leaf.value;
  int64_t shared = cute_gcd(extent, divisor_along(coords->inner->tuple, along));
  shared = cute_gcd(shared, divisor_along(shape, along));
  for (int i = first + 1; i < extents->count; i++)
    if (cute_tuple_same_basis(strides->modes[i], along) && !cute_int_is(extents->modes[i]->leaf, 1))
      shared = cute_gcd(shared, cute_int_divisor(strides->modes[i]->leaf));

  Layout *modes = CUTE_NEW(g->arena, Layout, extents->count);
  int64_t step = 1;
  for (int i = 0; i < extents->count; i++) {
    int64_t entries = extents->modes[i]->leaf.value / (i == first ? shared : 1);
    modes[i] = cute_layout_leaf(g, cute_int(entries), cute_int(entries == 1 ? 0 : step));
    if (i == first && shared > 1) {
      Layout repeat = cute_layout_leaf(g, cute_int(shared), cute_int(0));
      modes[i] = entries == 1 ? repeat : cute_layout_pair(g, repeat, modes[i]);
    }
    step *= entries;
  }
  *together = shared;
  Layout flat = cute_layout_list(g, extents->count, modes);
  return (Layout){cute_tuple_unflatten(g, flat.shape, coords->layout.shape),
                  cute_tuple_unflatten(g, flat.stride, coords->layout.shape)};
}

void cute_rule_in_bounds(Call *call) {
  Algebra *g = call->g;
  const Value *coords = call->operands[0];
  const Value *bounds = call->operands[1];
  bool of_tensor = bounds->kind == KIND_TENSOR;
  const Tuple *shape = of_tensor ? bounds->layout.shape : bounds->tuple;
  if (coords->kind != KIND_TENSOR) {
    cute_call_return(call,
                     cute_value_of_truth(g, is_inside(call, coords->tuple, shape, of_tensor)));
    return;
  }
  if (cute_tensor_has_memory(coords))
    cute_fail(g, "needs a tensor of coordinates, but got %s", cute_type_text(g, coords));
  int size = cute_tensor_static_size(g, coords, "the tensor of coordinates");
  if (g->error)
    return;
  int64_t together;
  Layout layout = predicate_layout(g, coords, shape, &together);
  Int count = cute_int(size / together);
  const Value *entries =
      cute_fragment_create(call, ELEMENT_BOOL, cute_layout_leaf(g, count, cute_int(1)));
  Handle *truths = CUTE_NEW(g->arena, Handle, count.value);
  for (int i = 0; i < (call->ir ? count.value : 1); i++) {
    const Value *coord = cute_tensor_load(call, coords, cute_tuple_leaf(g, cute_int(i * together)));
    Int inside = is_inside(call, coord->tuple, shape, of_tensor);
    truths[i] = call->ir ? cute_build_leaf(call->ir, inside, 1).ptr : NULL;
  }
  if (call->ir)
    cute_tensor_write(call, (Access){.tensor = entries}, truths);
  cute_call_return(call, cute_tensor_view(call, entries, layout, NULL));
}

void cute_rule_max_vector(Call *call) {
  const char *obstacle;
  int64_t width = cute_tensor_vector_width(call->g, call->operands[0], false, &obstacle);
  cute_call_return(call, cute_value_of_int(call->g, cute_int(width)));
}
