// A known divisor removes checks and divisions, and an assumption is checked once.
// RUN: cute-opt %s -cute-fold-static -cute-expand-ops -cute-to-base | FileCheck %s

// CHECK-LABEL: func.func @unknown(
// CHECK: arith.remsi
// CHECK: neither of {} and 4 divides the other
func.func @unknown(%n: !cute.shape<"?">) -> !cute.shape<"?"> {
  %four = cute.static : !cute.shape<"4">
  %r = cute.shape_div(%n, %four)
  return %r : !cute.shape<"?">
}

// CHECK-LABEL: func.func @known(
// CHECK-NOT: arith.remsi
// CHECK-NOT: divides the other
// CHECK: arith.shrsi
// CHECK-NOT: arith.divsi
func.func @known(%n: !cute.shape<"?{div=8}">) -> !cute.shape<"?{div=2}"> {
  %four = cute.static : !cute.shape<"4">
  %r = cute.shape_div(%n, %four)
  return %r : !cute.shape<"?{div=2}">
}

// CHECK-LABEL: func.func @assumed_but_unused(
// CHECK: {} is not a multiple of 8
func.func @assumed_but_unused(%n: i32) {
  %eight = cute.static : !cute.int_tuple<"8">
  %r = cute.assume_divisible(%n, %eight)
  return
}

// CHECK-LABEL: func.func @assumed_again(
// CHECK-NEXT: return
func.func @assumed_again(%n: !cute.shape<"?{div=8}">) -> !cute.shape<"?{div=8}"> {
  %four = cute.static : !cute.int_tuple<"4">
  %r = cute.assume_divisible(%n, %four)
  return %r : !cute.shape<"?{div=8}">
}
