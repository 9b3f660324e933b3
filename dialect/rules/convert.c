// Conversions between element types. Every one rounds once.
#include "dialect/emitter.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/half_bytes.h"
#include "dialect/rules/narrow.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

// TO_ODD is a first step that spoils no later rounding to a narrower float.
typedef enum Rounding { TO_NEAREST, TO_ZERO, DOWN, UP, TO_ODD } Rounding;
static const char *const rounding_names[] = {"rn", "rz", "rm", "rp", NULL};

enum { CMPF_OGT = 2, CMPF_OLT = 4, CMPF_UNE = 13 };

static MlirValue convert(Call *call, MlirValue x, Element from, Element to, Rounding rounding);

static bool is_float(Element element) { return cute_elements[element].number == NUMBER_FLOAT; }

static bool fits_f32(Element element) {
  return element == ELEMENT_F32 || cute_elements[element].bits <= 16;
}

// ---- To integers

static MlirValue to_truth(Builder *b, MlirValue x, Element from) {
  MlirType type = cute_register_type(b, from);
  if (is_float(from))
    return cute_build_compare(b, "arith.cmpf", CMPF_UNE, x, cute_build_float(b, 0, type));
  return cute_build_compare(b, "arith.cmpi", CMPI_NE, x, cute_build_int(b, 0, type));
}

static MlirValue float_to_integer(Call *call, MlirValue x, Element from, Element to,
                                  Rounding rounding) {
  static const char *const to_whole[] = {
      [TO_NEAREST] = "llvm.intr.roundeven", [DOWN] = "llvm.intr.floor", [UP] = "llvm.intr.ceil"};
  Builder *b = call->ir;
  if (fits_f32(from))
    x = convert(call, x, from, ELEMENT_F32, TO_NEAREST);
  if (rounding != TO_ZERO)
    x = cute_build_unary(b, to_whole[rounding], x, cute_build_type_of(b, x));
  bool is_signed = cute_elements[to].number == NUMBER_SIGNED;
  return cute_build_intrinsic(b, is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat", 1, &x,
                              cute_register_type(b, to));
}

static MlirValue resize(Builder *b, MlirValue x, Element from, Element to) {
  int bits = from == ELEMENT_BOOL ? 1 : cute_elements[from].bits;
  if (bits == cute_elements[to].bits)
    return x;
  const char *extend = cute_elements[from].number == NUMBER_SIGNED ? "arith.extsi" : "arith.extui";
  return cute_build_unary(b, bits > cute_elements[to].bits ? "arith.trunci" : extend, x,
                          cute_register_type(b, to));
}

// ---- To floats

// The f32 from which `to` is rounded. Unless it is exact, it is rounded to odd.
static MlirValue through_f32(Call *call, MlirValue x, Element from) {
  return convert(call, x, from, ELEMENT_F32, fits_f32(from) ? TO_NEAREST : TO_ODD);
}

static MlirValue to_nearest(Call *call, MlirValue x, Element from, Element to) {
  Builder *b = call->ir;
  MlirType type = cute_register_type(b, to);
  if (cute_element_is_narrow_float(to)) {
    x = through_f32(call, x, from);
    cute_narrow_encode(call, to, 1, &x);
    return x;
  }
  if ((to == ELEMENT_BF16 && from != ELEMENT_F32) || (to == ELEMENT_F16 && from == ELEMENT_BF16))
    return cute_build_unary(b, "arith.truncf", through_f32(call, x, from), type);
  if (is_float(from)) {
    bool widens = cute_elements[from].bits < cute_elements[to].bits;
    return cute_build_unary(b, widens ? "arith.extf" : "arith.truncf", x, type);
  }
  bool is_signed = cute_elements[from].number == NUMBER_SIGNED;
  return cute_build_unary(b, is_signed ? "arith.sitofp" : "arith.uitofp", x, type);
}

// Gives `*exact` and `*rounded` one float type, in which they compare as they should.
static void make_comparable(Call *call, MlirValue *exact, Element from, MlirValue *rounded,
                            Element to) {
  Builder *b = call->ir;
  Element common = fits_f32(from) && fits_f32(to) ? ELEMENT_F32 : ELEMENT_F64;
  *rounded = convert(call, *rounded, to, common, TO_NEAREST);
  if (!is_float(from) && cute_elements[from].bits == 64) {
    // A double holds the upper 53 bits, which are taken from both.
    MlirValue upper_bits = cute_build_int(b, -2048, cute_int_type(b, 64));
    MlirValue upper = cute_build_binary(b, "arith.andi", *exact, upper_bits);
    *exact = cute_build_binary(b, "arith.xori", *exact, upper);
    *rounded = cute_build_binary(b, "arith.subf", *rounded, to_nearest(call, upper, from, common));
  }
  *exact = convert(call, *exact, from, common, TO_NEAREST);
}

