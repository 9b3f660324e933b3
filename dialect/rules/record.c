// Making records, and reading their fields.
#include "dialect/rules/record.h"

#include "dialect/rules/cast.h"

#include <string.h>

const Value *cute_record_make(Algebra *g, Kind kind, int count, const Field *fields) {
  Field *kept = CUTE_NEW(g->arena, Field, count);
  for (int i = 0; i < count; i++)
    kept[i] = fields[i];
  return cute_value(g, (Value){.kind = kind, .field_count = count, .fields = kept});
}

const Value *cute_record_with(Algebra *g, const Value *record, const char *name,
                              const Value *field) {
  if (g->error)
    return record;
  Field *fields = CUTE_NEW(g->arena, Field, record->field_count + 1);
  for (int i = 0; i < record->field_count; i++)
    fields[i] = record->fields[i];
  fields[record->field_count] = (Field){name, field};
  return cute_record_make(g, record->kind, record->field_count + 1, fields);
}

static const Value *harmless(Algebra *g) {
  Layout one = cute_layout_leaf(g, cute_int(1), cute_int(0));
  Value *value = CUTE_NEW(g->arena, Value, 1);
  *value = (Value){.tuple = one.shape,
                   .layout = cute_layout_pair(g, one, one),
                   .element = ELEMENT_F32,
                   .text = ""};
  return value;
}

const Value *cute_record_field(Algebra *g, const Value *record, const char *name, Kind kind) {
  const Value *field = cute_value_field(record, name);
  if (field && field->kind == kind && (kind > KIND_SWIZZLE || !cute_value_slot_count(field)))
    return field;
  cute_fail(g, "the %s needs a field '%s' of kind %s", cute_kind_name(record->kind), name,
            cute_kind_name(kind));
  return harmless(g);
}

int64_t cute_record_int(Algebra *g, const Value *record, const char *name) {
  int64_t number =
      cute_value_static_int(g, cute_record_field(g, record, name, KIND_INT_TUPLE), name);
  if (number < 1 || number > INT32_MAX)
    cute_fail(g, "the field '%s' of the %s must be a positive 32-bit number", name,
              cute_kind_name(record->kind));
  return g->error ? 1 : number;
}

Layout cute_record_thread_values(Algebra *g, const Value *record, const char *name) {
  Layout layout = cute_record_field(g, record, name, KIND_LAYOUT)->layout;
  if (cute_layout_rank(layout) != 2)
    cute_fail(g, "the field '%s' of the %s must have two modes: threads and values", name,
              cute_kind_name(record->kind));
  return g->error ? harmless(g)->layout : layout;
}

const Value *cute_value_of_layout(Algebra *g, Layout layout) {
  return cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = layout});
}

const Value *cute_value_of_string(Algebra *g, const char *text) {
  return cute_value(g, (Value){.kind = KIND_STRING, .text = text});
}

const Value *cute_value_of_type(Algebra *g, Element element) {
  return cute_value(g, (Value){.kind = KIND_TYPE, .element = element});
}

Layout cute_layout_spelled(Algebra *g, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = cute_arena_vformat(g->arena, format, arguments);
  va_end(arguments);
  const Value *value = cute_literal_parse_as(g, KIND_LAYOUT, text, strlen(text));
  return (value ? value : harmless(g))->layout;
}
