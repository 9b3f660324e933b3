// RUN: cute-opt %s --cute-pipeline='until=expand-copies target=sm_90a check=false' | FileCheck %s
// RUN: cute-opt %s --cute-pipeline='until=expand-copies target=sm_90a check=true' \
// RUN:   | FileCheck %s --check-prefix=CHECKED

// ptxas wants a fence for each group. The checker sees only the one that is written.
// CHECK: cute.wgmma_fence
// CHECK: scf.for
// CHECK-COUNT-2: cute.wgmma_fence
// CHECK-NOT: cute.wgmma_fence
// CHECKED: scf.for
// CHECKED-NOT: cute.wgmma_fence
cute.kernel @kernel(%n) {
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
  %a = cute.partition_a(%mma, alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>"), 0)
  %b = cute.partition_b(%mma, alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>"), 0)
  %sums = cute.make_fragment_c(%mma, (64, 8))
  cute.wgmma_fence
  cute.for %i = 0 to %n {
    cute.gemm(%mma, %a, %b, %sums)
    cute.gemm(%mma, %a, %b, %sums)
    cute.wgmma_commit
    cute.gemm(%mma, %a, %b, %sums)
    cute.wgmma_commit
  }
  cute.wgmma_wait(0)
}

cute.func @main() {
  cute.launch @kernel(sm_count()) grid(1) block(128)
}
