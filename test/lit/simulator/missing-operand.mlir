// Inline assembly cannot reach past its operands.
// RUN: not cute-run %s --device cpu 2>&1 | FileCheck %s

cute.func @main() {
  cute.launch @kernel() grid(1) block(1)
}

cute.kernel @kernel() {
  %r = llvm.inline_asm has_side_effects "mov.u32 $0, $7;", "=r" : () -> i32
  // CHECK: .mlir:[[@LINE-1]]:8: error: the inline assembly mentions $7, but has 1 results and operands
  cute.print(%r)
}
