// An error shows the calls and the launch that led to it.
// RUN: not cute-run %s 2>&1 | FileCheck %s

cute.func private @half(%n) {
  // CHECK: call-chain.mlir:[[@LINE+1]]:3: error: 7 is odd
  cute.assert(eq(rem(%n, 2), 0), "{} is odd", %n)
}

cute.kernel @kernel(%n) {
  // CHECK: call-chain.mlir:[[@LINE+1]]:3: note: called from here
  cute.call @half(%n)
}

cute.func @main() {
  // CHECK: call-chain.mlir:[[@LINE+1]]:3: note: called from here
  cute.launch @kernel(7) grid(1) block(1)
}
