// o = softmax(q k^T / sqrt(D)) v on Hopper, for f16 or bf16 and D of 64 or 128. The shapes are
// (B,H,S,D). k and v may have another length than q, and fewer heads: query head h then uses head
// h / (H / Hkv). With `causal`, query i sees the keys up to i.
//
// The grid is persistent: each block walks over tiles of queries, and for each over blocks of keys.
// One thread feeds q, k and v through a ring of stages each, by TMA. Each other warpgroup owns 64
// queries. In one step it starts the scores q k^T of a block and the product p v of the block
// before, which may belong to the tile before, and computes the softmax while the tensor cores
// work. The warpgroups take turns to start, so that those never rest.
cute.import "lib/epilogue.mlir"
cute.import "lib/matmul.mlir"
cute.import "lib/online_softmax.mlir"
cute.import "lib/pipeline.mlir"

// `tile` is (queries, keys), and by default depends on D.
cute.func @attention(%q, %k, %v, %o, %causal = 0, %tile = none, %stages = 2, %slack = 8,
                     %hold_q = true, %q_stages = 1, %turns = true, %piece = 64, %pin = 1) {
  %mq, %mk, %mv, %mo = cute.call @attention_operands(%q, %k, %v, %o)
  cute.static_for %width = 64 to 129 step 64 {
    cute.if and(eq(size<[1]>(%mq), %width), gt(size(%mq), 0)) {
      %shape = cute.where(is_none(%tile), (128, 128), %tile)
      %type = cute.element_type(%q)
      %groups = cute.let(%shape[0] / 64)
      %tiles = cute.let((ceil_div(size<[0]>(%mq), %shape[0]), size<[2]>(%mq), size<[3]>(%mq)))
      // Causal tiles differ in length, so a block takes a long and a short one together.
      %run = cute.where(and(ne(%causal, 0), gt(size(%tiles), sm_count())), 2, 1)
      %plan = cute.make_struct(
          causal = ne(%causal, 0), tile = %shape, width = %width, groups = %groups, slack = %slack,
          hold_q = %hold_q, turns = %turns, pin = %pin,
          tiles = (@narrow(%tiles[0]), @narrow(%tiles[1]), @narrow(%tiles[2])), run = %run,
          keys = @narrow(size<[0]>(%mk)), sharing = @narrow(size<[2]>(%mq) / max(1, size<[2]>(%mk))),
          qk = make_tiled_mma(make_mma_atom(where(%hold_q, "wgmma_rs", "wgmma"), %type, n = %shape[1]), (%groups, 1)),
          pv = make_tiled_mma(make_mma_atom(wgmma_rs, %type, n = %width), (%groups, 1)))
      cute.launch @attention_kernel(%plan, @make_rows_load(%mq, %shape[0], %width, %q_stages),
                                    @make_rows_load(%mk, %shape[1], %width, %stages),
                                    @make_rows_load(%mv, %shape[1], %width, %stages),
                                    @make_tile_store(%mo, %piece, 4 * %groups))
          grid(min(ceil_div(size(%tiles), %run), sm_count())) block(128 + 128 * %groups)
          min_blocks(1)
    }
  }
}

// Checks the operands, and returns them as (S,D,H,B).
cute.func private @attention_operands(%q, %k, %v, %o) {
  %mq = cute.call @heads_last(%q, "q", %q)
  %mk = cute.call @heads_last(%k, "k", %q)
  %mv = cute.call @heads_last(%v, "v", %q)
  %mo = cute.call @heads_last(%o, "o", %q)
  cute.call @require_same_extents(%q, "q", %o, "o")
  cute.call @require_same_extents(%k, "k", %v, "v")
  cute.call @require_output(%o, "o")
  %x = cute.get_shape(%q)
  %y = cute.get_shape(%k)
  cute.assert(or(eq(%x[3], 64), eq(%x[3], 128)), "D must be 64 or 128, but is {} in 'q'", %x[3])
  cute.assert(eq(%x[3], %y[3]), "D is {} in 'q', but {} in 'k'", %x[3], %y[3])
  cute.assert(eq(%x[0], %y[0]), "B is {} in 'q', but {} in 'k'", %x[0], %y[0])
  cute.assert(eq(%x[1] / max(1, %y[1]) * %y[1], %x[1]),
              "the {} heads of 'q' are no multiple of the {} heads of 'k'", %x[1], %y[1])
  cute.assert(or(gt(%y[2], 0), eq(size(%q), 0)), "'q' has {} queries, but 'k' has no keys", %x[2])
  %rows = cute.max(size(%q) / %x[3], %y[2])
  cute.assert(le(%rows, 1073741824), "{} queries or keys are more than 2^30", %rows)
  cute.return %mq, %mk, %mv, %mo
}

