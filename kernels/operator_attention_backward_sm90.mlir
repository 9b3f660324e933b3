// The backward pass of the attention operator on Hopper. The operator checks the operands, and
// docs/attention.md describes them. D is static.
//
// It runs the passes of lib/attention_gradients.mlir on a persistent grid. One thread draws the
// tiles from a counter, and three feed the operands by TMA. Each of two warpgroups holds 64
// rows. They drift apart, so that one computes weights while the tensor cores work for the other.
//
// If it is `fused`, the pass by keys also adds up dq, as lib/attention_dq.mlir does, and is the only
// one. That saves two products of seven, but the order of those additions varies.
cute.import "lib/attention_dq.mlir"
cute.import "lib/tma_ring.mlir"

// `options` is as @attention_options makes it, and `score` is `none` or @plain_hook. `tile` is
// (128, columns). `workspace` has what @plan_gradients needs, three i32 `counters`, and if
// `fused` the `sums` of @plan_dq. No operand is empty.
cute.func @attention_backward(%q, %k, %v, %o, %options, %lse, %do, %dq, %dk, %dv, %workspace,
                              %score = none, %tile = (128, 64), %stages = 2, %fused = false) {
  cute.assert(eq(%tile[0], 128), "two warpgroups hold 128 rows, not {}", %tile[0])
  cute.assert(gt(min(size(%q), size(%k)), 0), "this kernel needs a query and a key")
  %operands = cute.call @gradient_operands(%q, %k, %v, %o, %do, %dq, %dk, %dv)
  %plan = cute.call @plan_gradients(%operands, %options, %score, %tile, %workspace)
  %adder = cute.if %fused {
    cute.yield @plan_dq(%plan, element_type(%q), %workspace[sums])
  } else {
    cute.yield make_struct(sums = none, columns = %plan[width])
  }
  cute.call @launch_terms(%plan, %operands, %lse, %adder[sums], %workspace[counters])
  %design = cute.make_struct(stages = %stages, fused = %fused, adder = %adder,
                             counters = %workspace[counters])
  cute.call @launch_passes(@launch_pass, %design, %plan, %operands, %workspace, not(%fused))
  cute.if %fused {
    cute.call @launch_dq_rounding(%plan, %adder, %operands[dq])
  }
}

cute.func private @launch_pass(%design, %pass, %held, %streamed, %gradients) {
  %plan = cute.let(%pass[plan])
  %columns = cute.let(%plan[tile][1])
  %has_first = cute.not(is_none(%gradients[first]))
  // A pass that holds only one operand has room for another stage.
  %stages = cute.let(%design[stages] + where(%has_first, 0, 1))
  %terms = cute.let((size<[0]>(%plan[terms]), 1))
  cute.launch @gradient_kernel(
      %design, %pass, %gradients,
      @make_load(%plan, %held[first], 128, 1, %design[adder][columns]),
      where(%has_first, @make_load(%plan, %held[second], 128, 1, %plan[width]), none),
      @make_load(%plan, %streamed[first], %columns, %stages, %plan[width]),
      @make_load(%plan, %streamed[second], %columns, %stages, %plan[width]),
      where(%pass[by_keys],
            make_struct(atom = make_tma_atom(%plan[terms], %terms), box = %terms, blocks = 1,
                        layout = (append(%terms, %stages):(1, 0, ceil_div(%terms[0], 32) * 32))), none))
      grid(min(%pass[count], sm_count())) block(384) min_blocks(1)
}

// As @make_ring_load, with lines so short that wgmma can take any `part` of the columns.
cute.func private @make_load(%plan, %t, %rows, %stages, %part) {
  %bits = cute.where(eq(rem(%part, 64), 0), 3, where(eq(rem(%part, 32), 0), 2, 1))
  %line = cute.shl(8, %bits)
  %layout = cute.make_composed_layout(
      make_swizzle(%bits, 3, 3), 0,
      ((%rows, (%line, %plan[width] / %line), %stages):(%line, (1, %line * %rows), %rows * %plan[width])))
  %view = cute.call @sequence_view(%plan[problem], %t)
  cute.return make_struct(atom = make_tma_atom(%view, %layout, (%rows, %line)),
                          layout = %layout, box = (%rows, %line), blocks = 1)
}

cute.kernel @gradient_kernel(%design, %pass, %gradients, %held_first, %held_second, %first, %second,
                             %terms) {
  %rows = cute.make_struct(first = @allocate(%held_first), second = @allocate(%held_second))
  %columns = cute.make_struct(first = @allocate(%first), second = @allocate(%second))
  %adder = cute.if %design[fused] {
    cute.yield @open_dq(%design[adder])
  } else {
    cute.yield none
  }
  // What is small comes last, so that no room is lost to alignment.
  %slots = cute.call @allocate(%terms)
  %shared = cute.make_struct(
      pass = %pass, gradients = %gradients, counters = %design[counters],
      held = make_struct(first = @open_ring(%held_first, %rows[first]),
                         second = @open_ring(%held_second, %rows[second])),
      first = @open_ring(%first, %columns[first]), second = @open_ring(%second, %columns[second]),
      terms = @open_ring(%terms, %slots), adder = %adder,
      announced = alloc_smem_tensor(i32, 3), queue = @make_pipeline(1, 3 + 256))
  %warp = cute.warp_idx
  cute.call @publish_barriers()
  cute.grid_wait
  cute.grid_release
  cute.call @run_roles(@produce, @consume, %shared, %warp, 2,
                       producer_registers = where(%design[fused], 24, 40))
}

