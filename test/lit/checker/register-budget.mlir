// Warpgroups share out the registers that their block was launched with, not all of the SM's.
// DEFINE: %{run} = cute-run %s --device cpu
// RUN: %{run} --check
// RUN: %{run} --check --arg few=24 --arg many=240
// RUN: %{run} --check --arg threads=256 --arg blocks=2 --arg many=216
// RUN: not %{run} --arg many=240 2>&1 | FileCheck %s -DNEED=66560 -DHAS=64512
// RUN: not %{run} --check --arg few=32 --arg many=240 2>&1 | FileCheck %s -DNEED=65536 -DHAS=64512
// RUN: not %{run} --arg threads=256 --arg blocks=2 --arg many=224 2>&1 | FileCheck %s -DNEED=33792 -DHAS=32768
// RUN: not %{run} --arg limit=160 2>&1 | FileCheck %s -DNEED=64512 -DHAS=61440
// RUN: not %{run} --arg few=176 2>&1 | FileCheck %s --check-prefix=DIRECTION
// RUN: not %{run} --check --arg producers=5 2>&1 | FileCheck %s --check-prefix=GROUP

cute.func @main(%few = 40, %many = 232, %threads = 384, %blocks = 1, %limit = 255, %producers = 4) {
  cute.launch @kernel(%few, %many, %producers) grid(3) block(%threads) min_blocks(%blocks)
      registers(%limit)
}

cute.kernel @kernel(%few, %many, %producers) {
  cute.if ge(warp_idx(), block_dim() / 32 - %producers) {
    cute.setmaxnreg_decrease(%few)
    // DIRECTION: .mlir:[[@LINE-1]]:5: error: {{.*}} cannot decrease a thread's 168 registers to 176
  } else {
    cute.setmaxnreg_increase(%many)
    // CHECK: .mlir:[[@LINE-1]]:5: error: deadlock: {{.*}} over budget: the warps then need [[NEED]] registers, and the block has [[HAS]]
    // GROUP: .mlir:[[@LINE-2]]:5: error: missing-lanes: all warps of a warpgroup must execute the same setmaxnreg
  }
}
