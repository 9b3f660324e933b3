// The ops of the language survive every stored form.
// RUN: cute-opt %s | cute-opt | FileCheck %s
// RUN: cute-opt %s --mlir-print-op-generic | cute-opt | FileCheck %s
// RUN: cute-opt %s --mlir-print-debuginfo | cute-opt | FileCheck %s
// RUN: cute-opt %s --emit-bytecode | cute-opt | FileCheck %s
// RUN: cute-opt %s --canonicalize --cse | FileCheck %s

// CHECK: cute.import "lib/tiles.mlir"
cute.import "lib/tiles.mlir"

// CHECK: cute.func private @parameters(%a, restrict %b, %n: i32 = 4, %tile = (128, 64), %l = 4:1, %act = @relu, %bias = none) {
// CHECK-NEXT: }
cute.func private @parameters(%a, restrict %b, %n: i32 = 4, %tile = (128, 64), %l = 4:1,
                              %act = @relu, %bias = none,) {
  cute.return
}

// CHECK: cute.kernel @attributes() attributes {note = 1 : i32} {
cute.kernel @attributes() attributes {note = 1 : i32} {}

// CHECK-LABEL: @calls
cute.func @calls(%a, %f) {
  // CHECK-NEXT: %0:2 = cute.call @elsewhere(%a, tile = 64) : (!cute.any) -> (!cute.any, !cute.any)
  %x, %y = cute.call @elsewhere(%a, tile = 64)
  // CHECK-NEXT: cute.call %f(%0#1) : (!cute.any, !cute.any) -> ()
  cute.call %f(%y)
  // CHECK-NEXT: cute.launch @k(%a) grid(%0#0, 2) block(128) cluster(2, 1, 1) : (!cute.any, !cute.any) -> ()
  cute.launch @k(%a) grid(%x, 2) block(128)
      cluster(2, 1, 1)
  // CHECK-NEXT: cute.print(%a) if %f : (!cute.any, !cute.any) -> ()
  cute.print(%a) if %f
  // CHECK-NEXT: cute.cast %a : !cute.any -> i32
  %n = cute.cast %a : i32
}

// CHECK-LABEL: @branches
// CHECK-NEXT: %0 = cute.if %a {
// CHECK-NEXT:   cute.yield 1
// CHECK-NEXT: } else {
// CHECK-NEXT:   %1 = cute.if %b {
// CHECK-NEXT:     cute.yield 2
// CHECK-NEXT:   } else {
// CHECK-NEXT:     cute.yield 3
// CHECK-NEXT:   }
// CHECK-NEXT:   cute.yield %1
// CHECK-NEXT: }
// CHECK-NEXT: cute.if %0 {
// CHECK-NEXT: }{{$}}
cute.func @branches(%a, %b) {
  %r = cute.if %a { cute.yield 1 } else if %b { cute.yield 2 } else { cute.yield 3 }
  cute.if %r { cute.yield }
}

// CHECK-LABEL: @loops
// CHECK-NEXT: cute.for %[[I:.*]] = 0 to %n step 2 carry(%[[S:.*]] = 0, %[[L:.*]] = 4:1) {
// CHECK-NEXT:   cute.yield %[[S]] + %[[I]], %[[L]]
// CHECK-NEXT: } {unroll}
// CHECK-NEXT: cute.static_for %{{.*}} = 0 to size(%n) {
// CHECK-NEXT: }
// CHECK-NEXT: cute.while carry(%[[V:.*]] = 1) {
// CHECK-NEXT:   cute.yield elem_less(%[[V]], %n)
// CHECK-NEXT: } do (%[[W:.*]]) {
// CHECK-NEXT:   cute.yield %[[W]] * 2
cute.func @loops(%n) {
  %s, %t = cute.for %i = 0 to %n step 2 carry(%sum = 0, %l = 4:1) {
    cute.yield %sum + %i, %l
  } {unroll}
  cute.static_for %i = 0 to size(%n) step 1 {}
  %p = cute.while carry(%v = 1) { cute.yield elem_less(%v, %n) } do { cute.yield %v * 2 }
}

// CHECK-LABEL: @in_a_typed_function
func.func @in_a_typed_function(%n: i32) -> i32 {
  // CHECK-NEXT: cute.launch @k(%arg0) grid(1) block(%arg0) : (i32, i32) -> ()
  cute.launch @k(%n) grid(1) block(%n)
  // CHECK-NEXT: cute.call @f(%arg0) : (i32) -> i32
  %m = cute.call @f(%n) : i32
  return %m : i32
}
