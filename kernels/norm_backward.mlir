// The gradients of norm.mlir, from its `rstd`, and for LayerNorm its `mean`. After a residual, `x`
// is its `total`, the gradient `dtotal` of that is added to dx, and dx serves both summands. dx may
// be dy, x or dtotal.
//
// `dw` and `dbias` need `partials`, an f32 scratch tensor of (2, P, columns). At most P blocks or
// clusters run, so P is best the number of multiprocessors. Sums are always made in the same order.
//
// Teams walk over the rows with the next one in flight: see lib/row_tiling.mlir. A thread sums its
// columns of dw and dbias in registers, and in `partials` if it has more than `thread_values`. A
// second kernel adds up the partial sums.
cute.import "lib/row_buffers.mlir"
cute.import "lib/row_checks.mlir"

cute.func @norm_backward(%dy, %x, %rstd, %dx, %w = none, %mean = none, %dtotal = none, %dw = none,
                         %dbias = none, %partials = none, %threads = 512, %thread_values = 32,
                         %cluster = 16) {
  %of = cute.make_struct(dy = %dy, x = %x, rstd = %rstd, dx = %dx, w = %w, mean = %mean,
                         dtotal = %dtotal, dw = %dw, dbias = %dbias, partials = %partials,
                         kept = 0, threads = %threads)
  cute.call @check_operands(%of)
  cute.call @require_count(%thread_values, "thread_values")
  %columns = cute.size<[0]>(@as_rows(%x))
  %vectors = cute.and(@has_row_vectors(%dy), @has_row_vectors(%x), @has_row_vectors(%dx),
                      @has_row_vectors(%w), @has_row_vectors(%dtotal), @has_row_vectors(%partials))
  // Accesses of single elements take registers from the sums.
  %count = cute.if %vectors {
    cute.yield @launch_teams(%of, %thread_values, %cluster, true)
  } else {
    cute.yield @launch_teams(%of, %thread_values / 4, %cluster, false)
  }
  cute.if or(@is_wanted(%of, 0), @is_wanted(%of, 1)) {
    cute.launch @add_partials_kernel(%partials, @narrow(%count), %dw, %dbias)
        grid(ceil_div(%columns, 32)) block(4, 32)
  }
}

// Returns the count of partial sums.
cute.func private @launch_teams(%of, %values, %cluster, %vectors) {
  %groups = cute.if is_none(%of[partials]) {
    cute.yield sm_count()
  } else {
    cute.yield size<[1]>(%of[partials])
  }
  %kept = cute.max(1, %values / 8)
  // A run-time length needs registers too, of which half the threads have twice as many.
  %threads = cute.where(is_static(get_shape(%of[x])[-1]), %of[threads],
                        ceil_div(%of[threads], 64) * 32)
  %bits = cute.let(bit_width(%of[x]) + bit_width(%of[dy]) + @bits_of(%of[dtotal]))
  %design = cute.call @row_design(
      %of[x], %bits, %threads, %kept * %bits, %threads * %kept * %bits, %cluster, filled = %threads,
      stages = 2, fixed_bits = @bits_of(%of[w]), reserve = 1024 + 32 * %of[threads],
      groups = %groups, registers = min(248, 512 / ceil_div(%threads, 128) / 8 * 8))
  cute.return @launch_row_kernel(@norm_backward_kernel, %design, update_struct(%of, kept = %kept),
                                 %vectors)
}

