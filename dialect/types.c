// MLIR's types as values, and back.
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

#include <mlir-c/BuiltinTypes.h>

#include <string.h>

typedef struct ScalarRow {
  Value value;
  int width;                    // of an integer
  MlirType (*get)(MlirContext); // for a float
} ScalarRow;

#define INTEGER(name, bits) [name] = {{.kind = KIND_SCALAR, .element = (name)}, bits, NULL}
#define FLOAT(name, getter) [name] = {{.kind = KIND_SCALAR, .element = (name)}, 0, getter}

static const ScalarRow scalars[ELEMENT_COUNT] = {
    INTEGER(ELEMENT_BOOL, 1),
    INTEGER(ELEMENT_I4, 4),
    INTEGER(ELEMENT_I8, 8),
    INTEGER(ELEMENT_I16, 16),
    INTEGER(ELEMENT_I32, 32),
    INTEGER(ELEMENT_I64, 64),
    INTEGER(ELEMENT_U4, 4),
    INTEGER(ELEMENT_U8, 8),
    INTEGER(ELEMENT_U16, 16),
    INTEGER(ELEMENT_U32, 32),
    INTEGER(ELEMENT_U64, 64),
    FLOAT(ELEMENT_F4E2M1, mlirFloat4E2M1FNTypeGet),
    FLOAT(ELEMENT_F8E4M3, mlirFloat8E4M3FNTypeGet),
    FLOAT(ELEMENT_F8E5M2, mlirFloat8E5M2TypeGet),
    FLOAT(ELEMENT_F16, mlirF16TypeGet),
    FLOAT(ELEMENT_BF16, mlirBF16TypeGet),
    FLOAT(ELEMENT_F32, mlirF32TypeGet),
    FLOAT(ELEMENT_F64, mlirF64TypeGet),
    FLOAT(ELEMENT_F8E8M0, mlirFloat8E8M0FNUTypeGet),
};

static MlirType scalar_type(MlirContext context, Element element) {
  const ScalarRow *row = &scalars[element];
  if (row->get)
    return row->get(context);
  if (cute_elements[element].number == NUMBER_UNSIGNED)
    return mlirIntegerTypeUnsignedGet(context, row->width);
  return mlirIntegerTypeGet(context, row->width);
}

static const Value *scalar_value(MlirType type) {
  MlirContext context = mlirTypeGetContext(type);
  unsigned width = mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 0;
  for (Element element = 0; element < ELEMENT_COUNT; element++)
    if ((unsigned)scalars[element].width == width &&
        mlirTypeEqual(type, scalar_type(context, element)))
      return &scalars[element].value;
  return NULL;
}

// Keeps what fits, and counts all.
typedef struct BoundedText {
  char *text;
  size_t length, capacity;
} BoundedText;

static void append(MlirStringRef part, void *data) {
  BoundedText *sink = data;
  if (sink->length + part.length <= sink->capacity && part.length)
    memcpy(sink->text + sink->length, part.data, part.length);
  sink->length += part.length;
}

// Measures first: an arena must not run out while MLIR's frames are on the stack.
static const char *foreign_text(Algebra *g, MlirType type) {
  BoundedText measure = {0};
  mlirTypePrint(type, append, &measure);
  BoundedText sink = {.text = CUTE_NEW(g->arena, char, measure.length + 1),
                      .capacity = measure.length};
  mlirTypePrint(type, append, &sink);
  return sink.text;
}

bool cute_type_is_ours(MlirType type) { return cute_glue_type_contents(type) != NULL; }

const Value *cute_type_value(Algebra *g, MlirType type) {
  if (cute_type_is_ours(type))
    return cute_glue_type_contents(type)->value;
  const Value *scalar = scalar_value(type);
  if (scalar)
    return scalar;
  return cute_value(
      g, (Value){.kind = KIND_FOREIGN, .text = foreign_text(g, type), .foreign_type = type.ptr});
}

MlirType cute_type_any(MlirContext context) {
  return cute_glue_type_get(context, mlirStringRefCreateFromCString("any"));
}

MlirType cute_type_get(Algebra *g, MlirContext context, const Value *value) {
  if (value->kind == KIND_SCALAR)
    return scalar_type(context, value->element);
  if (value->kind == KIND_FOREIGN)
    return (MlirType){value->foreign_type};
  const char *text = cute_type_text(g, value);
  MlirType type = cute_glue_type_get(context, mlirStringRefCreateFromCString(text));
  const InternedType *contents = cute_glue_type_contents(type);
  if (contents->value)
    return type;
  cute_fail(g, "%s", contents->canonical);
  return cute_type_any(context);
}

typedef struct Interning {
  Algebra g;
  MlirStringRef text;
  InternedType result;
} Interning;

static void intern(void *data) {
  Interning *work = data;
  Algebra *g = &work->g;
  const Value *value = cute_type_parse(g, work->text.data, work->text.length);
  if (value && value->kind == KIND_SCALAR)
    cute_fail(g, "a scalar type is written without '!cute.'");
  const char *canonical = g->error ? NULL : cute_type_text(g, value);
  work->result = g->error ? (InternedType){NULL, g->error} : (InternedType){value, canonical};
}

InternedType cute_type_intern(Arena *arena, MlirStringRef text) {
  // It stands in for types that could not be made, so it must need no memory itself.
  static const Value any = {.kind = KIND_ANY, .parts = 1};
  if (mlirStringRefEqual(text, mlirStringRefCreateFromCString("any")))
    return (InternedType){&any, "any"};
  Interning work = {.g.arena = arena, .text = text, .result.canonical = "out of memory"};
  cute_arena_guard(arena, intern, &work);
  return work.result;
}

MlirType cute_type_read(MlirLocation location, MlirStringRef text, bool as_attribute) {
  MlirContext context = mlirLocationGetContext(location);
  MlirType type = cute_glue_type_get(context, text);
  const InternedType *contents = cute_glue_type_contents(type);
  if (contents->value) {
    type = cute_glue_type_get(context, mlirStringRefCreateFromCString(contents->canonical));
    contents = cute_glue_type_contents(type);
  }
  const char *error = contents->value ? NULL : contents->canonical;
  if (!error && as_attribute && contents->value->kind > KIND_SWIZZLE)
    error = "only tuples, tiles, layouts and swizzles can be attributes";
  if (!error)
    return type;
  cute_diagnose(location, SEVERITY_ERROR, error, NULL);
  return (MlirType){0};
}
