// Typeless arithmetic, on constants, leaves, scalars and fragments alike.
//
// Constants fold. Arithmetic on leaves is exact: it keeps divisors, and overflow is an error.
// Elements of integer type wrap. A tensor operand has a static shape and gives a new fragment, over
// which the other operands are broadcast. Constants and leaves take the type of the scalar or
// fragment beside them, if they fit it, and so does a float scalar beside a fragment of floats. Any
// other mix of types is an error.
include "base.td"

def : Op<"add", [Operand<"a", AnyOf<[Number, Pointer]>>,
                 Operand<"b", Number>,
                 Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "Adds; also written `a + b`.";
  let result = [{ Of the operands' common type. A pointer moves by that many elements. }];
  let example = [{ cute.printf("{} {}\n", 1 + 2, convert(250, ui8) + 10) }];
  let output = [{ 3 4 }];
}

def : Op<"sub", [Operand<"a", AnyOf<[Number, Pointer]>>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Subtracts; also written `a - b`.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", 2.5 - 1) }];
  let output = [{ 1.5 }];
}

def : Op<"mul", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "Multiplies; also written `a * b`.";
  let description = [{ Floats are never fused with an addition: `fma` does that. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", mul(6, 7)) }];
  let output = [{ 42 }];
}

def : Op<"div", [Operand<"a", Number>, Operand<"b", Number>, Optional<"fast", Bool>]> {
  let effect = OnFragments;
  let summary = "Divides; also written `a / b`.";
  let description = [{
    Integers round towards zero. `fast = true` is for floats, as in [math](math.md): within 2 ulp,
    but a divisor beyond 2^126 counts as infinite.
  }];
  let precondition = [{ An integer divisor is not 0. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", div(-7, 2)) }];
  let output = [{ -3 }];
}

def : Op<"rem", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "The remainder, with the sign of `a`.";
  let precondition = [{ An integer divisor is not 0. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", rem(-7, 2)) }];
  let output = [{ -1 }];
}

def : Op<"min", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "The least operand; NaN if one is.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", min(3, 2, 5)) }];
  let output = [{ 2 }];
}

def : Op<"max", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "The greatest operand; NaN if one is.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", max(3, 2, 5)) }];
  let output = [{ 5 }];
}

def : Op<"and", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "Bitwise, or on truth values logical, and.";
  let description = [{ All operands are evaluated. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", and(12, 10)) }];
  let output = [{ 8 }];
}

def : Op<"or", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "Bitwise, or on truth values logical, or.";
  let description = [{ All operands are evaluated. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", or(12, 10)) }];
  let output = [{ 14 }];
}

def : Op<"xor", [Operand<"a", Number>, Operand<"b", Number>, Variadic<"more", Number>]> {
  let effect = OnFragments;
  let summary = "Exclusive or.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", xor(12, 10)) }];
  let output = [{ 6 }];
}

def : Op<"shl", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Shifts left.";
  let precondition = [{ The count is at least 0, and less than the width. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", shl(3, 2)) }];
  let output = [{ 12 }];
}

def : Op<"shr", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Shifts right, keeping the sign of a signed number.";
  let precondition = [{ The count is at least 0, and less than the width. }];
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", shr(-8, 1)) }];
  let output = [{ -4 }];
}

def : Op<"neg", [Operand<"a", Number>]> {
  let effect = OnFragments;
  let summary = "Negates; also written `-a`.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("{}\n", neg(3)) }];
  let output = [{ -3 }];
}

def : Op<"abs", [Operand<"a", Number>]> {
  let effect = OnFragments;
  let summary = "The absolute value.";
  let result = [{ Of the operand's type. }];
  let example = [{ cute.printf("{}\n", abs(-3)) }];
  let output = [{ 3 }];
}

def : Op<"not", [Operand<"a", Number>]> {
  let effect = OnFragments;
  let summary = "Logical not.";
  let precondition = [{ The operand is a truth value, a leaf or a fragment of i1. }];
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", not(lt(1, 2))) }];
  let output = [{ false }];
}

def : Op<"fma", [Operand<"a", Number>, Operand<"b", Number>, Operand<"c", Number>]> {
  let effect = OnFragments;
  let summary = "`a * b + c`, rounded once.";
  let result = [{ Of the operands' common type. }];
  let example = [{ cute.printf("{}\n", fma(convert(2, f32), 3, 0.5)) }];
  let output = [{ 6.5 }];
}

def : Op<"eq", [Operand<"a", Anything>, Operand<"b", Anything>]> {
  let effect = OnFragments;
  let summary = "Whether the operands are equal.";
  let description = [{
    Tuples, layouts, types, strings and other constants compare too. Different structures are
    unequal.
  }];
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", eq((1, 2), (1, 2))) }];
  let output = [{ true }];
}

def : Op<"ne", [Operand<"a", Anything>, Operand<"b", Anything>]> {
  let effect = OnFragments;
  let summary = "Whether the operands differ.";
  let description = [{ The opposite of `eq`, so it holds for a NaN. }];
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", ne(f16, f32)) }];
  let output = [{ true }];
}

def : Op<"lt", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Whether `a` is less than `b`.";
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", lt(1, 2)) }];
  let output = [{ true }];
}

def : Op<"le", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Whether `a` is at most `b`.";
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", le(2, 2)) }];
  let output = [{ true }];
}

def : Op<"gt", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Whether `a` is greater than `b`.";
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", gt(1, 2)) }];
  let output = [{ false }];
}

def : Op<"ge", [Operand<"a", Number>, Operand<"b", Number>]> {
  let effect = OnFragments;
  let summary = "Whether `a` is at least `b`.";
  let result = [{ A truth value, or a fragment of i1. }];
  let example = [{ cute.printf("{}\n", ge(2, 2)) }];
  let output = [{ true }];
}

def : Op<"where", [Operand<"condition", Number>, Operand<"a", Anything>, Operand<"b", Anything>]> {
  let effect = OnFragments;
  let summary = "`a` where the condition holds, else `b`.";
  let description = [{ Works element by element on fragments. Other values are chosen whole. }];
  let result = [{ Of the join of the two types, as for `cute.if`. }];
  let example = [{ cute.print(where(gt(2, 1), (4, 8), (1, 1))) }];
  let output = [{ (4,8) }];
}

def : Op<"wrapping", [Operand<"operation", String>,
                      Operand<"a", AnyOf<[IntTuple, Scalar]>>,
                      Operand<"b", AnyOf<[IntTuple, Scalar]>>]> {
  let summary = "`add`, `sub` or `mul` of leaves, which wraps where those would overflow.";
  let precondition = [{ Each number is a leaf, an `i32` or an `i64`. }];
  let result = [{
    A dynamic leaf, as wide as the wider operand. Of its divisor it keeps the power of two, which
    wrapping cannot change.
  }];
  let example = [{
    %product = cute.wrapping(mul, convert(100000000, i32), 24)
    cute.printf("{} {}\n", %product, known_divisor(%product))
  }];
  let output = [{ -1894967296 8 }];
}
