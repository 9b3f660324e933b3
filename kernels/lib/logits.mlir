// What softmax and cross-entropy share.
cute.import "row_buffers.mlir"
cute.import "row_checks.mlir"

// For all threads, as `@hold_row`: the buffer of `x`, the row's maximum, and its sum of
// exp(x - maximum). A sum is rescaled whenever the maximum grows, so one pass finds both.
cute.func @hold_logits(%at, %x) {
  // The maximum starts finite, since -inf - -inf is NaN.
  %nothing = cute.call @make_pair(convert(-3.4028234663852886e+38, f32), convert(0, f32))
  %team = cute.call @open_row_team(%at[tiling], %nothing)
  %held, %unused = cute.call @hold_row(%at, %x, padding = -inf)
  %own = cute.for %chunk = 0 to %at[tiling][chunks] carry(%so_far = %nothing) {
    cute.yield @add_logits(%so_far, @read_piece(%at, %held, %chunk))
  } {unroll = 2}
  %with_ends = cute.where(%at[tiling][skewed], @add_logits(%own, @read_piece(%at, %held, "ends")),
                          %own)
  %all = cute.call @reduce_in_team(%team, %with_ends, @join_sums, %nothing)
  cute.return %held, %all[0], %all[1]
}

// exp(values - max).
cute.func @exp_below(%values, %max) {
  cute.return exp(%values - %max, fast = true)
}

// In host code: one label of i32 or i64 for each row of `x`.
cute.func @require_labels(%labels, %x) {
  cute.call @require_tensor(%labels, "labels")
  cute.call @require_per_row(%labels, "labels", %x, none)
  cute.assert(or(eq(element_type(%labels), i32), eq(element_type(%labels), i64)),
              "'labels' must hold i32 or i64, but holds {}", element_type(%labels))
}

// The row's label: whether it `is_ignored`, else whether it `is_valid`, and then its `column`.
cute.func @read_label(%at, %labels, %ignore_index) {
  %label = cute.if @has_row(%at) {
    cute.yield convert(%labels[%at[row]], i64)
  } else {
    cute.yield %ignore_index
  }
  %is_ignored = cute.eq(%label, %ignore_index)
  %is_valid = cute.and(not(%is_ignored), ge(%label, 0), lt(%label, %at[tiling][columns]))
  cute.return make_struct(is_ignored = %is_ignored, is_valid = %is_valid,
                          column = convert(where(%is_valid, %label, -1), i32))
}

cute.func private @add_logits(%so_far, %values) {
  %max = cute.max(%so_far[0], reduce(%values, max))
  %sum = cute.reduce(@exp_below(%values, %max), add)
  cute.return @make_pair(%max, fma(%so_far[1], @exp_below(%so_far[0], %max), %sum))
}

cute.func private @join_sums(%a, %b) {
  %max = cute.max(%a[0], %b[0])
  cute.return @make_pair(%max, %a[1] * @exp_below(%a[0], %max) + %b[1] * @exp_below(%b[0], %max))
}
