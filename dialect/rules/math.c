// Functions of floats, each with an exact form and perhaps a fast one; and counting bits.
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/options.h"
#include "layout/nearest.h"

#include <math.h>
#include <string.h>

typedef MlirValue Formula(Call *call, const MlirValue *x);

typedef struct MathRow {
  int count; // of the numbers that it takes
  double (*fold_one)(double x);
  double (*fold_two)(double x, double y);
  // The exact form: upstream's op, or a formula.
  const char *op;
  Formula *exact;
  // The fast form, for f32 in a kernel: a row of the instruction table, or a formula.
  const char *instruction;
  Formula *fast;
  bool moves_bits; // so that widening, which loses the sign of a NaN, would change it
} MathRow;

// ---- Formulas

static MlirValue approximate(Call *call, const char *name, int count, const MlirValue *x) {
  Builder *b = call->ir;
  return *cute_build_instruction(b, cute_instruction_find(call, name),
                                 (Ptx){RESULTS(cute_register_type(b, ELEMENT_F32)),
                                       .operand_count = count, .operands = x, .pure = true});
}

static MlirValue number_like(Builder *b, double number, MlirValue x) {
  return cute_build_float(b, number, cute_build_type_of(b, x));
}

static MlirValue scaled(Builder *b, MlirValue x, double factor) {
  return cute_build_binary(b, "arith.mulf", x, number_like(b, factor, x));
}

static MlirValue fused(Builder *b, MlirValue x, MlirValue y, double addend) {
  return cute_build_value(b, (OpSpec){"llvm.intr.fma", OPERANDS(x, y, number_like(b, addend, x)),
                                      RESULTS(cute_build_type_of(b, x))});
}

static MlirValue exact_rcp(Call *call, const MlirValue *x) {
  return cute_build_binary(call->ir, "arith.divf", number_like(call->ir, 1, *x), *x);
}

static MlirValue exact_rsqrt(Call *call, const MlirValue *x) {
  Builder *b = call->ir;
  MlirValue root = cute_build_unary(b, "llvm.intr.sqrt", *x, cute_build_type_of(b, *x));
  return exact_rcp(call, &root);
}

static MlirValue fast_exp(Call *call, const MlirValue *x) {
  MlirValue exponent = scaled(call->ir, *x, M_LOG2E);
  return approximate(call, "ex2.approx", 1, &exponent);
}

static MlirValue fast_log(Call *call, const MlirValue *x) {
  return scaled(call->ir, approximate(call, "lg2.approx", 1, x), M_LN2);
}

static MlirValue fast_pow(Call *call, const MlirValue *x) {
  MlirValue logarithm = approximate(call, "lg2.approx", 1, x);
  MlirValue exponent = cute_build_binary(call->ir, "arith.mulf", logarithm, x[1]);
  return approximate(call, "ex2.approx", 1, &exponent);
}

// Abramowitz and Stegun 7.1.26: 1 - p(t) exp(-x^2), where t = 1 / (1 + c |x|).
static MlirValue fast_erf(Call *call, const MlirValue *x) {
  static const double minus_p[] = {1.453152027, -1.421413741, 0.284496736, -0.254829592};
  Builder *b = call->ir;
  MlirValue size = cute_build_unary(b, "llvm.intr.fabs", *x, cute_build_type_of(b, *x));
  MlirValue t = fused(b, size, number_like(b, 0.3275911, *x), 1);
  t = approximate(call, "rcp.approx", 1, &t);
  MlirValue sum = number_like(b, -1.061405429, *x);
  for (size_t i = 0; i < sizeof minus_p / sizeof *minus_p; i++)
    sum = fused(b, sum, t, minus_p[i]);
  sum = cute_build_binary(b, "arith.mulf", sum, t);
  MlirValue exponent = cute_build_binary(b, "arith.mulf", scaled(b, size, -M_LOG2E), size);
  MlirValue bell = approximate(call, "ex2.approx", 1, &exponent);
  return cute_build_binary(b, "llvm.intr.copysign", fused(b, sum, bell, 1), *x);
}

static double fold_rcp(double x) { return 1 / x; }
static double fold_rsqrt(double x) { return 1 / sqrt(x); }
static double fold_div(double x, double y) { return x / y; }

// ---- Applying a row

typedef struct Application {
  const MathRow *row;
  bool fast;
} Application;

static MlirValue compute(Call *call, const MathRow *row, bool fast, const MlirValue *x) {
  Builder *b = call->ir;
  if (fast && row->instruction)
    return approximate(call, row->instruction, row->count, x);
  if (fast && row->fast)
    return row->fast(call, x);
  if (row->exact)
    return row->exact(call, x);
  MlirType type = cute_build_type_of(b, x[0]);
  // Upstream would fold these ops with this machine's libm.
  bool hides = strstr(row->op, "math.") && cute_scalar_will_fold(x[0]);
  MlirValue first = hides ? cute_build_unary(b, "llvm.freeze", x[0], type) : x[0];
  return row->count == 2 ? cute_build_binary(b, row->op, first, x[1])
                         : cute_build_unary(b, row->op, first, type);
}

// 16-bit floats are computed in f32.
static MlirValue math_one(Call *call, const Elementwise *self, const MlirValue *x) {
  const Application *how = self->data;
  Element working =
      self->output == ELEMENT_F64 || how->row->moves_bits ? self->output : ELEMENT_F32;
  MlirValue wide[MOST_OPERANDS] = {{0}};
  for (int i = 0; i < self->count; i++)
    wide[i] = cute_convert_element(call, x[i], self->output, working);
  bool fast = how->fast && working == ELEMENT_F32 && call->ir->in_kernel;
  return cute_convert_element(call, compute(call, how->row, fast, wide), working, self->output);
}

