// The gradients of norm.mlir, from its `rstd`, and for LayerNorm its `mean`. After a residual, `x`
// is its `total`, the gradient `dtotal` of that is added to dx, and dx serves both summands. dx may
// be dy, x or dtotal.
//
// `dw` and `dbias` need `partials`, an f32 scratch tensor of (2, P, columns). At most P blocks or
// clusters run, so P is best the number of multiprocessors. Sums are always made in the same order.
//
// Teams walk over the rows with the next one in flight, into a second stage of their buffers or
// into the L2 cache: see lib/row_tiling.mlir. A thread sums its columns of dw and dbias in
// registers, and in `partials` if it has more than `thread_values`. A second kernel adds up the
// partial sums.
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
  %groups = cute.if is_none(%partials) {
    cute.yield sm_count()
  } else {
    cute.yield size<[1]>(%partials)
  }
  // A thread must keep its columns from row to row: see `@count_groups`.
  %in_step = cute.and(@are_in_step(%x, %dy), @are_in_step(%x, %dx), @are_in_step(%x, %dtotal),
                      @drifts_evenly(%x), ge(%groups, 8))
  // Other accesses than aligned vectors need registers, and so does a run-time length. Fewer
  // threads have more of them.
  %is_fixed = cute.is_static(%columns)
  %half = cute.let(ceil_div(%threads, 64) * 32)
  %team = cute.where(%is_fixed, %threads, %half)
  %count = cute.if %vectors {
    cute.yield @launch_teams(%of, %team, %thread_values, %cluster, %groups, vectors = true)
  } else if %in_step {
    %fixed = cute.where(and(is_none(%mean), is_none(%dbias)), (%threads, %thread_values),
                        (ceil_div(3 * %threads, 128) * 32, %thread_values * 5 / 4))
    %share = cute.where(%is_fixed, %fixed, (%half, %thread_values / 2))
    cute.yield @launch_teams(%of, %share[0], %share[1], %cluster, %groups, in_step = true)
  } else {
    cute.yield @launch_teams(%of, %team, %thread_values / 4, %cluster, %groups)
  }
  cute.if or(@is_wanted(%of, 0), @is_wanted(%of, 1)) {
    %ways = cute.call @narrow(min(16, ceil_div(max(%count, 1), 8)))
    %side = cute.let(256 / %ways / 16 * 16)
    cute.launch @add_partials_kernel(%partials, @narrow(%count), %dw, %dbias)
        grid(ceil_div(%columns, %side)) block(%side, %ways)
  }
}

// Returns the count of partial sums.
cute.func private @launch_teams(%of, %threads, %values, %cluster, %groups, %vectors = false,
                                %in_step = false) {
  %kept = cute.max(1, %values / 8)
  %bits = cute.let(bit_width(%of[x]) + bit_width(%of[dy]) + @bits_of(%of[dtotal]))
  // Two large stages in flight are slower than one and a prefetch.
  %prefetches = cute.and(ge(target_sm(), 90), %vectors)
  %design = cute.call @row_design(
      %of[x], %bits, %threads, %kept * %bits, %threads * %kept * %bits, %cluster, filled = %threads,
      in_cluster = 1, fixed_bits = @bits_of(%of[w]), groups = %groups,
      stage_bytes = where(%prefetches, 49152, target_smem()),
      registers = min(248, 512 / ceil_div(%threads, 128) / 8 * 8))
  cute.return @launch_row_kernel(@norm_backward_kernel, %design, update_struct(%of, kept = %kept),
                                 %vectors, %in_step)
}

