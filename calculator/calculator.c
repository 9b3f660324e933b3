// The grammar of the calculator:
//
//   expression = literal | '"' literal '"' | name ['<' list '>'] '(' list ')'
//
// What stands in angle brackets, as in group_modes<0, 2>(a), follows the other arguments.
#include "calculator/calculator.h"

#include "calculator/functions.h"

#include <ctype.h>
#include <string.h>

typedef struct Reader {
  Algebra *g;
  const char *next, *end;
  const char *fault; // where the first failure is
  int depth;
} Reader;

static const Value *read_expression(Reader *r);

static void skip_spaces(Reader *r) {
  while (r->next < r->end && isspace((unsigned char)*r->next))
    r->next++;
}

static bool accept(Reader *r, const char *word) {
  skip_spaces(r);
  size_t length = strlen(word);
  if ((size_t)(r->end - r->next) < length || memcmp(r->next, word, length) != 0)
    return false;
  r->next += length;
  return true;
}

// Blames `place` if this is the first failure. Returns whether all is well.
static bool blame(Reader *r, const char *place) {
  if (r->g->error && !r->fault)
    r->fault = place;
  return !r->g->error;
}

static void expect(Reader *r, const char *word) {
  if (!r->g->error && !accept(r, word))
    cute_fail(r->g, "expected '%s'", word);
  blame(r, r->next);
}

static void read_list(Reader *r, FunctionCall *list, const char *closer) {
  while (!r->g->error && !accept(r, closer)) {
    const Value *value = read_expression(r);
    CUTE_PUSH(r->g->arena, list->values, list->count, value);
    if (!accept(r, ",")) {
      expect(r, closer);
      break;
    }
  }
}

static const Function *read_name(Reader *r) {
  accept(r, "cute.");
  const char *name = r->next;
  while (r->next < r->end && (isalnum((unsigned char)*r->next) || *r->next == '_'))
    r->next++;
  size_t length = r->next - name;
  for (int i = 0; i < cute_function_count; i++)
    if (strlen(cute_functions[i].name) == length && !memcmp(cute_functions[i].name, name, length))
      return &cute_functions[i];
  cute_fail(r->g, "unknown function '%.*s'; --help lists them", length < 40 ? (int)length : 40,
            name);
  blame(r, name);
  return NULL;
}

static const Value *read_call(Reader *r) {
  const char *start = r->next;
  FunctionCall arguments = {.function = read_name(r)}, parameters = {0};
  if (accept(r, "<[")) {
    read_list(r, &parameters, "]");
    expect(r, ">");
  } else if (accept(r, "<")) {
    read_list(r, &parameters, ">");
  }
  expect(r, "(");
  read_list(r, &arguments, ")");
  for (int i = 0; i < parameters.count; i++)
    CUTE_PUSH(r->g->arena, arguments.values, arguments.count, parameters.values[i]);
  const Value *result = r->g->error ? NULL : cute_function_apply(r->g, arguments);
  return blame(r, start) ? result : NULL;
}

static const Value *read_literal(Reader *r) {
  bool is_quoted = accept(r, "\"");
  const char *start = r->next;
  size_t used = 0;
  const Value *value = cute_literal_parse_prefix(r->g, start, r->end - start, &used);
  r->next += used;
  if (blame(r, start) && is_quoted)
    expect(r, "\"");
  return value;
}

static const Value *read_expression(Reader *r) {
  skip_spaces(r);
  if (r->next == r->end || !islower((unsigned char)*r->next))
    return read_literal(r);
  if (r->depth == LIMIT_DEPTH)
    cute_fail(r->g, "calls are nested deeper than the limit, %d", LIMIT_DEPTH);
  if (!blame(r, r->next))
    return NULL;
  r->depth++;
  const Value *result = read_call(r);
  r->depth--;
  return result;
}

const Value *cute_calculate(Algebra *g, const char *text, size_t length, size_t *fault) {
  Reader r = {.g = g, .next = text, .end = text + length};
  const Value *result = read_expression(&r);
  skip_spaces(&r);
  if (r.next < r.end)
    cute_fail(g, "expected the end of the expression");
  if (blame(&r, r.next))
    return result;
  *fault = r.fault - text;
  return NULL;
}
