// The forward pass of attention on Hopper.
//
// The grid is persistent: each block walks over tiles of queries, and for each over blocks of keys.
// One thread finds the tiles, and three warps feed q, k and v by TMA, through a ring of stages each.
// Each further warpgroup has 64 queries. In one step it starts the scores q k^T of a block and the
// product p v of the block before, which may belong to the tile before, and then computes the
// softmax. The warpgroups take turns to start, so that the tensor cores never rest.
cute.import "attention_output.mlir"
cute.import "attention_pages.mlir"
cute.import "attention_scores.mlir"
cute.import "attention_tiles.mlir"
cute.import "epilogue.mlir"
cute.import "tma_ring.mlir"

// In host code, for operands of (S,D,H,B) with some queries, and an `lse` of (B,H,S) or `none`.
// `width` is D, rounded up to a static multiple of 32. `design` has the `tile` of (queries, keys),
// the `stages` of k and of v, the blocks of a `cluster`, which share their loads if their tiles
// have the same keys, and the `slack` of @weigh_scores. `workspace` is that of @list_blocks.
cute.func @launch_wgmma_attention(%problem, %q, %k, %v, %o, %lse, %width, %design,
                                  %workspace = none) {
  %tile = cute.let(%design[tile])
  %groups = cute.let(%tile[0] / 64)
  %cluster = cute.let(%design[cluster])
  // Queries stay in registers, if those have room beside the output, the scores and the weights.
  %holds_queries = cute.le(3 * (%width + %tile[1]) / 4, where(eq(%groups, 2), 204, 132))
  %plan = cute.make_struct(
      problem = %problem, walk = @plan_tiles(%problem, %tile, %cluster, %workspace), tile = %tile,
      width = %width, groups = %groups, cluster = %cluster, slack = %design[slack],
      scale = @score_unit(%problem) * 1.4426950408889634, holds_queries = %holds_queries,
      lanes = where(%problem[paged], %tile[1] / 8, 1),
      qk = make_tiled_mma(make_mma_atom(where(%holds_queries, wgmma_rs, wgmma), element_type(%q),
                                        n = %tile[1])),
      pv = make_tiled_mma(make_mma_atom(wgmma_rs, element_type(%q), n = %width)))
  // The output leaves by TMA, if shared memory has room for its buffers.
  %bytes = cute.let(2 * %width * (%tile[0] + 2 * %design[stages] * %tile[1]))
  %store = cute.if le(%bytes + %groups * where(eq(rem(%width, 64), 0), 16384, 8192) + 1024,
                      target_smem()) {
    cute.yield @make_tile_store(@sequence_view(%problem, %o), %width, 4 * %groups)
  } else {
    cute.yield none
  }
  cute.launch @attention_kernel(%plan, @make_ring_load(@sequence_view(%problem, %q), 64, %width, %groups),
                                @make_key_load(%plan, %k, %design[stages]),
                                @make_key_load(%plan, %v, %design[stages]), %store, %o, %lse)
      grid(%plan[walk][blocks]) block(128 + 128 * %groups)
      cluster(where(gt(%cluster, 1), %cluster, none)) min_blocks(1)
}

cute.func private @make_key_load(%plan, %t, %stages) {
  %load = cute.if %plan[problem][paged] {
    cute.yield @make_page_load(%t, %plan[tile][1], %plan[width], %stages)
  } else {
    cute.yield @make_ring_load(@sequence_view(%plan[problem], %t), %plan[tile][1], %plan[width],
                               %stages, %plan[cluster])
  }
  cute.return %load
}

