// The verifier: a table op must agree with its rule, and an op of the language with its grammar.
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

#include <mlir-c/BuiltinAttributes.h>

#include <string.h>

static const char *plural(intptr_t count) { return count == 1 ? "" : "s"; }

static bool is_named(MlirOperation op, const char *name) {
  return op.ptr && mlirStringRefEqual(mlirIdentifierStr(mlirOperationGetName(op)),
                                      mlirStringRefCreateFromCString(name));
}

static void require_generic_code(Algebra *g, MlirOperation op) {
  if (!cute_op_is_in_generic_code(op))
    cute_fail(g, "is legal only inside cute.func and cute.kernel");
}

static void require_no_results(Algebra *g, MlirOperation op) {
  if (mlirOperationGetNumResults(op))
    cute_fail(g, "has no results");
}

static void require_top_level(Algebra *g, MlirOperation op) {
  MlirOperation parent = mlirOperationGetParentOperation(op);
  if (parent.ptr && !is_named(parent, "builtin.module"))
    cute_fail(g, "must stand at the top level of a module");
}

static void require_unnamed_items(Algebra *g, const Expr *e) {
  for (int i = 0; i < e->count; i++)
    if (e->items[i].name)
      cute_fail(g, "takes no named argument, but got '%s'", e->items[i].name);
}

// ---- Table ops

static const char *type_text(Algebra *g, const Value *type) {
  return cute_arena_format(g->arena, "%s%s", type->kind < KIND_SCALAR ? "!cute." : "",
                           cute_type_text(g, type));
}

static void verify_against_rule(Algebra *g, MlirOperation op) {
  Call call = cute_op_results(g, op);
  intptr_t count = mlirOperationGetNumResults(op);
  if (count != call.result_count)
    cute_fail(g, "gives %d result%s, not %ld", call.result_count, plural(call.result_count),
              (long)count);
  for (int i = 0; i < count && !g->error; i++) {
    const Value *written = cute_type_value(g, mlirValueGetType(mlirOperationGetResult(op, i)));
    if (!cute_type_admits(written, call.results[i]))
      cute_fail(g, "gives %s, but its result is written as %s", type_text(g, call.results[i]),
                type_text(g, written));
  }
}

// Generic code may hold an op that is wrong for its arguments, in a branch that is not taken. So
// only a fully typed op is checked there. One with no results looks the same in both forms.
static void verify_table_op(Algebra *g, MlirOperation op, const Expr *e) {
  if (e->row->syntax == SYNTAX_RESULT && !e->row->operand_count &&
      (e->count || cute_op_has_placeholder(op) || mlirOperationGetNumResults(op) != 1))
    cute_fail(g, "is written as '%%value = cute.%s : TYPE'", e->row->name);
  if (e->row->syntax == SYNTAX_CAST && (e->count != 1 || e->items[0].name))
    cute_fail(g, "takes one value");
  if (cute_op_has_placeholder(op))
    return;
  bool typed = !cute_op_has_expressions(op) && mlirOperationGetNumResults(op) && e->row->rule;
  if (typed || !cute_op_is_in_generic_code(op))
    verify_against_rule(g, op);
}

// ---- The language

// Checks that the region is one block that ends in `terminator`, and returns how many values that
// gives. A negative `arguments` allows any.
static int verify_region(Algebra *g, MlirOperation op, int index, int arguments,
                         const char *terminator) {
  MlirBlock block = mlirRegionGetFirstBlock(mlirOperationGetRegion(op, index));
  if (!block.ptr || mlirBlockGetNextInRegion(block).ptr) {
    cute_fail(g, "needs exactly one block in each region");
    return 0;
  }
  if (arguments >= 0 && mlirBlockGetNumArguments(block) != arguments)
    cute_fail(g, "needs %d argument%s in region %d", arguments, plural(arguments), index);
  for (int i = 0; i < arguments && !g->error; i++)
    if (cute_type_value(g, mlirValueGetType(mlirBlockGetArgument(block, i)))->kind != KIND_ANY)
      cute_fail(g, "needs block arguments of type !cute.any");
  MlirOperation last = mlirBlockGetTerminator(block);
  if (is_named(last, terminator))
    return cute_op_expression(g, last)->count;
  if (is_named(last, "cute.return"))
    cute_fail(g, "cannot be left by cute.return; yield the values, and return after it");
  cute_fail(g, "needs a region that ends in %s", terminator);
  return 0;
}

