// Truth values fold beside each other, and beside the integers 0 and 1.
// RUN: cute-opt %s -cute-specialize -split-input-file -verify-diagnostics=only-expected \
// RUN:   | FileCheck %s

cute.func private @bit(%truth) {
  cute.return where(%truth, 1, 0)
}

// CHECK-LABEL: func.func @equality() -> !cute.int_tuple<"(0,1,1,0,1)">
cute.func @equality() {
  cute.return (@bit(eq(true, 0)), @bit(ne(true, 0)), @bit(eq(0, false)), @bit(ne(1, true)),
               @bit(eq(true, true)))
}

// CHECK-LABEL: func.func @order() -> !cute.int_tuple<"(1,0,1,0)">
cute.func @order() {
  cute.return (@bit(gt(true, 0)), @bit(le(1, false)), @bit(lt(false, true)), @bit(ge(false, true)))
}

// CHECK-LABEL: func.func @logic() -> !cute.int_tuple<"(0,1,0,0,1)">
cute.func @logic() {
  cute.return (@bit(and(true, 0)), @bit(or(1, false)), @bit(xor(true, 1)), @bit(min(true, false)),
               @bit(max(0, true)))
}

// -----

cute.func @other_integers() {
  // expected-error @+1 {{2 does not fit in i1}}
  cute.return eq(true, 2)
}
