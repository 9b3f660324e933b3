// RUN: cute-opt %s --cute-lower-checks=check=false | cute-opt | FileCheck %s

// CHECK-NOT: @cute_check
func.func private @cute_check(i1, i64, i64, i64, i64)

// A failure names its place, and each call that led there.
// CHECK: constant @[[PLACE:.*]]("lib.mlir:3:4\0Amain.mlir:5:6\00")
// CHECK: constant @[[MESSAGE:.*]]("{} is odd\00")
// CHECK: func.func @check(%[[OK:.*]]: i1, %[[N:.*]]: i64)
// CHECK:   %[[FAILED:.*]] = arith.xori %[[OK]], %true
// CHECK:   scf.if %[[FAILED]]
// CHECK:     %[[WHERE:.*]] = llvm.mlir.addressof @[[PLACE]]
// CHECK:     %[[WHAT:.*]] = llvm.mlir.addressof @[[MESSAGE]]
// CHECK:     llvm.call @cute_host_fail(%[[WHERE]], %[[WHAT]], %[[N]],
func.func @check(%ok: i1, %n: i64) {
  func.call @cute_check(%ok, %n, %n, %n, %n) {message = "{} is odd"}
      : (i1, i64, i64, i64, i64) -> () loc(callsite("lib.mlir":3:4 at "main.mlir":5:6))
  return
}

// CHECK: constant @{{.*}}("it must hold\00")
// CHECK: func.func @assertion
// CHECK-NOT: cf.assert
// CHECK: llvm.call @cute_host_fail
func.func @assertion(%ok: i1) {
  cf.assert %ok, "it must hold"
  return
}
