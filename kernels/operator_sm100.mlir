// The GEMM operator for Blackwell: gemm_sm100.mlir with a choice of scheduler, a fused epilogue,
// and any layout of d. It also takes FP8, 8-bit integers, and f32, which it reads as tf32.
// docs/operators.md describes the arguments. No Blackwell GPU has run it.
//
// With a `scale_block`, the inputs are MXFP8, MXFP4 or NVFP4, and the tensor cores apply the
// epilogue's `scale_a` and `scale_b`. The workspace then has room of those names, to pack them in.
cute.import "lib/fused_store.mlir"
cute.import "lib/operator.mlir"
cute.import "lib/tcgen05_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (128, 256, 64), %stages = 6, %cluster = (2, 1),
                %scheduler = @static_scheduler, %band = 16, %scale_block = none) {
  %scales, %rest = cute.if is_none(%scale_block) {
    cute.yield none, %epilogue
  } else {
    cute.yield @pack_scales(permute(%epilogue[scale_a], (1, 2, 0)),
                            permute(%workspace[scale_a], (1, 2, 0)),
                            permute(%epilogue[scale_b], (2, 1, 0)),
                            permute(%workspace[scale_b], (1, 2, 0)), %scale_block),
               update_struct(%epilogue, scale_a = none, scale_b = none)
  }
  cute.assert(or(is_none(%scales), not(@is_column_major(permute(%d, (1, 2, 0))))),
              "with scales for blocks, the type of 'd' must not say that it is contiguous along M")
  %design = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster,
                             scheduler = %scheduler, band = %band, scales = %scales)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %rest, %activation, %workspace,
                          @epilogue_type(%a, %epilogue, %activation))
}

cute.func private @launch(%design, %problem) {
  cute.assert(is_static(%problem[splits]), "it does not split K, and so takes no partials")
  %tile = cute.let(%design[tile])
  %blocks = cute.size(%design[cluster])
  %tiles = cute.call @count_tiles(%problem[d], (%tile[0] * %blocks, %tile[1]))
  %plan = cute.call @plan_tcgen05(
      @with_aligned_lines(%problem[a], "a"), @with_aligned_lines(%problem[b], "b"), %tiles, %tile,
      %design[stages], %design[cluster], %design[band], %design[scales])
  %scheduler = cute.let(%design[scheduler])
  %schedule = cute.call %scheduler(size(%tiles), max(1, sm_count() / %blocks), %problem[counter])
  cute.launch @gemm_kernel(%plan, %schedule, %problem[epilogue],
                           @make_fused_store(%problem[d], %plan[piece], 4, %problem[epilogue][type]))
      grid(%schedule[clusters] * %blocks) block(192) cluster(%blocks) min_blocks(1)
}

cute.kernel @gemm_kernel(%plan, %schedule, %epilogue, %d) {
  %walk = cute.call @start_walk(%schedule, size(%plan[cluster]), followers = 6)
  %core = cute.call @open_tcgen05(%plan)
  %store = cute.call @open_fused_store(%d)
  cute.grid_wait
  %warp = cute.warp_idx
  cute.if lt(%warp, 4) {
    cute.call @store_tiles(%core, %walk, %store, %epilogue, %warp)
  } else if eq(%warp, 4) {
    cute.if elect() {
      cute.call @load_tiles(%core, %walk)
    }
  } else if elect() {
    cute.call @multiply_tiles(%core, %walk)
  }
  cute.call @close_tcgen05(%core)
}

cute.func private @load_tiles(%core, %start) {
  %last, %end = cute.while carry(%walk = %start, %at = @first_stage()) {
    cute.yield @has_tile(%walk)
  } do {
    %next = cute.call @load_tile(%core, %at, @tile_origin(%core[plan], %walk[tile]))
    cute.yield @lead_to_next_tile(%walk), %next
  }
  cute.call @drain(%core[pipe], %end)
}

// In the odd block of a pair it only walks along, so that all blocks have as many followers.
cute.func private @multiply_tiles(%core, %start) {
  %last, %end, %unused = cute.while carry(
      %walk = %start, %at = @first_stage(), %turn = @first_stage()) {
    cute.yield @has_tile(%walk)
  } do {
    %next, %other = cute.if eq(%core[rank], 0) {
      %stage, %accumulator = cute.call @multiply_tile_into(%core, %at, %turn)
      cute.yield %stage, %accumulator
    } else {
      cute.yield %at, %turn
    }
    cute.yield @follow_to_next_tile(%walk, whole_warp = false), %next, %other
  }
}

cute.func private @store_tiles(%core, %start, %store, %epilogue, %warp) {
  %piece = cute.let((16, %core[plan][piece]))
  // To the epilogue, a piece is one atom of an MMA of one warp.
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), permutation = %piece)
  %last, %end = cute.while carry(%walk = %start, %turn = @first_stage()) {
    cute.yield @has_tile(%walk)
  } do {
    %tile = cute.call @tile_origin(%core[plan], %walk[tile])
    cute.for %index = 0 to @count_sum_pieces(%core) {
      %sums, %corner = cute.call @read_sum_piece(%core, %turn, %warp, %index)
      %origin = cute.tuple_add(%tile, %corner)
      cute.call @fuse_and_store(%store, @preload_epilogue(%epilogue, %piece, %mma, %origin), %mma,
                                @with_sign_of(%sums, %core[plan][mma][a_type]), %warp, %origin,
                                %origin)
    } {no_unroll}
    cute.yield @follow_to_next_tile(%walk), @advance(%core[results], %turn)
  }
  cute.call @close_fused_store(%store)
}
