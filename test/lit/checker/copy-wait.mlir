// The destination of a cp.async is read before its wait.
// RUN: cute-run %s --device cpu --check --arg 4xf32:iota
// RUN: not cute-run %s --device cpu --check --arg 4xf32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(1)
}

cute.kernel @kernel(%x, %broken) {
  %tile = cute.alloc_smem_tensor(f32, 4)
  cute.copy(make_copy_atom(cp_async, f32), %x, %tile)
  cute.cp_async_commit
  cute.cp_async_wait(where(%broken, 1, 0))
  cute.print(%tile[2])
  // CHECK: .mlir:[[@LINE-1]]:3: error: async-hazard: thread (0,0,0) of block (0,0,0) reads element 2 of a shared allocation
  // CHECK: .mlir:[[@LINE-5]]:3: note: a cp.async of thread (0,0,0) of block (0,0,0) writes it here
}
