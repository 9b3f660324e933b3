// What the backward kernels of attention share.
//
// With the weights p = exp(score - lse), dp = do v^T and ds = p (dp - delta), where delta is the
// dot product of a query's o and do, the gradients are dv = p^T do, dk = ds^T q and dq = ds k, the
// last two times the scale.
//
// A pass holds tiles of one side, as the rows of its scores, and streams the other side past them,
// as the columns. Each side is a pair of operands: (k, v) or (q, do). So a pass `by_keys` sums dk and
// dv in registers, and a pass by queries dq, always in the same order.
cute.import "attention_output.mlir"
cute.import "attention_scores.mlir"

// In host code: checks the operands, and returns them as (S,D,H,B) in a struct.
cute.func @gradient_operands(%q, %k, %v, %o, %do, %dq, %dk, %dv) {
  cute.return make_struct(
      q = @heads_last(%q, "q", %q), k = @heads_last(%k, "k", %q), v = @heads_last(%v, "v", %q),
      o = @heads_last(%o, "o", %q), do = @heads_last(%do, "do", %q), dq = @heads_last(%dq, "dq", %q),
      dk = @heads_last(%dk, "dk", %q), dv = @heads_last(%dv, "dv", %q))
}

// In host code, for a `tile` of (rows, columns). The workspace has a slot for each head and each
// tile[1] queries of a sequence. A slot of `terms` has their -lse in base 2, and then their deltas.
cute.func @plan_gradients(%operands, %options, %score, %tile, %terms) {
  %problem = cute.call @attention_problem(%operands[q], %operands[k], %options, %score)
  cute.assert(not(%problem[paged]), "a paged cache has no backward pass")
  %each = cute.ceil_div(%problem[queries], %tile[1])
  %tiles = cute.where(%problem[packed], @most_packed_tiles(%problem, %problem[queries], %tile[1]),
                      %each * %problem[sequences])
  %slots = cute.call @narrow(size<[2]>(%operands[q]) * %tiles)
  cute.return make_struct(
      problem = %problem, tile = %tile, each = %each, tiles = %tiles, slots = %slots,
      width = ceil_div(size<[1]>(%operands[q]), 32) * 32,
      scale = @score_unit(%problem) * 1.4426950408889634,
      terms = @slots_in(%terms, "terms", 2 * %tile[1], %slots))
}

// A compact f32 tensor of the workspace, as (`count`, `slots`).
cute.func @slots_in(%room, %name, %count, %slots) {
  cute.assert(ge(size(%room) / %count, %slots), "the workspace's '{}' needs {} times {} elements",
              %name, %slots, %count)
  cute.return make_tensor(assume_aligned(get_iterator(%room), 16), (%count, %slots))
}

cute.func @slot_of(%plan, %sequence, %head, %query) {
  %first = cute.where(%plan[problem][packed], %sequence[q_start] / %plan[tile][1] + %sequence[index],
                      %sequence[index] * %plan[each])
  cute.return %head * %plan[tiles] + %first + %query / %plan[tile][1]
}

// The other way round: a struct of the `sequence`, the `head` and the first `query`, which may lie
// past the end.
cute.func @slot_owner(%plan, %slot) {
  %number, %tile = cute.call @locate_tile(%plan[problem], false, rem(%slot, %plan[tiles]),
                                          %plan[each], %plan[tile][1])
  cute.return make_struct(sequence = @sequence_of(%plan[problem], %number),
                          head = %slot / %plan[tiles], query = %tile * %plan[tile][1])
}

// Of all tiles of one head, the sequence of tile `index`, and which of its tiles that is.
cute.func private @locate_tile(%problem, %of_keys, %index, %each, %rows) {
  %number, %tile = cute.if %problem[packed] {
    %found, %inner = cute.call @find_packed_tile(
        where(%of_keys, %problem[options][k_starts], %problem[options][q_starts]),
        where(%of_keys, %problem[keys], %problem[queries]), %index, %rows)
    cute.yield %found, %inner
  } else {
    cute.yield %index / %each, rem(%index, %each)
  }
  cute.return %number, %tile
}

