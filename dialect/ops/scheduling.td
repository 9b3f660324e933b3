// Which blocks run when: kernels that overlap, and blocks that take over the work of others.
include "base.td"

def : Op<"grid_wait"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until the stream's earlier kernels have finished, and their writes are visible.";
  let description = [{
    From sm_90, a kernel that holds this op may start before the kernel ahead of it has finished,
    which hides the time of its launch and its set-up. A launch with `early(false)` forbids that.
    On earlier targets the op does nothing.
  }];
  let precondition = [{
    Some thread always runs it. Until a thread has, or has met one that has at a barrier, it touches
    no global memory that the earlier kernels write, and writes none that they read.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%n) {
      cute.grid_wait
      cute.grid_release
      cute.printf("{}\n", %n)
    }
    cute.func @main() {
      cute.launch @kernel(1) grid(1) block(1)
    }
  }];
  let output = [{ 1 }];
}

def : Op<"grid_release"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Lets a following kernel that has a `grid_wait` start, once all blocks have run this or ended.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%n) {
      cute.grid_wait
      cute.grid_release
      cute.printf("{}\n", %n)
    }
    cute.func @main() {
      cute.launch @kernel(1) grid(1) block(1)
    }
  }];
  let output = [{ 1 }];
}

def : Op<"try_cancel", [Operand<"answer", Pointer>, Operand<"barrier", Pointer>,
                        Optional<"multicast", Bool>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Asks to cancel a cluster of this grid that has not started, from sm_100.";
  let description = [{
    This is cluster launch control. The barrier counts the 16 bytes of the answer. The caller then
    does the cancelled cluster's work. With `multicast`, on a target that ends in `a` or `f`, each
    block of the cluster gets the answer and the count, at the same addresses.
  }];
  let precondition = [{
    `answer` is aligned to 16 bytes, in shared memory. The block has seen no request fail.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if target_supports("sm_100") {
        %answer = cute.alloc_smem(16)
        %barrier = cute.alloc_smem_array(i64, 1)
        cute.mbarrier_init(%barrier, 1)
        cute.fence_mbarrier_init
        cute.mbarrier_arrive(%barrier, 16)
        cute.try_cancel(%answer, %barrier)
        cute.mbarrier_wait(%barrier, 0)
        cute.assert(eq(cancelled_block(%answer), -1), "the only block has started")
      }
      cute.printf("nothing to take\n")
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ nothing to take }];
}

def : Op<"cancelled_block", [Operand<"answer", Pointer>, Optional<"axis", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Reads the answer to a `try_cancel`.";
  let precondition = [{ The answer has arrived. }];
  let result = [{ An i32: `block_idx(axis)` of the cancelled cluster's first block, or -1 if there was none. }];
  let example = [{
    cute.kernel @kernel() {
      cute.if target_supports("sm_100") {
        %answer = cute.alloc_smem(16)
        %barrier = cute.alloc_smem_array(i64, 1)
        cute.mbarrier_init(%barrier, 1)
        cute.fence_mbarrier_init
        cute.mbarrier_arrive(%barrier, 16)
        cute.try_cancel(%answer, %barrier)
        cute.mbarrier_wait(%barrier, 0)
        cute.assert(eq(cancelled_block(%answer), -1), "the only block has started")
      }
      cute.printf("nothing to take\n")
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ nothing to take }];
}
