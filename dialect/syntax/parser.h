// The state of parsing one op, and the pieces that its grammars share.
//
// Failure sticks: after the first error, which is reported at once, no token matches, and every
// function returns a harmless value.
#ifndef CUTE_DIALECT_SYNTAX_PARSER_H
#define CUTE_DIALECT_SYNTAX_PARSER_H

#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

typedef struct Parser {
  AsmReader *reader;
  Algebra *g;
  MlirContext context;
  const OpRow *row;
  const char *at; // where the op's name stands
  MlirOperationState *state;
  bool failed;
  int depth; // of the expression being read
  // The SSA values that its expressions have used so far.
  int operand_count;
  ValueName *operands;
} Parser;

// A list of expressions that grows.
typedef struct Items {
  int count;
  Expr *items;
} Items;

// ---- Tokens: tokens.c

void cute_parser_fail(Parser *p, const char *at, const char *format, ...) CUTE_PRINTF(3, 4);
// "expected `what`, but found ...", at the next token.
void cute_parser_expected(Parser *p, const char *what);
// Reports the algebra's error, if there is one, at `at`.
void cute_parser_check(Parser *p, const char *at);

// The source from the next token on; empty after a failure.
const char *cute_parser_peek(Parser *p);
// The length of the identifier that `text` starts with, or 0.
size_t cute_identifier_length(const char *text);
// What follows `text`'s leading white space and comments.
const char *cute_next_token(const char *text);

bool cute_parser_accept(Parser *p, char punctuation);
void cute_parser_expect(Parser *p, char punctuation, const char *where);
bool cute_parser_accept_word(Parser *p, const char *word);
void cute_parser_expect_word(Parser *p, const char *word);
const char *cute_parser_word(Parser *p);
const char *cute_parser_symbol(Parser *p);
const char *cute_parser_string(Parser *p);
ValueName cute_parser_value_name(Parser *p, bool is_use);
MlirType cute_parser_type(Parser *p);
void cute_parser_attributes(Parser *p);

// ---- Expressions: parse_expression.c

// `enclosed` says that it stands in parentheses, where a colon makes a layout.
Expr cute_parse_expression(Parser *p, bool enclosed);
// @name or %value.
Expr cute_parse_callee(Parser *p);
// Appends `(a, name = b)`.
void cute_parse_arguments(Parser *p, Items *list);
// Reads the `<...>` of `op`, whose row is set, if it is there.
void cute_parse_parameters(Parser *p, Expr *op);

void cute_items_add(Parser *p, Items *list, Expr item);
Expr cute_integer_expression(Parser *p, int64_t value);

// ---- Ops: parse_op.c and parse_language.c

// Whether this thread is inside the body of a cute.func or cute.kernel.
bool cute_parsing_generic_code(void);

// Gives the op its items, and the operands that they use, with the types that they have.
void cute_parser_add_items(Parser *p, Items list);
// The same for an op that may end in attributes and types; gives it its results too.
void cute_parse_signature(Parser *p, Expr op);
void cute_parser_add_placeholders(Parser *p, int count);

void cute_parse_language_op(Parser *p);

// ---- advice.c

// cute_reader_region, with a note on the right spelling for common syntax errors.
bool cute_parse_function_body(Parser *p, MlirRegion region, int count, const ValueName *names,
                              const MlirType *types);

#endif
