// The canonical text of values and types.
#include "layout/value.h"

#include "layout/scanner.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct TextPrinter {
  Algebra *g;
  bool format; // dynamic leaves become printf conversions
  char *text;
  size_t length, capacity;
} TextPrinter;

static void put_bytes(TextPrinter *p, const char *bytes, size_t count) {
  if (p->length + count >= p->capacity) {
    p->capacity = 2 * (p->length + count) + 64;
    char *larger = cute_arena_alloc(p->g->arena, p->capacity, 1);
    p->text = p->length ? memcpy(larger, p->text, p->length) : larger;
  }
  memcpy(p->text + p->length, bytes, count);
  p->length += count;
}

static void put(TextPrinter *p, const char *text) { put_bytes(p, text, strlen(text)); }

static void put_integer(TextPrinter *p, int64_t value) {
  char digits[24];
  char *first = digits + sizeof(digits);
  uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
  do
    *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (value < 0)
    *--first = '-';
  put_bytes(p, first, digits + sizeof(digits) - first);
}

// ---- Literals

static void put_leaf(TextPrinter *p, Int leaf) {
  bool wide = leaf.width == 64;
  if (cute_int_is_static(leaf)) {
    put_integer(p, leaf.value);
  } else if (p->format) {
    put(p, wide ? "%lld" : "%d");
  } else if (leaf.value == 1) {
    put(p, wide ? "?{i64}" : "?");
  } else {
    put(p, wide ? "?{i64 div=" : "?{div=");
    put_integer(p, leaf.value);
    put(p, "}");
  }
}

static void put_tuple(TextPrinter *p, const Tuple *t) {
  switch (t->kind) {
  case TUPLE_UNDERSCORE: put(p, "_"); break;
  case TUPLE_INT:
    put_leaf(p, t->leaf);
    for (int i = t->basis_depth - 1; i >= 0; i--) {
      put(p, "@");
      put_integer(p, t->basis[i]);
    }
    break;
  case TUPLE_LIST:
    put(p, "(");
    for (int i = 0; i < t->count; i++) {
      put(p, i ? "," : "");
      put_tuple(p, t->modes[i]);
    }
    put(p, ")");
  }
}

static void put_layout(TextPrinter *p, Layout a) {
  put_tuple(p, a.shape);
  put(p, ":");
  put_tuple(p, a.stride);
}

static void put_tile(TextPrinter *p, Tile tile) {
  switch (tile.kind) {
  case TILE_UNDERSCORE: put(p, "_"); break;
  case TILE_LAYOUT: put_layout(p, tile.layout); break;
  case TILE_LIST:
    put(p, "[");
    for (int i = 0; i < tile.count; i++) {
      put(p, i ? ";" : "");
      put_tile(p, tile.modes[i]);
    }
    put(p, "]");
  }
}

static void put_swizzle(TextPrinter *p, Swizzle s) {
  put(p, cute_arena_format(p->g->arena, "S<%d,%d,%d>", s.bits, s.base, s.shift));
}

static void put_literal(TextPrinter *p, const Value *value) {
  switch (value->kind) {
  case KIND_TILE: put_tile(p, value->tile); break;
  case KIND_TENSOR:
  case KIND_LAYOUT: put_layout(p, value->layout); break;
  case KIND_SWIZZLE: put_swizzle(p, value->swizzle); break;
  case KIND_COMPOSED_LAYOUT:
    put_literal(p, value->inner);
    put(p, " o ");
    put_tuple(p, value->tuple);
    put(p, " o ");
    put_layout(p, value->layout);
    break;
  default:
    if (cute_kind_is_tuple(value->kind))
      put_tuple(p, value->tuple);
    else
      put(p, cute_type_text(p->g, value));
  }
}

// ---- Types

const char *cute_float_text(Algebra *g, double number) {
  if (isnan(number))
    return "nan";
  if (isinf(number))
    return number < 0 ? "-inf" : "inf";
  char text[40];
  for (int digits = 0; digits <= 16; digits++) {
    (void)snprintf(text, sizeof(text), "%.*e", digits, number);
    if (strtod(text, NULL) == number)
      break;
  }
  // Only the digits and the exponent are kept: the decimal point depends on the locale.
  char *mark = strchr(text, 'e');
  int exponent = (int)strtol(mark + 1, NULL, 10), count = 0;
  char digits[20] = "0000000000000000000";
  for (const char *c = text; c < mark; c++)
    if (cute_is_digit(*c))
      digits[count++] = *c;
  const char *sign = signbit(number) ? "-" : "";
  if (exponent < 0 && exponent >= -4)
    return cute_arena_format(g->arena, "%s0.%.*s%.*s", sign, -exponent - 1, "000", count, digits);
  bool plain = exponent >= 0 && exponent < 16;
  int whole = plain ? exponent + 1 : 1, fraction = count > whole ? count - whole : 1;
  return cute_arena_format(g->arena, "%s%.*s.%.*s%s", sign, whole, digits, fraction, digits + whole,
                           plain ? "" : mark);
}

