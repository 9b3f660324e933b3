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
// that may be shorter. The four lanes of a row trade pairs, so that each stores 16 bytes at once.
cute.func @store_row(%row, %values, %i, %is_inside) {
  %lane = cute.rem(lane_idx(), 4)
  %mine = cute.make_tensor(get_iterator(%values) + 2 * %i, ((2, 4, size(%values) / 16):(1, 4, 16)))
  cute.static_for %piece = 0 to size<[2]>(%mine) {
    %halves = cute.make_fragment(8, element_type(%row))
    cute.copy(convert(%mine[_, _, %piece], element_type(%row)), %halves)
    %pairs = cute.recast(%halves, ui32)
    cute.static_for %bit = 1 to 3 {
      %is_high = cute.ne(and(%lane, %bit), 0)
      cute.static_for %j = 0 to 2 {
        %low = cute.let(%j * (3 - %bit))
        %got = cute.shuffle(where(%is_high, %pairs[%low], %pairs[%low + %bit]), %bit, mode = xor)
        cute.store(%pairs, %low, where(%is_high, %got, %pairs[%low]))
        cute.store(%pairs, %low + %bit, where(%is_high, %pairs[%low + %bit], %got))
      }
    }
    %vector = cute.let(4 * %piece + %lane)
    cute.if and(%is_inside, lt(%vector, size(%row) / 8)) {
      cute.copy(%halves, local_tile(%row, 8, %vector))
    }
  }
}
