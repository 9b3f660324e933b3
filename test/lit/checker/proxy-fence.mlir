// Ordinary stores fill the source of a TMA store.
// RUN: cute-run %s --device cpu --check --arg 32xi32:iota
// RUN: not cute-run %s --device cpu --check --arg 32xi32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(make_tma_atom(%x, 32), %broken) grid(1) block(1)
}

cute.kernel @kernel(%tma, %broken) {
  %tile = cute.alloc_smem_tensor(i32, 32, align = 128)
  cute.fill(%tile, 1)
  cute.if not(%broken) {
    cute.fence_proxy_async
  }
  cute.tma_store(%tma, %tile, 0)
  // CHECK: .mlir:[[@LINE-1]]:3: error: async-hazard: a TMA store {{.*}} reads element 0 {{.*}} no proxy fence
  // CHECK: .mlir:[[@LINE-6]]:3: note: thread (0,0,0) of block (0,0,0) writes it here
  cute.tma_store_commit
  cute.tma_store_wait(0)
}
