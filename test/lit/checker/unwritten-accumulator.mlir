// A wgmma adds to an accumulator that was never cleared. One that starts afresh need not be.
// RUN: cute-run %s --device cpu --check
// RUN: cute-run %s --device cpu --check --arg broken=true --arg accumulate=false
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false, %accumulate = true) {
  cute.launch @kernel(%broken, %accumulate) grid(1) block(128)
}

cute.kernel @kernel(%broken, %accumulate) {
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
  %a = cute.alloc_smem_tensor(f16, "(64,32):(32,1)", swizzle = "S<2,3,3>")
  %b = cute.alloc_smem_tensor(f16, "(8,32):(32,1)", swizzle = "S<2,3,3>")
  cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
  cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
  cute.fence_proxy_async
  cute.sync_threads
  %c = cute.make_fragment_c(%mma, (64, 8))
  cute.if not(%broken) {
    cute.fill(%c, 0)
  }
  cute.wgmma_fence(%c)
  cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c, accumulate = %accumulate)
  cute.wgmma_commit
  // CHECK: .mlir:[[@LINE-2]]:3: error: uninitialized: {{.*}} an accumulator depends on a register that nothing has written
  cute.wgmma_wait(0, %c)
}
