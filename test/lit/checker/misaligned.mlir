// A pointer is made with more alignment than it has.
// RUN: cute-run %s --device cpu --check --arg 64xf32:iota
// RUN: not cute-run %s --device cpu --check --arg 64xf32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(2)
}

cute.kernel @kernel(%x, %broken) {
  %address = cute.add(ptr_to_int(get_iterator(%x)), where(%broken, 2, 4) * thread_idx())
  cute.print(load(int_to_ptr(%address, f32, gmem)))
  // CHECK: .mlir:[[@LINE-1]]:3: error: {{misaligned|.*align}}
}
