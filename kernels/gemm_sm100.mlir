// d = a * b on Blackwell, batched, for f16 or bf16, accumulating in f32. Each operand is contiguous
// along its rows or its columns, and these start on 16 bytes. No Blackwell GPU has run it.
//
// The grid is persistent: each cluster, a pair of blocks or a single one, walks over tiles of d. A
// block has 128 rows of the tile. One thread of its fifth warp feeds a ring of stages by TMA, and
// one of the even block's sixth multiplies them. The sums go to two accumulators in tensor memory
// in turn, so the first four warps store one tile while the next is multiplied.
cute.import "lib/epilogue.mlir"
cute.import "lib/tcgen05_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %tile = (128, 256, 64), %stages = 4, %cluster = (2, 1), %band = 16) {
  cute.call @require_same_type(%a, "a", %b, "b")
  cute.assert(eq(bit_width(%a), 16), "'a' must hold f16 or bf16, but holds {}", element_type(%a))
  %ma, %mb, %md = cute.call @gemm_operands(%a, %b, %d, aligned = true)
  %tiles = cute.ceil_div(get_shape(%md), (%tile[0] * %cluster[0], %tile[1] * %cluster[1], 1))
  %plan = cute.call @plan_tcgen05(%ma, %mb, %tiles, %tile, %stages, %cluster, %band)
  %clusters = cute.min(size(%tiles), max(1, sm_count() / size(%cluster)))
  cute.launch @gemm_kernel(%plan, @make_tile_store(%md, %plan[piece], 4))
      grid(%clusters * size(%cluster)) block(192) cluster(size(%cluster)) min_blocks(1)
}

cute.kernel @gemm_kernel(%plan, %d) {
  %core = cute.call @open_tcgen05(%plan)
  %store = cute.call @open_tile_store(%d)
  // All that came before may overlap the end of the stream's previous kernel.
  cute.grid_wait
  %warp = cute.warp_idx
  %first = cute.let(block_idx() / size(%plan[cluster]))
  %stride = cute.let(grid_dim() / size(%plan[cluster]))
  cute.if lt(%warp, 4) {
    cute.call @store_tiles(%core, %store, %warp, %first, %stride)
  } else if eq(%warp, 4) {
    cute.if elect() {
      cute.call @load_tiles(%core, %first, %stride)
    }
  } else if eq(%core[rank], 0) {
    cute.if elect() {
      cute.call @multiply_tiles(%core, %first, %stride)
    }
  }
  cute.call @close_tcgen05(%core)
}

cute.func private @load_tiles(%core, %first, %stride) {
  %end = cute.for %index = %first to size(%core[plan][tiles]) step %stride
      carry(%at = @first_stage()) {
    cute.yield @load_tile(%core, %at, @tile_origin(%core[plan], %index))
  }
  cute.call @drain(%core[pipe], %end)
}

cute.func private @multiply_tiles(%core, %first, %stride) {
  %end, %last = cute.for %index = %first to size(%core[plan][tiles]) step %stride
      carry(%at = @first_stage(), %turn = @first_stage()) {
    %next, %other = cute.call @multiply_tile_into(%core, %at, %turn)
    cute.yield %next, %other
  }
}

cute.func private @store_tiles(%core, %store, %warp, %first, %stride) {
  %last = cute.for %index = %first to size(%core[plan][tiles]) step %stride
      carry(%turn = @first_stage()) {
    %origin = cute.call @tile_origin(%core[plan], %index)
    cute.for %piece = 0 to @count_sum_pieces(%core) {
      %sums, %corner = cute.call @read_sum_piece(%core, %turn, %warp, %piece)
      cute.call @store_rows(%store, %sums, %warp, tuple_add(%origin, %corner))
    } {no_unroll}
    cute.yield @advance(%core[results], %turn)
  }
  cute.call @close_tile_store()
}