cute.func private @heads_last(%t, %name, %q) {
  cute.assert(and(eq(depth(%t), 1), eq(rank(%t), 4)),
              "'{}' must have the modes (B,H,S,D), but has the shape {}", %name, get_shape(%t))
  cute.assert(or(eq(element_type(%t), f16), eq(element_type(%t), bf16)),
              "'{}' must hold f16 or bf16, but holds {}", %name, element_type(%t))
  cute.call @require_same_type(%q, "q", %t, %name)
  cute.assert(or(eq(get_stride(%t)[3], 1), eq(size(%t), 0)),
              "'{}' must be contiguous along D, but has a stride of {}", %name, get_stride(%t)[3])
  cute.return @with_aligned_lines(permute(%t, (2, 3, 1, 0)), %name)
}

cute.func private @narrow(%n) {
  cute.return convert(%n, i32)
}

cute.func private @make_rows_load(%t, %rows, %width, %stages) {
  %layout = cute.call @staged_layout(element_type(%t), %rows, %width, %stages)
  cute.return make_struct(atom = make_tma_atom(%t, %layout, (%rows, %width)), layout = %layout)
}

cute.kernel @attention_kernel(%plan, %q_load, %k_load, %v_load, %o) {
  %warps = cute.let(4 * %plan[groups])
  %sq = cute.alloc_smem_tensor(%q_load[atom][element], %q_load[layout])
  %sk = cute.alloc_smem_tensor(%k_load[atom][element], %k_load[layout])
  %sv = cute.alloc_smem_tensor(%v_load[atom][element], %v_load[layout])
  %store = cute.call @open_tile_store(%o)
  %q = cute.make_struct(atom = %q_load[atom], stages = %sq, pipe = @make_pipeline(size<[2]>(%sq), %warps))
  %k = cute.make_struct(atom = %k_load[atom], stages = %sk, pipe = @make_pipeline(size<[2]>(%sk), %warps))
  %v = cute.make_struct(atom = %v_load[atom], stages = %sv, pipe = @make_pipeline(size<[2]>(%sv), %warps))
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%q[atom])
    cute.tma_prefetch(%k[atom])
    cute.tma_prefetch(%v[atom])
    cute.tma_prefetch(%o[atom])
  }
  cute.call @publish_barriers()

  cute.if lt(%warp, 4) {
    cute.setmaxnreg_decrease(where(eq(%plan[groups], 2), 24, 32))
    cute.if elect() {
      cute.if eq(%warp, 0) {
        cute.call @load_queries(%plan, %q)
      } else if eq(%warp, 1) {
        cute.call @load_blocks(%plan, %k)
      } else if eq(%warp, 2) {
        cute.call @load_blocks(%plan, %v)
      }
    }
  } else {
    cute.setmaxnreg_increase(where(eq(%plan[groups], 2), 240, 160))
    cute.call @consume(%plan, %q, %k, %v, %store, %warp - 4)
  }
}

// This block's tiles go by `round`, and lie in runs.
cute.func private @rounds(%plan) {
  %left = cute.let(size(%plan[tiles]) - @narrow(block_idx()) * %plan[run])
  %stride = cute.let(@narrow(grid_dim()) * %plan[run])
  cute.return %left / %stride * %plan[run] + min(rem(%left, %stride), %plan[run])
}

// Where a tile starts in q, and how many blocks of keys it sees. Tiles of one head run together
// and share their keys in the L2 cache. Causal ones come in the order last, first, last but one...
cute.func private @tile_of(%plan, %round) {
  %run = cute.let(%round / %plan[run] * @narrow(grid_dim()) + @narrow(block_idx()))
  %at = cute.idx2crd(%run * %plan[run] + rem(%round, %plan[run]), %plan[tiles])
  %folded = cute.where(eq(rem(%at[0], 2), 0), %plan[tiles][0] - 1 - %at[0] / 2, %at[0] / 2)
  %row = cute.let(where(%plan[causal], %folded, %at[0]) * %plan[tile][0])
  %keys = cute.where(%plan[causal], min(%plan[keys], %row + %plan[tile][0]), %plan[keys])
  cute.return make_struct(origin = (%row, 0, %at[1], %at[2]),
                          blocks = (%keys + %plan[tile][1] - 1) / %plan[tile][1])
}

