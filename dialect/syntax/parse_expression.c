// The grammar of expressions, loosest first:
//
//   sum     = product {("+" | "-") product}
//   product = layout {("*" | "/") layout}
//   layout  = unary [":" unary]                       only in parentheses
//   unary   = "-" unary | primary {"[" list "]"}
//   primary = number | "text" | word | word [<...>] "(" list ")" | "(" list ")"
//           | (%value | @function) ["(" list ")"]
//   list    = [[word "="] sum {"," [word "="] sum} [","]]
#include "dialect/syntax/parser.h"
#include "layout/floats.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789";

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

void cute_items_add(Parser *p, Items *list, Expr item) {
  CUTE_PUSH(p->g->arena, list->items, list->count, item);
}

static Expr constant(Parser *p, Value value) {
  return (Expr){.kind = EXPR_CONSTANT, .value = cute_value(p->g, value)};
}

Expr cute_integer_expression(Parser *p, int64_t value) {
  const Tuple *leaf = cute_tuple_leaf(p->g, cute_int(value));
  return constant(p, (Value){.kind = KIND_INT_TUPLE, .tuple = leaf});
}

// The op that a piece of sugar stands for.
static Expr sugar(Parser *p, const char *name, int count, const Expr *items) {
  Expr *copy = CUTE_NEW(p->g->arena, Expr, count);
  for (int i = 0; i < count; i++)
    copy[i] = items[i];
  const OpRow *row = cute_op_row(name, strlen(name));
  if (!row)
    cute_parser_fail(p, cute_parser_peek(p), "there is no op cute.%s", name);
  return (Expr){.kind = EXPR_OP, .row = row, .count = count, .items = copy};
}

// ---- Numbers

static int64_t parse_magnitude(Parser *p, bool negative) {
  const char *at = cute_parser_peek(p);
  uint64_t magnitude = 0;
  if (!is_digit(*at))
    cute_parser_expected(p, "an integer");
  else if (!cute_reader_integer(p->reader, &magnitude))
    p->failed = true;
  if (magnitude > (uint64_t)INT64_MAX + negative)
    cute_parser_fail(p, at, "this integer does not fit 64 bits");
  return (int64_t)(negative ? 0 - magnitude : magnitude);
}

static int64_t parse_integer(Parser *p) { return parse_magnitude(p, cute_parser_accept(p, '-')); }

// The length of the "e-6" that `text` starts with, or 0.
static size_t exponent_length(const char *text) {
  if (*text != 'e' && *text != 'E')
    return 0;
  size_t start = text[1] == '-' || text[1] == '+' ? 2 : 1, count = strspn(text + start, digits);
  return count ? start + count : 0;
}

// MLIR reads 1e-6, which has no point, as several tokens.
static void skip_pointless_float(Parser *p, const char *at, size_t length) {
  uint64_t ignored;
  cute_reader_integer(p->reader, &ignored);
  cute_parser_word(p);
  if (cute_parser_peek(p) < at + length &&
      (cute_parser_accept(p, '-') || cute_parser_accept(p, '+')))
    parse_magnitude(p, false);
  if (cute_identifier_length(at + length) || at[length] == '.' || at[length] == '$')
    cute_parser_fail(p, at, "this number is malformed");
}

// Leaves are signed, so an integer from 2^63 up is a scalar.
static Expr parse_unsigned(Parser *p, uint64_t number) {
  uint64_t ignored;
  p->failed |= !cute_reader_integer(p->reader, &ignored);
  Expr bits = cute_integer_expression(p, (int64_t)number);
  Expr type = constant(p, (Value){.kind = KIND_TYPE, .element = ELEMENT_U64});
  return sugar(p, "convert", 2, (Expr[]){bits, type});
}

static Expr parse_whole_number(Parser *p, bool negative) {
  const char *at = cute_parser_peek(p);
  errno = 0;
  uint64_t number = strtoull(at, NULL, at[1] == 'x' ? 16 : 10);
  if (number > INT64_MAX && !negative && !errno)
    return parse_unsigned(p, number);
  return cute_integer_expression(p, parse_magnitude(p, negative));
}

static Expr parse_number(Parser *p, bool negative) {
  const char *at = cute_parser_peek(p);
  size_t whole = strspn(at, digits), exponent = exponent_length(at + whole);
  if (exponent)
    skip_pointless_float(p, at, whole + exponent);
  else if (at[whole] != '.')
    return parse_whole_number(p, negative);
  else if (!cute_reader_skip_float(p->reader))
    p->failed = true;
  double number = cute_float_parse(at, NULL);
  if (isinf(number))
    cute_parser_fail(p, at, "this number does not fit f64; infinity is written inf");
  return constant(p, (Value){.kind = KIND_FLOAT, .number = negative ? -number : number});
}

