// The GEMM operator for block-scaled FP8 on Hopper, dense or with groups of rows. docs/operators.md
// describes the arguments.
//
// A step of 128 along K has a scale for each row of a, and one for each 128 columns of b. They ride
// in the step's stage, where cp.async puts them, so they may have any strides. A warpgroup adds each
// product to its sums, times the scales, while the other uses the tensor cores.
cute.import "lib/posted_tiles.mlir"
cute.import "lib/row_scales.mlir"

cute.func @gemm(%a, %b, %d, %epilogue, %workspace = none, %row_ends = none, %activation = none,
                %tile = (128, 256, 128), %stages = 4, %cluster = (1, 1),
                %scheduler = @static_scheduler, %band = 16) {
  cute.assert(eq((%tile[2], rem(128, %tile[0]), rem(256, %tile[1])), (128, 0, 0)),
              "a tile of {} cannot take scales in blocks of 128", %tile)
  cute.call @require_apart(%d, "d", %epilogue[scale_a], "scale_a")
  cute.call @require_apart(%d, "d", %epilogue[scale_b], "scale_b")
  %design = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster,
                             scheduler = %scheduler, band = %band,
                             scale_a = %epilogue[scale_a], scale_b = %epilogue[scale_b])
  cute.call @run_operator(@launch, %design, %a, %b, %d,
                          update_struct(%epilogue, scale_a = none, scale_b = none), %activation,
                          %workspace, f32, %row_ends)
}

cute.func private @launch(%design, %problem) {
  %loop = cute.make_struct(multiply = @multiply, open = @open, load = @load_scales, stages = none,
                           holds = false, scale_a = %design[scale_a], scale_b = %design[scale_b])
  cute.call @launch_posted_tiles(%design, %problem,
                                 @make_tile_mma(%problem[a], %problem[b], %design[tile], true), %loop)
}

// A stage has the scales of the rows, with a thread's two side by side, and then two of columns.
cute.func private @open(%loop, %plan) {
  %layout = cute.make_layout((%plan[tile][0] + 2, %plan[stages]))
  cute.return update_struct(%loop, stages = alloc_smem_tensor(f32, %layout, align = 8))
}

cute.func private @load_scales(%shared, %work, %at, %step) {
  %loop = cute.let(%shared[loop])
  %source = cute.let(%work[source])
  %stage = cute.get_iterator(%loop[stages][_, %at[stage]])
  %height = cute.let(%work[plan][tile][0])
  %lane = cute.lane_idx
  cute.static_for %first = 0 to %height step 32 {
    cute.call @load_scale(%loop[scale_a], (%source[2], %source[0] + %first + %lane, %step),
                          %stage + %first + layout_eval(%lane, "(8,2,2):(2,1,16)"))
  }
  cute.if lt(%lane, 2) {
    cute.call @load_scale(%loop[scale_b], (%source[2], %step, %source[1] / 128 + %lane),
                          %stage + %height + %lane)
  }
}

// Past an edge it is 0.
cute.func private @load_scale(%scales, %place, %to) {
  %from = cute.make_tensor(get_iterator(domain_offset(%scales, %place)), 1)
  cute.copy(make_copy_atom(cp_async_zfill, f32, 32), %from, make_tensor(%to, 1))
      if in_bounds(%place, %scales)
}

cute.func private @multiply(%shared, %work, %start, %sums, %warp) {
  %mma = cute.let(%shared[mma])
  %pipe = cute.let(%shared[pipe])
  %steps = cute.let(%work[plan][steps])
  %ta = cute.partition_a(%mma, %shared[sa], %warp * 32)
  %tb = cute.partition_b(%mma, %shared[sb], %warp * 32)
  %product = cute.make_fragment_c(%mma, (%mma[tile][0], %mma[tile][1]))
  cute.fill(%product, 0)
  cute.fill(%sums, 0)
  // If ptxas knew this, it would give each product registers of its own, and spill.
  %never = cute.lt(%work[plan][tiles][0], 0)
  %next = cute.for %step = 0 to max(1, %steps) carry(%at = %start) {
    %of_rows = cute.make_fragment(2, f32)
    %of_columns = cute.make_fragment(2, f32)
    cute.static_for %atom = 0 to size<[2]>(%sums) {
      %is_last = cute.eq(%atom, size<[2]>(%sums) - 1)
      cute.wgmma_fence(%product, %sums)
      cute.gemm(%mma, %ta[_, _, _, %at[stage]],
                local_tile(%tb[_, _, _, %at[stage]], (size<[0]>(%tb), 1, size<[2]>(%tb)), (0, %atom, 0)),
                %product, accumulate = %never)
      cute.wgmma_commit
      cute.if eq(%atom, 0) {
        %stage = cute.get_iterator(%shared[loop][stages][_, %at[stage]])
        cute.copy(make_tensor(%stage + 16 * %warp + lane_idx() / 4 * 2, 2), %of_rows)
        cute.copy(make_tensor(%stage + %mma[tile][0], 2), %of_columns)
      }
      // Here the wait for the next stage is hidden behind the product.
      cute.if and(%is_last, lt(%step + 1, %steps)) {
        cute.call @wait(%pipe, @advance(%pipe, %at))
      }
      cute.wgmma_wait(0, %product)
      cute.if %is_last {
        cute.call @release(%pipe, %at)
      }
      cute.call @add_scaled_rows(%sums[_, 0, %atom], %product, %of_rows * %of_columns[%atom])
    }
    cute.yield @advance(%pipe, %at)
  } {no_unroll}
  cute.return %next, none
}
