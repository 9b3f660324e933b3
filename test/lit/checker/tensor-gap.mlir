// The padding between a tensor's rows is no part of it.
// RUN: cute-run %s --device cpu --check --arg '4x16xf32:strides=(20,1)'
// RUN: not cute-run %s --device cpu --check --arg '4x16xf32:strides=(20,1)' --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(1)
}

cute.kernel @kernel(%x, %broken) {
  cute.store(get_iterator(%x), where(%broken, 16, 20), 1)
  // CHECK: .mlir:[[@LINE-1]]:3: error: out-of-bounds: {{.*}} offset 16 of 'x', whose layout is (4,16):(20,1)
}
