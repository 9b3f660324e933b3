// The gradients of norm.mlir, from its `rstd`, and for LayerNorm its `mean`. After a residual, `x`
// is its `total`, the gradient `dtotal` of that is added to dx, and dx serves both summands. dx may
// be dy, x or dtotal.
//
// `dw` and `dbias` need `partials`, an f32 scratch tensor of (2, P, columns) with any contents. At
// most P blocks or clusters run, so P is best the number of multiprocessors. Sums are always made
// in the same order.
//
// Teams walk over the rows with the next one in flight, into a second stage of their buffers or
// into the L2 cache: see lib/row_walks.mlir. A thread sums its columns of dw and dbias in
// registers, and in `partials` if it has more than `thread_values`. A second kernel adds up the
// partial sums.
cute.import "lib/column_sums.mlir"
cute.import "lib/row_checks.mlir"
cute.import "lib/row_walks.mlir"

cute.func @norm_backward(%dy, %x, %rstd, %dx, %w = none, %mean = none, %dtotal = none, %dw = none,
                         %dbias = none, %partials = none, %threads = 512, %thread_values = 32,
                         %cluster = 16) {
  %of = cute.make_struct(dy = %dy, x = %x, rstd = %rstd, dx = %dx, w = %w, mean = %mean,
                         dtotal = %dtotal, dw = %dw, dbias = %dbias, partials = %partials,
                         kept = 0, counters = none, is_paced = false, threads = %threads)
  cute.call @check_operands(%of)
  cute.call @require_count(%thread_values, "thread_values")
  cute.call @require_count(%cluster, "cluster", 16)
  %columns = cute.size<[0]>(@as_rows(%x))
  %vectors = cute.and(@has_row_vectors(%dy), @has_row_vectors(%x), @has_row_vectors(%dx),
                      @has_row_vectors(%w), @has_row_vectors(%dtotal), @has_row_vectors(%partials))
  // If the others suffice for any rows, the last of the partial sums holds the pace's counters.
  %groups, %counters, %is_paced = cute.if is_none(%partials) {
    cute.yield sm_count(), none, false
  } else {
    %last = cute.let(size<[1]>(%partials) - 1)
    cute.yield where(ge(%last, 8), %last, %last + 1), %partials[0, %last, _], ge(%last, 8)
  }
  %paced = cute.update_struct(%of, counters = %counters, is_paced = %is_paced)
  // A thread must keep its columns from row to row: see lib/row_walks.mlir.
  %in_step = cute.and(@are_in_step(%x, %dy), @are_in_step(%x, %dx), @are_in_step(%x, %dtotal),
                      @drifts_evenly(%x), ge(%groups, 8))
  // Fewer threads have more registers. Rows that are not aligned vectors need those, unless they
  // are short. Sums that do not all fit in registers need the most, as does a run-time length.
  %fits = cute.call @is_known(le(ceil_div(%columns, @largest_cluster(%cluster)),
                                 %threads * %thread_values))
  %fewer = cute.let(ceil_div(where(%fits, 3, 2) * %threads, 128) * 32)
  %more = cute.let(%thread_values * 3 / 2)
  %less = cute.let(%thread_values * 3 / 4)
  %count = cute.if %vectors {
    %share = cute.where(%fits, (%threads, %thread_values),
                        (%fewer, where(is_static(%columns), 7, 4) * %thread_values / 4))
    cute.yield @launch_teams(%paced, %share[0], %share[1], %cluster, %groups, vectors = true)
  } else if %in_step {
    %share = cute.where(@is_known(le(%columns, 32 * %less)), (%threads, %less),
                        (%fewer, where(is_static(%columns), %more, %less)))
    cute.yield @launch_teams(%paced, %share[0], %share[1], %cluster, %groups, in_step = true)
  } else {
    cute.yield @launch_teams(%paced, %fewer, %thread_values / 4, %cluster, %groups)
  }
  cute.if or(@is_wanted(%of, 0), @is_wanted(%of, 1)) {
    cute.call @launch_add_partials(%partials, %count, %dw, %dbias)
  }
}

// Returns the count of partial sums.
cute.func private @launch_teams(%of, %threads, %values, %cluster, %groups, %vectors = false,
                                %in_step = false) {
  %kept = cute.max(1, %values / 8)
  %bits = cute.let(bit_width(%of[x]) + bit_width(%of[dy]) + @bits_of(%of[dtotal]))
  // For aligned rows, one stage and a prefetch are faster than two stages.
  %prefetches = cute.and(ge(target_sm(), 90), %vectors)
  %design = cute.call @row_design(
      %of[x], %bits, %threads, %kept * %bits, %threads * %kept * %bits, %cluster, filled = %threads,
      in_cluster = 1, fixed_bits = @bits_of(%of[w]), groups = %groups,
      reserve = 1024 + where(%in_step, 8 * %threads, 0),
      stage_bytes = where(%prefetches, 0, target_smem()),
      registers = min(248, 512 / ceil_div(%threads, 128) / 8 * 8))
  cute.return @launch_row_kernel(@norm_backward_kernel, %design, update_struct(%of, kept = %kept),
                                 %vectors, %in_step)
}

