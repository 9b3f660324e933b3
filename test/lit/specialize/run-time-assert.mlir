// An assertion on run-time values fails the call, and nothing after it runs.
// RUN: not cute-run %s --device %device --arg 200 2>&1 | FileCheck %s --implicit-check-not=after

cute.func @main(%n) {
  // CHECK: run-time-assert.mlir:[[@LINE+1]]:3: error: (200,4), 200, -56, <f32>
  cute.assert(lt(%n, 100), "{}, {}, {}, {}", (%n, 4), convert(%n, ui8), convert(%n, i8), convert(%n, f32))
  cute.printf("after\n")
}
