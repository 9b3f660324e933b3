// The grouped GEMM operator for Hopper. docs/operators.md describes the arguments.
//
// Only the device knows the groups. So each role of a block goes through them all, counts their
// tiles, and takes every n-th.
//
// Where groups divide the rows, a tile starts at any row, and may read those of the next group,
// whose results it drops. Where they divide K, it must read zeros instead: see @from_any_start.
cute.import "lib/fused_store.mlir"
cute.import "lib/operator.mlir"
cute.import "lib/tma_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %row_ends = none, %k_ends = none,
                %activation = none, %tile = (128, 256, 64), %stages = 4, %cluster = (1, 2),
                %promote = false, %band = 16, %scale_block = none) {
  cute.assert(ne(is_none(%row_ends), is_none(%k_ends)), "give either 'row_ends' or 'k_ends'")
  %scales, %rest = cute.call @take_block_scales(%epilogue, %scale_block, %tile)
  %design = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster, scales = %scales,
                             promote = or(%promote, not(is_none(%scales))),
                             band = ceil_div(%band, %cluster[0]))
  cute.call @run_operator(@launch, %design, %a, %b, %d, %rest, %activation, %workspace, f32,
                          %row_ends, %k_ends)
}

cute.func private @launch(%design, %problem) {
  %tile = cute.let(%design[tile])
  %cluster = cute.let(%design[cluster])
  %by_rows = cute.is_none(%problem[k_ends])
  %a = cute.call @from_any_start(@with_aligned_lines(%problem[a], "a"), %by_rows)
  %b = cute.call @from_any_start(@with_aligned_lines(%problem[b], "b"), %by_rows)
  %d = cute.let(%problem[d])
  %mma = cute.call @make_tile_mma(%a, %b, %tile, %design[promote])
  %tiles = cute.call @count_tiles(%d, (%tile[0] * %cluster[0], %tile[1] * %cluster[1]))
  %plan = cute.make_struct(
      tile = %tile, stages = %design[stages], cluster = %cluster, promote = %design[promote],
      band = %design[band], tiles = %tiles, by_rows = %by_rows, scales = %design[scales],
      ends = where(%by_rows, %problem[row_ends], %problem[k_ends]),
      total = where(%by_rows, size<[0]>(%d), size<[1]>(%a)),
      steps = @narrow(max(1, ceil_div(size<[1]>(%a), %tile[2]))))
  %clusters = cute.min(size(@with_group_tiles(%problem, %tiles)),
                       max(1, sm_count() / size(%cluster)))
  cute.launch @gemm_kernel(%plan, %mma,
                           @make_tile_load(%a, %tile[0], %tile[2], %plan[stages], %cluster[1]),
                           @make_tile_load(%b, %tile[1], %tile[2], %plan[stages], %cluster[0]),
                           @make_fused_store(%d, %mma[tile][1], %mma[threads] / 32), %d,
                           %problem[epilogue])
      grid(%clusters * size(%cluster)) block(128 + %mma[threads]) cluster(size(%cluster))
      min_blocks(1)
}

// For groups that divide K: a view whose batch coordinate is where K starts. The last step of a
// group ends where the group does, and the first starts below 0, where TMA gives zeros.
cute.func private @from_any_start(%t, %by_rows) {
  %stride = cute.get_stride(%t)
  %shape = cute.let((size<[0]>(%t), size<[1]>(%t), size<[1]>(%t) + 1))
  cute.return where(%by_rows, %t,
                    make_tensor(get_iterator(%t), (%shape:(%stride[0], %stride[1], %stride[1]))))
}

cute.kernel @gemm_kernel(%plan, %mma, %a, %b, %store, %d, %epilogue) {
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout], align = 128)
  %buffers = cute.call @open_fused_store(%store)
  %pipe = cute.call @make_pipeline(%plan[stages], %mma[threads] / 32, size(%plan[cluster]))
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%a[atom])
    cute.tma_prefetch(%b[atom])
  }
  cute.call @publish_barriers(size(%plan[cluster]))
  cute.grid_release
  cute.grid_wait
  %shared = cute.make_struct(plan = %plan, pipe = %pipe, mma = %mma, a = %a, sa = %sa, b = %b,
                             sb = %sb, store = %buffers, d = %d, epilogue = %epilogue)
  cute.call @run_roles(@produce, @consume, %shared, %warp, %mma[threads] / 128,
                       producer_registers = where(is_none(%plan[scales]), 40, 24))
}

