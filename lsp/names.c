// Checks what needs no types: that each @name is a function, and that the arguments of calls,
// launches and ops fit in number and name.
#include "dialect/operation.h"
#include "lsp/analysis.h"
#include "passes/specialize/walker.h"

static bool is_function_name(const Expr *e) {
  return e->kind == EXPR_CONSTANT && e->value->kind == KIND_FUNCTION;
}

static void check_call(Specializer *s, const Expr *call, bool is_launch) {
  for (int i = 1; i < call->count; i++)
    if (call->items[i].kind == EXPR_CLAUSE)
      cute_launch_clause(s, call->items[i].name);
  if (!is_function_name(&call->items[0]))
    return;
  MlirOperation function =
      cute_callee_resolve(s, cute_evaluate(&s->e, &call->items[0], NULL), is_launch);
  if (!s->g.error)
    cute_match_call(s, function, call);
}

static void check_expression(Specializer *s, const Expr *e) {
  for (int i = 0; i < e->count; i++)
    check_expression(s, &e->items[i]);
  if (s->g.error)
    return;
  bool is_launch = e->kind == EXPR_OP && e->row->syntax == SYNTAX_LAUNCH;
  if (is_function_name(e))
    cute_symbol_resolve(s, cute_evaluate(&s->e, e, NULL));
  else if (e->kind == EXPR_CALL || is_launch ||
           (e->kind == EXPR_OP && e->row->syntax == SYNTAX_CALL))
    check_call(s, e, is_launch);
  else if (e->kind == EXPR_OP && !cute_row_is_language(e->row))
    cute_expression_check_operands(&s->g, e);
}

typedef struct NameCheck {
  Ops definitions;
  bool resolved;
} NameCheck;

static void check_op(Specializer *s, NameCheck *job, MlirOperation op) {
  const OpRow *row = cute_op_row_of(op);
  if (!row)
    return;
  check_expression(s, cute_op_expression(&s->g, op));
  if (row->syntax == SYNTAX_FUNCTION) {
    const Parameter *parameters = cute_function_parameters(&s->g, op);
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(cute_op_body(op, 0)); i++)
      if (parameters[i].fallback)
        check_expression(s, parameters[i].fallback);
  }
  if (s->g.error) {
    cute_diagnose(mlirOperationGetLocation(op), SEVERITY_ERROR, s->g.error, NULL);
    job->resolved = false;
  }
  s->g.error = NULL;
}

static void check_names(Specializer *s, void *data) {
  NameCheck *job = data;
  for (int i = 0; i < job->definitions.count; i++) {
    MlirOperation definition = job->definitions.items[i];
    if (cute_op_is(definition, "builtin.module")) // it has names of its own
      continue;
    s->e.names = cute_op_attribute(definition, "cute_names");
    check_op(s, job, definition);
    Ops ops = cute_ops_inside(s->g.arena, definition);
    for (int j = 0; j < ops.count; j++)
      check_op(s, job, ops.items[j]);
  }
}

bool cute_check_names(MlirOperation module, Ops definitions) {
  NameCheck job = {definitions, true};
  return cute_specializer_run(module, check_names, &job) && job.resolved;
}
