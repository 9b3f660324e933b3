// Lists the blocks of scores that a bias leaves to compute.
//
// A kernel holds a tile of rows, and walks over the blocks of columns in its window. With a bias,
// two small kernels go first. One sorts each block: the bias hides all of it, changes none of it,
// or is mixed. The other makes a list of the blocks that are not hidden. Heads and sequences that
// share their bias share their lists. Packed sequences have none.
cute.import "attention_problem.mlir"

// In host code, for a `tile` of (rows, columns). Returns the lists, or `none` if there are none.
// Rows are queries, or keys if `by_keys`, and each of those is `repeat` rows. A tile serves
// `group` heads of the queries, and its first block starts on a multiple of `alignment`.
//
// `workspace` has the compact i32 `lists`: two for each block of each list, and one more.
cute.func @list_blocks(%problem, %workspace, %tile, %by_keys = false, %alignment = 1, %group = 1,
                       %repeat = 1) {
  %lists = cute.if or(is_none(%problem[options][bias]), %problem[packed]) {
    cute.yield none
  } else {
    %stride = cute.get_stride(%problem[options][bias])
    %room = cute.let(%workspace[lists])
    %most = cute.max(1, ceil_div(where(%by_keys, %problem[queries], %problem[keys]), %tile[1]))
    %shape = cute.let((
        ceil_div(where(%by_keys, %problem[keys], %problem[queries]) * %repeat, %tile[0]),
        where(eq(%stride[1], 0), 1, %problem[heads] / %group),
        where(and(eq(%stride[0], 0), not(%problem[paged])), 1, %problem[sequences])))
    %count = cute.let(convert(%shape[0], i64) * %shape[1] * %shape[2])
    cute.assert(ge(size(%room) / (2 * %most + 1), %count),
                "the workspace's 'lists' needs {} times {} elements", %count, 2 * %most + 1)
    %plan = cute.make_struct(
        problem = %problem, tile = %tile, by_keys = %by_keys, alignment = %alignment,
        group = %group, repeat = %repeat, most = %most, shape = %shape, count = @narrow(%count),
        entries = make_tensor(get_iterator(%room), (convert(2 * %most + 1, i64), %count)))
    cute.if gt(min(%count, %problem[heads], %problem[sequences]), 0) {
      cute.launch @sorting_kernel(%plan) grid(ceil_div(%count * %most, 4)) block(128)
      cute.launch @listing_kernel(%plan) grid(%count) block(32)
    }
    cute.yield make_struct(entries = %plan[entries], shape = %shape)
  }
  cute.return %lists
}

// The number of a tile's list, and its count of blocks, which is `all` without lists. `head` counts
// groups.
cute.func @find_blocks(%lists, %tile, %head, %batch, %all) {
  %list, %count = cute.if is_none(%lists) {
    cute.yield 0, %all
  } else {
    %shape = cute.let(%lists[shape])
    %line = cute.let(min(%batch, %shape[2] - 1) * %shape[1] + min(%head, %shape[1] - 1))
    %number = cute.let(%line * %shape[0] + %tile)
    cute.yield %number, @narrow(%lists[entries][0, %number])
  }
  cute.return %list, %count
}

// Block `index` of a tile, as its first `column` and whether it `is_mixed`. Without lists, blocks
// of `columns` follow each other from `first` on. An empty list still has a block 0.
cute.func @block_at(%lists, %list, %index, %first = 0, %columns = 0) {
  %block = cute.if is_none(%lists) {
    cute.yield make_struct(column = %first + %index * %columns, is_mixed = true)
  } else {
    %entry = cute.call @narrow(%lists[entries][1 + %index, %list])
    cute.yield make_struct(column = shr(%entry, 1), is_mixed = ne(and(%entry, 1), 0))
  }
  cute.return %block
}

