// Encodes and decodes the floats of fewer than 16 bits.
#include "dialect/rules/narrow.h"

#include "dialect/emitter.h"
#include "dialect/instruction.h"
#include "dialect/target.h"

#include <math.h>

enum { F32_FRACTION = 23, F32_BIAS = 127 };

typedef struct FloatFormat {
  int fraction_bits, bias;
  double largest;
  const char *encode, *decode; // rows of the instruction table, for pairs
  int first_nan;               // as a magnitude; 0 if it has none
} FloatFormat;

static const FloatFormat formats[ELEMENT_COUNT] = {
    [ELEMENT_F4E2M1] = {1, 1, 6, "cvt.e2m1x2.f32", "cvt.f16x2.e2m1x2", 0},
    [ELEMENT_F8E4M3] = {3, 7, 448, "cvt.e4m3x2.f32", "cvt.f16x2.e4m3x2", 0x7f},
    [ELEMENT_F8E5M2] = {2, 15, 57344, "cvt.e5m2x2.f32", "cvt.f16x2.e5m2x2", 0x7d},
    [ELEMENT_F16] = {.fraction_bits = 10, .bias = 15},
    [ELEMENT_F32] = {.fraction_bits = F32_FRACTION, .bias = F32_BIAS},
};

bool cute_element_is_narrow_float(Element element) {
  return formats[element].encode || element == ELEMENT_F8E8M0;
}

double cute_narrow_largest(Element element) { return formats[element].largest; }

// FP4's instructions belong to each family from Blackwell on, but not to the plain targets.
bool cute_narrow_has_instructions(const Call *call, Element element) {
  const Target *target = call->target;
  return call->ir->in_kernel &&
         (element == ELEMENT_F4E2M1 ? target->sm >= 100 && target->suffix : target->sm >= 89);
}

static MlirValue with(Builder *b, const char *op, MlirValue x, int64_t number) {
  return cute_build_binary(b, op, x, cute_build_int(b, number, cute_build_type_of(b, x)));
}

static MlirValue test(Builder *b, int predicate, MlirValue x, int64_t number) {
  return cute_build_compare(b, "arith.cmpi", predicate, x,
                            cute_build_int(b, number, cute_build_type_of(b, x)));
}

static int32_t bits_of(double number) {
  return (union {
           float number;
           int32_t bits;
         }){(float)number}
      .bits;
}

static MlirValue encode(Builder *b, Element to, MlirValue x) {
  const FloatFormat *format = &formats[to];
  MlirType i32 = cute_int_type(b, 32), f32 = cute_register_type(b, ELEMENT_F32);
  int width = cute_elements[to].bits, dropped = F32_FRACTION - format->fraction_bits;
  MlirValue bits = cute_build_unary(b, "arith.bitcast", x, i32);
  MlirValue magnitude = with(b, "arith.andi", bits, INT32_MAX);
  MlirValue clamped = with(b, "arith.minui", magnitude, bits_of(format->largest));

  // Just under half a step, and one more if the kept part is odd, carries as ties to even do.
  MlirValue odd = with(b, "arith.andi", with(b, "arith.shrui", clamped, dropped), 1);
  int64_t rebias = (int64_t)(F32_BIAS - format->bias) << F32_FRACTION;
  MlirValue normal = with(b, "arith.addi", clamped, (1 << (dropped - 1)) - 1 - rebias);
  normal = with(b, "arith.shrui", cute_build_binary(b, "arith.addi", normal, odd), dropped);

  // Added to a number whose last place is the least subnormal, a small one is rounded to that.
  double anchor = ldexp(1, 1 - format->bias + dropped);
  MlirValue small = cute_build_unary(b, "arith.bitcast", clamped, f32);
  small = cute_build_binary(b, "arith.addf", small, cute_build_float(b, anchor, f32));
  small = with(b, "arith.subi", cute_build_unary(b, "arith.bitcast", small, i32), bits_of(anchor));

  MlirValue is_small = test(b, CMPI_ULT, clamped, bits_of(ldexp(1, 1 - format->bias)));
  MlirValue code = cute_build_select(b, is_small, small, normal);
  MlirValue sign = with(b, "arith.shli", with(b, "arith.shrui", bits, 31), width - 1);
  code = cute_build_binary(b, "arith.ori", code, sign);
  MlirValue is_number = test(b, CMPI_ULE, magnitude, bits_of(INFINITY));
  code = cute_build_select(b, is_number, code, cute_build_int(b, (1 << (width - 1)) - 1, i32));
  return cute_build_unary(b, "arith.trunci", code, cute_register_type(b, to));
}

