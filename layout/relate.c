// Walking values leaf by leaf: their slots, and the relations between types.
#include "layout/value.h"

#include <math.h>
#include <string.h>

static bool has_handle(Kind kind) {
  return kind == KIND_SCALAR || kind == KIND_POINTER || kind == KIND_TENSOR_MAP ||
         kind == KIND_FOREIGN;
}

// The parts of a value, in the order of its text.
static bool has_inner(Kind kind) { return kind == KIND_COMPOSED_LAYOUT || kind == KIND_TENSOR; }
static bool has_tuple(const Value *v) {
  return cute_kind_is_tuple(v->kind) || v->kind == KIND_COMPOSED_LAYOUT ||
         (v->kind == KIND_POINTER && v->tuple);
}
static bool has_layout(Kind kind) { return kind == KIND_LAYOUT || has_inner(kind); }
static int field_count(const Value *v) { return cute_kind_is_record(v->kind) ? v->field_count : 0; }

// ---- Slots

typedef struct Slots {
  Slot *items; // NULL to count them
  int count;
} Slots;

static void tuple_slots(Slots *slots, const Tuple *t) {
  if (!slots->items) {
    slots->count += t->dynamic_count;
  } else if (t->kind == TUPLE_INT && t->dynamic_count) {
    Element element = t->leaf.width == 64 ? ELEMENT_I64 : ELEMENT_I32;
    slots->items[slots->count++] =
        (Slot){.kind = KIND_SCALAR, .element = element, .handle = t->leaf.handle};
  } else {
    for (int i = 0; i < t->count; i++)
      tuple_slots(slots, t->modes[i]);
  }
}

static void tile_slots(Slots *slots, Tile tile) {
  if (tile.kind == TILE_LAYOUT) {
    tuple_slots(slots, tile.layout.shape);
    tuple_slots(slots, tile.layout.stride);
  }
  for (int i = 0; tile.kind == TILE_LIST && i < tile.count; i++)
    tile_slots(slots, tile.modes[i]);
}

static void value_slots(Slots *slots, const Value *value) {
  if (has_handle(value->kind) && slots->items)
    slots->items[slots->count] = (Slot){value->kind, value->element, value->space, value->handle};
  slots->count += has_handle(value->kind);
  if (has_inner(value->kind))
    value_slots(slots, value->inner);
  if (has_tuple(value))
    tuple_slots(slots, value->tuple);
  if (has_layout(value->kind))
    tile_slots(slots, cute_tile_of_layout(value->layout));
  if (value->kind == KIND_TILE)
    tile_slots(slots, value->tile);
  for (int i = 0; i < field_count(value); i++)
    value_slots(slots, value->fields[i].value);
}

int cute_value_slot_count(const Value *value) {
  Slots slots = {0};
  value_slots(&slots, value);
  return slots.count;
}

const Slot *cute_value_slots(Algebra *g, const Value *value) {
  Slots slots = {.items = CUTE_NEW(g->arena, Slot, cute_value_slot_count(value))};
  value_slots(&slots, value);
  return slots.items;
}

// ---- Comparing two types

typedef enum Relation {
  RELATION_EQUAL,
  RELATION_ADMITS,
  RELATION_STRUCTURE, // integers, alignments and the kinds of tuples may differ
} Relation;

static bool is_plain_zero(const Tuple *t) { return !t->has_basis && cute_int_is(t->leaf, 0); }

static bool leaves_relate(Relation relation, const Tuple *a, const Tuple *b) {
  if (relation == RELATION_STRUCTURE)
    return cute_tuple_same_basis(a, b) || is_plain_zero(a) || is_plain_zero(b);
  if (!cute_tuple_same_basis(a, b) || a->leaf.width != b->leaf.width)
    return false;
  if (relation == RELATION_EQUAL || cute_int_is_static(a->leaf))
    return a->leaf.value == b->leaf.value;
  return b->leaf.value % a->leaf.value == 0;
}

static bool tuples_relate(Relation relation, const Tuple *a, const Tuple *b) {
  if (a == b)
    return true;
  if (a->kind != b->kind || a->count != b->count)
    return false;
  for (int i = 0; i < a->count; i++)
    if (!tuples_relate(relation, a->modes[i], b->modes[i]))
      return false;
  return a->kind != TUPLE_INT || leaves_relate(relation, a, b);
}

static bool layouts_relate(Relation relation, Layout a, Layout b) {
  return tuples_relate(relation, a.shape, b.shape) && tuples_relate(relation, a.stride, b.stride);
}

static bool tiles_relate(Relation relation, Tile a, Tile b) {
  if (a.kind != b.kind || (a.kind == TILE_LIST && a.count != b.count))
    return false;
  for (int i = 0; a.kind == TILE_LIST && i < a.count; i++)
    if (!tiles_relate(relation, a.modes[i], b.modes[i]))
      return false;
  return a.kind != TILE_LAYOUT || layouts_relate(relation, a.layout, b.layout);
}

static bool same_swizzle(Swizzle a, Swizzle b) {
  return a.bits == b.bits && a.base == b.base && a.shift == b.shift;
}

