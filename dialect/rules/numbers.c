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

// ---- What the operands are

static bool is_constant(const Value *value) {
  return value->kind == KIND_FLOAT ||
         (cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf));
}

static double number_of(const Value *value) {
  return value->kind == KIND_FLOAT ? value->number : (double)value->tuple->leaf.value;
}

static const Value *float_constant(Algebra *g, double number) {
  return cute_value(g, (Value){.kind = KIND_FLOAT, .number = number});
}

static bool are_float_constants(const Value *a, const Value *b) {
  return is_constant(a) && is_constant(b) && (a->kind == KIND_FLOAT || b->kind == KIND_FLOAT);
}

// Two leaves; or a dynamic one and an i32 or i64, which then counts as a leaf too.
static bool are_indices(Algebra *g, const Value *a, const Value *b) {
  if (cute_value_is_leaf(a) && cute_value_is_leaf(b))
    return true;
  const Value *leaf = cute_value_is_leaf(a) ? a : b;
  const Value *other = leaf == a ? b : a;
  return cute_value_is_leaf(leaf) && !is_constant(leaf) && other->kind == KIND_SCALAR &&
         cute_value_as_tuple(g, other);
}

static bool is_truth(const Value *value) {
  return value->kind == KIND_BOOL || (value->kind == KIND_SCALAR && value->element == ELEMENT_BOOL);
}

static Element arithmetic_element(Call *call, int count, const Value *const *operands) {
  Element element = cute_common_element(call->g, count, operands);
  if (cute_elements[element].number == NUMBER_FLOAT && cute_elements[element].bits < 16)
    cute_fail(call->g, "%s is for storage; convert it to f16 or f32 to compute",
              cute_elements[element].name);
  return element;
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
  case INT_MIN: return isnan(a) || a < b ? a : b;
  default: return isnan(a) || a > b ? a : b;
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
  if (are_indices(g, a, b))
    return cute_value_of_int(g,
                             on_indices(g, op, cute_value_int(g, a, ""), cute_value_int(g, b, "")));
  if (are_float_constants(a, b) && binary_rows[op].ops[NUMBER_FLOAT])
    return float_constant(g, on_floats(op, number_of(a), number_of(b)));
  if (is_truth(a) && is_truth(b) && (op == INT_AND || op == INT_OR)) {
    Int x = cute_value_truth(g, a, "");
    Int y = cute_value_truth(g, b, "");
    return cute_value_of_truth(g, op == INT_AND ? cute_bool_and(g, x, y) : cute_bool_or(g, x, y));
  }
  if (a->kind == KIND_BOOL && b->kind == KIND_BOOL && op == INT_XOR)
    return cute_value_of_truth(g, cute_int(a->truth != b->truth));
  Element element = arithmetic_element(call, 2, (const Value *[]){a, b});
  if (!binary_rows[op].ops[cute_elements[element].number])
    cute_fail(g, "is not defined for %s", cute_elements[element].name);
  return cute_elementwise(
      call,
      &(Elementwise){
          2, {a, b}, {element, element}, element, .one = binary_one, .data = &binary_rows[op]});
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
    Element element = arithmetic_element(call, 1, &x);
    if (element == ELEMENT_BOOL)
      cute_fail(g, "is not defined for i1");
    cute_call_return(
        call, cute_elementwise(
                  call, &(Elementwise){
                            1, {x}, {element}, element, .one = absolute ? abs_one : negate_one}));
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
  Element element = arithmetic_element(call, 3, x);
  if (element == ELEMENT_BOOL)
    cute_fail(call->g, "is not defined for i1");
  cute_call_return(
      call,
      cute_elementwise(
          call, &(Elementwise){
                    3, {x[0], x[1], x[2]}, {element, element, element}, element, .one = fma_one}));
}

static MlirValue select_one(Call *call, const Elementwise *self, const MlirValue *x) {
  (void)self;
  return cute_build_select(call->ir, x[0], x[1], x[2]);
}

static const Value *select_leaves(Call *call, Int condition, const Value *a, const Value *b) {
  Algebra *g = call->g;
  const Value *type = cute_join(g, a, b);
  int count = cute_value_slot_count(type);
  const Slot *left = cute_value_slots(g, cute_cast(call, a, type));
  const Slot *right = cute_value_slots(g, cute_cast(call, b, type));
  Handle *handles = CUTE_NEW(g->arena, Handle, count);
  for (int i = 0; i < count && !g->error; i++) {
    if (left[i].kind == KIND_POINTER && left[i].space == SPACE_RMEM)
      cute_fail(g, "cannot choose between registers at run time; cute.if copies fragments");
    if (call->ir)
      handles[i] = cute_build_select(call->ir, cute_ssa(condition.handle), cute_ssa(left[i].handle),
                                     cute_ssa(right[i].handle))
                       .ptr;
  }
  return g->error ? a : cute_value_bind(g, type, handles);
}