// In the low end of a wider float's exponent, the bits differ from their value by a power of two.
static MlirValue decode(Builder *b, Element from, MlirValue x, Element to) {
  const FloatFormat *format = &formats[from], *wide = &formats[to];
  int width = cute_elements[from].bits, ones = (1 << (width - 1)) - 1;
  MlirType word = cute_int_type(b, cute_elements[to].bits), type = cute_register_type(b, to);
  MlirValue bits = cute_build_unary(b, "arith.extui", x, word);
  MlirValue magnitude = with(b, "arith.andi", bits, ones);
  MlirValue sign =
      with(b, "arith.shli", with(b, "arith.shrui", bits, width - 1), cute_elements[to].bits - 1);
  MlirValue placed = with(b, "arith.shli", magnitude, wide->fraction_bits - format->fraction_bits);
  placed =
      cute_build_unary(b, "arith.bitcast", cute_build_binary(b, "arith.ori", placed, sign), type);
  MlirValue scale = cute_build_float(b, ldexp(1, wide->bias - format->bias), type);
  MlirValue value = cute_build_binary(b, "arith.mulf", placed, scale);
  if (!format->first_nan)
    return value;
  MlirValue nan = cute_build_unary(b, "arith.bitcast", cute_build_int(b, INT16_MAX, word), type);
  return cute_build_select(b, test(b, CMPI_ULT, magnitude, format->first_nan), value, nan);
}

// A scale is the exponent of an f32. The least, 2^-127, is subnormal there.
enum { LEAST_SCALE = 1 << (F32_FRACTION - 1), SCALE_NAN = 0xff };

MlirValue cute_scale_encode(Builder *b, MlirValue x, int32_t threshold) {
  MlirType i32 = cute_int_type(b, 32);
  MlirValue bits = with(b, "arith.andi", cute_build_unary(b, "arith.bitcast", x, i32), INT32_MAX);
  MlirValue code = with(b, "arith.addi", bits, (1 << F32_FRACTION) - threshold);
  code = with(b, "arith.minui", with(b, "arith.shrui", code, F32_FRACTION), SCALE_NAN - 1);
  MlirValue is_least = test(b, CMPI_ULT, bits, LEAST_SCALE + (threshold + 1) / 2);
  code = cute_build_select(b, is_least, cute_build_int(b, 0, i32), code);
  MlirValue is_number = test(b, CMPI_ULE, bits, bits_of(INFINITY));
  code = cute_build_select(b, is_number, code, cute_build_int(b, SCALE_NAN, i32));
  return cute_build_unary(b, "arith.trunci", code, cute_int_type(b, 8));
}

static MlirValue decode_scale(Builder *b, MlirValue x) {
  MlirType i32 = cute_int_type(b, 32);
  MlirValue code = cute_build_unary(b, "arith.extui", x, i32);
  MlirValue bits = with(b, "arith.maxui", with(b, "arith.shli", code, F32_FRACTION), LEAST_SCALE);
  MlirValue is_number = test(b, CMPI_ULT, code, SCALE_NAN);
  bits = cute_build_select(b, is_number, bits, cute_build_int(b, INT32_MAX, i32));
  return cute_build_unary(b, "arith.bitcast", bits, cute_register_type(b, ELEMENT_F32));
}

void cute_narrow_encode(Call *call, Element to, int count, MlirValue *x) {
  Builder *b = call->ir;
  if (!cute_narrow_has_instructions(call, to)) {
    for (int i = 0; i < count; i++)
      x[i] = encode(b, to, x[i]);
    return;
  }
  MlirValue pair = *cute_build_instruction(
      b, cute_instruction_find(call, formats[to].encode),
      (Ptx){RESULTS(cute_int_type(b, 16)), OPERANDS(x[count - 1], x[0]), .pure = true});
  for (int i = 0; i < count; i++) {
    MlirValue bits = with(b, "arith.shrui", pair, (int64_t)i * cute_elements[to].bits);
    x[i] = cute_build_unary(b, "arith.trunci", bits, cute_register_type(b, to));
  }
}

Element cute_narrow_decode(Call *call, Element from, int count, MlirValue *x) {
  Builder *b = call->ir;
  if (from == ELEMENT_F8E8M0) {
    for (int i = 0; i < count; i++)
      x[i] = decode_scale(b, x[i]);
    return ELEMENT_F32;
  }
  if (cute_narrow_has_instructions(call, from)) {
    MlirType i16 = cute_int_type(b, 16), f16 = cute_register_type(b, ELEMENT_F16);
    MlirValue pair = cute_build_unary(b, "arith.extui", x[0], i16);
    if (count == 2) {
      MlirValue high = cute_build_unary(b, "arith.extui", x[1], i16);
      pair = cute_build_binary(b, "arith.ori", pair,
                               with(b, "arith.shli", high, cute_elements[from].bits));
    }
    MlirValue word =
        *cute_build_instruction(b, cute_instruction_find(call, formats[from].decode),
                                (Ptx){RESULTS(cute_int_type(b, 32)), OPERANDS(pair), .pure = true});
    MlirValue halves[2];
    cute_build_unpack(b, cute_build_unary(b, "llvm.bitcast", word, cute_vector_type(f16, 2)), 2,
                      halves);
    for (int i = 0; i < count; i++)
      x[i] = halves[i];
    return ELEMENT_F16;
  }
  // FP8 becomes the f16 that the instruction gives, also where it is a NaN.
  Element to = formats[from].first_nan ? ELEMENT_F16 : ELEMENT_F32;
  for (int i = 0; i < count; i++)
    x[i] = decode(b, from, x[i], to);
  return to;
}
