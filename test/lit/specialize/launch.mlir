// A kernel is written once for each set of argument types and static clauses.
// RUN: cute-opt %s -cute-specialize | cute-opt | FileCheck %s

// CHECK: gpu.module @kernels
// CHECK: gpu.func @show(%{{[^:]*}}: i32) kernel attributes {known_block_size = array<i32: 32, 1, 1>}
// CHECK: func.func private @helper
// CHECK: gpu.func @show_1() kernel attributes {known_block_size = array<i32: 32, 2, 1>, known_cluster_size = array<i32: 2, 1, 1>, nvvm.maxnreg = 64 : i32, nvvm.minctasm = 2 : i32}
// CHECK: gpu.func @show_2() kernel attributes {cute_cooperative = true, cute_early = false, known_block_size
// CHECK-NOT: gpu.func
cute.kernel @show(%n) {
  cute.call @helper(%n)
}

func.func private @helper(%n: i32) {
  return
}

// CHECK-COUNT-2: gpu.launch_func @kernels::@show blocks
// CHECK: gpu.launch_func @kernels::@show_1 clusters
cute.func @main(%n: i32) {
  cute.launch @show(%n) grid(%n) block(32)
  cute.launch @show(%n + 1) grid(2) block(32) cluster(none)
  cute.launch @show(4) grid(2) block((32, 2)) cluster(2) min_blocks(2) registers(64)
  cute.launch @show(4) grid(1) block(1) early(false) cooperative(true)
}
