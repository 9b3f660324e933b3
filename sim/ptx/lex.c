// The words, strings and constants of PTX.
#include "layout/floats.h"
#include "sim/ptx/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { MAX_NESTING = 64 };

void cute_lex_fail(PtxParser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!p->code->error) {
    p->code->error = cute_arena_vformat(p->arena, format, arguments);
    p->failed = p->token;
  }
  va_end(arguments);
  p->at = "";
}

char cute_lex_peek(PtxParser *p) {
  for (;;) {
    if (isspace((unsigned char)*p->at)) {
      p->at++;
    } else if (p->at[0] == '/' && p->at[1] == '/') {
      p->at += strcspn(p->at, "\r\n");
    } else if (p->at[0] == '/' && p->at[1] == '*') {
      const char *end = strstr(p->at + 2, "*/");
      p->token = end ? p->token : p->at;
      p->at = end ? end + 2 : p->at;
      if (!end)
        cute_lex_fail(p, "this comment does not end");
    } else {
      return *p->at;
    }
  }
}

bool cute_lex_accept(PtxParser *p, char c) {
  if (cute_lex_peek(p) != c)
    return false;
  p->at++;
  return true;
}

static void fail_for_want_of(PtxParser *p, const char *wanted) {
  int length = 0;
  while (length < 20 && p->at[length] >= ' ' && p->at[length] <= '~')
    length++;
  p->token = p->code->error ? p->token : p->at;
  if (!*p->at)
    cute_lex_fail(p, "expected %s, but the PTX ends", wanted);
  else if (!length)
    cute_lex_fail(p, "expected %s, not the byte 0x%02x", wanted, (unsigned char)*p->at);
  else
    cute_lex_fail(p, "expected %s before '%.*s'", wanted, length, p->at);
}

void cute_lex_expect(PtxParser *p, char c) {
  if (!cute_lex_accept(p, c))
    fail_for_want_of(p, (char[]){'\'', c, '\'', '\0'});
}

static bool is_name_character(char c) {
  return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
         c == '$' || c == '%';
}

// LLVM's ${:uid} and ${0:x} count as part of a word.
static const char *scan_word(PtxParser *p, bool with_dots) {
  const char *start = p->token = p->at;
  for (p->at += *start == '.';;) {
    size_t braced = p->at[0] == '$' && p->at[1] == '{' ? strcspn(p->at, "}\n") : 0;
    if (braced && p->at[braced] == '}')
      p->at += braced + 1;
    else if (p->at[0] == ':' && p->at[1] == ':')
      p->at += 2;
    else if (is_name_character(*p->at) || (with_dots && *p->at == '.'))
      p->at++;
    else
      return cute_arena_string(p->arena, start, (size_t)(p->at - start));
  }
}

const char *cute_lex_word(PtxParser *p) {
  char first = cute_lex_peek(p);
  if (is_name_character(first) || first == '.')
    return scan_word(p, true);
  fail_for_want_of(p, "a name or a number");
  return "";
}

const char *cute_lex_dotted(PtxParser *p) {
  return cute_lex_peek(p) == '.' ? scan_word(p, false) : NULL;
}

// LLVM writes a byte that is not ASCII as an octal escape.
const char *cute_lex_string(PtxParser *p) {
  cute_lex_expect(p, '"');
  char *text = NULL;
  size_t length = 0;
  while (*p->at && *p->at != '"' && *p->at != '\n') {
    char c = *p->at++;
    if (c == '\\' && strspn(p->at, "01234567") >= 3) {
      c = (char)((p->at[0] - '0') * 64 + (p->at[1] - '0') * 8 + p->at[2] - '0');
      p->at += 3;
    } else if (c == '\\' && (*p->at == '\\' || *p->at == '"')) {
      c = *p->at++;
    }
    CUTE_PUSH(p->arena, text, length, c);
  }
  CUTE_PUSH(p->arena, text, length, '\0');
  if (*p->at == '"')
    p->at++;
  else
    cute_lex_fail(p, "a string does not end on its line");
  return text;
}

bool cute_lex_at_number(PtxParser *p) {
  char c = cute_lex_peek(p);
  return isdigit((unsigned char)c) || c == '-' || c == '~' || c == '(';
}

static uint64_t scan_binary(PtxParser *p, int least, int depth);

