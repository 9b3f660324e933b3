// What the backward kernels of attention share.
//
// With the weights p = exp(score - lse), dp = do v^T and ds = p (dp - delta), where delta is the
// dot product of a query's o and do, the gradients are dv = p^T do, dk = ds^T q and dq = ds k, the
// last two times the scale.
//
// A pass holds tiles of one side, as the rows of its scores, and streams the other side past them,
// as the columns. Each side is a pair of operands: (k, v) or (q, do). So a pass `by_keys` sums dk and
// dv in registers, and a pass by queries dq, always in the same order.
cute.import "attention_blocks.mlir"
cute.import "attention_output.mlir"
cute.import "attention_terms.mlir"

// In host code: checks the operands, and returns them as (S,D,H,B) in a struct.
cute.func @gradient_operands(%q, %k, %v, %o, %do, %dq, %dk, %dv) {
  cute.return make_struct(
      q = @heads_last(%q, "q", %q), k = @heads_last(%k, "k", %q), v = @heads_last(%v, "v", %q),
      o = @heads_last(%o, "o", %q), do = @heads_last(%do, "do", %q), dq = @heads_last(%dq, "dq", %q),
      dk = @heads_last(%dk, "dk", %q), dv = @heads_last(%dv, "dv", %q))
}

// In host code: calls `launch` for each pass, with `context`, the pass, its `held` and `streamed`
// pairs, and the gradients of the held pair, of which it skips one that is `none`. Long rows leave
// registers for only one gradient. A pair is a struct of `first` and `second`.
cute.func @launch_passes(%launch, %context, %plan, %operands, %workspace, %with_dq = true) {
  %queries = cute.make_struct(first = %operands[q], second = %operands[do])
  %keys = cute.make_struct(first = %operands[k], second = %operands[v])
  %is_long = cute.gt(%plan[width], 128)
  cute.if gt(size(%operands[k]), 0) {
    %pass = cute.call @plan_pass(%plan, %workspace, %operands[k], true, 0)
    cute.call %launch(%context, %pass, %keys, %queries,
                      make_struct(first = %operands[dk], second = where(%is_long, none, %operands[dv])))
    cute.if %is_long {
      cute.call %launch(%context, update_struct(%pass, number = 1), %keys, %queries,
                        make_struct(first = none, second = %operands[dv]))
    }
  }
  cute.if %with_dq {
    cute.if gt(size(%operands[q]), 0) {
      cute.call %launch(%context, @plan_pass(%plan, %workspace, %operands[q], false, 2), %queries, %keys,
                        make_struct(first = %operands[dq], second = none))
    }
  }
}

// A pass has `count` tiles. Those of a line, which is a head of one sequence or of all packed ones,
// run together, and share what they stream in the L2 cache. Unless they are even, the `tail` of last lines
// advance side by side, longest tiles first, so that the grid ends on short ones.
cute.func private @plan_pass(%plan, %workspace, %held, %by_keys, %number) {
  %problem = cute.let(%plan[problem])
  %length = cute.call @narrow(size<[0]>(%held))
  %each = cute.where(%problem[packed], @most_packed_tiles(%problem, %length, %plan[tile][0]),
                     ceil_div(%length, %plan[tile][0]))
  %lines = cute.let(size<[2]>(%held) * size<[3]>(%held))
  %count = cute.where(gt(%problem[sequences], 0), %lines * %each, 0)
  cute.assert(le(%count, 1073741824), "{} tiles are more than 2^30", %count)
  %lists = cute.call @list_blocks(%problem, %workspace, %plan[tile], %by_keys, %plan[tile][1],
                                  where(%by_keys, %problem[sharing], 1))
  cute.return make_struct(
      plan = %plan, by_keys = %by_keys, number = %number, each = %each, count = @narrow(%count),
      lines = @narrow(%lines), heads = @narrow(size<[2]>(%held)), lists = %lists,
      tail = where(@has_even_tiles(%problem), 1,
                   @narrow(min(%lines, ceil_div(3 * sm_count(), max(1, %each))))))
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
// the place `start` through its `blocks` of columns, for each head that is streamed.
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
  %list, %blocks = cute.call @find_blocks(
      %pass[lists], %row / %tile[0], %head, %which[0],
      where(and(lt(%row, %held[length]), lt(%from, %end)), ceil_div(max(0, %end - %first), %tile[1]), 0))
  %start = cute.call @block_at(%pass[lists], %list, 0, %first, %tile[1])
  cute.return make_struct(
      sequence = %sequence, head = %head, row = %row, first = %first, end = %end, held = %held,
      streamed = where(%pass[by_keys], %queries, %keys), list = %list, blocks = %blocks,
      steps = %blocks * where(%pass[by_keys], %problem[sharing], 1),
      start = make_struct(
          index = 0, column = %start[column], is_mixed = %start[is_mixed], term = %start[term],
          head = where(%pass[by_keys], %head * %problem[sharing], %head / %problem[sharing])))
}

// The place of the next step.
cute.func @next_place(%pass, %work, %place) {
  %next, %wraps = cute.if is_none(%pass[lists]) {
    %column = cute.let(%place[column] + %pass[plan][tile][1])
    %is_past = cute.and(%pass[by_keys], ge(%column, %work[end]))
    cute.yield update_struct(%place, column = where(%is_past, %work[first], %column)), %is_past
  } else {
    %is_past = cute.ge(%place[index] + 1, %work[blocks])
    %index = cute.where(%is_past, 0, %place[index] + 1)
    %block = cute.call @block_at(%pass[lists], %work[list], %index)
    cute.yield update_struct(%place, index = %index, column = %block[column],
                             is_mixed = %block[is_mixed], term = %block[term]), %is_past
  }
  cute.return update_struct(%next, head = %place[head] + where(%wraps, 1, 0))
}

// Turns the products of a warp's 16 rows from `row` on into weights, in place. Returns what
// dp - delta is to be multiplied by: the weights, times the slope of any cap. `origins` are
// `none` where the terms have none.
cute.func @recompute_weights(%pass, %work, %place, %row, %scores, %logs, %origins) {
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
  cute.call @adjust_scores(%problem, %scores, %places, %place)
  %columns = cute.let(%pass[plan][tile][1])
  cute.if @is_cut(%problem, %work[sequence], where(%by_keys, %place[column], %row),
                  where(%by_keys, %row, %place[column]), where(%by_keys, (%columns, 16), (16, %columns))) {
    cute.call @map_scores(@window_hook, %problem, %scores, %places)
    cute.if %by_keys {
      cute.call @map_scores(@last_key_hook, %problem, %scores, %places)
    }
  }
  %powers = cute.if is_none(%origins) {
    cute.yield fma(%scores, %pass[plan][scale], %logs)
  } else {
    // Beside a huge bias, a rounding could make a weight overflow.
    %unbounded = cute.fma(%scores - %origins, %pass[plan][scale], %logs)
    cute.yield where(gt(%unbounded, 0), 0, %unbounded)
  }
  cute.copy(exp2(%powers, fast = true), %scores)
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
