// Blocks that never run at once still race. The report shows the chain of calls.
// RUN: cute-run %s --device cpu --check --arg 3x64xf32
// RUN: not cute-run %s --device cpu --check --arg 3x64xf32 --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(3) block(64)
}

cute.kernel @kernel(%x, %broken) {
  cute.call @write(%x, (where(%broken, 0, block_idx()), thread_idx()))
}

cute.func private @write(%x, %at) {
  cute.store(%x, %at, convert(block_idx(), f32))
  // CHECK: .mlir:[[@LINE-1]]:3: error: race: thread (0,0,0) of block (1,0,0) writes element (0,0) of 'x'
  // CHECK-NEXT: .mlir:[[@LINE-6]]:3: note: called from here
  // CHECK: .mlir:[[@LINE-3]]:3: note: thread (0,0,0) of block (0,0,0) writes it here
}
