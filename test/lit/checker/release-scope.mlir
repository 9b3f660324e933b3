// One block hands a value to another. A release within its own block is not enough.
// RUN: cute-run %s --device cpu --check --arg 1xi32 --arg 1xi32:zeros
// RUN: not cute-run %s --device cpu --check --arg 1xi32 --arg 1xi32:zeros --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%data, %flag, %broken = false) {
  cute.launch @kernel(%data, %flag, %broken) grid(2) block(1)
}

cute.kernel @kernel(%data, %flag, %broken) {
  cute.if eq(block_idx(), 1) {
    cute.store(%data, 0, 7)
    cute.atomic_store(%flag, 0, 1, scope = where(%broken, "block", "gpu"))
  } else {
    cute.while {
      cute.yield eq(atomic_load(%flag), 0)
    } do {
    }
    cute.print(%data[0])
    // CHECK: .mlir:[[@LINE-1]]:5: error: race: thread (0,0,0) of block (0,0,0) reads element (0) of 'data'
    // CHECK: .mlir:[[@LINE-9]]:5: note: thread (0,0,0) of block (1,0,0) writes it here
  }
}
