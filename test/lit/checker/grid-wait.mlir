// Before its grid_wait, a kernel may touch only what no launch that may still be running conflicts with.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 64xi32 --arg 64xi32 --arg 64xi32
// RUN: %{run} --entry pair --arg early=@read_weights
// RUN: %{run} --entry pair --arg early=@write_output
// RUN: not %{run} --entry pair --arg early=@read_input 2>&1 | FileCheck %s --check-prefix=INPUT
// RUN: not %{run} --entry pair --arg early=@write_weights 2>&1 | FileCheck %s --check-prefix=WEIGHTS
// RUN: %{run} --entry three --arg waits_first=true
// RUN: not %{run} --entry three --arg waits_first=false 2>&1 | FileCheck %s --check-prefix=INPUT
// RUN: %{run} --entry alone --arg early=@read_weights
// RUN: not %{run} --entry alone --arg early=@write_output 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: not %{run} --entry alone --arg early=@read_output 2>&1 | FileCheck %s --check-prefix=AGAIN
// RUN: %{run} --entry pair --arg early=@read_input --target sm_80

cute.func @alone(%w, %x, %y, %early) {
  cute.launch @consume(%w, %x, %y, %early) grid(1) block(64)
}
cute.func @pair(%w, %x, %y, %early) {
  cute.launch @produce(%w, %x) grid(1) block(64)
  cute.launch @consume(%w, %x, %y, %early) grid(1) block(64)
}
// The first launch can overlap the third, if the second lets that start before it waits itself.
cute.func @three(%w, %x, %y, %waits_first) {
  cute.launch @produce(%w, %x) grid(1) block(64)
  cute.launch @between(%waits_first) grid(1) block(1)
  cute.launch @consume(%w, %x, %y, @read_input) grid(1) block(64)
}

cute.kernel @between(%waits_first) {
  cute.if %waits_first { cute.grid_wait }
  cute.grid_release
  cute.grid_wait
}

// One thread's wait is enough, with a barrier after it.
cute.kernel @consume(%w, %x, %y, %early) {
  %t = cute.thread_idx
  %first = cute.call %early(%w, %x, %y, %t)
  cute.if eq(%t, 63) { cute.grid_wait }
  cute.sync_threads
  cute.store(%y, %t, %first + %x[%t])
}

cute.func private @read_weights(%w, %x, %y, %t) { cute.return %w[%t] }
cute.func private @read_input(%w, %x, %y, %t) { cute.return %x[%t] }
// INPUT: .mlir:[[@LINE-1]]:{{.*}} error: race: thread (0,0,0) of block (0,0,0) reads element (0) of 'x' before any grid_wait, while an earlier launch may still be running
cute.func private @read_output(%w, %x, %y, %t) { cute.return %y[%t] }
// AGAIN: .mlir:[[@LINE-1]]:{{.*}} error: race: this reads element ({{.*}}) of 'y' before any grid_wait
cute.func private @write_output(%w, %x, %y, %t) {
  cute.store(%y, %t, 0)
  // ALONE: .mlir:[[@LINE-1]]:3: error: race: {{.*}} writes element (0) of 'y' before any grid_wait, while the stream's previous kernel
  cute.return 0
}
cute.func private @write_weights(%w, %x, %y, %t) {
  cute.store(%w, %t, 0)
  // WEIGHTS: .mlir:[[@LINE-1]]:3: error: race: {{.*}} writes element (0) of 'w' before any grid_wait
  cute.return 0
}

cute.kernel @produce(%w, %x) {
  cute.grid_release
  cute.store(%x, thread_idx(), %w[thread_idx()])
  // INPUT: .mlir:[[@LINE-1]]:3: note: that launch writes it here
  // WEIGHTS: .mlir:[[@LINE-2]]:{{.*}} note: that launch reads it here
}
