// o = softmax(q k^T / sqrt(D)) v on Hopper, for f16 or bf16 and D of 64 or 128. The shapes are
// (B,H,S,D). k and v may have another length than q, and fewer heads: query head h then uses head
// h / (H / Hkv). With `causal`, query i sees the keys up to i.
//
// The grid is persistent: each block walks over tiles of queries, and for each over blocks of keys.
// Three threads feed q, k and v by TMA, through a ring of stages each. Each further warpgroup holds
// 64 queries in registers. In one step it starts the scores q k^T of a block and the product p v of
// the block before, which may belong to the tile before, and computes the softmax while the tensor
// cores work. The warpgroups take turns to start, so that those never rest.
cute.import "lib/epilogue.mlir"
cute.import "lib/matmul.mlir"
cute.import "lib/online_softmax.mlir"
cute.import "lib/overlap.mlir"
cute.import "lib/pipeline.mlir"
cute.import "lib/tma_ring.mlir"

// `tile` is (queries, keys); it and `stages` by default depend on D. For `slack` see @weigh_scores.
cute.func @attention(%q, %k, %v, %o, %causal = 0, %tile = none, %stages = none, %slack = 8) {
  %mq, %mk, %mv, %mo = cute.call @attention_operands(%q, %k, %v, %o)
  cute.call @check_constants(%causal, %tile, %stages, %slack)
  cute.static_for %width = 64 to 129 step 64 {
    cute.if and(eq(size<[1]>(%mq), %width), gt(size(%mq), 0)) {
      // With short rows the softmax takes longer than the MMAs, and a third warpgroup pays.
      %usual = cute.where(and(eq(%width, 64), eq(%causal, 0)), (192, 112), (128, 128))
      %plan = cute.call @make_plan(%mq, %mk, %width, where(is_none(%tile), %usual, %tile),
                                   ne(%causal, 0), %slack)
      %ring = cute.where(is_none(%stages), 256 / %width, %stages)
      %cluster = cute.let(%plan[cluster])
      %resident = cute.let(max(1, sm_count() / %cluster) * %cluster)
      cute.launch @attention_kernel(%plan, @make_ring_load(%mq, %plan[tile][0], %width, 1),
                                    @make_ring_load(%mk, %plan[tile][1], %width, %ring, %cluster),
                                    @make_ring_load(%mv, %plan[tile][1], %width, %ring, %cluster),
                                    @make_store(%mo, %width, 4 * %plan[groups]))
          grid(min(ceil_div(%plan[count], %plan[run]), %resident)) block(128 + %plan[qk][threads])
          cluster(where(gt(%cluster, 1), %cluster, none)) min_blocks(1)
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
  cute.call @require_no_self_overlap(%o, "o")
  cute.call @require_apart(%o, "o", %k, "k")
  cute.call @require_apart(%o, "o", %v, "v")
  // A tile's queries are read before its output is written, and by no other tile.
  cute.call @require_apart(%o, "o", %q, "q", in_place = true)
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

cute.func private @check_constants(%causal, %tile, %stages, %slack) {
  cute.assert(or(eq(kind(%causal), "bool"), @is_number(%causal)),
              "'causal' must be true, false or a number, not {}", %causal)
  cute.if not(is_none(%tile)) {
    cute.assert(@is_integers(%tile, 2), "'tile' must be (queries, keys), not {}", %tile)
    cute.assert(or(eq(%tile[0], 128), eq(%tile[0], 192)), "a tile has 128 or 192 queries, not {}",
                %tile[0])
    cute.assert(eq(rem(%tile[1], 16), 0), "a tile's {} keys are no multiple of 16", %tile[1])
    cute.assert(and(gt(%tile[1], 0), le(%tile[1], 256)), "'tile' must have 16 to 256 keys, not {}",
                %tile[1])
  }
  cute.assert(or(is_none(%stages), gt(where(@is_integers(%stages), %stages, 0), 0)),
              "'stages' must be a positive integer, not {}", %stages)
  %number = cute.where(@is_number(%slack), %slack, -1)
  cute.assert(and(ge(%number, 0), le(%number, 15)), "'slack' must be from 0 to 15, not {}", %slack)
}

// Causal tiles differ in length, so a block takes them in runs of a long and a short one. Other
// tiles keep in step, so a cluster of two blocks can share its loads. It may get a tile past the
// last, for which TMA reads zeros and writes nothing.
cute.func private @make_plan(%q, %k, %width, %tile, %causal, %slack) {
  %groups = cute.let(%tile[0] / 64)
  %tiles = cute.let((@narrow(ceil_div(size<[0]>(%q), %tile[0])), @narrow(size<[2]>(%q)),
                     @narrow(size<[3]>(%q))))
  %cluster = cute.where(%causal, 1, 2)
  cute.return make_struct(
      causal = %causal, slack = %slack, tile = %tile, width = %width, groups = %groups,
      tiles = %tiles, count = ceil_div(size(%tiles), %cluster) * %cluster, cluster = %cluster,
      run = where(%causal, where(gt(size(%tiles), sm_count()), 2, 1), 1),
      keys = @narrow(size<[0]>(%k)), sharing = @narrow(size<[2]>(%q) / max(1, size<[2]>(%k))),
      qk = make_tiled_mma(make_mma_atom(wgmma_rs, element_type(%q), n = %tile[1]), (%groups, 1)),
      pv = make_tiled_mma(make_mma_atom(wgmma_rs, element_type(%q), n = %width), (%groups, 1)))
}

// With a static D, the store needs no code for ragged rows.
cute.func private @make_store(%o, %width, %warps) {
  %shape = cute.let((size<[0]>(%o), %width, size<[2]>(%o), size<[3]>(%o)))
  %rows = cute.make_tensor(get_iterator(%o), (%shape:get_stride(%o)))
  cute.return @make_tile_store(%rows, %width, %warps)
}

cute.kernel @attention_kernel(%plan, %q_load, %k_load, %v_load, %o) {
  %sq = cute.alloc_smem_tensor(%q_load[atom][element], %q_load[layout])
  %sk = cute.alloc_smem_tensor(%k_load[atom][element], %k_load[layout])
  %sv = cute.alloc_smem_tensor(%v_load[atom][element], %v_load[layout])
  %store = cute.call @open_tile_store(%o)
  %q = cute.call @make_ring(%q_load, %sq, 4 * %plan[groups])
  %k = cute.call @make_ring(%k_load, %sk, 4 * %plan[groups])
  %v = cute.call @make_ring(%v_load, %sv, 4 * %plan[groups])
  %warp = cute.warp_idx
  cute.call @publish_barriers(%plan[cluster])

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

// How many tiles this block gets.
cute.func private @rounds(%plan) {
  %left = cute.let(%plan[count] - @narrow(block_idx()) * %plan[run])
  %stride = cute.let(@narrow(grid_dim()) * %plan[run])
  cute.return %left / %stride * %plan[run] + min(rem(%left, %stride), %plan[run])
}

// The tile of this block, or of the other in its cluster. Tiles of one head run together, and share
// their keys in the L2 cache. Causal ones come in the order last, first, last but one, and so on.
cute.func private @tile_of(%plan, %round, %other = 0) {
  %run = cute.let(%round / %plan[run] * @narrow(grid_dim()) + xor(@narrow(block_idx()), %other))
  %at = cute.idx2crd(%run * %plan[run] + rem(%round, %plan[run]), %plan[tiles])
  %folded = cute.where(eq(rem(%at[0], 2), 0), %plan[tiles][0] - 1 - %at[0] / 2, %at[0] / 2)
  %row = cute.let(where(%plan[causal], %folded, %at[0]) * %plan[tile][0])
  %keys = cute.where(%plan[causal], min(%plan[keys], %row + %plan[tile][0]), %plan[keys])
  cute.return make_struct(q = (%row, 0, %at[1], %at[2]),
                          k = (0, 0, %at[1] / %plan[sharing], %at[2]),
                          blocks = ceil_div(%keys, %plan[tile][1]))
}

cute.func private @load_queries(%plan, %ring) {
  %end = cute.for %round = 0 to @rounds(%plan) carry(%at = @first_stage()) {
    cute.yield @load_stage(%ring, %at, @tile_of(%plan, %round)[q])
  }
}

cute.func private @load_blocks(%plan, %ring) {
  %end = cute.for %round = 0 to @rounds(%plan) carry(%start = @first_stage()) {
    %tile = cute.call @tile_of(%plan, %round)
    %shared = cute.where(gt(%plan[cluster], 1), eq(%tile[k], @tile_of(%plan, %round, 1)[k]), false)
    %next = cute.for %block = 0 to %tile[blocks] carry(%at = %start) {
      cute.yield @load_stage(%ring, %at, tuple_add(%tile[k], (%block * %plan[tile][1],)), %shared)
    }
    cute.yield %next
  }
  cute.call @drain(%ring[pipe], %end)
}

cute.func private @consume(%plan, %q, %k, %v, %store, %warp) {
  %my = cute.make_struct(
      plan = %plan, warp = %warp, thread = thread_idx() - 128,
      queries = make_fragment_a(%plan[qk], (%plan[tile][0], %plan[width])),
      scores = make_fragment_c(%plan[qk], %plan[tile]),
      weights = make_fragment_a(%plan[pv], %plan[tile]),
      output = make_fragment_c(%plan[pv], (%plan[tile][0], %plan[width])),
      tops = @make_rows(@lowest_top()), sums = @make_rows(0))
  cute.fill(%my[output], 0)
  cute.if eq(%warp / 4, %plan[groups] - 1) {
    cute.call @pass_turn(%warp / 4, %plan[groups])
  }

  // The first scores have no product beside them.
  %first = cute.call @tile_of(%plan, 0)
  cute.call @begin_tile(%my, %q, 0)
  cute.call @start_scores(%my, %k, @first_stage())
  cute.call @pass_turn(%warp / 4, %plan[groups])
  cute.wgmma_wait(0, %my[scores])
  cute.call @release(%k[pipe], @first_stage())
  %unused, %first_sums = cute.call @softmax(%my, %first, 0)
  cute.copy(%first_sums, %my[sums])
  cute.call @keep_weights(%my[scores], %my[weights])

  %last, %last_tile = cute.for %round = 0 to @rounds(%plan)
      carry(%start = @first_stage(), %finished = %first) {
    %tile = cute.call @tile_of(%plan, %round)
    %end = cute.for %block = where(eq(%round, 0), 1, 0) to %tile[blocks] carry(%before = %start) {
      %at = cute.call @advance(%k[pipe], %before)
      cute.if eq(%block, 0) {
        cute.call @begin_tile(%my, %q, %round)
      }
      cute.call @start_scores(%my, %k, %at)
      cute.call @start_product(%my, %v, %before)
      cute.call @pass_turn(%warp / 4, %plan[groups])
      cute.wgmma_wait(1, %my[scores])
      cute.call @release(%k[pipe], %at)
      %factors, %sums = cute.call @softmax(%my, %tile, %block)
      // ptxas would wait for the product first, and lose the overlap. It cannot move the wait above
      // a branch on the softmax's result. No sum is negative, and that barrier is open anyway.
      cute.if lt(%sums[0] + %sums[1], 0) {
        cute.call @wait(%v[pipe], %before)
      }
      cute.wgmma_wait(0, %my[output], %my[weights])
      cute.call @release(%v[pipe], %before)
      cute.call @keep_weights(%my[scores], %my[weights])
      cute.if eq(%block, 0) {
        cute.call @store_output(%my, %store, %finished)
        cute.fill(%my[output], 0)
        cute.copy(%sums, %my[sums])
      } else {
        cute.call @rescale_rows(%my[output], %factors)
        cute.copy(fma(%my[sums], %factors, %sums), %my[sums])
      }
      cute.yield %at
    }
    cute.yield %end, %tile
  }

  // The last product has no scores beside it. One turn is left over, for the first warpgroup.
  cute.if lt(%warp, 4) {
    cute.call @await_turn(%warp / 4)
  }
  cute.call @start_product(%my, %v, %last)
  cute.wgmma_wait(0, %my[output])
  cute.call @release(%v[pipe], %last)
  cute.call @store_output(%my, %store, %last_tile)
  cute.call @close_tile_store()
}

// Takes the queries into registers, which frees their one stage for those of the next tile.
cute.func private @begin_tile(%my, %q, %round) {
  %at = cute.make_struct(stage = 0, phase = rem(%round, 2))
  %copy = cute.make_tiled_copy_a(make_copy_atom(ldmatrix, %q[atom][element]), %my[plan][qk])
  cute.call @wait(%q[pipe], %at)
  cute.copy(%copy, partition_src(%copy, %q[stages][_, _, 0], %my[thread]),
            retile(%copy, %my[queries]))
  cute.sync_warp
  cute.call @release(%q[pipe], %at)
  cute.fill(%my[tops], @lowest_top())
}

cute.func private @start_scores(%my, %k, %at) {
  %keys = cute.partition_b(%my[plan][qk], %k[stages][_, _, %at[stage]], 0)
  cute.call @wait(%k[pipe], %at)
  cute.call @await_turn(%my[warp] / 4)
  cute.wgmma_fence(%my[queries])
  cute.gemm(%my[plan][qk], %my[queries], %keys, %my[scores], accumulate = false)
  cute.wgmma_commit
}

cute.func private @start_product(%my, %v, %at) {
  %values = cute.partition_b(%my[plan][pv], permute(%v[stages][_, _, %at[stage]], (1, 0)), 0)
  cute.call @wait(%v[pipe], %at)
  cute.wgmma_fence(%my[output], %my[weights])
  cute.gemm(%my[plan][pv], %my[weights], %values, %my[output])
  cute.wgmma_commit
}

cute.func private @softmax(%my, %tile, %block) {
  %plan = cute.let(%my[plan])
  %first_key = cute.let(%block * %plan[tile][1])
  cute.call @mask_scores(%plan[qk], %my[scores], %my[thread], %plan[keys] - %first_key,
                         where(%plan[causal], %tile[q][0] - %first_key, none))
  // log2(e) / sqrt(D)
  %scale = cute.let(1.4426950408889634 / where(eq(%plan[width], 64), 8.0, 11.313708498984761))
  %factors, %sums = cute.call @weigh_scores(%my[scores], %my[tops], %scale, %plan[slack])
  cute.return %factors, %sums
}

cute.func private @store_output(%my, %store, %tile) {
  cute.call @store_rows(%store, @normalized_rows(%my[output], %my[sums]), %my[warp],
                        tuple_add(%tile[q], (%my[warp] * 16,)))
}
