// The simulator's scalar PTX: its syntax, worked values, and rounding against the CPU's.
#include "sim/number.h"
#include "test/unit/sim_harness.h"

#include <fenv.h>
#include <math.h>

#define GIVES(expected, text, ...) CHECK_INT(PTX(text, 0, __VA_ARGS__), expected)
#define F(value) float_to_bits(value)

KERNEL(syntax) {
  GIVES(5, "{ .reg .pred p; setp.ne.b32 p, $1, 0; selp.b32 $0, 5, 6, p; }", 1);
  GIVES(7,
        "{.reg .b32 t<2>;\n\tmov.b32 t0, 3; { .reg .b32 t0; mov.b32 t0, 9; } // shadowed\n add.s32 "
        "$0, t0, $1}",
        4);
  GIVES(55,
        "{ .reg .pred p; $$L: add.u32 $0, $0, $1; sub.u32 $1, $1, 1; setp.gt.s32 p, $1, 0; @p bra "
        "$$L; }",
        10);
  GIVES(0x11112222, "{ .reg .b16 a, b; mov.b32 {a, b}, $1; mov.b32 $0, {b, a}; }", 0x22221111);
  GIVES(2, "{ .reg .b128 w; mov.b128 w, {$1, $2}; mov.b128 {_, $0}, w; }", 1, 2);
  GIVES(F(1.25F), "fma.rn.f32 $0, $1, 0f3F000000, -2.5e-1;", F(3));
  GIVES(0, "", 1);
}

KERNEL(integers) {
  GIVES(0xfffffffffffffffaU, "mul.wide.s32 $0, $1, $2;", 0xfffffffe, 3);
  GIVES(2, "mul.hi.u32 $0, $1, $2;", 0xfffffffe, 3);
  GIVES(0x7fffffff, "add.sat.s32 $0, $1, $1;", 0x70000000);
  GIVES(0xffffffff, "shr.s32 $0, $1, 99;", 0x80000000);
  GIVES(0xfffffffd, "div.s32 $0, $1, 2;", 0xfffffff9);
  GIVES(0xfffffffa, "bfe.s32 $0, $1, 4, 4;", 0xa0);
  GIVES(0xff5f, "bfi.b32 $0, $1, $2, 4, 4;", 5, 0xffff);
  GIVES(0xff881144, "prmt.b32 $0, $1, $2, 0xf703;", 0x44332211, 0x88776655);
  GIVES((0xc & 0xa) | 0x10, "lop3.b32 $0, $1, $2, $3, 0xea;", 0xc, 0xa, 0x10);
  GIVES(0x78123456, "shf.r.wrap.b32 $0, $1, $1, 40;", 0x12345678);
  GIVES(27, "clz.b32 $0, $1;", 16);
}

KERNEL(conversions) {
  GIVES(0x3c004000, "cvt.rn.f16x2.f32 $0, $1, $2;", F(1), F(2));
  GIVES(0x7c00, "cvt.rn.f16.f32 $0, $1;", F(65520));
  GIVES(0x7bff, "cvt.rz.f16.f32 $0, $1;", F(1e9F));
  GIVES(0x7bff, "cvt.rn.satfinite.f16.f32 $0, $1;", F(INFINITY));
  GIVES(0x3f80, "cvt.rn.bf16.f32 $0, $1;", 0x3f808000);
  GIVES(0x3f802000, "cvt.rna.tf32.f32 $0, $1;", 0x3f801000);
  GIVES(0x7eb8, "cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", F(1000), F(-1));
  GIVES(0x7f01, "cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", F(NAN), F(0x1p-9F));
  GIVES(0x7b00, "cvt.rn.satfinite.relu.e5m2x2.f32 $0, $1, $2;", F(INFINITY), F(-1));
  GIVES(0x7c, "cvt.rn.satfinite.e2m1x2.f32 $0, $1, $2;", F(9), F(-2.5F));
  GIVES(0x5f00bc00, "cvt.rn.f16x2.e4m3x2 $0, $1;", 0x7eb8);
  GIVES(2, "cvt.rni.s32.f32 $0, $1;", F(2.5F));
  GIVES(255, "cvt.rzi.u8.f32 $0, $1;", F(300));
  GIVES(0, "cvt.rzi.s32.f32 $0, $1;", F(NAN));
  GIVES(127, "cvt.sat.s8.u32 $0, $1;", 0x80000000);
  GIVES(F(-3), "cvt.rmi.f32.f32 $0, $1;", F(-2.5F));
}

