// A thread polls a flag that nobody sets.
// RUN: cute-run %s --device cpu --check --arg 1xi32:zeros
// RUN: not cute-run %s --device cpu --check --arg 1xi32:zeros --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%flag, %broken = false) {
  cute.launch @kernel(%flag, %broken) grid(1) block(64)
}

cute.kernel @kernel(%flag, %broken) {
  cute.if eq(thread_idx(), where(%broken, 64, 63)) {
    cute.atomic_store(%flag, 0, 1)
  }
  cute.while {
    cute.yield eq(atomic_load(%flag), 0)
    // CHECK: .mlir:[[@LINE-1]]:5: error: deadlock: threads 0-63 of block (0,0,0) wait in a loop that polls
  } do {
  }
}