cute.kernel @norm_backward_kernel(%tiling, %of) {
  %first = cute.call @place_in_rows(%tiling, %of[x])
  %nothing = cute.broadcast(convert(0, f32), where(is_none(%of[mean]), 1, 2))
  %team = cute.call @open_row_team(%tiling, %nothing)
  // Waiting for a cluster empties the L1 cache, so the weights need a buffer too.
  %x, %dy, %dtotal, %w = cute.call @make_row_buffers(%tiling, %of[x], %of[dy], %of[dtotal], %of[w])
  %buffers = cute.make_struct(x = %x, dy = %dy, dtotal = %dtotal, w = %w)
  %teams = cute.let(@narrow(grid_dim()) / %tiling[blocks] * %tiling[teams])
  // Even the rows after the last one keep the skew.
  %step = cute.where(and(%tiling[skewed], ge(%teams, %tiling[rows])), 8 * %teams, %teams)
  cute.static_for %round = 0 to %tiling[stages] {
    cute.call @fetch_row(@advance(%first, %round, %step), %x, %dy, %dtotal)
  }
  cute.call @write_all_ends(%first, %buffers, @read_all_ends(%first, %buffers))
  cute.call @hold_columns(%first, %w)

  %kept = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], %of[kept]), %of[kept])
  %sums = cute.make_fragment((%tiling[width], 8 / %tiling[width], %kept, 2), f32)
  cute.fill(%sums, 0)
  %statistics = cute.broadcast(convert(0, f32), 2)
  %rounds = cute.call @narrow(ceil_div(%tiling[rows] - %first[group] * %tiling[teams], %step))
  cute.for %round = 0 to %rounds {
    %at = cute.call @advance(%first, %round, %step)
    %row = cute.call @read_statistics(%first, %round, %step, %of, %statistics)
    // Beside two stages, a prefetch pays only for two tensors of aligned rows.
    cute.if or(eq(%tiling[stages], 1), and(is_none(%dtotal), not(%tiling[skewed]))) {
      cute.call @prefetch(@advance(%first, %round + %tiling[stages], %step), %of)
    }
    cute.cp_async_wait(%tiling[stages] - 1)

    %own = cute.make_fragment_like(%nothing)
    cute.fill(%own, 0)
    cute.static_for %chunk = 0 to %kept {
      // Without this branch, LLVM puts off all the sums until the last chunk, and they spill.
      cute.if lt(@piece_columns(%at, %chunk)[0], where(@has_row(%at), %at[end], -8)) {
        cute.call @add_piece(%at, %buffers, %row, %chunk, %own, %sums[_, _, %chunk, _])
      }
    }
    cute.if gt(%tiling[chunks], %kept) {
      cute.for %chunk = %kept to %tiling[chunks] {
        cute.call @add_piece_in_partials(%at, %of, %buffers, %row, %chunk, %own, %round)
      }
    }
    %next = cute.call @advance(%first, %round + 1, %step)
    %ends = cute.call @read_all_ends(%next, %buffers)
    %totals = cute.call @reduce_in_team(%team, %own, add, 0, %round)
    cute.call @write_dx(%at, %of, %buffers, %row, %totals,
                        @advance(%first, %round + %tiling[stages], %step))
    cute.call @write_all_ends(%next, %buffers, %ends)
  }

  cute.static_for %which = 0 to 2 {
    cute.if @is_wanted(%of, %which) {
      cute.call @write_partial(%first, %x, %sums[_, _, _, %which],
                               %of[partials][%which, %first[group], _])
    }
  }
}

// The threads along y share a column, with 8 loads each in flight.
cute.kernel @add_partials_kernel(%partials, %count, %dw, %dbias) {
  cute.grid_release
  cute.grid_wait
  %column = cute.let(block_idx() * block_dim() + thread_idx())
  %exists = cute.lt(%column, size<[2]>(%partials))
  %ways = cute.block_dim(1)
  %shares = cute.make_tensor(alloc_smem_array(f32, 512), (block_dim(), %ways, 2))
  cute.static_for %which = 0 to 2 {
    cute.if not(is_none(where(eq(%which, 0), %dw, %dbias))) {
      %own = cute.for %from = thread_idx(1) to where(%exists, %count, 0) step 8 * %ways
          carry(%sum = convert(0, f32)) {
        %values = cute.broadcast(convert(0, f32), 8)
        %rest = cute.domain_offset(%partials[%which, _, %column], %from)
        cute.copy(composition(%rest, 8:%ways), %values)
            if in_bounds(make_tensor(%from, 8:%ways), %count)
        cute.yield %sum + reduce(%values, add)
      }
      cute.store(%shares, (thread_idx(), thread_idx(1), %which), %own)
    }
  }
  cute.sync_threads
  cute.static_for %which = 0 to 2 {
    %result = cute.where(eq(%which, 0), %dw, %dbias)
    cute.if where(is_none(%result), false, and(%exists, eq(thread_idx(1), 0))) {
      cute.store(%result, %column,
                 convert(@add_up(%shares[thread_idx(), _, %which]), element_type(%result)))
    }
  }
}

