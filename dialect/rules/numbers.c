// Typeless arithmetic. One table serves constants, which fold; leaves, whose arithmetic is exact
// and keeps divisors; and the elements of scalars and fragments, whose integers wrap.
#include "dialect/emitter.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"

#include <math.h>

typedef struct BinaryRow {
  // Upstream's op for each kind of Number; NULL where the operation makes no sense.
  const char *ops[NUMBER_FLOAT + 1];
} BinaryRow;

static const BinaryRow binary_rows[] = {
    [INT_ADD] = {{NULL, "arith.addi", "arith.addi", "arith.addf"}},
    [INT_SUB] = {{NULL, "arith.subi", "arith.subi", "arith.subf"}},
    [INT_MUL] = {{NULL, "arith.muli", "arith.muli", "arith.mulf"}},
    [INT_DIV] = {{NULL, "arith.divsi", "arith.divui", "arith.divf"}},
    [INT_REM] = {{NULL, "arith.remsi", "arith.remui", "arith.remf"}},
    [INT_MIN] = {{"arith.andi", "arith.minsi", "arith.minui", "llvm.intr.minimum"}},
    [INT_MAX] = {{"arith.ori", "arith.maxsi", "arith.maxui", "llvm.intr.maximum"}},
    [INT_AND] = {{"arith.andi", "arith.andi", "arith.andi", NULL}},
    [INT_OR] = {{"arith.ori", "arith.ori", "arith.ori", NULL}},
    [INT_XOR] = {{"arith.xori", "arith.xori", "arith.xori", NULL}},
    [INT_SHL] = {{NULL, "arith.shli", "arith.shli", NULL}},
    [INT_SHR] = {{NULL, "arith.shrsi", "arith.shrui", NULL}},
};

static const Value *float_constant(Algebra *g, double number) {
  return cute_value(g, (Value){.kind = KIND_FLOAT, .number = number});
}

static bool is_truth(const Value *value) {
  return value->kind == KIND_BOOL || (value->kind == KIND_SCALAR && value->element == ELEMENT_BOOL);
}

// ---- Two operands

static Int on_indices(Algebra *g, IntOp op, Int a, Int b) {
  switch (op) {
  case INT_ADD: return cute_int_add(g, a, b);
  case INT_SUB: return cute_int_sub(g, a, b);
  case INT_MUL: return cute_int_mul(g, a, b);
  case INT_DIV: return cute_int_div(g, a, b);
  case INT_REM: return cute_int_rem(g, a, b);
  case INT_MIN: return cute_int_min(g, a, b);
  case INT_MAX: return cute_int_max(g, a, b);
  default: return cute_int_bitwise(g, op, a, b);
  }
}

static double on_floats(IntOp op, double a, double b) {
  switch (op) {
  case INT_ADD: return a + b;
  case INT_SUB: return a - b;
  case INT_MUL: return a * b;
  case INT_DIV: return a / b;
  case INT_REM: return fmod(a, b);
  case INT_MIN: return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
  default: return isnan(a) || a > b || (a == b && signbit(b)) ? a : b;
  }
}

static Int compared(Builder *b, int predicate, MlirValue x, int64_t number) {
  MlirValue constant = cute_build_int(b, number, cute_build_type_of(b, x));
  return (Int){1, 1, cute_build_compare(b, "arith.cmpi", predicate, x, constant).ptr};
}

// What LLVM leaves undefined is an error.
static void check_integers(Call *call, IntOp op, Element element, const MlirValue *x) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  int bits = cute_elements[element].bits;
  if (op == INT_SHL || op == INT_SHR)
    cute_require(g, compared(b, CMPI_ULT, x[1], bits), "a shift must be from 0 to {} bits",
                 cute_int(bits - 1));
  if (op != INT_DIV && op != INT_REM)
    return;
  cute_require(g, compared(b, CMPI_NE, x[1], 0), "division by zero");
  if (cute_elements[element].number == NUMBER_SIGNED) {
    Int not_least = compared(b, CMPI_NE, x[0], INT64_MIN >> (64 - bits));
    cute_require(g, cute_bool_or(g, not_least, compared(b, CMPI_NE, x[1], -1)),
                 "overflow: the least integer cannot be divided by -1");
  }
}

