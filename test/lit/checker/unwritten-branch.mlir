// An unwritten register, carried through a loop, decides a branch and makes an address.
// RUN: cute-run %s --device cpu --check --arg 4xi32
// RUN: not cute-run %s --device cpu --check --arg 4xi32 --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(1)
}

cute.kernel @kernel(%x, %broken) {
  %counts = cute.make_fragment(2, i32)
  cute.store(%counts, 0, 0)
  cute.if eq(thread_idx(), where(%broken, 1, 0)) {
    cute.store(%counts, 1, 0)
  }
  %sum = cute.for %i = 0 to thread_idx() + 2 carry(%so_far = %counts[0]) {
    cute.yield %so_far + %counts[%i]
  }
  cute.if gt(%sum, 5) {
    // CHECK: .mlir:[[@LINE-1]]:3: error: uninitialized: {{.*}} a branch depends on
    cute.printf("large\n")
  }
  cute.store(get_iterator(%x), and(%sum, 3), 1)
  // CHECK: .mlir:[[@LINE-1]]:3: error: uninitialized: {{.*}} an address depends on
}