static bool same_float(double a, double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

// Compares what is not a tuple, a layout or another value.
static bool details_relate(Relation relation, const Value *a, const Value *b) {
  switch (a->kind) {
  case KIND_TILE: return tiles_relate(relation, a->tile, b->tile);
  case KIND_SWIZZLE: return same_swizzle(a->swizzle, b->swizzle);
  case KIND_POINTER:
    return a->element == b->element && a->space == b->space && !a->tuple == !b->tuple &&
           same_swizzle(a->swizzle, b->swizzle) &&
           (relation == RELATION_STRUCTURE || a->alignment == b->alignment ||
            (relation == RELATION_ADMITS && a->alignment < b->alignment));
  case KIND_BOOL: return a->truth == b->truth;
  case KIND_FLOAT: return same_float(a->number, b->number);
  case KIND_STRING:
  case KIND_FUNCTION:
  case KIND_FOREIGN: return a->text == b->text || (a->text && b->text && !strcmp(a->text, b->text));
  case KIND_TYPE:
  case KIND_SCALAR: return a->element == b->element;
  default: return field_count(a) == field_count(b);
  }
}

static bool values_relate(Relation relation, const Value *a, const Value *b) {
  if (a == b)
    return true;
  Kind kind = a->kind;
  bool converts =
      relation == RELATION_STRUCTURE && cute_kind_is_tuple(kind) && cute_kind_is_tuple(b->kind);
  if ((kind != b->kind && !converts) || !details_relate(relation, a, b))
    return false;
  for (int i = 0; i < field_count(a); i++)
    if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
        !values_relate(relation, a->fields[i].value, b->fields[i].value))
      return false;
  return (!has_inner(kind) || values_relate(relation, a->inner, b->inner)) &&
         (!has_tuple(a) || tuples_relate(relation, a->tuple, b->tuple)) &&
         (!has_layout(kind) || layouts_relate(relation, a->layout, b->layout));
}

bool cute_type_equal(const Value *a, const Value *b) { return values_relate(RELATION_EQUAL, a, b); }

bool cute_type_admits(const Value *written, const Value *inferred) {
  return values_relate(RELATION_ADMITS, written, inferred);
}

// ---- Making one value of two that have the same structure

typedef struct Zip Zip;
struct Zip {
  Algebra *g;
  // Gives the result's leaf for two integer leaves.
  const Tuple *(*leaf)(Zip *zip, const Tuple *a, const Tuple *b);
  // Sets the kind, handle and alignment of `result`, which starts as a copy of `a`.
  void (*node)(Zip *zip, Value *result, const Value *b);
  const Handle *handles; // binding: those that are left
  const Tuple *whole;    // the tuple of `b` that is being walked, for messages
  const char *whole_text;
};

static const Tuple *zip_modes(Zip *zip, const Tuple *a, const Tuple *b) {
  if (a->kind == TUPLE_UNDERSCORE || (a == b && cute_tuple_is_static(a)))
    return a;
  if (a->kind == TUPLE_INT)
    return zip->leaf(zip, a, b);
  const Tuple **modes = CUTE_NEW(zip->g->arena, const Tuple *, a->count);
  for (int i = 0; i < a->count; i++)
    modes[i] = zip_modes(zip, a->modes[i], b->modes[i]);
  return cute_tuple_list(zip->g, a->count, modes);
}

static const Tuple *zip_tuples(Zip *zip, const Tuple *a, const Tuple *b) {
  zip->whole = b;
  zip->whole_text = NULL;
  return zip_modes(zip, a, b);
}

static Layout zip_layouts(Zip *zip, Layout a, Layout b) {
  const Tuple *shape = zip_tuples(zip, a.shape, b.shape);
  return (Layout){shape, zip_tuples(zip, a.stride, b.stride)};
}

static Tile zip_tiles(Zip *zip, Tile a, Tile b) {
  if (a.kind == TILE_LAYOUT)
    a.layout = zip_layouts(zip, a.layout, b.layout);
  if (a.kind == TILE_LIST) {
    Tile *modes = CUTE_NEW(zip->g->arena, Tile, a.count);
    for (int i = 0; i < a.count; i++)
      modes[i] = zip_tiles(zip, a.modes[i], b.modes[i]);
    a.modes = modes;
  }
  return a;
}

static const Value *zip_values(Zip *zip, const Value *a, const Value *b) {
  Value result = *a;
  zip->node(zip, &result, b);
  if (has_inner(a->kind))
    result.inner = zip_values(zip, a->inner, b->inner);
  if (has_tuple(a))
    result.tuple = zip_tuples(zip, a->tuple, b->tuple);
  if (has_layout(a->kind))
    result.layout = zip_layouts(zip, a->layout, b->layout);
  if (a->kind == KIND_TILE)
    result.tile = zip_tiles(zip, a->tile, b->tile);
  if (field_count(a)) {
    Field *fields = CUTE_NEW(zip->g->arena, Field, a->field_count);
    for (int i = 0; i < a->field_count; i++)
      fields[i] =
          (Field){a->fields[i].name, zip_values(zip, a->fields[i].value, b->fields[i].value)};
    result.fields = fields;
  }
  return cute_value(zip->g, result);
}

