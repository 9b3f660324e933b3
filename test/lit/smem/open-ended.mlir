// RUN: cute-run %s --device cpu --check --entry fits | FileCheck %s
// RUN: not cute-run %s --device cpu --check --entry overruns 2>&1 | FileCheck %s --check-prefix=OVER
// RUN: not cute-run %s --device cpu --entry unsized 2>&1 | FileCheck %s --check-prefix=UNSIZED
// RUN: not cute-run %s --device cpu --entry not_last 2>&1 | FileCheck %s --check-prefix=LAST
// A kernel's last array can take the rest of the launch's bytes.

cute.kernel @kernel(%is_counted, %extra, %is_last) {
  %header = cute.alloc_smem_array(i64, 2)
  %count = cute.let((dynamic_smem_size() - 16) / 2)
  %rest = cute.alloc_smem_array(i16, where(%is_counted, %count, 1))
  cute.if not(%is_last) {
    cute.store(alloc_smem_array(i32, 4), 0, 0)
  }
  cute.fill(make_tensor(%rest, %count + %extra), 7)
  cute.printf("{} {}\n", %count, %rest[%count - 1])
}

// CHECK: 42 7
// CHECK: 92 7
cute.func @fits() {
  cute.launch @kernel(true, 0, true) grid(1) block(1) smem(100)
  cute.launch @kernel(false, 0, true) grid(1) block(1) smem(200)
}

// OVER: out-of-bounds
// OVER: the allocation, of 84 bytes
cute.func @overruns() {
  cute.launch @kernel(false, 1, true) grid(1) block(1) smem(100)
}

// UNSIZED: the launch needs smem(BYTES)
cute.func @unsized() {
  cute.launch @kernel(true, 0, true) grid(1) block(1)
}

// LAST: must be the kernel's last allocation
cute.func @not_last() {
  cute.launch @kernel(true, 0, false) grid(1) block(1) smem(100)
}