// A warp takes a block. Behind the list it leaves the block's entry, or -1 if it is hidden.
cute.kernel @sorting_kernel(%plan) {
  %problem = cute.let(%plan[problem])
  %number = cute.let(convert(block_idx(), i64) * 4 + thread_idx() / 32)
  %list = cute.call @narrow(%number / %plan[most])
  %index = cute.call @narrow(rem(%number, %plan[most]))
  %at = cute.idx2crd(%list, %plan[shape])
  cute.grid_wait
  cute.grid_release
  cute.if lt(%list, %plan[count]) {
    %sequence = cute.call @sequence_of(%problem, %at[2])
    %tile = cute.let(%plan[tile])
    %rows = cute.let((%at[0] * %tile[0] / %plan[repeat],
                      min(((%at[0] + 1) * %tile[0] - 1) / %plan[repeat] + 1,
                          where(%plan[by_keys], %sequence[keys], %sequence[queries]))))
    %visible = cute.where(%plan[by_keys], @visible_queries, @visible_keys)
    %first, %end = cute.call %visible(%problem, %sequence, %rows[0], %rows[1] - %rows[0])
    %column = cute.let(%first / %plan[alignment] * %plan[alignment] + %index * %tile[1])
    %columns = cute.let((%column, min(%column + %tile[1], %end)))
    %entry = cute.if lt(max(%first, %column), %end) {
      %is_seen, %is_changed = cute.call @read_block(
          %plan, %problem[options][bias][%at[2], _, _, _], %at[1] * %plan[group],
          where(%plan[by_keys], %columns, %rows), where(%plan[by_keys], %rows, %columns))
      cute.yield where(%is_seen, 2 * %column + where(%is_changed, 1, 0), -1)
    } else {
      cute.yield -1
    }
    cute.if eq(lane_idx(), 0) {
      cute.store(%plan[entries], (1 + %plan[most] + %index, %list), convert(%entry, i32))
    }
  }
}

// For a whole warp: whether a `bias` of (H,S,Skv) lets any score of a block be seen, and whether it
// changes any. `queries` and `keys` are (first, end). A user's hook may bring back any score.
cute.func private @read_block(%plan, %bias, %head, %queries, %keys) {
  %across = cute.ceil_div(%plan[tile][where(%plan[by_keys], 0, 1)], 32)
  %down = cute.let(32 / %across)
  %bands = cute.where(eq(get_stride(%bias)[1], 0), 1, ceil_div(%queries[1] - %queries[0], %down))
  %count = cute.let(%bands * where(eq(get_stride(%bias)[0], 0), 1, %plan[group]))
  %last, %is_seen, %is_changed = cute.while carry(
      %band = 0, %seen = not(is_none(%plan[problem][score])), %changed = false) {
    cute.yield and(lt(%band, %count), not(and(%seen, %changed)))
  } do {
    %values = cute.make_fragment((%across, %down), element_type(%bias))
    cute.static_for %i = 0 to size(%values) {
      %query = cute.min(%queries[0] + rem(%band, %bands) * %down + %i / %across, %queries[1] - 1)
      %key = cute.min(%keys[0] + rem(%i, %across) * 32 + lane_idx(), %keys[1] - 1)
      cute.store(%values, %i, %bias[%head + %band / %bands, %query, %key])
    }
    %shows, %changes = cute.if eq(element_type(%bias), i1) {
      cute.yield %values, not(%values)
    } else {
      cute.yield not(eq(%values, -inf)), not(eq(%values, 0))
    }
    cute.yield %band + 1, or(%seen, vote_any(reduce(%shows, max))),
               or(%changed, vote_any(reduce(%changes, max)))
  }
  cute.return %is_seen, %is_changed
}

// A warp takes a list, whose first element is its length.
cute.kernel @listing_kernel(%plan) {
  %list = cute.let(%plan[entries][_, block_idx()])
  %lanes_before = cute.let(shl(convert(1, ui32), convert(lane_idx(), ui32)) - 1)
  cute.grid_wait
  cute.grid_release
  %length = cute.for %first = 0 to %plan[most] step 256 carry(%before = 0) {
    %entries = cute.make_fragment(8, i32)
    cute.static_for %i = 0 to 8 {
      %index = cute.let(%first + 32 * %i + lane_idx())
      %entry = cute.let(%list[1 + %plan[most] + min(%index, %plan[most] - 1)])
      cute.store(%entries, %i, where(lt(%index, %plan[most]), %entry, -1))
    }
    %after = cute.static_for %i = 0 to 8 carry(%count = %before) {
      %kept = cute.ballot(ge(%entries[%i], 0))
      cute.if ge(%entries[%i], 0) {
        cute.store(%list, 1 + %count + @count_lanes(and(%kept, %lanes_before)), %entries[%i])
      }
      cute.yield %count + @count_lanes(%kept)
    }
    cute.yield %after
  } {no_unroll}
  cute.if eq(lane_idx(), 0) {
    cute.store(%list, 0, convert(%length, i32))
    cute.if eq(%length, 0) {
      cute.store(%list, 1, 1)
    }
  }
}

cute.func private @count_lanes(%lanes) {
  cute.return @narrow(convert(popcount(%lanes), i32))
}
