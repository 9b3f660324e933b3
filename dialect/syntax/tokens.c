// Tokens, and errors that say what was expected.
#include "dialect/syntax/parser.h"

#include <mlir-c/BuiltinAttributes.h>

#include <string.h>

void cute_parser_fail(Parser *p, const char *at, const char *format, ...) {
  if (p->failed)
    return;
  p->failed = true;
  va_list arguments;
  va_start(arguments, format);
  const char *message = cute_arena_vformat(p->g->arena, format, arguments);
  va_end(arguments);
  cute_diagnose(cute_reader_location(p->reader, at), SEVERITY_ERROR, message, NULL);
}

void cute_parser_expected(Parser *p, const char *what) {
  enum { LONGEST_SHOWN = 40 };
  const char *at = cute_parser_peek(p);
  size_t length = 1 + cute_identifier_length(*at ? at + 1 : at);
  if (!cute_identifier_length(at) && !strchr("%@!#", *at))
    length = 1;
  if (!*at)
    cute_parser_fail(p, at, "expected %s, but the file ends", what);
  else if (*at < ' ' || *at > '~')
    cute_parser_fail(p, at, "expected %s, but found the byte 0x%02X", what, (unsigned char)*at);
  else
    cute_parser_fail(p, at, "expected %s, but found '%.*s'", what,
                     length < LONGEST_SHOWN ? (int)length : LONGEST_SHOWN, at);
}

void cute_parser_check(Parser *p, const char *at) {
  if (p->g->error)
    cute_parser_fail(p, at, "'cute.%s' op %s", p->row->name, p->g->error);
}

const char *cute_parser_peek(Parser *p) { return p->failed ? "" : cute_reader_here(p->reader); }

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

size_t cute_identifier_length(const char *text) {
  if (!is_letter(*text) && *text != '_')
    return 0;
  size_t length = 1;
  while (is_letter(text[length]) || (text[length] && strchr("0123456789_$.", text[length])))
    length++;
  return length;
}

const char *cute_next_token(const char *text) {
  for (;;) {
    text += strspn(text, " \t\r\n");
    if (text[0] != '/' || text[1] != '/')
      return text;
    text += strcspn(text, "\r\n");
  }
}

bool cute_parser_accept(Parser *p, char punctuation) {
  return !p->failed && cute_reader_punctuation(p->reader, punctuation);
}

void cute_parser_expect(Parser *p, char punctuation, const char *where) {
  if (!cute_parser_accept(p, punctuation))
    cute_parser_expected(p, cute_arena_format(p->g->arena, "'%c' %s", punctuation, where));
}

bool cute_parser_accept_word(Parser *p, const char *word) {
  const char *at = cute_parser_peek(p);
  size_t length = strlen(word);
  MlirStringRef taken;
  return cute_identifier_length(at) == length && memcmp(at, word, length) == 0 &&
         cute_reader_word(p->reader, &taken);
}

void cute_parser_expect_word(Parser *p, const char *word) {
  if (!cute_parser_accept_word(p, word))
    cute_parser_expected(p, cute_arena_format(p->g->arena, "'%s'", word));
}

const char *cute_parser_word(Parser *p) {
  MlirStringRef word;
  if (!p->failed && cute_reader_word(p->reader, &word))
    return cute_arena_string(p->g->arena, word.data, word.length);
  cute_parser_expected(p, "a name");
  return "";
}

static const char *quotable(Parser *p, bool (*read)(AsmReader *, MlirAttribute *),
                            const char *what) {
  const char *at = cute_parser_peek(p);
  MlirAttribute string;
  if (p->failed || !read(p->reader, &string)) {
    cute_parser_expected(p, what);
    return "";
  }
  MlirStringRef text = mlirStringAttrGetValue(string);
  const char *copy = cute_arena_string(p->g->arena, text.length ? text.data : "", text.length);
  if (strlen(copy) != text.length)
    cute_parser_fail(p, at, "a string cannot hold a NUL");
  return copy;
}

const char *cute_parser_symbol(Parser *p) {
  const char *at = cute_parser_peek(p);
  const char *name = quotable(p, cute_reader_symbol, "a function's @name");
  if (!*name)
    cute_parser_fail(p, at, "a function's name cannot be empty");
  return name;
}

const char *cute_parser_string(Parser *p) {
  return quotable(p, cute_reader_string, "a string in quotes");
}

ValueName cute_parser_value_name(Parser *p, bool is_use) {
  ValueName name = {.at = cute_parser_peek(p), .name = {"%", 1}};
  if (*name.at != '%')
    cute_parser_expected(p, "a %name");
  else if (!cute_reader_value_name(p->reader, is_use, &name))
    p->failed = true;
  return name;
}

MlirType cute_parser_type(Parser *p) {
  MlirType type;
  if (!p->failed && cute_reader_type(p->reader, &type))
    return type;
  p->failed = true;
  return cute_type_any(p->context);
}

void cute_parser_attributes(Parser *p) {
  if (*cute_parser_peek(p) == '{' && !cute_reader_attributes(p->reader, p->state))
    p->failed = true;
}