static bool as_constant(const Value *value, double *number) {
  bool is_integer = cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf);
  *number = is_integer ? (double)value->tuple->leaf.value : value->number;
  return is_integer || value->kind == KIND_FLOAT;
}

static void return_math(Call *call, MathRow row) {
  Algebra *g = call->g;
  const Value *a = call->operands[0], *b = call->operands[row.count - 1];
  double x = 0, y = 0;
  if (as_constant(a, &x) && as_constant(b, &y)) {
    double folded = row.count == 2 ? row.fold_two(x, y) : row.fold_one(x);
    cute_call_return(call, cute_value(g, (Value){.kind = KIND_FLOAT, .number = folded}));
    return;
  }
  Element element = cute_common_element(g, row.count, call->operands);
  if (cute_elements[element].number != NUMBER_FLOAT || cute_elements[element].bits < 16)
    cute_fail(g, "takes f16, bf16, f32 or f64, but got %s; cute.convert changes a number's type",
              cute_elements[element].name);
  Application how = {&row, cute_option_flag(call, row.count)};
  Elementwise operation = {row.count,
                           {a, b},
                           {element, element},
                           element,
                           .one = math_one,
                           .data = &how,
                           .is_arithmetic = !row.moves_bits || cute_elements[element].bits == 16};
  cute_call_return(call, cute_elementwise(call, &operation));
}

#define MATH(name, ...)                                                                            \
  void cute_rule_##name(Call *call) { return_math(call, (MathRow){__VA_ARGS__}); }

MATH(exp, 1, cute_nearest_exp, .op = "math.exp", .fast = fast_exp)
MATH(exp2, 1, cute_nearest_exp2, .op = "math.exp2", .instruction = "ex2.approx")
MATH(expm1, 1, cute_nearest_expm1, .op = "math.expm1")
MATH(log, 1, cute_nearest_log, .op = "math.log", .fast = fast_log)
MATH(log2, 1, cute_nearest_log2, .op = "math.log2", .instruction = "lg2.approx")
MATH(log1p, 1, cute_nearest_log1p, .op = "math.log1p")
MATH(pow, 2, .fold_two = cute_nearest_pow, .op = "math.powf", .fast = fast_pow)
MATH(sqrt, 1, sqrt, .op = "llvm.intr.sqrt", .instruction = "sqrt.approx")
MATH(rsqrt, 1, fold_rsqrt, .exact = exact_rsqrt, .instruction = "rsqrt.approx")
MATH(rcp, 1, fold_rcp, .exact = exact_rcp, .instruction = "rcp.approx")
MATH(sin, 1, cute_nearest_sin, .op = "math.sin", .instruction = "sin.approx")
MATH(cos, 1, cute_nearest_cos, .op = "math.cos", .instruction = "cos.approx")
MATH(tan, 1, cute_nearest_tan, .op = "math.tan")
MATH(atan2, 2, .fold_two = cute_nearest_atan2, .op = "math.atan2")
MATH(tanh, 1, cute_nearest_tanh, .op = "math.tanh", .instruction = "tanh.approx")
MATH(erf, 1, cute_nearest_erf, .op = "math.erf", .fast = fast_erf)
MATH(floor, 1, floor, .op = "llvm.intr.floor")
MATH(ceil, 1, ceil, .op = "llvm.intr.ceil")
MATH(trunc, 1, trunc, .op = "llvm.intr.trunc")
MATH(round, 1, roundeven, .op = "llvm.intr.roundeven")
MATH(copysign, 2, .fold_two = copysign, .op = "llvm.intr.copysign", .moves_bits = true)

void cute_return_fast_division(Call *call) {
  return_math(call,
              (MathRow){2, .fold_two = fold_div, .op = "arith.divf", .instruction = "div.approx"});
}

// ---- Bits

// A leaf's width follows from what the compiler knows of it, so every leaf counts as 64 bits.
static MlirValue count_bits(Call *call, const Elementwise *self, const MlirValue *x) {
  Builder *b = call->ir;
  bool leading = *(const bool *)self->data;
  MlirType counted = cute_register_type(b, self->inputs[0]);
  MlirValue operands[] = {*x, cute_build_leaf(b, cute_int(false), 1)}; // 0 is no poison
  MlirValue count = leading ? cute_build_intrinsic(b, "llvm.ctlz", 2, operands, counted)
                            : cute_build_unary(b, "llvm.intr.ctpop", *x, counted);
  return cute_convert_element(call, count, self->inputs[0], self->output);
}

static void return_bit_count(Call *call, bool leading) {
  const Value *x = call->operands[0];
  Element element = cute_common_element(call->g, 1, &x);
  Number number = cute_elements[element].number;
  if (number != NUMBER_SIGNED && number != NUMBER_UNSIGNED)
    cute_fail(call->g, "takes integers, but got %s", cute_elements[element].name);
  Element counted = cute_value_is_leaf(x) ? ELEMENT_I64 : element;
  Elementwise operation = {1, {x}, {counted}, element, count_bits, .data = &leading};
  cute_call_return(call, cute_elementwise(call, &operation));
}

void cute_rule_popcount(Call *call) { return_bit_count(call, false); }
void cute_rule_leading_zeros(Call *call) { return_bit_count(call, true); }
