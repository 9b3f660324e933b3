// Joins the results of attention over parts of the keys: those of a block's warps in shared memory,
// and those of several blocks in a second kernel.
//
// `partials` is f32 (splits, rows, D), normalized within each part, and `logs` is their
// log-sum-exp in base 2, f32 (splits, rows). Rows count through S, H and B, S fastest. Beside a huge
// bias f32 would lose the sum, so there may be `tops` of the same shape, from which the logs count.
cute.import "integers.mlir"
cute.import "online_softmax.mlir"

// For a block of `warps` that have the same 16 rows: adds the `output`, `tops` and `sums` of all to
// those of the first. `room` is shared memory that nobody uses any more.
cute.func @join_warps(%room, %warps, %output, %tops, %sums) {
  %vectors = cute.let(size(%output) / 4)
  %parts = cute.make_tensor(recast(get_iterator(%room), f32), (4, 32, %vectors + 1, %warps - 1))
  cute.assert(le(32 * size(%parts), bit_width(%room) * size(%room)),
              "{} warps cannot join their rows in a tile of {}", %warps, get_shape(%room))
  %warp = cute.let(thread_idx() / 32)
  %state = cute.make_fragment((2, 2), f32)
  cute.if gt(%warp, 0) {
    cute.copy(%tops, %state[_, 0])
    cute.copy(%sums, %state[_, 1])
    cute.copy(coalesce(%state), %parts[_, lane_idx(), %vectors, %warp - 1])
    cute.static_for %i = 0 to %vectors {
      cute.copy(local_tile(coalesce(%output), 4, %i), %parts[_, lane_idx(), %i, %warp - 1])
    }
  }
  cute.sync_threads
  cute.if eq(%warp, 0) {
    cute.for %other = 0 to %warps - 1 {
      %theirs = cute.make_fragment(get_shape(%output), f32)
      cute.copy(%parts[_, lane_idx(), %vectors, %other], coalesce(%state))
      cute.static_for %i = 0 to %vectors {
        cute.copy(%parts[_, lane_idx(), %i, %other], local_tile(coalesce(%theirs), 4, %i))
      }
      %new = cute.max(%tops, %state[_, 0])
      %factors = cute.exp2(%tops - %new, fast = true)
      %weights = cute.exp2(%state[_, 0] - %new, fast = true)
      cute.copy(fma(%theirs, @along_rows(%weights, %output), %output * @along_rows(%factors, %output)),
                %output)
      cute.copy(fma(%state[_, 1], %weights, %sums * %factors), %sums)
      cute.copy(%new, %tops)
    } {no_unroll}
  }
}

// In host code, for an `o` of (S,D,H,B), and an `lse` of (B,H,S) or `none`. With the `starts` of
// packed sequences, rows outside those are left alone.
cute.func @launch_join(%partials, %logs, %o, %lse, %starts = none, %tops = none) {
  %splits = cute.call @narrow(size<[0]>(%logs))
  %sharers = cute.static_for %i = 0 to 4 carry(%lanes = 1) {
    cute.yield where(gt(%splits, 4 * %lanes), 2 * %lanes, %lanes)
  }
  cute.launch @join_kernel(%partials, %logs, %tops, %o, %lse, %starts, %sharers)
      grid(ceil_div(size(%o) / 4 * %sharers, 128)) block(128)
}

// Four columns of a row go to `sharers` lanes, a power of two. Each of those reads four parts at a
// time.
cute.kernel @join_kernel(%partials, %logs, %tops, %o, %lse, %starts, %sharers) {
  %splits = cute.call @narrow(size<[0]>(%logs))
  %across = cute.let(32 / %sharers)
  %item = cute.let((block_idx() * 4 + thread_idx() / 32) * %across + rem(lane_idx(), %across))
  %vectors = cute.let(size<[1]>(%o) / 4)
  %rows = cute.call @narrow(size<[1]>(%logs))
  %row = cute.min(%item / %vectors, %rows - 1)
  %vector = cute.rem(%item, %vectors)
  %at = cute.idx2crd(%row, (@narrow(size<[0]>(%o)), @narrow(size<[2]>(%o)), @narrow(size<[3]>(%o))))
  %values = cute.make_fragment(4, f32)
  cute.fill(%values, 0)
  cute.grid_wait
  cute.grid_release
  %is_inside = cute.and(lt(%item / %vectors, %rows), @is_in_a_sequence(%starts, %at[0]))
  %top, %sum = cute.for %first = lane_idx() / %across to where(%is_inside, %splits, 0) step 4 * %sharers
      carry(%old = convert(@lowest_top(), f32), %so_far = convert(0, f32)) {
    %parts = cute.make_fragment((4, 4), f32)
    %own = cute.make_fragment(4, f32)
    %above = cute.make_fragment(4, f32)
    cute.static_for %i = 0 to 4 {
      %split = cute.min(%first + %i * %sharers, %splits - 1)
      cute.store(%own, %i, where(lt(%first + %i * %sharers, %splits),
                                 where(is_none(%tops), %logs, %tops)[%split, %row], -inf))
      cute.if not(is_none(%tops)) {
        cute.store(%above, %i, %logs[%split, %row])
      }
      cute.copy(local_tile(%partials[%split, %row, _], 4, %vector), %parts[_, %i])
    }
    %new = cute.max(%old, reduce(%own, max))
    %factor = cute.exp2(%old - %new, fast = true)
    %powers = cute.if is_none(%tops) {
      cute.yield %own - %new
    } else {
      cute.yield %own - %new + %above
    }
    %weights = cute.exp2(%powers, fast = true)
    cute.copy(%values * %factor, %values)
    cute.static_for %i = 0 to 4 {
      cute.copy(fma(%parts[_, %i], %weights[%i], %values), %values)
    }
    cute.yield %new, fma(%so_far, %factor, reduce(%weights, add))
  } {no_unroll}
  %best, %total, %end = cute.while carry(%old = %top, %so_far = %sum, %distance = %across) {
    cute.yield lt(%distance, 32)
  } do {
    %new = cute.max(%old, shuffle(%old, %distance, mode = xor))
    %factor = cute.exp2(%old - %new, fast = true)
    %share = cute.let(%values * %factor)
    cute.copy(%share + shuffle(%share, %distance, mode = xor), %values)
    cute.yield %new, %so_far * %factor + shuffle(%so_far * %factor, %distance, mode = xor),
               2 * %distance
  }
  cute.if and(lt(lane_idx(), %across), %is_inside) {
    cute.copy(convert(%values * where(eq(%total, 0), 0, rcp(%total, fast = true)), element_type(%o)),
              local_tile(%o[%at[0], _, %at[1], %at[2]], 4, %vector))
    cute.if not(is_none(%lse)) {
      cute.if eq(%vector, 0) {
        cute.store(%lse, (%at[2], %at[1], %at[0]),
                   (%best + log2(%total, fast = true)) * 0.6931471805599453)
      }
    }
  }
}

cute.func private @is_in_a_sequence(%starts, %query) {
  %is_inside = cute.if is_none(%starts) {
    cute.yield true
  } else {
    cute.yield and(ge(%query, %starts[0]), lt(%query, %starts[size(%starts) - 1]))
  }
  cute.return %is_inside
}
