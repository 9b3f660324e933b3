// Expressions and function parameters, stored as builtin attributes:
//
//   %a           the operand's index, an i32      f(a, b)      {op = "f", items = [a, b]}
//   4, f32, _    the constant's type              f<1, 2>(a)   ... with parameters = array<i64>
//   @f           a symbol reference               @f(a)        {call, items = [@f, a]}
//   "text"       a string                         grid(a)      {clause = "grid", items = [a]}
//   n = a        {name = "n", value = a}
//
// A function's parameter is {name = "n", default = a, restrict}. The generic form and bytecode can
// hold anything here, so reading checks everything.
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include <string.h>

// ---- Writing

typedef struct Dictionary {
  MlirContext context;
  int count;
  MlirNamedAttribute entries[3];
} Dictionary;

static void put(Dictionary *d, const char *key, MlirAttribute value) {
  MlirIdentifier name = mlirIdentifierGet(d->context, mlirStringRefCreateFromCString(key));
  d->entries[d->count++] = mlirNamedAttributeGet(name, value);
}

static MlirAttribute finish(const Dictionary *d) {
  return mlirDictionaryAttrGet(d->context, d->count, d->entries);
}

static MlirAttribute string(MlirContext context, const char *text) {
  return mlirStringAttrGet(context, mlirStringRefCreateFromCString(text));
}

static bool within_limit(Algebra *g, int depth) {
  if (depth > LIMIT_EXPRESSION_DEPTH)
    cute_fail(g, "an expression may nest at most %d deep", LIMIT_EXPRESSION_DEPTH);
  return !g->error;
}

static MlirAttribute encode(Algebra *g, MlirContext context, const Expr *e, int depth);

static MlirAttribute encode_items(Algebra *g, MlirContext context, const Expr *e, int depth) {
  MlirAttribute *items = CUTE_NEW(g->arena, MlirAttribute, e->count);
  for (int i = 0; i < e->count; i++)
    items[i] = encode(g, context, &e->items[i], depth + 1);
  return mlirArrayAttrGet(context, e->count, items);
}

static MlirAttribute encode_unnamed(Algebra *g, MlirContext context, const Expr *e, int depth) {
  Dictionary d = {.context = context};
  switch (e->kind) {
  case EXPR_OPERAND: return mlirIntegerAttrGet(mlirIntegerTypeGet(context, 32), e->operand);
  case EXPR_QUOTED: return string(context, e->value->text);
  case EXPR_CONSTANT:
    if (e->value->kind == KIND_FUNCTION)
      return mlirFlatSymbolRefAttrGet(context, mlirStringRefCreateFromCString(e->value->text));
    return mlirTypeAttrGet(cute_type_get(g, context, e->value));
  case EXPR_CALL: put(&d, "call", mlirUnitAttrGet(context)); break;
  case EXPR_CLAUSE: put(&d, "clause", string(context, e->name)); break;
  case EXPR_OP:
    put(&d, "op", string(context, e->row->name));
    if (e->has_parameters)
      put(&d, "parameters", mlirDenseI64ArrayGet(context, e->parameter_count, e->parameters));
    break;
  }
  put(&d, "items", encode_items(g, context, e, depth));
  return finish(&d);
}

static MlirAttribute encode(Algebra *g, MlirContext context, const Expr *e, int depth) {
  if (!within_limit(g, depth))
    return mlirUnitAttrGet(context);
  MlirAttribute value = encode_unnamed(g, context, e, depth);
  if (!e->name || e->kind == EXPR_CLAUSE)
    return value;
  Dictionary d = {.context = context};
  put(&d, "name", string(context, e->name));
  put(&d, "value", value);
  return finish(&d);
}

bool cute_expression_is_plain(const Expr *op) {
  for (int i = 0; i < op->count; i++)
    if (op->items[i].kind != EXPR_OPERAND || op->items[i].operand != i || op->items[i].name)
      return false;
  return true;
}

void cute_state_add_expressions(Algebra *g, MlirOperationState *state, const Expr *op) {
  MlirContext context = mlirLocationGetContext(state->location);
  if (!cute_expression_is_plain(op))
    cute_state_add_attribute(state, ATTRIBUTE_EXPRESSIONS, encode_items(g, context, op, 0));
}

void cute_state_add_function_parameters(Algebra *g, MlirOperationState *state, int count,
                                        const Parameter *parameters) {
  MlirContext context = mlirLocationGetContext(state->location);
  MlirAttribute *list = CUTE_NEW(g->arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) {
    Dictionary d = {.context = context};
    put(&d, "name", string(context, parameters[i].name));
    if (parameters[i].fallback)
      put(&d, "default", encode(g, context, parameters[i].fallback, 1));
    if (parameters[i].unaliased)
      put(&d, "restrict", mlirUnitAttrGet(context));
    list[i] = finish(&d);
  }
  cute_state_add_attribute(state, ATTRIBUTE_PARAMETERS, mlirArrayAttrGet(context, count, list));
}

