// Half of a block skips a barrier.
// RUN: cute-run %s --device cpu --check
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false) {
  cute.launch @kernel(%broken) grid(1) block(64)
}

cute.kernel @kernel(%broken) {
  cute.if lt(thread_idx(), where(%broken, 32, 64)) {
    cute.sync_threads
    // CHECK: .mlir:[[@LINE-1]]:5: error: deadlock: a divergent barrier: thread (0,0,0) of block (0,0,0) waits here for the whole block, but thread (32,0,0) of block (0,0,0) has exited
  }
}
