// A ring of stages in shared memory, filled by a producer's TMA loads and emptied by consumer
// warps.
//
// Each stage has two mbarriers: `full` completes when its bytes have arrived, and `empty` when all
// consumers are done with it. Each side keeps its own cursor into the ring.
//
//   producer                                   consumer
//   %full = @acquire(%pipe, %at, %bytes)       @wait(%pipe, %at)
//   cute.tma_load(..., %full)                  ... read stage %at[stage] ...
//   %next = @advance(%pipe, %at)               @release(%pipe, %at)

// All threads of the `blocks` blocks of the cluster call this, and then @publish_barriers. A stage
// is free when `warps` warps of each block have released it, as multicast needs.
cute.func @make_pipeline(%stages, %warps, %blocks = 1) {
  %full = cute.alloc_smem_array(i64, %stages)
  %empty = cute.alloc_smem_array(i64, %stages)
  cute.if eq(thread_idx(), 0) {
    cute.static_for %stage = 0 to %stages {
      cute.mbarrier_init(%full + %stage, 1)
      cute.mbarrier_init(%empty + %stage, %warps * %blocks)
    }
  }
  cute.return make_struct(full = %full, empty = %empty, stages = %stages, blocks = %blocks)
}

// Makes new mbarriers visible to TMA, and to all threads that will use them.
cute.func @publish_barriers(%blocks = 1) {
  cute.fence_mbarrier_init
  cute.if gt(%blocks, 1) {
    cute.cluster_arrive(relaxed = true)
    cute.cluster_wait
  } else {
    cute.sync_threads
  }
}

cute.func @first_stage() {
  cute.return make_struct(stage = 0, phase = 0)
}

cute.func @advance(%pipe, %at) {
  %wraps = cute.eq(%at[stage], %pipe[stages] - 1)
  cute.return make_struct(stage = where(%wraps, 0, %at[stage] + 1),
                          phase = where(%wraps, xor(%at[phase], 1), %at[phase]))
}

// For one thread: waits until the stage is free, and returns the barrier on which `bytes` are due.
cute.func @acquire(%pipe, %at, %bytes) {
  cute.mbarrier_wait(%pipe[empty] + %at[stage], xor(%at[phase], 1))
  %full = cute.let(%pipe[full] + %at[stage])
  cute.mbarrier_arrive(%full, %bytes)
  cute.return %full
}

// The producer's last act in a cluster: its block must live until the others have released it.
cute.func @drain(%pipe, %start) {
  cute.if gt(%pipe[blocks], 1) {
    %end = cute.for %i = 0 to %pipe[stages] carry(%at = %start) {
      cute.mbarrier_wait(%pipe[empty] + %at[stage], xor(%at[phase], 1))
      cute.yield @advance(%pipe, %at)
    }
  }
}

cute.func @wait(%pipe, %at) {
  cute.mbarrier_wait(%pipe[full] + %at[stage], %at[phase])
}

// For a whole warp, whose reads of the stage are complete. One lane tells each block.
cute.func @release(%pipe, %at) {
  %lane = cute.lane_idx
  cute.if lt(%lane, %pipe[blocks]) {
    cute.mbarrier_arrive(%pipe[empty] + %at[stage],
                         block = where(gt(%pipe[blocks], 1), %lane, none))
  }
}
