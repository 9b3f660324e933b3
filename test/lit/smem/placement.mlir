// The pass places allocations in program order, across calls, and its output can be read again.
// RUN: cute-opt %s --cute-pipeline='until=allocate-smem' | cute-opt --cute-allocate-smem | FileCheck %s

cute.func private @scratch() {
  cute.return alloc_smem_array(f64, 2)
}

// CHECK:       llvm.mlir.global external @cute_smem() {addr_space = 3 : i32, alignment = 1024
// CHECK-LABEL: gpu.func @kernel
// CHECK-SAME:  cute_smem_bytes = 40
// CHECK-NOT:   cute.alloc
cute.kernel @kernel() {
  %byte = cute.alloc_smem(1)
  %first = cute.call @scratch()
  %second = cute.call @scratch()
}

// CHECK-LABEL: func.func @main
// CHECK-DAG:   %[[WIDE:.*]] = arith.constant 40 : i64
// CHECK-DAG:   %[[BYTES:.*]] = arith.constant 40 : i32
// CHECK:       call @cute_host_occupancy({{.*}}, %[[WIDE]]) {kernel = @kernels::@kernel}
// CHECK:       gpu.launch_func @kernels::@kernel {{.*}} dynamic_shared_memory_size %[[BYTES]]
cute.func @main() {
  %blocks = cute.occupancy @kernel() block(32)
  cute.launch @kernel() grid(%blocks) block(32)
}
