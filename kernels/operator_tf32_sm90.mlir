// The GEMM operator for tf32 on Hopper, where `b` is contiguous along N. docs/operators.md describes
// the arguments.
//
// From shared memory, wgmma reads tf32 only along K. So the kernel computes the transpose, in which
// `b` is wgmma's A, and threads load that into registers.
cute.import "lib/posted_tiles.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (256, 128, 32), %stages = 4, %cluster = (1, 2),
                %scheduler = @static_scheduler, %band = 16) {
  %design = cute.make_struct(tile = permute(%tile, (1, 0, 2)), stages = %stages,
                             cluster = permute(%cluster, (1, 0)), scheduler = %scheduler, band = %band)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace, f32)
}

// For a d that is contiguous along M, the problem has been transposed already.
cute.func private @launch(%design, %given) {
  %problem = cute.where(@is_column_major(%given[b]), @transposed(%given), %given)
  %atom = cute.make_mma_atom(wgmma_rs, f32, n = %design[tile][1])
  cute.call @launch_posted_tiles(%design, %problem, make_tiled_mma(%atom, (%design[tile][0] / 64, 1)),
                                 make_struct(multiply = @multiply, open = none, load = none, store = @store))
}

// A thread has two rows of an MMA that lie 8 apart. This makes them neighbours in memory.
cute.func private @in_pairs(%t) {
  %rows = cute.let(((8, 2, size<[0]>(%t) / 16):(2, 1, 16)))
  cute.return composition(%t, where(eq(rank(%t), 2), (%rows, _), (%rows, _, _)))
}

// A step goes to the tensor cores in halves. While they have one, the threads load the other.
cute.func private @multiply(%shared, %work, %start, %sums, %warp) {
  %mma = cute.let(%shared[mma])
  %pipe = cute.let(%shared[pipe])
  %ta = cute.partition_a(%mma, @in_pairs(%shared[sa]), %warp * 32 + lane_idx())
  %tb = cute.partition_b(%mma, %shared[sb], %warp * 32)
  %values = cute.make_fragment_a(%mma, (%mma[tile][0], %work[plan][tile][2]))
  %half = cute.let(size<[2]>(%values) / 2)
  cute.fill(%sums, 0)
  %next, %last = cute.for %step = 0 to max(1, %work[plan][steps])
      carry(%at = %start, %before = %start) {
    cute.call @wait(%pipe, %at)
    cute.static_for %first = 0 to 2 * %half step %half {
      cute.static_for %i = %first to %first + %half {
        cute.copy(%ta[_, _, %i, %at[stage]], %values[_, _, %i])
      }
      cute.wgmma_fence(%sums, local_tile(%values[_, 0, _], (4, %half), (0, %first / %half)))
      cute.static_for %i = %first to %first + %half {
        cute.gemm(%mma, %values[_, _, %i], %tb[_, _, %i, %at[stage]], %sums)
      }
      cute.wgmma_commit
      cute.wgmma_wait(1)
      cute.if and(eq(%first, 0), gt(%step, 0)) {
        cute.call @release(%pipe, %before)
      }
    }
    // One lane releases the stage, which all have read.
    cute.sync_warp
    cute.yield @advance(%pipe, %at), %at
  } {no_unroll}
  cute.return %next, %last
}

// Straight from the registers: a warp's 16 rows are 64 bytes in each line of d.
cute.func private @store(%d, %epilogue, %sums, %origin) {
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16))
  cute.static_for %piece = 0 to size(%sums) / 16 {
    %share = cute.call @make_share(@by_pairs, %mma, lane_idx(), (16, 32),
                                   (%origin[0] / 16 * 16, %origin[1] + 32 * %piece, %origin[2]))
    cute.call @write_share(%share, @fuse(%epilogue, local_tile(coalesce(%sums), 16, %piece), %share), %d)
  }
}

cute.func private @by_pairs(%mma, %tile, %thread) {
  cute.return partition_c(%mma, @in_pairs(%tile), %thread)
}
