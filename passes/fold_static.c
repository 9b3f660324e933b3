// cute-fold-static: a pure op whose results are static becomes cute.static, and unused pure ops go.
#include "dialect/dialect.h"
#include "dialect/expression.h"
#include "passes/passes.h"
#include "passes/run.h"

static bool is_static(Algebra *g, MlirValue value) {
  const Value *type = cute_type_value(g, mlirValueGetType(value));
  return type->kind != KIND_ANY && !cute_value_slot_count(type);
}

// A static result may hold only under a run-time condition, whose check must stay.
static bool has_run_time_precondition(Algebra *g, MlirOperation op, const OpRow *row) {
  Algebra trial = {.arena = g->arena};
  Call call = {.row = row, .g = &trial, .count = (int)mlirOperationGetNumOperands(op)};
  const Value **operands = CUTE_NEW(g->arena, const Value *, call.count);
  bool any_dynamic = false;
  for (int i = 0; i < call.count; i++) {
    operands[i] = cute_type_value(g, mlirValueGetType(mlirOperationGetOperand(op, i)));
    any_dynamic |= cute_value_slot_count(operands[i]) > 0;
  }
  if (!any_dynamic)
    return false;
  call.operands = operands;
  if (mlirOperationGetNumResults(op))
    call.written = cute_type_value(g, mlirValueGetType(mlirOperationGetResult(op, 0)));
  cute_op_read_parameters(op, &call);
  return !cute_call_apply(&call) || trial.preconditions;
}

static void fold(Builder *b, MlirOperation op) {
  const OpRow *row = cute_op_row_of(op);
  if (!row || row->effect > EFFECT_FRAGMENTS || !row->rule || cute_op_has_expressions(op))
    return;
  bool used = false;
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    MlirValue result = mlirOperationGetResult(op, i);
    if (cute_has_uses(result) && !is_static(b->g, result))
      return;
    used |= cute_has_uses(result);
  }
  if ((used && row->syntax == SYNTAX_RESULT) || has_run_time_precondition(b->g, op, row))
    return;
  cute_builder_move_before(b, op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    MlirValue result = mlirOperationGetResult(op, i);
    if (cute_has_uses(result))
      mlirValueReplaceAllUsesOfWith(
          result, cute_build_value(b, (OpSpec){"cute.static", RESULTS(mlirValueGetType(result))}));
  }
  mlirOperationDestroy(op);
}

static void fold_module(Builder *b, MlirOperation module, const void *options) {
  (void)options;
  Ops functions = cute_functions_inside(b->g->arena, module);
  for (int i = 0; i < functions.count; i++) {
    Ops ops = cute_ops_inside(b->g->arena, functions.items[i]);
    // Backwards, so that an op's users have gone before it is looked at.
    for (int j = ops.count - 1; j >= 0 && !b->g->error; j--)
      fold(b, ops.items[j]);
  }
}

bool cute_pass_fold_static(MlirOperation module) {
  return cute_pass_run(module, fold_module, NULL);
}
