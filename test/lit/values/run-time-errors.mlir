// A precondition on run-time values holds, or fails the run with its numbers.

// RUN: cute-run %s --device cpu --entry size --arg 2 | FileCheck %s --check-prefix=SIZE
// SIZE: 8589934592
func.func @size(%n: i32) {
  %shape = cute.make_shape(%n) : (i32) -> !cute.shape<"(?,65536,65536)">
  %size = cute.size(%shape)
  cute.print(%size)
  return
}

// RUN: not cute-run %s --device cpu --entry square --arg 65536 2>&1 | FileCheck %s --check-prefix=SQUARE
func.func @square(%n: i32) {
  %shape = cute.make_shape(%n, %n)
  // SQUARE: run-time-errors.mlir:[[@LINE+1]]:{{.*}}overflow: 65536 * 65536 does not fit in 32 bits
  %size = cute.size(%shape)
  cute.print(%size)
  return
}

// RUN: cute-run %s --device cpu --entry assume --arg 24
// RUN: not cute-run %s --device cpu --entry assume --arg 20 2>&1 | FileCheck %s --check-prefix=ASSUME
// ASSUME: 20 is not a multiple of 8
func.func @assume(%n: i64) {
  %shape = cute.make_shape(%n) : (i64) -> !cute.shape<"(4,?{i64 div=8})">
  return
}

// RUN: not cute-run %s --device cpu --entry tiles --arg 0 2>&1 | FileCheck %s --check-prefix=TILES
// TILES: cannot divide 12 by 0, rounding up: the divisor must be positive
func.func @tiles(%n: i32) {
  %twelve = cute.static : !cute.shape<"12">
  %tile = cute.make_shape(%n)
  %tiles = cute.ceil_div(%twelve, %tile)
  cute.print(%tiles)
  return
}

// RUN: cute-run %s --device cpu --entry extent --arg 0 | FileCheck %s --check-prefix=EMPTY
// RUN: not cute-run %s --device cpu --entry extent --arg n=-2 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// EMPTY: (3,0):(1,3)
// NEGATIVE: a layout's extent must not be negative, but leaf 1 of its shape is -2
cute.func @extent(%n: i32) {
  cute.print(make_layout((3, %n)))
}
