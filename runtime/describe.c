// What a compile is told about an argument: its type, and where it uses symbols.
#include "runtime/describe.h"

#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/tensor.h"

#include <cute/device.h>

#include <stdlib.h>
#include <string.h>

// A function that returns NULL has recorded its failure.
typedef struct Describer {
  Algebra g;
  Description *result;
  int depth;
} Describer;

const char *cute_leaf_path(Arena *arena, const char *path, const char *part, int index) {
  return cute_arena_format(arena, "%s%s%s[%d]", path, part ? "." : "", part ? part : "", index);
}

static const Tuple *describe_int(Describer *d, CuteInt value, const char *path) {
  if (value.width && value.symbol)
    CUTE_PUSH(d->g.arena, d->result->symbols, d->result->symbol_count,
              ((SymbolLeaf){path, value.symbol}));
  return cute_tuple_leaf(&d->g, (Int){.value = value.value, .width = value.width});
}

static const Tuple *describe_ints(Describer *d, const CuteInt *values, int count, const char *path,
                                  const char *part) {
  const Tuple *modes[CUTE_MAX_RANK] = {NULL};
  for (int i = 0; i < count; i++)
    modes[i] = describe_int(d, values[i], cute_leaf_path(d->g.arena, path, part, i));
  return cute_tuple_list(&d->g, count, modes);
}

static const Value *pointer_type(Describer *d, Element element, Space space, int64_t alignment) {
  d->result->uses_space[space] = true;
  return cute_value(
      &d->g,
      (Value){.kind = KIND_POINTER, .element = element, .space = space, .alignment = alignment});
}

static const Value *describe_tensor(Describer *d, const CuteArgument *argument, const char *path) {
  CuteTensor bare;
  const CuteTensor *tensor = argument->as.tensor.marked;
  if (!tensor) {
    if (!cute_tensor_init(&bare, argument->as.tensor.data, 0))
      return NULL;
    cute_tensor_mark_bare(&bare);
    tensor = &bare;
  }
  if (cute_device_is_simulated_gpu(tensor->data.device))
    d->result->uses_space[SPACE_GENERIC] = true;
  else if (!tensor->fake && tensor->space == SPACE_GMEM)
    d->result->gpu = tensor->data.device.device_id;
  Value type = {.kind = KIND_TENSOR};
  type.inner = pointer_type(d, tensor->element, tensor->space, tensor->alignment);
  type.layout.shape = describe_ints(d, tensor->shape, tensor->data.ndim, path, "shape");
  type.layout.stride = describe_ints(d, tensor->stride, tensor->data.ndim, path, "stride");
  return cute_value(&d->g, type);
}

static const Value *describe_pointer(Describer *d, const CuteArgument *argument) {
  Element element;
  int64_t alignment = argument->as.pointer.alignment;
  if (!cute_dtype_element(argument->dtype, &element) ||
      !cute_space_check(argument->as.pointer.space) ||
      !cute_alignment_check(element, (uintptr_t)argument->as.pointer.address, &alignment))
    return NULL;
  return pointer_type(d, element, (Space)argument->as.pointer.space, alignment);
}

static const Value *describe_number(Describer *d, const CuteArgument *argument, bool is_field) {
  Value scalar = {.kind = KIND_SCALAR, .element = ELEMENT_BOOL};
  Value constant = {.kind = KIND_BOOL, .truth = argument->as.integer != 0};
  if (argument->kind == CUTE_ARGUMENT_INT) {
    scalar.element = ELEMENT_I64;
    constant = (Value){.kind = KIND_INT_TUPLE,
                       .tuple = cute_tuple_leaf(&d->g, cute_int(argument->as.integer))};
  } else if (argument->kind == CUTE_ARGUMENT_FLOAT) {
    scalar.element = ELEMENT_F32;
    constant = (Value){.kind = KIND_FLOAT, .number = argument->as.number};
  }
  if (argument->dtype.bits)
    return cute_dtype_element(argument->dtype, &scalar.element) ? cute_value(&d->g, scalar) : NULL;
  bool fixed = !is_field || (argument->flags & CUTE_ARGUMENT_CONSTANT);
  return cute_value(&d->g, fixed ? constant : scalar);
}

static const Value *describe_text(Describer *d, const char *text) {
  if (!text) {
    (void)CUTE_REFUSE("the text is NULL");
    return NULL;
  }
  Element element;
  if (cute_element_parse(text, strlen(text), &element))
    return cute_value(&d->g, (Value){.kind = KIND_TYPE, .element = element});
  const char *type = text[0] == '@' || text[0] == '"'
                         ? cute_arena_format(d->g.arena, "!cute.const<%s>", text)
                         : text;
  const Value *value = type[0] == '!' ? cute_type_parse(&d->g, type, strlen(type))
                                      : cute_literal_parse(&d->g, text, strlen(text));
  if (!value)
    (void)CUTE_REFUSE("%s", d->g.error);
  return value;
}

static bool enter_list(Describer *d, const CuteArgument *list) {
  if (list->as.list.count < 0)
    return CUTE_REFUSE("a tuple or struct cannot have %d items", list->as.list.count);
  return ++d->depth <= MAX_ARGUMENT_DEPTH ||
         CUTE_REFUSE("tuples and structs nest at most %d deep", MAX_ARGUMENT_DEPTH);
}

