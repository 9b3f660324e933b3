// Part of a warp sums its values. A lane may read past the last one, if it drops what it gets.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 21xi32:iota
// RUN: %{run} | FileCheck %s --check-prefix=SUM
// RUN: %{run} --arg threads=21 --arg mask=2097151 | FileCheck %s --check-prefix=SUM
// RUN: not %{run} --arg broken=true 2>&1 | FileCheck %s -DWHY='has exited'
// RUN: not %{run} --arg broken=true --arg mask=2097151 2>&1 | FileCheck %s -DWHY='is not in the mask'
// RUN: not %{run} --arg broken=true --arg threads=21 2>&1 | FileCheck %s -DWHY='lies beyond'
// SUM: 210

cute.func @main(%x, %broken = false, %threads = 32, %mask = 0xffffffff) {
  cute.launch @kernel(%x, %broken, %mask) grid(1) block(%threads)
}

cute.kernel @kernel(%x, %broken, %mask) {
  cute.if lt(thread_idx(), size(%x)) {
    %sum = cute.static_for %round = 0 to 5 carry(%part = %x[thread_idx()]) {
      %distance = cute.shr(16, %round)
      %other = cute.shuffle(%part, %distance, mode = down, mask = %mask)
      // CHECK: .mlir:[[@LINE-1]]:16: error: missing-lanes: in a shuffle, thread ({{[0-9]+}},0,0) of block (0,0,0) reads lane {{[0-9]+}}, which [[WHY]]
      cute.yield %part + where(or(%broken, lt(thread_idx() + %distance, size(%x))), %other, 0)
    }
    %total = cute.shuffle(%sum, 0, mask = %mask)
    cute.if eq(thread_idx(), 3) {
      cute.printf("{}\n", %total)
      // CHECK: .mlir:[[@LINE-1]]:7: note: in thread (3,0,0) of block (0,0,0), an operand depends on that
    }
  }
}
