// A block may exit while its neighbour reads its shared memory. It does not in this run.
// RUN: cute-run %s --device cpu --check
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false) {
  cute.launch @kernel(%broken) grid(2) block(1) cluster(2)
}

cute.kernel @kernel(%broken) {
  %value = cute.alloc_smem_array(i32, 1)
  cute.store(%value, 0, block_rank())
  cute.cluster_sync
  cute.if eq(block_rank(), 1) {
    cute.print(map_to_block(%value, 0)[0])
    // CHECK: .mlir:[[@LINE-1]]:5: error: async-hazard: thread (0,0,0) of block (1,0,0) reads {{.*}} of block (0,0,0), which may exit first
  }
  cute.if not(%broken) {
    cute.cluster_sync
  }
}
