// Has the dialect parse an expression as the operand of an op, and evaluate it without code.
#include "calculator/calculator.h"

#include "calculator/extras.h"
#include "calculator/respell.h"
#include "dialect/glue.h"

#include <mlir-c/Diagnostics.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The parser's first error. It is kept outside the arena, which must not run out under MLIR.
typedef struct SyntaxError {
  char message[400];
  int line, column;
} SyntaxError;

static void append(MlirStringRef part, void *data) {
  SyntaxError *error = data;
  size_t used = strlen(error->message);
  snprintf(error->message + used, sizeof error->message - used, "%.*s", (int)part.length,
           part.data);
}

static MlirLogicalResult keep_first(MlirDiagnostic diagnostic, void *data) {
  SyntaxError *error = data;
  MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
  if (!*error->message && mlirLocationIsAFileLineColRange(location)) {
    error->line = mlirLocationFileLineColRangeGetStartLine(location);
    error->column = mlirLocationFileLineColRangeGetStartColumn(location);
    mlirDiagnosticPrint(diagnostic, append, error);
  }
  return mlirLogicalResultSuccess();
}

static MlirOperation first_inside(MlirOperation op) {
  return mlirBlockGetFirstOperation(mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 0)));
}

static const Expr *parse(Algebra *g, MlirContext context, Respelled respelled, size_t *fault) {
  enum { EXPRESSION_LINE = 2 };
  const char *source =
      cute_arena_format(g->arena, "cute.func @calculate(%s) { %%result = cute.tuple(\n%.*s\n) }",
                        RESPELLED_LITERAL, respelled.length, respelled.text);
  SyntaxError error = {0};
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, keep_first, &error, NULL);
  MlirModule module = cute_module_parse(context, cute_ref(source), cute_ref("expression"));
  mlirContextDetachDiagnosticHandler(context, handler);
  if (mlirModuleIsNull(module)) {
    int at = error.line < EXPRESSION_LINE ? 0 : error.column - 1;
    bool is_past = error.line > EXPRESSION_LINE || at >= respelled.length;
    *fault = respelled.origins[is_past ? respelled.length - 1 : at];
    cute_fail(g, "%s", error.message);
    return NULL;
  }
  const Expr *op =
      cute_op_expression(g, first_inside(first_inside(mlirModuleGetOperation(module))));
  mlirModuleDestroy(module);
  if (op->count != 1 || op->items[0].name)
    cute_fail(g, "expected one expression, with no name");
  return g->error ? NULL : op->items;
}

typedef struct Calculation {
  Evaluator e;
  const char *failed_call; // the offset of the first, as text
} Calculation;

// The two kinds of call that calculator/respell.h writes.
static Terms evaluate_call(Evaluator *e, const Expr *call, const Term *literals) {
  Calculation *calculation = (Calculation *)e;
  const Expr *inner = &call->items[1];
  Terms results = inner->kind == EXPR_CALL ? cute_extra_apply(e, inner, literals)
                                           : cute_evaluate_op(e, inner, literals, NULL);
  if (e->g->error && !calculation->failed_call)
    calculation->failed_call = call->items[0].value->text;
  return results;
}

const Value *cute_calculate(Algebra *g, MlirContext context, const char *text, size_t length,
                            size_t *fault) {
  Respelled respelled = cute_respell(g, text, length, fault);
  if (g->error)
    return NULL;
  *fault = 0;
  const Expr *expression = parse(g, context, respelled, fault);
  if (!expression)
    return NULL;
  Calculation calculation = {.e = {.g = g, .call = evaluate_call}};
  Term result = cute_evaluate(&calculation.e, expression, respelled.literals);
  if (calculation.failed_call)
    *fault = strtoul(calculation.failed_call, NULL, 10);
  // The place shows which op it is, where the cause reads as a sentence without it.
  const char *cause = g->error ? strstr(g->error, "' op cannot ") : NULL;
  if (cause)
    g->error = cause + strlen("' op ");
  return g->error ? NULL : result.type;
}