// In host code: fills `terms`. It also clears the slots of `sums` and the `counters`, if given.
cute.func @launch_terms(%plan, %operands, %lse, %sums = none, %counters = none) {
  cute.if gt(size(%operands[q]), 0) {
    cute.launch @terms_kernel(%plan, %operands[o], %operands[do], %lse, %sums, %counters)
        grid(%plan[slots]) block(4 * %plan[tile][1])
  }
}

// Four lanes take a query. One that sees no key, or lies past the end, gets weights of 0.
cute.kernel @terms_kernel(%plan, %o, %do, %lse, %sums, %counters) {
  %slot = cute.call @narrow(block_idx())
  cute.grid_wait
  cute.grid_release
  %owner = cute.call @slot_owner(%plan, %slot)
  %sequence = cute.let(%owner[sequence])
  %row = cute.let(thread_idx() / 4)
  %is_inside = cute.lt(%owner[query] + %row, %sequence[queries])
  %query = cute.let(%sequence[q_start] + where(%is_inside, %owner[query] + %row, 0))
  %products = cute.make_fragment((8, %plan[width] / 32), f32)
  cute.static_for %i = 0 to %plan[width] / 32 {
    %vector = cute.let(4 * %i + rem(thread_idx(), 4))
    %pair = cute.make_fragment((8, 2), element_type(%o))
    cute.fill(%pair, 0)
    cute.static_for %j = 0 to 2 {
      %line = cute.let(where(eq(%j, 0), %o, %do)[%query, _, %owner[head], %sequence[batch]])
      cute.copy(make_tensor(get_iterator(%line) + 8 * %vector, 8), %pair[_, %j])
          if and(%is_inside, lt(%vector, size(%line) / 8))
    }
    cute.copy(convert(%pair[_, 0], f32) * convert(%pair[_, 1], f32), %products[_, %i])
  }
  %log = cute.if %is_inside {
    cute.yield %lse[%sequence[batch], %owner[head], %query]
  } else {
    cute.yield -inf
  }
  %delta = cute.warp_reduce(reduce(%products, add), add, 4)
  cute.if eq(rem(thread_idx(), 4), 0) {
    cute.store(%plan[terms], (%row, %slot), where(eq(%log, -inf), -inf, %log * -1.4426950408889634))
    cute.store(%plan[terms], (%plan[tile][1] + %row, %slot), %delta)
  }
  cute.if not(is_none(%sums)) {
    cute.static_for %i = 0 to %plan[width] / 16 {
      cute.fill(local_tile(%sums[_, %slot], 4, %i * 4 * %plan[tile][1] + thread_idx()), 0)
    }
  }
  cute.if not(is_none(%counters)) {
    cute.if and(eq(%slot, 0), lt(thread_idx(), size(%counters))) {
      cute.store(%counters, thread_idx(), 0)
    }
  }
}

// In host code: calls `launch` for each pass, with `context`, the pass, its `held` and `streamed`
// pairs, and the gradients of the held pair, of which it skips one that is `none`. Long rows leave
// registers for only one gradient. A pair is a struct of `first` and `second`.
cute.func @launch_passes(%launch, %context, %plan, %operands, %with_dq = true) {
  %queries = cute.make_struct(first = %operands[q], second = %operands[do])
  %keys = cute.make_struct(first = %operands[k], second = %operands[v])
  %is_long = cute.gt(%plan[width], 128)
  cute.if gt(size(%operands[k]), 0) {
    %pass = cute.call @plan_pass(%plan, %operands[k], true, 0)
    cute.call %launch(%context, %pass, %keys, %queries,
                      make_struct(first = %operands[dk], second = where(%is_long, none, %operands[dv])))
    cute.if %is_long {
      cute.call %launch(%context, update_struct(%pass, number = 1), %keys, %queries,
                        make_struct(first = none, second = %operands[dv]))
    }
  }
  cute.if %with_dq {
    cute.if gt(size(%operands[q]), 0) {
      cute.call %launch(%context, @plan_pass(%plan, %operands[q], false, 2), %queries, %keys,
                        make_struct(first = %operands[dq], second = none))
    }
  }
}

