// Reading text, for the parsers of literals and of types. Spaces may come before any token.
// Failure sticks: after an error no token matches, so every loop ends.
#ifndef CUTE_LAYOUT_SCANNER_H
#define CUTE_LAYOUT_SCANNER_H

#include "layout/value.h"

typedef struct Scanner {
  Algebra *g;
  const char *start, *next, *end;
  bool lenient; // takes the spellings of CuTe C++ and Python
  int depth;
} Scanner;

static inline bool cute_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool cute_is_word_character(char c) {
  return cute_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         c == '.' || c == '$';
}

static inline Scanner cute_scanner(Algebra *g, const char *text, size_t length) {
  return (Scanner){.g = g, .start = text, .next = text, .end = text + length};
}

// The next character after spaces; 0 at the end, or after an error.
char cute_scan_peek(Scanner *s);
// Passes `token` if it comes next.
bool cute_scan_accept(Scanner *s, const char *token);
// The same for a word that does not go on.
bool cute_scan_keyword(Scanner *s, const char *word);
void cute_scan_expect(Scanner *s, const char *token);
void cute_scan_expect_end(Scanner *s);
// Fails with "expected WHAT", and shows where.
void cute_scan_fail(Scanner *s, const char *what);
int64_t cute_scan_integer(Scanner *s, int64_t least, int64_t most);
// Counts a level of nesting, which the caller takes off `depth` again. False past the limit.
bool cute_scan_descend(Scanner *s);
// Reads S<bits,base,shift>, if that comes next.
bool cute_scan_swizzle(Scanner *s, Swizzle *swizzle);

#endif