cute.kernel @attention_kernel(%plan, %q_load, %k_load, %v_load, %o_store, %o, %lse) {
  %sq = cute.alloc_smem_tensor(%q_load[atom][element], %q_load[layout])
  %sk = cute.alloc_smem_tensor(%k_load[atom][element], %k_load[layout])
  %sv = cute.alloc_smem_tensor(%v_load[atom][element], %v_load[layout])
  %store = cute.if is_none(%o_store) {
    cute.yield none
  } else {
    cute.yield @open_tile_store(%o_store)
  }
  // Each warpgroup has a stage of queries to itself.
  %q = cute.call @make_ring(%q_load, %sq, 4)
  %k = cute.call @make_ring(%k_load, %sk, 4 * %plan[groups])
  %v = cute.call @make_ring(%v_load, %sv, 4 * %plan[groups])
  %tiles = cute.call @make_tile_queue(%plan[problem], 1 + 2 * %plan[lanes] + 4 * %plan[groups])
  %warp = cute.warp_idx
  cute.call @publish_barriers(%plan[cluster])
  cute.grid_wait
  cute.grid_release

  %shared = cute.make_struct(plan = %plan, q = %q, k = %k, v = %v, tiles = %tiles, store = %store,
                             o = %o, lse = %lse, k_load = %k_load, v_load = %v_load)
  // Finding tiles barely fits in 24 registers, so only wide scores beside queries take the rest.
  %is_tight = cute.and(%plan[holds_queries], gt(%plan[tile][1], 64))
  %registers = cute.where(eq(%plan[groups], 2), where(%is_tight, 24, 40), 32)
  cute.call @run_roles(@produce, @consume, %shared, %warp, %plan[groups], %registers)
}

cute.func private @produce(%shared, %warp) {
  %is_active = cute.if eq(%shared[plan][lanes], 1) {
    cute.yield elect()
  } else {
    cute.yield lt(lane_idx(), where(or(eq(%warp, 1), eq(%warp, 2)), %shared[plan][lanes], 1))
  }
  cute.if %is_active {
    cute.if eq(%warp, 0) {
      cute.call @load_tiles(%shared, none, %shared[q], @load_queries)
    } else if eq(%warp, 1) {
      cute.call @load_tiles(%shared, %shared[k_load], %shared[k], @load_blocks)
    } else if eq(%warp, 2) {
      cute.call @load_tiles(%shared, %shared[v_load], %shared[v], @load_blocks)
    } else {
      cute.call @queue_tiles(%shared[tiles], %shared[plan][walk])
    }
  }
}

cute.func private @load_tiles(%shared, %load, %ring, %load_tile) {
  %rounds, %end = cute.while carry(%round = 0, %at = @first_stage()) {
    cute.yield gt(@await_tile(%shared[tiles], %round)[blocks], 0)
  } do {
    %tile = cute.call @queued_tile(%shared[tiles], %round)
    cute.call @drop_tile(%shared[tiles], %round)
    cute.yield %round + 1, %load_tile(%shared[plan], %load, %ring, %at, %tile)
  }
  cute.call @drain(%ring[pipe], %end)
}

cute.func private @load_queries(%plan, %load, %ring, %start, %tile) {
  %end = cute.static_for %group = 0 to %plan[groups] carry(%at = %start) {
    cute.yield @load_stage(%ring, %at, @query_origin(%plan, %tile, 64 * %group),
                           cache = evict_first)
  }
  cute.return %end
}

cute.func private @query_origin(%plan, %tile, %offset) {
  %sequence = cute.let(%tile[sequence])
  cute.return @sequence_origin(%plan[problem], %sequence[q_start], %sequence[queries],
                               %tile[query] + %offset, %tile[head], %sequence[batch])
}

cute.func private @load_blocks(%plan, %load, %ring, %start, %tile) {
  %sequence = cute.let(%tile[sequence])
  %is_shared = cute.where(gt(%plan[cluster], 1), %tile[is_shared], false)
  %end = cute.for %block = 0 to %tile[blocks] carry(%at = %start) {
    %key = cute.let(@keys_of(%plan, %tile, %block)[column])
    %next = cute.if %plan[problem][paged] {
      cute.yield @load_pages(%plan[problem], %load, %ring, %at, %sequence, %tile[key_head], %key)
    } else {
      %origin = cute.call @sequence_origin(%plan[problem], %sequence[k_start], %sequence[keys], %key,
                                           %tile[key_head], %sequence[batch])
      cute.yield @load_stage(%ring, %at, %origin, %is_shared)
    }
    cute.yield %next
  } {no_unroll}
  cute.return %end
}

cute.func private @keys_of(%plan, %tile, %block) {
  cute.return @block_at(%plan[walk][lists], %tile[list], %block, %tile[key], %plan[tile][1])
}

