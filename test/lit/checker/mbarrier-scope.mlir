// An mbarrier shows another block's write only if both sides have the cluster's scope. To say that
// a read is over, the default scope is enough.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 1xi32
// RUN: %{run}
// RUN: not %{run} --arg 'arrives="cta"' 2>&1 | FileCheck %s
// RUN: not %{run} --arg 'waits="cta"' 2>&1 | FileCheck %s

cute.func @main(%x, %arrives = "cluster", %waits = "cluster") {
  cute.launch @kernel(%x, %arrives, %waits) grid(2) block(1) cluster(2)
}

cute.kernel @kernel(%x, %arrives, %waits) {
  %barrier = cute.alloc_smem_array(i64, 1)
  %box = cute.alloc_smem_array(i32, 1)
  cute.mbarrier_init(%barrier, 1)
  cute.cluster_sync
  cute.for %round = 0 to 2 {
    cute.if eq(block_idx(), 0) {
      cute.store(map_to_block(%box, 1), 0, %round)
      cute.mbarrier_arrive(%barrier, block = 1, scope = %arrives)
      cute.mbarrier_wait(%barrier, %round)
    } else {
      cute.mbarrier_wait(%barrier, %round, %waits)
      cute.store(%x, 0, %box[0])
      // CHECK: .mlir:[[@LINE-1]]:{{.*}} error: race: {{.*}} reads {{.*}} the mbarrier between the two has too narrow a scope
      // CHECK: .mlir:[[@LINE-7]]:7: note: thread (0,0,0) of block (0,0,0) writes it here
      cute.mbarrier_arrive(%barrier, block = 0)
    }
  }
  cute.cluster_sync
}