// The same, as far as a constant second operand tells.
static void check_constant(Algebra *g, IntOp op, Element element, const Value *b) {
  if (cute_elements[element].number == NUMBER_FLOAT || !cute_value_is_leaf(b) ||
      !cute_number_is_constant(b))
    return;
  Int number = b->tuple->leaf;
  int bits = cute_elements[element].bits;
  if (op == INT_SHL || op == INT_SHR)
    cute_require(g, cute_int(number.value >= 0 && number.value < bits),
                 "a shift must be from 0 to {} bits, but is {}", cute_int(bits - 1), number);
  if ((op == INT_DIV || op == INT_REM) && !number.value)
    cute_fail(g, "division by zero");
}

static MlirValue binary_one(Call *call, const Elementwise *self, const MlirValue *x) {
  IntOp op = (IntOp)((const BinaryRow *)self->data - binary_rows);
  Number number = cute_elements[self->output].number;
  if (number != NUMBER_FLOAT && call->ir->emitter.check)
    check_integers(call, op, self->output, x);
  return cute_build_binary(call->ir, binary_rows[op].ops[number], x[0], x[1]);
}

const Value *cute_number_binary(Call *call, IntOp op, const Value *a, const Value *b) {
  Algebra *g = call->g;
  if (a->kind == KIND_POINTER && (op == INT_ADD || op == INT_SUB)) {
    Int offset = cute_value_int(g, b, "a pointer's offset");
    return cute_pointer_add(call, a, op == INT_ADD ? offset : cute_int_sub(g, cute_int(0), offset));
  }
  if (cute_numbers_are_indices(g, a, b))
    return cute_value_of_int(g,
                             on_indices(g, op, cute_value_int(g, a, ""), cute_value_int(g, b, "")));
  if (cute_numbers_are_float_constants(a, b) && binary_rows[op].ops[NUMBER_FLOAT])
    return float_constant(g, on_floats(op, cute_number_value(a), cute_number_value(b)));
  if (is_truth(a) && is_truth(b) && (op == INT_AND || op == INT_OR)) {
    Int x = cute_value_truth(g, a, "");
    Int y = cute_value_truth(g, b, "");
    return cute_value_of_truth(g, op == INT_AND ? cute_bool_and(g, x, y) : cute_bool_or(g, x, y));
  }
  if (cute_numbers_are_truth_constants(a, b) && binary_rows[op].ops[NUMBER_BOOL])
    return cute_value_of_truth(g, on_indices(g, op, cute_number_bit(a), cute_number_bit(b)));
  Element element = cute_arithmetic_element(call, 2, (const Value *[]){a, b});
  if (!binary_rows[op].ops[cute_elements[element].number])
    cute_fail(g, "is not defined for %s", cute_elements[element].name);
  check_constant(g, op, element, b);
  return cute_elementwise(call, &(Elementwise){2,
                                               {a, b},
                                               {element, element},
                                               element,
                                               .one = binary_one,
                                               .data = &binary_rows[op],
                                               .is_arithmetic = true});
}

// Folds from the left over all operands.
static void return_binary(Call *call, IntOp op) {
  const Value *result = call->operands[0];
  for (int i = 1; i < call->count && !call->g->error; i++)
    result = cute_number_binary(call, op, result, call->operands[i]);
  cute_call_return(call, result);
}

void cute_rule_add(Call *call) { return_binary(call, INT_ADD); }
void cute_rule_sub(Call *call) { return_binary(call, INT_SUB); }
void cute_rule_mul(Call *call) { return_binary(call, INT_MUL); }
void cute_rule_rem(Call *call) { return_binary(call, INT_REM); }
void cute_rule_min(Call *call) { return_binary(call, INT_MIN); }
void cute_rule_max(Call *call) { return_binary(call, INT_MAX); }
void cute_rule_and(Call *call) { return_binary(call, INT_AND); }
void cute_rule_or(Call *call) { return_binary(call, INT_OR); }
void cute_rule_xor(Call *call) { return_binary(call, INT_XOR); }
void cute_rule_shl(Call *call) { return_binary(call, INT_SHL); }
void cute_rule_shr(Call *call) { return_binary(call, INT_SHR); }

void cute_rule_div(Call *call) {
  if (cute_option_flag(call, 2))
    cute_return_fast_division(call);
  else
    cute_call_return(call, cute_number_binary(call, INT_DIV, call->operands[0], call->operands[1]));
}

void cute_rule_wrapping(Call *call) {
  static const char *const names[] = {
      [INT_ADD] = "add", [INT_SUB] = "sub", [INT_MUL] = "mul", NULL};
  Algebra *g = call->g;
  IntOp op = (IntOp)cute_option_choice(call, 0, names, INT_ADD);
  Int a = cute_value_int(g, call->operands[1], "'a'");
  Int b = cute_value_int(g, call->operands[2], "'b'");
  cute_call_return(call, cute_value_of_int(g, cute_int_wrapping(g, op, a, b)));
}

