// An access that faults on the CPU fails the launch, and not the process.
// RUN: not cute-run %s --device cpu 2>&1 | FileCheck %s

cute.func @main() {
  cute.launch @kernel() grid(1) block(1)
  // CHECK: .mlir:[[@LINE-1]]:3: error: thread (0,0,0) of block (0,0,0) makes an out-of-bounds or misaligned access at address 0x40
}

cute.kernel @kernel() {
  cute.store(int_to_ptr(64, f32, gmem), 0, 1)
}
