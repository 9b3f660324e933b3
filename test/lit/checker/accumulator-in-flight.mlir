// An accumulator is read before the wait for its wgmma.
// RUN: cute-run %s --device cpu --check --arg 128xf32
// RUN: not cute-run %s --device cpu --check --arg 128xf32 --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(128)
}

cute.kernel @kernel(%x, %broken) {
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
  %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
  %b = cute.alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>")
  cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
  cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
  cute.fence_proxy_async
  cute.sync_threads
  %c = cute.make_fragment_c(%mma, (64, 8))
  cute.fill(%c, 0)
  cute.wgmma_fence(%c)
  cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c)
  cute.wgmma_commit
  cute.wgmma_wait(where(%broken, 1, 0), %c)
  cute.store(%x, thread_idx(), %c[0])
  // CHECK: .mlir:[[@LINE-1]]:3: error: async-hazard: thread (0,0,0) of block (0,0,0) reads an accumulator in flight
  // CHECK: .mlir:[[@LINE-5]]:3: note: the wgmma
  cute.wgmma_wait(0, %c)
}