// Takes the nearest float, and then its neighbour if it lies on the wrong side. The bits of floats
// of one sign count away from zero.
static MlirValue round_by_stepping(Call *call, MlirValue x, Element from, Element to,
                                   Rounding rounding) {
  Builder *b = call->ir;
  MlirType word = cute_int_type(b, cute_elements[to].bits);
  MlirValue nearest = to_nearest(call, x, from, to), rounded = nearest;
  make_comparable(call, &x, from, &rounded, to);
  bool is_bits = cute_element_is_narrow_float(to);
  MlirValue bits = is_bits ? nearest : cute_build_unary(b, "arith.bitcast", nearest, word);
  MlirValue zero = cute_build_int(b, 0, word), one = cute_build_int(b, 1, word);
  MlirValue negative = cute_build_compare(b, "arith.cmpi", CMPI_SLT, bits, zero);
  MlirValue too_high = cute_build_compare(b, "arith.cmpf", CMPF_OGT, rounded, x);
  MlirValue too_low = cute_build_compare(b, "arith.cmpf", CMPF_OLT, rounded, x);
  MlirValue too_far = cute_build_select(b, negative, too_low, too_high);
  MlirValue wrong = (MlirValue[]){
      [TO_ZERO] = too_far, [DOWN] = too_high, [UP] = too_low, [TO_ODD] = {0}}[rounding];
  if (rounding == TO_ODD) {
    MlirValue last = cute_build_binary(b, "arith.andi", bits, one);
    MlirValue is_even = cute_build_compare(b, "arith.cmpi", CMPI_EQ, last, zero);
    wrong = cute_build_binary(b, "arith.andi", is_even,
                              cute_build_binary(b, "arith.ori", too_high, too_low));
  }
  MlirValue step = cute_build_select(b, too_far, cute_build_int(b, -1, word), one);
  bits = cute_build_binary(b, "arith.addi", bits, cute_build_select(b, wrong, step, zero));
  return is_bits ? bits : cute_build_unary(b, "arith.bitcast", bits, cute_register_type(b, to));
}

// The types between which every target's cvt has all roundings, if it loses anything; else NULL.
static const char *cvt_types(Call *call, Element from, Element to) {
  static const char *const names[ELEMENT_COUNT] = {
      [ELEMENT_I32] = "s32", [ELEMENT_I64] = "s64", [ELEMENT_U32] = "u32", [ELEMENT_U64] = "u64",
      [ELEMENT_F16] = "f16", [ELEMENT_F32] = "f32", [ELEMENT_F64] = "f64"};
  if (!call->ir->in_kernel || !names[from] || !names[to])
    return NULL;
  return cute_arena_format(call->g->arena, "%s.%s", names[to], names[from]);
}

static MlirValue to_float(Call *call, MlirValue x, Element from, Element to, Rounding rounding) {
  static const int32_t thresholds[] = {
      [TO_NEAREST] = 1 << 22, [TO_ZERO] = 1 << 23, [DOWN] = 1 << 23, [UP] = 1};
  Builder *b = call->ir;
  if (to == ELEMENT_F8E8M0)
    return cute_scale_encode(b, through_f32(call, x, from), thresholds[rounding]);
  bool is_exact = cute_elements[to].bits >= 16 && cute_elements[from].bits < cute_elements[to].bits;
  if (rounding == TO_NEAREST || is_exact)
    return to_nearest(call, x, from, to);
  if (rounding != TO_ODD && cvt_types(call, from, to))
    return *cute_build_instruction(b, cute_instruction_find(call, "cvt"),
                                   (Ptx){{rounding_names[rounding], cvt_types(call, from, to)},
                                         RESULTS(cute_register_type(b, to)),
                                         OPERANDS(x),
                                         .pure = true});
  if (!cute_element_is_narrow_float(to))
    return round_by_stepping(call, x, from, to, rounding);
  // These types saturate, so no step may lead beyond their largest number.
  MlirType f32 = cute_register_type(b, ELEMENT_F32);
  double largest = cute_narrow_largest(to);
  x = through_f32(call, x, from);
  x = cute_build_binary(b, "llvm.intr.minimum", x, cute_build_float(b, largest, f32));
  x = cute_build_binary(b, "llvm.intr.maximum", x, cute_build_float(b, -largest, f32));
  return round_by_stepping(call, x, ELEMENT_F32, to, rounding);
}

// ---- Any two types

static MlirValue convert(Call *call, MlirValue x, Element from, Element to, Rounding rounding) {
  if (from != to && cute_element_is_narrow_float(from))
    from = cute_narrow_decode(call, from, 1, &x);
  if (from == to)
    return x;
  if (to == ELEMENT_BOOL)
    return to_truth(call->ir, x, from);
  if (is_float(to))
    return to_float(call, x, from, to, rounding);
  return is_float(from) ? float_to_integer(call, x, from, to, rounding)
                        : resize(call->ir, x, from, to);
}

// A scale rounds up, so that nothing overflows when it is divided by it.
static Rounding usual_rounding(Element to) {
  return to == ELEMENT_F8E8M0 ? UP : is_float(to) ? TO_NEAREST : TO_ZERO;
}

