// The arithmetic of attention's backward pass on Hopper, on operands that others have loaded.
//
// Each of two warpgroups holds 64 rows of a tile. They drift apart, so that one computes weights
// while the tensor cores work for the other.
cute.import "attention_dq.mlir"
cute.import "pipeline.mlir"

// For a consumer `warp`: sums the gradients of a tile's `work`, and stores them. `shared` has the
// `pass`, its `gradients`, the rings of the `held` pair, of the `first` and `second` streamed operands
// and of the `terms`, and the `adder` of @open_dq or `none`. The held stage is full in `phase`.
// `start` and the result have the stage `at` of the next step, and the `count` of all steps so far.
cute.func @sum_gradient_tile(%shared, %warp, %phase, %work, %start) {
  %pass = cute.let(%shared[pass])
  %plan = cute.let(%pass[plan])
  %held = cute.let(%shared[held])
  %type = cute.let(%held[first][atom][element])
  %row = cute.let(%work[row] + 16 * %warp)
  %summing = cute.make_tiled_mma(make_mma_atom(wgmma_rs, %type, n = %plan[width]))
  %sums = cute.make_struct(first = make_fragment_c(%summing, (64, %plan[width])),
                           second = make_fragment_c(%summing, (64, %plan[width])))
  cute.fill(%sums[first], 0)
  cute.fill(%sums[second], 0)
  %terms = cute.if %pass[by_keys] {
    cute.yield none
  } else {
    %origins = cute.if @has_terms(%plan, 2) {
      cute.yield @row_terms(%plan, %work, %row, 2)
    } else {
      cute.yield none
    }
    cute.yield make_struct(logs = @row_terms(%plan, %work, %row, 0),
                           deltas = @row_terms(%plan, %work, %row, 1), origins = %origins)
  }
  %my = cute.make_struct(warp = %warp, row = %row, work = %work, sums = %sums, terms = %terms,
                         summing = %summing,
                         scoring = make_tiled_mma(make_mma_atom(wgmma, %type, n = %plan[tile][1])))
  %stage = cute.make_struct(stage = 0, phase = %phase)
  cute.call @on_ring(@wait, %held[first], %stage)
  cute.call @on_ring(@wait, %held[second], %stage)
  %end = cute.if is_none(%shared[adder]) {
    %after, %past = cute.for %step = 0 to %work[steps] carry(%cursor = %start, %place = %work[start]) {
      cute.yield @step(%shared, %my, %cursor, %place, none), @next_place(%pass, %work, %place)
    } {no_unroll}
    cute.call @on_ring(@release, %held[second], %stage)
    cute.yield %after
  } else if gt(%work[steps], 0) {
    // The dq of a step comes a step later, when the other warpgroup has surely given its part.
    %after, %last = cute.for %step = 1 to %work[steps]
        carry(%cursor = @step(%shared, %my, %start, %work[start], none), %before = %work[start]) {
      %place = cute.call @next_place(%pass, %work, %before)
      cute.yield @step(%shared, %my, %cursor, %place, %before), %place
    } {no_unroll}
    cute.call @release(%held[second][pipe], %stage)
    cute.call @await_ds(%shared[adder], %after[count] - 1)
    %dq = cute.call @start_dq(%shared[adder], %held[first][stages][_, _, 0], @group_of(%warp, %after[at]),
                              %after[count] - 1)
    cute.wgmma_wait(0, %dq)
    cute.call @release(%held[first][pipe], %stage)
    cute.call @hand_on(%shared[adder], %warp, none, %dq,
                       @slot_of(%plan, %work[sequence], %last[head], %last[column]))
    cute.yield %after
  } else {
    cute.call @release(%held[second][pipe], %stage)
    cute.yield %start
  }
  cute.if or(is_none(%shared[adder]), eq(%work[steps], 0)) {
    cute.call @release(%held[first][pipe], %stage)
  }
  cute.call @store_gradients(%pass, %work, %row, %sums, %shared[gradients])
  cute.return %end
}

// The second term is 0. Without it, descriptors would be computed before the loops, and be spilled.
cute.func private @group_of(%warp, %at) {
  cute.return %warp / 4 + %at[stage] / 16
}

cute.func private @on_ring(%action, %ring, %at) {
  cute.if not(is_none(%ring)) {
    cute.call %action(%ring[pipe], %at)
  }
}

