// Threads read each other's elements, which needs a barrier.
// RUN: cute-run %s --device cpu --check --arg 64xf32:iota
// RUN: not cute-run %s --device cpu --check --arg 64xf32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(64)
}

cute.kernel @kernel(%x, %broken) {
  %tile = cute.alloc_smem_tensor(f32, 64)
  %thread = cute.thread_idx()
  cute.store(%tile, %thread, %x[%thread])
  cute.if not(%broken) {
    cute.sync_threads
  }
  cute.store(%x, %thread, %tile[63 - %thread])
  // CHECK: .mlir:[[@LINE-5]]:3: error: race: thread (32,0,0) of block (0,0,0) writes element 32 of a shared allocation
  // CHECK: .mlir:[[@LINE-2]]:3: note: thread (31,0,0) of block (0,0,0) reads it here
  // CHECK: .mlir:[[@LINE-9]]:11: note: the allocation, of 256 bytes
  // CHECK: note: found 63 more times
}