cute.func private @advance(%first, %rounds, %step) {
  %at = cute.update_struct(%first, stage = rem(%rounds, %first[tiling][stages]),
                           row = %first[row] + convert(%rounds, i64) * convert(%step, i64))
  // The moves keep LLVM from finding every address before the loop over rows, which would spill.
  %hidden = cute.if %at[tiling][skewed] {
    %move = cute.let("mov.b32 $0, $1;")
    cute.yield update_struct(%at, skew = ptx(%move, i32, %at[skew]),
                             column = ptx(%move, i32, %at[column]))
  } else {
    cute.yield %at
  }
  cute.return %hidden
}

// The round's mean and rstd. A load would wait behind the rows in flight, so each lane of a team
// reads those of another round into `ahead`, and they take turns to share them.
cute.func private @read_statistics(%first, %round, %step, %of, %ahead) {
  %lanes = cute.min(%first[tiling][threads], 32)
  %lane = cute.and(thread_idx(), %lanes - 1)
  %turn = cute.and(%round, %lanes - 1)
  cute.if eq(%turn, 0) {
    %at = cute.call @advance(%first, %round + %lane, %step)
    cute.copy(@make_pair(@read_per_row(%at, %of[mean]), @read_per_row(%at, %of[rstd])), %ahead)
  }
  %both = cute.shuffle(%ahead, lane_idx() - %lane + %turn)
  cute.return make_struct(mean = where(is_none(%of[mean]), convert(0, f32), %both[0]),
                          rstd = %both[1])
}

cute.func private @prefetch(%at, %of) {
  cute.call @prefetch_row(%at, %of[x])
  cute.call @prefetch_row(%at, %of[dy])
  cute.call @prefetch_row(%at, %of[dtotal])
}

cute.func private @read_all_ends(%at, %buffers) {
  cute.return make_struct(x = @read_ends(%at, %buffers[x]), dy = @read_ends(%at, %buffers[dy]),
                          dtotal = @read_ends(%at, %buffers[dtotal]))
}

cute.func private @write_all_ends(%at, %buffers, %ends) {
  cute.if %at[tiling][skewed] {
    cute.if eq(%at[tiling][stages], 1) {
      cute.sync_threads
    }
    cute.call @write_ends(%at, %buffers[x], %ends[x])
    cute.call @write_ends(%at, %buffers[dy], %ends[dy])
    cute.call @write_ends(%at, %buffers[dtotal], %ends[dtotal])
    cute.sync_threads
  }
}

cute.func private @read_weights(%at, %w, %chunk) {
  cute.return @read_piece(@out_of_step(%at), %w, %chunk, padding = 1)
}

// Adds to the row's sums of dy * w * normal and of dy * w, and to the columns' sums for dw and
// dbias.
cute.func private @add_piece(%at, %buffers, %row, %chunk, %of_row, %of_columns) {
  %normal = cute.mul(@read_piece(%at, %buffers[x], %chunk) - %row[mean], %row[rstd])
  %dy = cute.call @read_piece(%at, %buffers[dy], %chunk)
  %weighted = cute.mul(%dy, @read_weights(%at, %buffers[w], %chunk))
  cute.store(%of_row, 0, @add_products(%of_row[0], %weighted, %normal))
  cute.if eq(size(%of_row), 2) {
    cute.store(%of_row, 1, %of_row[1] + reduce(%weighted, add))
  }
  cute.copy(fma(%dy, %normal, %of_columns[_, _, 0]), %of_columns[_, _, 0])
  cute.copy(%dy + %of_columns[_, _, 1], %of_columns[_, _, 1])
}

