// cute.cast, and the conversions that other rules share with it.
#include "dialect/rules/cast.h"

#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/foreign.h"
#include "dialect/rules/tensor.h"
#include "layout/floats.h"

#include <inttypes.h>
#include <math.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

const Value *cute_value_of_int(Algebra *g, Int leaf) {
  return cute_value_of_tuple(g, KIND_INT_TUPLE, cute_tuple_leaf(g, leaf));
}

const Value *cute_value_of_scalar(Algebra *g, Element element, Handle handle) {
  return cute_value(g, (Value){.kind = KIND_SCALAR, .element = element, .handle = handle});
}

const Value *cute_value_of_truth(Algebra *g, Int truth) {
  if (cute_int_is_static(truth))
    return cute_value(g, (Value){.kind = KIND_BOOL, .truth = truth.value});
  return cute_value_of_scalar(g, ELEMENT_BOOL, truth.handle);
}

const Value *cute_value_of_tuple(Algebra *g, Kind kind, const Tuple *tuple) {
  if (kind == KIND_TILE)
    return cute_value(g, (Value){.kind = kind, .tile = cute_tile_of_shape(g, tuple)});
  return cute_value(g, (Value){.kind = kind, .tuple = tuple});
}

bool cute_value_is_leaf(const Value *value) {
  return cute_kind_is_tuple(value->kind) && value->tuple->kind == TUPLE_INT &&
         !value->tuple->has_basis;
}

const Tuple *cute_value_as_tuple(Algebra *g, const Value *value) {
  if (cute_kind_is_tuple(value->kind))
    return value->tuple;
  if (value->kind == KIND_SCALAR &&
      (value->element == ELEMENT_I32 || value->element == ELEMENT_I64))
    return cute_tuple_leaf(g, (Int){1, cute_elements[value->element].bits, value->handle});
  return NULL;
}

Int cute_value_int(Algebra *g, const Value *value, const char *what) {
  const Tuple *tuple = cute_value_as_tuple(g, value);
  if (tuple && tuple->kind == TUPLE_INT && !tuple->has_basis)
    return tuple->leaf;
  const char *hint = value->kind == KIND_SCALAR ? "; cute.convert changes a number's type" : "";
  if (value->kind == KIND_FOREIGN && strcmp(value->text, "index") == 0)
    hint = "; `cute.cast %x : i64` makes one";
  cute_fail(g, "%s must be an integer (a leaf, an i32 or an i64), but is %s%s", what,
            cute_type_text(g, value), hint);
  return cute_int(1);
}

int64_t cute_value_static_int(Algebra *g, const Value *value, const char *what) {
  Int leaf = cute_value_int(g, value, what);
  if (cute_int_is_static(leaf))
    return leaf.value;
  cute_fail(g, "%s must be known at compile time, but is %s", what, cute_type_text(g, value));
  return 1;
}

Int cute_value_truth(Algebra *g, const Value *value, const char *what) {
  if (value->kind == KIND_BOOL)
    return cute_int(value->truth);
  if (value->kind == KIND_SCALAR && value->element == ELEMENT_BOOL)
    return (Int){1, 1, value->handle};
  if (cute_value_is_leaf(value))
    return cute_int_compare(g, INT_NE, value->tuple->leaf, cute_int(0));
  cute_fail(g, "%s must be a truth value, but is %s%s", what, cute_type_text(g, value),
            value->kind == KIND_SCALAR ? "; compare it, as in ne(%x, 0)" : "");
  return cute_int(1);
}

// ---- Numbers as scalars