cute.func private @consume(%shared, %warp) {
  %plan = cute.let(%shared[plan])
  %k = cute.let(%shared[k])
  %v = cute.let(%shared[v])
  %tiles = cute.let(%shared[tiles])
  %group = cute.let(%warp / 4)
  %queries = cute.if %plan[holds_queries] {
    cute.yield make_fragment_a(%plan[qk], (64, %plan[width]))
  } else {
    cute.yield %shared[q][stages]
  }
  %my = cute.make_struct(
      plan = %plan, warp = %warp, group = %group, queries = %queries,
      scores = make_fragment_c(%plan[qk], (64, %plan[tile][1])),
      weights = make_fragment_a(%plan[pv], (64, %plan[tile][1])),
      output = make_fragment_c(%plan[pv], (64, %plan[width])),
      tops = @make_rows(@lowest_top()), sums = @make_rows(0), last_tops = @make_rows(0))

  %first = cute.call @await_tile(%tiles, 0)
  cute.if gt(%first[blocks], 0) {
    cute.fill(%my[output], 0)
    cute.if eq(%group, %plan[groups] - 1) {
      cute.call @pass_turn(%group, %plan[groups])
    }
    // The first scores have no product beside them.
    cute.call @begin_tile(%my, %shared[q], 0)
    cute.call @start_scores(%my, %k, @first_stage())
    cute.call @pass_turn(%group, %plan[groups])
    cute.wgmma_wait(0, %my[scores])
    cute.call @release_operands(%my, %shared, @first_stage(), %first, 0)
    %rise = cute.call @find_rise(%my, %first, @keys_of(%plan, %first, 0))
    cute.copy(@exponentiate(%my[scores], %plan[scale], %rise), %my[sums])
    cute.call @keep_weights(%my[scores], %my[weights])

    %rounds, %last, %none = cute.while carry(%round = 0, %start = @first_stage(), %tile = %first) {
      cute.yield gt(%tile[blocks], 0)
    } do {
      %end = cute.for %block = where(eq(%round, 0), 1, 0) to %tile[blocks] carry(%before = %start) {
        cute.yield @step(%my, %shared, %round, %tile, %block, %before)
      }
      cute.yield %round + 1, %end, @await_tile(%tiles, %round + 1)
    }

    // The last product has no scores beside it. One turn is left over, for the first warpgroup.
    cute.if eq(%group, 0) {
      cute.call @await_turn(%group)
    }
    cute.call @start_product(%my, %v, %last)
    cute.wgmma_wait(0, %my[output])
    cute.call @release(%v[pipe], %last)
    cute.call @store_output(%my, %shared, %rounds - 1, %my[tops])
    cute.call @close_tile_store()
  }
}

// The scores of a block, beside the product of the stage `before`. Returns the block's stage.
cute.func private @step(%my, %shared, %round, %tile, %block, %before) {
  %v = cute.let(%shared[v])
  %at = cute.call @advance(%v[pipe], %before)
  %keys = cute.call @keys_of(%my[plan], %tile, %block)
  cute.if eq(%block, 0) {
    cute.call @begin_tile(%my, %shared[q], %round)
  }
  cute.call @start_scores(%my, %shared[k], %at)
  cute.call @start_product(%my, %v, %before)
  cute.call @pass_turn(%my[group], %my[plan][groups])
  cute.wgmma_wait(1, %my[scores])
  cute.call @release_operands(%my, %shared, %at, %tile, %block)
  %rise = cute.call @find_rise(%my, %tile, %keys)
  // The product is nearly done by now, and the rest of the step is then one stretch of arithmetic.
  cute.wgmma_wait(0, %my[output], %my[weights])
  cute.call @release(%v[pipe], %before)
  // A tile's first block always counts as a rise.
  cute.if %rise[any] {
    cute.if eq(%block, 0) {
      cute.call @store_output(%my, %shared, %round - 1, %my[last_tops])
      cute.fill(%my[output], 0)
      cute.fill(%my[sums], 0)
    } else {
      cute.copy(%my[output] * @along_rows(%rise[factors], %my[output]), %my[output])
      cute.copy(%my[sums] * %rise[factors], %my[sums])
    }
  }
  cute.copy(%my[sums] + @exponentiate(%my[scores], %my[plan][scale], %rise), %my[sums])
  cute.call @keep_weights(%my[scores], %my[weights])
  cute.return %at
}