KERNEL(floats) {
  GIVES(F(8), "ex2.approx.ftz.f32 $0, $1;", F(3));
  GIVES(0, "ex2.approx.ftz.f32 $0, $1;", F(-130));
  GIVES(F(2), "max.f32 $0, $1, $2;", F(NAN), F(2));
  GIVES(0x7fffffff, "max.NaN.f32 $0, $1, $2;", F(NAN), F(2));
  GIVES(0x40004400, "add.f16x2 $0, $1, $1;", 0x3c004000);
  GIVES(1, "setp.ltu.f32 $0, $1, $2;", F(NAN), F(2));
}

KERNEL(atomics) {
  uint32_t words[2] = {5, F(1.5F)};
  GIVES(5, "atom.global.cas.b32 $0, [$1], 5, 9;", (uintptr_t)words);
  GIVES(9, "atom.inc.u32 $0, [$1], 9;", (uintptr_t)words);
  GIVES(F(1.5F), "atom.relaxed.gpu.add.f32 $0, [$1+4], 1.0;", (uintptr_t)words);
  CHECK(words[0] == 0 && words[1] == F(2.5F));
}

// The operands are volatile, so that the CPU computes under the mode that is set.
#define ROUNDS_AS(mode, expression, text, ...)                                                     \
  do {                                                                                             \
    fesetround(mode);                                                                              \
    volatile float expected = expression;                                                          \
    fesetround(FE_TONEAREST);                                                                      \
    GIVES(isnan(expected) ? 0x7fffffff : F(expected), text, __VA_ARGS__);                          \
  } while (0)

static uint32_t random_word(void) { return next_random() << 16 ^ next_random(); }

KERNEL(roundings) {
  for (int i = 0; i < 5000; i++) {
    uint32_t x = random_word(), y = random_word(), z = random_word();
    volatile float a = float_from_bits(x), b = float_from_bits(y), c = float_from_bits(z);
    volatile int64_t wide = (int64_t)((uint64_t)x << 32 | y);
    ROUNDS_AS(FE_UPWARD, a + b, "add.rp.f32 $0, $1, $2;", x, y);
    ROUNDS_AS(FE_DOWNWARD, a * b, "mul.rm.f32 $0, $1, $2;", x, y);
    ROUNDS_AS(FE_TOWARDZERO, a / b, "div.rz.f32 $0, $1, $2;", x, y);
    ROUNDS_AS(FE_TOWARDZERO, fmaf(a, b, c), "fma.rz.f32 $0, $1, $2, $3;", x, y, z);
    ROUNDS_AS(FE_TONEAREST, fmaf(a, b, c), "fma.rn.f32 $0, $1, $2, $3;", x, y, z);
    ROUNDS_AS(FE_UPWARD, sqrtf(a), "sqrt.rp.f32 $0, $1;", x);
    ROUNDS_AS(FE_DOWNWARD, (float)wide, "cvt.rm.f32.s64 $0, $1;", (uint64_t)wide);
  }
}

// Each number comes back from its value, and the point half way to the next goes to the even one.
static void test_format(PtxTypeName name) {
  const PtxType *type = &cute_ptx_types[name];
  for (uint64_t bits = 0; bits + 1 < UINT64_C(1) << (type->bits - 1); bits++) {
    double value = cute_number_decode(type, bits), next = cute_number_decode(type, bits + 1);
    if (!isfinite(next))
      break;
    CHECK(value < next && (name != PTX_F16 || value == float_from_half((uint32_t)bits)));
    CHECK_INT(cute_number_encode(type, value, PTX_UP, false), bits);
    CHECK_INT(cute_number_encode(type, (value + next) / 2, PTX_NEAREST, false), bits + bits % 2);
  }
}

int main(void) {
  SimulatedKernel *const kernels[] = {syntax, integers, conversions, floats, atomics, roundings};
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
    CHECK_TEXT(RUN(kernels[i]), "");
  for (PtxTypeName name = PTX_E2M1; name <= PTX_BF16; name++)
    test_format(name);
  return check_status();
}
