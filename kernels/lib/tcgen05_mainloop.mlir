// The three roles of a Blackwell GEMM, for one block or a pair. One thread fills a ring of stages
// by TMA, one multiplies them into either of two accumulators in tensor memory, and the first four
// warps read the other accumulator meanwhile.
//
// A block computes 128 rows. In a pair, each also loads half of B, and the even one multiplies for
// both. So its barriers count the bytes of both, and its commits arrive in both.
cute.import "tcgen05_scales.mlir"
cute.import "tma_mainloop.mlir"

// In host code: all that the roles need for a (M,K,L), b (N,K,L) and `tiles` tiles of a cluster.
// It is a plan for @tile_origin too. `scales` come from @pack_scales.
cute.func @plan_tcgen05(%a, %b, %tiles, %tile, %stages, %cluster, %band, %scales = none) {
  cute.assert(and(eq(%tile[0], 128), le(%cluster[0], 2), eq(%cluster[1], 1)),
              "needs a tile of 128 rows and a cluster of (1,1) or (2,1), but got {} and {}",
              %tile, %cluster)
  %blocks = cute.let(%cluster[0])
  %mma = cute.make_mma_atom(tcgen05, element_type(%a), n = %tile[1], b_type = element_type(%b),
                            blocks = %blocks, scale_type = @scale_field(%scales, "type"),
                            scale_block = @scale_field(%scales, "block"))
  // TMA gives zeros for an empty K, and one step makes sums of them.
  cute.return make_struct(
      mma = %mma, tile = %tile, stages = %stages, cluster = %cluster, tiles = %tiles,
      order = @make_tile_order(%tiles, ceil_div(%band, %blocks)),
      steps = @narrow(max(1, ceil_div(size<[1]>(%a), %tile[2]))),
      piece = min(128, and(%tile[1], -%tile[1])),
      a = @make_operand_load(%a, 128, %tile[2], %stages),
      b = @make_operand_load(%b, %tile[1] / %blocks, %tile[2], %stages),
      scales = @make_scale_loads(%scales, %tile, %stages))
}

// TMA moves 4-bit elements in pairs.
cute.func private @make_operand_load(%t, %rows, %columns, %stages) {
  %moved = cute.where(lt(bit_width(%t), 8), ui8, element_type(%t))
  cute.return @make_tile_load(recast(%t, %moved), %rows,
                              %columns * bit_width(%t) / bit_width(%moved), %stages, 1, rounds = true)
}

// For all threads, before they take their roles. It publishes the barriers, others' too. Only then
// may the stream's next kernel start, which could else take this one's tensor memory.
cute.func @open_tcgen05(%plan) {
  %mma = cute.let(%plan[mma])
  %blocks = cute.let(%mma[blocks])
  %sa = cute.alloc_smem_tensor(%plan[a][atom][element], %plan[a][layout])
  %sb = cute.alloc_smem_tensor(%plan[b][atom][element], %plan[b][layout], align = 128)
  %pipe = cute.update_struct(@make_pipeline(%plan[stages], 1), blocks = %blocks)
  %results = cute.call @make_pipeline(2, 4, %blocks)
  %slot = cute.alloc_smem_array(i32, 1)
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%plan[a][atom])
    cute.tma_prefetch(%plan[b][atom])
  }
  cute.call @publish_barriers(%blocks)

  %sums = cute.make_tmem_layout(%mma, c, (%mma[tile][0], %mma[tile][1], 2))
  %taken = cute.tmem_columns(%sums)
  %needed = cute.let(%taken + @scale_columns(%plan))
  %columns = cute.static_for %i = 0 to 5 carry(%so_far = 32) {
    cute.yield where(lt(%so_far, %needed), 2 * %so_far, %so_far)
  }
  cute.if eq(warp_idx(), 0) {
    cute.tmem_alloc(%slot, %columns, %blocks)
    cute.tmem_relinquish(%blocks)
  }
  cute.call @meet(%blocks)
  cute.grid_release
  %start = cute.int_to_ptr(%slot[0], %mma[c_type], tmem)
  cute.return make_struct(plan = %plan, sa = %sa, sb = %sb, pipe = %pipe, results = %results,
                          sums = make_tensor(%start, %sums), columns = %columns,
                          rank = @narrow(rem(block_idx(), %blocks)),
                          scales = @open_scales(%plan, %start + %taken))
}

// For all threads, after their roles.
cute.func @close_tcgen05(%core) {
  %blocks = cute.let(%core[pipe][blocks])
  cute.call @meet(%blocks)
  cute.if eq(warp_idx(), 0) {
    cute.tmem_free(get_iterator(%core[sums]), %core[columns], %blocks)
  }
}

cute.func private @meet(%blocks) {
  cute.tcgen05_fence(before)
  cute.if gt(%blocks, 1) {
    cute.cluster_sync
  } else {
    cute.sync_threads
  }
  cute.tcgen05_fence(after)
}

