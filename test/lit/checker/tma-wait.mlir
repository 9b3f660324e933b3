// The destination of a TMA load is read before its wait.
// RUN: cute-run %s --device cpu --check --arg 32xi32:iota
// RUN: not cute-run %s --device cpu --check --arg 32xi32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(make_tma_atom(%x, 32), %broken) grid(1) block(1)
}

cute.kernel @kernel(%tma, %broken) {
  %tile = cute.alloc_smem_tensor(i32, 32, align = 128)
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_init(%barrier, 1)
  }
  cute.sync_threads
  cute.mbarrier_arrive(%barrier, 128)
  cute.tma_load(%tma, 0, %tile, %barrier)
  cute.mbarrier_wait(%barrier, where(%broken, 1, 0))
  cute.print(%tile[9])
  // CHECK: .mlir:[[@LINE-1]]:3: error: async-hazard: thread (0,0,0) of block (0,0,0) reads element 9 of a shared allocation
  // CHECK: .mlir:[[@LINE-4]]:3: note: an asynchronous copy of thread (0,0,0) of block (0,0,0) writes it here
}
