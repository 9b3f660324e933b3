// libm's inexact functions, rounded to the nearest number.
//
// The last bit of libm's own depends on its version, and on the CPU, for which it picks among
// several forms of a function. These serve constant folding, host code and the simulator.
#ifndef CUTE_LAYOUT_NEAREST_H
#define CUTE_LAYOUT_NEAREST_H

// By their number of operands.
// clang-format off
#define CUTE_NEAREST_FUNCTIONS(ONE, TWO)                                                           \
  ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(cos) ONE(cosh)      \
  ONE(erf) ONE(erfc) ONE(exp) ONE(exp10) ONE(exp2) ONE(expm1) ONE(lgamma) ONE(log) ONE(log10)      \
  ONE(log1p) ONE(log2) ONE(sin) ONE(sinh) ONE(tan) ONE(tanh) ONE(tgamma)                           \
  TWO(atan2) TWO(pow)
// clang-format on

#define CUTE_DECLARE_ONE(name)                                                                     \
  double cute_nearest_##name(double x);                                                            \
  float cute_nearest_##name##f(float x);
#define CUTE_DECLARE_TWO(name)                                                                     \
  double cute_nearest_##name(double x, double y);                                                  \
  float cute_nearest_##name##f(float x, float y);

CUTE_NEAREST_FUNCTIONS(CUTE_DECLARE_ONE, CUTE_DECLARE_TWO)

#endif