cute.func private @begin_tile(%my, %q, %round) {
  %at = cute.make_struct(stage = %my[group], phase = rem(%round, 2))
  cute.call @wait(%q[pipe], %at)
  cute.if %my[plan][holds_queries] {
    %copy = cute.make_tiled_copy_a(make_copy_atom(ldmatrix, %q[atom][element]), %my[plan][qk])
    cute.copy(%copy, partition_src(%copy, %q[stages][_, _, %my[group]], rem(thread_idx(), 128)),
              retile(%copy, %my[queries]))
  }
  cute.copy(%my[tops], %my[last_tops])
  cute.fill(%my[tops], @lowest_top())
}

cute.func private @start_scores(%my, %k, %at) {
  %keys = cute.partition_b(%my[plan][qk], %k[stages][_, _, %at[stage]], 0)
  cute.call @wait(%k[pipe], %at)
  cute.call @await_turn(%my[group])
  %queries = cute.if %my[plan][holds_queries] {
    cute.wgmma_fence(%my[queries])
    cute.yield %my[queries]
  } else {
    cute.wgmma_fence
    // The quotient is 0. Without it, ptxas would keep every descriptor in registers, and spill.
    %stage = cute.let(%my[group] + %at[stage] / size<[2]>(%k[stages]))
    cute.yield partition_a(%my[plan][qk], %my[queries][_, _, %stage], 0)
  }
  cute.gemm(%my[plan][qk], %queries, %keys, %my[scores], accumulate = false)
  cute.wgmma_commit
}

// Queries in registers free their stage after their first scores. Any earlier, ldmatrix may not
// have read it yet, and TMA can overtake that.
cute.func private @release_operands(%my, %shared, %at, %tile, %block) {
  cute.call @release(%shared[k][pipe], %at)
  cute.if eq(%block, where(%my[plan][holds_queries], 0, %tile[blocks] - 1)) {
    cute.call @release(%shared[q][pipe], make_struct(stage = %my[group]))
  }
}

cute.func private @start_product(%my, %v, %at) {
  %values = cute.partition_b(%my[plan][pv], permute(%v[stages][_, _, %at[stage]], (1, 0)), 0)
  cute.call @wait(%v[pipe], %at)
  cute.wgmma_fence(%my[output], %my[weights])
  cute.gemm(%my[plan][pv], %my[weights], %values, %my[output])
  cute.wgmma_commit
}

cute.func private @find_rise(%my, %tile, %keys) {
  %plan = cute.let(%my[plan])
  %query = cute.let(%tile[query] + %my[warp] * 16)
  %key = cute.let(%keys[column])
  cute.call @finish_scores(
      %plan[problem], %my[scores],
      @score_places(%tile[sequence], (%tile[head], %tile[head]), @thread_rows(%query), %key),
      @is_cut(%plan[problem], %tile[sequence], %query, %key, (16, %plan[tile][1])), %keys)
  cute.return @raise_tops(%my[scores], %my[tops], %plan[scale], %plan[slack])
}

cute.func private @store_output(%my, %shared, %round, %tops) {
  %tile = cute.call @queued_tile(%shared[tiles], %round)
  %sequence = cute.let(%tile[sequence])
  %factors, %logs = cute.call @finish_rows(%tops, %my[sums])
  %values = cute.let(%my[output] * @along_rows(%factors, %my[output]))
  cute.if not(is_none(%shared[store])) {
    cute.call @store_rows(%shared[store], %values, %my[warp],
                          @query_origin(%my[plan], %tile, %my[warp] * 16))
  }
  cute.static_for %i = 0 to 2 {
    %query = cute.let(@thread_rows(%tile[query] + %my[warp] * 16)[%i])
    %is_inside = cute.lt(%query, %sequence[queries])
    %row = cute.let(%sequence[q_start] + where(%is_inside, %query, 0))
    cute.call @store_lse(%shared[lse], (%sequence[batch], %tile[head], %row), %logs, %i, %is_inside)
    cute.if is_none(%shared[store]) {
      %vector = cute.let(%shared[o][%row, _, %tile[head], %sequence[batch]])
      cute.call @store_row(%vector, %values, %i, %is_inside)
    }
  }
  cute.sync_warp
  cute.if eq(lane_idx(), 0) {
    cute.call @drop_tile(%shared[tiles], %round)
  }
}
