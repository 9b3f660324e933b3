// cute-fold-static: a pure op whose results are static becomes cute.static, and unused pure ops go.
// In a kernel, divisions then sink to their uses.
#include "dialect/dialect.h"
#include "dialect/glue/hooks.h"
#include "passes/passes.h"
#include "passes/run.h"
#include "passes/sink_divisions.h"

static void fold(Builder *b, MlirOperation op) {
  const OpRow *row = cute_op_row_of(op);
  if (!row || row->effect > EFFECT_FRAGMENTS)
    return;
  bool used = false;
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    used |= cute_has_uses(mlirOperationGetResult(op, i));
  // A static result may hold only under a run-time condition, whose check counts as a write.
  if (used ? row->syntax == SYNTAX_RESULT || !cute_op_folds(op) : cute_op_effects(op).writes)
    return;
  cute_build_move_before(b, op);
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
    if (cute_op_is(functions.items[i], "gpu.func"))
      cute_sink_divisions(b->g->arena, functions.items[i]);
  }
}

bool cute_pass_fold_static(MlirOperation module) {
  return cute_pass_run(module, fold_module, NULL);
}
