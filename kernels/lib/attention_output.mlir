// The results of attention, from the accumulators of a warp's 16 rows.
cute.import "online_softmax.mlir"

// For a whole warp, from what @weigh_scores keeps: the factor that normalizes each row, and its
// log-sum-exp in base 2. A row without keys gets 0 and -inf.
cute.func @finish_rows(%tops, %sums) {
  %totals = cute.warp_reduce(%sums, add, 4)
  cute.return where(eq(%totals, 0), 0, rcp(%totals, fast = true)),
              %tops + log2(%totals, fast = true)
}

// Writes this thread's row `i` of those logarithms to `lse`, in base e, unless that is `none`.
cute.func @store_lse(%lse, %coordinate, %logs, %i, %is_inside) {
  cute.if not(is_none(%lse)) {
    cute.if and(%is_inside, eq(rem(lane_idx(), 4), 0)) {
      cute.store(%lse, %coordinate, %logs[%i] * 0.6931471805599453)
    }
  }
}

// For a whole warp: writes this thread's row `i` of `values` to `row`, a vector of 16-bit floats
// that may be shorter. Neighbouring lanes trade pairs, so that each store fills whole sectors.
cute.func @store_row(%row, %values, %i, %is_inside) {
  %is_odd = cute.eq(rem(lane_idx(), 2), 1)
  %first = cute.let(rem(lane_idx(), 2) * 2 + rem(lane_idx(), 4) / 2)
  %mine = cute.make_tensor(get_iterator(%values) + 2 * %i, ((2, 2, size(%values) / 8):(1, 4, 8)))
  cute.static_for %piece = 0 to ceil_div(size(%row), 16) {
    %halves = cute.make_fragment(4, element_type(%row))
    cute.copy(convert(%mine[_, _, %piece], element_type(%row)), %halves)
    %pairs = cute.recast(%halves, ui32)
    %got = cute.shuffle(where(%is_odd, %pairs[0], %pairs[1]), 1, mode = xor)
    cute.store(%pairs, 0, where(%is_odd, %got, %pairs[0]))
    cute.store(%pairs, 1, where(%is_odd, %pairs[1], %got))
    cute.copy(%halves, make_tensor(get_iterator(%row) + 4 * %first + 16 * %piece, 4))
        if and(%is_inside, or(le(16 * %piece + 16, size(%row)), not(%is_odd)))
  }
}
