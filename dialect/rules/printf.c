// cute.printf: reads a format, and checks it against the values.
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/print.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_FIELD = 1024 };

typedef struct Formatter {
  Call *call;
  Printout out;
  const char *at;
  int taken; // may pass the number of values, which is reported at the end
} Formatter;

typedef struct PrintfConversion {
  const char *text; // as written
  const char *flags;
  int64_t width;     // 0 for none; negative to pad on the right
  int64_t precision; // negative for none
  char letter;
} PrintfConversion;

// NULL if the values have run out.
static const Value *take_value(Formatter *f) {
  return ++f->taken < f->call->count ? f->call->operands[f->taken] : NULL;
}

// ---- Reading a conversion

static int64_t read_number(Formatter *f) {
  Algebra *g = f->call->g;
  int64_t number = 0;
  if (*f->at == '*') {
    f->at++;
    const Value *value = take_value(f);
    number = value ? cute_value_static_int(g, value, "the value of a '*'") : 0;
  } else {
    size_t digits = strspn(f->at, "0123456789");
    number = digits ? strtoll(f->at, NULL, 10) : 0;
    f->at += digits;
  }
  if (number < -WIDEST_FIELD || number > WIDEST_FIELD)
    cute_fail(g, "a width or precision is at most %d, but got %" PRId64, WIDEST_FIELD, number);
  return g->error ? 0 : number;
}

static PrintfConversion read_conversion(Formatter *f) {
  Arena *arena = f->call->g->arena;
  const char *start = f->at++;
  PrintfConversion c = {.flags = "", .precision = -1};
  for (; *f->at && strchr("-+ #0", *f->at); f->at++)
    if (!strchr(c.flags, *f->at))
      c.flags = cute_arena_format(arena, "%s%c", c.flags, *f->at);
  c.width = read_number(f);
  if (*f->at == '.') {
    f->at++;
    c.precision = read_number(f);
  }
  f->at += strspn(f->at, "hlzjt");
  c.letter = *f->at;
  f->at += c.letter != '\0';
  c.text = cute_arena_string(arena, start, (size_t)(f->at - start));
  return c;
}

static const char *options_text(Arena *arena, PrintfConversion c) {
  const char *width = c.width ? cute_arena_format(arena, "%" PRId64, c.width) : "";
  const char *precision = c.precision < 0 ? "" : cute_arena_format(arena, ".%" PRId64, c.precision);
  return cute_arena_format(arena, "%s%s%s", c.flags, width, precision);
}

// ---- Applying it. Each returns whether the value is of its kind.

static bool put_number(Formatter *f, PrintfConversion c, const Value *value, bool wants_float) {
  Algebra *g = f->call->g;
  if (value->kind != KIND_SCALAR && value->kind != KIND_FLOAT && value->kind != KIND_BOOL &&
      !cute_value_is_leaf(value))
    return false;
  Element element = cute_common_element(g, 1, &value);
  if (wants_float != (cute_elements[element].number == NUMBER_FLOAT))
    return false;
  const Value *scalar =
      cute_value_of_scalar(g, element, cute_value_scalar(f->call, value, element));
  cute_printout_number(f->call, &f->out, scalar, options_text(g->arena, c), c.letter);
  return true;
}

static bool put_integer(Formatter *f, PrintfConversion c, const Value *value) {
  return put_number(f, c, value, false);
}

static bool put_float(Formatter *f, PrintfConversion c, const Value *value) {
  return put_number(f, c, value, true);
}

static bool put_string(Formatter *f, PrintfConversion c, const Value *value) {
  if (value->kind != KIND_STRING && value->kind != KIND_TYPE)
    return false;
  const char *text = value->kind == KIND_STRING ? value->text : cute_elements[value->element].name;
  int width = (int)(strchr(c.flags, '-') && c.width > 0 ? -c.width : c.width);
  text = cute_arena_format(f->call->g->arena, "%*.*s", width, (int)c.precision, text);
  cute_printout_text(f->call, &f->out, text);
  return true;
}

// C leaves the text of %p open, so it is printed as %#x.
static bool put_address(Formatter *f, PrintfConversion c, const Value *value) {
  if (value->kind != KIND_POINTER)
    return false;
  Int address = cute_pointer_address(f->call, cute_pointer_resolve(f->call, value));
  c.flags = cute_arena_format(f->call->g->arena, "#%s", c.flags);
  c.letter = 'x';
  return put_integer(f, c, cute_value_of_int(f->call->g, address));
}

static const struct {
  const char *letters, *takes;
  bool (*put)(Formatter *f, PrintfConversion c, const Value *value);
} conversions[] = {
    {"diuoxXc", "an integer", put_integer},
    {"feEgGaA", "a float", put_float},
    {"s", "a string", put_string},
    {"p", "a pointer", put_address},
};

static void put_conversion(Formatter *f) {
  Algebra *g = f->call->g;
  PrintfConversion c = read_conversion(f);
  for (size_t i = 0; c.letter && i < sizeof conversions / sizeof *conversions; i++) {
    if (!strchr(conversions[i].letters, c.letter))
      continue;
    const Value *value = take_value(f);
    if (value && !conversions[i].put(f, c, value))
      cute_fail(g, "'%s' takes %s, but value %d is %s; '{}' prints anything", c.text,
                conversions[i].takes, f->taken, cute_type_text(g, value));
    return;
  }
  cute_fail(g, "'%s' is no conversion; '%%%%' prints a percent sign", c.text);
}

static bool is_doubled(const char *at) { return strchr("{}%", *at) && at[1] == *at; }

bool cute_format_takes_string(const char *format, int index) {
  for (const char *at = format; *at; at++) {
    if (is_doubled(at)) {
      at++;
    } else if (*at == '{' && at[1] == '}') {
      index--;
    } else if (*at == '%') {
      while (at[1] && strchr("-+ #.*0123456789hlzjt", at[1]))
        index -= *++at == '*';
      if (--index == 0)
        return at[1] == 's';
    }
  }
  return false;
}

void cute_rule_printf(Call *call) {
  Formatter f = {.call = call, .at = call->operands[0]->text};
  while (*f.at && !call->g->error) {
    if (strncmp(f.at, "{}", 2) == 0) {
      const Value *value = take_value(&f);
      if (value)
        cute_printout_value(call, &f.out, value);
      f.at += 2;
    } else if (*f.at == '%' && !is_doubled(f.at)) {
      put_conversion(&f);
    } else {
      cute_printout_text(call, &f.out, (char[]){*f.at, '\0'});
      f.at += 1 + is_doubled(f.at);
    }
  }
  if (f.taken != call->count - 1)
    cute_fail(call->g, "the format takes %d value%s, but got %d", f.taken, f.taken == 1 ? "" : "s",
              call->count - 1);
  cute_printout_emit(call, &f.out);
}
