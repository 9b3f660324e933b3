// Goes through an expression token by token. It knows brackets, and leaves the rest to the parser.
#include "calculator/respell.h"

#include "calculator/extras.h"
#include "layout/scanner.h"

#include <string.h>

typedef struct Respeller {
  Scanner s;
  Respelled result;
  size_t token;       // where the present one starts
  bool after_operand; // then a bracket opens an index, and '-' subtracts
  int depth;
  bool closes_call[LIMIT_DEPTH]; // for each open bracket
} Respeller;

static void write_part(Respeller *r, const char *text, size_t length) {
  Arena *arena = r->s.g->arena;
  for (size_t i = 0; i < length; i++) {
    int count = r->result.length;
    CUTE_PUSH(arena, r->result.origins, count, r->token);
    CUTE_PUSH(arena, r->result.text, r->result.length, text[i] == '\n' ? ' ' : text[i]);
  }
}

static void write_text(Respeller *r, const char *text) { write_part(r, text, strlen(text)); }

static void copy(Respeller *r, size_t length) {
  write_part(r, r->s.next, length);
  r->s.next += length;
}

static size_t word_length(const Scanner *s) {
  const char *end = s->next;
  while (end < s->end && cute_is_word_character(*end))
    end++;
  return end - s->next;
}

// NULL if there is none. No op that is calculable needs an escape.
static const char *closing_quote(const Scanner *s) {
  const char *quote = memchr(s->next + 1, '"', s->end - s->next - 1);
  return quote && !memchr(s->next, '\\', quote - s->next) ? quote : NULL;
}

static bool take_literal(Respeller *r) {
  Scanner s = r->s;
  bool is_quoted = cute_scan_accept(&s, "\"");
  Algebra trial = {.arena = s.g->arena};
  size_t used = 0;
  const Value *literal = cute_literal_parse_prefix(&trial, s.next, s.end - s.next, &used);
  // These can start nothing else.
  if (!literal && strchr("[<?S", *r->s.next))
    cute_fail(s.g, "%s", trial.error);
  s.next += used;
  if (!literal || (is_quoted ? !cute_scan_accept(&s, "\"") : word_length(&s) > 0))
    return false;
  r->s = s;
  CUTE_PUSH(s.g->arena, r->result.literals, r->result.literal_count, (Term){.type = literal});
  write_text(r, RESPELLED_LITERAL " ");
  return true;
}

static void open_bracket(Respeller *r, bool is_call) {
  if (r->depth == LIMIT_DEPTH)
    cute_fail(r->s.g, "calls are nested deeper than the limit, %d", LIMIT_DEPTH);
  else
    r->closes_call[r->depth++] = is_call;
  copy(r, 1);
}

static void close_bracket(Respeller *r) {
  copy(r, 1);
  if (r->depth == 0)
    cute_fail(r->s.g, "this bracket closes nothing");
  else if (r->closes_call[--r->depth])
    write_text(r, ")");
}

// What follows a '<'. CuTe C++ writes modes without brackets: get<1, 0>.
static void respell_parameters(Respeller *r, const OpRow *row) {
  Scanner *s = &r->s;
  bool are_modes =
      row->parameters == PARAMETERS_MODES || row->parameters == PARAMETERS_OPTIONAL_MODES;
  write_text(r, are_modes ? "<[" : "<");
  for (char c; (c = cute_scan_peek(s)) && c != '>' && c != '(';) {
    if (strchr("[]_", c) && row->parameters != PARAMETERS_FLAG)
      s->next++;
    else
      copy(r, word_length(s) ? word_length(s) : 1);
    write_text(r, c == '[' || c == ']' ? "" : " ");
  }
  cute_scan_expect(s, ">");
  write_text(r, are_modes ? "]>" : ">");
}

static void respell_word(Respeller *r) {
  Scanner *s = &r->s;
  cute_scan_accept(s, "cute.");
  size_t length = word_length(s);
  const char *name = cute_arena_string(s->g->arena, s->next, length);
  s->next += length;
  bool has_parameters = cute_scan_accept(s, "<");
  r->after_operand = !has_parameters && cute_scan_peek(s) != '(';
  if (r->after_operand) {
    write_text(r, cute_arena_format(s->g->arena, " %s ", name));
    return;
  }
  const OpRow *row = cute_op_row(name, length);
  bool is_extra = !has_parameters && cute_extra_takes(name);
  if (!is_extra && !(row && cute_row_is_calculable(row))) {
    cute_fail(s->g, "unknown function '%.40s'; --help lists them", name);
    return;
  }
  write_text(r,
             cute_arena_format(s->g->arena, "@\"%zu\"(%s%s", r->token, is_extra ? "@" : "", name));
  if (has_parameters)
    respell_parameters(r, row);
  if (cute_scan_peek(s) == '(')
    open_bracket(r, true);
  else
    cute_scan_fail(s, "'('");
}

static void respell_token(Respeller *r) {
  Scanner *s = &r->s;
  char c = *s->next;
  if (r->after_operand && (c == '(' || c == '"' || cute_is_word_character(c))) {
    cute_fail(s->g, r->depth ? "expected ',' or ')'" : "expected the end of the expression");
    return;
  }
  if (c >= 'a' && c <= 'z') {
    respell_word(r);
    return;
  }
  const char *quote = c == '"' ? closing_quote(s) : NULL;
  bool is_literal = !r->after_operand && take_literal(r);
  r->after_operand = is_literal || quote || cute_is_word_character(c) || c == ')' || c == ']';
  if (is_literal)
    return;
  if (quote)
    copy(r, quote + 1 - s->next);
  else if (cute_is_word_character(c))
    copy(r, word_length(s));
  else if (c == '(' || c == '[')
    open_bracket(r, false);
  else if (c == ')' || c == ']')
    close_bracket(r);
  else if (c && strchr(",:=+-*/", c))
    copy(r, 1);
  else
    cute_scan_fail(s, "a literal, a call or an operator");
  write_text(r, " ");
}

Respelled cute_respell(Algebra *g, const char *text, size_t length, size_t *fault) {
  Respeller r = {.s = cute_scanner(g, text, length)};
  if (!cute_scan_peek(&r.s))
    cute_scan_fail(&r.s, "an integer, a tuple, a layout or a call");
  for (; !g->error && r.s.next < r.s.end; (void)cute_scan_peek(&r.s)) {
    r.token = r.s.next - text;
    respell_token(&r);
  }
  if (!g->error && r.depth) {
    r.token = length;
    cute_fail(g, "expected ')' or ']' for each open bracket");
  }
  *fault = r.token;
  return r.result;
}