cute.kernel @norm_backward_kernel(%tiling, %of) {
  %first = cute.call @place_in_rows(%tiling)
  %nothing = cute.broadcast(convert(0, f32), where(is_none(%of[mean]), 1, 2))
  %team = cute.call @open_row_team(%tiling, %nothing)
  %exchange = cute.alloc_smem_array(f32, 8 * %of[threads], align = 16)
  // Waiting for a cluster empties the L1 cache, so the weights need a buffer too.
  %x, %dy, %dtotal, %w = cute.call @make_row_buffers(%tiling, %of[x], %of[dy], %of[dtotal], %of[w])
  cute.call @fetch_row(%first, %w)
  cute.call @fetch_row(%first, %x, %dy, %dtotal)

  %kept = cute.where(is_static(%tiling[most_chunks]), min(%tiling[most_chunks], %of[kept]),
                     %of[kept])
  %sums = cute.make_fragment((%tiling[width], 8 / %tiling[width], %kept, 2), f32)
  cute.fill(%sums, 0)
  %has_more = cute.gt(%tiling[most_chunks], %kept)
  %step = cute.let(@narrow(grid_dim()) / %tiling[blocks] * %tiling[teams])
  %rounds = cute.call @narrow(ceil_div(%tiling[rows] - %first[group] * %tiling[teams], %step))
  %u, %v = cute.for %round = 0 to %rounds
      carry(%mean = @read_per_row(%first, %of[mean]), %rstd = @read_per_row(%first, %of[rstd])) {
    %at = cute.call @advance(%first, %round, %step)
    %next = cute.call @advance(%first, %round + 1, %step)
    cute.call @fetch_row(%next, %x, %dy, %dtotal)
    %next_mean = cute.call @read_per_row(%next, %of[mean])
    %next_rstd = cute.call @read_per_row(%next, %of[rstd])
    cute.cp_async_wait(1)

    %row = cute.make_struct(x = %x, dy = %dy, dtotal = %dtotal, w = %w, mean = %mean, rstd = %rstd)
    %own = cute.for %chunk = 0 to %tiling[chunks] carry(%so_far = %nothing) {
      %normal, %gradient, %weighted = cute.call @read_terms(%at, %row, %chunk)
      %both = cute.call @make_pair(reduce(%weighted * %normal, add), reduce(%weighted, add))
      cute.yield %so_far + local_tile(%both, size(%nothing), 0)
    } {no_unroll}
    %totals = cute.call @reduce_in_team(%team, %own, add, 0, %round)
    %means = cute.mul(%totals, rcp(convert(%tiling[columns], f32), fast = true))

    cute.static_for %chunk = 0 to %kept {
      // Without this branch, LLVM puts off all the sums until the last chunk, and they spill.
      cute.if @in_row(%at, %chunk)[0] {
        %dw, %dbias = cute.call @write_dx(%at, %of, %row, %means, %chunk)
        cute.copy(%sums[_, _, %chunk, 0] + %dw, %sums[_, _, %chunk, 0])
        cute.copy(%sums[_, _, %chunk, 1] + %dbias, %sums[_, _, %chunk, 1])
      }
    }
    cute.if %has_more {
      cute.for %chunk = %kept to %tiling[chunks] {
        %dw, %dbias = cute.call @write_dx(%at, %of, %row, %means, %chunk)
        cute.call @add_to_partials(%at, %of, 0, %chunk, %dw, %round)
        cute.call @add_to_partials(%at, %of, 1, %chunk, %dbias, %round)
      }
    }
    cute.yield %next_mean, %next_rstd
  }

  cute.static_for %which = 0 to 2 {
    cute.if @is_wanted(%of, %which) {
      cute.static_for %chunk = 0 to %kept {
        cute.call @add_teams(%first, %exchange, %sums[_, _, %chunk, %which], %chunk,
                             %of[partials][%which, %first[group], _])
      }
    }
  }
}

// Four lanes take a column, with 16 loads each in flight.
cute.kernel @add_partials_kernel(%partials, %count, %dw, %dbias) {
  cute.grid_wait
  %column = cute.let(block_idx() * 32 + thread_idx(1))
  %exists = cute.lt(%column, size<[2]>(%partials))
  cute.static_for %which = 0 to 2 {
    %result = cute.where(eq(%which, 0), %dw, %dbias)
    cute.if not(is_none(%result)) {
      %own = cute.for %from = thread_idx() to where(%exists, %count, 0) step 64
          carry(%sum = convert(0, f32)) {
        %values = cute.broadcast(convert(0, f32), 16)
        cute.copy(composition(domain_offset(%partials[%which, _, %column], %from), 16:4), %values)
            if in_bounds(make_tensor(%from, 16:4), %count)
        cute.yield %sum + reduce(%values, add)
      }
      %sum = cute.warp_reduce(%own, add, width = 4)
      cute.if and(%exists, eq(thread_idx(), 0)) {
        cute.store(%result, %column, convert(%sum, element_type(%result)))
      }
    }
  }
}

cute.func private @advance(%first, %rounds, %step) {
  cute.return update_struct(%first, row = %first[row] + convert(%rounds, i64) * convert(%step, i64),
                            stage = rem(%rounds, 2))
}

// A piece of the normalized x, of dy, and of dy * w.
cute.func private @read_terms(%at, %row, %chunk) {
  %dy = cute.call @read_piece(%at, %row[dy], %chunk)
  cute.return (@read_piece(%at, %row[x], %chunk) - %row[mean]) * %row[rstd], %dy,
              %dy * @read_piece(%at, %row[w], %chunk, padding = 1)
}

