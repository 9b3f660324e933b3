// Arguments written as text: docs/tools.md gives the forms.
#include "runtime/spec.h"

#include "layout/floats.h"
#include "runtime/describe.h"
#include "runtime/error.h"
#include "runtime/number.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

enum { DEFAULT_ALIGNMENT = 16 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool accept(const char **at, const char *word) {
  if (strncmp(*at, word, strlen(word)) != 0)
    return false;
  *at += strlen(word);
  return true;
}

static bool read_integer(const char **at, int64_t *value) {
  if (!is_digit((*at)[**at == '-']))
    return CUTE_REFUSE("expected an integer at '%s'", *at);
  char *end;
  errno = 0;
  *value = strtoll(*at, &end, 10);
  if (errno)
    return CUTE_REFUSE("%.*s does not fit 64 bits", (int)(end - *at), *at);
  *at = end;
  return true;
}

// FNV-1a, made negative: the symbols that the API hands out are positive.
static int64_t symbol_of_name(const char *name, size_t length) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ (unsigned char)name[i]) * 0x100000001b3;
  return (int64_t)(hash | 1ull << 63);
}

// An integer, or ? with any of {i32 div=8 name}.
static bool read_leaf(const char **at, CuteInt *leaf) {
  *leaf = (CuteInt){0};
  if (!accept(at, "?"))
    return read_integer(at, &leaf->value);
  *leaf = (CuteInt){.value = 1, .width = 64};
  for (bool open = accept(at, "{"); open && !accept(at, "}"); *at += strspn(*at, " ")) {
    size_t length = strspn(*at, WORD);
    if (length == 0)
      return CUTE_REFUSE("expected i32, i64, div=N, a symbol's name or '}' at '%s'", *at);
    if (accept(at, "div=")) {
      if (!read_integer(at, &leaf->value))
        return false;
    } else if (length == 3 && accept(at, "i32")) {
      leaf->width = 32;
    } else if (length == 3 && accept(at, "i64")) {
      leaf->width = 64;
    } else {
      leaf->symbol = symbol_of_name(*at, length);
      *at += length;
    }
  }
  return cute_public_int_check(*leaf);
}

static bool read_element(const char **at, Element *element) {
  size_t length = strcspn(*at, ":");
  if (!cute_element_parse(*at, length, element))
    return CUTE_REFUSE("'%.*s' is no element type, such as f32, bf16 or i8", (int)length, *at);
  *at += length;
  return true;
}

// ---- Tensors

typedef struct Draft {
  Element element; // ELEMENT_COUNT until it is known
  Space space;
  int rank;
  CuteInt shape[CUTE_MAX_RANK], stride[CUTE_MAX_RANK];
  bool has_strides, dynamic;
  int64_t offset, alignment;
} Draft;

static bool read_shape(const char **at, Draft *draft) {
  while (is_digit(**at) || **at == '?') {
    if (draft->rank == CUTE_MAX_RANK)
      return CUTE_REFUSE("a tensor's rank is at most %d", CUTE_MAX_RANK);
    if (!read_leaf(at, &draft->shape[draft->rank++]))
      return false;
    if (!accept(at, "x"))
      return CUTE_REFUSE("a shape ends with an element type, as in 128x64xf16");
  }
  return read_element(at, &draft->element);
}

// A path may hold colons, so one that ends in .npy is taken whole.
static bool read_file(Arena *arena, const char **at, Draft *draft, Npy *file) {
  size_t length = strlen(*at);
  const char *suffix = strstr(*at, ".npy:");
  if (suffix)
    length = (size_t)(suffix - *at) + strlen(".npy");
  else if (length < 4 || strcmp(*at + length - 4, ".npy") != 0)
    length = strcspn(*at, ":");
  if (!cute_npy_open(cute_arena_string(arena, *at, length), file))
    return false;
  *at += length;
  draft->rank = file->rank;
  for (int i = 0; i < file->rank; i++)
    draft->shape[i] = cute_static_int(file->shape[i]);
  return true;
}

static bool read_strides(const char **at, Draft *draft) {
  int count = 0;
  for (bool more = accept(at, "("); !accept(at, ")"); more = accept(at, ",")) {
    if (!more || count == CUTE_MAX_RANK)
      return CUTE_REFUSE("strides are written as in :strides=(64,1)");
    *at += strspn(*at, " ");
    if (!read_leaf(at, &draft->stride[count++]))
      return false;
  }
  draft->has_strides = true;
  return count == draft->rank ||
         CUTE_REFUSE("a tensor of rank %d needs as many strides, not %d", draft->rank, count);
}