// dx = (dy * w - mean(dy * w) - normal * mean(dy * w * normal)) * rstd + dtotal. Each chunk of
// the buffers is then free for the row at `next`.
cute.func private @write_dx(%at, %of, %buffers, %row, %totals, %next) {
  %terms = cute.mul(%totals, div(-%row[rstd], convert(%at[tiling][columns], f32), fast = true))
  %slope = cute.mul(%terms[0], %row[rstd])
  %offset = cute.where(is_none(%of[mean]), convert(-0.0, f32),
                       fma(-%row[mean], %slope, %terms[size(%terms) - 1]))
  cute.for %chunk = 0 to %at[tiling][chunks] {
    %weighted = cute.mul(@read_piece(%at, %buffers[dy], %chunk),
                         @read_weights(%at, %buffers[w], %chunk))
    %rest = cute.fma(@read_piece(%at, %buffers[x], %chunk), %slope, %offset)
    %dtotal = cute.call @read_piece(%at, %buffers[dtotal], %chunk, padding = -0.0)
    cute.call @write_piece(%at, %of[dx], %chunk, fma(%weighted, %row[rstd], %rest) + %dtotal)
    cute.if lt(%chunk, %at[tiling][held]) {
      cute.call @fetch_pieces(%next, %chunk, %buffers[x], %buffers[dy], %buffers[dtotal])
    }
  } {unroll = 4}
  cute.cp_async_commit
}

// Only a team that is a whole block has such chunks.
cute.func private @add_piece_in_partials(%at, %of, %buffers, %row, %chunk, %of_row, %round) {
  %sums = cute.broadcast(convert(0, f32), append(get_shape(@piece_columns(%at, 0)), 2))
  cute.static_for %which = 0 to 2 {
    cute.if and(@is_wanted(%of, %which), gt(%round, 0)) {
      cute.copy(@read_piece(@out_of_step(%at), %of[partials][%which, %at[group], _], %chunk),
                %sums[_, _, %which])
    }
  }
  cute.call @add_piece(%at, %buffers, %row, %chunk, %of_row, %sums)
  cute.static_for %which = 0 to 2 {
    cute.if @is_wanted(%of, %which) {
      cute.call @write_piece(@out_of_step(%at), %of[partials][%which, %at[group], _], %chunk,
                             %sums[_, _, %which])
    }
  }
}

// Writes a block's sums. Those of several teams meet in the memory that the rows have left.
cute.func private @write_partial(%at, %first_buffer, %sums, %partial) {
  %tiling = cute.let(%at[tiling])
  cute.if eq(%tiling[teams], 1) {
    cute.static_for %chunk = 0 to size<[2]>(%sums) {
      cute.call @write_piece(@out_of_step(%at), %partial, %chunk, %sums[_, _, %chunk])
    }
  } else {
    %all = cute.make_tensor(recast(%first_buffer[start], f32), (%tiling[columns], %tiling[teams]))
    cute.cp_async_wait(0)
    cute.sync_threads
    cute.static_for %chunk = 0 to size<[2]>(%sums) {
      cute.call @write_piece(update_struct(@out_of_step(%at), row = 0), %all[_, thread_idx(1)],
                             %chunk, %sums[_, _, %chunk])
    }
    cute.sync_threads
    cute.for %column = thread_idx(1) * %tiling[threads] + thread_idx() to %tiling[columns]
        step %tiling[threads] * %tiling[teams] {
      cute.store(%partial, %column, @add_up(%all[%column, _]))
    }
  }
}

cute.func private @add_up(%vector) {
  %total = cute.for %i = 0 to size(%vector) carry(%sum = convert(0, f32)) {
    cute.yield %sum + %vector[%i]
  }
  cute.return %total
}

// Whether each row starts as far behind the one before, modulo 8 elements.
cute.func private @drifts_evenly(%x) {
  %evenly = cute.static_for %mode = 1 to rank(%x) - 1 carry(%so_far = true) {
    %gap = cute.sub(get_stride(%x)[%mode - 1], get_stride(%x)[%mode] * get_shape(%x)[%mode])
    cute.yield and(%so_far, eq(rem(%gap, 8), 0))
  }
  cute.return %evenly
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
