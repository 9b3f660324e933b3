// RUN: cute-opt %s --cute-to-nvvm | cute-opt | FileCheck %s

// CHECK: module attributes {cute.stage = "cute-to-nvvm"
module attributes {gpu.container_module} {
  func.func private @cute_host_occupancy(i32, i64, i64) -> i32

  // CHECK-LABEL: llvm.func @main
  // CHECK-DAG:   %[[SECOND:.*]] = llvm.mlir.constant(1 : i32)
  // CHECK:       llvm.call @cute_host_launch(%{{.*}}, %[[SECOND]], %{{.*}}, %{{.*}})
  // CHECK:       llvm.call @cute_host_occupancy(%[[SECOND]],
  func.func @main(%blocks: index, %x: f32, %n: i64) {
    %one = arith.constant 1 : index
    %two = arith.constant 2 : index
    %threads = arith.constant 128 : index
    %bytes = arith.constant 256 : i32
    gpu.launch_func @b::@kernel clusters in (%two, %one, %one) blocks in (%blocks, %one, %one)
        threads in (%threads, %one, %one) dynamic_shared_memory_size %bytes args(%x : f32)
    %fit = func.call @cute_host_occupancy(%bytes, %n, %n) {kernel = @b::@kernel}
        : (i32, i64, i64) -> i32
    gpu.launch_func @a::@kernel blocks in (%one, %one, %one) threads in (%one, %one, %one)
    gpu.launch_func @a::@kernel blocks in (%one, %two, %one) threads in (%one, %one, %one)
    return
  }

  // Kernels gather in one module, under names that differ and that PTX takes.
  // CHECK:     gpu.module @a
  // CHECK:       llvm.func @kernel() {{.*}}cute_launch = array<i64: 1, -1, 1, 1, 1, 1, 1, 1, 1, 0>
  // CHECK-NOT: gpu.module
  // CHECK:       llvm.func @kernel_1({{.*}}cute_launch = array<i64: -1, 1, 1, 128, 1, 1, 2, 1, 1, 256>
  // CHECK:       llvm.func @k2d_tile()
  gpu.module @a {
    gpu.func @kernel() kernel { gpu.return }
  }
  gpu.module @b {
    gpu.func @kernel(%x: f32) kernel { gpu.return }
    gpu.func @"2d.tile"() kernel { gpu.return }
  }
}
