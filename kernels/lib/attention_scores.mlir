// From the products q k^T to the final scores of attention, through hooks.
//
// A hook takes one f32 `%score` and a struct `%at`, and returns the new score; -inf hides the key.
// `%at` has `batch`, `head`, `query` and `key`, which count within the sequence and never pass its
// end, the sequence's counts of `queries` and `keys`, and the kernel's `options`.
cute.import "attention_problem.mlir"

// Where a thread's scores lie, in the accumulators of 16 rows of a warp. It has parts of two
// `rows`, a pair of queries of the pair of `heads`, and the warp's keys start at `column`. If
// `transposed`, rows are keys and columns are queries.
cute.func @score_places(%sequence, %heads, %rows, %column, %transposed = false) {
  cute.return make_struct(sequence = %sequence, heads = %heads, rows = %rows,
                          column = %column + rem(lane_idx(), 4) * 2, transposed = %transposed)
}

// A thread's two rows, of its warp's 16 from `first` on.
cute.func @thread_rows(%first) {
  cute.return (%first + lane_idx() / 4, %first + lane_idx() / 4 + 8)
}

// Passes each score through `hook`, in place.
cute.func @map_scores(%hook, %problem, %scores, %places) {
  %sequence = cute.let(%places[sequence])
  cute.static_for %i = 0 to size(%scores) {
    %row = cute.let(%places[rows][rem(%i / 2, 2)])
    %offset = cute.let(%i / 4 * 8 + rem(%i, 2))
    %query = cute.where(%places[transposed], %places[column] + %offset, %row)
    %key = cute.where(%places[transposed], %row, %places[column] + %offset)
    %at = cute.make_struct(
        batch = %sequence[index], head = %places[heads][rem(%i / 2, 2)],
        query = min(%query, %sequence[queries] - 1), key = min(%key, %sequence[keys] - 1),
        queries = %sequence[queries], keys = %sequence[keys], options = %problem[options],
        problem = %problem, places = %places, row = %row, offset = %offset)
    cute.store(%scores, %i, %hook(%scores[%i], %at))
  }
}

// Turns products into scores, which times @score_unit are final. `is_cut` is that of @is_cut,
// and `block` that of @block_at, if there is one.
cute.func @finish_scores(%problem, %scores, %places, %is_cut, %block = none) {
  cute.call @cap_scores(%problem, %scores, %places)
  cute.call @adjust_scores(%problem, %scores, %places, %block)
  cute.if %is_cut {
    cute.call @map_scores(@window_hook, %problem, %scores, %places)
  }
}

// The first step of that. With a cap it leaves tanh(scale * product / softcap).
cute.func @cap_scores(%problem, %scores, %places) {
  cute.if not(is_none(%problem[options][softcap])) {
    cute.call @map_scores(@cap_hook, %problem, %scores, %places)
  }
}

// The second step: the bias and the user's hook. The third is @window_hook.
cute.func @adjust_scores(%problem, %scores, %places, %block = none) {
  %known = cute.where(is_none(%block), make_struct(is_mixed = true, term = 0), %block)
  %has_scores = cute.gt(min(%places[sequence][queries], %places[sequence][keys]), 0)
  cute.if @is_adjusted(%problem) {
    cute.copy(fma(%scores, convert(@capped_unit(%problem), f32), %known[term]), %scores)
  }
  cute.if not(is_none(%problem[options][bias])) {
    cute.if and(%known[is_mixed], %has_scores) {
      cute.call @map_scores(@bias_hook, %problem, %scores, %places)
    }
  }
  cute.if not(is_none(%problem[score])) {
    cute.if %has_scores {
      cute.call @map_scores(%problem[score], %problem, %scores, %places)
    }
  }
}

// In host code: the positive f32 that is left to multiply scores by, as the softmax does for free.
cute.func @score_unit(%problem) {
  %unit = cute.where(@is_adjusted(%problem), 1.0, @capped_unit(%problem))
  cute.assert(gt(%unit, 0), "a scale or cap of {} needs a hook, such as @plain_hook", %unit)
  cute.return convert(%unit, f32)
}

// Whether scores are scaled before the softmax, so that something can be added to them.
cute.func @is_adjusted(%problem) {
  cute.return or(@adds_bias(%problem), not(is_none(%problem[score])))
}

// Whether there is a bias of numbers, and not of truth values.
cute.func @adds_bias(%problem) {
  %adds = cute.if is_none(%problem[options][bias]) {
    cute.yield false
  } else {
    cute.yield ne(element_type(%problem[options][bias]), i1)
  }
  cute.return %adds
}

cute.func private @capped_unit(%problem) {
  %options = cute.let(%problem[options])
  cute.return where(is_none(%options[softcap]), %options[scale], %options[softcap])
}

// Changes nothing. With any hook the scale is applied first, so it may be 0 or negative.
cute.func @plain_hook(%score, %at) {
  cute.return %score
}

cute.func private @cap_hook(%score, %at) {
  cute.return tanh(%score * (%at[options][scale] * rcp(%at[options][softcap], fast = true)),
                   fast = true)
}

cute.func private @bias_hook(%score, %at) {
  %sequence = cute.let(%at[places][sequence])
  %bias = cute.let(%at[options][bias][%sequence[batch], %at[head], %sequence[q_start] + %at[query],
                                      %sequence[k_start] + %at[key]])
  cute.return @biased(%score, %bias)
}

// A score with an element of the bias. The greatest finite numbers, which some use to hide or to force
// a key, are drawn in so that log2(e) times them is finite too.
cute.func @biased(%score, %bias) {
  %new = cute.if eq(element_type(%bias), i1) {
    cute.yield where(%bias, %score, -inf)
  } else {
    %term = cute.convert(%bias, f32)
    cute.yield %score + where(lt(abs(%bias), inf), max(-2.0e38, min(%term, 2.0e38)), %term)
  }
  cute.return %new
}

// Hides what is outside the window, and columns past the sequence's end. Threads differ by their
// first column alone, so each score costs a comparison with a constant for each side.
cute.func @window_hook(%score, %at) {
  %places = cute.let(%at[places])
  %shift = cute.let(%places[sequence][shift])
  %flip = cute.let(%places[transposed])
  %before = cute.where(%flip, %at[problem][right], %at[problem][left])
  %first, %end = cute.call @reach(%at[row] + where(%flip, -%shift, %shift), 1, %before,
                                  where(%flip, %at[problem][left], %at[problem][right]),
                                  where(%flip, %at[queries], %at[keys]))
  %has_begun = cute.where(is_none(%before), true, ge(%at[offset], %first - %places[column]))
  cute.return where(and(%has_begun, lt(%at[offset], %end - %places[column])), %score, -inf)
}