// Sums the columns at `place`, and the dq of the place `before`, unless that is `none`.
cute.func private @step(%shared, %my, %cursor, %place, %before) {
  %at = cute.let(%cursor[at])
  %group = cute.call @group_of(%my[warp], %at)
  %has_first = cute.not(is_none(%shared[gradients][first]))
  %has_second = cute.not(is_none(%shared[gradients][second]))
  %shape = cute.let((64, %shared[pass][plan][tile][1]))
  %weights = cute.make_fragment_a(%my[summing], %shape)
  %ds = cute.make_fragment_a(%my[summing], %shape)

  cute.call @wait(%shared[first][pipe], %at)
  %scores = cute.call @start_products(%my, %group, %shared[held][first], %shared[first], %at)
  cute.call @wait(%shared[second][pipe], %at)
  %dp = cute.if %has_first {
    cute.yield @start_products(%my, %group, %shared[held][second], %shared[second], %at)
  } else {
    cute.yield none
  }
  cute.call @on_ring(@wait, %shared[terms], %at)
  // Any later, this wait would draw the arithmetic below it, where it spills.
  cute.if not(is_none(%before)) {
    cute.call @await_ds(%shared[adder], %cursor[count] - 1)
  }
  cute.wgmma_wait(where(%has_first, 1, 0), %scores)
  %factors = cute.call @recompute_weights(%shared[pass], %my[work], %place, %my[row], %scores,
                                          @terms_of(%shared, %my, %at, 0), @terms_of(%shared, %my, %at, 2))
  cute.if %has_first {
    // ptxas would wait for dp first, and lose the overlap. It cannot move the wait above a branch on
    // the last weight. That is not negative, and this barrier is open anyway. Wide tiles would spill.
    cute.if and(lt(%shape[1], 128), lt(%scores[size(%scores) - 1], 0)) {
      cute.call @wait(%shared[first][pipe], %at)
    }
    cute.wgmma_wait(0, %dp, %scores)
    cute.if not(%has_second) {
      cute.call @release(%shared[second][pipe], %at)
    }
    cute.call @keep_weights(%factors * (%dp - @terms_of(%shared, %my, %at, 1)), %ds)
  } else {
    cute.call @release(%shared[first][pipe], %at)
  }
  cute.call @keep_weights(%scores, %weights)

  %dq = cute.if is_none(%before) {
    cute.yield none
  } else {
    cute.yield @start_dq(%shared[adder], %shared[held][first][stages][_, _, 0], %group, %cursor[count] - 1)
  }
  cute.if %has_second {
    cute.call @start_sums(%my, %weights, %shared[second], %at, %my[sums][second])
  }
  cute.if not(is_none(%dq)) {
    cute.wgmma_wait(1, %dq)
  }
  cute.if not(is_none(%shared[adder])) {
    cute.call @write_ds(%shared[adder], %ds, %my[warp], %cursor[count])
  }
  cute.if %has_first {
    cute.call @start_sums(%my, %ds, %shared[first], %at, %my[sums][first])
  }
  cute.if not(is_none(%dq)) {
    cute.call @hand_on(%shared[adder], %my[warp], %cursor[count], %dq,
                       @slot_of(%shared[pass][plan], %my[work][sequence], %before[head], %before[column]))
  } else if not(is_none(%shared[adder])) {
    cute.call @hand_on(%shared[adder], %my[warp], %cursor[count])
  }
  cute.if %has_second {
    cute.wgmma_wait(where(%has_first, 1, 0), %my[sums][second], %weights)
    cute.call @release(%shared[second][pipe], %at)
  }
  cute.if %has_first {
    cute.wgmma_wait(0, %my[sums][first], %ds)
    cute.call @release(%shared[first][pipe], %at)
  }
  cute.if not(is_none(%shared[terms])) {
    cute.sync_warp
    cute.call @release(%shared[terms][pipe], %at)
  }
  cute.return make_struct(at = @advance(%shared[first][pipe], %at), count = %cursor[count] + 1)
}

cute.func private @terms_of(%shared, %my, %at, %part) {
  %plan = cute.let(%shared[pass][plan])
  %terms = cute.if not(@has_terms(%plan, %part)) {
    cute.yield none
  } else if is_none(%my[terms]) {
    cute.yield @column_terms(%shared[terms][stages][_, 0, %at[stage]], %plan[tile][1], %part)
  } else {
    cute.yield where(eq(%part, 0), %my[terms][logs],
                     where(eq(%part, 1), %my[terms][deltas], %my[terms][origins]))
  }
  cute.return %terms
}

// Starts the dot products of a warpgroup's rows with a stage's columns.
cute.func private @start_products(%my, %group, %rows, %columns, %at) {
  %mma = cute.let(%my[scoring])
  %mine = cute.local_tile(%rows[stages][_, _, 0], (64, size<[1]>(%rows[stages])), (%group, 0))
  %products = cute.make_fragment_c(%mma, (64, %mma[tile][1]))
  cute.wgmma_fence
  cute.gemm(%mma, partition_a(%mma, %mine, 0), partition_b(%mma, %columns[stages][_, _, %at[stage]], 0),
            %products, accumulate = false)
  cute.wgmma_commit
  cute.return %products
}

// Starts to add a stage's columns, weighted by `weights`, to `sums`.
cute.func private @start_sums(%my, %weights, %columns, %at, %sums) {
  cute.wgmma_fence(%sums, %weights)
  cute.gemm(%my[summing], %weights,
            partition_b(%my[summing], permute(%columns[stages][_, _, %at[stage]], (1, 0)), 0), %sums)
  cute.wgmma_commit
}
