// Ziv's strategy: compute in the next wider type, and again with 113 bits if the error of that
// could change how the result rounds.
#include "layout/nearest.h"

#include <math.h>

#ifdef __x86_64__
typedef __float128 Quad;
#else
typedef long double Quad;
#endif

// Relative errors that libm stays well within.
static const double DOUBLE_ERROR = 0x1p-46;
static const long double LONG_DOUBLE_ERROR = 0x1p-59L;

#define RETURN_NEAREST(Type, Wider, error, quick, slow)                                            \
  Wider estimate = quick;                                                                          \
  Type low = (Type)(estimate * (1 - (error))), high = (Type)(estimate * (1 + (error)));            \
  return low == high || isnan(low) ? low : (Type)(slow)

// <math.h> hides the functions of 113 bits from some compilers.
#define DEFINE_ONE(name)                                                                           \
  Quad cute_quad_##name(Quad x) __asm__(#name "f128");                                             \
  double cute_nearest_##name(double x) {                                                           \
    RETURN_NEAREST(double, long double, LONG_DOUBLE_ERROR, name##l(x), cute_quad_##name(x));       \
  }                                                                                                \
  float cute_nearest_##name##f(float x) {                                                          \
    RETURN_NEAREST(float, double, DOUBLE_ERROR, name((double)x), cute_quad_##name(x));             \
  }

#define DEFINE_TWO(name)                                                                           \
  Quad cute_quad_##name(Quad x, Quad y) __asm__(#name "f128");                                     \
  double cute_nearest_##name(double x, double y) {                                                 \
    RETURN_NEAREST(double, long double, LONG_DOUBLE_ERROR, name##l(x, y), cute_quad_##name(x, y)); \
  }                                                                                                \
  float cute_nearest_##name##f(float x, float y) {                                                 \
    RETURN_NEAREST(float, double, DOUBLE_ERROR, name((double)x, y), cute_quad_##name(x, y));       \
  }

CUTE_NEAREST_FUNCTIONS(DEFINE_ONE, DEFINE_TWO)
