// Notes that give the spelling which works, for what other languages would accept. They are chosen
// by the text at a syntax error, so they serve whether MLIR's parser or ours reported it.
#include "dialect/dialect.h"
#include "dialect/syntax/parser.h"

#include <mlir-c/Diagnostics.h>

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// Longer spellings come before their prefixes.
static const struct {
  const char *spelling, *instead;
} OPERATORS[] = {
    {"<=", "le(a, b)"},       {">=", "ge(a, b)"},   {"==", "eq(a, b)"},  {"!=", "ne(a, b)"},
    {"<<", "shl(a, b)"},      {">>", "shr(a, b)"},  {"&&", "and(a, b)"}, {"||", "or(a, b)"},
    {"**", "pow(a, b)"},      {"<", "lt(a, b)"},    {">", "gt(a, b)"},   {"%", "rem(a, b)"},
    {"&", "and(a, b)"},       {"|", "or(a, b)"},    {"^", "xor(a, b)"},  {"!", "not(a)"},
    {"~", "not(a)"},          {"and", "and(a, b)"}, {"or", "or(a, b)"},  {"?", "where(c, a, b)"},
    {"if", "where(c, a, b)"},
};

// An error, with the token that it is about and the first one of that token's line.
typedef struct Mistake {
  const char *token, *line;
  char message[400], note[200];
} Mistake;

#define ADVISE(m, ...) (snprintf((m)->note, sizeof(m)->note, __VA_ARGS__) > 0)

static bool starts_with(const char *text, const char *start) {
  size_t length = strlen(start);
  return strncmp(text, start, length) == 0 &&
         (!isalpha((unsigned char)*start) || cute_identifier_length(text) == length);
}

// The last character of the token before, if that is on the same line.
static char previous_character(const Mistake *m) {
  const char *at = m->token;
  while (at > m->line && (at[-1] == ' ' || at[-1] == '\t'))
    at--;
  return at > m->line ? at[-1] : '\0';
}

static bool follows_operand(const Mistake *m) {
  char before = previous_character(m);
  return isalnum((unsigned char)before) || before == ')' || before == ']' || before == '_';
}

