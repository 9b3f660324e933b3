// The one grammar of all table ops, typed or short:
//
//   cute.NAME [<parameters>] [(arguments)] [if EXPR] [{attributes}] [: types]
//   types = (A, B) -> R  |  A -> R  |  R, S  |  A, B
//
// A plain list names the operands' types if the op's own syntax prints it so, else the results'.
#include "dialect/syntax/parser.h"

#include <string.h>

enum { LIMIT_RESULTS = 1 << 16 };

typedef struct WrittenTypes {
  bool written;
  int count;
  MlirType *types;
} WrittenTypes;

// Also a literal's type without its name: <"4:1">.
static MlirType parse_type(Parser *p) {
  const char *at = cute_parser_peek(p);
  if (!cute_parser_accept(p, '<'))
    return cute_parser_type(p);
  const char *text = cute_parser_string(p);
  cute_parser_expect(p, '>', "after the literal");
  const Value *value = p->failed ? NULL : cute_literal_parse(p->g, text, strlen(text));
  MlirType type = value ? cute_type_get(p->g, p->context, value) : cute_type_any(p->context);
  cute_parser_check(p, at);
  return type;
}

// One or more types, or any number in parentheses.
static WrittenTypes parse_types(Parser *p, bool several) {
  WrittenTypes list = {.written = true};
  bool enclosed = cute_parser_accept(p, '(');
  if (enclosed && cute_parser_accept(p, ')'))
    return list;
  do
    CUTE_PUSH(p->g->arena, list.types, list.count, parse_type(p));
  while ((several || enclosed) && cute_parser_accept(p, ','));
  if (enclosed)
    cute_parser_expect(p, ')', "after the types");
  return list;
}

static MlirValue look_up(Parser *p, ValueName name) {
  MlirValue value = cute_reader_look_up(p->reader, name, cute_type_any(p->context));
  if (value.ptr)
    return value;
  const char *advice = "";
  if (memchr(name.name.data, '-', name.name.length))
    advice = "; a subtraction needs a space before its '-'";
  else if (memchr(name.name.data, '.', name.name.length))
    advice = "; a '.' selects nothing: write get_shape(%x) for a shape, or %s[name] for a field";
  cute_parser_fail(p, name.at, "'%.*s%s' is not defined before this use%s", (int)name.name.length,
                   name.name.data,
                   name.number ? cute_arena_format(p->g->arena, "#%u", name.number) : "", advice);
  return value;
}

static void add_operands(Parser *p, WrittenTypes types, const char *types_at) {
  if (types.written && types.count != p->operand_count)
    cute_parser_fail(p, types_at, "expected %d operand type%s, but found %d", p->operand_count,
                     p->operand_count == 1 ? "" : "s", types.count);
  for (int i = 0; i < p->operand_count && !p->failed; i++) {
    MlirValue value = {0};
    if (!types.written)
      value = look_up(p, p->operands[i]);
    else if (!cute_reader_resolve(p->reader, p->operands[i], types.types[i], &value))
      p->failed = true;
    if (!p->failed)
      mlirOperationStateAddOperands(p->state, 1, &value);
  }
}

static void add_expressions(Parser *p, const Expr *op) {
  if (p->failed)
    return;
  cute_state_add_parameters(p->g, p->state, op);
  cute_state_add_expressions(p->g, p->state, op);
  cute_parser_check(p, p->at);
}

void cute_parser_add_items(Parser *p, Items list) {
  add_operands(p, (WrittenTypes){0}, NULL);
  add_expressions(p, &(Expr){.row = p->row, .count = list.count, .items = list.items});
}

void cute_parser_add_placeholders(Parser *p, int count) {
  if (count > LIMIT_RESULTS)
    cute_parser_fail(p, p->at, "an op may have at most %d results", LIMIT_RESULTS);
  MlirType any = cute_type_any(p->context);
  for (int i = 0; i < count && !p->failed; i++)
    mlirOperationStateAddResults(p->state, 1, &any);
}

