// Tokens, and the messages for text that does not parse.
#include "layout/scanner.h"

#include <limits.h>
#include <string.h>

char cute_scan_peek(Scanner *s) {
  while (s->next < s->end && (*s->next == ' ' || (*s->next >= '\t' && *s->next <= '\r')))
    s->next++;
  if (s->g->error || s->next == s->end)
    return '\0';
  return *s->next;
}

bool cute_scan_accept(Scanner *s, const char *token) {
  size_t length = strlen(token);
  if (cute_scan_peek(s) != token[0] || (size_t)(s->end - s->next) < length ||
      memcmp(s->next, token, length) != 0)
    return false;
  s->next += length;
  return true;
}

bool cute_scan_keyword(Scanner *s, const char *word) {
  if (!cute_scan_accept(s, word))
    return false;
  if (s->next == s->end || !cute_is_word_character(*s->next))
    return true;
  s->next -= strlen(word);
  return false;
}

void cute_scan_fail(Scanner *s, const char *what) {
  enum { SHOWN = 40 }; // characters on either side
  (void)cute_scan_peek(s);
  const char *from = s->next - s->start > SHOWN ? s->next - SHOWN : s->start;
  const char *to = s->end - s->next > SHOWN ? s->next + SHOWN : s->end;
  const char *place = s->next == s->end
                          ? "the end"
                          : cute_arena_format(s->g->arena, "character %td", s->next - s->start + 1);
  cute_fail(s->g, "expected %s at %s of '%s%.*s%s'", what, place, from == s->start ? "" : "...",
            (int)(to - from), from, to == s->end ? "" : "...");
}

void cute_scan_expect(Scanner *s, const char *token) {
  if (!cute_scan_accept(s, token))
    cute_scan_fail(s, cute_arena_format(s->g->arena, "'%s'", token));
}

void cute_scan_expect_end(Scanner *s) {
  (void)cute_scan_peek(s);
  if (s->next != s->end)
    cute_scan_fail(s, "no more text");
}

int64_t cute_scan_integer(Scanner *s, int64_t least, int64_t most) {
  bool negative = cute_scan_peek(s) == '-', fits = true;
  const char *first = s->next + negative, *c = first;
  int64_t value = 0;
  for (; c < s->end && cute_is_digit(*c) && fits; c++)
    fits = !__builtin_mul_overflow(value, 10, &value) &&
           !__builtin_add_overflow(value, negative ? '0' - *c : *c - '0', &value);
  if (c == first)
    cute_scan_fail(s, "an integer");
  else if (!fits)
    cute_scan_fail(s, "an integer within the limit of 64 bits");
  else if (value < least || value > most)
    cute_scan_fail(s, cute_arena_format(s->g->arena, "an integer from %lld to %lld",
                                        (long long)least, (long long)most));
  if (s->g->error)
    return least > 1 ? least : 1;
  s->next = c;
  return value;
}

bool cute_scan_descend(Scanner *s) {
  // A tile's levels come on top of those of its layouts. Values check their own, exact limits.
  if (++s->depth > 2 * LIMIT_DEPTH)
    cute_fail(s->g, "the text is nested deeper than the limit, %d", LIMIT_DEPTH);
  return !s->g->error;
}

bool cute_scan_swizzle(Scanner *s, Swizzle *swizzle) {
  static const struct {
    const char *open, *between, *close;
  } spellings[] = {{"S<", ",", ">"},
                   {"Sw<", ",", ">"},
                   {"Swizzle<", ",", ">"},
                   {"Swizzle(", ",", ")"},
                   {"SW_", "_", NULL}};
  size_t count = s->lenient ? sizeof(spellings) / sizeof(*spellings) : 1;
  for (size_t i = 0; i < count; i++) {
    if (!cute_scan_accept(s, spellings[i].open))
      continue;
    swizzle->bits = (int)cute_scan_integer(s, INT_MIN, INT_MAX);
    cute_scan_expect(s, spellings[i].between);
    swizzle->base = (int)cute_scan_integer(s, INT_MIN, INT_MAX);
    cute_scan_expect(s, spellings[i].between);
    swizzle->shift = (int)cute_scan_integer(s, INT_MIN, INT_MAX);
    if (spellings[i].close)
      cute_scan_expect(s, spellings[i].close);
    return true;
  }
  return false;
}