static void require_in_range(Algebra *g, Int leaf, const ElementRow *type) {
  bool is_signed = type->number == NUMBER_SIGNED;
  int bits = type->number == NUMBER_BOOL ? 1 : type->bits - is_signed;
  if (is_signed && cute_int_width(leaf) <= type->bits)
    return;
  int64_t most = bits >= 63 ? INT64_MAX : (INT64_C(1) << bits) - 1;
  Int above = cute_int_compare(g, INT_LE, cute_int(is_signed ? -most - 1 : 0), leaf);
  Int below = cute_int_compare(g, INT_LE, leaf, cute_int(most));
  cute_require(g, cute_bool_and(g, above, below),
               cute_arena_format(g->arena, "{} does not fit in %s", type->name), leaf);
}

static Handle float_constant(Call *call, double number, Element element) {
  static const double overflows_at[ELEMENT_COUNT] = {[ELEMENT_F16] = 0x1.ffep15,
                                                     [ELEMENT_BF16] = 0x1.ffp127,
                                                     [ELEMENT_F32] = 0x1.ffffffp127,
                                                     [ELEMENT_F64] = INFINITY};
  const char *name = cute_elements[element].name;
  if (overflows_at[element] == 0 && (number != 0 || signbit(number)))
    cute_fail(call->g, "%g as %s needs a conversion: write convert(%g, %s)", number, name, number,
              name);
  else if (number != 0 && isfinite(number) && fabs(number) >= overflows_at[element])
    cute_fail(call->g, "%g does not fit in %s", number, name);
  if (!call->ir)
    return NULL;
  MlirType type = cute_register_type(call->ir, element);
  return (mlirTypeIsAInteger(type) ? cute_build_int(call->ir, 0, type)
                                   : cute_build_float(call->ir, number, type))
      .ptr;
}

Handle cute_value_scalar(Call *call, const Value *value, Element element) {
  const ElementRow *type = &cute_elements[element];
  bool is_float = type->number == NUMBER_FLOAT;
  if (value->kind == KIND_SCALAR && value->element == element)
    return value->handle;
  if (value->kind == KIND_FLOAT && is_float)
    return float_constant(call, value->number, element);
  if (value->kind == KIND_BOOL && element == ELEMENT_BOOL)
    return call->ir ? cute_build_leaf(call->ir, cute_int(value->truth), 1).ptr : NULL;
  if (cute_value_is_leaf(value)) {
    Int leaf = value->tuple->leaf;
    if (is_float && cute_int_is_static(leaf))
      return float_constant(call,
                            element == ELEMENT_F64
                                ? (double)leaf.value
                                : cute_float_of_integer_to_odd((uint64_t)leaf.value, true),
                            element);
    if (!is_float) {
      require_in_range(call->g, leaf, type);
      int width = element == ELEMENT_BOOL ? 1 : type->bits;
      return call->ir ? cute_build_leaf(call->ir, leaf, width).ptr : NULL;
    }
  }
  cute_fail(call->g, "expected %s, but got %s; cute.convert changes a number's type", type->name,
            cute_type_text(call->g, value));
  return NULL;
}

// ---- Casts

static bool same_fields(const Value *a, const Value *b) {
  if (a->kind != KIND_STRUCT || b->kind != KIND_STRUCT || a->field_count != b->field_count)
    return false;
  for (int i = 0; i < a->field_count; i++)
    if (strcmp(a->fields[i].name, b->fields[i].name) != 0)
      return false;
  return true;
}

static const Value *with_fields(Algebra *g, const Value *record, const Field *fields) {
  return cute_value(
      g, (Value){.kind = record->kind, .field_count = record->field_count, .fields = fields});
}

// The type of a TMA atom may be written without its last field: see dialect/atoms/tma_atom.c.
static bool omits_floor(const Value *type, const Value *atom) {
  return type->kind == KIND_COPY_ATOM && atom->kind == KIND_COPY_ATOM &&
         atom->field_count == type->field_count + 1 &&
         strcmp(atom->fields[type->field_count].name, "floor") == 0;
}