void cute_parse_parameters(Parser *p, Expr *op) {
  const OpRow *row = op->row;
  const char *at = cute_parser_peek(p);
  if (*at != '<' && (row->parameters == PARAMETERS_MODES || row->parameters == PARAMETERS_INTEGERS))
    cute_parser_expect(p, '<',
                       cute_arena_format(p->g->arena, "and the %s of cute.%s",
                                         row->parameter_names[0], row->name));
  if (!cute_parser_accept(p, '<'))
    return;
  int64_t *list = NULL;
  int count = 0;
  if (row->parameters == PARAMETERS_NONE) {
    cute_parser_fail(p, at, "cute.%s takes no parameters in '<>'", row->name);
  } else if (row->parameters == PARAMETERS_FLAG) {
    cute_parser_expect(p, '{', "before the flag");
    cute_parser_expect_word(p, row->parameter_names[0]);
    cute_parser_expect(p, '}', "after the flag");
    CUTE_PUSH(p->g->arena, list, count, 1);
  } else if (row->parameters == PARAMETERS_INTEGERS) {
    while (count < row->parameter_name_count) {
      if (count)
        cute_parser_expect(p, ',',
                           cute_arena_format(p->g->arena, "and '%s'", row->parameter_names[count]));
      CUTE_PUSH(p->g->arena, list, count, parse_integer(p));
    }
  } else {
    cute_parser_expect(p, '[', "before the list of modes");
    if (*cute_parser_peek(p) != ']')
      do
        CUTE_PUSH(p->g->arena, list, count, parse_integer(p));
      while (cute_parser_accept(p, ','));
    cute_parser_expect(p, ']', "after the list of modes");
  }
  cute_parser_expect(p, '>', "after the parameters");
  op->has_parameters = true;
  op->parameter_count = count;
  op->parameters = list;
}

// ---- Lists

// Reads up to and including `close`. Returns whether there was a comma.
static bool parse_list(Parser *p, char close, Items *list) {
  bool comma = false;
  while (!p->failed && !cute_parser_accept(p, close)) {
    const char *at = cute_parser_peek(p), *name = NULL;
    size_t length = cute_identifier_length(at);
    if (length && *cute_next_token(at + length) == '=') {
      name = cute_parser_word(p);
      cute_parser_accept(p, '=');
    }
    Expr item = cute_parse_expression(p, close == ')');
    item.name = name;
    cute_items_add(p, list, item);
    if (cute_parser_accept(p, ','))
      comma = true;
    else if (*cute_parser_peek(p) != close)
      cute_parser_expected(p, close == ')' ? "',' or ')'" : "',' or ']'");
  }
  return comma;
}

void cute_parse_arguments(Parser *p, Items *list) {
  cute_parser_expect(p, '(', "before the arguments");
  parse_list(p, ')', list);
}

// A tuple, or one expression in parentheses or brackets.
static Expr parse_group(Parser *p, char close) {
  Items list = {0};
  if (!parse_list(p, close, &list) && list.count == 1 && !list.items[0].name)
    return list.items[0];
  return sugar(p, "tuple", list.count, list.items);
}

// ---- Primaries

Expr cute_parse_callee(Parser *p) {
  if (*cute_parser_peek(p) != '%')
    return constant(p, (Value){.kind = KIND_FUNCTION, .text = cute_parser_symbol(p)});
  CUTE_PUSH(p->g->arena, p->operands, p->operand_count, cute_parser_value_name(p, true));
  return (Expr){.kind = EXPR_OPERAND, .operand = p->operand_count - 1};
}

static Expr parse_name_or_call(Parser *p) {
  Expr callee = cute_parse_callee(p);
  if (*cute_parser_peek(p) != '(')
    return callee;
  Items list = {0};
  cute_items_add(p, &list, callee);
  cute_parse_arguments(p, &list);
  return (Expr){.kind = EXPR_CALL, .count = list.count, .items = list.items};
}

static Expr parse_nested_op(Parser *p, const char *at, const char *name) {
  Expr op = {.kind = EXPR_OP, .row = cute_op_row(name, strlen(name))};
  if (!op.row || cute_row_is_language(op.row)) {
    cute_parser_fail(
        p, at, op.row ? "cute.%s cannot stand in an expression" : "there is no op cute.%s", name);
    return op;
  }
  Items list = {0};
  cute_parse_parameters(p, &op);
  cute_parse_arguments(p, &list);
  op.count = list.count;
  op.items = list.items;
  return op;
}