// A pass has `count` tiles. Those of a line, which is a head of one sequence or of all packed ones,
// run together, and share what they stream in the L2 cache. With a window, the `tail` of last lines
// advance side by side, longest tiles first, so that the grid ends on short ones.
cute.func private @plan_pass(%plan, %held, %by_keys, %number) {
  %problem = cute.let(%plan[problem])
  %length = cute.call @narrow(size<[0]>(%held))
  %each = cute.where(%problem[packed], @most_packed_tiles(%problem, %length, %plan[tile][0]),
                     ceil_div(%length, %plan[tile][0]))
  %lines = cute.let(size<[2]>(%held) * size<[3]>(%held))
  %count = cute.where(gt(%problem[sequences], 0), %lines * %each, 0)
  cute.assert(le(%count, 1073741824), "{} tiles are more than 2^30", %count)
  %is_even = cute.and(is_none(%problem[left]), is_none(%problem[right]))
  cute.return make_struct(
      plan = %plan, by_keys = %by_keys, number = %number, each = %each, count = @narrow(%count),
      lines = @narrow(%lines), heads = @narrow(size<[2]>(%held)),
      tail = where(%is_even, 1, @narrow(min(%lines, ceil_div(3 * sm_count(), max(1, %each))))))
}

// Tile `index` of a pass, as (sequence, head, first row).
cute.func @tile_of_pass(%pass, %index) {
  %rows = cute.let(%pass[plan][tile][0])
  %late = cute.let(%index - (%pass[lines] - %pass[tail]) * %pass[each])
  %line = cute.where(lt(%late, 0), %index / %pass[each],
                     %pass[lines] - %pass[tail] + rem(%late, %pass[tail]))
  %turn = cute.where(lt(%late, 0), rem(%index, %pass[each]), %late / %pass[tail])
  %number, %inner = cute.call @locate_tile(
      %pass[plan][problem], %pass[by_keys],
      %line / %pass[heads] * %pass[each] + where(%pass[by_keys], %turn, %pass[each] - 1 - %turn),
      %pass[each], %rows)
  cute.return (%number, rem(%line, %pass[heads]), %inner * %rows)
}

// The work of such a tile: its `sequence`, `head` and `row`, and its count of `steps`. They go from
// the place `start` through the columns from `first` to `end`, for each head that is streamed.
// `held` and `streamed` have the `start` and `length` of each side.
cute.func @work_of(%pass, %which) {
  %problem = cute.let(%pass[plan][problem])
  %tile = cute.let(%pass[plan][tile])
  %sequence = cute.call @sequence_of(%problem, %which[0])
  %head = cute.let(%which[1])
  %row = cute.let(%which[2])
  %queries = cute.make_struct(start = %sequence[q_start], length = %sequence[queries])
  %keys = cute.make_struct(start = %sequence[k_start], length = %sequence[keys])
  %held = cute.where(%pass[by_keys], %keys, %queries)
  %visible = cute.where(%pass[by_keys], @visible_queries, @visible_keys)
  %from, %end = cute.call %visible(%problem, %sequence, %row, %tile[0])
  %first = cute.let(%from / %tile[1] * %tile[1])
  %blocks = cute.where(and(lt(%row, %held[length]), lt(%from, %end)),
                       ceil_div(max(0, %end - %first), %tile[1]), 0)
  cute.return make_struct(
      sequence = %sequence, head = %head, row = %row, first = %first, end = %end, held = %held,
      streamed = where(%pass[by_keys], %queries, %keys),
      steps = %blocks * where(%pass[by_keys], %problem[sharing], 1),
      start = make_struct(column = %first, head = where(%pass[by_keys], %head * %problem[sharing],
                                                        %head / %problem[sharing])))
}

// The place of the next step.
cute.func @next_place(%pass, %work, %place) {
  %column = cute.let(%place[column] + %pass[plan][tile][1])
  %wraps = cute.and(%pass[by_keys], ge(%column, %work[end]))
  cute.return make_struct(column = where(%wraps, %work[first], %column),
                          head = %place[head] + where(%wraps, 1, 0))
}

