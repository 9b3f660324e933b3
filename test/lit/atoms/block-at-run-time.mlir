// RUN: cute-run %s --device cpu --arg threads=128
// RUN: not cute-run %s --device cpu --arg threads=96 2>&1 | FileCheck %s

cute.kernel @kernel() {
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 2))
  %a = cute.make_fragment_a(%mma, (32, 16))
  %b = cute.make_fragment_b(%mma, (16, 16))
  // CHECK: :[[@LINE+1]]:3: error: the MMA needs 128 threads in whole warps, but the block has 96
  cute.gemm(%mma, %a, %b, make_fragment_c(%mma, (32, 16)))
}

cute.func @main(%threads) {
  cute.launch @kernel() grid(1) block(%threads)
}
