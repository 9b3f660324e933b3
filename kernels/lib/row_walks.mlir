// Which rows a group of blocks takes, in a kernel that lib/row_tiling.mlir launched with `groups`.
//
// A group makes one or more walks. The rows of a walk have heads of one length for each team, so
// that a thread keeps its columns. Usually the groups take turns along the rows, in one walk each.
// Large clusters are too few to split evenly among the `kinds` of head. They share out the rows as
// if those were sorted by kind, and make a walk for each kind in their share.
cute.import "pace.mlir"
cute.import "row_buffers.mlir"

// The first and the last kind of this group's walks. All groups' sums `group + kind` differ, and
// count from 0 without a gap.
cute.func @kinds_of_walks(%at) {
  %share = cute.call @sorted_share(%at)
  %last = cute.let(%at[tiling][kinds] - 1)
  cute.return @narrow(min(%share[first] / %share[of_kind], %last)),
              @narrow(min(%share[after] / %share[of_kind], %last))
}

// The place of the walk's first row, whose tiling ends with the walk; the step from row to row;
// and the count of rounds, which is at least 1. `x` is as for `@place_in_rows`.
cute.func @begin_walk(%at, %x, %kind) {
  %tiling = cute.let(%at[tiling])
  %teams = cute.let(@count_walkers(%tiling) * %tiling[teams])
  %walk = cute.if eq(%tiling[kinds], 1) {
    // Even the rows after the last one keep the head.
    cute.yield make_struct(
        first = convert(%at[group], i64) * %tiling[teams], after = %tiling[rows],
        step = where(and(%tiling[skewed], ge(%teams, %tiling[rows])), 8 * %teams, %teams))
  } else {
    %share = cute.call @sorted_share(%at)
    %before = cute.let(%kind * %share[of_kind])
    cute.yield make_struct(
        first = convert(%kind + %tiling[kinds] * max(%share[first] - %before, 0), i64),
        after = min(%kind + %tiling[kinds] * (%share[after] - %before), %tiling[rows]),
        step = %tiling[kinds])
  }
  %row = cute.let(%walk[first] + convert(where(eq(%tiling[teams], 1), 0, thread_idx(1)), i64))
  cute.return update_struct(%at, tiling = update_struct(%tiling, rows = %walk[after]), row = %row,
                            head = @count_head(%tiling, %x, %row)),
              %walk[step], @narrow(max(1, ceil_div(%walk[after] - %walk[first], %walk[step])))
}

// For all threads: the groups' pace, as in lib/pace.mlir, or `none` if `counters` is. They keep it
// only if it `is_wanted`.
cute.func @open_walk_pace(%at, %counters, %is_wanted) {
  %tiling = cute.let(%at[tiling])
  %groups = cute.call @count_walkers(%tiling)
  // The others go on while a group changes walks.
  %lead = cute.where(@is_known(eq(%tiling[kinds], 1)), 2, 4)
  %pace = cute.if is_none(%counters) {
    cute.yield none
  } else {
    %thread = cute.let(thread_idx() + thread_idx(1) * %tiling[threads])
    cute.yield @open_pace(
        %counters, %lead, %groups, @narrow(%tiling[rows] / (%groups * %tiling[teams])),
        and(%is_wanted, ge(size(%counters), %lead), eq(%at[part], 0), lt(%thread, %lead)))
  }
  cute.return %pace
}

// For all threads, early in each round. Only larger teams meet at a barrier anyway.
cute.func @keep_walk_pace(%tiling, %pace, %round) {
  cute.if not(is_none(%pace)) {
    cute.call @keep_pace(%pace, %round)
    cute.if le(%tiling[threads], 32) {
      cute.sync_threads
    }
  }
}

// The place that many rounds after a walk's first.
cute.func @advance_walk(%first, %rounds, %step) {
  cute.return update_struct(%first, stage = rem(%rounds, %first[tiling][stages]),
                            row = %first[row] + convert(%rounds, i64) * convert(%step, i64))
}

cute.func private @count_walkers(%tiling) {
  cute.return @narrow(grid_dim()) / %tiling[blocks]
}

// Among the sorted rows. Each kind counts as many as the commonest, and two more for the time that
// it takes to change walks.
cute.func private @sorted_share(%at) {
  %of_kind = cute.let(ceil_div(%at[tiling][rows], %at[tiling][kinds]) + 2)
  %all = cute.let(%of_kind * %at[tiling][kinds])
  %groups = cute.call @count_walkers(%at[tiling])
  cute.return make_struct(of_kind = %of_kind, first = %at[group] * %all / %groups,
                          after = (%at[group] + 1) * %all / %groups)
}
