// Making values, and the rules that every value obeys.
#include "layout/value.h"

#include <stdlib.h>
#include <string.h>

static const char *const kind_names[KIND_COUNT] = {
    [KIND_INT_TUPLE] = "int_tuple",
    [KIND_SHAPE] = "shape",
    [KIND_STRIDE] = "stride",
    [KIND_COORD] = "coord",
    [KIND_TILE] = "tile",
    [KIND_LAYOUT] = "layout",
    [KIND_COMPOSED_LAYOUT] = "composed_layout",
    [KIND_SWIZZLE] = "swizzle",
    [KIND_POINTER] = "ptr",
    [KIND_TENSOR] = "tensor",
    [KIND_TENSOR_MAP] = "tensor_map",
    [KIND_NONE] = "none",
    [KIND_BOOL] = "bool",
    [KIND_FLOAT] = "float",
    [KIND_STRING] = "string",
    [KIND_TYPE] = "type",
    [KIND_FUNCTION] = "function",
    [KIND_STRUCT] = "struct",
    [KIND_COPY_ATOM] = "copy_atom",
    [KIND_TILED_COPY] = "tiled_copy",
    [KIND_MMA_ATOM] = "mma_atom",
    [KIND_TILED_MMA] = "tiled_mma",
    [KIND_ANY] = "any",
    [KIND_SCALAR] = "scalar",
    [KIND_FOREIGN] = "foreign",
};

const char *cute_kind_name(Kind kind) { return kind_names[kind]; }

const Value *cute_value_field(const Value *record, const char *name) {
  for (int i = 0; i < record->field_count; i++)
    if (strcmp(record->fields[i].name, name) == 0)
      return record->fields[i].value;
  return NULL;
}

// ---- Tuples and layouts

static void check_tuple(Algebra *g, Kind kind, const Tuple *t) {
  if (t->has_underscore && kind != KIND_COORD)
    cute_fail(g, "the %s %s has an underscore, which only a coord may have", kind_names[kind],
              cute_tuple_text(g, t));
  else if (t->has_basis && kind != KIND_STRIDE)
    cute_fail(g, "the %s %s has a basis, which only a stride may have", kind_names[kind],
              cute_tuple_text(g, t));
}

// Orders bases so that each comes just before those that go on from it.
static int compare_bases(const void *left, const void *right) {
  const Tuple *a = *(const Tuple *const *)left, *b = *(const Tuple *const *)right;
  for (int i = 0; i < a->basis_depth && i < b->basis_depth; i++)
    if (a->basis[i] != b->basis[i])
      return a->basis[i] - b->basis[i];
  return a->basis_depth - b->basis_depth;
}

// The leaves of a stride are added up, so they must be all integers or all parts of one tuple.
static void check_stride(Algebra *g, const Tuple *stride) {
  check_tuple(g, KIND_STRIDE, stride);
  if (!stride->has_basis || g->error)
    return;
  const Tuple *leaves = cute_tuple_leaves(g, stride);
  const Tuple **sorted = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  int count = 0;
  for (int i = 0; i < leaves->count; i++)
    if (leaves->modes[i]->has_basis || !cute_int_is(leaves->modes[i]->leaf, 0))
      sorted[count++] = leaves->modes[i];
  qsort((void *)sorted, count, sizeof(*sorted), compare_bases);
  for (int i = 0; i + 1 < count && !g->error; i++) {
    const Tuple *a = sorted[i], *b = sorted[i + 1];
    if (!a->has_basis && b->has_basis)
      cute_fail(g, "the stride %s mixes the integer %s with the basis %s; only 0 goes with both",
                cute_tuple_text(g, stride), cute_tuple_text(g, a), cute_tuple_text(g, b));
    else if (a->has_basis && a->basis_depth < b->basis_depth &&
             memcmp(a->basis, b->basis, a->basis_depth * sizeof(int)) == 0)
      cute_fail(g, "in the stride %s, %s makes an integer of the mode that %s makes a tuple",
                cute_tuple_text(g, stride), cute_tuple_text(g, a), cute_tuple_text(g, b));
  }
}