cute.kernel @norm_backward_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x], %of[dy])
  %team = cute.call @open_row_team(%tiling, @zero_row_sums(%of))
  // Waiting for a cluster empties the L1 cache, so the weights need a buffer too.
  %x, %dy, %dtotal, %w = cute.call @make_row_buffers(%tiling, %of[x], %of[dy], %of[dtotal], %of[w])
  %buffers = cute.make_struct(x = %x, dy = %dy, dtotal = %dtotal, w = %w)
  %pace = cute.call @open_walk_pace(%at, %of[counters], %of[is_paced])
  cute.if @is_known(eq(%tiling[kinds], 1)) {
    %rounds = cute.call @walk(%at, %of, %team, %pace, %buffers, 0, 0)
  } else {
    %first, %last = cute.call @kinds_of_walks(%at)
    %rounds = cute.for %kind = %first to %last + 1 carry(%so_far = 0) {
      %more = cute.call @walk(%at, %of, %team, %pace, %buffers, %kind, %so_far)
      cute.cp_async_wait(0)
      cute.sync_threads
      cute.yield %so_far + %more
    }
  }
}

// Makes a walk after so many `earlier` rounds, writes its sums, and returns its count of rounds.
cute.func private @walk(%place, %of, %team, %pace, %buffers, %kind, %earlier) {
  %first, %step, %rounds = cute.call @begin_walk(%place, %of[x], %kind)
  %tiling = cute.let(%first[tiling])
  %x = cute.let(%buffers[x])
  %dy = cute.let(%buffers[dy])
  %dtotal = cute.let(%buffers[dtotal])
  cute.static_for %round = 0 to %tiling[stages] {
    cute.call @fetch_row(@advance_walk(%first, %round, %step), %x, %dy, %dtotal)
  }
  cute.call @fetch_all_ends(%first, %buffers)
  cute.call @hold_columns(%first, %buffers[w])

  %kept = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], %of[kept]), %of[kept])
  %sums = cute.make_fragment((%tiling[width], 8 / %tiling[width], %kept, 2), f32)
  cute.fill(%sums, 0)
  %end_sums = cute.call @zero_sums(%first, "ends")
  %statistics = cute.broadcast(convert(0, f32), 2)
  %partials = cute.if is_none(%of[partials]) {
    cute.yield none
  } else {
    cute.yield %of[partials][_, %first[group] + %kind, _]
  }
  cute.for %round = 0 to %rounds {
    %at = cute.call @advance_walk(%first, %round, %step)
    %row = cute.call @read_statistics(%first, %round, %step, %of, %statistics)
    %next = cute.call @advance_walk(%first, %round + %tiling[stages], %step)
    %held = cute.update_struct(%buffers, x = @keep_ends(%x), dy = @keep_ends(%dy),
                               dtotal = @keep_ends(%dtotal))
    // Loads for the next round follow all uses of earlier ones, which share their scoreboard.
    cute.call @keep_walk_pace(%tiling, %pace, %earlier + %round)
    cute.call @prefetch(%next, %of, "early")
    cute.call @fetch_all_ends(@advance_walk(%first, %round + 1, %step), %buffers)
    cute.cp_async_wait(%tiling[stages] - 1)

    %own = cute.call @zero_row_sums(%of)
    cute.if %tiling[skewed] {
      cute.call @add_piece(%at, %held, %row, "ends", %own, %end_sums)
    }
    cute.static_for %chunk = 0 to %kept {
      // Without this branch, LLVM puts off all the sums until the last chunk, and they spill.
      cute.if lt(@piece_columns(%at, %chunk)[0], where(@has_row(%at), %at[end], -8)) {
        cute.call @add_piece(%at, %buffers, %row, %chunk, %own, %sums[_, _, %chunk, _])
      }
    }
    cute.if gt(%tiling[chunks], %kept) {
      cute.for %chunk = %kept to %tiling[chunks] {
        cute.call @add_piece_in_partials(%at, %of, %partials, %buffers, %row, %chunk, %own, %round)
      }
    }
    cute.call @prefetch(%next, %of, "late")
    %totals = cute.call @reduce_in_team(%team, %own, add, 0, %earlier + %round)
    cute.call @write_dx(%at, %of, %held, %row, %totals, %next)
  }

  cute.static_for %which = 0 to 2 {
    cute.if @is_wanted(%of, %which) {
      cute.call @write_partial(@in_partials(%first), %x, %sums[_, _, _, %which],
                               %end_sums[_, _, %which], %partials[%which, _])
    }
  }
  cute.return %rounds
}

