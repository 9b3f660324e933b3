// The entry's arguments are bound: constants vanish, and the rest become typed parameters.
// RUN: cute-opt %s -cute-specialize='entry=first args=?x8xf16;n=3;tile=16' | FileCheck %s
// RUN: cute-opt %s -cute-specialize=entry=typed | FileCheck %s --check-prefix=TYPED
// RUN: not cute-run %s 2>&1 | FileCheck %s --check-prefix=OPEN
// RUN: not cute-opt %s -cute-specialize='entry=first args=m=3' 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: not cute-opt %s -cute-specialize='entry=typed target=sm_70' 2>&1 | FileCheck %s --check-prefix=TARGET

// CHECK-NOT: cute.func
// CHECK: func.func @first(%{{.*}}: !cute.tensor<f16, gmem, align<16>, "(?{i64},8):(8,1)">, %{{.*}}: !cute.int_tuple<"?{i64}">) -> !cute.int_tuple<"?{i64 div=16}">
// CHECK-NOT: cute.func
cute.func @first(%t, %n, %tile = 4, %bias = none) {
  cute.return %n * %tile
}

// TYPED: func.func @typed() -> i32
// TYPED: cute.cast {{.*}} !cute.int_tuple<"6"> -> i32
cute.func @typed(%n: i32 = @six()) {
  %twice = arith.addi %n, %n : i32
  cute.return %twice
}

// What a default writes on its way is dropped.
cute.func private @six() {
  %unused = arith.constant 1 : i32
  cute.return 6
}

// OPEN: error: there is no main, so name an entry: one of first, typed
// NAME: error: @first(t, n, tile, bias) has no parameter 'm'
// TARGET: error: unknown target 'sm_70'
