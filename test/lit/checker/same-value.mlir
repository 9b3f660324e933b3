// Threads may store the same value to one address. Another value, or a read beside them, is a race.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 4xi32
// RUN: %{run} --arg action=@agree
// RUN: %{run} --arg action=@in_shared
// RUN: %{run} --arg action=@in_ptx
// RUN: not %{run} --arg action=@differ 2>&1 | FileCheck %s -DFIRST=writes -DSECOND=writes
// RUN: not %{run} --arg action=@first_differs 2>&1 | FileCheck %s -DFIRST=writes -DSECOND=writes
// RUN: not %{run} --arg action=@read_before 2>&1 | FileCheck %s -DFIRST=reads -DSECOND=writes
// RUN: not %{run} --arg action=@read_after 2>&1 | FileCheck %s -DFIRST=writes -DSECOND=reads
// RUN: not %{run} --arg action=@read_after_first 2>&1 | FileCheck %s -DFIRST=writes -DSECOND=reads

// CHECK: error: race: thread {{.*}} [[SECOND]] element (0) of 'x'
// CHECK: note: thread {{.*}} [[FIRST]] it here

cute.func @main(%x, %action) {
  cute.launch @kernel(%x, %action) grid(1) block(64)
}
cute.kernel @kernel(%x, %action) { cute.call %action(%x, thread_idx()) }

cute.func private @agree(%x, %t) {
  cute.for %round = 0 to 3 {
    cute.store(%x, 0, convert(%round, i32))
    cute.sync_threads
    cute.store(%x, 1, %x[0])
    cute.sync_threads
  }
  cute.fill(%x, 7)
}

cute.func private @in_shared(%x, %t) {
  %found = cute.alloc_smem_tensor(i32, 1)
  cute.if eq(%t, 0) { cute.store(%found, 0, 0) }
  cute.sync_threads
  cute.if gt(%t, 9) { cute.store(%found, 0, 1) }
  cute.sync_threads
  cute.store(%x, 0, %found[0])
}

cute.func private @in_ptx(%x, %t) {
  cute.if eq(%t, 0) { cute.store(%x, 1, 6) }
  cute.ptx("st.global.v2.b32 [$0], {5, 6};", get_iterator(%x))
}

cute.func private @differ(%x, %t) { cute.store(%x, 0, where(eq(%t, 63), 257, 1)) }

cute.func private @first_differs(%x, %t) {
  cute.if eq(%t, 0) { cute.ptx("st.global.b32 [$0], 2;", get_iterator(%x)) }
  cute.store(%x, 0, 1)
}

cute.func private @read_before(%x, %t) {
  cute.if eq(%t, 0) { cute.store(%x, 1, %x[0]) }
  cute.store(%x, 0, 1)
}

cute.func private @read_after(%x, %t) {
  cute.store(%x, 0, 1)
  cute.if eq(%t, 63) { cute.ptx("{ .reg .b32 v; ld.global.b32 v, [$0]; }", get_iterator(%x)) }
}

// The reader waits for the first warp's stores, but not for the second's.
cute.func private @read_after_first(%x, %t) {
  cute.store(%x, 0, 1)
  cute.sync_warp
  cute.if eq(%t, 0) { cute.store(%x, 1, %x[0]) }
}
