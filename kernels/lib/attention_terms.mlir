// What the backward pass of attention needs to know of each query, and where it keeps that.
//
// A weight is 2^((score - origin) log2(e) + log), and delta is the dot product of the query's o and
// do. The workspace has a slot of `terms` for each head and each tile[1] queries of a sequence: their
// logs, their deltas, and with a bias of numbers their origins. Otherwise those are 0.
//
// The log is -lse in base 2, unless a bias makes lse so great that f32 has lost its last part, as
// when -1e9 hides a whole row. Then the origin is the row's best score, and its sum is taken again.
cute.import "attention_scores.mlir"
cute.import "online_softmax.mlir"

// In host code, for a `tile` of (rows, columns). `workspace` has the `terms`, and with a bias the
// `lists` of @list_blocks.
cute.func @plan_gradients(%operands, %options, %score, %tile, %workspace) {
  %problem = cute.call @attention_problem(%operands[q], %operands[k], %options, %score)
  cute.assert(is_none(%problem[options][lengths]),
              "a paged cache, or one with 'lengths', has no backward pass")
  %each = cute.ceil_div(%problem[queries], %tile[1])
  %tiles = cute.where(%problem[packed], @most_packed_tiles(%problem, %problem[queries], %tile[1]),
                      %each * %problem[sequences])
  %slots = cute.call @narrow(size<[2]>(%operands[q]) * %tiles)
  cute.return make_struct(
      problem = %problem, tile = %tile, each = %each, tiles = %tiles, slots = %slots,
      width = ceil_div(size<[1]>(%operands[q]), 32) * 32,
      scale = @score_unit(%problem) * 1.4426950408889634,
      terms = @slots_in(%workspace[terms], "terms", where(@adds_bias(%problem), 3, 2) * %tile[1], %slots))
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
cute.func @locate_tile(%problem, %of_keys, %index, %each, %rows) {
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
    cute.launch @terms_kernel(%plan, %operands, %lse, %sums, %counters)
        grid(%plan[slots]) block(4 * %plan[tile][1])
  }
}

// Four lanes take a query. One that sees no key, or lies past the end, gets weights of 0.
cute.kernel @terms_kernel(%plan, %operands, %lse, %sums, %counters) {
  %slot = cute.call @narrow(block_idx())
  cute.grid_wait
  cute.grid_release
  %owner = cute.call @slot_owner(%plan, %slot)
  %sequence = cute.let(%owner[sequence])
  %row = cute.let(thread_idx() / 4)
  %is_inside = cute.lt(%owner[query] + %row, %sequence[queries])
  %query = cute.let(%sequence[q_start] + where(%is_inside, %owner[query] + %row, 0))
  %at = cute.let((%query, _, %owner[head], %sequence[batch]))
  %o = cute.convert(@load_quarter(%operands[o][%at], %is_inside), f32)
  %do = cute.convert(@load_quarter(%operands[do][%at], %is_inside), f32)
  %given = cute.if %is_inside {
    cute.yield %lse[%sequence[batch], %owner[head], %query]
  } else {
    cute.yield -inf
  }
  %terms = cute.make_fragment(size<[0]>(%plan[terms]) / %plan[tile][1], f32)
  cute.fill(%terms, 0)
  cute.store(%terms, 0, where(eq(%given, -inf), -inf, %given * -1.4426950408889634))
  cute.store(%terms, 1, warp_reduce(reduce(%o * %do, add), add, 4))
  cute.if @adds_bias(%plan[problem]) {
    // Where do is zero, as in padding, any weights will do.
    %is_used = cute.warp_reduce(reduce(where(eq(%do, 0), 0.0, abs(%do) + 1), max), max, 4)
    %is_coarse = cute.and(gt(abs(%given), 2048.0), gt(%given, -inf), ne(%is_used, 0))
    cute.if vote_any(%is_coarse) {
      %top, %sum = cute.call @sum_again(%plan, %operands, %owner,
                                        @load_quarter(%operands[q][%at], %is_inside))
      cute.if and(%is_coarse, gt(%sum, 0)) {
        cute.store(%terms, 0, -log2(%sum, fast = true))
        cute.store(%terms, 2, %top)
      }
    }
  }
  cute.if eq(rem(thread_idx(), 4), 0) {
    cute.static_for %part = 0 to size(%terms) {
      cute.store(%plan[terms], (%part * %plan[tile][1] + %row, %slot), %terms[%part])
    }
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

// This lane's part of a `line` that four lanes share: every fourth vector of 8, or else zeros.
cute.func private @load_quarter(%line, %is_inside) {
  %mine = cute.make_fragment((8, ceil_div(size(%line), 32)), element_type(%line))
  cute.fill(%mine, 0)
  cute.static_for %i = 0 to size<[1]>(%mine) {
    %vector = cute.let(4 * %i + rem(thread_idx(), 4))
    cute.copy(make_tensor(get_iterator(%line) + 8 * %vector, 8), %mine[_, %i])
        if and(%is_inside, lt(%vector, size(%line) / 8))
  }
  cute.return %mine
}

// For a whole warp, whose 8 `queries` are as @load_quarter gives them: the best score of each, and
// the sum of exp(score - best). They fill half the rows of an MMA. Keys are loaded as they are,
// since the order within D does not matter.
cute.func private @sum_again(%plan, %operands, %owner, %queries) {
  %problem = cute.let(%plan[problem])
  %sequence = cute.let(%owner[sequence])
  %query = cute.let(%owner[query] + thread_idx() / 32 * 8)
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, element_type(%queries)))
  %a = cute.make_fragment_a(%mma, (16, %plan[width]))
  %b = cute.make_fragment_b(%mma, (32, %plan[width]))
  %scores = cute.make_fragment_c(%mma, (16, 32))
  cute.fill(%a, 0)
  cute.copy(coalesce(%queries), coalesce(%a[(_, 0, _), 0, _]))
  %first, %end = cute.call @visible_keys(%problem, %sequence, %query, 8)
  %top, %sum = cute.for %key = %first to %end step 32
      carry(%old = convert(@lowest_top(), f32), %so_far = convert(0, f32)) {
    cute.static_for %i = 0 to 4 {
      %mine = cute.let(%sequence[k_start] + min(%key + 8 * %i + lane_idx() / 4, %end - 1))
      %line = cute.let(%operands[k][%mine, _, %owner[head] / %problem[sharing], %sequence[batch]])
      cute.copy(coalesce(@load_quarter(%line, true)), coalesce(%b[_, %i, _]))
    }
    cute.fill(%scores, 0)
    cute.gemm(%mma, %a, %b, %scores)
    cute.call @finish_scores(
        %problem, %scores,
        @score_places(%sequence, (%owner[head], %owner[head]), @thread_rows(%query), %key), true)
    %row = cute.let(@as_one_atom(%scores)[(_, 0, _), 0, 0])
    %new = cute.max(%old, reduce(%row, max))
    cute.yield %new, fma(%so_far, exp(%old - %new, fast = true), reduce(exp(%row - %new, fast = true), add))
  } {no_unroll}
  %best = cute.warp_reduce(%top, max, 4)
  cute.return %best, warp_reduce(%sum * exp(%top - %best, fast = true), add, 4)
}

// Part 0 has the logs, 1 the deltas, and 2 any origins.
cute.func @has_terms(%plan, %part) {
  cute.return lt(%part * %plan[tile][1], size<[0]>(%plan[terms]))
}

// From a slot of `terms`, a part for each of a thread's scores, whose `columns` are queries.
cute.func @column_terms(%slot, %columns, %part) {
  %pairs = cute.let(%columns / 8)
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
