// Prints ops: NVIDIA's as their dialect does, and every one so that it parses back.
#include "dialect/syntax/printer.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

#include <string.h>

bool cute_op_shows_attribute(MlirOperation op, MlirStringRef name) {
  static const char *const shown[] = {ATTRIBUTE_EXPRESSIONS, ATTRIBUTE_PARAMETERS, "sym_name",
                                      "sym_visibility"};
  size_t count = cute_op_row_of(op)->syntax == SYNTAX_FUNCTION ? sizeof shown / sizeof *shown : 1;
  for (size_t i = 0; i < count; i++)
    if (mlirStringRefEqual(name, mlirStringRefCreateFromCString(shown[i])))
      return true;
  return false;
}

// ---- Types

// Whether the literal alone tells its type. That of a tile of one layout is read as the layout.
static bool literal_tells_type(Printer *p, const Value *tree) {
  if (tree->kind < KIND_TILE || tree->kind > KIND_COMPOSED_LAYOUT)
    return false;
  Algebra g = {.arena = p->g->arena};
  const char *literal = strchr(cute_type_text(&g, tree), '"') + 1;
  const Value *read = cute_literal_parse(&g, literal, strcspn(literal, "\""));
  return !g.error && read && read->kind == tree->kind;
}

static void print_type(Printer *p, MlirValue value, bool bare) {
  MlirType type = mlirValueGetType(value);
  const Value *tree = bare ? cute_type_value(p->g, type) : NULL;
  if (tree && literal_tells_type(p, tree))
    cute_print_text(p, strchr(cute_type_text(p->g, tree), '<'));
  else
    cute_writer_type(p->writer, type);
}

static void print_operand_types(Printer *p, bool bare) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(p->op); i++) {
    cute_print_text(p, i ? ", " : "");
    print_type(p, mlirOperationGetOperand(p->op, i), bare);
  }
}

// Such a type needs parentheses around it, since it starts with one.
static bool is_function_type(MlirValue value) {
  return mlirTypeIsAFunction(mlirValueGetType(value));
}

static void print_functional_type(Printer *p) {
  intptr_t count = mlirOperationGetNumResults(p->op);
  if (!count && !mlirOperationGetNumOperands(p->op))
    return;
  bool alone = count == 1 && !is_function_type(mlirOperationGetResult(p->op, 0));
  cute_print_text(p, " : (");
  print_operand_types(p, false);
  cute_print_text(p, alone ? ") -> " : ") -> (");
  for (intptr_t i = 0; i < count; i++) {
    cute_print_text(p, i ? ", " : "");
    print_type(p, mlirOperationGetResult(p->op, i), false);
  }
  cute_print_text(p, alone ? "" : ")");
}

// Whether parsing would find the results' types again, if they were left out.
static bool results_are_implied(Printer *p) {
  intptr_t count = mlirOperationGetNumResults(p->op);
  Algebra g = {.arena = p->g->arena};
  Call call = count ? cute_op_results(&g, p->op) : (Call){0};
  if (g.error || call.result_count != count)
    return false;
  for (int i = 0; i < count; i++) {
    MlirType written = mlirValueGetType(mlirOperationGetResult(p->op, i));
    if (!cute_type_equal(cute_type_value(&g, written), cute_implied_result(&g, &call, i)))
      return false;
  }
  return true;
}

// The row's syntax where that can say everything, and else the functional one.
static Syntax choose_syntax(Printer *p, const Expr *e) {
  intptr_t operands = mlirOperationGetNumOperands(p->op);
  intptr_t results = mlirOperationGetNumResults(p->op);
  Syntax syntax = e->row->syntax;
  if (syntax != SYNTAX_CAST && (cute_op_has_expressions(p->op) || cute_op_has_placeholder(p->op)))
    return SYNTAX_FUNCTIONAL;
  bool fits;
  if (syntax == SYNTAX_OPERANDS || syntax == SYNTAX_BARE_OPERAND)
    fits = operands > 0 && results_are_implied(p);
  else if (syntax == SYNTAX_RESULT)
    fits = operands == 0 && results == 1;
  else
    fits = operands == 1 && results == 1 && !is_function_type(mlirOperationGetResult(p->op, 0));
  if (operands && is_function_type(mlirOperationGetOperand(p->op, 0)))
    fits = false;
  return fits ? syntax : SYNTAX_FUNCTIONAL;
}

static void print_types(Printer *p, Syntax syntax) {
  if (syntax == SYNTAX_FUNCTIONAL) {
    print_functional_type(p);
    return;
  }
  cute_print_text(p, " : ");
  print_operand_types(p, syntax == SYNTAX_BARE_ARROW || syntax == SYNTAX_BARE_BOTH ||
                             syntax == SYNTAX_BARE_OPERAND);
  if (syntax == SYNTAX_OPERANDS || syntax == SYNTAX_BARE_OPERAND)
    return;
  cute_print_text(p, syntax == SYNTAX_RESULT ? "" : " -> ");
  print_type(p, mlirOperationGetResult(p->op, 0), syntax == SYNTAX_BARE_BOTH);
}

// ---- Table ops

static void print_table_op(Printer *p, const Expr *e) {
  const OpRow *row = e->row;
  Syntax syntax = choose_syntax(p, e);
  const Expr *last = e->count ? &e->items[e->count - 1] : NULL;
  bool conditional = last && last->name && strcmp(last->name, "if") == 0;
  int count = e->count - conditional;

  cute_print_parameters(p, e);
  if (row->syntax == SYNTAX_CAST && count == 1) {
    cute_print_text(p, " ");
    cute_print_expression(p, e->items, false);
  } else if (count || (row->operand_count && syntax != SYNTAX_RESULT)) {
    bool spaced = row->nvidia && row->parameters != PARAMETERS_NONE &&
                  !cute_op_has_expressions(p->op) && !cute_op_has_placeholder(p->op);
    cute_print_text(p, spaced ? " " : "");
    cute_print_arguments(p, count, e->items);
  }
  if (conditional) {
    cute_print_text(p, " if ");
    cute_print_expression(p, last, false);
  }
  cute_writer_attributes(p->writer, p->op, false);
  print_types(p, syntax);
}

