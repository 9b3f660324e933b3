// A named barrier takes whichever warps come first. In these runs the right ones do.
// DEFINE: %{run} = cute-run %s --device cpu --check
// RUN: %{run} --arg use=@in_groups
// RUN: not %{run} --arg use=@in_groups --arg broken=true 2>&1 | FileCheck %s
// RUN: %{run} --arg use=@one_after_another
// RUN: not %{run} --arg use=@one_after_another --arg broken=true 2>&1 | FileCheck %s
// RUN: %{run} --arg use=@hand_over
// RUN: not %{run} --arg use=@hand_over --arg broken=true 2>&1 | FileCheck %s

// CHECK: error: race: the arrivals at barrier 1 can pair up differently
// CHECK: note: thread {{.*}} arrives here in that round

cute.func @main(%use, %broken = false) {
  cute.launch @kernel(%use, %broken) grid(2) block(128)
}
cute.kernel @kernel(%use, %broken) { cute.call %use(thread_idx(), %broken) }

cute.func private @in_groups(%t, %broken) {
  cute.barrier_sync(1 + where(%broken, 0, %t / 64), 64)
}

cute.func private @one_after_another(%t, %broken) {
  cute.if lt(%t, 64) { cute.barrier_sync(1, 64) }
  cute.if not(%broken) { cute.sync_threads }
  cute.if ge(%t, 64) { cute.barrier_sync(1, 64) }
}

// With no reply, the first warp can arrive twice in one round.
cute.func private @hand_over(%t, %broken) {
  cute.for %round = 0 to 3 {
    cute.if lt(%t, 32) {
      cute.barrier_arrive(1, 64)
      cute.if %broken { cute.ptx("nanosleep.u32 1;") } else { cute.barrier_sync(2, 64) }
    } else if lt(%t, 64) {
      cute.barrier_sync(1, 64)
      cute.if not(%broken) { cute.barrier_arrive(2, 64) }
    }
  }
}
