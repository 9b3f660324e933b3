// Softmax over rows that arrive block by block, in the accumulators of tensor cores.
//
// A fragment here is one atom's values, ((2, 2, n), 1, 1): a thread holds parts of two rows, and
// four neighbouring lanes hold them whole. For each row the caller keeps a `top`, and the sum of
// the weights 2^(score * scale - top) so far. When a top rises, whatever was summed under the old
// one is multiplied by 2^(old - new).

// A fragment of one f32 for each of this thread's rows.
cute.func @make_rows(%value) {
  %rows = cute.make_fragment(2, f32)
  cute.fill(%rows, %value)
  cute.return %rows
}

// The top of a row without scores. It is finite, so that a masked score weighs 0 and not NaN.
cute.func @lowest_top() {
  cute.return -3.0e38
}

// Repeats each row's number along that row of `like`.
cute.func @along_rows(%rows, %like) {
  cute.return broadcast(%rows, %like, ((0, _, 0), 0, 0))
}

// In a tile of `mma`, keeps only the first `columns` columns, and in row i those up to
// `diagonal + i`. A tile that loses nothing costs one branch.
cute.func @mask_scores(%mma, %scores, %thread, %columns, %diagonal = none) {
  %ids = cute.make_identity_tensor((%mma[tile][0], %mma[tile][1]))
  // Threads differ by an offset alone, so each score is compared with a constant.
  %corner = cute.let(partition_c(%mma, %ids, %thread)[0])
  %places = cute.partition_c(%mma, %ids, 0)
  cute.if lt(@row_end(0, %columns, %diagonal), %mma[tile][1]) {
    cute.static_for %i = 0 to size(%scores) {
      %end = cute.call @row_end(%corner[0] + %places[%i][0], %columns, %diagonal)
      cute.store(%scores, %i, where(lt(%places[%i][1], %end - %corner[1]), %scores[%i], -inf))
    }
  }
}

cute.func private @row_end(%row, %columns, %diagonal) {
  %end = cute.if is_none(%diagonal) {
    cute.yield %columns
  } else {
    cute.yield min(%columns, %diagonal + %row + 1)
  }
  cute.return %end
}

// Turns scores into weights, in place, and updates the tops. Returns the factor for earlier sums,
// and this thread's part of the new ones. A top rises only when a weight would pass 2^slack, so
// most factors are exactly 1. Weights that go into f16 allow a slack of up to 15.
cute.func @weigh_scores(%scores, %tops, %scale, %slack) {
  %highest = cute.let(warp_reduce(reduce(%scores, max, ((0, _, 0), 0, 0)), max, 4) * %scale)
  %new = cute.where(gt(%highest, %tops + %slack), %highest, %tops)
  %factors = cute.exp2(%tops - %new, fast = true)
  cute.copy(%new, %tops)
  cute.copy(exp2(fma(%scores, %scale, @along_rows(-%new, %scores)), fast = true), %scores)
  cute.return %factors, reduce(%scores, add, ((0, _, 0), 0, 0))
}

// Rounds the weights into the A fragment of the next MMA, which takes them in the same order.
cute.func @keep_weights(%weights, %fragment) {
  cute.copy(coalesce(convert(%weights, element_type(%fragment))), coalesce(%fragment))
}

// For a whole warp: multiplies each row by its factor.
cute.func @rescale_rows(%values, %factors) {
  cute.if vote_any(ne(reduce(%factors, min), 1.0)) {
    cute.copy(%values * @along_rows(%factors, %values), %values)
  }
}

// For a whole warp: divides each row by its sum, of which `sums` holds this thread's part.
cute.func @normalized_rows(%values, %sums) {
  cute.return %values * @along_rows(rcp(warp_reduce(%sums, add, 4), fast = true), %values)
}