MlirValue cute_convert_element(Call *call, MlirValue x, Element from, Element to) {
  return convert(call, x, from, to, usual_rounding(to));
}

static MlirValue convert_one(Call *call, const Elementwise *self, const MlirValue *x) {
  return convert(call, x[0], self->inputs[0], self->output, *(const Rounding *)self->data);
}

// A GPU converts pairs from FP8 and FP4, and from f32 to every narrower float.
static void convert_two(Call *call, const Elementwise *self, const MlirValue *x, MlirValue *pair) {
  Builder *b = call->ir;
  Element from = self->inputs[0], to = self->output;
  Rounding rounding = *(const Rounding *)self->data;
  pair[0] = x[0];
  pair[1] = x[1];
  if (from != to && cute_element_is_narrow_float(from))
    from = cute_narrow_decode(call, from, 2, pair);
  bool in_pairs = from != to && rounding == TO_NEAREST && is_float(to) && to != ELEMENT_F8E8M0 &&
                  cute_elements[to].bits <= 16 && (to != ELEMENT_F16 || from == ELEMENT_F32);
  for (int i = 0; i < 2; i++)
    pair[i] =
        in_pairs ? through_f32(call, pair[i], from) : convert(call, pair[i], from, to, rounding);
  if (in_pairs && cute_element_is_narrow_float(to)) {
    cute_narrow_encode(call, to, 2, pair);
  } else if (in_pairs) {
    MlirType type = cute_vector_type(cute_register_type(b, to), 2);
    cute_build_unpack(b, cute_build_unary(b, "arith.truncf", cute_build_pack(b, 2, pair), type), 2,
                      pair);
  }
}

// A GPU keeps a NaN's payload from and to f64, and widens a bf16 by a shift.
static bool replaces_nan(Element from, Element to) {
  if (from == to || !is_float(from) || cute_elements[to].bits < 16 || to == ELEMENT_F64)
    return false;
  return from == ELEMENT_F64 ? to == ELEMENT_BF16 : from != ELEMENT_BF16 || to != ELEMENT_F32;
}

void cute_rule_convert(Call *call) {
  Element to = call->operands[1]->element;
  const Value *x = cute_half_bytes_widen(call, call->operands[0], to);
  Element from = cute_common_element(call->g, 1, &x);
  Rounding rounding =
      (Rounding)cute_option_choice(call, 2, rounding_names, (int)usual_rounding(to));
  Elementwise operation = {1,           {x},         {from},    to,
                           convert_one, convert_two, &rounding, replaces_nan(from, to)};
  cute_call_return(call, cute_elementwise(call, &operation));
}

const Value *cute_tensor_snapshot(Call *call, const Value *tensor) {
  Element element = cute_value_pointer(call->g, tensor)->element;
  Rounding unused = TO_NEAREST;
  return cute_elementwise(
      call, &(Elementwise){1, {tensor}, {element}, element, convert_one, .data = &unused});
}

// ---- The same bits

static MlirValue bitcast_one(Call *call, const Elementwise *self, const MlirValue *x) {
  MlirType type = cute_register_type(call->ir, self->output);
  if (mlirTypeEqual(type, cute_build_type_of(call->ir, x[0])))
    return x[0];
  return cute_build_unary(call->ir, "arith.bitcast", x[0], type);
}

// A leaf has no width of its own. It gives any bits that it fits, as a signed or unsigned number.
static const Value *leaf_as_bits(Call *call, Int leaf, Element to) {
  Algebra *g = call->g;
  int bits = cute_elements[to].bits;
  if (bits < cute_int_width(leaf)) {
    Int above = cute_int_compare(g, INT_LE, cute_int(-(INT64_C(1) << (bits - 1))), leaf);
    Int below = cute_int_compare(g, INT_LT, leaf, cute_int(INT64_C(1) << bits));
    cute_require(g, cute_bool_and(g, above, below), "{} does not fit in {} bits", leaf,
                 cute_int(bits));
  }
  Element element = ELEMENT_I4;
  while (cute_elements[element].bits < bits)
    element++;
  return cute_value_of_scalar(g, element,
                              call->ir ? cute_build_leaf(call->ir, leaf, bits).ptr : NULL);
}

void cute_rule_bitcast(Call *call) {
  const Value *x = call->operands[0];
  Element to = call->operands[1]->element;
  if (cute_value_is_leaf(x) && to != ELEMENT_BOOL)
    x = leaf_as_bits(call, x->tuple->leaf, to);
  Element from = cute_common_element(call->g, 1, &x);
  if (cute_elements[from].bits != cute_elements[to].bits ||
      (from == ELEMENT_BOOL) != (to == ELEMENT_BOOL))
    cute_fail(call->g, "%s and %s differ in width", cute_elements[from].name,
              cute_elements[to].name);
  Elementwise operation = {1, {x}, {from}, to, .one = bitcast_one};
  cute_call_return(call, cute_elementwise(call, &operation));
}
