// Conversions between element types.
#include "dialect/emitter.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"

static bool is_narrow_float(Element element) {
  return cute_elements[element].number == NUMBER_FLOAT && cute_elements[element].bits < 16;
}

static MlirValue float_to_float(Call *call, MlirValue x, Element from, Element to) {
  if (cute_elements[from].bits == cute_elements[to].bits)
    return float_to_float(call, float_to_float(call, x, from, ELEMENT_F32), ELEMENT_F32, to);
  bool widens = cute_elements[from].bits < cute_elements[to].bits;
  return cute_build_unary(call->ir, widens ? "arith.extf" : "arith.truncf", x,
                          cute_register_type(call->ir, to));
}

static MlirValue to_truth(Builder *b, MlirValue x, Element from) {
  enum { CMPF_UNE = 13 };
  MlirType type = cute_register_type(b, from);
  if (cute_elements[from].number == NUMBER_FLOAT)
    return cute_build_compare(b, "arith.cmpf", CMPF_UNE, x, cute_build_float(b, 0, type));
  return cute_build_compare(b, "arith.cmpi", CMPI_NE, x, cute_build_int(b, 0, type));
}

MlirValue cute_convert_element(Call *call, MlirValue x, Element from, Element to) {
  Builder *b = call->ir;
  const ElementRow *source = &cute_elements[from];
  const ElementRow *goal = &cute_elements[to];
  MlirType type = cute_register_type(b, to);
  if (from == to)
    return x;
  if (is_narrow_float(from) || is_narrow_float(to))
    cute_fail(call->g, "cannot convert %s to %s", source->name, goal->name);
  if (to == ELEMENT_BOOL)
    return to_truth(b, x, from);
  if (source->number == NUMBER_FLOAT && goal->number == NUMBER_FLOAT)
    return float_to_float(call, x, from, to);
  if (source->number == NUMBER_FLOAT) {
    x = source->bits < 32 ? float_to_float(call, x, from, ELEMENT_F32) : x;
    const char *name = goal->number == NUMBER_SIGNED ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    return cute_build_intrinsic(b, name, 1, &x, type);
  }
  bool is_signed = source->number == NUMBER_SIGNED;
  if (goal->number == NUMBER_FLOAT)
    return cute_build_unary(b, is_signed ? "arith.sitofp" : "arith.uitofp", x, type);
  int bits = from == ELEMENT_BOOL ? 1 : source->bits;
  if (bits == goal->bits)
    return x;
  const char *extend = is_signed ? "arith.extsi" : "arith.extui";
  return cute_build_unary(b, bits > goal->bits ? "arith.trunci" : extend, x, type);
}

static MlirValue convert_one(Call *call, const Elementwise *self, const MlirValue *x) {
  return cute_convert_element(call, x[0], self->inputs[0], self->output);
}

// A GPU rounds two f32 to a pair of 16-bit floats in one instruction.
static void narrow_two(Call *call, const Elementwise *self, const MlirValue *x,
                       MlirValue *results) {
  Builder *b = call->ir;
  MlirType pair = cute_vector_type(cute_register_type(b, self->output), 2);
  cute_build_unpack(b, cute_build_unary(b, "arith.truncf", cute_build_pack(b, 2, x), pair), 2,
                    results);
}

void cute_rule_convert(Call *call) {
  Elementwise operation = {1, {call->operands[0]}, .one = convert_one};
  operation.inputs[0] = cute_common_element(call->g, 1, call->operands);
  operation.output = call->operands[1]->element;
  if (operation.inputs[0] == ELEMENT_F32 &&
      (operation.output == ELEMENT_F16 || operation.output == ELEMENT_BF16))
    operation.two = narrow_two;
  cute_call_return(call, cute_elementwise(call, &operation));
}

static MlirValue bitcast_one(Call *call, const Elementwise *self, const MlirValue *x) {
  MlirType type = cute_register_type(call->ir, self->output);
  if (mlirTypeEqual(type, cute_build_type_of(call->ir, x[0])))
    return x[0];
  return cute_build_unary(call->ir, "arith.bitcast", x[0], type);
}

void cute_rule_bitcast(Call *call) {
  Element from = cute_common_element(call->g, 1, call->operands);
  Element to = call->operands[1]->element;
  if (cute_elements[from].bits != cute_elements[to].bits ||
      (from == ELEMENT_BOOL) != (to == ELEMENT_BOOL))
    cute_fail(call->g, "%s and %s differ in width", cute_elements[from].name,
              cute_elements[to].name);
  Elementwise operation = {1, {call->operands[0]}, {from}, to, .one = bitcast_one};
  cute_call_return(call, cute_elementwise(call, &operation));
}