static const Tuple *first_extent_below_one(const Tuple *t) {
  if (t->kind == TUPLE_INT)
    return t->leaf.value < 1 ? t : NULL;
  const Tuple *found = NULL;
  for (int i = 0; i < t->count && !found; i++)
    found = first_extent_below_one(t->modes[i]);
  return found;
}

static void check_layout(Algebra *g, Layout a) {
  check_tuple(g, KIND_SHAPE, a.shape);
  const Tuple *extent = first_extent_below_one(a.shape);
  if (!cute_tuple_congruent(a.shape, a.stride))
    cute_fail(g, "the shape %s and the stride %s differ in structure", cute_tuple_text(g, a.shape),
              cute_tuple_text(g, a.stride));
  else if (extent)
    cute_fail(g, "the layout %s has the extent %s, but a static extent must be positive",
              cute_layout_text(g, a), cute_tuple_text(g, extent));
  check_stride(g, a.stride);
}

static void check_tile(Algebra *g, Tile tile, int depth, int *leaves) {
  if (tile.kind == TILE_LAYOUT)
    *leaves += tile.layout.shape->weight;
  else if (tile.kind == TILE_UNDERSCORE || tile.count == 0)
    *leaves += 1;
  if (*leaves > LIMIT_LEAVES)
    cute_fail(g, "a tile has more leaves than the limit, %d", LIMIT_LEAVES);
  else if (tile.kind == TILE_LAYOUT)
    check_layout(g, tile.layout);
  else if (tile.kind == TILE_LIST && depth >= LIMIT_DEPTH)
    cute_fail(g, "a tile is nested deeper than the limit, %d", LIMIT_DEPTH);
  for (int i = 0; tile.kind == TILE_LIST && i < tile.count && !g->error; i++)
    check_tile(g, tile.modes[i], depth + 1, leaves);
}

static void check_swizzle(Algebra *g, Swizzle s) {
  long long distance = llabs((long long)s.shift);
  const char *problem = NULL;
  if (s.bits < 0 || s.base < 0)
    problem = "its bits and its base must not be negative";
  else if (distance < s.bits)
    problem = "it must shift by at least its number of bits";
  else if (distance + s.bits + s.base > 32)
    problem = "it must stay within 32 bits";
  if (problem)
    cute_fail(g, "S<%d,%d,%d> is no swizzle: %s", s.bits, s.base, s.shift, problem);
}

// In "A o offset o B", the offset plus a value of B must be a coordinate of A.
static void check_composed_layout(Algebra *g, const Value *value) {
  check_tuple(g, KIND_INT_TUPLE, value->tuple);
  check_layout(g, value->layout);
  const Value *inner = value->inner;
  if (inner->kind != KIND_SWIZZLE && inner->kind != KIND_LAYOUT)
    cute_fail(g, "the first part of a composed layout must be a layout or a swizzle, not %s",
              cute_type_text(g, inner));
  if (g->error)
    return;
  Algebra types = {.arena = g->arena};
  const Tuple *origin =
      cute_crd2idx(&types, cute_tuple_underscore(), value->layout.shape, value->layout.stride);
  const Tuple *sum = cute_tuple_add(&types, value->tuple, origin);
  if (types.error)
    cute_fail(g, "in %s, the offset cannot be added to the values of the last layout, such as %s",
              cute_literal_text(g, value), cute_tuple_text(g, origin));
  else if (inner->kind == KIND_SWIZZLE && sum->kind == TUPLE_LIST)
    cute_fail(g, "in %s, the swizzle needs an integer, but gets a tuple such as %s",
              cute_literal_text(g, value), cute_tuple_text(g, sum));
  else if (inner->kind == KIND_LAYOUT && !cute_tuple_weakly_congruent(sum, inner->layout.shape))
    cute_fail(g, "in %s, the first layout gets tuples such as %s, which do not fit its shape",
              cute_literal_text(g, value), cute_tuple_text(g, sum));
}

// ---- The other kinds