static void put_string(TextPrinter *p, const char *text) {
  put(p, "\"");
  for (; *text; text++) {
    unsigned char c = (unsigned char)*text;
    if (c == '\\')
      put(p, "\\\\");
    else if (c == '"' || c < ' ' || c > '~')
      put(p, cute_arena_format(p->g->arena, "\\%02X", c));
    else
      put_bytes(p, text, 1);
  }
  put(p, "\"");
}

// In quotes, unless it is a word.
static void put_name(TextPrinter *p, const char *name) {
  const char *end = name;
  while (cute_is_word_character(*end))
    end++;
  if (*end || end == name)
    put_string(p, name);
  else
    put(p, name);
}

static void put_constant(TextPrinter *p, const Value *value) {
  switch (value->kind) {
  case KIND_BOOL: put(p, value->truth ? "true" : "false"); break;
  case KIND_FLOAT: put(p, cute_float_text(p->g, value->number)); break;
  case KIND_STRING: put_string(p, value->text); break;
  case KIND_TYPE: put(p, cute_elements[value->element].name); break;
  case KIND_FUNCTION:
    put(p, "@");
    put_name(p, value->text);
    break;
  default: put(p, "none");
  }
}

static void put_quoted_literal(TextPrinter *p, const Value *value) {
  put(p, "\"");
  put_literal(p, value);
  put(p, "\"");
}

static void put_iterator(TextPrinter *p, const Value *iterator) {
  if (iterator->kind != KIND_POINTER) {
    put(p, "coord<");
    put_quoted_literal(p, iterator);
    put(p, ">");
    return;
  }
  put(p, cute_arena_format(p->g->arena, "%s, %s, align<%" PRId64 ">",
                           cute_elements[iterator->element].name, cute_space_names[iterator->space],
                           iterator->alignment));
  if (iterator->swizzle.bits) {
    put(p, ", ");
    put_swizzle(p, iterator->swizzle);
  }
  if (iterator->tuple) {
    put(p, " o ");
    put_quoted_literal(p, &(Value){.kind = KIND_INT_TUPLE, .tuple = iterator->tuple});
  }
}

static void put_type(TextPrinter *p, const Value *type) {
  Kind kind = type->kind;
  if (kind == KIND_SCALAR || kind == KIND_FOREIGN) {
    const char *name = kind == KIND_SCALAR ? cute_elements[type->element].name : type->text;
    put(p, name ? name : cute_kind_name(kind));
    return;
  }
  bool constant = kind >= KIND_NONE && kind <= KIND_FUNCTION;
  put(p, constant ? "const" : cute_kind_name(kind));
  if (kind == KIND_TENSOR_MAP || kind == KIND_ANY)
    return;
  put(p, "<");
  if (constant) {
    put_constant(p, type);
  } else if (cute_kind_is_literal(kind)) {
    put_quoted_literal(p, type);
  } else if (kind == KIND_POINTER) {
    put_iterator(p, type);
  } else if (kind == KIND_TENSOR) {
    put_iterator(p, type->inner);
    put(p, ", ");
    put_quoted_literal(p, type);
  } else {
    for (int i = 0; i < type->field_count; i++) {
      put(p, i ? ", " : "");
      put_name(p, type->fields[i].name);
      put(p, " = ");
      put_type(p, type->fields[i].value);
    }
  }
  put(p, ">");
}

// ---- Entry points

const char *cute_type_text(Algebra *g, const Value *type) {
  TextPrinter p = {.g = g};
  put_type(&p, type);
  return p.text;
}

const char *cute_literal_text(Algebra *g, const Value *value) {
  TextPrinter p = {.g = g};
  put_literal(&p, value);
  return p.text;
}

const char *cute_literal_format(Algebra *g, const Value *value) {
  TextPrinter p = {.g = g, .format = true};
  put_literal(&p, value);
  return p.text;
}

const char *cute_tuple_text(Algebra *g, const Tuple *t) {
  return cute_literal_text(g, &(Value){.kind = KIND_COORD, .tuple = t});
}

const char *cute_layout_text(Algebra *g, Layout a) {
  return cute_literal_text(g, &(Value){.kind = KIND_LAYOUT, .layout = a});
}

const char *cute_tile_text(Algebra *g, Tile tile) {
  return cute_literal_text(g, &(Value){.kind = KIND_TILE, .tile = tile});
}
