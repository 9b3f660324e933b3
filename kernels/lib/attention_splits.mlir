// Joins the results of attention over parts of the keys.
//
// `partials` is f32 (splits, rows, D), normalized within each part, and `logs` is their
// log-sum-exp in base 2, f32 (splits, rows). Rows count through S, H and B, S fastest.
cute.import "integers.mlir"
cute.import "online_softmax.mlir"

// In host code, for an `o` of (S,D,H,B), and an `lse` of (B,H,S) or `none`.
cute.func @launch_join(%partials, %logs, %o, %lse) {
  cute.launch @join_kernel(%partials, %logs, %o, %lse)
      grid(size<[1]>(%logs), ceil_div(size<[1]>(%o), 32)) block(128)
}

// A warp takes 8 columns of a row. Each pair of its lanes takes every 16th part.
cute.kernel @join_kernel(%partials, %logs, %o, %lse) {
  %row = cute.call @narrow(block_idx(0))
  %at = cute.idx2crd(%row, (@narrow(size<[0]>(%o)), @narrow(size<[2]>(%o)), @narrow(size<[3]>(%o))))
  %vector = cute.let(@narrow(block_idx(1)) * 8 + thread_idx() / 32 * 2 + rem(lane_idx(), 2))
  %values = cute.make_fragment(4, f32)
  %part = cute.make_fragment(4, f32)
  cute.fill(%values, 0)
  cute.grid_wait
  cute.grid_release
  cute.if lt(%vector, size<[1]>(%o) / 4) {
    %top, %sum = cute.for %split = lane_idx() / 2 to @narrow(size<[0]>(%logs)) step 16
        carry(%old = convert(@lowest_top(), f32), %so_far = convert(0, f32)) {
      %log = cute.let(%logs[%split, %row])
      cute.copy(local_tile(%partials[%split, %row, _], 4, %vector), %part)
      %new = cute.max(%old, %log)
      %factor = cute.exp2(%old - %new, fast = true)
      %weight = cute.exp2(%log - %new, fast = true)
      cute.copy(fma(%part, %weight, %values * %factor), %values)
      cute.yield %new, fma(%so_far, %factor, %weight)
    } {unroll = 4}
    %best = cute.warp_reduce(%top, max, 16, 2)
    %share = cute.exp2(%top - %best, fast = true)
    %total = cute.warp_reduce(%sum * %share, add, 16, 2)
    %result = cute.let(warp_reduce(%values * %share, add, 16, 2) *
                       where(eq(%total, 0), 0, rcp(%total, fast = true)))
    cute.if lt(lane_idx(), 2) {
      cute.copy(convert(%result, element_type(%o)),
                local_tile(%o[%at[0], _, %at[1], %at[2]], 4, %vector))
    }
    cute.if not(is_none(%lse)) {
      cute.if eq(thread_idx() + block_idx(1), 0) {
        cute.store(%lse, (%at[2], %at[1], %at[0]),
                   (%best + log2(%total, fast = true)) * 0.6931471805599453)
      }
    }
  }
}