static void check_pointer(Algebra *g, const Value *value) {
  int64_t alignment = value->alignment;
  if (alignment < 1 || alignment > LIMIT_ALIGNMENT || (alignment & (alignment - 1)) != 0)
    cute_fail(g, "an alignment must be a power of two from 1 to %d, not %lld", LIMIT_ALIGNMENT,
              (long long)alignment);
  else if (alignment < cute_element_alignment(value->element))
    cute_fail(g, "a pointer to %s needs an alignment of at least %lld bytes, not %lld",
              cute_elements[value->element].name, (long long)cute_element_alignment(value->element),
              (long long)alignment);
  check_swizzle(g, value->swizzle);
  if (value->space == SPACE_TMEM && value->swizzle.bits)
    cute_fail(g, "tensor memory cannot be swizzled");
  if (value->tuple && (value->tuple->kind != TUPLE_INT || !value->swizzle.bits))
    cute_fail(g, "a pointer's offset is one integer under a swizzle, but got %s",
              cute_tuple_text(g, value->tuple));
}

static void check_tensor(Algebra *g, const Value *value) {
  check_layout(g, value->layout);
  Kind iterator = value->inner->kind;
  if (iterator != KIND_POINTER && iterator != KIND_INT_TUPLE)
    cute_fail(g, "a tensor's iterator must be a pointer or an int_tuple, not %s",
              cute_type_text(g, value->inner));
  else if (iterator == KIND_POINTER && value->layout.stride->has_basis)
    cute_fail(g, "a pointer steps by integers, but the layout %s has a basis",
              cute_layout_text(g, value->layout));
}

static void measure_record(Algebra *g, Value *record) {
  size_t parts = 1;
  for (int i = 0; i < record->field_count; i++) {
    const Field *field = &record->fields[i];
    parts += strlen(field->name) + field->value->parts;
    if (field->value->depth >= record->depth)
      record->depth = field->value->depth + 1;
  }
  if (parts > LIMIT_PARTS)
    cute_fail(g, "a record has %zu leaves, fields and characters, and the limit is %d", parts,
              LIMIT_PARTS);
  if (record->depth > LIMIT_DEPTH)
    cute_fail(g, "a record is nested %d deep, and the limit is %d", record->depth, LIMIT_DEPTH);
  record->parts = g->error ? LIMIT_PARTS : (int)parts;
}

static void check_and_measure(Algebra *g, Value *value) {
  switch (value->kind) {
  case KIND_INT_TUPLE:
  case KIND_SHAPE:
  case KIND_COORD:
    check_tuple(g, value->kind, value->tuple);
    value->parts = value->tuple->weight;
    break;
  case KIND_STRIDE:
    check_stride(g, value->tuple);
    value->parts = value->tuple->weight;
    break;
  case KIND_TILE: check_tile(g, value->tile, 0, &value->parts); break;
  case KIND_LAYOUT:
    check_layout(g, value->layout);
    value->parts = value->layout.shape->weight;
    break;
  case KIND_COMPOSED_LAYOUT:
    check_composed_layout(g, value);
    value->parts = value->inner->parts + value->tuple->weight + value->layout.shape->weight;
    break;
  case KIND_SWIZZLE: check_swizzle(g, value->swizzle); break;
  case KIND_POINTER: check_pointer(g, value); break;
  case KIND_TENSOR:
    check_tensor(g, value);
    value->parts = value->inner->parts + value->layout.shape->weight;
    break;
  case KIND_STRING:
  case KIND_FUNCTION: value->parts = (int)strnlen(value->text, LIMIT_PARTS); break;
  default:
    if (cute_kind_is_record(value->kind))
      measure_record(g, value);
  }
  value->parts += value->parts == 0;
}

const Value *cute_value(Algebra *g, Value value) {
  value.parts = value.depth = 0;
  if (value.kind == KIND_POINTER && value.alignment == 0)
    value.alignment = cute_element_alignment(value.element);
  // A pointer has one way to say that it has no swizzle.
  if (value.kind == KIND_POINTER && value.swizzle.bits == 0)
    value.swizzle = (Swizzle){0};
  if (!g->error)
    check_and_measure(g, &value);
  Value *copy = CUTE_NEW(g->arena, Value, 1);
  *copy = value;
  return copy;
}