// ---- Reading

typedef struct Decoder {
  Algebra *g;
  int operand_count;
  int operands_used; // each operand is used once, in order
} Decoder;

static void malformed(Decoder *d) { cute_fail(d->g, "has a malformed expression attribute"); }

// Null unless `dictionary` is one, and has that key.
static MlirAttribute entry(MlirAttribute dictionary, const char *key) {
  if (!dictionary.ptr || !mlirAttributeIsADictionary(dictionary))
    return (MlirAttribute){0};
  return mlirDictionaryAttrGetElementByName(dictionary, mlirStringRefCreateFromCString(key));
}

static const char *text_of(Decoder *d, MlirAttribute attribute) {
  if (!attribute.ptr || !mlirAttributeIsAString(attribute)) {
    malformed(d);
    return "";
  }
  MlirStringRef text = mlirStringAttrGetValue(attribute);
  return cute_arena_string(d->g->arena, text.length ? text.data : "", text.length);
}

static Expr decode(Decoder *d, MlirAttribute attribute, int depth);

static void decode_items(Decoder *d, MlirAttribute array, int depth, Expr *e) {
  if (!array.ptr || !mlirAttributeIsAArray(array)) {
    malformed(d);
    return;
  }
  e->count = (int)mlirArrayAttrGetNumElements(array);
  Expr *items = CUTE_NEW(d->g->arena, Expr, e->count);
  for (int i = 0; i < e->count; i++) {
    items[i] = decode(d, mlirArrayAttrGetElement(array, i), depth + 1);
    if (items[i].kind == EXPR_CLAUSE && !(depth == 0 && e->row->syntax == SYNTAX_LAUNCH))
      malformed(d);
  }
  e->items = items;
}

static void decode_op(Decoder *d, MlirAttribute dictionary, Expr *e) {
  const char *name = text_of(d, entry(dictionary, "op"));
  e->row = cute_op_row(name, strlen(name));
  MlirAttribute list = entry(dictionary, "parameters");
  if (!e->row || cute_row_is_language(e->row) ||
      (list.ptr && !mlirAttributeIsADenseI64Array(list))) {
    malformed(d);
    return;
  }
  e->has_parameters = list.ptr != NULL;
  e->parameter_count = list.ptr ? (int)mlirDenseArrayGetNumElements(list) : 0;
  int64_t *parameters = CUTE_NEW(d->g->arena, int64_t, e->parameter_count);
  for (int i = 0; i < e->parameter_count; i++)
    parameters[i] = mlirDenseI64ArrayGetElement(list, i);
  e->parameters = parameters;
  cute_call_check_parameters(&(Call){.row = e->row,
                                     .g = d->g,
                                     .has_parameters = e->has_parameters,
                                     .parameter_count = e->parameter_count});
}

static Expr decode_compound(Decoder *d, MlirAttribute dictionary, int depth) {
  Expr e = {.kind = EXPR_OP};
  if (entry(dictionary, "call").ptr) {
    e.kind = EXPR_CALL;
  } else if (entry(dictionary, "clause").ptr) {
    e.kind = EXPR_CLAUSE;
    e.name = text_of(d, entry(dictionary, "clause"));
  } else {
    decode_op(d, dictionary, &e);
  }
  decode_items(d, entry(dictionary, "items"), depth, &e);
  if (e.kind == EXPR_CALL && !cute_expression_has_callee(&e))
    malformed(d);
  return e;
}

// Whether the parser could have made it.
static bool is_constant(const Value *value) {
  if (value->kind == KIND_INT_TUPLE)
    return value->tuple->kind == TUPLE_INT && cute_int_is_static(value->tuple->leaf);
  if (value->kind == KIND_COORD)
    return value->tuple->kind == TUPLE_UNDERSCORE;
  return value->kind >= KIND_NONE && value->kind <= KIND_TYPE;
}

