// Storing a 4-bit element keeps the other half of its byte, which is no read of it.
// RUN: cute-run %s --device cpu --check --arg 8xi4
// RUN: not cute-run %s --device cpu --check --arg 8xi4 --arg written=6 2>&1 | FileCheck %s

cute.func @main(%x, %written = 8) {
  cute.launch @kernel(%x, %written) grid(1) block(8)
}

cute.kernel @kernel(%x, %written) {
  %tile = cute.alloc_smem_tensor(i4, 8)
  cute.if lt(thread_idx(), %written) {
    cute.store(%tile, thread_idx(), 1)
  }
  cute.sync_threads
  cute.store(%x, thread_idx(), %tile[7 - thread_idx()])
  // CHECK: .mlir:[[@LINE-1]]:3: error: uninitialized: {{.*}} reads element 6 of a shared allocation
}
