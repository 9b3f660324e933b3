// RUN: cute-opt %s --cute-lower-checks | cute-opt | FileCheck %s --check-prefix=KEPT
// RUN: cute-opt %s --cute-lower-checks=check=false | FileCheck %s --check-prefix=DROPPED

// KEPT: llvm.mlir.global external @cute_failure
// KEPT: llvm.func @cute_kernel_fail
// KEPT:   nvvm.exit
// KEPT: constant @{{.*}}("k.mlir:1:2\00no\00")
// KEPT: gpu.func @kernel
// KEPT:   llvm.call @cute_kernel_fail(%{{.*}}, %c14_i32,

// DROPPED-NOT:  cute_failure
// DROPPED:      gpu.func @kernel
// DROPPED-NEXT:   gpu.return
gpu.module @kernels {
  gpu.func @kernel(%ok: i1) kernel {
    cf.assert %ok, "no" loc("k.mlir":1:2)
    gpu.return
  }
}