// Whether the token opens or closes an op's parameters, as in group_modes<0, 2>.
static bool brackets_parameters(const Mistake *m) {
  const char *open = *m->token == '>' ? memrchr(m->line, '<', m->token - m->line) : m->token;
  const char *name = open;
  while (name && name > m->line && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
    name--;
  return open && *open == '<' && cute_op_row(name, open - name) && name[-1] != '%';
}

static bool advise_operator(Mistake *m) {
  const char *at = m->token - (m->token > m->line && starts_with(m->token - 1, "**"));
  bool is_prefix = (*at == '!' && at[1] == '%') || *at == '~';
  if ((!follows_operand(m) && !is_prefix && at == m->token) || brackets_parameters(m) ||
      ((*at == '%' || *at == '!') && cute_identifier_length(at + 1)))
    return false;
  for (size_t i = 0; i < sizeof OPERATORS / sizeof *OPERATORS; i++)
    if (starts_with(at, OPERATORS[i].spelling))
      return ADVISE(m, "there is no operator '%s'; write %s", OPERATORS[i].spelling,
                    OPERATORS[i].instead);
  return false;
}

static bool advise_range(Mistake *m) {
  int depth = 0;
  for (const char *at = m->token - 1; *m->token == ':' && at >= m->line && depth >= 0; at--) {
    depth += (*at == ')' || *at == ']') - (*at == '(' || *at == '[');
    if (depth < 0 && *at == '[')
      return ADVISE(m, "there are no ranges: '_' takes a whole mode, as in %%x[_, 0], and "
                       "local_tile(%%x, 4, 0) takes the first 4 elements");
  }
  return false;
}

// At the start of an op, or after its '='.
static bool advise_statement(Mistake *m) {
  const char *at = m->token;
  int length = (int)cute_identifier_length(at);
  bool is_assigned = previous_character(m) == '=' && *m->line == '%';
  if (!is_assigned && at != m->line)
    return false;
  if (length && cute_op_row(at, length))
    return ADVISE(m, "outside an expression, an op has its dialect: write cute.%.*s", length, at);
  if (*at == '@')
    return ADVISE(m, "outside an expression, a call is written cute.call @f(...)");
  if (is_assigned && !memchr(at, '.', length))
    return ADVISE(m, "an expression gets its name from an op: write %%x = cute.let(...)");
  return false;
}

static bool advise(Mistake *m) {
  char first = *m->token;
  if (starts_with(m->line, "if") && m->line[strcspn(m->line, "{\n")] == '{')
    return ADVISE(m, "a branch is written cute.if");
  if (first == ';')
    return ADVISE(m, "an op ends without a ';'");
  if (first == '#' && m->token[1] == ' ')
    return ADVISE(m, "a comment starts with //");
  if (advise_range(m) || advise_operator(m))
    return true;
  if (strstr(m->message, ", but found")) // our parser was inside an op
    return false;
  if (first == '[' && *m->line == '%' && !memchr(m->line, ' ', m->token - m->line))
    return ADVISE(m, "an element is written by cute.store(%%x, COORDINATE, VALUE)");
  if (first && strchr("+-*/", first) && follows_operand(m))
    return ADVISE(m, "an op is no operand: put the whole expression in cute.let(...), "
                     "without 'cute.'");
  return advise_statement(m);
}

// ---- Finding the text of a diagnostic

// A function's body that is being parsed.
typedef struct Adviser {
  Parser *parser;
  const char *start;
  pthread_t thread;
  bool has_spoken;
} Adviser;

// False if the location is not in the body.
static bool locate(const Adviser *adviser, MlirLocation location, Mistake *m) {
  MlirLocation start = cute_reader_location(adviser->parser->reader, adviser->start);
  if (!mlirLocationIsAFileLineColRange(location) || !mlirLocationIsAFileLineColRange(start))
    return false;
  int lines = mlirLocationFileLineColRangeGetStartLine(location) -
              mlirLocationFileLineColRangeGetStartLine(start);
  const char *line = adviser->start - (mlirLocationFileLineColRangeGetStartColumn(start) - 1);
  for (; lines > 0 && strchr(line, '\n'); lines--)
    line = strchr(line, '\n') + 1;
  size_t column = (size_t)mlirLocationFileLineColRangeGetStartColumn(location) - 1;
  if (lines || column > strcspn(line, "\n"))
    return false;
  // MLIR places "expected ..." at the end of the token before.
  m->token = cute_next_token(line + column);
  for (const char *at = line + column; at < m->token; at++)
    line = *at == '\n' ? at + 1 : line;
  m->line = line + strspn(line, " \t");
  return true;
}

static void append(MlirStringRef part, void *data) {
  Mistake *m = data;
  size_t used = strlen(m->message);
  snprintf(m->message + used, sizeof m->message - used, "%.*s", (int)part.length, part.data);
}

// Reports the error again with the note, or fails, which leaves it to the next handler.
static MlirLogicalResult on_diagnostic(MlirDiagnostic diagnostic, void *data) {
  Adviser *adviser = data;
  MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
  Mistake m = {0};
  mlirDiagnosticPrint(diagnostic, append, &m);
  if (!pthread_equal(adviser->thread, pthread_self()) || adviser->has_spoken ||
      mlirDiagnosticGetSeverity(diagnostic) != MlirDiagnosticError ||
      !locate(adviser, location, &m) || !advise(&m))
    return mlirLogicalResultFailure();
  adviser->has_spoken = true;
  cute_diagnose(location, SEVERITY_ERROR, m.message, m.note);
  return mlirLogicalResultSuccess();
}

bool cute_parse_function_body(Parser *p, MlirRegion region, int count, const ValueName *names,
                              const MlirType *types) {
  Adviser adviser = {p, cute_parser_peek(p), pthread_self(), false};
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(p->context, on_diagnostic, &adviser, NULL);
  bool parsed = cute_reader_region(p->reader, region, count, names, types);
  mlirContextDetachDiagnosticHandler(p->context, handler);
  return parsed;
}
