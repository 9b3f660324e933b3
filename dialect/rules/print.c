// The text that a value has at run time, and cute.print.
#include "dialect/rules/print.h"

#include "dialect/builder.h"
#include "dialect/rules.h"

enum { PRINTF_ARGUMENTS = 32 }; // the most that one printf in a CUDA kernel takes

static void put_format(Call *call, Printout *out, const char *format) {
  for (; *format; format++)
    CUTE_PUSH(call->g->arena, out->format, out->length, *format);
}

static void put_argument(Call *call, Printout *out, const char *conversion, Handle argument) {
  put_format(call, out, conversion);
  CUTE_PUSH(call->g->arena, out->arguments, out->count, argument);
}

void cute_printout_text(Call *call, Printout *out, const char *text) {
  for (; *text; text++)
    put_format(call, out, *text == '%' ? "%%" : (char[]){*text, '\0'});
}

static void put_scalar(Call *call, Printout *out, const Value *scalar) {
  ElementRow row = cute_elements[scalar->element];
  if (row.number == NUMBER_FLOAT && row.bits < 16) {
    cute_fail(call->g, "cannot print %s; convert it to f32 first", row.name);
    return;
  }
  bool is_signed = row.number == NUMBER_SIGNED, is_float = row.number == NUMBER_FLOAT;
  MlirValue x = cute_ssa(scalar->handle);
  Builder *b = call->ir;
  if (b && is_float && row.bits < 64)
    x = cute_build_unary(b, "arith.extf", x, cute_register_type(b, ELEMENT_F64));
  else if (b && !is_float && row.bits < 32)
    x = cute_build_unary(b, is_signed ? "arith.extsi" : "arith.extui", x, cute_int_type(b, 32));
  static const char *const integers[2][2] = {{"%u", "%llu"}, {"%d", "%lld"}};
  put_argument(call, out, is_float ? "%g" : integers[is_signed][row.bits == 64], x.ptr);
}

static void put_record(Call *call, Printout *out, const Value *record) {
  put_format(call, out, "{");
  for (int i = 0; i < record->field_count; i++) {
    put_format(call, out, i ? ", " : "");
    cute_printout_text(call, out, record->fields[i].name);
    put_format(call, out, " = ");
    cute_printout_value(call, out, record->fields[i].value);
  }
  put_format(call, out, "}");
}

void cute_printout_value(Call *call, Printout *out, const Value *value) {
  Algebra *g = call->g;
  if (cute_kind_is_literal(value->kind)) {
    put_format(call, out, cute_literal_format(g, value));
    const Slot *slots = cute_value_slots(g, value);
    for (int i = 0, count = cute_value_slot_count(value); i < count; i++)
      put_argument(call, out, "", slots[i].handle);
    return;
  }
  switch (value->kind) {
  case KIND_SCALAR: put_scalar(call, out, value); break;
  case KIND_NONE: put_format(call, out, "none"); break;
  // A constant reads like the scalar that it could become.
  case KIND_BOOL: put_format(call, out, value->truth ? "1" : "0"); break;
  case KIND_FLOAT: put_format(call, out, cute_arena_format(g->arena, "%g", value->number)); break;
  case KIND_TYPE: put_format(call, out, cute_elements[value->element].name); break;
  case KIND_STRING: cute_printout_text(call, out, value->text); break;
  case KIND_FUNCTION:
    put_format(call, out, "@");
    cute_printout_text(call, out, value->text);
    break;
  default:
    if (cute_kind_is_record(value->kind))
      put_record(call, out, value);
    else
      cute_fail(g, "cannot print %s", cute_type_text(g, value));
  }
}

void cute_printout_emit(Call *call, const Printout *out) {
  if (!call->ir)
    return;
  const Handle *arguments = out->arguments;
  for (size_t start = 0, end = 0; start < out->length; start = end) {
    int count = 0;
    for (; end < out->length; end++) {
      if (out->format[end] != '%')
        continue;
      if (out->format[end + 1] != '%') {
        if (count == PRINTF_ARGUMENTS)
          break;
        count++;
      }
      end++;
    }
    const char *format = cute_arena_string(call->g->arena, out->format + start, end - start);
    cute_build_printf(call->ir, format, count, arguments);
    if (count)
      arguments += count;
  }
}

void cute_rule_print(Call *call) {
  Printout out = {0};
  cute_printout_value(call, &out, call->operands[0]);
  cute_printout_text(call, &out, "\n");
  cute_printout_emit(call, &out);
}
