// Typeless comparisons, and cute.where.
#include "dialect/emitter.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/tensor.h"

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
  if ((op == INT_EQ || op == INT_NE) && (!is_number(a) || !is_number(b))) {
    Int equal = structures_equal(g, a, b);
    return cute_value_of_truth(g, op == INT_EQ ? equal : cute_bool_not(g, equal));
  }
  if (cute_numbers_are_truth_constants(a, b))
    return cute_value_of_truth(g, cute_int_compare(g, op, cute_number_bit(a), cute_number_bit(b)));
  if (cute_numbers_are_indices(g, a, b))
    return cute_value_of_truth(
        g, cute_int_compare(g, op, cute_value_int(g, a, ""), cute_value_int(g, b, "")));
  if (cute_numbers_are_float_constants(a, b)) {
    double x = cute_number_value(a);
    double y = cute_number_value(b);
    bool truths[] = {[INT_EQ] = x == y, [INT_NE] = x != y, [INT_LT] = x < y, [INT_LE] = x <= y};
    return cute_value_of_truth(g, cute_int(truths[op]));
  }
  Element element = cute_arithmetic_element(call, 2, (const Value *[]){a, b});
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

// ---- Choosing

static MlirValue select_one(Call *call, const Elementwise *self, const MlirValue *x) {
  (void)self;
  return cute_build_select(call->ir, x[0], x[1], x[2]);
}

static const Value *select_leaves(Call *call, Int condition, const Value *a, const Value *b) {
  Algebra *g = call->g;
  const Value *type = cute_join(g, a, b);
  if (cute_value_holds_registers(g, type))
    cute_fail(g, "cannot choose between registers at run time; cute.if copies fragments");
  int count = cute_value_slot_count(type);
  const Slot *left = cute_value_slots(g, cute_cast(call, a, type));
  const Slot *right = cute_value_slots(g, cute_cast(call, b, type));
  Handle *handles = CUTE_NEW(g->arena, Handle, count);
  for (int i = 0; i < count && !g->error; i++) {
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
