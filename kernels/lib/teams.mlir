// Reductions of scalars and fragments over a team: some lanes, some warps, or a cluster's blocks.
//
// `op` is a name that cute.warp_reduce knows, such as add or max, or a function of two values that
// is associative and commutative. A function gets fragments whole, so it can join a maximum with
// its index. `neutral` is what `op` ignores: a value, or one number for all its elements. Every
// thread gets the result, and the order of the operations is always the same.
cute.import "integers.mlir"
cute.import "remote_stores.mlir"

// Over each group of `width` lanes, a power of two that need not be static.
cute.func @lane_reduce(%value, %op, %width = 32) {
  // A named operation may be one instruction for all steps.
  %at_once = cute.and(eq(kind(%op), "string"), is_static(%width))
  %first = cute.if %at_once {
    cute.yield warp_reduce(%value, %op, width = %width)
  } else {
    cute.yield %value
  }
  %result = cute.static_for %step = 0 to where(%at_once, 0, 5) carry(%own = %first) {
    %apart = cute.shl(1, %step)
    %joined = cute.if ge(%apart, %width) {
      cute.yield %own
    } else if eq(kind(%op), "string") {
      cute.yield warp_reduce(%own, %op, width = 2, stride = %apart)
    } else {
      cute.yield %op(%own, shuffle(%own, %apart, mode = xor))
    }
    cute.yield %joined
  }
  cute.return %result
}

// For all threads, before they reduce values like `like`. A team has `threads` along x: a power of
// two up to 32, or whole warps. A block may have several teams along y. With `blocks` above 1, a
// team is instead that many whole blocks, which are a cluster.
cute.func @open_team(%like, %threads, %blocks = 1) {
  %words = cute.call @as_fragment(%like)
  %type = cute.element_type(%words)
  %barriers = cute.alloc_smem_array(i64, 2)
  cute.if gt(%blocks, 1) {
    cute.if eq(thread_idx(), 0) {
      cute.mbarrier_init(%barriers, 1)
      cute.mbarrier_init(%barriers + 1, 1)
      cute.fence_mbarrier_init
    }
    cute.cluster_arrive(relaxed = true)
  }
  cute.return make_struct(threads = %threads, blocks = %blocks, barriers = %barriers,
                          of_warps = alloc_smem_tensor(%type, (size(%words), 32, 2)),
                          of_blocks = alloc_smem_tensor(%type, (size(%words), 16, 2)))
}

// For all threads of the block, or of the cluster. `round` counts the team's reductions from 0.
// They take turns with two buffers, so each needs only one barrier.
cute.func @reduce_in_team(%team, %value, %op, %neutral, %round = 0) {
  %turn = cute.rem(%round, 2)
  %of_warp = cute.call @lane_reduce(%value, %op, min(%team[threads], 32))
  %of_block = cute.if or(gt(%team[threads], 32), gt(%team[blocks], 1)) {
    %warps = cute.ceil_div(%team[threads], 32)
    %slots = cute.domain_offset(%team[of_warps][_, _, %turn], (0, thread_idx(1) * %warps))
    cute.copy(@as_fragment(%of_warp), %slots[_, thread_idx() / 32]) if eq(lane_idx(), 0)
    cute.sync_threads
    cute.yield @reduce_slots(%slots, %warps, %value, %op, %neutral)
  } else {
    cute.yield %of_warp
  }
  %result = cute.if gt(%team[blocks], 1) {
    %slots = cute.let(%team[of_blocks][_, _, %turn])
    %barrier = cute.let(%team[barriers] + %turn)
    cute.if eq(%round, 0) {
      cute.cluster_wait
    }
    cute.if eq(thread_idx(), 0) {
      cute.mbarrier_arrive(%barrier, %team[blocks] * size<[0]>(%slots) * bit_width(%slots) / 8)
    }
    cute.if lt(thread_idx(), %team[blocks]) {
      cute.call @send(@as_fragment(%of_block), %slots[_, block_rank()], %barrier, thread_idx())
    }
    cute.mbarrier_wait(%barrier, rem(%round / 2, 2), cluster)
    cute.yield @reduce_slots(%slots, %team[blocks], %value, %op, %neutral)
  } else {
    cute.yield %of_block
  }
  cute.return %result
}

// One reduction over all blocks of a cluster, each of whole warps along x. Before sm_90 that is
// the one block. In a loop, use `@open_team` outside it.
cute.func @cluster_reduce(%value, %op, %neutral) {
  cute.call @require_whole_warps()
  %blocks = cute.if ge(target_sm(), 90) {
    cute.yield cluster_dim(0) * cluster_dim(1) * cluster_dim(2)
  } else {
    cute.yield 1
  }
  cute.return @reduce_in_team(@open_team(%value, block_dim(), %blocks), %value, %op, %neutral)
}

// In a kernel. The simulator checks it, and a GPU under `--check`.
cute.func @require_whole_warps() {
  cute.assert(and(eq(rem(block_dim(), 32), 0), eq(block_dim(1) * block_dim(2), 1)),
              "the block must be whole warps along x, but is ({},{},{})", block_dim(),
              block_dim(1), block_dim(2))
}

// For a whole warp: reduces the first `count` columns of `slots`, which hold values like `like`.
cute.func @reduce_slots(%slots, %count, %like, %op, %neutral) {
  %width = cute.if is_static(%count) {
    cute.yield shl(1, @ceil_log2(%count))
  } else {
    cute.yield size<[1]>(%slots)
  }
  %slot = cute.rem(lane_idx(), %width)
  %values = cute.make_fragment_like(where(eq(kind(%like), tensor), %like, @as_fragment(%like)))
  cute.if eq(kind(%neutral), tensor) {
    cute.copy(%neutral, %values)
  } else {
    cute.fill(%values, convert(%neutral, element_type(%values)))
  }
  cute.copy(%slots[_, %slot], %values) if lt(%slot, %count)
  cute.return @lane_reduce(where(eq(kind(%like), tensor), %values, %values[0]), %op, %width)
}

// A fragment of two scalars, to be reduced together.
cute.func @make_pair(%first, %second) {
  %both = cute.broadcast(%first, 2)
  cute.store(%both, 1, %second)
  cute.return %both
}

// A scalar, or a copy of a fragment, as a fragment of one mode.
cute.func @as_fragment(%value) {
  %fragment = cute.if eq(kind(%value), tensor) {
    %flat = cute.make_fragment(size(%value), element_type(%value))
    cute.copy(%value, %flat)
    cute.yield %flat
  } else {
    cute.yield broadcast(%value, 1)
  }
  cute.return %fragment
}

// Any whole number of words, by @send_words.
cute.func private @send(%values, %to, %barrier, %rank) {
  cute.assert(eq(rem(size(%values) * bit_width(%values), 32), 0),
              "a cluster reduces whole words of 32 bits, not {} of {}", size(%values),
              element_type(%values))
  %words = cute.recast(get_iterator(%values), i32)
  cute.static_for %i = 0 to size(%values) * bit_width(%values) / 32 {
    cute.call @send_words(make_tensor(%words + %i, 1), recast(get_iterator(%to), i32) + %i, %barrier,
                          %rank)
  }
}