static void infer_results(Parser *p, const Expr *op, bool operands_typed) {
  Call call =
      cute_expression_results(p->g, op, p->operand_count, p->state->operands, (MlirType){0});
  for (int i = 0; i < call.result_count && !p->g->error; i++) {
    const Value *result = operands_typed ? cute_implied_result(p->g, &call, i) : call.results[i];
    MlirType type = cute_type_get(p->g, p->context, result);
    mlirOperationStateAddResults(p->state, 1, &type);
  }
  cute_parser_check(p, p->at);
}

static bool has_placeholder_operand(Parser *p) {
  MlirType any = cute_type_any(p->context);
  for (int i = 0; i < p->operand_count; i++)
    if (mlirTypeEqual(mlirValueGetType(p->state->operands[i]), any))
      return true;
  return false;
}

static void add_unwritten_results(Parser *p, const Expr *op, bool operands_typed) {
  int named = cute_reader_result_count(p->reader);
  bool generic = cute_parsing_generic_code();
  if (cute_row_is_language(p->row) && named && !generic)
    cute_parser_fail(p, p->at,
                     "outside cute.func and cute.kernel, cute.%s needs the types of its "
                     "results, as in ': i32'",
                     p->row->name);
  else if (cute_row_is_language(p->row) || has_placeholder_operand(p) ||
           (generic && !(operands_typed && named)))
    cute_parser_add_placeholders(p, named);
  else
    infer_results(p, op, operands_typed);
}

void cute_parse_signature(Parser *p, Expr op) {
  cute_parser_attributes(p);
  WrittenTypes operands = {0}, results = {0};
  const char *types_at = cute_parser_peek(p);
  if (cute_parser_accept(p, ':')) {
    WrittenTypes first = parse_types(p, true);
    if (!p->failed && cute_reader_arrow(p->reader)) {
      operands = first;
      results = parse_types(p, false);
    } else if (p->row->syntax == SYNTAX_OPERANDS || p->row->syntax == SYNTAX_BARE_OPERAND) {
      operands = first;
    } else {
      results = first;
    }
  }
  add_operands(p, operands, types_at);
  add_expressions(p, &op);
  if (p->failed)
    return;
  if (!results.written)
    add_unwritten_results(p, &op, operands.written);
  else if (results.count)
    mlirOperationStateAddResults(p->state, results.count, results.types);
}

// Whether the text starts a region, rather than attributes.
static bool opens_body(const char *text) {
  if (*text != '{')
    return false;
  const char *first = cute_next_token(text + 1);
  size_t length = cute_identifier_length(first), prefix = strlen("cute.");
  return *first == '%' ||
         (strncmp(first, "cute.", prefix) == 0 && cute_op_row(first + prefix, length - prefix));
}

static void parse_table_op(Parser *p) {
  Expr op = {.kind = EXPR_OP, .row = p->row};
  Items list = {0};
  cute_parse_parameters(p, &op);
  if (p->row->syntax == SYNTAX_CAST)
    cute_items_add(p, &list, cute_parse_expression(p, false));
  else if (*cute_parser_peek(p) == '(')
    cute_parse_arguments(p, &list);
  const char *predicate = cute_parser_peek(p);
  if (cute_parser_accept_word(p, "if")) {
    Expr condition = cute_parse_expression(p, false);
    if (opens_body(cute_parser_peek(p)))
      cute_parser_fail(p, predicate, "this 'if' predicates the op before it, and takes no body");
    condition.name = "if";
    cute_items_add(p, &list, condition);
  }
  op.count = list.count;
  op.items = list.items;
  cute_parse_signature(p, op);
}

static void parse(void *data) {
  Parser *p = data;
  if (cute_row_is_language(p->row))
    cute_parse_language_op(p);
  else
    parse_table_op(p);
}

bool cute_op_parse(AsmReader *reader, const OpRow *row, const char *at, MlirOperationState *state) {
  Arena arena = {0};
  Algebra g = {.arena = &arena};
  Parser p = {.reader = reader,
              .g = &g,
              .context = mlirLocationGetContext(state->location),
              .row = row,
              .at = at,
              .state = state};
  bool finished = cute_arena_guard(&arena, parse, &p);
  if (!finished)
    cute_diagnose(state->location, SEVERITY_ERROR, "out of memory", NULL);
  cute_arena_release(&arena);
  return finished && !p.failed;
}