// ---- One operand, and three

static MlirValue negate_one(Call *call, const Elementwise *self, const MlirValue *x) {
  Builder *b = call->ir;
  MlirType type = cute_register_type(b, self->output);
  if (cute_elements[self->output].number == NUMBER_FLOAT)
    return cute_build_unary(b, "arith.negf", x[0], type);
  return cute_build_binary(b, "arith.subi", cute_build_int(b, 0, type), x[0]);
}

static MlirValue abs_one(Call *call, const Elementwise *self, const MlirValue *x) {
  Builder *b = call->ir;
  switch (cute_elements[self->output].number) {
  case NUMBER_FLOAT:
    return cute_build_unary(b, "llvm.intr.fabs", x[0], cute_register_type(b, self->output));
  case NUMBER_SIGNED: return cute_build_binary(b, "arith.maxsi", x[0], negate_one(call, self, x));
  default: return x[0];
  }
}

static void return_sign_change(Call *call, bool absolute) {
  Algebra *g = call->g;
  const Value *x = call->operands[0];
  if (x->kind == KIND_FLOAT) {
    cute_call_return(call, float_constant(g, absolute ? fabs(x->number) : -x->number));
  } else if (cute_value_is_leaf(x)) {
    Int negated = cute_int_sub(g, cute_int(0), x->tuple->leaf);
    cute_call_return(
        call, cute_value_of_int(g, absolute ? cute_int_max(g, x->tuple->leaf, negated) : negated));
  } else {
    Element element = cute_arithmetic_element(call, 1, &x);
    if (element == ELEMENT_BOOL)
      cute_fail(g, "is not defined for i1");
    cute_call_return(call,
                     cute_elementwise(call, &(Elementwise){1,
                                                           {x},
                                                           {element},
                                                           element,
                                                           .one = absolute ? abs_one : negate_one,
                                                           .is_arithmetic = true}));
  }
}

void cute_rule_neg(Call *call) { return_sign_change(call, false); }
void cute_rule_abs(Call *call) { return_sign_change(call, true); }

static MlirValue invert_one(Call *call, const Elementwise *self, const MlirValue *x) {
  MlirValue ones = cute_build_int(call->ir, -1, cute_register_type(call->ir, self->output));
  return cute_build_binary(call->ir, "arith.xori", x[0], ones);
}

void cute_rule_not(Call *call) {
  Algebra *g = call->g;
  const Value *x = call->operands[0];
  if (is_truth(x) || cute_value_is_leaf(x)) {
    cute_call_return(call, cute_value_of_truth(g, cute_bool_not(g, cute_value_truth(g, x, ""))));
    return;
  }
  Element element = cute_common_element(g, 1, &x);
  if (element != ELEMENT_BOOL)
    cute_fail(g, "takes truth values, but got %s; xor inverts bits", cute_type_text(g, x));
  cute_call_return(
      call, cute_elementwise(call, &(Elementwise){1, {x}, {element}, element, .one = invert_one}));
}

MlirValue cute_fma_element(Builder *b, Element element, const MlirValue *x) {
  if (cute_elements[element].number != NUMBER_FLOAT)
    return cute_build_binary(b, "arith.addi", cute_build_binary(b, "arith.muli", x[0], x[1]), x[2]);
  return cute_build_value(b, (OpSpec){"llvm.intr.fma", OPERANDS(x[0], x[1], x[2]),
                                      RESULTS(cute_register_type(b, element))});
}

static MlirValue fma_one(Call *call, const Elementwise *self, const MlirValue *x) {
  return cute_fma_element(call->ir, self->output, x);
}

void cute_rule_fma(Call *call) {
  const Value *const *x = call->operands;
  Element element = cute_arithmetic_element(call, 3, x);
  if (element == ELEMENT_BOOL)
    cute_fail(call->g, "is not defined for i1");
  if (cute_elements[element].number != NUMBER_FLOAT) {
    const Value *product = cute_number_binary(call, INT_MUL, x[0], x[1]);
    cute_call_return(call, cute_number_binary(call, INT_ADD, product, x[2]));
    return;
  }
  cute_call_return(call, cute_elementwise(call, &(Elementwise){3,
                                                               {x[0], x[1], x[2]},
                                                               {element, element, element},
                                                               element,
                                                               .one = fma_one,
                                                               .is_arithmetic = true}));
}
