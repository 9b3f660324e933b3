// The text that a value has at run time, and cute.print.
#include "dialect/rules/print.h"

#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/tensor.h"

#include <math.h>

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

// A NaN's sign differs from one processor to the next, so it is dropped.
static MlirValue printable_float(Call *call, MlirValue x, Element element) {
  enum { CMPF_UNORDERED = 14 };
  Builder *b = call->ir;
  x = cute_convert_element(call, x, element, ELEMENT_F64);
  MlirValue is_nan = cute_build_compare(b, "arith.cmpf", CMPF_UNORDERED, x, x);
  return cute_build_select(b, is_nan, cute_build_float(b, NAN, cute_build_type_of(b, x)), x);
}

void cute_printout_number(Call *call, Printout *out, const Value *scalar, const char *options,
                          char letter) {
  Builder *b = call->ir;
  const ElementRow *row = &cute_elements[scalar->element];
  bool is_float = row->number == NUMBER_FLOAT;
  bool is_decimal = letter == 'd' || letter == 'i';
  bool is_signed = is_decimal && row->number == NUMBER_SIGNED;
  bool is_long = !is_float && row->bits == 64 && letter != 'c';
  MlirValue x = cute_ssa(scalar->handle);
  if (b && is_float)
    x = printable_float(call, x, scalar->element);
  else if (b && row->bits < 32)
    x = cute_build_unary(b, is_signed ? "arith.extsi" : "arith.extui", x, cute_int_type(b, 32));
  if (is_decimal && !is_signed && row->bits >= 32)
    letter = 'u';
  const char *length = is_long ? "ll" : "";
  put_argument(call, out, cute_arena_format(call->g->arena, "%%%s%s%c", options, length, letter),
               x.ptr);
}

static void put_truth(Call *call, Printout *out, Handle truth) {
  static const char words[] = "false\0true";
  Builder *b = call->ir;
  MlirValue word = {0};
  if (b) {
    word = cute_build_global(b, (Global){"cute_truth", SPACE_GENERIC, 1, words, sizeof words});
    Int start = cute_int_select(call->g, (Int){1, 1, truth}, cute_int(sizeof "false"), cute_int(0));
    word = cute_build_offset(b, word, cute_int_type(b, 8), start);
    word = cute_build_unary(b, "llvm.ptrtoint", word, cute_int_type(b, 64)); // as gpu.printf needs
  }
  put_argument(call, out, "%s", word.ptr);
}

static void put_scalar(Call *call, Printout *out, const Value *scalar) {
  Number number = cute_elements[scalar->element].number;
  if (number == NUMBER_BOOL && !out->truth_as_digit)
    put_truth(call, out, scalar->handle);
  else
    cute_printout_number(call, out, scalar, "", number == NUMBER_FLOAT ? 'g' : 'd');
}

static void put_pointer(Call *call, Printout *out, const Value *pointer) {
  Int address = cute_pointer_address(call, pointer);
  Element element = address.width == 64 ? ELEMENT_U64 : ELEMENT_U32;
  cute_printout_text(call, out, cute_type_text(call->g, pointer));
  put_format(call, out, "@0x");
  cute_printout_number(call, out, cute_value_of_scalar(call->g, element, address.handle), "", 'x');
}

static void put_tensor(Call *call, Printout *out, const Value *tensor) {
  cute_printout_value(call, out, tensor->inner);
  put_format(call, out, " o ");
  cute_printout_value(call, out,
                      cute_value(call->g, (Value){.kind = KIND_LAYOUT, .layout = tensor->layout}));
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
  static const char *const truths[2][2] = {{"false", "true"}, {"0", "1"}};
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
  case KIND_POINTER: put_pointer(call, out, value); break;
  case KIND_TENSOR: put_tensor(call, out, value); break;
  case KIND_TENSOR_MAP: put_format(call, out, "tensor_map"); break;
  case KIND_NONE: put_format(call, out, "none"); break;
  // A constant reads like the scalar that it could become.
  case KIND_BOOL: put_format(call, out, truths[out->truth_as_digit][value->truth]); break;
  case KIND_FLOAT:
    put_format(call, out,
               isnan(value->number) ? "nan" : cute_arena_format(g->arena, "%g", value->number));
    break;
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

void cute_printout_emit(Call *call, Printout *out) {
  if (call->ir && out->length)
    cute_build_printf(call->ir, cute_arena_string(call->g->arena, out->format, out->length),
                      out->count, out->arguments);
  *out = (Printout){.truth_as_digit = out->truth_as_digit};
}

void cute_rule_print(Call *call) {
  Printout out = {.truth_as_digit = true};
  cute_printout_value(call, &out, call->operands[0]);
  cute_printout_text(call, &out, "\n");
  cute_printout_emit(call, &out);
}
