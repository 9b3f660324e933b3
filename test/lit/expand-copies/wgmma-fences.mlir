// RUN: cute-opt %s --cute-pipeline='until=expand-copies target=sm_90a' | FileCheck %s

// A fence or wait that names no fragment gets those that it must guard.
cute.kernel @kernel(%n) {
  %narrow = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
  %wide = cute.make_tiled_mma(make_mma_atom(wgmma_rs, f16, n = 16))
  %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
  %b = cute.alloc_smem_tensor(f16, "(16,16):(16,1)", swizzle = "S<1,3,3>")
  // CHECK: %[[FIRST:.*]] = cute.make_fragment_c
  // CHECK: %[[SECOND:.*]] = cute.make_fragment_c
  // CHECK: %[[HELD:.*]] = cute.make_fragment_a
  %first = cute.make_fragment_c(%narrow, (64, 8))
  %second = cute.make_fragment_c(%wide, (64, 16))
  %held = cute.make_fragment_a(%wide, (64, 16))
  cute.for %i = 0 to %n {
    // What the last round began is complete here.
    // CHECK: cute.wgmma_wait(%{{[0-9]+}}, %[[SECOND]]) :
    cute.wgmma_wait(0)

    // Sums that start afresh need no guard.
    // CHECK: cute.wgmma_fence()
    cute.wgmma_fence
    cute.gemm(%narrow, partition_a(%narrow, %a, 0),
              partition_b(%narrow, local_tile(%b, (8, 16), (0, 0)), 0), %first, accumulate = false)
    cute.wgmma_commit

    // CHECK: cute.wgmma_fence(%[[SECOND]], %[[HELD]]) :
    cute.wgmma_fence
    cute.gemm(%wide, %held, partition_b(%wide, %b, 0), slice(%second, (_, _, _)))
    cute.wgmma_commit

    // CHECK: cute.wgmma_wait(%{{[0-9]+}}, %[[FIRST]]) :
    cute.wgmma_wait(1)
  }
}

cute.func @main() {
  cute.launch @kernel(sm_count()) grid(1) block(128)
}
