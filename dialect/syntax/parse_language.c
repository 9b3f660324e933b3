// The grammars of the ops in dialect/ops/language.td.
#include "dialect/syntax/parser.h"

#include <mlir-c/BuiltinAttributes.h>

#include <string.h>

enum { LIMIT_REGION_DEPTH = 200 };

// MLIR's parser does not tell an op where it stands, so the ops with regions keep count.
static _Thread_local int open_functions, open_regions;

bool cute_parsing_generic_code(void) { return open_functions > 0; }

typedef struct RegionArguments {
  int count;
  ValueName *names;
  MlirType *types;
} RegionArguments;

static void add_argument(Parser *p, RegionArguments *list, ValueName name, MlirType type) {
  int count = list->count;
  CUTE_PUSH(p->g->arena, list->names, count, name);
  CUTE_PUSH(p->g->arena, list->types, list->count, type);
}

static void parse_argument_name(Parser *p, RegionArguments *list) {
  add_argument(p, list, cute_parser_value_name(p, false), cute_type_any(p->context));
}

// ---- Regions

// The state owns it from the start, so that a failure frees it.
static MlirRegion add_region(Parser *p) {
  MlirRegion region = mlirRegionCreate();
  mlirOperationStateAddOwnedRegions(p->state, 1, &region);
  return region;
}

static MlirBlock first_block(MlirRegion region) {
  if (!mlirRegionGetFirstBlock(region).ptr)
    mlirRegionAppendOwnedBlock(region, mlirBlockCreate(0, NULL, NULL));
  return mlirRegionGetFirstBlock(region);
}

static MlirOperationState new_state(Parser *p, const char *name, const char *at) {
  return mlirOperationStateGet(mlirStringRefCreateFromCString(name),
                               cute_reader_location(p->reader, at));
}

static bool may_nest(Parser *p) {
  if (open_regions >= LIMIT_REGION_DEPTH)
    cute_parser_fail(p, cute_parser_peek(p), "regions and 'else if' may nest at most %d deep",
                     LIMIT_REGION_DEPTH);
  return !p->failed;
}

static void parse_region(Parser *p, RegionArguments arguments) {
  MlirRegion region = add_region(p);
  if (*cute_parser_peek(p) != '{')
    cute_parser_expected(p, "'{'");
  if (!may_nest(p))
    return;
  bool is_function = p->row->syntax == SYNTAX_FUNCTION;
  open_regions++;
  open_functions += is_function;
  p->failed = !(is_function ? cute_parse_function_body(p, region, arguments.count, arguments.names,
                                                       arguments.types)
                            : cute_reader_region(p->reader, region, arguments.count,
                                                 arguments.names, arguments.types));
  open_functions -= is_function;
  open_regions--;
  if (p->failed || mlirBlockGetTerminator(first_block(region)).ptr)
    return;
  MlirOperationState state = new_state(p, is_function ? "cute.return" : "cute.yield", p->at);
  mlirBlockAppendOwnedOperation(first_block(region), mlirOperationCreate(&state));
}

// ---- Functions

static Parameter parse_parameter(Parser *p, RegionArguments *arguments) {
  Parameter parameter = {.unaliased = cute_parser_accept_word(p, "restrict")};
  ValueName name = cute_parser_value_name(p, false);
  MlirType type = cute_parser_accept(p, ':') ? cute_parser_type(p) : cute_type_any(p->context);
  if (p->failed)
    return parameter;
  add_argument(p, arguments, name, type);
  parameter.name = cute_arena_string(p->g->arena, name.name.data + 1, name.name.length - 1);
  if (!cute_identifier_length(parameter.name))
    cute_parser_fail(p, name.at, "a parameter's name must start with a letter or '_'");
  if (!cute_parser_accept(p, '='))
    return parameter;
  Expr *fallback = CUTE_NEW(p->g->arena, Expr, 1);
  *fallback = cute_parse_expression(p, true);
  if (p->operand_count)
    cute_parser_fail(p, p->operands[0].at, "a default cannot refer to an SSA value");
  parameter.fallback = fallback;
  return parameter;
}