static const Tuple *with_basis_of(Algebra *g, Int leaf, const Tuple *model) {
  return cute_tuple_basis(g, leaf, model->basis_depth, model->basis);
}

// ---- Bind

static const Tuple *bind_leaf(Zip *zip, const Tuple *a, const Tuple *b) {
  return with_basis_of(zip->g, (Int){a->leaf.value, a->leaf.width, *zip->handles++}, b);
}

static void bind_node(Zip *zip, Value *result, const Value *type) {
  if (has_handle(type->kind))
    result->handle = *zip->handles++;
}

const Value *cute_value_bind(Algebra *g, const Value *type, const Handle *handles) {
  if (cute_value_slot_count(type) == 0)
    return type;
  return zip_values(&(Zip){.g = g, .leaf = bind_leaf, .node = bind_node, .handles = handles}, type,
                    type);
}

// ---- Divisors

static const Tuple *leaf_without_divisor(Zip *zip, const Tuple *a, const Tuple *b) {
  return with_basis_of(zip->g, (Int){1, a->leaf.width, a->leaf.handle}, b);
}

static void keep_node(Zip *zip, Value *result, const Value *b) { (void)zip, (void)result, (void)b; }

const Value *cute_type_without_divisors(Algebra *g, const Value *type) {
  return zip_values(&(Zip){.g = g, .leaf = leaf_without_divisor, .node = keep_node}, type, type);
}

// ---- Join

static const Tuple *join_leaf(Zip *zip, const Tuple *a, const Tuple *b) {
  Int joined = a->leaf;
  if (!cute_int_is_static(a->leaf) || !cute_int_is(b->leaf, a->leaf.value)) {
    bool wide = cute_int_width(a->leaf) == 64 || cute_int_width(b->leaf) == 64;
    joined = (Int){.value = cute_gcd(a->leaf.value, b->leaf.value), .width = wide ? 64 : 32};
    if (!wide && joined.value > INT32_MAX) // of 0 and the least i32
      joined.value /= 2;
  }
  return with_basis_of(zip->g, joined, a->has_basis ? a : b);
}

static void join_node(Zip *zip, Value *result, const Value *b) {
  (void)zip;
  result->handle = NULL;
  if (result->kind == KIND_INT_TUPLE)
    result->kind = b->kind;
  if (b->alignment < result->alignment)
    result->alignment = b->alignment;
}

const Value *cute_type_join(Algebra *g, const Value *a, const Value *b) {
  if (values_relate(RELATION_STRUCTURE, a, b))
    return zip_values(&(Zip){.g = g, .leaf = join_leaf, .node = join_node}, a, b);
  cute_fail(g, "no type holds both %s and %s: they differ in more than their numbers",
            cute_type_text(g, a), cute_type_text(g, b));
  return a;
}

// ---- Conform

// States a precondition on a leaf. `need` is what its type says, with one {} for `number`.
static void require_leaf(Zip *zip, Int ok, const char *need, Int number, Int found) {
  Algebra *g = zip->g;
  if (cute_int_is(ok, true) || g->error)
    return;
  if (!zip->whole_text)
    zip->whole_text = cute_tuple_text(g, zip->whole);
  const char *message =
      cute_arena_format(g->arena, "a leaf of %.200s must be %s, but is {}", zip->whole_text, need);
  cute_require(g, ok, message, number, found);
}

static const Tuple *conform_leaf(Zip *zip, const Tuple *value, const Tuple *type) {
  Algebra *g = zip->g;
  Int found = value->leaf, wanted = type->leaf;
  if (cute_int_is_static(wanted)) {
    require_leaf(zip, cute_int_compare(g, INT_EQ, found, wanted), "{}", wanted, found);
    return type;
  }
  Int divisor = cute_int(wanted.value);
  require_leaf(zip, cute_int_is_multiple(g, found, divisor), "a multiple of {}", divisor, found);
  wanted.handle = cute_int_dynamic(g, found, wanted.width).handle;
  return with_basis_of(g, wanted, type);
}

static void conform_node(Zip *zip, Value *result, const Value *type) {
  if (type->kind == KIND_POINTER && type->alignment > result->alignment)
    cute_fail(zip->g, "the pointer must be aligned to %lld bytes, but only %lld are known",
              (long long)type->alignment, (long long)result->alignment);
  result->kind = type->kind;
  result->alignment = type->alignment;
}

const Value *cute_value_conform(Algebra *g, const Value *value, const Value *type) {
  if (type->kind == KIND_ANY || cute_type_equal(value, type))
    return value;
  if (values_relate(RELATION_STRUCTURE, value, type))
    return zip_values(&(Zip){.g = g, .leaf = conform_leaf, .node = conform_node}, value, type);
  cute_fail(g, "%s cannot become %s: they differ in more than their numbers",
            cute_type_text(g, value), cute_type_text(g, type));
  return value;
}