const Value *cute_cast(Call *call, const Value *value, const Value *type) {
  Algebra *g = call->g;
  if (omits_floor(type, value))
    value = with_fields(g, type, value->fields);
  if (cute_type_equal(value, type))
    return value;
  if (type->kind == KIND_FOREIGN || value->kind == KIND_FOREIGN)
    return cute_cast_foreign(call, value, type);
  const Tuple *tuple = cute_value_as_tuple(g, value);
  bool to_float = type->kind == KIND_SCALAR && cute_elements[type->element].number == NUMBER_FLOAT;
  if (tuple && value->kind == KIND_SCALAR && !to_float)
    value = cute_value_of_tuple(g, KIND_INT_TUPLE, tuple);
  if (type->kind == KIND_SCALAR)
    return cute_value_of_scalar(g, type->element, cute_value_scalar(call, value, type->element));
  if (same_fields(value, type)) {
    Field *fields = CUTE_NEW(g->arena, Field, type->field_count);
    for (int i = 0; i < type->field_count; i++)
      fields[i] = (Field){type->fields[i].name,
                          cute_cast(call, value->fields[i].value, type->fields[i].value)};
    return with_fields(g, type, fields);
  }
  if (tuple && type->kind == KIND_TILE)
    value = cute_value_of_tuple(g, KIND_TILE, tuple);
  return cute_value_conform(g, value, type);
}

void cute_rule_cast(Call *call) {
  const Value *value = call->operands[0];
  cute_call_return(call, call->written ? cute_cast(call, value, call->written) : value);
}

void cute_rule_placeholder(Call *call) {
  Algebra *g = call->g;
  const Value *type = call->written;
  if (!type || type->kind == KIND_ANY || type->kind == KIND_FOREIGN ||
      cute_value_holds_registers(g, type)) {
    cute_fail(g, "needs a type of this dialect, or a scalar's, that holds no registers");
    return;
  }
  int count = cute_value_slot_count(type);
  const Slot *slots = cute_value_slots(g, type);
  Handle *zeros = CUTE_NEW(g->arena, Handle, count);
  for (int i = 0; call->ir && i < count; i++) {
    MlirType slot = cute_slot_type(call->ir, slots[i]);
    zeros[i] = cute_build_value(call->ir, (OpSpec){"llvm.mlir.zero", RESULTS(slot)}).ptr;
  }
  cute_call_return(call, cute_value_bind(g, type, zeros));
}

// ---- Joins

static bool is_constant_number(const Value *value) {
  return value->kind == KIND_BOOL || value->kind == KIND_FLOAT ||
         (cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf));
}

const Value *cute_join(Algebra *g, const Value *a, const Value *b) {
  if (cute_type_equal(a, b))
    return a;
  if (same_fields(a, b)) {
    Field *fields = CUTE_NEW(g->arena, Field, a->field_count);
    for (int i = 0; i < a->field_count; i++)
      fields[i] = (Field){a->fields[i].name, cute_join(g, a->fields[i].value, b->fields[i].value)};
    return with_fields(g, a, fields);
  }
  if (is_constant_number(a) && b->kind == KIND_SCALAR)
    return b;
  if (is_constant_number(b) && a->kind == KIND_SCALAR)
    return a;
  if (a->kind == KIND_BOOL && b->kind == KIND_BOOL)
    return cute_value_of_scalar(g, ELEMENT_BOOL, NULL);
  if (is_constant_number(a) && is_constant_number(b) && a->kind != KIND_BOOL &&
      b->kind != KIND_BOOL && (a->kind == KIND_FLOAT || b->kind == KIND_FLOAT))
    return cute_value_of_scalar(g, ELEMENT_F64, NULL);
  const Tuple *left = cute_value_as_tuple(g, a);
  const Tuple *right = cute_value_as_tuple(g, b);
  if (left && right && a->kind != b->kind) {
    Kind kind = left->has_underscore ? KIND_COORD : KIND_INT_TUPLE;
    return cute_type_join(g, cute_value_of_tuple(g, kind, left),
                          cute_value_of_tuple(g, kind, right));
  }
  return cute_type_join(g, a, b);
}
