// A 64-bit load starts at an odd element.
// RUN: cute-run %s --device cpu --check --arg 64xi32:iota
// RUN: not cute-run %s --device cpu --check --arg 64xi32:iota --arg broken=true 2>&1 | FileCheck %s

cute.func @main(%x, %broken = false) {
  cute.launch @kernel(%x, %broken) grid(1) block(2)
}

cute.kernel @kernel(%x, %broken) {
  %at = cute.add_offset(get_iterator(%x), where(%broken, 1, 2) * thread_idx())
  cute.print(ptx("ld.global.u64 $0, [$1];", i64, %at))
  // CHECK: .mlir:[[@LINE-1]]:3: error: misaligned: an access of 8 bytes to element (1) of 'x' needs an alignment of 8, but its address is 4 bytes past that
}
