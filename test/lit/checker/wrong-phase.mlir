// A wait names the phase after the one that has ended.
// RUN: cute-run %s --device cpu --check
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false) {
  cute.launch @kernel(%broken) grid(1) block(64)
}

cute.kernel @kernel(%broken) {
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_init(%barrier, 64)
  }
  cute.sync_threads
  cute.mbarrier_arrive(%barrier)
  cute.sync_threads
  cute.mbarrier_wait(%barrier, where(%broken, 1, 0))
  // CHECK: .mlir:[[@LINE-1]]:3: error: deadlock: {{.*}} wait for phase 1 (parity 1) {{.*}} 0 of 64 arrivals
}
