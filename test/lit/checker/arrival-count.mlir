// An mbarrier expects one arrival too many.
// RUN: cute-run %s --device cpu --check
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s
// RUN: not cute-run %s --device cpu --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false) {
  cute.launch @kernel(%broken) grid(1) block(64)
}

cute.kernel @kernel(%broken) {
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_init(%barrier, where(%broken, 65, 64))
  }
  cute.sync_threads
  cute.mbarrier_arrive(%barrier)
  cute.mbarrier_wait(%barrier, 0)
  // CHECK: .mlir:[[@LINE-1]]:3: error: deadlock: threads 0-63 of block (0,0,0) wait for phase 0 (parity 0) of the mbarrier at {{.*}}, which has had 64 of 65 arrivals
}
