// d = a * b on Hopper, batched, for f16 or bf16, accumulating in f32. Each operand is contiguous
// along its rows or its columns, and these start on 16 bytes.
//
// The grid is persistent: each cluster walks over tiles of d. In a block, one thread of the first
// warpgroup feeds a ring of stages by TMA. The other warpgroups multiply, each 64 rows at a time,
// and store their rows. The blocks of a cluster load a part each of the operands that they share,
// and multicast it. TMA reads zeros past an edge, so the loop along K needs no predicate.
cute.import "lib/epilogue.mlir"
cute.import "lib/matmul.mlir"
cute.import "lib/pipeline.mlir"
cute.import "lib/tma_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %tile = (128, 256, 64), %stages = 4, %cluster = (2, 1), %band = 16) {
  cute.call @require_same_type(%a, "a", %b, "b")
  cute.assert(eq(bit_width(%a), 16), "'a' must hold f16 or bf16, but holds {}", element_type(%a))
  %ma, %mb, %md = cute.call @gemm_operands(%a, %b, %d, aligned = true)
  %groups = cute.min(2, ceil_div(%tile[0], 64))
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, element_type(%a), n = %tile[1]), (%groups, 1))
  %tiles = cute.ceil_div(get_shape(%md), (%tile[0] * %cluster[0], %tile[1] * %cluster[1], 1))
  %plan = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster, tiles = %tiles,
                           order = @make_tile_order(%tiles, ceil_div(%band, %cluster[0])),
                           steps = ceil_div(size<[1]>(%ma), %tile[2]))
  %clusters = cute.min(size(%tiles), max(1, sm_count() / size(%cluster)))
  cute.if eq(%plan[steps], 0) {
    cute.call @launch_zeros(%md)
  } else {
    cute.launch @gemm_kernel(%plan, %mma,
                             @make_tile_load(%ma, %tile[0], %tile[2], %stages, %cluster[1]),
                             @make_tile_load(%mb, %tile[1], %tile[2], %stages, %cluster[0]),
                             @make_tile_store(%md, %tile[1], 4 * %groups))
        grid(%clusters * size(%cluster)) block(128 + %mma[threads]) cluster(size(%cluster))
        min_blocks(1)
  }
}

cute.kernel @gemm_kernel(%plan, %mma, %a, %b, %d) {
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout])
  %store = cute.call @open_tile_store(%d)
  %pipe = cute.call @make_pipeline(%plan[stages], %mma[threads] / 32, size(%plan[cluster]))
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%a[atom])
    cute.tma_prefetch(%b[atom])
    cute.tma_prefetch(%d[atom])
  }
  cute.call @publish_barriers(size(%plan[cluster]))
  // All that came before may overlap the end of the stream's previous kernel.
  cute.grid_wait
  cute.grid_release

  // Two consumer warpgroups need the registers that the producers can spare.
  cute.if lt(%warp, 4) {
    cute.if gt(%mma[threads], 128) {
      cute.setmaxnreg_decrease(40)
    }
    cute.if eq(%warp, 0) {
      cute.if elect() {
        cute.call @produce(%plan, %pipe, %a, %sa, %b, %sb)
      }
    }
  } else {
    cute.if gt(%mma[threads], 128) {
      cute.setmaxnreg_increase(232)
    }
    cute.call @consume(%plan, %pipe, %mma, %sa, %sb, %store, %warp - 4)
  }
}

cute.func private @produce(%plan, %pipe, %a, %sa, %b, %sb) {
  %blocks = cute.size(%plan[cluster])
  %end = cute.for %index = block_idx() / %blocks to size(%plan[tiles]) step grid_dim() / %blocks
      carry(%at = @first_stage()) {
    cute.yield @load_steps(%plan, %pipe, %at, %a, %sa, %b, %sb, @tile_origin(%plan, %index))
  }
  cute.call @drain(%pipe, %end)
}

cute.func private @consume(%plan, %pipe, %mma, %sa, %sb, %store, %warp) {
  // From the warp's number, so that ptxas sees that the descriptors are uniform.
  %ta = cute.partition_a(%mma, %sa, %warp * 32)
  %tb = cute.partition_b(%mma, %sb, %warp * 32)
  %blocks = cute.size(%plan[cluster])
  %end = cute.for %index = block_idx() / %blocks to size(%plan[tiles]) step grid_dim() / %blocks
      carry(%start = @first_stage()) {
    %sums = cute.make_fragment_c(%mma, (%plan[tile][0], %plan[tile][1]))
    %next, %last = cute.call @multiply_steps(%plan, %pipe, %start, %mma, %ta, %tb, %sums)
    %origin = cute.call @tile_origin(%plan, %index)
    cute.wgmma_wait(0, %sums)
    cute.call @release(%pipe, %last)
    cute.static_for %m = 0 to size<[1]>(%sums) {
      %row = cute.let(%m * %mma[tile][0] + %warp * 16)
      cute.call @store_rows(%store, %sums[_, %m, 0], %warp, tuple_add(%origin, (%row,)))
    }
    cute.yield %next
  }
  cute.call @close_tile_store()
}