// Returns what the piece adds to dw and to dbias.
cute.func private @write_dx(%at, %of, %row, %means, %chunk) {
  %normal, %dy, %weighted = cute.call @read_terms(%at, %row, %chunk)
  %centered = cute.where(is_none(%of[mean]), %weighted, %weighted - %means[size(%means) - 1])
  %dtotal = cute.call @read_piece(%at, %row[dtotal], %chunk, padding = -0.0)
  cute.call @write_piece(%at, %of[dx], %chunk,
                         fma(fma(%normal, -%means[0], %centered), %row[rstd], %dtotal))
  cute.return %dy * %normal, %dy
}

// Only a team that is a whole block has such chunks.
cute.func private @add_to_partials(%at, %of, %which, %chunk, %values, %round) {
  cute.if @is_wanted(%of, %which) {
    %partial = cute.let(%of[partials][%which, %at[group], _])
    %sum = cute.if eq(%round, 0) {
      cute.yield %values
    } else {
      cute.yield %values + @read_piece(%at, %partial, %chunk)
    }
    cute.call @write_piece(%at, %partial, %chunk, %sum)
  }
}

// Adds up one chunk of the sums of a block's teams.
cute.func private @add_teams(%at, %exchange, %sums, %chunk, %partial) {
  %tiling = cute.let(%at[tiling])
  cute.if eq(%tiling[teams], 1) {
    cute.call @write_piece(%at, %partial, %chunk, %sums)
  } else {
    %length = cute.let(8 * %tiling[threads])
    %all = cute.make_tensor(%exchange, (%length, %tiling[teams]))
    %own = cute.call @piece_columns(%at, 0)
    cute.copy(%sums, composition(domain_offset(%all[_, thread_idx(1)], %own[0]), get_layout(%own)))
    cute.sync_threads
    %count = cute.min(%length, %tiling[columns] - %chunk * %length)
    cute.for %i = thread_idx(1) * %tiling[threads] + thread_idx() to %count
        step %tiling[threads] * %tiling[teams] {
      %total = cute.for %team = 0 to %tiling[teams] carry(%sum = convert(0, f32)) {
        cute.yield %sum + %all[%i, %team]
      }
      cute.store(%partial, %chunk * %length + %i, %total)
    }
    cute.sync_threads
  }
}

cute.func private @is_wanted(%of, %which) {
  cute.return not(is_none(where(eq(%which, 0), %of[dw], %of[dbias])))
}

cute.func private @check_operands(%of) {
  %x = cute.let(%of[x])
  cute.call @require_count(%of[threads], "threads", 1024)
  cute.assert(eq(rem(%of[threads], 32), 0), "'threads' must be whole warps, not {}", %of[threads])
  cute.call @require_like_rows(%x, "x", %x)
  cute.call @require_like_rows(%of[dy], "dy", %x)
  cute.call @require_like_rows(%of[dx], "dx", %x)
  cute.call @require_like_rows(%of[dtotal], "dtotal", %x)
  cute.call @require_per_row(%of[rstd], "rstd", %x)
  cute.call @require_per_row(%of[mean], "mean", %x)
  cute.call @require_per_column(%of[w], "w", %x)
  cute.call @require_per_column(%of[dw], "dw", %x)
  cute.call @require_per_column(%of[dbias], "dbias", %x)
  %partials = cute.let(%of[partials])
  cute.if is_none(%partials) {
    cute.assert(and(is_none(%of[dw]), is_none(%of[dbias])), "'dw' and 'dbias' need 'partials'")
  } else {
    cute.call @require_tensor(%partials, "partials")
    cute.assert(and(eq(element_type(%partials), f32), eq(rank(%partials), 3)),
                "'partials' must have three modes of f32, but has {} of {}", rank(%partials),
                element_type(%partials))
    %columns = cute.size<[0]>(@as_rows(%x))
    cute.assert(and(eq(size<[0]>(%partials), 2), ge(size<[1]>(%partials), 1),
                    eq(size<[2]>(%partials), %columns)),
                "'partials' must be (2,P,{}) with P at least 1, but is {}", %columns,
                get_shape(%partials))
  }
  %vectors = cute.call @named(%of[w], "w", @named(%of[rstd], "rstd", @named(%of[mean], "mean")))
  %inputs = cute.call @named(%x, "x", @named(%of[dy], "dy",
                             @named(%of[dtotal], "dtotal", %vectors, true), true), true)
  %with_dx = cute.call @named(%of[dx], "dx", %inputs)
  %with_partials = cute.call @named(%partials, "partials", %with_dx)
  cute.call @require_row_output(%of[dx], "dx", %inputs)
  cute.call @require_row_output(%partials, "partials", %with_dx)
  cute.call @require_row_output(%of[dw], "dw", %with_partials)
  cute.call @require_row_output(%of[dbias], "dbias", @named(%of[dw], "dw", %with_partials))
}
