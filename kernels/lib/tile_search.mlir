// Finds the tiles of a grouped GEMM on the device, which alone knows the groups.
//
// Tiles are numbered group after group. A warp keeps a window of 32 groups, one for each lane, and
// moves it forwards as the numbers rise. Without `ends`, each matrix of the batch is a group.
//
// It needs a plan of tma_mainloop.mlir with a `band`, the groups' `ends`, whether they go
// `by_rows`, and the `total` that they divide.
cute.import "tma_mainloop.mlir"

// The window before the first group.
cute.func @start_search() {
  cute.return make_struct(first = -32, start = 0, end = 0, after = 0)
}

// For a whole warp: the window that has tile `index`, and this block's part of that tile. That is
// (row, column, group, the group's start, its end). Past the last tile, the group is -1.
cute.func @search_tile(%plan, %before, %index) {
  %window, %found = cute.if is_none(%plan[ends]) {
    %each = cute.let(%plan[tiles][0] * %plan[tiles][1])
    %group = cute.let(%index / %each)
    cute.yield %before, @place_tile(%plan, %index - %group * %each,
                                    where(lt(%group, %plan[tiles][2]), %group, -1), 0, %plan[total])
  } else {
    %w = cute.while carry(%window = %before) {
      cute.yield and(ge(%index, shuffle(%window[after], 31)),
                     lt(%window[first] + 32, size(%plan[ends])))
    } do {
      cute.yield @next_window(%plan, %window)
    }
    %passed = cute.call @narrow(convert(popcount(ballot(ge(%index, %w[after]))), i32))
    %own = cute.shuffle((%w[start], %w[end], %w[after]), min(%passed, 31))
    %count = cute.let(@count_rows(%plan, %own[0], %own[1]) * %plan[tiles][1])
    %exists = cute.lt(%passed, 32)
    cute.yield %w, @place_tile(%plan, where(%exists, %index - %own[2] + %count, 0),
                               where(%exists, %w[first] + %passed, -1), %own[0], %own[1])
  }
  cute.return %window, %found
}

// Each lane gets its group's `start` and `end`, and the number of the tile that comes `after` it.
cute.func private @next_window(%plan, %before) {
  %group = cute.let(%before[first] + 32 + lane_idx())
  %last = cute.call @narrow(size(%plan[ends]) - 1)
  %least = cute.shuffle(%before[end], 31)
  %stored = cute.cast %plan[ends][0, 0, min(%group, %last)] : !cute.int_tuple<"?">
  %end = cute.call @scan(@greater, @narrow(min(max(%stored, %least), %plan[total])))
  %start = cute.where(eq(lane_idx(), 0), %least, shuffle(%end, 1, up))
  %count = cute.where(le(%group, %last), @count_rows(%plan, %start, %end) * %plan[tiles][1], 0)
  cute.return make_struct(first = %before[first] + 32, start = %start, end = %end,
                          after = shuffle(%before[after], 31) + @scan(@sum, %count))
}

// Of a cluster's tiles.
cute.func private @count_rows(%plan, %start, %end) {
  cute.return where(%plan[by_rows], ceil_div(%end - %start, %plan[tile][0] * %plan[cluster][0]),
                    %plan[tiles][0])
}

// A group's tiles go down bands, as those of @make_tile_order do.
cute.func private @place_tile(%plan, %index, %group, %start, %end) {
  %top = cute.let(%index / %plan[tiles][1] / %plan[band] * %plan[band])
  %height = cute.max(1, min(%plan[band], @count_rows(%plan, %start, %end) - %top))
  %within = cute.let(%index - %top * %plan[tiles][1])
  %corner = cute.call @block_corner(%plan, (%top + rem(%within, %height), %within / %height))
  cute.return (@narrow(where(%plan[by_rows], %start, 0) + %corner[0]), @narrow(%corner[1]),
               @narrow(%group), @narrow(%start), @narrow(%end))
}

// Each lane's value, combined with those of the lanes before it.
cute.func private @scan(%combine, %value) {
  %result = cute.static_for %i = 0 to 5 carry(%so_far = %value) {
    %other = cute.shuffle(%so_far, shl(1, %i), up)
    cute.yield where(ge(lane_idx(), shl(1, %i)), %combine(%so_far, %other), %so_far)
  }
  cute.return %result
}

cute.func private @greater(%x, %y) {
  cute.return max(%x, %y)
}

cute.func private @sum(%x, %y) {
  cute.return %x + %y
}
