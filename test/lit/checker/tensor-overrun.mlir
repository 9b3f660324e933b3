// A view of a tensor has one row too many.
// RUN: cute-run %s --device cpu --check --arg 4x16xf32
// RUN: not cute-run %s --device cpu --check --arg 4x16xf32 --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(64)
}

cute.kernel @kernel(%x, %broken) {
  %view = cute.make_tensor(get_iterator(%x), ((where(%broken, 5, 4), 16):(16, 1)))
  cute.for %i = thread_idx() to size(%view) step 64 {
    cute.store(%view, %i, 1)
    // CHECK: .mlir:[[@LINE-1]]:5: error: out-of-bounds: thread (0,0,0) of block (0,0,0) accesses the element at offset 76 of 'x', whose layout is (4,16):(16,1)
  }
}