// ---- The language

static MlirBlock block_of(Printer *p, int region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(p->op, region));
}

static void print_argument_name(Printer *p, int region, int index) {
  cute_writer_value(p->writer, mlirBlockGetArgument(block_of(p, region), index));
}

static void print_region(Printer *p, int index) {
  MlirOperation terminator = mlirBlockGetTerminator(block_of(p, index));
  bool says_something =
      mlirOperationGetNumOperands(terminator) || mlirOperationGetNumAttributes(terminator);
  cute_print_text(p, " ");
  cute_writer_region(p->writer, mlirOperationGetRegion(p->op, index), says_something);
}

static void print_function(Printer *p) {
  cute_print_text(p, cute_stored_attribute(p->op, "sym_visibility").ptr ? " private " : " ");
  cute_writer_symbol(p->writer, mlirStringAttrGetValue(cute_stored_attribute(p->op, "sym_name")));
  const Parameter *parameters = cute_function_parameters(p->g, p->op);
  cute_print_text(p, "(");
  for (int i = 0; i < mlirBlockGetNumArguments(block_of(p, 0)); i++) {
    cute_print_text(p, i ? ", " : "");
    cute_print_text(p, parameters[i].unaliased ? "restrict " : "");
    print_argument_name(p, 0, i);
    MlirType type = mlirValueGetType(mlirBlockGetArgument(block_of(p, 0), i));
    if (cute_type_value(p->g, type)->kind != KIND_ANY) {
      cute_print_text(p, ": ");
      cute_writer_type(p->writer, type);
    }
    if (parameters[i].fallback) {
      cute_print_text(p, " = ");
      cute_print_expression(p, parameters[i].fallback, true);
    }
  }
  cute_print_text(p, ")");
  cute_writer_attributes(p->writer, p->op, true);
  print_region(p, 0);
}

static void print_after(Printer *p, const char *text, const Expr *e) {
  cute_print_text(p, text);
  cute_print_expression(p, e, false);
}

static void print_call(Printer *p, const Expr *e) {
  int clauses = 1;
  while (clauses < e->count && e->items[clauses].kind != EXPR_CLAUSE)
    clauses++;
  print_after(p, " ", e->items);
  cute_print_arguments(p, clauses - 1, e->items + 1);
  for (int i = clauses; i < e->count; i++)
    print_after(p, " ", &e->items[i]);
  cute_writer_attributes(p->writer, p->op, false);
  print_functional_type(p);
}

static void print_carry(Printer *p, int count, const Expr *initial, int first_argument) {
  for (int i = 0; i < count; i++) {
    cute_print_text(p, i ? ", " : " carry(");
    print_argument_name(p, 0, first_argument + i);
    cute_print_text(p, " = ");
    cute_print_expression(p, &initial[i], true);
  }
  cute_print_text(p, count ? ")" : "");
}

static void print_if(Printer *p, const Expr *e) {
  print_after(p, " ", e->items);
  print_region(p, 0);
  if (block_of(p, 1).ptr) {
    cute_print_text(p, " else");
    print_region(p, 1);
  }
}

static void print_for(Printer *p, const Expr *e) {
  cute_print_text(p, " ");
  print_argument_name(p, 0, 0);
  print_after(p, " = ", &e->items[0]);
  print_after(p, " to ", &e->items[1]);
  const Expr *step = &e->items[2];
  if (step->kind != EXPR_CONSTANT || step->value->kind != KIND_INT_TUPLE ||
      !cute_int_is(step->value->tuple->leaf, 1))
    print_after(p, " step ", step);
  print_carry(p, e->count - 3, e->items + 3, 1);
  print_region(p, 0);
}

static void print_while(Printer *p, const Expr *e) {
  print_carry(p, e->count, e->items, 0);
  print_region(p, 0);
  cute_print_text(p, " do");
  for (int i = 0; i < e->count; i++) {
    cute_print_text(p, i ? ", " : " (");
    print_argument_name(p, 1, i);
  }
  cute_print_text(p, e->count ? ")" : "");
  print_region(p, 1);
}

static void print_values(Printer *p, const Expr *e) {
  for (int i = 0; i < e->count; i++)
    print_after(p, i ? ", " : " ", &e->items[i]);
}

static void print(Algebra *g, MlirOperation op, void *writer) {
  Printer printer = {writer, g, op}, *p = &printer;
  const Expr *e = cute_op_expression(g, op);
  if (g->error)
    return;
  switch (e->row->syntax) {
  case SYNTAX_FUNCTION: print_function(p); return;
  case SYNTAX_CALL:
  case SYNTAX_LAUNCH: print_call(p, e); return;
  case SYNTAX_IMPORT:
  case SYNTAX_TERMINATOR: print_values(p, e); break;
  case SYNTAX_IF: print_if(p, e); break;
  case SYNTAX_FOR: print_for(p, e); break;
  case SYNTAX_WHILE: print_while(p, e); break;
  default: print_table_op(p, e); return;
  }
  cute_writer_attributes(p->writer, op, false);
}

void cute_op_print(AsmWriter *writer, MlirOperation op) {
  cute_op_examine(op, false, print, writer);
}
