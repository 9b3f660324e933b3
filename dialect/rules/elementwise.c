// What the typeless arithmetic shares: its typing rules, broadcasting and unrolling.
#include "dialect/rules/elementwise.h"

#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "layout/floats.h"

#include <string.h>

Element cute_common_element(Algebra *g, int count, const Value *const *operands) {
  enum { LEAF, WIDE_LEAF, CONSTANT, SCALAR, FRAGMENT };
  Element common = ELEMENT_I32;
  int strongest = LEAF;
  for (int i = 0; i < count; i++) {
    const Value *value = operands[i];
    Element element = value->element;
    int strength = SCALAR;
    if (value->kind == KIND_TENSOR) {
      element = cute_value_pointer(g, value)->element;
      strength = FRAGMENT;
    } else if (value->kind == KIND_FLOAT || value->kind == KIND_BOOL) {
      element = value->kind == KIND_FLOAT ? ELEMENT_F64 : ELEMENT_BOOL;
      strength = CONSTANT;
    } else if (value->kind != KIND_SCALAR) {
      if (!cute_value_is_leaf(value))
        cute_fail(g, "takes numbers and fragments, but got %s", cute_type_text(g, value));
      element = ELEMENT_I64;
      strength = cute_int_width(cute_value_int(g, value, "an operand")) == 64 ? WIDE_LEAF : LEAF;
    }
    if (strength > strongest)
      common = element;
    else if (strength == strongest && strength >= SCALAR && element != common)
      cute_fail(g, "the operands hold %s and %s; cute.convert changes a number's type",
                cute_elements[common].name, cute_elements[element].name);
    strongest = strength > strongest ? strength : strongest;
  }
  for (int i = 0; i < count && strongest == CONSTANT && common == ELEMENT_F64; i++)
    if (cute_value_is_leaf(operands[i]) && !cute_int_is_static(operands[i]->tuple->leaf))
      cute_fail(g, "a run-time integer meets a float constant, and neither says which float type "
                   "is meant; choose one, as in convert(%%i, f32)");
  return common;
}

bool cute_number_is_constant(const Value *value) {
  return value->kind == KIND_FLOAT ||
         (cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf));
}

double cute_number_value(const Value *value) {
  return value->kind == KIND_FLOAT ? value->number : (double)value->tuple->leaf.value;
}

bool cute_numbers_are_float_constants(const Value *a, const Value *b) {
  return cute_number_is_constant(a) && cute_number_is_constant(b) &&
         (a->kind == KIND_FLOAT || b->kind == KIND_FLOAT);
}

static bool fits_truth_constant(const Value *value) {
  return value->kind == KIND_BOOL ||
         (cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf) &&
          (value->tuple->leaf.value == 0 || value->tuple->leaf.value == 1));
}

bool cute_numbers_are_truth_constants(const Value *a, const Value *b) {
  return fits_truth_constant(a) && fits_truth_constant(b) &&
         (a->kind == KIND_BOOL || b->kind == KIND_BOOL);
}

Int cute_number_bit(const Value *value) {
  return value->kind == KIND_BOOL ? cute_int(value->truth) : value->tuple->leaf;
}

bool cute_numbers_are_indices(Algebra *g, const Value *a, const Value *b) {
  if (cute_value_is_leaf(a) && cute_value_is_leaf(b))
    return true;
  const Value *leaf = cute_value_is_leaf(a) ? a : b;
  const Value *other = leaf == a ? b : a;
  return cute_value_is_leaf(leaf) && !cute_number_is_constant(leaf) && other->kind == KIND_SCALAR &&
         cute_value_as_tuple(g, other);
}

Element cute_arithmetic_element(Call *call, int count, const Value *const *operands) {
  Element element = cute_common_element(call->g, count, operands);
  if (cute_elements[element].number == NUMBER_FLOAT && cute_elements[element].bits < 16)
    cute_fail(call->g, "%s is for storage; convert it to f16 or f32 to compute",
              cute_elements[element].name);
  return element;
}

// Beside a fragment of floats, a float scalar of another width is converted, as a constant is.
static Handle broadcast(Call *call, const Value *value, Element element, bool beside_fragment) {
  if (!beside_fragment || value->kind != KIND_SCALAR ||
      cute_elements[value->element].number != NUMBER_FLOAT ||
      cute_elements[element].number != NUMBER_FLOAT)
    return cute_value_scalar(call, value, element);
  return call->ir ? cute_convert_element(call, cute_ssa(value->handle), value->element, element).ptr
                  : NULL;
}

enum { MOST_CONSTANTS = 64 };

typedef struct ConstantSearch {
  int count;
  MlirValue seen[MOST_CONSTANTS];
} ConstantSearch;

