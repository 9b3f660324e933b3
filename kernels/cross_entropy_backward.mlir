// The gradient of cross_entropy.mlir: dx = (exp(x - lse) - one_hot(label)) * dloss, from its `lse`.
// `dloss` has an f32 for each row, and may have a stride of 0. `addend`, a gradient that x has from
// elsewhere, is added to dx. dx may be x or the addend.
//
// A row whose label is `ignore_index` gets zeros. Any other label that is no column gives NaN.
//
// Nothing is reduced, so any number of blocks share a row: see lib/row_tiling.mlir.
cute.import "lib/logits.mlir"

cute.func @cross_entropy_backward(%x, %labels, %lse, %dloss, %dx, %ignore_index: i64,
                                  %threads = 1024, %thread_bytes = none, %block_bytes = 16384,
                                  %addend = none) {
  cute.call @require_like_rows(%x, "x", %x)
  cute.call @require_like_rows(%dx, "dx", %x)
  cute.call @require_like_rows(%addend, "addend", %x)
  cute.call @require_labels(%labels, %x)
  cute.call @require_per_row(%lse, "lse", %x)
  cute.call @require_per_row(%dloss, "dloss", %x)
  %per_row = cute.call @named(%labels, "labels", @named(%lse, "lse", @named(%dloss, "dloss")))
  cute.call @require_row_output(
      %dx, "dx", @named(%x, "x", @named(%addend, "addend", %per_row, true), true))
  %vectors = cute.and(@has_row_vectors(%x), @has_row_vectors(%dx), @has_row_vectors(%addend))
  // With one vector for each thread, a warp reads short rows in the order of their addresses. The
  // ends of a skewed row soon outweigh that.
  %columns = cute.let(get_shape(%x)[-1])
  %is_plain = cute.call @is_known(%vectors)
  %is_short = cute.call @is_known(and(eq(bit_width(%x), 16),
                                      le(%columns, where(%is_plain, 1024, 160))))
  %filled = cute.where(and(%is_short, not(and(%is_plain, le(%columns, 256)))), 256, 512)
  // On an H100, memory is fastest with fewer such blocks than would fit.
  %is_held_back = cute.and(not(%is_short), is_none(%thread_bytes), ge(%threads, %filled),
                           eq(target_sm(), 90))
  %design = cute.call @row_design(
      %x, bit_width(%x), %threads,
      where(is_none(%thread_bytes), where(%is_short, 16, 32), %thread_bytes), %block_bytes, 1,
      filled = %filled, in_cluster = 1, reduces = false, lookahead = shl(2, 20),
      in_flight = where(%is_held_back, 49152, none))
  %operands = cute.make_struct(x = %x, labels = %labels, lse = %lse, dloss = %dloss, dx = %dx,
                               ignore_index = %ignore_index, addend = %addend)
  %in_step = cute.and(@are_in_step(%x, %dx), @are_in_step(%x, %addend))
  %groups = cute.call @launch_row_kernel(@cross_entropy_backward_kernel, %design, %operands,
                                         %vectors, %in_step)
}

cute.kernel @cross_entropy_backward_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x])
  %label = cute.call @read_label(%at, %of[labels], %of[ignore_index])
  %lse = cute.call @read_per_row(%at, %of[lse])
  %dloss = cute.call @read_per_row(%at, %of[dloss])
  %row = cute.make_struct(label = %label, lse = %lse,
                          scale = where(%label[is_valid], %dloss, nan))
  cute.call @look_ahead(%at, %of[x], %of[addend])
  // All loads come first, since none is moved over a store.
  %x_ends = cute.call @read_piece(%at, %of[x], "ends")
  %addend_ends = cute.call @read_piece(%at, %of[addend], "ends", padding = -0.0)
  %together = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], 4),
                         where(is_none(%of[addend]), 2, 1))
  %shape = cute.append(get_shape(@piece_columns(%at, 0)), %together)
  cute.for %first = 0 to %tiling[chunks] step %together {
    %x = cute.make_fragment(%shape, f32)
    %addend = cute.make_fragment(%shape, f32)
    cute.static_for %i = 0 to %together {
      cute.copy(@read_piece(%at, %of[x], %first + %i), %x[_, _, %i])
      cute.copy(@read_piece(%at, %of[addend], %first + %i, padding = -0.0), %addend[_, _, %i])
    }
    cute.static_for %i = 0 to %together {
      cute.call @write_dx(%at, %of[dx], %first + %i, %row, %x[_, _, %i], %addend[_, _, %i])
    }
  } {no_unroll}
  cute.call @write_dx(%at, %of[dx], "ends", %row, %x_ends, %addend_ends)
}

cute.func private @write_dx(%at, %dx, %chunk, %row, %x, %addend) {
  %weights = cute.call @exp_below(%x, %row[lse])
  %columns = cute.call @piece_columns(%at, %chunk)
  %label = cute.let(%row[label][column] - where(@is_ends(%chunk), 0, %at[head]) - %columns[0])
  cute.static_for %i = 0 to size(%weights) {
    %is_label = cute.eq(%columns[%i] - %columns[0], %label)
    cute.store(%weights, %i, where(%is_label, %weights[%i] - 1, %weights[%i]))
  }
  cute.call @write_piece(%at, %dx, %chunk,
                         where(%row[label][is_ignored], 0, %weights * %row[scale]) + %addend)
}
