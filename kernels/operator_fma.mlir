// The GEMM operator that takes anything: every type, stride and alignment, with no workspace. It
// uses no tensor cores, so f32 is multiplied as f32. docs/operators.md describes the arguments.
//
// A block of 16 x 16 threads computes a tile of d. Its operands pass through shared memory, where
// they already have the accumulator's type, while those of the next step load into registers.
cute.import "lib/operator.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (64, 64, 16), %scheduler = @static_scheduler, %accumulator = f32,
                %epilogue_type = f32) {
  %design = cute.make_struct(tile = %tile, scheduler = %scheduler, accumulator = %accumulator)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace,
                          %epilogue_type)
}

cute.func private @launch(%design, %problem) {
  cute.assert(eq(%problem[splits], 1), "this kernel does not split K")
  %tiles = cute.call @count_tiles(%problem[d], %design[tile])
  %resident = cute.let(64 / bit_width(%design[accumulator]))
  %scheduler = cute.let(%design[scheduler])
  %schedule = cute.call %scheduler(size(%tiles), sm_count() * %resident, %problem[counter])
  cute.launch @gemm_kernel(%design, %schedule, @make_tile_order(%tiles, 8), %problem)
      grid(%schedule[clusters]) block(256) min_blocks(%resident)
}

// Neighbouring threads read neighbouring elements. A padded line keeps their stores in other banks.
cute.func private @open_operand(%t, %rows, %columns, %type) {
  %threads = cute.where(@is_column_major(%t), "(32,8):(1,32)", "(16,16):(16,1)")
  %shared = cute.alloc_smem_tensor(%type, ((%rows, %columns):(1, %rows + 4)))
  cute.return make_struct(source = %t, copy = make_tiled_copy(%threads, (1, 1)), shared = %shared)
}

cute.func private @fetch(%x, %row, %k, %batch) {
  %share = cute.call @make_share(@by_copy, %x[copy], thread_idx(), get_shape(%x[shared]),
                                 (%row, %k, %batch))
  cute.return @read_share(%share, %x[source])
}

cute.func private @stage(%x, %values) {
  cute.copy(convert(%values, element_type(%x[shared])), partition(%x[copy], %x[shared], thread_idx()))
}

// The thread's piece `which` of 16 along a line of shared memory, repeated to the shape of the sums.
cute.func private @piece(%x, %k, %which, %sums, %profile) {
  %part = cute.local_tile(%x[shared][_, %k], size<[0]>(%x[shared]) / 16, %which)
  %values = cute.make_fragment_like(%part)
  cute.copy(%part, %values)
  cute.return broadcast(%values, %sums, %profile)
}

cute.func private @by_blocks(%shape, %tile, %thread) {
  cute.return local_tile(%tile, %shape, (%thread / 16, rem(%thread, 16)))
}

cute.kernel @gemm_kernel(%design, %schedule, %order, %problem) {
  %tile = cute.let(%design[tile])
  %a = cute.call @open_operand(%problem[a], %tile[0], %tile[2], %design[accumulator])
  %b = cute.call @open_operand(%problem[b], %tile[1], %tile[2], %design[accumulator])
  %start = cute.call @start_walk(%schedule)
  cute.grid_wait
  %end = cute.while carry(%walk = %start) {
    cute.yield @has_tile(%walk)
  } do {
    %at = cute.call @tile_coordinate(%walk[tile], %order)
    %origin = cute.let((%at[0] * %tile[0], %at[1] * %tile[1], %at[2]))
    %sums = cute.make_fragment((%tile[0] / 16, %tile[1] / 16), %design[accumulator])
    cute.fill(%sums, 0)
    %unused_a, %unused_b = cute.for %k = 0 to size<[1]>(%problem[a]) step %tile[2]
        carry(%ra = @fetch(%a, %origin[0], 0, %at[2]), %rb = @fetch(%b, %origin[1], 0, %at[2])) {
      cute.call @stage(%a, %ra)
      cute.call @stage(%b, %rb)
      cute.sync_threads
      %next_a = cute.call @fetch(%a, %origin[0], %k + %tile[2], %at[2])
      %next_b = cute.call @fetch(%b, %origin[1], %k + %tile[2], %at[2])
      cute.static_for %i = 0 to %tile[2] {
        cute.copy(fma(@piece(%a, %i, thread_idx() / 16, %sums, (_, 0)),
                      @piece(%b, %i, rem(thread_idx(), 16), %sums, (0, _)), %sums), %sums)
      }
      cute.sync_threads
      cute.yield %next_a, %next_b
    }
    %share = cute.call @make_share(@by_blocks, get_shape(%sums), thread_idx(), (%tile[0], %tile[1]),
                                   %origin)
    cute.call @write_share(%share, @fuse(%problem[epilogue], %sums, %share), %problem[d])
    cute.yield @next_tile(%walk)
  }
}