static bool read_space(const char **at, Space *space) {
  size_t length = strcspn(*at, ":");
  if (!cute_space_parse(*at, length, space) || *space > SPACE_GMEM)
    return CUTE_REFUSE("an argument's space is generic or gmem, not '%.*s'", (int)length, *at);
  *at += length;
  return true;
}

static bool read_option(const char **at, Draft *draft, Fill *fill) {
  static const char *const fills[FILL_FILE] = {"zeros", "iota", "random", "poison"};
  for (Fill choice = 0; choice < FILL_FILE; choice++) {
    if (!accept(at, fills[choice]))
      continue;
    if (*fill == FILL_FILE)
      return CUTE_REFUSE("a file has its own data, so it cannot take :%s", fills[choice]);
    *fill = choice;
    return true;
  }
  if (accept(at, "strides="))
    return read_strides(at, draft);
  if (accept(at, "offset="))
    return read_integer(at, &draft->offset);
  if (accept(at, "align="))
    return read_integer(at, &draft->alignment) &&
           (draft->alignment > 0 || CUTE_REFUSE("an alignment is a positive power of two"));
  if (accept(at, "type="))
    return read_element(at, &draft->element);
  if (accept(at, "space="))
    return read_space(at, &draft->space);
  if (accept(at, "dynamic")) {
    draft->dynamic = true;
    return true;
  }
  return CUTE_REFUSE("unknown option ':%s'; a tensor takes zeros, iota, random, poison, strides=, "
                     "offset=, align=, type=, space= and dynamic",
                     *at);
}

// Without align=, the alignment is what the offset leaves of the default.
static bool place(Draft *draft, int64_t *offset_bytes) {
  int bits = cute_elements[draft->element].bits;
  if (draft->offset < 0 || draft->offset > INT64_MAX >> 8 || draft->offset * bits % 8)
    return CUTE_REFUSE("a tensor of %s cannot start at offset %" PRId64,
                       cute_elements[draft->element].name, draft->offset);
  *offset_bytes = draft->offset * bits / 8;
  if (!draft->alignment)
    draft->alignment = cute_gcd(DEFAULT_ALIGNMENT, *offset_bytes);
  if (*offset_bytes % draft->alignment)
    return CUTE_REFUSE("an offset of %" PRId64 " bytes breaks an alignment of %" PRId64,
                       *offset_bytes, draft->alignment);
  if (!*offset_bytes && draft->alignment < DEFAULT_ALIGNMENT)
    *offset_bytes = draft->alignment;
  return true;
}

static bool make_compact(Draft *draft, bool column_major) {
  int order[CUTE_MAX_RANK] = {0};
  for (int i = 0; i < draft->rank; i++)
    order[i] = column_major ? draft->rank - 1 - i : i;
  return cute_strides_from_order(draft->rank, draft->shape, order, draft->stride);
}

static bool parse_tensor(Arena *arena, const char *at, Space space, Spec *spec) {
  Draft draft = {.element = ELEMENT_COUNT, .space = space};
  spec->fill = accept(&at, "@") ? FILL_FILE : FILL_ZEROS;
  if (!(spec->fill == FILL_FILE ? read_file(arena, &at, &draft, &spec->file)
                                : read_shape(&at, &draft)))
    return false;
  while (accept(&at, ":"))
    if (!read_option(&at, &draft, &spec->fill))
      return false;
  if (*at)
    return CUTE_REFUSE("expected ':' or the end at '%s'", at);

  if (draft.element == ELEMENT_COUNT &&
      !cute_npy_element(&spec->file, ELEMENT_COUNT, &draft.element))
    return false;
  if ((!draft.has_strides && !make_compact(&draft, spec->file.fortran_order)) ||
      !place(&draft, &spec->offset_bytes) ||
      !cute_tensor_init_fake(&spec->tensor, draft.element, draft.rank, draft.shape, draft.stride,
                             draft.space, draft.alignment))
    return false;
  if (draft.dynamic)
    cute_tensor_mark_bare(&spec->tensor);
  spec->argument = cute_argument_tensor(&spec->tensor);
  return true;
}

