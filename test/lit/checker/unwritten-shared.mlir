// The last element of a tile is never written.
// RUN: cute-run %s --device cpu --check --arg 64xf16
// RUN: not cute-run %s --device cpu --check --arg 64xf16 --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(64)
}

cute.kernel @kernel(%x, %broken) {
  %tile = cute.alloc_smem_tensor(f16, 64)
  cute.if lt(thread_idx(), where(%broken, 63, 64)) {
    cute.store(%tile, thread_idx(), 1)
  }
  cute.sync_threads
  cute.store(%x, thread_idx(), %tile[63 - thread_idx()])
  // CHECK: .mlir:[[@LINE-1]]:3: error: uninitialized: thread (0,0,0) of block (0,0,0) reads element 63 of a shared allocation, which nothing has written
}