static bool is_made_of_constants(ConstantSearch *search, MlirValue x) {
  for (int i = 0; i < search->count; i++)
    if (mlirValueEqual(search->seen[i], x))
      return true;
  if (!x.ptr || !mlirValueIsAOpResult(x) || search->count == MOST_CONSTANTS)
    return false;
  search->seen[search->count++] = x;
  MlirOperation op = mlirOpResultGetOwner(x);
  const char *name = mlirIdentifierStr(mlirOperationGetName(op)).data;
  bool constant = strstr(name, "arith.") == name || strstr(name, "math.") == name ||
                  strstr(name, "llvm.intr.") == name || strcmp(name, "llvm.freeze") == 0;
  for (intptr_t i = 0; constant && i < mlirOperationGetNumOperands(op); i++)
    constant = is_made_of_constants(search, mlirOperationGetOperand(op, i));
  return constant;
}

bool cute_scalar_will_fold(MlirValue x) { return is_made_of_constants(&(ConstantSearch){0}, x); }

// LLVM folds to another NaN than a GPU computes. What this adds folds too.
static MlirValue with_gpu_nan(Builder *b, const Elementwise *operation, const MlirValue *x,
                              MlirValue result) {
  enum { CMPF_ORD = 7 };
  int bits = cute_elements[operation->output].bits;
  MlirType type = cute_register_type(b, operation->output);
  uint64_t pattern = bits == 64 ? F64_INVALID : UINT64_MAX >> (65 - bits);
  MlirValue nan = cute_build_int(b, (int64_t)pattern, cute_int_type(b, bits));
  nan = cute_build_unary(b, "arith.bitcast", nan, type);
  for (int i = 0; bits == 64 && i < operation->count; i++)
    nan = cute_build_select(b, cute_build_compare(b, "arith.cmpf", CMPF_ORD, x[i], x[i]), nan,
                            result);
  return cute_build_select(b, cute_build_compare(b, "arith.cmpf", CMPF_ORD, result, result), result,
                           nan);
}

static MlirValue apply_once(Call *call, const Elementwise *operation, const MlirValue *x) {
  MlirValue result = operation->one(call, operation, x);
  bool may_fold_to_nan = operation->is_arithmetic && !call->g->error &&
                         cute_elements[operation->output].number == NUMBER_FLOAT &&
                         cute_scalar_will_fold(result);
  return may_fold_to_nan ? with_gpu_nan(call->ir, operation, x, result) : result;
}

const Value *cute_elementwise(Call *call, const Elementwise *operation) {
  Algebra *g = call->g;
  const Value *model = NULL;
  int size = 1;
  for (int i = 0; i < operation->count; i++) {
    const Value *operand = operation->operands[i];
    if (operand->kind != KIND_TENSOR)
      continue;
    size = cute_tensor_static_size(g, operand, "an operand");
    if (cute_value_pointer(g, operand)->element != operation->inputs[i])
      cute_fail(g, "expected %s elements, but got %s", cute_elements[operation->inputs[i]].name,
                cute_type_text(g, operand));
    if (model)
      cute_require_same_extents(g, model->layout.shape, "one operand", operand->layout.shape,
                                "another");
    model = model ? model : operand;
  }

  const Handle *columns[MOST_OPERANDS] = {0};
  Handle scalars[MOST_OPERANDS] = {0};
  for (int i = 0; i < operation->count && !g->error; i++) {
    const Value *operand = operation->operands[i];
    if (operand->kind != KIND_TENSOR)
      scalars[i] = broadcast(call, operand, operation->inputs[i], model != NULL);
    else if (call->ir)
      columns[i] = cute_tensor_read(call, (Access){.tensor = operand}, NULL);
  }
  Handle *results = CUTE_NEW(g->arena, Handle, size);
  for (int at = 0; call->ir && at < size && !g->error; at++) {
    MlirValue x[MOST_OPERANDS];
    for (int i = 0; i < operation->count; i++)
      x[i] = cute_ssa(columns[i] ? columns[i][at] : scalars[i]);
    if (operation->two && columns[0] && at + 1 < size) {
      MlirValue pair[2];
      x[1] = cute_ssa(columns[0][at + 1]);
      operation->two(call, operation, x, pair);
      results[at++] = pair[0].ptr;
      results[at] = pair[1].ptr;
    } else {
      results[at] = apply_once(call, operation, x).ptr;
    }
  }
  if (!model || g->error)
    return cute_value_of_scalar(g, operation->output, results[0]);
  const Value *fragment =
      cute_fragment_create(call, operation->output, cute_layout_compact(g, model->layout.shape));
  if (call->ir)
    cute_tensor_write(call, (Access){.tensor = fragment}, results);
  return fragment;
}
