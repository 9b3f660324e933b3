// A loop polls with a plain load, which a GPU's compiler may do only once. Counting the polls
// changes nothing. The checker also finds the store.
// RUN: cute-run %s --device cpu --check --arg 2xi32
// RUN: not cute-run %s --device cpu --arg 2xi32 --arg broken=true 2>&1 | FileCheck %s
// RUN: not cute-run %s --device cpu --check --arg 2xi32 --arg broken=true 2>&1 | FileCheck %s --check-prefixes=CHECK,RACE

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(2) block(1)
}

cute.kernel @kernel(%x, %broken) {
  cute.if eq(block_idx(), 0) {
    // CHECK: .mlir:[[@LINE+1]]:14: error: deadlock: thread (0,0,0) of block (0,0,0) spins in a loop that can never end
    %polls = cute.while carry(%n = 0) {
      %flag = cute.if %broken { cute.yield %x[0] } else { cute.yield atomic_load(%x) }
      cute.yield eq(%flag, 0)
    } do {
      cute.yield %n + 1
    }
    cute.store(%x, 1, %polls)
  } else {
    cute.atomic_store(%x, 0, 1)
    // RACE: .mlir:[[@LINE-1]]:5: error: race: thread (0,0,0) of block (1,0,0) writes element (0) of 'x'
  }
}
