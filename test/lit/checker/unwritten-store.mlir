// A predicated load leaves registers unwritten. They may be added, but not stored.
// RUN: cute-run %s --device cpu --check --arg 8xf16:iota
// RUN: not cute-run %s --device cpu --check --arg 8xf16:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(1)
}

cute.kernel @kernel(%x, %broken) {
  %inside = cute.in_bounds(make_identity_tensor(%x), 5 + thread_idx())
  %values = cute.make_fragment_like(%x)
  cute.copy(%x, %values) if %inside
  %sums = cute.add(%values, %values)
  cute.if %broken {
    cute.copy(%sums, %x)
    // CHECK: .mlir:[[@LINE-1]]:5: error: uninitialized: in thread (0,0,0) of block (0,0,0), a stored value depends on a register that nothing has written
    // CHECK: .mlir:[[@LINE-5]]:3: note: such a register can be read here
  } else {
    cute.copy(%sums, %x) if %inside
  }
}
