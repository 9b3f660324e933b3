// Lists the blocks of scores that a bias leaves to compute.
//
// A kernel holds a tile of rows, and walks over the blocks of columns in its window. With a bias,
// two small kernels go first. One sorts each block: the bias hides all of it, adds one number to
// all of it, or is mixed. The other makes a list of the blocks that are not hidden. Heads and
// sequences that share their bias share their lists. Packed sequences have none.
cute.import "attention_scores.mlir"

// In host code, for a `tile` of (rows, columns). Returns the lists, or `none` if there are none.
// Rows are queries, or keys if `by_keys`, and each of those is `repeat` rows. A tile serves
// `group` heads of the queries, and its first block starts on a multiple of `alignment`.
//
// `workspace` has the compact i32 `lists`. A list has a pair for its length, and two for each
// block: its entry, and the bits of what it adds, first in the list and then where it is sorted.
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
        where(and(eq(%stride[0], 0), is_none(%problem[options][lengths])), 1, %problem[sequences])))
    %count = cute.let(convert(%shape[0], i64) * %shape[1] * %shape[2])
    cute.assert(ge(size(%room) / (4 * %most + 2), %count),
                "the workspace's 'lists' needs {} times {} elements", %count, 4 * %most + 2)
    %plan = cute.make_struct(
        problem = %problem, tile = %tile, by_keys = %by_keys, alignment = %alignment,
        group = %group, repeat = %repeat, most = %most, shape = %shape, count = @narrow(%count),
        entries = make_tensor(get_iterator(%room), (2, convert(2 * %most + 1, i64), %count)))
    cute.if gt(min(%count, %problem[heads], %problem[sequences]), 0) {
      cute.launch @sorting_kernel(%plan) grid(ceil_div(%count * %most, 4)) block(128)
      cute.launch @listing_kernel(%plan) grid(%count) block(32)
    }
    cute.yield make_struct(entries = %plan[entries], shape = %shape,
                           has_terms = @is_adjusted(%problem))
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
    cute.yield %number, @narrow(%lists[entries][0, 0, %number])
  }
  cute.return %list, %count
}

// Block `index` of a tile, as its first `column`, whether it `is_mixed`, and if not the `term` that
// the bias adds. Without lists, blocks of `columns` follow each other from `first` on. An empty list
// still has a block 0.
cute.func @block_at(%lists, %list, %index, %first = 0, %columns = 0) {
  %block = cute.if is_none(%lists) {
    cute.yield make_struct(column = %first + %index * %columns, is_mixed = true, term = 0)
  } else {
    %pair = cute.let(%lists[entries][_, 1 + %index, %list])
    %entry = cute.call @narrow(%pair[0])
    cute.yield make_struct(column = shr(%entry, 1), is_mixed = ne(and(%entry, 1), 0),
                           term = where(%lists[has_terms], recast(%pair, f32)[1], 0))
  }
  cute.return %block
}

// A warp takes a block. Its entry is -1 if it is hidden, but a user's hook may bring back any score.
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
    %entry, %term = cute.if lt(max(%first, %column), %end) {
      %is_mixed, %added = cute.call @read_block(
          %plan, %problem[options][bias][%at[2], _, _, _], %at[1] * %plan[group],
          where(%plan[by_keys], %columns, %rows), where(%plan[by_keys], %rows, %columns))
      %is_hidden = cute.and(eq(%added, -inf), is_none(%problem[score]))
      cute.yield where(%is_hidden, -1, 2 * %column + where(%is_mixed, 1, 0)), %added
    } else {
      cute.yield -1, convert(0, f32)
    }
    cute.if eq(lane_idx(), 0) {
      %pair = cute.let(%plan[entries][_, 1 + %plan[most] + %index, %list])
      cute.store(%pair, 0, convert(%entry, i32))
      cute.store(recast(%pair, f32), 1, %term)
    }
  }
}

// For a whole warp: whether a block of a `bias` of (H,S,Skv) is mixed, and if not, what it adds to
// each score. `queries` and `keys` are (first, end).
cute.func private @read_block(%plan, %bias, %head, %queries, %keys) {
  %across = cute.ceil_div(%plan[tile][where(%plan[by_keys], 0, 1)], 32)
  %down = cute.let(32 / %across)
  %bands = cute.where(eq(get_stride(%bias)[1], 0), 1, ceil_div(%queries[1] - %queries[0], %down))
  %count = cute.let(%bands * where(eq(get_stride(%bias)[0], 0), 1, %plan[group]))
  %corner = cute.let(%bias[%head, %queries[0], %keys[0]])
  %last, %is_mixed = cute.while carry(%band = 0, %differs = false) {
    cute.yield and(lt(%band, %count), not(%differs))
  } do {
    %values = cute.make_fragment((%across, %down), element_type(%bias))
    cute.static_for %i = 0 to size(%values) {
      %query = cute.min(%queries[0] + rem(%band, %bands) * %down + %i / %across, %queries[1] - 1)
      %key = cute.min(%keys[0] + rem(%i, %across) * 32 + lane_idx(), %keys[1] - 1)
      cute.store(%values, %i, %bias[%head + %band / %bands, %query, %key])
    }
    cute.yield %band + 1, not(vote_all(reduce(eq(%values, %corner), min)))
  }
  cute.return %is_mixed, where(%is_mixed, 0, @biased(convert(0, f32), %corner))
}

// A warp takes a list.
cute.kernel @listing_kernel(%plan) {
  %list = cute.let(%plan[entries][_, _, block_idx()])
  %lanes_before = cute.let(shl(convert(1, ui32), convert(lane_idx(), ui32)) - 1)
  cute.grid_wait
  cute.grid_release
  %length = cute.for %first = 0 to %plan[most] step 256 carry(%before = 0) {
    %pairs = cute.make_fragment((2, 8), i32)
    cute.static_for %i = 0 to 8 {
      %index = cute.min(%first + 32 * %i + lane_idx(), %plan[most] - 1)
      cute.copy(%list[_, 1 + %plan[most] + %index], %pairs[_, %i])
    }
    %after = cute.static_for %i = 0 to 8 carry(%count = %before) {
      %is_kept = cute.and(ge(%pairs[0, %i], 0), lt(%first + 32 * %i + lane_idx(), %plan[most]))
      %kept = cute.ballot(%is_kept)
      cute.if %is_kept {
        cute.copy(%pairs[_, %i], %list[_, 1 + %count + @count_lanes(and(%kept, %lanes_before))])
      }
      cute.yield %count + @count_lanes(%kept)
    }
    cute.yield %after
  } {no_unroll}
  cute.if eq(lane_idx(), 0) {
    cute.store(%list, (0, 0), convert(%length, i32))
    cute.if eq(%length, 0) {
      cute.store(%list, (0, 1), 1)
      cute.store(%list, (1, 1), 0)
    }
  }
}

cute.func private @count_lanes(%lanes) {
  cute.return @narrow(convert(popcount(%lanes), i32))
}