cute.func private @load_stage(%operand, %at, %origin) {
  %full = cute.call @acquire(%operand[pipe], %at, %operand[atom][bytes])
  cute.tma_load(%operand[atom], %origin, %operand[stages][_, _, %at[stage]], %full)
  cute.return @advance(%operand[pipe], %at)
}

cute.func private @load_queries(%plan, %q) {
  %end = cute.for %round = 0 to @rounds(%plan) carry(%at = @first_stage()) {
    cute.yield @load_stage(%q, %at, @tile_of(%plan, %round)[origin])
  }
}

cute.func private @load_blocks(%plan, %operand) {
  %end = cute.for %round = 0 to @rounds(%plan) carry(%start = @first_stage()) {
    %tile = cute.call @tile_of(%plan, %round)
    %head = cute.let(%tile[origin][2] / %plan[sharing])
    %next = cute.for %block = 0 to %tile[blocks] carry(%at = %start) {
      cute.yield @load_stage(%operand, %at, (%block * %plan[tile][1], 0, %head, %tile[origin][3]))
    }
    cute.yield %next
  }
}

cute.func private @consume(%plan, %q, %k, %v, %store, %warp) {
  %type = cute.let(%q[atom][element])
  %rows = cute.let(%plan[tile][0])
  %c = cute.make_struct(
      plan = %plan, q = %q, k = %k, v = %v, warp = %warp,
      queries = make_fragment_a(%plan[pv], (%rows, %plan[width])),
      scores = make_fragment_c(%plan[qk], %plan[tile]),
      weights = make_fragment_a(%plan[pv], %plan[tile]),
      output = make_fragment_c(%plan[pv], (%rows, %plan[width])),
      tops = @make_rows(@lowest_top()), sums = @make_rows(0))
  cute.fill(%c[output], 0)
  cute.if eq(%warp / 4, %plan[groups] - 1) {
    cute.call @pass_turn(%c)
  }

  // The first block has no product before it.
  %first = cute.call @tile_of(%plan, 0)
  cute.call @take_queries(%c, @first_stage())
  cute.call @start_scores(%c, @first_stage(), @first_stage())
  cute.call @pass_turn(%c)
  cute.wgmma_wait(0, %c[scores])
  %unused, %first_sums = cute.call @softmax(%c, %first, 0, @first_stage(), @first_stage())
  cute.copy(%first_sums, %c[sums])
  cute.call @keep_weights(%c)

  %q_end, %last, %last_origin = cute.for %round = 0 to @rounds(%plan)
      carry(%q_at = @first_stage(), %start = @first_stage(), %finished = %first[origin]) {
    %tile = cute.call @tile_of(%plan, %round)
    %end = cute.for %block = where(eq(%round, 0), 1, 0) to %tile[blocks] carry(%before = %start) {
      %at = cute.call @advance(%k[pipe], %before)
      cute.if eq(%block, 0) {
        cute.call @take_queries(%c, %q_at)
      }
      cute.call @start_scores(%c, %q_at, %at)
      cute.call @start_product(%c, %before)
      cute.call @pass_turn(%c)
      cute.wgmma_wait(1, %c[scores])
      %factors, %sums = cute.call @softmax(%c, %tile, %block, %q_at, %at)
      cute.if eq(%plan[pin], 1) {
        cute.wgmma_wait(1, %c[scores], %sums)
        cute.call @wait(%v[pipe], %before)
      }
      cute.wgmma_wait(0, %c[output], %c[weights])
      cute.call @release(%v[pipe], %before)
      cute.call @keep_weights(%c)
      cute.if eq(%block, 0) {
        cute.call @store_output(%c, %store, %finished)
        cute.fill(%c[output], 0)
        cute.copy(%sums, %c[sums])
      } else {
        cute.call @rescale_rows(%c[output], %factors)
        cute.copy(fma(%c[sums], %factors, %sums), %c[sums])
      }
      cute.yield %at
    }
    cute.yield @advance(%q[pipe], %q_at), %end, %tile[origin]
  }

  // The last product has no scores after it.
  cute.if lt(%warp, 4) {
    cute.call @await_turn(%c)
  }
  cute.call @start_product(%c, %last)
  cute.wgmma_wait(0, %c[output])
  cute.call @store_output(%c, %store, %last_origin)
  cute.call @close_tile_store()
}

