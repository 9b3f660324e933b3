// Applies a client's ops. Each becomes an Expr, as the parser would make it, for the evaluator that
// serves source too.
#include "capi/builder/handle.h"

#include "capi/options.h"
#include "compiler/module.h"
#include "dialect/operation.h"
#include "passes/run.h"

#include <string.h>

// ---- From a CuteOp to an Expr

static bool has_callee(const OpRow *row) {
  return row->syntax == SYNTAX_CALL || row->syntax == SYNTAX_LAUNCH;
}

static const OpRow *find_row(CuteBuilder *b, const CuteOp *op) {
  const char *name = op && op->name ? op->name : "";
  if (strncmp(name, "cute.", strlen("cute.")) == 0)
    name += strlen("cute.");
  const OpRow *row = cute_op_row(name, strlen(name));
  if (!row)
    cute_handle_refuse(b, "there is no op 'cute.%s'", name);
  else if (cute_row_is_language(row) && !has_callee(row))
    cute_handle_refuse(b, "'cute.%s' cannot be applied; the builder has calls of its own for it",
                       name);
  else if (op->callee && !has_callee(row))
    cute_handle_refuse(b, "'cute.%s' takes no callee", name);
  else if (op->clauses.count && row->syntax != SYNTAX_LAUNCH)
    cute_handle_refuse(b, "'cute.%s' takes no clauses", name);
  else if (has_callee(row) && b->finished)
    cute_handle_refuse(b, "nothing can be called after the function has ended");
  return b->s.g.error ? NULL : row;
}

static void read_parameters(CuteBuilder *b, const CuteOp *op, Expr *e) {
  if (op->parameter_count < 0 || (op->parameter_count && !op->parameters)) {
    cute_handle_refuse(b, "the op's %d parameters are missing", op->parameter_count);
    return;
  }
  e->has_parameters = op->parameter_count > 0;
  e->parameter_count = op->parameter_count;
  e->parameters = op->parameters;
  if (e->has_parameters && (has_callee(e->row) || e->row->parameters == PARAMETERS_NONE))
    cute_handle_refuse(b, "'cute.%s' takes no parameters", e->row->name);
  // A flag is there or not, so it cannot be stored as 0.
  if (e->has_parameters && e->row->parameters == PARAMETERS_FLAG &&
      (op->parameter_count != 1 || op->parameters[0] != 1))
    cute_handle_refuse(b, "the flag of 'cute.%s' is one parameter, a 1", e->row->name);
}

static void read_operands(CuteBuilder *b, const CuteOp *op, ClientOp *application) {
  int first = has_callee(application->op.row);
  Term callee = first ? cute_handle_use(b, op->callee, "the callee") : (Term){0};
  Terms operands = cute_handle_use_all(b, op->operands, first ? "argument" : "operand");
  Terms clauses = cute_handle_use_all(b, op->clauses, "clause");
  const char *const *names = cute_handle_names(b, op->operands);
  if (b->s.g.error) {
    b->s.g.error =
        cute_arena_format(&b->arena, "'cute.%s' op %s", application->op.row->name, b->s.g.error);
    return;
  }
  int count = first + operands.count + clauses.count;
  Term *terms = CUTE_NEW(&b->arena, Term, count);
  Expr *items = CUTE_NEW(&b->arena, Expr, count + clauses.count);
  for (int i = 0; i < count; i++)
    items[i] = (Expr){.kind = EXPR_OPERAND, .operand = i};
  if (first)
    terms[0] = callee;
  for (int i = 0; i < operands.count; i++) {
    terms[first + i] = operands.items[i];
    items[first + i].name = names ? names[i] : NULL;
  }
  for (int i = 0, at = first + operands.count; i < clauses.count; i++, at++) {
    const char *name = op->clauses.names ? op->clauses.names[i] : NULL;
    terms[at] = clauses.items[i];
    items[count + i] = items[at];
    items[at] = (Expr){.kind = EXPR_CLAUSE,
                       .name = cute_handle_name(b, name, "a clause's name"),
                       .count = 1,
                       .items = &items[count + i]};
  }
  application->op.count = count;
  application->op.items = items;
  application->operands = terms;
}

static bool read_op(CuteBuilder *b, const CuteOp *op, ClientOp *application) {
  *application =
      (ClientOp){.op = {.kind = EXPR_OP, .row = find_row(b, op)}, .location = b->location};
  if (!application->op.row)
    return false;
  read_operands(b, op, application);
  read_parameters(b, op, &application->op);
  if (op->type && !b->s.g.error)
    application->type = cute_type_parse(&b->s.g, op->type, strlen(op->type));
  if (application->type)
    cute_handle_require_concrete(b, application->type);
  return !b->s.g.error;
}

// ---- Applying

void cute_client_op_evaluate(CuteBuilder *b, ClientOp *application) {
  Specializer *s = &b->s;
  const Expr *op = &application->op;
  if (op->row->syntax == SYNTAX_CALL) {
    application->results = cute_specialize_call(&s->e, op, application->operands);
  } else if (op->row->syntax == SYNTAX_LAUNCH) {
    application->results = cute_specialize_launch(s, op, application->operands);
  } else {
    application->results = cute_evaluate_op(&s->e, op, application->operands, application->type);
  }
}