static void add_string(Parser *p, const char *name, const char *text) {
  cute_state_add_attribute(p->state, name,
                           mlirStringAttrGet(p->context, mlirStringRefCreateFromCString(text)));
}

static void parse_function(Parser *p) {
  if (cute_parser_accept_word(p, "private"))
    add_string(p, "sym_visibility", "private");
  add_string(p, "sym_name", cute_parser_symbol(p));

  RegionArguments arguments = {0};
  Parameter *parameters = NULL;
  int count = 0;
  cute_parser_expect(p, '(', "before the parameters");
  while (!p->failed && !cute_parser_accept(p, ')')) {
    CUTE_PUSH(p->g->arena, parameters, count, parse_parameter(p, &arguments));
    if (!cute_parser_accept(p, ',') && *cute_parser_peek(p) != ')')
      cute_parser_expected(p, "',' or ')'");
  }
  if (p->failed)
    return;
  cute_state_add_function_parameters(p->g, p->state, count, parameters);
  cute_parser_check(p, p->at);
  if (strncmp(cute_parser_peek(p), "->", 2) == 0)
    cute_parser_fail(p, cute_parser_peek(p), "a generic function does not declare its results");
  if (cute_parser_accept_word(p, "attributes"))
    cute_parser_attributes(p);
  parse_region(p, arguments);
}

static void parse_import(Parser *p) {
  Value path = {.kind = KIND_STRING, .text = cute_parser_string(p)};
  cute_parser_add_items(p,
                        (Items){1, &(Expr){.kind = EXPR_QUOTED, .value = cute_value(p->g, path)}});
  cute_parser_attributes(p);
}

// Printing with locations ends each op in loc(...).
static bool at_location(Parser *p) { return strncmp(cute_parser_peek(p), "loc(", 4) == 0; }

// The next op's name has a dot, or is not followed by a parenthesis.
static bool at_clause(Parser *p) {
  const char *at = cute_parser_peek(p);
  size_t length = cute_identifier_length(at);
  return length && !memchr(at, '.', length) && *cute_next_token(at + length) == '(' &&
         !at_location(p);
}

static void parse_call(Parser *p) {
  Items list = {0};
  cute_items_add(p, &list, cute_parse_callee(p));
  cute_parse_arguments(p, &list);
  while (p->row->syntax == SYNTAX_LAUNCH && at_clause(p)) {
    const char *name = cute_parser_word(p);
    Items values = {0};
    cute_parse_arguments(p, &values);
    cute_items_add(
        p, &list,
        (Expr){.kind = EXPR_CLAUSE, .name = name, .count = values.count, .items = values.items});
  }
  cute_parse_signature(
      p, (Expr){.kind = EXPR_OP, .row = p->row, .count = list.count, .items = list.items});
}

static void parse_terminator(Parser *p) {
  Items list = {0};
  if (!strchr("{}^", *cute_parser_peek(p)) && !at_location(p))
    do
      cute_items_add(p, &list, cute_parse_expression(p, false));
    while (cute_parser_accept(p, ','));
  cute_parser_attributes(p);
  const char *next = cute_parser_peek(p);
  if (*next == ':')
    cute_parser_fail(p, next, "cute.%s takes no types, and a layout needs parentheses here",
                     p->row->name);
  if (!strchr("}^", *next) && !at_location(p))
    cute_parser_expected(p, cute_arena_format(p->g->arena, "'}' after cute.%s", p->row->name));
  cute_parser_add_items(p, list);
}

// ---- Control flow