static uint64_t scan_unary(PtxParser *p, int depth) {
  if (depth > MAX_NESTING) {
    cute_lex_fail(p, "an expression nests at most %d deep", MAX_NESTING);
    return 0;
  }
  if (cute_lex_accept(p, '-'))
    return -scan_unary(p, depth + 1);
  if (cute_lex_accept(p, '~'))
    return ~scan_unary(p, depth + 1);
  if (cute_lex_accept(p, '(')) {
    uint64_t value = scan_binary(p, 0, depth + 1);
    cute_lex_expect(p, ')');
    return value;
  }
  const char *word = cute_lex_word(p);
  if (strcmp(word, "WARP_SZ") == 0)
    return 32;
  char *end = NULL;
  errno = 0;
  bool binary = word[0] == '0' && (word[1] | 0x20) == 'b';
  uint64_t value = binary ? strtoull(word + 2, &end, 2) : strtoull(word, &end, 0);
  if (errno || end == word || end[*end == 'U'])
    cute_lex_fail(p, "'%s' is no PTX integer", word);
  return value;
}

static uint64_t apply(PtxParser *p, char sign, uint64_t a, uint64_t b) {
  switch (sign) {
  case '|': return a | b;
  case '^': return a ^ b;
  case '&': return a & b;
  case '<': return a << b % 64;
  case '>': return (uint64_t)((int64_t)a >> b % 64);
  case '+': return a + b;
  case '-': return a - b;
  case '*': return a * b;
  default:
    if (!b)
      cute_lex_fail(p, "a constant divides by zero");
    return !b || b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
  }
}

// A lone '>' ends the count of a range of registers.
static uint64_t scan_binary(PtxParser *p, int least, int depth) {
  static const char signs[] = "|^&<>+-*/", precedences[] = {1, 2, 3, 4, 4, 5, 5, 6, 6};
  uint64_t value = scan_unary(p, depth);
  for (;;) {
    const char *sign = cute_lex_peek(p) ? strchr(signs, *p->at) : NULL;
    bool shifts = sign && (*sign == '<' || *sign == '>');
    if (!sign || precedences[sign - signs] <= least || (shifts && p->at[1] != *sign))
      return value;
    p->at += 1 + shifts;
    value = apply(p, *sign, value, scan_binary(p, precedences[sign - signs], depth));
  }
}

// As in 0f3F800000 and 0d3FF0000000000000. An f32 that meets no f64 keeps its bits.
static uint64_t hexadecimal_float(const char *word, bool negative, const PtxType *type,
                                  char **end) {
  const PtxType *written = &cute_ptx_types[(word[1] | 0x20) == 'f' ? PTX_F32 : PTX_F64];
  uint64_t bits = strtoull(word + 2, end, 16) ^ (uint64_t)negative << (written->bits - 1);
  bool converts = type && is_float(type) && (type->bits == 64) != (written->bits == 64);
  return converts ? cute_number_encode(type, cute_number_decode(written, bits), PTX_NEAREST, false)
                  : bits;
}

// A word ends before the sign of an exponent.
static uint64_t decimal_float(PtxParser *p, const char *word, bool negative, const PtxType *type,
                              char **end) {
  if ((word[strlen(word) - 1] | 0x20) == 'e' && (*p->at == '-' || *p->at == '+')) {
    char sign = *p->at++;
    word = cute_arena_format(p->arena, "%s%c%s", word, sign, cute_lex_word(p));
  }
  if (!type || !is_float(type))
    type = &cute_ptx_types[type && type->bits == 64 ? PTX_F64 : PTX_F32];
  double number = cute_float_parse(word, end);
  return cute_number_encode(type, negative ? -number : number, PTX_NEAREST, false);
}

uint64_t cute_lex_constant(PtxParser *p, const PtxType *type) {
  bool negative = cute_lex_peek(p) == '-';
  const char *start = p->at + negative, *after = start + strspn(start, "0123456789");
  bool hexadecimal = *start == '0' && start[1] && strchr("fFdD", start[1]);
  if (!hexadecimal && (after == start || !*after || !strchr(".eE", *after)))
    return scan_binary(p, 0, 0);
  p->at = start;
  char *end = NULL;
  const char *word = cute_lex_word(p);
  uint64_t bits = hexadecimal ? hexadecimal_float(word, negative, type, &end)
                              : decimal_float(p, word, negative, type, &end);
  if (*end)
    cute_lex_fail(p, "'%s' is no PTX number", word);
  return bits;
}

uint64_t cute_lex_count(PtxParser *p, const char *what, uint64_t most) {
  uint64_t count = scan_binary(p, 0, 0);
  if (count > most)
    cute_lex_fail(p, "%s is %lld, outside 0 to %llu", what, (long long)count,
                  (unsigned long long)most);
  return p->code->error ? 0 : count;
}
