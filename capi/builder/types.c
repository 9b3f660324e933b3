// A value's type as the tree that a client reads.
#include "capi/builder/handle.h"

#include "dialect/rules/cast.h"
#include "runtime/number.h"

static const CuteType *publish(CuteBuilder *b, const Value *value);

typedef struct TypeDraft {
  CuteBuilder *b;
  CuteType *type;
  const CuteType **parts;
  const char **names;
} TypeDraft;

// `name` is NULL for each part of a list.
static void add_part(TypeDraft *d, const char *name, const Value *value) {
  const CuteType *part = publish(d->b, value);
  int count = d->type->part_count;
  if (name)
    CUTE_PUSH(&d->b->arena, d->names, count, name);
  CUTE_PUSH(&d->b->arena, d->parts, d->type->part_count, part);
}

static void add_new_part(TypeDraft *d, const char *name, Value value) {
  add_part(d, name, cute_value(&d->b->s.g, value));
}

static void describe_tuple(TypeDraft *d, Kind kind, const Tuple *tuple) {
  d->type->is_leaf = tuple->kind == TUPLE_INT;
  d->type->is_underscore = tuple->kind == TUPLE_UNDERSCORE;
  if (d->type->is_leaf) {
    d->type->integer = (CuteInt){.value = tuple->leaf.value, .width = tuple->leaf.width};
    d->type->basis_count = tuple->basis_depth;
    d->type->basis = tuple->basis;
  }
  for (int i = 0; tuple->kind == TUPLE_LIST && i < tuple->count; i++)
    add_new_part(d, NULL, (Value){.kind = kind, .tuple = tuple->modes[i]});
}

static void describe_layout(TypeDraft *d, Layout layout) {
  add_new_part(d, "shape", (Value){.kind = KIND_SHAPE, .tuple = layout.shape});
  add_new_part(d, "stride", (Value){.kind = KIND_STRIDE, .tuple = layout.stride});
}

static void describe_tile(TypeDraft *d, Tile tile) {
  d->type->is_leaf = tile.kind == TILE_LAYOUT;
  d->type->is_underscore = tile.kind == TILE_UNDERSCORE;
  if (d->type->is_leaf)
    describe_layout(d, tile.layout);
  for (int i = 0; tile.kind == TILE_LIST && i < tile.count; i++)
    add_new_part(d, NULL, (Value){.kind = KIND_TILE, .tile = tile.modes[i]});
}

static void describe_swizzle(TypeDraft *d, Swizzle swizzle) {
  Algebra *g = &d->b->s.g;
  add_part(d, "bits", cute_value_of_int(g, cute_int(swizzle.bits)));
  add_part(d, "base", cute_value_of_int(g, cute_int(swizzle.base)));
  add_part(d, "shift", cute_value_of_int(g, cute_int(swizzle.shift)));
}

static void describe_pointer(TypeDraft *d, const Value *pointer) {
  d->type->element = cute_element_dtype(pointer->element);
  d->type->space = (CuteSpace)pointer->space;
  d->type->alignment = pointer->alignment;
  if (pointer->swizzle.bits)
    add_new_part(d, "swizzle", (Value){.kind = KIND_SWIZZLE, .swizzle = pointer->swizzle});
  if (pointer->tuple)
    add_new_part(d, "offset", (Value){.kind = KIND_INT_TUPLE, .tuple = pointer->tuple});
}

static void describe(TypeDraft *d, const Value *value) {
  Value layout = {.kind = KIND_LAYOUT, .layout = value->layout};
  switch (value->kind) {
  case KIND_TILE: describe_tile(d, value->tile); break;
  case KIND_LAYOUT: describe_layout(d, value->layout); break;
  case KIND_COMPOSED_LAYOUT:
    add_part(d, "inner", value->inner);
    add_new_part(d, "offset", (Value){.kind = KIND_INT_TUPLE, .tuple = value->tuple});
    add_new_part(d, "outer", layout);
    break;
  case KIND_SWIZZLE: describe_swizzle(d, value->swizzle); break;
  case KIND_POINTER: describe_pointer(d, value); break;
  case KIND_TENSOR:
    add_part(d, "iterator", value->inner);
    add_new_part(d, "layout", layout);
    break;
  case KIND_BOOL: d->type->integer.value = value->truth; break;
  case KIND_FLOAT: d->type->number = value->number; break;
  case KIND_STRING:
  case KIND_FUNCTION: d->type->string = value->text; break;
  case KIND_TYPE:
  case KIND_SCALAR: d->type->element = cute_element_dtype(value->element); break;
  default:
    if (cute_kind_is_tuple(value->kind))
      describe_tuple(d, value->kind, value->tuple);
    for (int i = 0; cute_kind_is_record(value->kind) && i < value->field_count; i++)
      add_part(d, value->fields[i].name, value->fields[i].value);
  }
}

static const CuteType *publish(CuteBuilder *b, const Value *value) {
  const char *text = cute_type_text(&b->s.g, value);
  Key key = cute_text_key(&b->s, text);
  const CuteType *known = cute_map_get(&b->types, key);
  if (known)
    return known;
  TypeDraft draft = {.b = b, .type = CUTE_NEW(&b->arena, CuteType, 1)};
  *draft.type = (CuteType){.kind = cute_kind_name(value->kind),
                           .text = text,
                           .is_static = cute_value_slot_count(value) == 0};
  describe(&draft, value);
  draft.type->parts = draft.parts;
  draft.type->part_names = draft.names;
  cute_map_set(&b->arena, &b->types, key, draft.type);
  return draft.type;
}

typedef struct TypeQuery {
  CuteValue value;
  const CuteType *result;
} TypeQuery;

static void answer(CuteBuilder *b, void *data) {
  TypeQuery *query = data;
  const BuiltValue *value = cute_handle_find(b, query->value, "the value");
  if (value)
    query->result = publish(b, value->term.type);
}

const CuteType *cute_builder_type(CuteBuilder *builder, CuteValue value) {
  TypeQuery query = {value, NULL};
  return cute_handle_run(builder, answer, &query) == CUTE_OK ? query.result : NULL;
}
