// An op as an application of its row: its parameters, its inferred results and its effects.
#include "dialect/operation.h"

#include "dialect/glue/hooks.h"
#include "dialect/rules/foreign.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include <inttypes.h>
#include <string.h>

bool cute_op_traits(int index, OpTraits *traits) {
  if (index >= cute_op_row_count)
    return false;
  const OpRow *row = &cute_op_rows[index];
  *traits = (OpTraits){.row = row,
                       .name = row->name,
                       .parameter_count = row->parameter_name_count,
                       .parameter_names = row->parameter_names,
                       .is_constant = strcmp(row->name, "static") == 0,
                       .is_terminator = row->syntax == SYNTAX_TERMINATOR,
                       .is_function = row->syntax == SYNTAX_FUNCTION};
  return true;
}

const OpRow *cute_op_row_of(MlirOperation op) {
  const void *id = mlirOperationGetTypeID(op).ptr;
  uintptr_t offset = (uintptr_t)id - (uintptr_t)cute_op_rows;
  return offset < cute_op_row_count * sizeof(OpRow) ? id : NULL;
}

MlirAttribute cute_stored_attribute(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, mlirStringRefCreateFromCString(name));
}

void cute_state_add_attribute(MlirOperationState *state, const char *name, MlirAttribute value) {
  MlirIdentifier key =
      mlirIdentifierGet(mlirAttributeGetContext(value), mlirStringRefCreateFromCString(name));
  MlirNamedAttribute named = mlirNamedAttributeGet(key, value);
  mlirOperationStateAddAttributes(state, 1, &named);
}

// ---- Parameters, stored as NVIDIA's dialect names them

static void read_parameter(Call *call, const char *name, MlirAttribute attribute) {
  ParameterForm form = call->row->parameters;
  bool modes = form == PARAMETERS_MODES || form == PARAMETERS_OPTIONAL_MODES;
  Arena *arena = call->g->arena;
  int64_t *parameters = (int64_t *)call->parameters;
  if (modes && mlirAttributeIsADenseI32Array(attribute)) {
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(attribute); i++)
      CUTE_PUSH(arena, parameters, call->parameter_count,
                mlirDenseI32ArrayGetElement(attribute, i));
  } else if (form == PARAMETERS_INTEGERS && cute_attribute_is_i32(attribute)) {
    CUTE_PUSH(arena, parameters, call->parameter_count, mlirIntegerAttrGetValueInt(attribute));
  } else if (form == PARAMETERS_FLAG && mlirAttributeIsAUnit(attribute)) {
    CUTE_PUSH(arena, parameters, call->parameter_count, 1);
  } else {
    const char *integers = modes ? "an array<i32>" : "an i32";
    cute_fail(call->g, "attribute '%s' must be %s", name,
              form == PARAMETERS_FLAG ? "a unit" : integers);
  }
  call->parameters = parameters;
  call->has_parameters = true;
}

void cute_op_read_parameters(MlirOperation op, Call *call) {
  call->row = cute_op_row_of(op);
  call->has_parameters = false;
  call->parameter_count = 0;
  call->parameters = NULL;
  for (int i = 0; i < call->row->parameter_name_count; i++) {
    MlirAttribute attribute = cute_stored_attribute(op, call->row->parameter_names[i]);
    if (attribute.ptr)
      read_parameter(call, call->row->parameter_names[i], attribute);
  }
}

bool cute_attribute_is_i32(MlirAttribute attribute) {
  return mlirAttributeIsAInteger(attribute) &&
         mlirTypeEqual(mlirAttributeGetType(attribute),
                       mlirIntegerTypeGet(mlirAttributeGetContext(attribute), 32));
}

void cute_state_add_parameters(Algebra *g, MlirOperationState *state, const Expr *op) {
  if (!op->has_parameters)
    return;
  int32_t *narrow = CUTE_NEW(g->arena, int32_t, op->parameter_count);
  for (int i = 0; i < op->parameter_count; i++) {
    narrow[i] = (int32_t)op->parameters[i];
    if (narrow[i] != op->parameters[i])
      cute_fail(g, "the parameter %" PRId64 " does not fit 32 bits", op->parameters[i]);
  }
  MlirContext context = mlirLocationGetContext(state->location);
  const OpRow *row = op->row;
  for (int i = 0; i < row->parameter_name_count; i++) {
    MlirAttribute value = {0};
    if (row->parameters == PARAMETERS_MODES || row->parameters == PARAMETERS_OPTIONAL_MODES)
      value = mlirDenseI32ArrayGet(context, op->parameter_count, narrow);
    else if (i < op->parameter_count && row->parameters == PARAMETERS_INTEGERS)
      value = mlirIntegerAttrGet(mlirIntegerTypeGet(context, 32), narrow[i]);
    else if (i < op->parameter_count && narrow[i])
      value = mlirUnitAttrGet(context);
    if (value.ptr)
      cute_state_add_attribute(state, row->parameter_names[i], value);
  }
}

MlirOperation cute_op_create(const Call *call, MlirLocation location, const MlirValue *operands,
                             const MlirType *result_types) {
  const char *name = cute_arena_format(call->g->arena, "cute.%s", call->row->name);
  MlirOperationState state = mlirOperationStateGet(mlirStringRefCreateFromCString(name), location);
  cute_state_add_parameters(call->g, &state,
                            &(Expr){.row = call->row,
                                    .has_parameters = call->has_parameters,
                                    .parameter_count = call->parameter_count,
                                    .parameters = call->parameters});
  if (call->count)
    mlirOperationStateAddOperands(&state, call->count, operands);
  if (call->result_count)
    mlirOperationStateAddResults(&state, call->result_count, result_types);
  return mlirOperationCreate(&state);
}

