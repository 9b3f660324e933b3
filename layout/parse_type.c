// Reading the text of a type.
#include "layout/floats.h"
#include "layout/scanner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const Value *parse_type(Scanner *s);

// The length of the word that comes next, which is not passed.
static size_t word_length(Scanner *s) {
  size_t length = 0;
  if (cute_scan_peek(s))
    while (s->next + length < s->end && cute_is_word_character(s->next[length]))
      length++;
  return length;
}

static bool accept_element(Scanner *s, Element *element) {
  size_t length = word_length(s);
  if (!cute_element_parse(s->next, length, element))
    return false;
  s->next += length;
  return true;
}

// ---- Strings and numbers

static int hex_digit(char c) {
  if (cute_is_digit(c))
    return c - '0';
  return (c | ' ') >= 'a' && (c | ' ') <= 'f' ? (c | ' ') - 'a' + 10 : -1;
}

// What follows a backslash, as in MLIR: \\, \", \n, \t or two hexadecimal digits. 0 if it is none.
static char parse_escape(Scanner *s, const char *end) {
  char c = *s->next++;
  if (c == '\\' || c == '"')
    return c;
  if (c == 'n' || c == 't')
    return c == 'n' ? '\n' : '\t';
  if (s->next == end || hex_digit(c) < 0 || hex_digit(*s->next) < 0)
    return '\0';
  return (char)(hex_digit(c) * 16 + hex_digit(*s->next++));
}

static const char *parse_string(Scanner *s) {
  if (!cute_scan_accept(s, "\"")) {
    cute_scan_fail(s, "a string in quotes");
    return "";
  }
  const char *end = s->next;
  while (end < s->end && *end != '"')
    end += *end == '\\' && end + 1 < s->end ? 2 : 1;
  if (end == s->end) {
    s->next = end;
    cute_scan_fail(s, "a closing quote");
    return "";
  }
  char *text = cute_arena_alloc(s->g->arena, end - s->next + 1, 1);
  for (char *out = text; s->next < end; out++) {
    *out = *s->next++;
    if (*out == '\\')
      *out = parse_escape(s, end);
    if (!*out) {
      cute_scan_fail(s, "a valid escape, and no NUL,");
      return "";
    }
  }
  s->next++;
  return text;
}

static const char *parse_name(Scanner *s) {
  if (cute_scan_peek(s) == '"')
    return parse_string(s);
  size_t length = word_length(s);
  if (length == 0)
    cute_scan_fail(s, "a name");
  s->next += length;
  return cute_arena_string(s->g->arena, s->next - length, length);
}

static int skip_digits(Scanner *s) {
  const char *first = s->next;
  while (s->next < s->end && cute_is_digit(*s->next))
    s->next++;
  return (int)(s->next - first);
}

static double parse_float(Scanner *s) {
  double sign = cute_scan_accept(s, "-") ? -1 : 1;
  if (cute_scan_keyword(s, "inf"))
    return sign * INFINITY;
  if (cute_scan_keyword(s, "nan"))
    return NAN;
  const char *first = s->next;
  if (skip_digits(s) == 0 || !cute_scan_accept(s, ".")) {
    s->next = first;
    cute_scan_fail(s, "none, true, false, a float with a point, a string, a type or @function");
    return 0;
  }
  (void)skip_digits(s);
  if (cute_scan_accept(s, "e") || cute_scan_accept(s, "E")) {
    (void)cute_scan_accept(s, "+");
    (void)cute_scan_integer(s, INT32_MIN, INT32_MAX);
  }
  char *end = NULL;
  double number =
      cute_float_parse(cute_arena_string(s->g->arena, first, (size_t)(s->next - first)), &end);
  if (*end)
    cute_fail(s->g, "the number %.*s is malformed", (int)(s->next - first), first);
  if (isinf(number))
    cute_fail(s->g, "%.*s is too large for an f64", (int)(s->next - first), first);
  return sign * number;
}

// ---- The parts between < and >

static Value parse_constant(Scanner *s) {
  Element element;
  if (cute_scan_keyword(s, "none"))
    return (Value){.kind = KIND_NONE};
  if (cute_scan_keyword(s, "true"))
    return (Value){.kind = KIND_BOOL, .truth = true};
  if (cute_scan_keyword(s, "false"))
    return (Value){.kind = KIND_BOOL};
  if (cute_scan_peek(s) == '"')
    return (Value){.kind = KIND_STRING, .text = parse_string(s)};
  if (cute_scan_accept(s, "@"))
    return (Value){.kind = KIND_FUNCTION, .text = parse_name(s)};
  if (accept_element(s, &element))
    return (Value){.kind = KIND_TYPE, .element = element};
  return (Value){.kind = KIND_FLOAT, .number = parse_float(s)};
}

