// The GEMM operator for every target: gemm_sm80.mlir made persistent, with a choice of scheduler, a
// fused epilogue and any layout of d. docs/operators.md describes the arguments.
cute.import "lib/async_mainloop.mlir"
cute.import "lib/operator.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (128, 128, 32), %stages = 5, %scheduler = @static_scheduler) {
  %design = cute.make_struct(tile = %tile, stages = %stages, scheduler = %scheduler)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace, f32)
}

cute.func private @launch(%design, %problem) {
  %tile = cute.let(%design[tile])
  %a = cute.call @with_aligned_lines(%problem[a], "a")
  %b = cute.call @with_aligned_lines(%problem[b], "b")
  cute.call @require_same_type(%a, "a", %b, "b")
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, element_type(%a)), (2, 2))
  %tiles = cute.call @count_tiles(%problem[d], %tile)
  %bytes = cute.let((%tile[0] + %tile[1]) * %tile[2] * %design[stages] * 2)
  %scheduler = cute.let(%design[scheduler])
  %schedule = cute.call %scheduler(size(%tiles), sm_count() * min(2, target_smem() / %bytes),
                                   %problem[counter])
  %length = cute.let(ceil_div(size<[1]>(%a), %tile[2] * %problem[splits]) * %tile[2])
  cute.launch @gemm_kernel(%design, %schedule, %mma, @make_tile_order(%tiles, 8), %length,
                           update_struct(%problem, a = %a, b = %b))
      grid(%schedule[clusters]) block(%mma[threads]) min_blocks(2)
}

// Part `index` of K, in parts of `length`.
cute.func private @part_of_k(%t, %index, %length) {
  %left = cute.min(%length, max(0, size<[1]>(%t) - %index * %length))
  cute.return make_tensor(get_iterator(%t) + %index * %length * get_stride(%t)[1],
                          ((size<[0]>(%t), %left, size<[2]>(%t)):get_stride(%t)))
}

cute.kernel @gemm_kernel(%design, %schedule, %mma, %order, %length, %problem) {
  %tile = cute.let(%design[tile])
  %start = cute.call @start_walk(%schedule)
  cute.grid_wait
  %end = cute.while carry(%walk = %start) {
    cute.yield @has_tile(%walk)
  } do {
    %at = cute.call @tile_coordinate(%walk[tile], %order)
    %batch = cute.call @narrow(%at[2])
    %part = cute.rem(%batch, %problem[splits])
    %sums = cute.call @multiply_tile(%mma, @part_of_k(%problem[a], %part, %length),
                                     @part_of_k(%problem[b], %part, %length), %tile,
                                     %design[stages], (%at[0], %at[1], %batch / %problem[splits]))
    // One row of atoms at a time, so that the epilogue's operands take few registers.
    cute.static_for %m = 0 to size<[1]>(%sums) {
      %origin = cute.let((%at[0] * %tile[0] + %m * %mma[tile][0], %at[1] * %tile[1], %batch))
      %share = cute.call @make_share(@by_mma, %mma, thread_idx(), (%mma[tile][0], %tile[1]),
                                     %origin)
      %results = cute.call @fuse(%problem[epilogue], %sums[_, %m, _], %share)
      cute.call @write_share(%share, %results, %problem[d])
    }
    cute.yield @next_tile(%walk)
  }
}
