// mbarriers, named barriers, clusters and the roles of warps. All but named barriers need sm_90.
//
// An mbarrier is an i64 in shared memory. Its phase completes when the expected arrivals have
// happened and the expected bytes have come; the next phase then starts. A `scope` is `cta`, the
// default, or `cluster` where the barrier orders another block's ordinary writes.
include "base.td"

def : Op<"mbarrier_init", [Operand<"barrier", Pointer>, Operand<"count", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts an mbarrier that expects `count` arrivals in each phase.";
  let precondition = [{ The count is from 1 to 2^20 - 1. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"fence_mbarrier_init"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Makes this thread's new mbarriers visible to TMA and, after a cluster barrier, to other blocks.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"mbarrier_arrive", [Operand<"barrier", Pointer>,
                             Optional<"bytes", IntTuple>,
                             Optional<"block", IntTuple>,
                             Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Arrives, after adding `bytes` to those expected.";
  let description = [{
    With `block`, it arrives at the same barrier in the block of that rank in the cluster.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"mbarrier_expect", [Operand<"barrier", Pointer>, Operand<"bytes", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Expects more bytes in this phase, without arriving.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"mbarrier_wait", [Operand<"barrier", Pointer>,
                           Operand<"parity", IntTuple>,
                           Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until the phase of that parity has completed.";
  let description = [{
    The first phase has parity 0, so a wait for parity 1 on a new barrier returns at once.
  }];
  let precondition = [{ The parity is 0 or 1. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"mbarrier_test", [Operand<"barrier", Pointer>,
                           Operand<"parity", IntTuple>,
                           Optional<"scope", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Whether the phase of that parity has completed.";
  let precondition = [{ The parity is 0 or 1. }];
  let result = [{ An i1. }];
  let example = [{
    cute.kernel @kernel() {
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_expect(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
      cute.mbarrier_arrive(%barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", mbarrier_test(%barrier, 0))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{
    false
    true
  }];
}

def : Op<"fence_proxy_async", [Optional<"space", String>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Orders this thread's ordinary accesses to `smem` (the default) or `gmem` with those of TMA and wgmma.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
      %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
      %b = cute.alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>")
      cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
      cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
      cute.fence_proxy_async
      cute.sync_threads
      %c = cute.make_fragment_c(%mma, (64, 8))
      cute.fill(%c, 0)
      cute.wgmma_fence(%c)
      cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c)
      cute.wgmma_commit
      cute.wgmma_wait(0, %c)
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %c[0])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(128)
    }
  }];
  let output = [{ 96 }];
}

def : Op<"barrier_sync", [Operand<"barrier", IntTuple>, Operand<"threads", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits at a numbered barrier until that many threads have reached it.";
  let precondition = [{
    The barrier is from 0, which `sync_threads` uses, to 15. Threads come in whole warps.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.if lt(thread_idx(), 32) {
        cute.barrier_sync(1, 64)
        cute.if elect() {
          cute.printf("{}\n", %value[0])
        }
      } else {
        cute.if elect() {
          cute.store(%value, 0, 7)
        }
        cute.barrier_arrive(1, 64)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(64)
    }
  }];
  let output = [{ 7 }];
}

def : Op<"barrier_arrive", [Operand<"barrier", IntTuple>, Operand<"threads", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Counts towards a numbered barrier without waiting.";
  let precondition = [{ As for `barrier_sync`. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.if lt(thread_idx(), 32) {
        cute.barrier_sync(1, 64)
        cute.if elect() {
          cute.printf("{}\n", %value[0])
        }
      } else {
        cute.if elect() {
          cute.store(%value, 0, 7)
        }
        cute.barrier_arrive(1, 64)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(64)
    }
  }];
  let output = [{ 7 }];
}

def : Op<"elect"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Chooses one thread of the warp.";
  let precondition = [{ The whole warp runs it. }];
  let result = [{ An i1 that is true in one thread. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.if lt(thread_idx(), 32) {
        cute.barrier_sync(1, 64)
        cute.if elect() {
          cute.printf("{}\n", %value[0])
        }
      } else {
        cute.if elect() {
          cute.store(%value, 0, 7)
        }
        cute.barrier_arrive(1, 64)
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(64)
    }
  }];
  let output = [{ 7 }];
}

def : Op<"cluster_idx", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The cluster's index in the grid.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 64-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(), 5) {
        cute.print((cluster_idx(), cluster_dim(), block_in_cluster(), block_rank()))
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(6) block(1) cluster(2)
    }
  }];
  let output = [{ (2,2,1,1) }];
}

def : Op<"cluster_dim", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The blocks of a cluster, which has at most 16.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(), 5) {
        cute.print((cluster_idx(), cluster_dim(), block_in_cluster(), block_rank()))
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(6) block(1) cluster(2)
    }
  }];
  let output = [{ (2,2,1,1) }];
}

