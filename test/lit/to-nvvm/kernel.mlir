// RUN: cute-opt %s --cute-to-nvvm | cute-opt | FileCheck %s --implicit-check-not=ciface

gpu.module @kernels {
  // CHECK: llvm.func @cute_is_simulated() -> i1
  // CHECK-NOT: llvm.return
  func.func private @cute_is_simulated() -> i1

  // CHECK-LABEL: llvm.func @attributes(
  // CHECK-SAME:    {llvm.noalias}
  // CHECK-SAME:    {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}
  // CHECK-SAME:    nvvm.cluster_dim = array<i32: 2, 1, 1>
  // CHECK-SAME:    nvvm.minctasm = 1
  // CHECK-SAME:    nvvm.reqntid = array<i32: 128, 1, 1>
  gpu.func @attributes(%p: !llvm.ptr<1> {llvm.noalias},
                       %map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64}) kernel
      attributes {known_block_size = array<i32: 128, 1, 1>,
                  known_cluster_size = array<i32: 2, 1, 1>, nvvm.minctasm = 1 : i32} {
    gpu.return
  }

  // Only math without an exact instruction needs libdevice.
  // CHECK-LABEL: llvm.func @math(
  // CHECK:         "llvm.sqrt"
  // CHECK:         "llvm.fma"({{.*}}){{.*}}fastmathFlags = #llvm.fastmath<nnan>}
  // CHECK:         "llvm.maxnum"
  // CHECK:         llvm.call @__nv_expf
  func.func @math(%x: f32) -> f32 {
    %0 = math.sqrt %x : f32
    %1 = math.fma %0, %x, %x fastmath<nnan> : f32
    %2 = arith.maxnumf %1, %x : f32
    %3 = math.exp %2 : f32
    return %3 : f32
  }
}