// The round's mean and rstd. A load would wait behind the rows in flight, so each lane of a team
// reads those of another round into `ahead`, and they take turns to share them.
cute.func private @read_statistics(%first, %round, %step, %of, %ahead) {
  %lanes = cute.min(%first[tiling][threads], 32)
  %lane = cute.and(thread_idx(), %lanes - 1)
  %turn = cute.and(%round, %lanes - 1)
  cute.if eq(%turn, 0) {
    %at = cute.call @advance_walk(%first, %round + %lane, %step)
    cute.copy(@make_pair(@read_per_row(%at, %of[mean]), @read_per_row(%at, %of[rstd])), %ahead)
  }
  %both = cute.shuffle(%ahead, lane_idx() - %lane + %turn)
  cute.return make_struct(mean = where(is_none(%of[mean]), convert(0, f32), %both[0]),
                          rstd = %both[1])
}

// Asks the L2 cache for the row that the round will fetch: "early" in it, or "late", before its
// reduction. Too much in flight slows memory down, and so do many small requests.
cute.func private @prefetch(%at, %of, %now) {
  %has_two = cute.is_none(%of[dtotal])
  %for_x, %for_others = cute.if eq(%at[tiling][stages], 1) {
    cute.yield eq(%now, where(%has_two, "early", "late")), eq(%now, "late")
  } else {
    %all = cute.and(eq(%now, "early"), gt(%at[tiling][threads], where(%has_two, 8, 32)))
    cute.yield %all, %all
  }
  cute.if %for_x {
    cute.call @prefetch_row(%at, %of[x])
  }
  cute.if %for_others {
    cute.call @prefetch_row(%at, %of[dy])
    cute.call @prefetch_row(%at, %of[dtotal])
  }
}

cute.func private @fetch_all_ends(%at, %buffers) {
  cute.call @fetch_ends(%at, %buffers[x])
  cute.call @fetch_ends(%at, %buffers[dy])
  cute.call @fetch_ends(%at, %buffers[dtotal])
}

// The same columns in a vector of partial sums, which a team without a row writes too.
cute.func private @in_partials(%at) {
  cute.return update_struct(@out_of_step(%at), tiling = update_struct(%at[tiling], has_rows = true))
}

// For a row's sums of dy * w * normal, and for LayerNorm of dy * w.
cute.func private @zero_row_sums(%of) {
  cute.return broadcast(convert(0, f32), where(is_none(%of[mean]), 1, 2))
}

// For a piece's columns of dw and dbias.
cute.func private @zero_sums(%at, %chunk) {
  cute.return broadcast(convert(0, f32), append(get_shape(@piece_columns(%at, %chunk)), 2))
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
  %line = cute.make_struct(slope = %slope, offset = %offset, rstd = %row[rstd])
  cute.call @write_piece(%at, %of[dx], "ends", @find_dx(%at, %buffers, "ends", %line))
  cute.for %chunk = 0 to %at[tiling][chunks] {
    cute.call @write_piece(%at, %of[dx], %chunk, @find_dx(%at, %buffers, %chunk, %line))
    cute.if lt(%chunk, %at[tiling][held]) {
      cute.call @fetch_pieces(%next, %chunk, %buffers[x], %buffers[dy], %buffers[dtotal])
    }
  } {unroll = 4}
  cute.cp_async_commit
}

cute.func private @find_dx(%at, %buffers, %chunk, %line) {
  %weighted = cute.mul(@read_piece(%at, %buffers[dy], %chunk),
                       @read_weights(%at, %buffers[w], %chunk))
  %rest = cute.fma(@read_piece(%at, %buffers[x], %chunk), %line[slope], %line[offset])
  cute.return fma(%weighted, %line[rstd], %rest) +
              @read_piece(%at, %buffers[dtotal], %chunk, padding = -0.0)
}

// Only a team that is a whole block has such chunks.
cute.func private @add_piece_in_partials(%at, %of, %partials, %buffers, %row, %chunk, %of_row,
                                         %round) {
  %sums = cute.call @zero_sums(%at, 0)
  cute.static_for %which = 0 to 2 {
    cute.if and(@is_wanted(%of, %which), gt(%round, 0)) {
      cute.copy(@read_piece(@in_partials(%at), %partials[%which, _], %chunk),
                %sums[_, _, %which])
    }
  }
  cute.call @add_piece(%at, %buffers, %row, %chunk, %of_row, %sums)
  cute.static_for %which = 0 to 2 {
    cute.if @is_wanted(%of, %which) {
      cute.call @write_piece(@in_partials(%at), %partials[%which, _], %chunk,
                             %sums[_, _, %which])
    }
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
