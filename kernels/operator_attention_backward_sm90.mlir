// The backward pass of the attention operator on Hopper. The operator checks the operands, and
// docs/attention.md describes them. D is static.
//
// It runs the passes of lib/attention_gradients.mlir on a persistent grid. One thread draws the
// tiles from a counter, and three feed the operands by TMA to the two warpgroups of
// lib/attention_gradients_wgmma.mlir.
//
// If it is `fused`, the pass by keys also adds up dq, as lib/attention_dq.mlir does, and is the only
// one. That saves two products of seven, but the order of those additions varies.
cute.import "lib/attention_gradients_wgmma.mlir"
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
  cute.call @visit_tiles(%shared, @sum_gradient_tile, %warp,
                         make_struct(at = @first_stage(), count = 0), false)
  cute.if not(is_none(%shared[adder])) {
    cute.call @close_tile_store()
  }
}
