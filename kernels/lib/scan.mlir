// Prefix sums of scalars, with any associative operation.
//
// `op` is a name that cute.reduce knows, such as add or max, or a function of an earlier and a
// later value. It need not be commutative. `neutral` is the number that it ignores.
cute.import "reduce.mlir"

// For a whole warp: the values of lanes 0 to this one, joined.
cute.func @warp_scan(%value, %op) {
  %result = cute.static_for %step = 0 to 5 carry(%own = %value) {
    %apart = cute.shl(1, %step)
    %joined = cute.call @join(%op, shuffle(%own, %apart, mode = up), %own)
    cute.yield where(ge(lane_idx(), %apart), %joined, %own)
  }
  cute.return %result
}

// For a block of whole warps along x, whose threads have consecutive fragments of a sequence.
// Returns this thread's inclusive prefixes, and the total. All follow `before`, if that is given,
// so a loop can carry the total from one tile to the next. `once` is as for `@block_reduce`.
cute.func @block_scan(%values, %op, %neutral, %before = none, %once = false) {
  cute.call @require_whole_warps()
  %nothing = cute.convert(%neutral, element_type(%values))
  %first = cute.convert(where(is_none(%before), %neutral, %before), element_type(%values))
  %prefixes = cute.make_fragment_like(%values)
  %own = cute.static_for %i = 0 to size(%values) carry(%so_far = %nothing) {
    cute.store(%prefixes, %i, @join(%op, %so_far, %values[%i]))
    cute.yield %prefixes[%i]
  }

  %totals = cute.alloc_smem_tensor(element_type(%values), 32)
  %warp = cute.let(thread_idx() / 32)
  %of_lanes = cute.call @warp_scan(%own, %op)
  cute.if eq(lane_idx(), 31) {
    cute.store(%totals, %warp, %of_lanes)
  }
  cute.sync_threads
  %of_warp = cute.if lt(lane_idx(), block_dim() / 32) {
    cute.yield %totals[lane_idx()]
  } else {
    cute.yield %nothing
  }
  cute.if not(%once) {
    cute.sync_threads
  }

  %of_warps = cute.call @join(%op, %first, @warp_scan(%of_warp, %op))
  %earlier_warps = cute.where(gt(%warp, 0), shuffle(%of_warps, max(%warp - 1, 0)), %first)
  %earlier_lanes = cute.where(gt(lane_idx(), 0), shuffle(%of_lanes, 1, mode = up), %nothing)
  %earlier = cute.call @join(%op, %earlier_warps, %earlier_lanes)
  cute.static_for %i = 0 to size(%values) {
    cute.store(%prefixes, %i, @join(%op, %earlier, %prefixes[%i]))
  }
  cute.return %prefixes, shuffle(%of_warps, 31)
}

cute.func private @join(%op, %earlier, %later) {
  %joined = cute.if eq(kind(%op), "string") {
    cute.yield reduce(@make_pair(%earlier, %later), %op)
  } else {
    cute.yield %op(%earlier, %later)
  }
  cute.return %joined
}