static void cast_first_result(CuteBuilder *b, ClientOp *application) {
  Terms *results = &application->results;
  if (!results->count) {
    cute_fail(&b->s.g, "'cute.%s' op has a type, but gives no result", application->op.row->name);
    return;
  }
  Term *items = CUTE_NEW(&b->arena, Term, results->count);
  memcpy(items, results->items, (size_t)results->count * sizeof *items);
  items[0] = cute_term_cast(&b->s.e, items[0], application->type);
  results->items = items;
}

// With no function open, nothing that the op has written may matter.
static void require_static(CuteBuilder *b, const ClientOp *application) {
  const char *name = application->op.row->name;
  for (int i = 0; i < application->results.count; i++)
    if (!cute_term_is_static(application->results.items[i]))
      cute_handle_refuse(b, "'cute.%s' op gives the run-time value %s, but no function is open",
                         name, cute_type_text(&b->s.g, application->results.items[i].type));
  for (MlirOperation op = mlirOperationGetNextInBlock(application->start.marker); op.ptr;
       op = mlirOperationGetNextInBlock(op))
    if (!cute_op_row_of(op) || cute_op_row_of(op)->effect == EFFECT_WRITE)
      cute_handle_refuse(b, "'cute.%s' op acts at run time, but no function is open", name);
}

CuteValues cute_handle_results(CuteBuilder *b, Terms terms) {
  CuteValue *values = CUTE_NEW(&b->arena, CuteValue, terms.count);
  cute_handle_add_all(b, terms, values);
  return (CuteValues){terms.count, values, NULL};
}

void cute_client_op_finish(CuteBuilder *b, ClientOp *application, CuteResults *results) {
  bool in_function = b->entry && !b->finished;
  b->location = b->s.builder.location = application->location;
  if (application->type && !b->s.g.error)
    cast_first_result(b, application);
  if (!in_function && !b->s.g.error)
    require_static(b, application);
  if (in_function && !b->s.g.error)
    cute_checkpoint_commit(b, application->start);
  else
    cute_checkpoint_roll_back(b, application->start);
  if (results && !b->s.g.error)
    results->values = cute_handle_results(b, application->results);
}

typedef struct ApplyCall {
  const CuteOp *op;
  CuteResults *results;
  CuteValue first; // for cute_builder_op
} ApplyCall;

static void apply(CuteBuilder *b, void *data) {
  const ApplyCall *call = data;
  ClientOp application;
  if (!read_op(b, call->op, &application))
    return;
  // The limit is on runaway source. How long a client goes on is its own affair.
  if (!b->paused)
    b->s.steps = 0;
  application.start = cute_checkpoint_take(b);
  if (b->has_hooks && call->results && has_callee(application.op.row)) {
    cute_hooks_apply(b, &application, call->results);
    return;
  }
  cute_client_op_evaluate(b, &application);
  cute_client_op_finish(b, &application, call->results);
}

CuteStatus cute_builder_apply(CuteBuilder *builder, const CuteOp *op, CuteResults *results) {
  if (results)
    *results = (CuteResults){0};
  return cute_handle_run(builder, apply, &(ApplyCall){.op = op, .results = results});
}

static void apply_for_first(CuteBuilder *b, void *data) {
  ApplyCall *call = data;
  apply(b, call);
  CuteValues values = call->results->values;
  call->first = values.count
                    ? values.items[0]
                    : cute_handle_add(b, cute_term_static(&b->s.e, (Value){.kind = KIND_NONE}));
}

CuteValue cute_builder_op(CuteBuilder *builder, const char *name, CuteValues operands) {
  CuteResults results = {0};
  ApplyCall call = {&(CuteOp){.name = name, .operands = operands}, &results, 0};
  cute_handle_run(builder, apply_for_first, &call);
  return call.first;
}

// ---- Functions of files

typedef struct ImportCall {
  const char *path, *name;
  CuteValue result;
} ImportCall;

static void import(CuteBuilder *b, void *data) {
  ImportCall *call = data;
  const char *path = cute_handle_name(b, call->path, "the path");
  const char *name = cute_handle_name(b, call->name, "the function's name");
  if (b->finished)
    cute_handle_refuse(b, "nothing can be imported after the function has ended");
  if (b->s.g.error)
    return;
  ImportOptions *options = &b->import_options;
  options->directory_count = b->compiler->directory_count;
  options->directories = cute_import_path(&b->arena, &options->directory_count,
                                          (const char *const *)b->compiler->directories);
  // What the file defines comes after this marker, and the functions being written before it.
  Builder top = b->s.builder;
  cute_build_move_to_end(&top, mlirModuleGetBody(b->module));
  MlirOperation marker = cute_build_conversion(&top, 0, NULL, 0, NULL);
  const char *symbol = cute_importer_find(b->importer, path, name);
  cute_specializer_read_symbols(&b->s, marker);
  mlirOperationDestroy(marker);
  if (symbol)
    call->result = cute_handle_add(
        b, cute_term_static(&b->s.e, (Value){.kind = KIND_FUNCTION, .text = symbol}));
}

CuteValue cute_builder_import(CuteBuilder *builder, const char *path, const char *name) {
  ImportCall call = {path, name, 0};
  cute_handle_run(builder, import, &call);
  return call.result;
}
