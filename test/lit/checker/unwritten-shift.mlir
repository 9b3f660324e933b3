// A shift is checked for its range. A mask keeps an unwritten count inside it.
// RUN: cute-run %s --device cpu --check --arg 8xi32:iota
// RUN: not cute-run %s --device cpu --check --arg 8xi32:iota --arg mask=32 2>&1 | FileCheck %s

cute.func @main(%x, %mask = 31) {
  cute.launch @kernel(%x, %mask) grid(1) block(1)
}

cute.kernel @kernel(%x, %mask) {
  %inside = cute.in_bounds(make_identity_tensor(%x), 5 + thread_idx())
  %values = cute.make_fragment_like(%x)
  cute.copy(%x, %values) if %inside
  cute.copy(shl(%values, and(%values, %mask)), %x) if %inside
  // CHECK: .mlir:[[@LINE-1]]:{{.*}} a branch depends on a register that nothing has written
}