static void verify_yields(Algebra *g, MlirOperation op, int index, int arguments, int expected,
                          const char *region) {
  int count = verify_region(g, op, index, arguments, "cute.yield");
  if (count != expected)
    cute_fail(g, "needs %s to yield %d value%s, but it yields %d", region, expected,
              plural(expected), count);
}

// Returns the number of results, which is that of the carried values if there are any.
static int verify_control_flow(Algebra *g, MlirOperation op, const Expr *e, int leading_items) {
  require_generic_code(g, op);
  require_unnamed_items(g, e);
  int results = (int)mlirOperationGetNumResults(op);
  int expected = leading_items + (e->row->syntax == SYNTAX_IF ? 0 : results);
  if (e->count != expected)
    cute_fail(g, "needs %d operand%s, but has %d", expected, plural(expected), e->count);
  for (int i = 0; i < results; i++)
    if (cute_type_value(g, mlirValueGetType(mlirOperationGetResult(op, i)))->kind != KIND_ANY)
      cute_fail(g, "needs results of type !cute.any");
  return results;
}

static void verify_if(Algebra *g, MlirOperation op, const Expr *e) {
  int results = verify_control_flow(g, op, e, 1);
  verify_yields(g, op, 0, 0, results, "its first branch");
  if (mlirRegionGetFirstBlock(mlirOperationGetRegion(op, 1)).ptr)
    verify_yields(g, op, 1, 0, results, "its else branch");
  else if (results)
    cute_fail(g, "has results, so it needs an else branch");
}

static void verify_for(Algebra *g, MlirOperation op, const Expr *e) {
  int carried = verify_control_flow(g, op, e, 3);
  verify_yields(g, op, 0, 1 + carried, carried, "its body");
}

static void verify_while(Algebra *g, MlirOperation op, const Expr *e) {
  int carried = verify_control_flow(g, op, e, 0);
  verify_yields(g, op, 0, carried, 1, "its condition");
  verify_yields(g, op, 1, carried, carried, "its body");
}

static void verify_terminator(Algebra *g, MlirOperation op, const Expr *e) {
  require_no_results(g, op);
  require_unnamed_items(g, e);
  // Such a parent checks which terminator it needs.
  MlirOperation parent = mlirOperationGetParentOperation(op);
  if (!parent.ptr || !cute_op_row_of(parent))
    cute_fail(g, "must end a region of %s",
              is_named(op, "cute.return") ? "cute.func or cute.kernel" : "cute.if or a cute loop");
  if (mlirOperationGetNextInBlock(op).ptr)
    cute_fail(g, "must be the last op of its region");
}

static void verify_function(Algebra *g, MlirOperation op, const Expr *e) {
  require_top_level(g, op);
  require_no_results(g, op);
  if (e->count)
    cute_fail(g, "has no operands");
  MlirAttribute name = cute_stored_attribute(op, "sym_name");
  if (!name.ptr || !mlirAttributeIsAString(name))
    cute_fail(g, "needs a string attribute 'sym_name'");
  MlirAttribute visibility = cute_stored_attribute(op, "sym_visibility");
  MlirContext context = mlirOperationGetContext(op);
  MlirAttribute private = mlirStringAttrGet(context, mlirStringRefCreateFromCString("private"));
  if (visibility.ptr && !mlirAttributeEqual(visibility, private))
    cute_fail(g, "has no visibility other than \"private\"");
  int returned = verify_region(g, op, 0, -1, "cute.return");
  if (returned && is_named(op, "cute.kernel"))
    cute_fail(g, "cannot return values");
  if (!g->error)
    cute_function_parameters(g, op);
}