void cute_rule_where(Call *call) {
  Algebra *g = call->g;
  const Value *const *x = call->operands;
  const Value *condition = x[0];
  if (condition->kind != KIND_TENSOR) {
    Int truth = cute_value_truth(g, condition, "the condition");
    condition = cute_value_of_truth(g, truth);
    if (cute_int_is_static(truth) ||
        !(cute_tensor_is_fragment(x[1]) || cute_tensor_is_fragment(x[2]))) {
      cute_call_return(call, cute_int_is_static(truth) ? x[truth.value ? 1 : 2]
                                                       : select_leaves(call, truth, x[1], x[2]));
      return;
    }
  }
  Element element = cute_common_element(g, 2, x + 1);
  cute_call_return(call, cute_elementwise(call, &(Elementwise){3,
                                                               {condition, x[1], x[2]},
                                                               {ELEMENT_BOOL, element, element},
                                                               element,
                                                               .one = select_one}));
}

// ---- Comparisons

// Of arith.cmpi and arith.cmpf, for each kind of Number. Only "not equal" holds for a NaN.
static const int predicates[][NUMBER_FLOAT + 1] = {
    [INT_EQ] = {CMPI_EQ, CMPI_EQ, CMPI_EQ, 1},
    [INT_NE] = {CMPI_NE, CMPI_NE, CMPI_NE, 13},
    [INT_LT] = {CMPI_ULT, CMPI_SLT, CMPI_ULT, 4},
    [INT_LE] = {CMPI_ULE, CMPI_SLE, CMPI_ULE, 5},
};

static MlirValue compare_one(Call *call, const Elementwise *self, const MlirValue *x) {
  Number number = cute_elements[self->inputs[0]].number;
  return cute_build_compare(call->ir, number == NUMBER_FLOAT ? "arith.cmpf" : "arith.cmpi",
                            ((const int *)self->data)[number], x[0], x[1]);
}

static bool is_number(const Value *value) {
  return cute_value_is_leaf(value) || value->kind == KIND_SCALAR || value->kind == KIND_TENSOR ||
         value->kind == KIND_FLOAT || value->kind == KIND_BOOL;
}

static Int tuples_equal(Algebra *g, const Tuple *a, const Tuple *b) {
  if (!cute_tuple_congruent(a, b))
    return cute_int(false);
  a = cute_tuple_leaves(g, a);
  b = cute_tuple_leaves(g, b);
  Int equal = cute_int(true);
  for (int i = 0; i < a->count; i++) {
    const Tuple *x = a->modes[i];
    const Tuple *y = b->modes[i];
    if (x->kind != y->kind || !cute_tuple_same_basis(x, y))
      return cute_int(false);
    if (x->kind == TUPLE_INT)
      equal = cute_bool_and(g, equal, cute_int_compare(g, INT_EQ, x->leaf, y->leaf));
  }
  return equal;
}

static Int structures_equal(Algebra *g, const Value *a, const Value *b) {
  if (cute_kind_is_tuple(a->kind) && cute_kind_is_tuple(b->kind))
    return tuples_equal(g, a->tuple, b->tuple);
  if (a->kind == KIND_LAYOUT && b->kind == KIND_LAYOUT) {
    Int shapes = tuples_equal(g, a->layout.shape, b->layout.shape);
    return cute_bool_and(g, shapes, tuples_equal(g, a->layout.stride, b->layout.stride));
  }
  if (a->kind == b->kind && (cute_value_slot_count(a) || cute_value_slot_count(b)))
    cute_fail(g, "cannot compare %s with %s", cute_type_text(g, a), cute_type_text(g, b));
  return cute_int(cute_type_equal(a, b));
}

static const Value *compare(Call *call, IntOp op, const Value *a, const Value *b) {
  Algebra *g = call->g;
  bool constant_truths = a->kind == KIND_BOOL && b->kind == KIND_BOOL;
  if ((op == INT_EQ || op == INT_NE) && (!is_number(a) || !is_number(b) || constant_truths)) {
    Int equal = structures_equal(g, a, b);
    return cute_value_of_truth(g, op == INT_EQ ? equal : cute_bool_not(g, equal));
  }
  if (are_indices(g, a, b))
    return cute_value_of_truth(
        g, cute_int_compare(g, op, cute_value_int(g, a, ""), cute_value_int(g, b, "")));
  if (are_float_constants(a, b)) {
    double x = number_of(a);
    double y = number_of(b);
    bool truths[] = {[INT_EQ] = x == y, [INT_NE] = x != y, [INT_LT] = x < y, [INT_LE] = x <= y};
    return cute_value_of_truth(g, cute_int(truths[op]));
  }
  Element element = arithmetic_element(call, 2, (const Value *[]){a, b});
  return cute_elementwise(
      call,
      &(Elementwise){
          2, {a, b}, {element, element}, ELEMENT_BOOL, .one = compare_one, .data = predicates[op]});
}

static void return_comparison(Call *call, IntOp op, int left) {
  cute_call_return(call, compare(call, op, call->operands[left], call->operands[!left]));
}

void cute_rule_eq(Call *call) { return_comparison(call, INT_EQ, 0); }
void cute_rule_ne(Call *call) { return_comparison(call, INT_NE, 0); }
void cute_rule_lt(Call *call) { return_comparison(call, INT_LT, 0); }
void cute_rule_le(Call *call) { return_comparison(call, INT_LE, 0); }
void cute_rule_gt(Call *call) { return_comparison(call, INT_LT, 1); }
void cute_rule_ge(Call *call) { return_comparison(call, INT_LE, 1); }