// Warpgroup g waits for its turn at barrier 1 + g.
cute.func private @await_turn(%c) {
  cute.if %c[plan][turns] {
    cute.barrier_sync(1 + %c[warp] / 4, 256)
  }
}

cute.func private @pass_turn(%c) {
  cute.if %c[plan][turns] {
    cute.barrier_arrive(1 + rem(%c[warp] / 4 + 1, %c[plan][groups]), 256)
  }
}

// Begins a tile.
cute.func private @take_queries(%c, %at) {
  cute.fill(%c[tops], @lowest_top())
  cute.call @wait(%c[q][pipe], %at)
  cute.if %c[plan][hold_q] {
    %copy = cute.make_tiled_copy_a(make_copy_atom(ldmatrix, element_type(%c[queries])), %c[plan][qk])
    cute.copy(%copy, partition_src(%copy, %c[q][stages][_, _, %at[stage]], thread_idx() - 128),
              retile(%copy, %c[queries]))
    cute.sync_warp
    cute.call @release(%c[q][pipe], %at)
  }
}

cute.func private @start_scores(%c, %q_at, %at) {
  %mma = cute.let(%c[plan][qk])
  %keys = cute.partition_b(%mma, %c[k][stages][_, _, %at[stage]], %c[warp] * 32)
  cute.call @wait(%c[k][pipe], %at)
  cute.call @await_turn(%c)
  cute.if %c[plan][hold_q] {
    cute.wgmma_fence(%c[queries])
    cute.gemm(%mma, %c[queries], %keys, %c[scores], accumulate = false)
  } else {
    cute.wgmma_fence
    cute.gemm(%mma, partition_a(%mma, %c[q][stages][_, _, %q_at[stage]], %c[warp] * 32), %keys,
              %c[scores], accumulate = false)
  }
  cute.wgmma_commit
}

cute.func private @start_product(%c, %at) {
  %mma = cute.let(%c[plan][pv])
  %values = cute.permute(%c[v][stages][_, _, %at[stage]], (1, 0))
  cute.call @wait(%c[v][pipe], %at)
  cute.wgmma_fence(%c[output], %c[weights])
  cute.gemm(%mma, %c[weights], partition_b(%mma, %values, %c[warp] * 32), %c[output])
  cute.wgmma_commit
}

// Releases what the finished scores came from, masks them if they reach past the keys or the
// diagonal, and weighs them.
cute.func private @softmax(%c, %tile, %block, %q_at, %at) {
  %plan = cute.let(%c[plan])
  cute.call @release(%c[k][pipe], %at)
  cute.if and(not(%plan[hold_q]), eq(%block, %tile[blocks] - 1)) {
    cute.call @release(%c[q][pipe], %q_at)
  }
  %keys = cute.let(%plan[keys] - %block * %plan[tile][1])
  %diagonal = cute.where(%plan[causal], %tile[origin][0] + 1 - %block * %plan[tile][1], %keys)
  cute.if lt(min(%keys, %diagonal), %plan[tile][1]) {
    cute.call @mask_scores(%plan[qk], %c[scores], thread_idx() - 128,
                           (%diagonal, where(%plan[causal], 1, 0), %keys))
  }
  // log2(e) / sqrt(D)
  %scale = cute.let(1.4426950408889634 / where(eq(%plan[width], 64), 8.0, 11.313708498984761))
  %factors, %sums = cute.call @weigh_scores(%c[scores], %c[tops], %scale, %plan[slack])
  cute.return %factors, %sums
}

// An accumulator's values lie in the order in which the next MMA takes them as A.
cute.func private @keep_weights(%c) {
  cute.copy(coalesce(convert(%c[scores], element_type(%c[weights]))), coalesce(%c[weights]))
}

cute.func private @store_output(%c, %store, %origin) {
  cute.call @store_rows(%store, @normalized_rows(%c[output], %c[sums]), %c[warp],
                        tuple_add(%origin, (%c[warp] * 16,)))
}
