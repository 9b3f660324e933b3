// Prints expressions with their sugar, and with no more parentheses than parsing needs.
#include "dialect/syntax/parser.h"
#include "dialect/syntax/printer.h"

#include <inttypes.h>
#include <string.h>

typedef enum Level { LEVEL_SUM, LEVEL_PRODUCT, LEVEL_LAYOUT, LEVEL_UNARY, LEVEL_PRIMARY } Level;

typedef struct Infix {
  const char *op, *symbol;
  Level level, left, right; // its own, and the loosest that each side may have
} Infix;

static const Infix infixes[] = {
    {"add", " + ", LEVEL_SUM, LEVEL_SUM, LEVEL_PRODUCT},
    {"sub", " - ", LEVEL_SUM, LEVEL_SUM, LEVEL_PRODUCT},
    {"mul", " * ", LEVEL_PRODUCT, LEVEL_PRODUCT, LEVEL_LAYOUT},
    {"div", " / ", LEVEL_PRODUCT, LEVEL_PRODUCT, LEVEL_LAYOUT},
    {"make_layout", ":", LEVEL_LAYOUT, LEVEL_UNARY, LEVEL_UNARY},
};

static bool is_op(const Expr *e, const char *name) {
  return e->kind == EXPR_OP && !e->has_parameters && strcmp(e->row->name, name) == 0;
}

// Whether it is that op, on `count` unnamed items.
static bool is_sugar(const Expr *e, const char *name, int count) {
  if (!is_op(e, name) || e->count != count)
    return false;
  for (int i = 0; i < count; i++)
    if (e->items[i].name)
      return false;
  return true;
}

static const Infix *infix_of(const Expr *e) {
  for (size_t i = 0; i < sizeof infixes / sizeof *infixes; i++)
    if (is_sugar(e, infixes[i].op, 2))
      return &infixes[i];
  return NULL;
}

static bool is_number(const Expr *e) {
  return e->kind == EXPR_CONSTANT &&
         (e->value->kind == KIND_INT_TUPLE || e->value->kind == KIND_FLOAT);
}

// -4 would be read as one constant.
static bool is_negation(const Expr *e) { return is_sugar(e, "neg", 1) && !is_number(e->items); }

static Level level_of(const Expr *e) {
  const Infix *infix = infix_of(e);
  if (infix)
    return infix->level;
  return is_negation(e) || is_number(e) ? LEVEL_UNARY : LEVEL_PRIMARY;
}

static void print_constant(Printer *p, const Value *value) {
  if (value->kind == KIND_FUNCTION) {
    cute_writer_symbol(p->writer, mlirStringRefCreateFromCString(value->text));
  } else if (value->kind == KIND_INT_TUPLE || value->kind == KIND_COORD) {
    cute_print_text(p, cute_tuple_text(p->g, value->tuple));
  } else if (value->kind != KIND_STRING) {
    const char *text = strchr(cute_type_text(p->g, value), '<') + 1;
    cute_print_text(p, cute_arena_string(p->g->arena, text, strlen(text) - 1));
  } else if (*value->text && cute_identifier_length(value->text) == strlen(value->text)) {
    cute_print_text(p, value->text);
  } else {
    cute_writer_string(p->writer, value->text);
  }
}

static void print_list(Printer *p, int count, const Expr *items, bool in_parentheses) {
  for (int i = 0; i < count; i++) {
    cute_print_text(p, i ? ", " : "");
    if (items[i].name) {
      cute_print_text(p, items[i].name);
      cute_print_text(p, " = ");
    }
    cute_print_expression(p, &items[i], in_parentheses);
  }
}

void cute_print_arguments(Printer *p, int count, const Expr *items) {
  cute_print_text(p, "(");
  print_list(p, count, items, true);
  cute_print_text(p, ")");
}

// What stands between the parentheses or brackets of a tuple, or of a single expression.
static void print_group(Printer *p, const Expr *e, bool in_parentheses) {
  if (!is_op(e, "tuple")) {
    cute_print_expression(p, e, in_parentheses);
    return;
  }
  print_list(p, e->count, e->items, in_parentheses);
  cute_print_text(p, e->count == 1 ? "," : "");
}

void cute_print_parameters(Printer *p, const Expr *op) {
  if (!op->has_parameters)
    return;
  ParameterForm form = op->row->parameters;
  if (form == PARAMETERS_FLAG) {
    cute_print_text(p, cute_arena_format(p->g->arena, "<{%s}>", op->row->parameter_names[0]));
    return;
  }
  cute_print_text(p, form == PARAMETERS_INTEGERS ? "<" : "<[");
  for (int i = 0; i < op->parameter_count; i++)
    cute_print_text(p,
                    cute_arena_format(p->g->arena, "%s%" PRId64, i ? ", " : "", op->parameters[i]));
  cute_print_text(p, form == PARAMETERS_INTEGERS ? ">" : "]>");
}

static void print_at_level(Printer *p, const Expr *e, Level loosest, bool enclosed);

static void print_op(Printer *p, const Expr *e, bool enclosed) {
  const Infix *infix = infix_of(e);
  if (infix) {
    print_at_level(p, &e->items[0], infix->left, enclosed);
    cute_print_text(p, infix->symbol);
    print_at_level(p, &e->items[1], infix->right, enclosed);
  } else if (is_negation(e)) {
    cute_print_text(p, "-");
    print_at_level(p, e->items, LEVEL_PRIMARY, enclosed);
  } else if (is_sugar(e, "at", 2)) {
    print_at_level(p, e->items, LEVEL_PRIMARY, enclosed);
    cute_print_text(p, "[");
    print_group(p, &e->items[1], false);
    cute_print_text(p, "]");
  } else if (is_op(e, "tuple")) {
    cute_print_text(p, "(");
    print_group(p, e, true);
    cute_print_text(p, ")");
  } else {
    cute_print_text(p, e->row->name);
    cute_print_parameters(p, e);
    cute_print_arguments(p, e->count, e->items);
  }
}

static void print_at_level(Printer *p, const Expr *e, Level loosest, bool enclosed) {
  Level level = level_of(e);
  bool parentheses = level < loosest || (level == LEVEL_LAYOUT && !enclosed);
  cute_print_text(p, parentheses ? "(" : "");
  switch (e->kind) {
  case EXPR_OPERAND:
    cute_writer_value(p->writer, mlirOperationGetOperand(p->op, e->operand));
    break;
  case EXPR_CONSTANT: print_constant(p, e->value); break;
  case EXPR_QUOTED: cute_writer_string(p->writer, e->value->text); break;
  case EXPR_OP: print_op(p, e, enclosed || parentheses); break;
  case EXPR_CALL:
    cute_print_expression(p, e->items, true);
    cute_print_arguments(p, e->count - 1, e->items + 1);
    break;
  case EXPR_CLAUSE:
    cute_print_text(p, e->name);
    cute_print_arguments(p, e->count, e->items);
    break;
  }
  cute_print_text(p, parentheses ? ")" : "");
}

void cute_print_expression(Printer *p, const Expr *e, bool enclosed) {
  print_at_level(p, e, LEVEL_SUM, enclosed);
}
