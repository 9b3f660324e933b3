// A producer that nothing holds back can end two phases before its consumer has seen the first.
// In this run the consumer keeps up.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 2xi32
// RUN: %{run} --arg hold=@by_mbarrier
// RUN: %{run} --arg hold=@by_barrier
// RUN: %{run} --arg hold=@by_relaxed_flag
// RUN: not %{run} --arg hold=@by_luck 2>&1 | FileCheck %s
// RUN: not %{run} --arg hold=@by_one_of_two --arg threads=96 2>&1 | FileCheck %s

cute.func @main(%x, %hold, %threads = 64) {
  cute.launch @kernel(%x, %hold) grid(1) block(%threads)
}

cute.kernel @kernel(%x, %hold) {
  %full = cute.alloc_smem_array(i64, 2)
  cute.if lt(thread_idx(), 2) { cute.mbarrier_init(%full + thread_idx(), 1) }
  cute.sync_threads
  cute.for %round = 0 to 4 {
    cute.if eq(thread_idx(), 0) { cute.mbarrier_arrive(%full) }
    // CHECK: .mlir:[[@LINE+2]]:36: error: deadlock: the mbarrier at shared address 1024 can be lapped
    // CHECK: .mlir:[[@LINE-2]]:35: note: thread (0,0,0) of block (0,0,0) ends the next phase here
    cute.if ge(thread_idx(), 32) { cute.mbarrier_wait(%full, rem(%round, 2)) }
    cute.call %hold(%x, %full + 1, %round)
  }
}

cute.func private @by_mbarrier(%x, %empty, %round) {
  cute.sync_warp
  cute.if eq(thread_idx(), 40) { cute.mbarrier_arrive(%empty) }
  cute.if eq(thread_idx(), 0) { cute.mbarrier_wait(%empty, rem(%round, 2)) }
}

cute.func private @by_barrier(%x, %empty, %round) { cute.sync_threads }

cute.func private @by_relaxed_flag(%x, %empty, %round) {
  cute.sync_warp
  cute.if eq(thread_idx(), 32) { %old = cute.atomic(%x, 0, 1) }
  cute.if eq(thread_idx(), 0) {
    cute.while { cute.yield le(atomic(%x, 0, 0), %round) } do { }
  }
}

// The consumer's atomic tells nobody.
cute.func private @by_luck(%x, %empty, %round) {
  cute.if eq(thread_idx(), 32) { %old = cute.atomic(%x, 0, 1) }
  cute.if eq(thread_idx(), 0) { cute.for %i = 0 to 5 { cute.ptx("nanosleep.u32 1;") } }
}

cute.func private @by_one_of_two(%x, %empty, %round) {
  cute.call @by_mbarrier(%x, %empty, %round)
  cute.if eq(thread_idx(), 0) { cute.ptx("nanosleep.u32 1;") }
}