// Calls `stage = body(context, stage, work)` for each tile of this block. The work has the tile's
// `origin` in d, its group's `start` and `end`, and a `plan` with its steps.
cute.func private @each_tile(%plan, %body, %context) {
  %blocks = cute.size(%plan[cluster])
  %unused, %left, %last = cute.for %group = 0 to @narrow(size(%plan[ends]))
      carry(%start = 0, %first = @narrow(block_idx()) / %blocks, %outer = @first_stage()) {
    %end = cute.call @group_end(%plan[ends], %group, %start, %plan[total])
    %rows = cute.where(%plan[by_rows], ceil_div(%end - %start, %plan[tile][0] * %plan[cluster][0]),
                       %plan[tiles][0])
    %steps = cute.where(%plan[by_rows], %plan[steps],
                        max(1, ceil_div(%end - %start, %plan[tile][2])))
    %count = cute.let(%rows * %plan[tiles][1])
    %next, %after = cute.while carry(%index = %first, %at = %outer) {
      cute.yield lt(%index, %count)
    } do {
      %corner = cute.call @block_corner(%plan, @in_bands(%index, %rows, %plan[tiles][1], %plan[band]))
      %work = cute.make_struct(
          origin = (where(%plan[by_rows], %start, 0) + %corner[0], %corner[1], %group),
          start = %start, end = %end, plan = update_struct(%plan, steps = %steps))
      cute.yield %index + @narrow(grid_dim()) / %blocks, %body(%context, %at, %work)
    }
    cute.yield %end, %next - %count, %after
  } {no_unroll}
  cute.return %last
}

// As @tile_coordinate, for a number of rows that the host does not know.
cute.func private @in_bands(%index, %rows, %columns, %band) {
  %top = cute.let(%index / %columns / %band * %band)
  %height = cute.min(%band, %rows - %top)
  %within = cute.let(%index - %top * %columns)
  cute.return (%top + rem(%within, %height), %within / %height)
}

cute.func private @produce(%shared, %warp) {
  cute.if eq(%warp, 0) {
    cute.if elect() {
      cute.call @drain(%shared[pipe], @each_tile(%shared[plan], @load_tile, %shared))
    }
  }
}

cute.func private @load_tile(%shared, %at, %work) {
  %plan = cute.let(%work[plan])
  %origin = cute.let(%work[origin])
  %first_k = cute.let(%work[end] - %work[start] - %plan[steps] * %plan[tile][2])
  cute.return @load_steps(%plan, %shared[pipe], %at, %shared[a], %shared[sa], %shared[b],
                          %shared[sb],
                          where(%plan[by_rows], %origin, (%origin[0], %origin[1], %work[start])),
                          first_k = where(%plan[by_rows], 0, %first_k))
}

cute.func private @consume(%shared, %warp) {
  %plan = cute.let(%shared[plan])
  %sums = cute.make_fragment_c(%shared[mma], (%plan[tile][0], %plan[tile][1]))
  cute.fill(%sums, 0)
  %context = cute.make_struct(shared = %shared, warp = %warp, sums = %sums)
  %end = cute.call @each_tile(%plan, @take_tile, %context)
  cute.call @close_fused_store(%shared[store])
}

// A warpgroup that has no row of the group leaves the tensor cores to the other.
cute.func private @take_tile(%context, %start, %work) {
  %pipe = cute.let(%context[shared][pipe])
  %row = cute.let(%work[origin][0] + %context[warp] / 4 * 64)
  %next = cute.if or(not(%work[plan][by_rows]), lt(%row, %work[end])) {
    cute.yield @compute_tile(%context[shared], %context[warp], %context[sums], %start, %work)
  } else {
    %after = cute.for %step = 0 to %work[plan][steps] carry(%at = %start) {
      cute.call @wait(%pipe, %at)
      cute.call @release(%pipe, %at)
      cute.yield @advance(%pipe, %at)
    } {no_unroll}
    cute.yield %after
  }
  cute.return %next
}

cute.func private @compute_tile(%shared, %warp, %sums, %at, %work) {
  %plan = cute.let(%work[plan])
  %mma = cute.let(%shared[mma])
  %rows = cute.where(%plan[by_rows], %work[end], size<[0]>(%shared[d]))
  // Either may be d, whose later rows another block writes.
  %e = cute.update_struct(%shared[epilogue], c = @rows_of(%shared[epilogue][c], 0, %rows),
                          aux = @rows_of(%shared[epilogue][aux], 0, %rows))
  cute.if not(and(is_none(%e[c]), is_none(%e[aux]))) {
    cute.fill(%sums, 0)
  }
  %origin = cute.tuple_add(%work[origin], (%warp * 16,))
  %next, %held = cute.call @take_steps(%plan, %shared[pipe], %at, %mma,
                                       partition_a(%mma, %shared[sa], %warp * 32),
                                       partition_b(%mma, %shared[sb], %warp * 32), %sums,
                                       @place_block_scales(%plan[scales], %origin))
  %fused = cute.call @preload_epilogue(%e, %plan[tile], %mma, %origin)
  cute.call @finish_steps(%shared[pipe], %held, %sums)
  %store = cute.where(%plan[by_rows],
                      @cut_fused_store(%shared[store], @rows_of(%shared[d], 0, %rows)),
                      %shared[store])
  cute.if lt(%origin[0], %rows) {
    cute.call @fuse_and_store(%store, %fused, %mma, %sums, %warp, %origin, %origin)
  }
  cute.return %next
}
