// A fragment's elements as a vector, and back. A vector is a value, so these copy.
#include "dialect/builder.h"
#include "dialect/rules/access.h"
#include "dialect/rules/foreign.h"
#include "dialect/rules/tensor.h"
#include "layout/overlap.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

typedef struct VectorForm {
  int rank, size;
  int64_t *extents;
} VectorForm;

// Fails unless the vector has one dimension for the whole fragment, or one for each of its modes.
static VectorForm match(Algebra *g, const Value *fragment, const Value *vector) {
  MlirType type = cute_foreign_type(vector);
  if (!cute_tensor_is_fragment(fragment))
    cute_fail(g, "only a fragment, which is in rmem, converts to and from %s, but this is %s",
              vector->text, cute_type_text(g, fragment));
  if (mlirVectorTypeIsScalable(type))
    cute_fail(g, "%s has no fixed size", vector->text);
  if (g->error)
    return (VectorForm){0};
  cute_require_same_element(g, fragment->inner, vector);
  VectorForm form = {.rank = (int)mlirShapedTypeGetRank(type),
                     .size = cute_tensor_static_size(g, fragment, "the fragment")};
  form.extents = CUTE_NEW(g->arena, int64_t, form.rank);
  const Tuple *shape = fragment->layout.shape;
  bool fits = form.rank == 1 || form.rank == cute_tuple_rank(shape);
  for (int i = 0; fits && i < form.rank; i++) {
    form.extents[i] = mlirShapedTypeGetDimSize(type, i);
    const Tuple *mode = form.rank == 1 ? shape : cute_tuple_mode(g, shape, i);
    fits = cute_int_is(cute_tuple_product(g, mode), form.extents[i]);
  }
  if (!fits)
    cute_fail(g, "%s has neither the size of the fragment %s, which is %d, nor that of each mode",
              vector->text, cute_tuple_text(g, shape), form.size);
  return form;
}

// The place of the element with that linear coordinate, in which the first mode is fastest.
static MlirNamedAttribute position_of(Builder *b, VectorForm form, int64_t index) {
  int64_t *path = CUTE_NEW(b->g->arena, int64_t, form.rank);
  for (int i = 0; i < form.rank; i++) {
    path[i] = index % form.extents[i];
    index /= form.extents[i];
  }
  return cute_named(b, "static_position", mlirDenseI64ArrayGet(b->context, form.rank, path));
}

static MlirType register_vector(Builder *b, VectorForm form, Element element) {
  return mlirVectorTypeGet(form.rank, form.extents, cute_register_type(b, element));
}

const Value *cute_fragment_to_vector(Call *call, const Value *fragment, const Value *type) {
  Builder *b = call->ir;
  VectorForm form = match(call->g, fragment, type);
  if (!b || call->g->error)
    return type;
  const Handle *elements = cute_tensor_read(call, (Access){.tensor = fragment}, NULL);
  MlirType held = register_vector(b, form, fragment->inner->element);
  MlirValue vector = cute_build_value(b, (OpSpec){"ub.poison", RESULTS(held)});
  for (int i = 0; i < form.size && !call->g->error; i++)
    vector = cute_build_value(b, (OpSpec){"vector.insert", OPERANDS(cute_ssa(elements[i]), vector),
                                          RESULTS(held), ATTRIBUTES(position_of(b, form, i))});
  return cute_foreign_value(call->g, type,
                            cute_build_reinterpret(call, vector, cute_foreign_type(type)));
}

static void require_own_places(Algebra *g, Layout layout) {
  Layout flat = {cute_tuple_leaves(g, layout.shape), cute_tuple_leaves(g, layout.stride)};
  int rank = flat.shape->count;
  int64_t *extents = CUTE_NEW(g->arena, int64_t, rank),
          *strides = CUTE_NEW(g->arena, int64_t, rank);
  for (int i = 0; i < rank; i++) {
    extents[i] = flat.shape->modes[i]->leaf.value;
    strides[i] = flat.stride->modes[i]->leaf.value;
  }
  Footprint places = {.element_bits = 8, .rank = rank, .extents = extents, .strides = strides};
  if (!g->error && cute_footprint_repeating_mode(&places) >= 0)
    cute_fail(g, "the layout %s gives several of a vector's elements one place",
              cute_layout_text(g, layout));
}

const Value *cute_vector_to_fragment(Call *call, const Value *vector, const Value *type) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  VectorForm form = match(g, type, vector);
  if (g->error)
    return type;
  Element element = type->inner->element;
  const Value *fragment = cute_fragment_create(call, element, type->layout);
  require_own_places(g, type->layout);
  if (b && !g->error) {
    MlirValue held =
        cute_build_reinterpret(call, cute_ssa(vector->handle), register_vector(b, form, element));
    Handle *elements = CUTE_NEW(g->arena, Handle, form.size);
    for (int i = 0; i < form.size; i++)
      elements[i] = cute_build_value(b, (OpSpec){"vector.extract", OPERANDS(held),
                                                 RESULTS(cute_register_type(b, element)),
                                                 ATTRIBUTES(position_of(b, form, i))})
                        .ptr;
    cute_tensor_write(call, (Access){.tensor = fragment}, elements);
  }
  return cute_value_conform(g, fragment, type);
}
