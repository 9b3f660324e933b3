// Records: the atoms and tiled atoms, whose fields a user can read as %atom[name].
#ifndef CUTE_DIALECT_RULES_RECORD_H
#define CUTE_DIALECT_RULES_RECORD_H

#include "dialect/op.h"

const Value *cute_record_make(Algebra *g, Kind kind, int count, const Field *fields);
#define RECORD(g, kind, ...)                                                                       \
  cute_record_make(g, kind, sizeof((Field[]){__VA_ARGS__}) / sizeof(Field), (Field[]){__VA_ARGS__})
// The record with one more field, at its end.
const Value *cute_record_with(Algebra *g, const Value *record, const char *name,
                              const Value *field);

// A record's type can be written by hand, so a field may be missing or of another kind. That is
// an error, and the result is then harmless.
const Value *cute_record_field(Algebra *g, const Value *record, const char *name, Kind kind);
int64_t cute_record_int(Algebra *g, const Value *record, const char *name);
// A static layout of two modes: threads and values.
Layout cute_record_thread_values(Algebra *g, const Value *record, const char *name);

const Value *cute_value_of_layout(Algebra *g, Layout layout);
const Value *cute_value_of_string(Algebra *g, const char *text);
const Value *cute_value_of_type(Algebra *g, Element element);
// The layout that `format` and its arguments spell.
Layout cute_layout_spelled(Algebra *g, const char *format, ...) CUTE_PRINTF(2, 3);

#endif