static Expr decode_unnamed(Decoder *d, MlirAttribute attribute, int depth) {
  Algebra *g = d->g;
  if (cute_attribute_is_i32(attribute)) {
    if (mlirIntegerAttrGetValueInt(attribute) != d->operands_used ||
        d->operands_used == d->operand_count)
      malformed(d);
    return (Expr){.kind = EXPR_OPERAND, .operand = d->operands_used++};
  }
  if (mlirAttributeIsAString(attribute)) {
    Value text = {.kind = KIND_STRING, .text = text_of(d, attribute)};
    return (Expr){.kind = EXPR_QUOTED, .value = cute_value(g, text)};
  }
  if (mlirAttributeIsAFlatSymbolRef(attribute)) {
    MlirStringRef name = mlirFlatSymbolRefAttrGetValue(attribute);
    Value function = {.kind = KIND_FUNCTION,
                      .text = cute_arena_string(g->arena, name.data, name.length)};
    return (Expr){.kind = EXPR_CONSTANT, .value = cute_value(g, function)};
  }
  if (!mlirAttributeIsAType(attribute))
    return decode_compound(d, attribute, depth);
  const Value *value = cute_type_value(g, mlirTypeAttrGetValue(attribute));
  if (!is_constant(value))
    malformed(d);
  return (Expr){.kind = EXPR_CONSTANT, .value = value};
}

static Expr decode(Decoder *d, MlirAttribute attribute, int depth) {
  static const Value none = {.kind = KIND_NONE};
  if (!within_limit(d->g, depth))
    return (Expr){.kind = EXPR_CONSTANT, .value = &none};
  MlirAttribute value = entry(attribute, "value");
  if (!value.ptr)
    return decode_unnamed(d, attribute, depth);
  Expr e = decode_unnamed(d, value, depth);
  e.name = text_of(d, entry(attribute, "name"));
  return e;
}

bool cute_expression_has_callee(const Expr *call) {
  if (call->count == 0 || call->items[0].name)
    return false;
  const Expr *callee = &call->items[0];
  return callee->kind == EXPR_OPERAND ||
         (callee->kind == EXPR_CONSTANT && callee->value->kind == KIND_FUNCTION);
}

bool cute_op_has_expressions(MlirOperation op) {
  return cute_op_row_of(op) && cute_stored_attribute(op, ATTRIBUTE_EXPRESSIONS).ptr;
}

const Expr *cute_op_expression(Algebra *g, MlirOperation op) {
  Call call = {.g = g};
  cute_op_read_parameters(op, &call);
  cute_call_check_parameters(&call);
  Expr *e = CUTE_NEW(g->arena, Expr, 1);
  *e = (Expr){.kind = EXPR_OP,
              .row = call.row,
              .has_parameters = call.has_parameters,
              .parameter_count = call.parameter_count,
              .parameters = call.parameters};
  Decoder d = {.g = g, .operand_count = (int)mlirOperationGetNumOperands(op)};
  MlirAttribute stored = cute_stored_attribute(op, ATTRIBUTE_EXPRESSIONS);
  if (stored.ptr) {
    decode_items(&d, stored, 0, e);
    if (d.operands_used != d.operand_count)
      malformed(&d);
    return e;
  }
  Expr *items = CUTE_NEW(g->arena, Expr, d.operand_count);
  for (int i = 0; i < d.operand_count; i++)
    items[i] = (Expr){.kind = EXPR_OPERAND, .operand = i};
  e->count = d.operand_count;
  e->items = items;
  return e;
}

static MlirAttribute parameter_entry(MlirOperation function, int index, const char *key) {
  MlirAttribute list = cute_stored_attribute(function, ATTRIBUTE_PARAMETERS);
  if (!list.ptr || !mlirAttributeIsAArray(list) || index >= mlirArrayAttrGetNumElements(list))
    return (MlirAttribute){0};
  return entry(mlirArrayAttrGetElement(list, index), key);
}

MlirStringRef cute_function_parameter_name(MlirOperation function, int index) {
  MlirAttribute name = parameter_entry(function, index, "name");
  return name.ptr && mlirAttributeIsAString(name) ? mlirStringAttrGetValue(name)
                                                  : mlirStringRefCreate("", 0);
}

const Parameter *cute_function_parameters(Algebra *g, MlirOperation function) {
  MlirBlock body = mlirRegionGetFirstBlock(mlirOperationGetRegion(function, 0));
  int count = (int)mlirBlockGetNumArguments(body);
  Parameter *parameters = CUTE_NEW(g->arena, Parameter, count);
  Decoder d = {.g = g};
  for (int i = 0; i < count; i++) {
    if (!cute_function_parameter_name(function, i).length)
      cute_fail(g, "has no name for parameter %d in '" ATTRIBUTE_PARAMETERS "'", i);
    parameters[i].name = text_of(&d, parameter_entry(function, i, "name"));
    parameters[i].unaliased = parameter_entry(function, i, "restrict").ptr != NULL;
    MlirAttribute stored = parameter_entry(function, i, "default");
    if (stored.ptr) {
      Expr *fallback = CUTE_NEW(g->arena, Expr, 1);
      *fallback = decode(&d, stored, 1);
      if (fallback->name)
        malformed(&d);
      parameters[i].fallback = fallback;
    }
  }
  return parameters;
}