static void verify_import(Algebra *g, MlirOperation op, const Expr *e) {
  require_top_level(g, op);
  require_no_results(g, op);
  require_unnamed_items(g, e);
  if (e->count != 1 || e->items[0].kind != EXPR_QUOTED || !*e->items[0].value->text)
    cute_fail(g, "needs the path of a file");
}

static void verify_call(Algebra *g, const Expr *e) {
  if (!cute_expression_has_callee(e))
    cute_fail(g, "needs a callee");
}

static void verify_extents(Algebra *g, const Expr *launch, const char *name) {
  for (int i = 0; i < launch->count; i++) {
    const Expr *clause = &launch->items[i];
    if (clause->kind != EXPR_CLAUSE || strcmp(clause->name, name) != 0)
      continue;
    if (clause->count < 1 || clause->count > 3)
      cute_fail(g, "needs 1 to 3 extents in %s(...), but has %d", name, clause->count);
    return;
  }
  cute_fail(g, "needs a %s(...) clause", name);
}

static void verify_launch(Algebra *g, MlirOperation op, const Expr *e) {
  bool launches = strcmp(e->row->name, "launch") == 0;
  if (launches)
    require_no_results(g, op);
  verify_call(g, e);
  for (int i = 0; i < e->count && !g->error; i++) {
    if (e->items[i].kind != EXPR_CLAUSE)
      continue;
    for (int later = i + 1; later < e->count; later++) {
      if (e->items[later].kind != EXPR_CLAUSE)
        cute_fail(g, "needs its clauses after its arguments");
      else if (strcmp(e->items[i].name, e->items[later].name) == 0)
        cute_fail(g, "has two %s(...) clauses", e->items[i].name);
    }
  }
  if (launches)
    verify_extents(g, e, "grid");
  verify_extents(g, e, "block");
}

static int region_count(Syntax syntax) {
  if (syntax == SYNTAX_IF || syntax == SYNTAX_WHILE)
    return 2;
  return syntax == SYNTAX_FUNCTION || syntax == SYNTAX_FOR;
}

static void verify(Algebra *g, MlirOperation op, void *unused) {
  (void)unused;
  const Expr *e = cute_op_expression(g, op);
  int regions = region_count(e->row->syntax);
  if (mlirOperationGetNumRegions(op) != regions || mlirOperationGetNumSuccessors(op))
    cute_fail(g, "needs %d region%s and no successors", regions, plural(regions));
  if (!cute_row_is_language(e->row) || e->row->syntax == SYNTAX_CALL ||
      e->row->syntax == SYNTAX_LAUNCH)
    if (cute_op_has_placeholder(op) && !cute_op_is_in_generic_code(op))
      cute_fail(g, "uses !cute.any, which is legal only inside cute.func and cute.kernel");
  if (g->error)
    return;
  switch (e->row->syntax) {
  case SYNTAX_IMPORT: verify_import(g, op, e); break;
  case SYNTAX_FUNCTION: verify_function(g, op, e); break;
  case SYNTAX_CALL: verify_call(g, e); break;
  case SYNTAX_LAUNCH: verify_launch(g, op, e); break;
  case SYNTAX_IF: verify_if(g, op, e); break;
  case SYNTAX_FOR: verify_for(g, op, e); break;
  case SYNTAX_WHILE: verify_while(g, op, e); break;
  case SYNTAX_TERMINATOR: verify_terminator(g, op, e); break;
  default: verify_table_op(g, op, e); break;
  }
}

bool cute_op_verify(MlirOperation op) { return cute_op_examine(op, true, verify, NULL); }