cute.func private @allocate(%load) {
  %stages = cute.if is_none(%load) {
    cute.yield none
  } else {
    cute.yield alloc_smem_tensor(%load[atom][element], %load[layout], align = 128)
  }
  cute.return %stages
}

cute.func private @open_ring(%load, %stages) {
  %ring = cute.if is_none(%load) {
    cute.yield none
  } else {
    cute.yield @make_ring(%load, %stages, 8)
  }
  cute.return %ring
}

// For one thread: announces this block's tiles one by one, and then a row of -1. Each is drawn as
// late as can be, when all loads of the one before have started.
cute.func private @draw_tiles(%shared) {
  %pass = cute.let(%shared[pass])
  %last, %past = cute.while carry(%phase = 0, %index = @narrow(block_idx())) {
    cute.yield lt(%index, %pass[count])
  } do {
    cute.call @announce(%shared, @tile_of_pass(%pass, %index))
    cute.mbarrier_wait(%shared[queue][empty], %phase)
    cute.yield xor(%phase, 1), @narrow(atomic(%shared[counters], %pass[number], 1)) + @narrow(grid_dim())
  }
  cute.call @announce(%shared, (0, 0, -1))
}

cute.func private @announce(%shared, %tile) {
  cute.static_for %i = 0 to 3 {
    cute.store(%shared[announced], %i, convert(%tile[%i], i32))
  }
  cute.mbarrier_arrive(%shared[queue][full])
}

cute.func private @await_announcement(%shared, %phase) {
  cute.mbarrier_wait(%shared[queue][full], %phase)
  %tile = cute.let(%shared[announced])
  cute.return (@narrow(%tile[0]), @narrow(%tile[1]), @narrow(%tile[2]))
}

// Calls `visit` for each tile of this block, with its phase, its work and what it returned before.
// A producer holds back the next tile until its visit is over.
cute.func private @visit_tiles(%shared, %visit, %context, %state, %is_producer = true) {
  %last, %past, %end = cute.while carry(
      %phase = 0, %tile = @await_announcement(%shared, 0), %before = %state) {
    cute.yield ge(%tile[2], 0)
  } do {
    // After a shuffle, ptxas knows that what depends on the tile is uniform.
    %which = cute.if %is_producer {
      cute.yield %tile
    } else {
      cute.mbarrier_arrive(%shared[queue][empty])
      cute.yield shuffle(%tile, 0)
    }
    %after = cute.call %visit(%shared, %context, %phase, @work_of(%shared[pass], %which), %before)
    cute.if %is_producer {
      cute.mbarrier_arrive(%shared[queue][empty])
    }
    cute.yield xor(%phase, 1), @await_announcement(%shared, xor(%phase, 1)), %after
  }
}

cute.func private @produce(%shared, %warp) {
  cute.if elect() {
    cute.if eq(%warp, 0) {
      cute.call @visit_tiles(%shared, @load_columns,
                             make_struct(ring = %shared[first], terms = %shared[terms]), @first_stage())
    } else if eq(%warp, 1) {
      cute.call @visit_tiles(%shared, @load_columns, make_struct(ring = %shared[second], terms = none),
                             @first_stage())
    } else if eq(%warp, 2) {
      cute.call @visit_tiles(%shared, @load_rows, %shared[held], @first_stage())
    } else {
      cute.call @draw_tiles(%shared)
    }
  }
}

cute.func private @load_rows(%shared, %held, %phase, %work, %at) {
  %origin = cute.call @sequence_origin(%shared[pass][plan][problem], %work[held][start],
                                       %work[held][length], %work[row], %work[head], %work[sequence][batch])
  cute.if not(is_none(%held[second])) {
    %same = cute.call @load_stage(%held[second], %at, %origin)
  }
  cute.return @load_stage(%held[first], %at, %origin)
}

cute.func private @load_columns(%shared, %rings, %phase, %work, %start) {
  %plan = cute.let(%shared[pass][plan])
  %end, %past = cute.for %step = 0 to %work[steps] carry(%at = %start, %place = %work[start]) {
    cute.if not(is_none(%rings[terms])) {
      %same = cute.call @load_stage(%rings[terms], %at,
                                    (0, @slot_of(%plan, %work[sequence], %place[head], %place[column])))
    }
    %origin = cute.call @sequence_origin(%plan[problem], %work[streamed][start],
                                         %work[streamed][length], %place[column], %place[head],
                                         %work[sequence][batch])
    cute.yield @load_stage(%rings[ring], %at, %origin), @next_place(%shared[pass], %work, %place)
  } {no_unroll}
  cute.return %end
}

cute.func private @consume(%shared, %warp) {
  // `count` numbers the steps of all tiles.
  cute.call @visit_tiles(%shared, @sum_tile, %warp, make_struct(at = @first_stage(), count = 0), false)
  cute.if not(is_none(%shared[adder])) {
    cute.call @close_tile_store()
  }
}

cute.func private @sum_tile(%shared, %warp, %phase, %work, %start) {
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