// `leaves` counts those before it in the outermost tuple.
static const Tuple *describe_tuple(Describer *d, const CuteArgument *argument, const char *path,
                                   int *leaves) {
  if (argument->kind == CUTE_ARGUMENT_INT || argument->kind == CUTE_ARGUMENT_SYMBOL) {
    CuteInt value = argument->kind == CUTE_ARGUMENT_INT ? cute_static_int(argument->as.integer)
                                                        : argument->as.symbol;
    const char *leaf = leaves ? cute_leaf_path(d->g.arena, path, NULL, (*leaves)++) : path;
    return cute_public_int_check(value) ? describe_int(d, value, leaf) : NULL;
  }
  if (argument->kind != CUTE_ARGUMENT_TUPLE) {
    (void)CUTE_REFUSE("a tuple holds only integers, symbols and tuples");
    return NULL;
  }
  if (!enter_list(d, argument))
    return NULL;
  int count = argument->as.list.count, first_leaf = 0;
  const Tuple **modes = CUTE_NEW(d->g.arena, const Tuple *, (size_t)count);
  for (int i = 0; i < count; i++) {
    modes[i] = describe_tuple(d, &argument->as.list.items[i], path, leaves ? leaves : &first_leaf);
    if (!modes[i])
      return NULL;
  }
  d->depth--;
  return cute_tuple_list(&d->g, count, modes);
}

static const Value *describe(Describer *d, const CuteArgument *argument, const char *path);

static bool check_field_name(const Field *fields, int index) {
  if (!fields[index].name)
    return CUTE_REFUSE("field %d of the struct has no name", index);
  for (int i = 0; i < index; i++)
    if (strcmp(fields[i].name, fields[index].name) == 0)
      return CUTE_REFUSE("the struct has two fields named '%s'", fields[i].name);
  return true;
}

static const Value *describe_struct(Describer *d, const CuteArgument *argument, const char *path) {
  if (!enter_list(d, argument))
    return NULL;
  int count = argument->as.list.count;
  Field *fields = CUTE_NEW(d->g.arena, Field, (size_t)count);
  for (int i = 0; i < count; i++) {
    const CuteArgument *field = &argument->as.list.items[i];
    fields[i].name = field->name;
    if (!check_field_name(fields, i))
      return NULL;
    fields[i].value = describe(d, field, cute_arena_format(d->g.arena, "%s.%s", path, field->name));
    if (!fields[i].value) {
      cute_error_prefix("field '%s'", field->name);
      return NULL;
    }
  }
  d->depth--;
  return cute_value(&d->g, (Value){.kind = KIND_STRUCT, .field_count = count, .fields = fields});
}

static const Value *describe(Describer *d, const CuteArgument *argument, const char *path) {
  switch (argument->kind) {
  case CUTE_ARGUMENT_NONE: return cute_value(&d->g, (Value){.kind = KIND_NONE});
  case CUTE_ARGUMENT_TENSOR: return describe_tensor(d, argument, path);
  case CUTE_ARGUMENT_POINTER: return describe_pointer(d, argument);
  case CUTE_ARGUMENT_INT:
  case CUTE_ARGUMENT_FLOAT:
  case CUTE_ARGUMENT_BOOL: return describe_number(d, argument, d->depth > 0);
  case CUTE_ARGUMENT_TEXT: return describe_text(d, argument->as.text);
  case CUTE_ARGUMENT_STRUCT: return describe_struct(d, argument, path);
  case CUTE_ARGUMENT_BYTES: (void)CUTE_REFUSE("only loaded PTX takes bytes"); return NULL;
  case CUTE_ARGUMENT_SYMBOL:
  case CUTE_ARGUMENT_TUPLE: {
    const Tuple *tuple = describe_tuple(d, argument, path, NULL);
    return tuple ? cute_value(&d->g, (Value){.kind = KIND_INT_TUPLE, .tuple = tuple}) : NULL;
  }
  }
  (void)CUTE_REFUSE("%d is no kind of argument", argument->kind);
  return NULL;
}

bool cute_argument_describe(Arena *arena, const CuteArgument *argument, Description *description) {
  *description = (Description){.gpu = CUTE_DEVICE_AUTO};
  Describer d = {.g.arena = arena, .result = description};
  description->type = describe(&d, argument, "");
  if (!description->type)
    return false;
  description->text = cute_type_text(&d.g, description->type);
  return !d.g.error || CUTE_REFUSE("%s", d.g.error);
}

typedef struct ArgumentSpelling {
  Arena arena;
  CuteArgument argument;
  bool layout_only;
  char *text;
} ArgumentSpelling;

static bool write_spelling(void *data) {
  ArgumentSpelling *spelling = data;
  Algebra g = {.arena = &spelling->arena};
  Description description;
  if (!cute_argument_describe(g.arena, &spelling->argument, &description))
    return false;
  const char *prefix = description.type->kind == KIND_SCALAR ? "" : "!cute.";
  spelling->text = cute_duplicate(
      spelling->layout_only ? cute_layout_text(&g, description.type->layout)
                            : cute_arena_format(g.arena, "%s%s", prefix, description.text));
  return spelling->text;
}

static char *spell(ArgumentSpelling spelling) {
  cute_guard(&spelling.arena, write_spelling, &spelling);
  cute_arena_release(&spelling.arena);
  return spelling.text;
}

char *cute_argument_type(const CuteArgument *argument) {
  return spell((ArgumentSpelling){.argument = *argument});
}

char *cute_tensor_layout(const CuteTensor *tensor) {
  return spell((ArgumentSpelling){.argument = cute_argument_tensor(tensor), .layout_only = true});
}

void cute_string_destroy(char *string) { free(string); }