static Value parse_quoted_literal(Scanner *s, Kind kind) {
  const char *text = parse_string(s);
  const Value *value = cute_literal_parse_as(s->g, kind, text, strlen(text));
  return value ? *value : (Value){.kind = KIND_NONE};
}

// Passes the comma before a tensor's layout too, and says so in `*more`.
static Value parse_pointer(Scanner *s, bool *more) {
  Value pointer = {.kind = KIND_POINTER};
  if (!accept_element(s, &pointer.element))
    cute_scan_fail(s, "an element type such as f32");
  cute_scan_expect(s, ",");
  size_t length = word_length(s);
  if (cute_space_parse(s->next, length, &pointer.space))
    s->next += length;
  else
    cute_scan_fail(s, "generic, gmem, smem, rmem or tmem");
  *more = cute_scan_accept(s, ",");
  if (*more && cute_scan_keyword(s, "align")) {
    cute_scan_expect(s, "<");
    pointer.alignment = cute_scan_integer(s, 1, LIMIT_ALIGNMENT);
    cute_scan_expect(s, ">");
    *more = cute_scan_accept(s, ",");
  }
  if (*more && cute_scan_swizzle(s, &pointer.swizzle)) {
    if (cute_scan_keyword(s, "o"))
      pointer.tuple = parse_quoted_literal(s, KIND_INT_TUPLE).tuple;
    *more = cute_scan_accept(s, ",");
  }
  return pointer;
}

static Value parse_tensor(Scanner *s) {
  Value iterator;
  bool more = false;
  if (cute_scan_keyword(s, "coord")) {
    cute_scan_expect(s, "<");
    iterator = parse_quoted_literal(s, KIND_INT_TUPLE);
    cute_scan_expect(s, ">");
    more = cute_scan_accept(s, ",");
  } else {
    iterator = parse_pointer(s, &more);
  }
  if (!more)
    cute_scan_fail(s, "',' and a layout");
  Value tensor = {.kind = KIND_TENSOR, .inner = cute_value(s->g, iterator)};
  tensor.layout = parse_quoted_literal(s, KIND_LAYOUT).layout;
  return tensor;
}

static Value parse_record(Scanner *s, Kind kind) {
  Value record = {.kind = kind};
  Field *fields = NULL;
  bool more = cute_scan_descend(s) && cute_scan_peek(s) != '>';
  for (; more; more = cute_scan_accept(s, ",")) {
    Field field = {.name = parse_name(s)};
    if (cute_value_field(&record, field.name))
      cute_fail(s->g, "the field '%s' comes twice", field.name);
    if (record.field_count == LIMIT_LEAVES)
      cute_fail(s->g, "a record has more fields than the limit, %d", LIMIT_LEAVES);
    cute_scan_expect(s, "=");
    field.value = parse_type(s);
    CUTE_PUSH(s->g->arena, fields, record.field_count, field);
    record.fields = fields;
  }
  s->depth--;
  return record;
}

static Value parse_body(Scanner *s, Kind kind) {
  if (kind == KIND_NONE)
    return parse_constant(s);
  if (cute_kind_is_literal(kind))
    return parse_quoted_literal(s, kind);
  if (cute_kind_is_record(kind))
    return parse_record(s, kind);
  if (kind == KIND_TENSOR)
    return parse_tensor(s);
  bool more;
  Value pointer = parse_pointer(s, &more);
  if (more)
    cute_scan_fail(s, "align<N>, or after it a swizzle,");
  return pointer;
}

// KIND_NONE stands for all the constants.
static Kind parse_kind(Scanner *s) {
  if (cute_scan_keyword(s, "const"))
    return KIND_NONE;
  for (Kind kind = 0; kind <= KIND_ANY; kind++)
    if ((kind < KIND_NONE || kind > KIND_FUNCTION) && cute_scan_keyword(s, cute_kind_name(kind)))
      return kind;
  cute_scan_fail(s, "a cute type");
  return KIND_ANY;
}

static const Value *parse_type(Scanner *s) {
  Value value = {.kind = KIND_SCALAR};
  if (!cute_scan_accept(s, "!cute.") && accept_element(s, &value.element))
    return cute_value(s->g, value);
  value.kind = parse_kind(s);
  if (value.kind != KIND_ANY && value.kind != KIND_TENSOR_MAP) {
    cute_scan_expect(s, "<");
    value = parse_body(s, value.kind);
    cute_scan_expect(s, ">");
  }
  return cute_value(s->g, value);
}

const Value *cute_type_parse(Algebra *g, const char *text, size_t length) {
  Scanner s = cute_scanner(g, text, length);
  const Value *type = parse_type(&s);
  cute_scan_expect_end(&s);
  return g->error ? NULL : type;
}
