// A pointer that steps through one shared allocation runs into the next.
// RUN: cute-run %s --device cpu --check
// RUN: not cute-run %s --device cpu --check --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%broken = false) {
  cute.launch @kernel(%broken) grid(1) block(64)
}

cute.kernel @kernel(%broken) {
  %first = cute.alloc_smem_array(i32, 128)
  %second = cute.alloc_smem_array(i32, 64)
  %end = cute.for %i = 0 to where(%broken, 3, 2) carry(%at = add_offset(%first, thread_idx())) {
    cute.store(%at, 0, 1)
    // CHECK: .mlir:[[@LINE-1]]:5: error: out-of-bounds: thread (0,0,0) of block (0,0,0) accesses element 128 of a shared allocation
    // CHECK: .mlir:[[@LINE-5]]:12: note: the allocation, of 512 bytes
    cute.yield add_offset(%at, 64)
  }
}