def : Op<"block_in_cluster", [Optional<"axis", IntTuple>]> {
  let place = Kernel;
  let summary = "The block's index in its cluster.";
  let precondition = [{ The axis is a static 0 (the default), 1 or 2. }];
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(), 5) {
        cute.print((cluster_idx(), cluster_dim(), block_in_cluster(), block_rank()))
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(6) block(1) cluster(2)
    }
  }];
  let output = [{ (2,2,1,1) }];
}

def : Op<"block_rank"> {
  let place = Kernel;
  let summary = "The block's number in its cluster, over all axes.";
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if eq(block_idx(), 5) {
        cute.print((cluster_idx(), cluster_dim(), block_in_cluster(), block_rank()))
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(6) block(1) cluster(2)
    }
  }];
  let output = [{ (2,2,1,1) }];
}

def : Op<"cluster_sync"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits for all threads of the cluster, and makes their writes visible to each other.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.store(%value, 0, 10 + block_rank())
      cute.cluster_sync
      cute.if eq(block_rank(), 0) {
        cute.printf("{}\n", map_to_block(%value, 1)[0])
      }
      cute.cluster_arrive
      cute.cluster_wait
    }
    cute.func @main() {
      cute.launch @kernel() grid(2) block(1) cluster(2)
    }
  }];
  let output = [{ 11 }];
}

def : Op<"cluster_arrive", [Optional<"relaxed", Bool>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "The first half of `cluster_sync`. A relaxed arrival publishes no writes.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.store(%value, 0, 10 + block_rank())
      cute.cluster_sync
      cute.if eq(block_rank(), 0) {
        cute.printf("{}\n", map_to_block(%value, 1)[0])
      }
      cute.cluster_arrive
      cute.cluster_wait
    }
    cute.func @main() {
      cute.launch @kernel() grid(2) block(1) cluster(2)
    }
  }];
  let output = [{ 11 }];
}

def : Op<"cluster_wait"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "The second half of `cluster_sync`.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.store(%value, 0, 10 + block_rank())
      cute.cluster_sync
      cute.if eq(block_rank(), 0) {
        cute.printf("{}\n", map_to_block(%value, 1)[0])
      }
      cute.cluster_arrive
      cute.cluster_wait
    }
    cute.func @main() {
      cute.launch @kernel() grid(2) block(1) cluster(2)
    }
  }];
  let output = [{ 11 }];
}

def : Op<"map_to_block", [Operand<"input", AnyOf<[Pointer, Tensor]>>, Operand<"block", IntTuple>]> {
  let place = Kernel;
  let summary = "The same shared memory in the block of that rank in the cluster.";
  let precondition = [{ That block has started, and lives for as long as the result is used. }];
  let result = [{ A generic pointer or tensor, for loads, stores and atomics. }];
  let example = [{
    cute.kernel @kernel() {
      %value = cute.alloc_smem_array(i32, 1)
      cute.store(%value, 0, 10 + block_rank())
      cute.cluster_sync
      cute.if eq(block_rank(), 0) {
        cute.printf("{}\n", map_to_block(%value, 1)[0])
      }
      cute.cluster_arrive
      cute.cluster_wait
    }
    cute.func @main() {
      cute.launch @kernel() grid(2) block(1) cluster(2)
    }
  }];
  let output = [{ 11 }];
}

def : Op<"setmaxnreg_decrease", [Operand<"count", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Gives up each thread's registers above `count`, on a target ending in `a` or `f`.";
  let precondition = [{
    The count is a static multiple of 8 from 24 to 256, and the whole warpgroup runs it. The
    launch has `registers(n)`, or a static block and `min_blocks(n)`.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if lt(warp_idx(), 4) {
        cute.setmaxnreg_decrease(40)
      } else {
        cute.setmaxnreg_increase(216)
        cute.if eq(thread_idx(), 128) {
          cute.printf("more\n")
        }
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(256) registers(128)
    }
  }];
  let output = [{ more }];
}

def : Op<"setmaxnreg_increase", [Operand<"count", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until each thread can have `count` registers, on the same targets.";
  let description = [{
    They come from what the block's other warps have given up, so together the warps can have no
    more than they started with: 168 a thread in a block of 384 with `min_blocks(1)`.
  }];
  let precondition = [{
    The count is a static multiple of 8 from 24 to 256, and the whole warpgroup runs it. The
    launch has `registers(n)`, or a static block and `min_blocks(n)`.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if lt(warp_idx(), 4) {
        cute.setmaxnreg_decrease(40)
      } else {
        cute.setmaxnreg_increase(216)
        cute.if eq(thread_idx(), 128) {
          cute.printf("more\n")
        }
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(256) registers(128)
    }
  }];
  let output = [{ more }];
}
