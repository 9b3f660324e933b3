// Grouped GEMMs. Each is a batch of products, of which product g has only a range of M or of K: it
// starts where that of the one before it ends.
//
// A problem of operator.mlir says so in `row_ends` or `k_ends`, which hold an i32 for each group.
// With `row_ends`, all products share one a and one d; with `k_ends`, one a and one b.
cute.import "integers.mlir"

// Where group `index` ends. Whatever `ends` holds, that is from `start` to `total`.
cute.func @group_end(%ends, %index, %start, %total) {
  %stored = cute.load(%ends, (0, 0, %index))
  %end = cute.cast %stored : !cute.int_tuple<"?">
  cute.assert(and(ge(%end, %start), le(%end, %total)),
              "'ends' must rise from 0 to at most {}, but group {} starts at {} and ends at {}",
              %total, %index, %start, %end)
  cute.return @narrow(min(max(%end, %start), %total))
}

// The check of @group_end, for all groups. Where checks are off, it is no code.
cute.func @check_ends(%ends, %total) {
  %last = cute.for %index = 0 to size(%ends) carry(%start = 0) {
    cute.yield @group_end(%ends, %index, %start, %total)
  } {no_unroll}
}

// Rows `start` to `end` of an (M,N,L) tensor, or none of none.
cute.func @rows_of(%t, %start, %end) {
  %rows = cute.if is_none(%t) {
    cute.yield none
  } else {
    cute.yield make_tensor(get_iterator(%t) + %start * get_stride(%t)[0],
                           ((%end - %start, size<[1]>(%t), size<[2]>(%t)):get_stride(%t)))
  }
  cute.return %rows
}

// ---- For a kernel that numbers its tiles on the host

// Any problem's `tiles` of d, along (M,N,L), as @find_tile counts them. Each group of rows may end
// within a tile, so there are as many more, and some stay empty.
cute.func @with_group_tiles(%problem, %tiles) {
  cute.return where(is_none(%problem[row_ends]), %tiles, (%tiles[0] + %tiles[2], %tiles[1], 1))
}

// The problem, cut down to the group of tile `at`, and the tile's coordinate in that.
cute.func @find_tile(%problem, %tile, %at) {
  %group, %within = cute.if not(is_none(%problem[row_ends])) {
    %index, %row, %start, %end = cute.call @find_rows(%problem[row_ends], size<[0]>(%problem[d]),
                                                      %tile[0], @narrow(%at[0]))
    cute.yield @with_rows(%problem, %start, %end), (%row, %at[1], %index)
  } else if not(is_none(%problem[k_ends])) {
    %start, %end = cute.for %index = 0 to %at[2] + 1 carry(%first = 0, %last = 0) {
      cute.yield %last, @group_end(%problem[k_ends], %index, %last, size<[1]>(%problem[a]))
    } {no_unroll}
    cute.yield update_struct(%problem, a = @columns_of(%problem[a], %start, %end),
                             b = @columns_of(%problem[b], %start, %end)), %at
  } else {
    cute.yield %problem, %at
  }
  cute.return %group, %within
}

// The group that has the `wanted` row of tiles, which of its own that is, and its range. Past the
// last one the range is empty.
cute.func private @find_rows(%ends, %total, %height, %wanted) {
  %unused, %rest, %found = cute.for %index = 0 to size(%ends)
      carry(%start = 0, %left = %wanted, %so_far = (0, 0, 0, 0)) {
    %end = cute.call @group_end(%ends, %index, %start, %total)
    %count = cute.ceil_div(%end - %start, %height)
    %is_here = cute.and(ge(%left, 0), lt(%left, %count))
    cute.yield %end, %left - %count, where(%is_here, (%index, %left, %start, %end), %so_far)
  } {no_unroll}
  cute.return %found[0], %found[1], %found[2], %found[3]
}

cute.func private @with_rows(%problem, %start, %end) {
  %e = cute.let(%problem[epilogue])
  cute.return update_struct(
      %problem, a = @rows_of(%problem[a], %start, %end), d = @rows_of(%problem[d], %start, %end),
      epilogue = update_struct(
          %e, c = @rows_of(%e[c], %start, %end), bias = @rows_of(%e[bias], %start, %end),
          scale_a = @rows_of(%e[scale_a], %start, %end),
          scale_b = @rows_of(%e[scale_b], %start, %end), aux = @rows_of(%e[aux], %start, %end)))
}

cute.func private @columns_of(%t, %start, %end) {
  cute.return permute(@rows_of(permute(%t, (1, 0, 2)), %start, %end), (1, 0, 2))
}