// The else branch is a cute.if of its own, whose results it yields.
static void parse_else_if(Parser *p, MlirRegion region, const char *at) {
  if (!may_nest(p))
    return;
  MlirOperationState state = new_state(p, "cute.if", at);
  open_regions++;
  bool parsed = cute_op_parse(p->reader, p->row, at, &state);
  open_regions--;
  MlirOperation nested = mlirOperationCreate(&state);
  mlirBlockAppendOwnedOperation(first_block(region), nested);
  p->failed = !parsed;

  MlirOperationState yield = new_state(p, "cute.yield", at);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(nested); i++) {
    MlirValue result = mlirOperationGetResult(nested, i);
    mlirOperationStateAddOperands(&yield, 1, &result);
  }
  mlirBlockAppendOwnedOperation(first_block(region), mlirOperationCreate(&yield));
}

static void parse_if(Parser *p) {
  Expr condition = cute_parse_expression(p, false);
  cute_parser_add_items(p, (Items){1, &condition});
  cute_parser_add_placeholders(p, cute_reader_result_count(p->reader));
  parse_region(p, (RegionArguments){0});
  bool has_else = cute_parser_accept_word(p, "else");
  const char *at = cute_parser_peek(p);
  if (!has_else)
    add_region(p);
  else if (cute_parser_accept_word(p, "if"))
    parse_else_if(p, add_region(p), at);
  else
    parse_region(p, (RegionArguments){0});
  cute_parser_attributes(p);
}

// Reads `carry(%a = EXPR, ...)` if it is there, and completes the loop's items and results.
static void parse_carry(Parser *p, Items list, RegionArguments *arguments) {
  int leading = list.count;
  if (cute_parser_accept_word(p, "carry")) {
    cute_parser_expect(p, '(', "after 'carry'");
    while (!p->failed && !cute_parser_accept(p, ')')) {
      parse_argument_name(p, arguments);
      cute_parser_expect(p, '=', "and the initial value");
      cute_items_add(p, &list, cute_parse_expression(p, true));
      if (!cute_parser_accept(p, ',') && *cute_parser_peek(p) != ')')
        cute_parser_expected(p, "',' or ')'");
    }
  }
  int carried = list.count - leading, named = cute_reader_result_count(p->reader);
  if (named && named != carried && *cute_parser_peek(p) == '{')
    cute_parser_fail(p, p->at, "the loop carries %d value%s, but %d results are named", carried,
                     carried == 1 ? "" : "s", named);
  cute_parser_add_items(p, list);
  cute_parser_add_placeholders(p, carried);
}

static void parse_for(Parser *p) {
  RegionArguments arguments = {0};
  Items list = {0};
  parse_argument_name(p, &arguments);
  cute_parser_expect(p, '=', "and the lower bound");
  cute_items_add(p, &list, cute_parse_expression(p, false));
  cute_parser_expect_word(p, "to");
  cute_items_add(p, &list, cute_parse_expression(p, false));
  bool has_step = cute_parser_accept_word(p, "step");
  cute_items_add(p, &list,
                 has_step ? cute_parse_expression(p, false) : cute_integer_expression(p, 1));
  parse_carry(p, list, &arguments);
  parse_region(p, arguments);
  cute_parser_attributes(p);
}

static void parse_while(Parser *p) {
  RegionArguments arguments = {0};
  parse_carry(p, (Items){0}, &arguments);
  parse_region(p, arguments);
  cute_parser_expect_word(p, "do");
  if (cute_parser_accept(p, '(')) {
    arguments = (RegionArguments){0};
    do
      parse_argument_name(p, &arguments);
    while (cute_parser_accept(p, ','));
    cute_parser_expect(p, ')', "after the names");
  }
  parse_region(p, arguments);
  cute_parser_attributes(p);
}

void cute_parse_language_op(Parser *p) {
  switch (p->row->syntax) {
  case SYNTAX_IMPORT: parse_import(p); break;
  case SYNTAX_FUNCTION: parse_function(p); break;
  case SYNTAX_IF: parse_if(p); break;
  case SYNTAX_FOR: parse_for(p); break;
  case SYNTAX_WHILE: parse_while(p); break;
  case SYNTAX_TERMINATOR: parse_terminator(p); break;
  default: parse_call(p); break;
  }
}