static bool is_tensor(const char *text) {
  if (text[0] == '@') // or else a function's name
    return text[1 + strspn(text + 1, WORD)] || access(text + 1, F_OK) == 0;
  if (strncmp(text, "?{", 2) == 0 && strchr(text, '}'))
    return strchr(text, '}')[1] == 'x';
  size_t length = text[0] == '?' ? 1 : strspn(text, DIGITS);
  return length && text[length] == 'x';
}

// ---- Numbers

static bool read_float(const char *text, size_t length, double *value) {
  char *end;
  *value = cute_float_parse(text, &end);
  return length && end == text + length;
}

static bool is_word(const char *text, size_t length, const char *word) {
  return length == strlen(word) && strncmp(text, word, length) == 0;
}

// "3:1" is a layout, and "3:i64" a number.
static bool is_number(const char *text) {
  size_t length = strcspn(text, ":");
  double value;
  return (!text[length] || (text[length + 1] >= 'a' && text[length + 1] <= 'z')) &&
         (is_word(text, length, "true") || is_word(text, length, "false") ||
          read_float(text, length, &value));
}

static bool parse_integer(const char *text, CuteArgument *argument) {
  *argument = cute_argument_int(0);
  if (read_integer(&text, &argument->as.integer))
    return true;
  errno = 0;
  argument->as.integer = (int64_t)strtoull(text, NULL, 10);
  argument->dtype = cute_element_dtype(ELEMENT_U64);
  return !errno && text[0] != '-';
}

static bool parse_number(const char *text, CuteArgument *argument) {
  text += text[0] == '+';
  size_t length = strcspn(text, ":"), sign = text[0] == '-';
  *argument = cute_argument_float(0);
  if (sign + strspn(text + sign, DIGITS) == length) {
    if (!parse_integer(text, argument))
      return false;
  } else if (!read_float(text, length, &argument->as.number)) {
    *argument = cute_argument_bool(text[0] == 't');
  }

  const char *at = text + length;
  if (strcmp(at, ":const") == 0) {
    argument->flags = CUTE_ARGUMENT_CONSTANT;
  } else if (accept(&at, ":")) {
    Element element;
    if (!read_element(&at, &element) || (*at && !CUTE_REFUSE("expected the end at '%s'", at)))
      return false;
    if (argument->kind == CUTE_ARGUMENT_INT &&
        (element == ELEMENT_U64 ? sign : argument->dtype.bits))
      return CUTE_REFUSE("%.*s does not fit %s", (int)length, text, cute_elements[element].name);
    if (argument->kind == CUTE_ARGUMENT_FLOAT && element != ELEMENT_F64)
      argument->as.number = cute_float_parse_to_odd(text);
    argument->dtype = cute_element_dtype(element);
  }
  return true;
}

// ---- Values

static bool parse_value(Arena *arena, const char *text, Space space, Spec *spec) {
  if (!*text)
    return CUTE_REFUSE("the value is missing");
  if (is_tensor(text))
    return parse_tensor(arena, text, space, spec);
  if (is_number(text))
    return parse_number(text, &spec->argument);
  if (strcmp(text, "none") == 0)
    return true;
  if (text[0] == '?' && !strpbrk(text, ":@")) {
    spec->argument = cute_argument_symbol(cute_static_int(0));
    return read_leaf(&text, &spec->argument.as.symbol) &&
           (!*text || CUTE_REFUSE("expected the end at '%s'", text));
  }
  spec->argument = cute_argument_text(cute_arena_string(arena, text, strlen(text)));
  Description description;
  if (cute_argument_describe(arena, &spec->argument, &description))
    return true;
  cute_error_prefix("it is no tensor (@x.npy, 128x64xf16), number or cute literal");
  return false;
}

bool cute_spec_parse(Arena *arena, const char *text, Space space, Spec *spec) {
  *spec = (Spec){0};
  size_t length = strspn(text, WORD ".");
  bool named = length && text[length] == '=';
  if (!parse_value(arena, named ? text + length + 1 : text, space, spec)) {
    cute_error_prefix("argument '%s'", text);
    return false;
  }
  spec->argument.name = named ? cute_arena_string(arena, text, length) : NULL;
  return true;
}

const char *cute_spec_type(Arena *arena, const char *text, const char **name) {
  Spec spec;
  Description description;
  if (!cute_spec_parse(arena, text, SPACE_GMEM, &spec) ||
      !cute_argument_describe(arena, &spec.argument, &description))
    return NULL;
  *name = spec.argument.name;
  return description.text;
}