// For one thread of each block: loads its part of the tile of d at `origin`, and returns the next
// stage. At its end it calls @drain.
cute.func @load_tile(%core, %start, %origin) {
  %plan = cute.let(%core[plan])
  %pipe = cute.let(%core[pipe])
  %pair = cute.gt(%pipe[blocks], 1)
  %bytes = cute.let(%plan[a][atom][bytes] + %plan[b][atom][bytes] + @scale_bytes(%plan))
  %half = cute.let(%origin[1] + %core[rank] * %plan[b][part][0])
  %next = cute.for %step = 0 to %plan[steps] carry(%at = %start) {
    %full = cute.let(%pipe[full] + %at[stage])
    cute.mbarrier_wait(%pipe[empty] + %at[stage], xor(%at[phase], 1))
    cute.if eq(%core[rank], 0) {
      cute.mbarrier_arrive(%full, %bytes * %pipe[blocks])
    }
    %k = cute.let(%step * %plan[a][part][1])
    cute.tma_load(%plan[a][atom], (%origin[0], %k, %origin[2]), %core[sa][_, _, %at[stage]], %full,
                  pair = %pair)
    cute.tma_load(%plan[b][atom], (%half, %k, %origin[2]), %core[sb][_, _, %at[stage]], %full,
                  pair = %pair)
    cute.call @load_scales(%core[scales], %at[stage], %origin, %step, %full, %pair)
    cute.yield @advance(%pipe, %at)
  } {no_unroll}
  cute.return %next
}

// For one thread of the even block: multiplies a tile into the accumulator at `turn`, a cursor of
// %core[results]. It returns the next stage and the next turn.
cute.func @multiply_tile_into(%core, %start, %turn) {
  %mma = cute.let(%core[plan][mma])
  %pipe = cute.let(%core[pipe])
  %ta = cute.tiled_divide(recast(%core[sa], %mma[a_type]), (128, %mma[tile][2]))
  %tb = cute.tiled_divide(recast(%core[sb], %mma[b_type]), (size<[0]>(%core[sb]), %mma[tile][2]))
  cute.mbarrier_wait(%core[results][empty] + %turn[stage], xor(%turn[phase], 1), @scope(%pipe))
  %next = cute.for %step = 0 to %core[plan][steps] carry(%at = %start) {
    cute.call @wait(%pipe, %at)
    cute.tcgen05_fence(after)
    %scale_a, %scale_b = cute.call @fill_scales(%core[scales], %at[stage], %pipe[blocks])
    cute.gemm(%mma, %ta[_, _, _, %at[stage]], %tb[_, _, _, %at[stage]],
              %core[sums][_, _, _, %turn[stage]], gt(%step, 0), scale_a = %scale_a,
              scale_b = %scale_b)
    cute.tcgen05_commit(%pipe[empty] + %at[stage], %pipe[blocks], @both(%pipe))
    cute.yield @advance(%pipe, %at)
  } {no_unroll}
  cute.tcgen05_commit(%core[results][full] + %turn[stage], %pipe[blocks], @both(%pipe))
  cute.return %next, @advance(%core[results], %turn)
}

// How many pieces a warp reads of a tile. Each has 16 rows of %plan[piece] columns.
cute.func @count_sum_pieces(%core) {
  cute.return 2 * %core[plan][tile][1] / %core[plan][piece]
}

// For each of the first four warps, and its pieces in order: the sums, laid out as those of wgmma,
// and their corner within the tile. The last piece frees the accumulator.
cute.func @read_sum_piece(%core, %turn, %warp, %index) {
  %width = cute.let(%core[plan][piece])
  %results = cute.let(%core[results])
  %sums = cute.let(%core[sums][(_, _), 0, 0, %turn[stage]])
  %load = cute.make_tmem_copy(
      make_tmem_atom(tmem_load, "16x256b", element_type(%sums), %width / 8), %sums)
  cute.if eq(%index, 0) {
    cute.call @wait(%results, %turn)
    cute.tcgen05_fence(after)
  }
  %values = cute.make_fragment((%width / 2, 1, 1), element_type(%sums))
  %at = cute.let((rem(%index, 2), %index / 2))
  cute.copy(%load, partition_src(%load, %sums, %warp * 32)[_, %at[0], %at[1]], %values)
  cute.if eq(%index, @count_sum_pieces(%core) - 1) {
    cute.tmem_wait(loads)
    cute.tcgen05_fence(before)
    cute.if elect() {
      cute.mbarrier_arrive(%results[empty] + %turn[stage],
                           block = where(gt(%results[blocks], 1), 0, none), scope = @scope(%results))
    }
  }
  cute.return %values, (%warp * 32 + %at[0] * 16, %at[1] * %width)
}

cute.func private @scope(%pipe) {
  cute.return where(gt(%pipe[blocks], 1), "cluster", "cta")
}

cute.func private @both(%pipe) {
  cute.return where(gt(%pipe[blocks], 1), 3, none)
}
