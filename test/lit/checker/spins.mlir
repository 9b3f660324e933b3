// Loops of many forms, each of which ends unless it is broken.
// DEFINE: %{run} = cute-run %s --device cpu --arg 8xi32
// RUN: %{run} --entry ring
// RUN: not %{run} --entry ring --arg broken=true 2>&1 | FileCheck %s --check-prefix=POLLS
// RUN: %{run} --entry barrier
// RUN: not %{run} --entry barrier --arg broken=true 2>&1 | FileCheck %s
// RUN: not %{run} --entry barrier --check --arg broken=true 2>&1 | FileCheck %s
// RUN: %{run} --entry in_memory --check
// RUN: not %{run} --entry in_memory --arg broken=true 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: %{run} --entry in_ptx
// RUN: not %{run} --entry in_ptx --arg broken=true 2>&1 | FileCheck %s --check-prefix=POLLS
// RUN: %{run} --entry ping_pong --check
// RUN: not %{run} --entry ping_pong --arg broken=true 2>&1 | FileCheck %s

// CHECK: error: deadlock: thread{{.*}} in a loop that polls, and nothing changes
// POLLS: error: deadlock: thread 0 of block (0,0,0) waits in a loop that polls
// ALONE: error: deadlock: thread (0,0,0) of block (0,0,0) spins in a loop that can never end

cute.func @ring(%x, %broken = false) {
  cute.launch @with_signal(%x, %broken, @poll_in_turn) grid(2) block(1)
}
cute.func @barrier(%x, %broken = false) {
  cute.launch @with_signal(%x, %broken, @poll_between_barriers) grid(2) block(256)
}
cute.func @in_ptx(%x, %broken = false) {
  cute.launch @with_signal(%x, %broken, @poll_in_ptx) grid(2) block(1)
}

// The signal comes long after the first block has begun to wait.
cute.kernel @with_signal(%x, %broken, %wait) {
  cute.if eq(block_idx(), 0) {
    cute.call %wait(%x)
  } else {
    cute.if eq(thread_idx(), 0) {
      cute.for %i = 0 to 1000 { cute.atomic_store(%x, 7, 1) }
      cute.store(%x, where(%broken, 6, 4), 1)
    }
  }
}

cute.func private @poll_in_turn(%x) {
  %last, %polls = cute.while carry(%i = 0, %n = 0) {
    cute.yield eq(atomic_load(%x, %i), 0)
  } do {
    cute.yield rem(%i + 1, 5), %n + 1
  }
}

cute.func private @poll_between_barriers(%x) {
  cute.while { cute.yield eq(%x[4], 0) } do { cute.sync_threads }
}

cute.func private @poll_in_ptx(%x) {
  cute.ptx("{ .reg .pred p; .reg .b32 v; again: ld.global.b32 v, [$0+16]; setp.eq.b32 p, v, 0; @p bra again; }",
           get_iterator(%x))
}

// Only memory shows that this loop gets anywhere.
cute.func @in_memory(%x, %broken = false) {
  cute.launch @count(%x, where(%broken, 0, 1)) grid(1) block(1)
}
cute.kernel @count(%x, %step) {
  cute.while { cute.yield lt(%x[0], 100000) } do { cute.store(%x, 0, %x[0] + %step) }
}

// Both threads spin in each round, and memory keeps coming back to what it was.
cute.func @ping_pong(%x, %broken = false) {
  cute.launch @take_turns(%x, %broken) grid(2) block(1)
}
cute.kernel @take_turns(%x, %broken) {
  cute.for %round = 0 to 200 - where(%broken, 2 * block_idx(), 0) {
    cute.while { cute.yield ne(atomic_load(%x), block_idx()) } do { }
    cute.for %i = 0 to 8 { cute.ptx("nanosleep.u32 1;") }
    cute.atomic_store(%x, 0, 1 - block_idx())
  }
}
