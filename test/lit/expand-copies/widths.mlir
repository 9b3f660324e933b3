// A copy's accesses are as wide as layout and alignment prove safe, and no wider.
// RUN: cute-opt %s -cute-expand-copies | cute-opt | FileCheck %s

!registers = !cute.tensor<f32, rmem, align<16>, "(4,2):(1,4)">

gpu.module @kernels {
  // CHECK-LABEL: @aligned
  // CHECK-COUNT-2: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
  // CHECK-NOT: llvm.load
  gpu.func @aligned(%t: !cute.tensor<f32, gmem, align<16>, "(4,2):(1,?{div=4})">, %r: !registers) {
    cute.copy(%t, %r)
    gpu.return
  }

  // CHECK-LABEL: @second_column_is_less_aligned
  // CHECK: llvm.load {{.*}} -> vector<4xf32>
  // CHECK-COUNT-2: llvm.load {{.*}} {alignment = 8 : i64} : !llvm.ptr<1> -> vector<2xf32>
  gpu.func @second_column_is_less_aligned(%t: !cute.tensor<f32, gmem, align<16>, "(4,2):(1,?{div=2})">,
                                          %r: !registers) {
    cute.copy(%t, %r)
    gpu.return
  }

  // CHECK-LABEL: @transposed
  // CHECK-COUNT-2: llvm.store {{.*}} : vector<4xf32>, !llvm.ptr<1>
  gpu.func @transposed(%t: !cute.tensor<f32, gmem, align<16>, "(4,2):(2,1)">, %r: !registers) {
    cute.copy(%r, %t)
    gpu.return
  }

  // CHECK-LABEL: @broadcast
  // CHECK: llvm.load {{.*}} -> vector<4xf32>
  // CHECK-NOT: llvm.load
  gpu.func @broadcast(%t: !cute.tensor<f32, gmem, align<16>, "(4,2):(1,0)">, %r: !registers) {
    cute.copy(%t, %r)
    gpu.return
  }

  // CHECK-LABEL: @predicated
  // CHECK: scf.if
  // CHECK: llvm.store {{.*}} {alignment = 4 : i64} : f32, !llvm.ptr<1>
  gpu.func @predicated(%t: !cute.tensor<f32, gmem, "1:0">, %x: f32, %on: i1) {
    cute.fill(%t, %x, %on)
    gpu.return
  }

  // CHECK-LABEL: @dynamic_shape
  // CHECK: scf.for
  // CHECK: llvm.store
  // CHECK: cute.print
  gpu.func @dynamic_shape(%t: !cute.tensor<f32, gmem, "?:1">, %x: f32) {
    cute.fill(%t, %x)
    cute.print(%x)
    gpu.return
  }
}