// ---- Inference

Call cute_expression_results(Algebra *g, const Expr *op, int count, const MlirValue *operands,
                             MlirType written) {
  const Value **types = CUTE_NEW(g->arena, const Value *, count);
  for (int i = 0; i < count; i++)
    types[i] = cute_type_value(g, mlirValueGetType(operands[i]));
  Call call = {.row = op->row,
               .g = g,
               .has_parameters = op->has_parameters,
               .parameter_count = op->parameter_count,
               .parameters = op->parameters,
               .written = written.ptr ? cute_type_value(g, written) : NULL};
  if (g->error)
    return call;
  call.count = count;
  if (cute_expression_is_plain(op)) {
    call.operands = types;
    cute_call_apply(&call);
  } else {
    cute_expression_infer(op, types, &call);
  }
  return call;
}

Call cute_op_results(Algebra *g, MlirOperation op) {
  int count = (int)mlirOperationGetNumOperands(op);
  MlirValue *operands = CUTE_NEW(g->arena, MlirValue, count);
  for (int i = 0; i < count; i++)
    operands[i] = mlirOperationGetOperand(op, i);
  MlirType written = {0};
  if (mlirOperationGetNumResults(op))
    written = mlirValueGetType(mlirOperationGetResult(op, 0));
  return cute_expression_results(g, cute_op_expression(g, op), count, operands, written);
}

const Value *cute_implied_result(Algebra *g, const Call *call, int index) {
  const Value *result = call->results[index];
  if (!cute_kind_is_literal(result->kind) || !call->operands)
    return result;
  for (int i = 0; i < call->count; i++)
    if (!cute_type_equal(call->operands[i], cute_type_without_divisors(g, call->operands[i])))
      return result;
  return cute_type_without_divisors(g, result);
}

typedef struct Examination {
  Algebra g;
  MlirOperation op;
  bool report;
  void (*work)(Algebra *g, MlirOperation op, void *data);
  void *data;
} Examination;

static void examine(void *data) {
  Examination *e = data;
  e->work(&e->g, e->op, e->data);
  if (e->g.error && e->report) {
    const char *name = cute_op_row_of(e->op)->name;
    const char *message = cute_arena_format(e->g.arena, "'cute.%s' op %s", name, e->g.error);
    cute_diagnose(mlirOperationGetLocation(e->op), SEVERITY_ERROR, message, NULL);
  }
}

bool cute_op_examine(MlirOperation op, bool report,
                     void (*work)(Algebra *g, MlirOperation op, void *data), void *data) {
  Arena arena = {0};
  Examination e = {.g.arena = &arena, .op = op, .report = report, .work = work, .data = data};
  bool finished = cute_arena_guard(&arena, examine, &e);
  if (!finished && report)
    cute_diagnose(mlirOperationGetLocation(op), SEVERITY_ERROR, "out of memory", NULL);
  cute_arena_release(&arena);
  return finished && !e.g.error;
}

// ---- Effects

// NULL for one of MLIR's own types.
static const Value *tree_of(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  return cute_type_is_ours(type) ? cute_glue_type_contents(type)->value : NULL;
}

static bool is_of_kind(MlirValue value, Kind kind) {
  const Value *type = tree_of(value);
  return type && type->kind == kind;
}

static bool is_static(MlirValue value) {
  const Value *type = tree_of(value);
  return type && type->kind != KIND_ANY && cute_value_slot_count(type) == 0;
}

static bool has_operand_of_kind(MlirOperation op, Kind kind) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (is_of_kind(mlirOperationGetOperand(op, i), kind))
      return true;
  return false;
}

bool cute_op_has_placeholder(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    if (is_of_kind(mlirOperationGetResult(op, i), KIND_ANY))
      return true;
  return has_operand_of_kind(op, KIND_ANY);
}

bool cute_op_is_in_generic_code(MlirOperation op) {
  while ((op = mlirOperationGetParentOperation(op)).ptr) {
    const OpRow *row = cute_op_row_of(op);
    if (row && row->syntax == SYNTAX_FUNCTION)
      return true;
  }
  return false;
}

static void count_preconditions(Algebra *g, MlirOperation op, void *count) {
  cute_op_results(g, op);
  *(int *)count = g->preconditions;
}

static bool can_fail_at_run_time(MlirOperation op) {
  bool all_static = true;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    all_static &= is_static(mlirOperationGetOperand(op, i));
  int count = 0;
  return !all_static && (!cute_op_examine(op, false, count_preconditions, &count) || count > 0);
}

static Effect effect_of(MlirOperation op) {
  Effect effect = cute_op_row_of(op)->effect;
  // An op that is not specialized yet may turn out to do anything.
  if (effect == EFFECT_WRITE || cute_op_has_expressions(op) || cute_op_has_placeholder(op) ||
      can_fail_at_run_time(op))
    return EFFECT_WRITE;
  if (cute_op_copies_vector(op))
    return EFFECT_READ;
  if (effect == EFFECT_FRAGMENTS)
    return has_operand_of_kind(op, KIND_TENSOR) ? EFFECT_READ : EFFECT_NONE;
  return effect;
}

OpEffects cute_op_effects(MlirOperation op) {
  Effect effect = effect_of(op);
  return (OpEffects){.reads = effect != EFFECT_NONE, .writes = effect == EFFECT_WRITE};
}

bool cute_op_folds(MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  for (intptr_t i = 0; i < count; i++)
    if (!is_static(mlirOperationGetResult(op, i)))
      return false;
  return count > 0 && effect_of(op) == EFFECT_NONE;
}