static Value word_value(const char *word) {
  Element element;
  if (strcmp(word, "_") == 0)
    return (Value){.kind = KIND_COORD, .tuple = cute_tuple_underscore()};
  if (strcmp(word, "none") == 0)
    return (Value){.kind = KIND_NONE};
  if (strcmp(word, "true") == 0 || strcmp(word, "false") == 0)
    return (Value){.kind = KIND_BOOL, .truth = *word == 't'};
  if (strcmp(word, "inf") == 0 || strcmp(word, "nan") == 0)
    return (Value){.kind = KIND_FLOAT, .number = *word == 'i' ? INFINITY : NAN};
  if (cute_element_parse(word, strlen(word), &element))
    return (Value){.kind = KIND_TYPE, .element = element};
  return (Value){.kind = KIND_STRING, .text = word};
}

static Expr parse_word(Parser *p) {
  const char *at = cute_parser_peek(p);
  const char *word = cute_parser_word(p);
  char next = *cute_parser_peek(p);
  if (strncmp(word, "cute.", strlen("cute.")) == 0)
    cute_parser_fail(p, at, "expected an expression, in which an op is written without 'cute.'");
  if (strcmp(word, "S") == 0 && next == '<')
    cute_parser_fail(p, at, "a swizzle is written in quotes, as in \"S<3,4,3>\"");
  if (next == '(' || next == '<')
    return parse_nested_op(p, at, word);
  return constant(p, word_value(word));
}

static Expr parse_primary(Parser *p) {
  const char *at = cute_parser_peek(p);
  if (*at == '%' || *at == '@')
    return parse_name_or_call(p);
  if (is_digit(*at))
    return parse_number(p, false);
  if (cute_identifier_length(at))
    return parse_word(p);
  if (cute_parser_accept(p, '('))
    return parse_group(p, ')');
  if (*at != '"')
    cute_parser_expected(p, "an expression");
  Value text = {.kind = KIND_STRING, .text = cute_parser_string(p)};
  return (Expr){.kind = EXPR_QUOTED, .value = cute_value(p->g, text)};
}

// ---- Operators

static Expr binary(Parser *p, const char *name, Expr left, Expr right) {
  return sugar(p, name, 2, (Expr[]){left, right});
}

static Expr parse_unary(Parser *p);

static Expr parse_negated(Parser *p) {
  if (is_digit(*cute_parser_peek(p)))
    return parse_number(p, true);
  if (cute_parser_accept_word(p, "inf"))
    return constant(p, (Value){.kind = KIND_FLOAT, .number = -INFINITY});
  Expr operand = parse_unary(p);
  return sugar(p, "neg", 1, &operand);
}

static Expr parse_indexed(Parser *p) {
  Expr e = parse_primary(p);
  while (cute_parser_accept(p, '['))
    e = binary(p, "at", e, parse_group(p, ']'));
  return e;
}

static Expr parse_unary(Parser *p) {
  // Each level of an expression may print with parentheses around it.
  if (++p->depth > 2 * LIMIT_EXPRESSION_DEPTH)
    cute_parser_fail(p, cute_parser_peek(p), "an expression may nest at most %d deep",
                     LIMIT_EXPRESSION_DEPTH);
  Expr e = cute_parser_accept(p, '-') ? parse_negated(p) : parse_indexed(p);
  p->depth--;
  return e;
}

static Expr parse_layout(Parser *p, bool enclosed) {
  Expr shape = parse_unary(p);
  if (enclosed && cute_parser_accept(p, ':'))
    return binary(p, "make_layout", shape, parse_unary(p));
  return shape;
}

static Expr parse_product(Parser *p, bool enclosed) {
  Expr e = parse_layout(p, enclosed);
  for (;;) {
    if (cute_parser_accept(p, '*'))
      e = binary(p, "mul", e, parse_layout(p, enclosed));
    else if (cute_parser_accept(p, '/'))
      e = binary(p, "div", e, parse_layout(p, enclosed));
    else
      return e;
  }
}

Expr cute_parse_expression(Parser *p, bool enclosed) {
  Expr e = parse_product(p, enclosed);
  for (;;) {
    if (cute_parser_accept(p, '+'))
      e = binary(p, "add", e, parse_product(p, enclosed));
    else if (cute_parser_accept(p, '-'))
      e = binary(p, "sub", e, parse_product(p, enclosed));
    else
      return e;
  }
}