// From a slot of `terms`, part 0 or 1 for each of a thread's scores, whose columns are queries.
cute.func @column_terms(%slot, %part) {
  %pairs = cute.let(size(%slot) / 16)
  %mine = cute.make_fragment((2, %pairs), f32)
  cute.copy(make_tensor(get_iterator(%slot) + (%part * 8 * %pairs + rem(lane_idx(), 4) * 2),
                        ((2, %pairs):(1, 8))), %mine)
  cute.return make_tensor(get_iterator(%mine), (((2, 2, %pairs), 1, 1):((1, 0, 2), 0, 0)))
}

// The same where rows are queries, for a warp's 16 from `row` on.
cute.func @row_terms(%plan, %work, %row, %part) {
  %mine = cute.call @make_rows(0)
  %columns = cute.let(%plan[tile][1])
  cute.static_for %i = 0 to 2 {
    %query = cute.let(@thread_rows(%row)[%i])
    cute.if lt(%query, %work[held][length]) {
      cute.store(%mine, %i, %plan[terms][%part * %columns + rem(%query, %columns),
                                         @slot_of(%plan, %work[sequence], %work[head], %query)])
    }
  }
  cute.return make_tensor(get_iterator(%mine), (((2, 2, %columns / 8), 1, 1):((0, 1, 0), 0, 0)))
}

// Turns the products of a warp's 16 rows from `row` on into weights, in place. Returns what
// dp - delta is to be multiplied by: the weights, times the slope of any cap.
cute.func @recompute_weights(%pass, %work, %place, %row, %scores, %logs) {
  %problem = cute.let(%pass[plan][problem])
  %by_keys = cute.let(%pass[by_keys])
  %head = cute.where(%by_keys, %place[head], %work[head])
  %places = cute.call @score_places(%work[sequence], (%head, %head), @thread_rows(%row), %place[column],
                                    %by_keys)
  cute.call @cap_scores(%problem, %scores, %places)
  %slopes = cute.if is_none(%problem[options][softcap]) {
    cute.yield none
  } else {
    cute.yield fma(%scores, -%scores, 1.0)
  }
  cute.call @adjust_scores(%problem, %scores, %places)
  %columns = cute.let(%pass[plan][tile][1])
  cute.if @is_cut(%problem, %work[sequence], where(%by_keys, %place[column], %row),
                  where(%by_keys, %row, %place[column]), where(%by_keys, (%columns, 16), (16, %columns))) {
    cute.call @map_scores(@window_hook, %problem, %scores, %places)
    cute.if %by_keys {
      cute.call @map_scores(@last_key_hook, %problem, %scores, %places)
    }
  }
  %powers = cute.fma(%scores, %pass[plan][scale], %logs)
  // Beside a huge bias, the rounding of lse could make a weight overflow.
  %bounded = cute.if is_none(%problem[options][bias]) {
    cute.yield %powers
  } else {
    cute.yield where(gt(%powers, 0), 0, %powers)
  }
  cute.copy(exp2(%bounded, fast = true), %scores)
  %factors = cute.if is_none(%slopes) {
    cute.yield %scores
  } else {
    cute.yield %scores * %slopes
  }
  cute.return %factors
}

cute.func private @last_key_hook(%score, %at) {
  cute.return where(lt(%at[row], %at[keys]), %score, -inf)
}

// For a whole warp: writes its 16 rows from `row` on to the `side` of a sequence in `t`.
cute.func @store_gradient(%t, %values, %side, %row, %head, %batch) {
  cute.static_for %i = 0 to 2 {
    %mine = cute.let(@thread_rows(%row)[%i])
    %is_inside = cute.lt(%mine, %side[length])
    cute.call @store_row(%t[where(%is_inside, %side[start] + %mine, 0), _, %head, %batch], %values, %i,
                         %is_inside)
  }
}

// The same for the pair of `sums` of a tile.
cute.func @store_gradients(%pass, %work, %row, %sums, %gradients) {
  cute.if not(is_none(%gradients[second])) {
    cute.call @store_gradient(%gradients[second], %sums[second], %work[held], %row, %work[head],
                              %work[sequence][batch])
  }
  cute.if not(is_none(%gradients[first])) {
    cute.call @store_gradient(%gradients[first],
                              %sums[first] * convert(%pass[plan][problem][options][scale], f32),
                              %work[held], %row, %work[head], %work[sequence][batch])
  }
}
