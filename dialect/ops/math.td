// Functions of floats, and counts of bits, on scalars and fragments.
//
// The functions of floats fold on constants. They compute f16 and bf16 in f32, and round once. The
// exact form gives the nearest number on the host and on the simulator. On a GPU it is that of
// CUDA's libdevice, which is within a few ulp.
//
// `fast = true` allows the GPU's approximate instructions, which treat subnormal f32 as zero and
// never need libdevice. It changes nothing on the host or for f64. The simulator computes each such
// instruction to the nearest f32, so there the last bits may differ from a GPU's.
include "base.td"

def : Op<"exp", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "e to the power `x`.";
  let description = [{
    Fast: `exp2(x * log2(e))`, whose error grows with `x`. The exact form needs libdevice.
  }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", exp(1.0)) }];
  let output = [{ 2.7183 }];
}

def : Op<"exp2", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "2 to the power `x`.";
  let description = [{ Fast: within 2 ulp. The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", exp2(0.5)) }];
  let output = [{ 1.4142 }];
}

def : Op<"expm1", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "`exp(x) - 1`, exact also near 0.";
  let description = [{ The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", expm1(1.0)) }];
  let output = [{ 1.7183 }];
}

def : Op<"log", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The natural logarithm.";
  let description = [{ Fast: `log2(x) * log(2)`. The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", log(10.0)) }];
  let output = [{ 2.3026 }];
}

def : Op<"log2", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The logarithm to base 2.";
  let description = [{
    Fast: within 2^-22, absolutely near 1 and else relatively. The exact form needs libdevice.
  }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", log2(10.0)) }];
  let output = [{ 3.3219 }];
}

def : Op<"log1p", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "`log(1 + x)`, exact also near 0.";
  let description = [{ The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", log1p(1.0)) }];
  let output = [{ 0.6931 }];
}

def : Op<"pow", [Operand<"a", Number>, Operand<"b", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "`a` to the power `b`.";
  let description = [{
    Fast: `exp2(b * log2(a))`, for a positive `a` only. The exact form needs libdevice.
  }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("%.4f\n", pow(2.0, 10)) }];
  let output = [{ 1024.0000 }];
}

def : Op<"sqrt", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The square root.";
  let description = [{ Fast: within a relative 2^-23. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", sqrt(2.0)) }];
  let output = [{ 1.4142 }];
}

def : Op<"rsqrt", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "`1 / sqrt(x)`.";
  let description = [{ Fast: within a relative 2^-22. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", rsqrt(4.0)) }];
  let output = [{ 0.5000 }];
}

def : Op<"rcp", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "`1 / x`.";
  let description = [{ Fast: within 1 ulp. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", rcp(8.0)) }];
  let output = [{ 0.1250 }];
}

def : Op<"sin", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The sine of an angle in radians.";
  let description = [{
    Fast: within 2^-20 for angles up to 2 pi. The exact form needs libdevice.
  }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", sin(1.0)) }];
  let output = [{ 0.8415 }];
}

def : Op<"cos", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The cosine of an angle in radians.";
  let description = [{
    Fast: within 2^-20 for angles up to 2 pi. The exact form needs libdevice.
  }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", cos(1.0)) }];
  let output = [{ 0.5403 }];
}

def : Op<"tan", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "The tangent of an angle in radians.";
  let description = [{ The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", tan(1.0)) }];
  let output = [{ 1.5574 }];
}

def : Op<"atan2", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "The angle of the point whose y is `a` and whose x is `b`.";
  let description = [{ The exact form needs libdevice. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("%.4f\n", atan2(1.0, -1.0)) }];
  let output = [{ 2.3562 }];
}

def : Op<"tanh", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The hyperbolic tangent.";
  let description = [{ Fast: within a relative 2^-11. The exact form needs libdevice. }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", tanh(1.0)) }];
  let output = [{ 0.7616 }];
}

def : Op<"erf", [Operand<"x", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "The error function.";
  let description = [{
    Fast: a polynomial and an `exp2`, within 2^-19. The exact form needs libdevice.
  }];
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", erf(1.0)) }];
  let output = [{ 0.8427 }];
}

def : Op<"floor", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "Rounds down to a whole number.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", floor(-1.5)) }];
  let output = [{ -2.0000 }];
}

def : Op<"ceil", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "Rounds up to a whole number.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", ceil(-1.5)) }];
  let output = [{ -1.0000 }];
}

def : Op<"trunc", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "Rounds towards zero to a whole number.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", trunc(-1.5)) }];
  let output = [{ -1.0000 }];
}

def : Op<"round", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "Rounds to the nearest whole number, and ties to even.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("%.4f\n", round(2.5)) }];
  let output = [{ 2.0000 }];
}

def : Op<"copysign", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "`a` with the sign of `b`.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("%.4f\n", copysign(3.0, -1.0)) }];
  let output = [{ -3.0000 }];
}

def : Op<"popcount", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "How many bits of an integer are set.";
  let description = [{ A constant or a leaf counts as 64 bits. }];
  let result = [{ A scalar or fragment of the operand's type. }];
  let example = [{ cute.printf("{}\n", popcount(convert(11, ui8))) }];
  let output = [{ 3 }];
}

def : Op<"leading_zeros", [Operand<"x", Number>]> {
  let effect = OnFragments;
  let summary = "How many bits of an integer lie above its highest set one.";
  let description = [{ A constant or a leaf counts as 64 bits. }];
  let result = [{ A scalar or fragment of the operand's type. }];
  let example = [{ cute.printf("{}\n", leading_zeros(convert(11, ui8))) }];
  let output = [{ 4 }];
}
