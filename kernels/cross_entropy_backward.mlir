// The gradient of cross_entropy.mlir: dx = (exp(x - lse) - one_hot(label)) * dloss, from its `lse`.
// `dloss` has an f32 for each row, and may have a stride of 0. `addend`, a gradient that x has from
// elsewhere, is added to dx. dx may be x or the addend.
//
// A row whose label is `ignore_index` gets zeros. Any other label that is no column gives NaN.
//
// Nothing is reduced, so any number of blocks share a row: see lib/row_tiling.mlir.
cute.import "lib/logits.mlir"

cute.func @cross_entropy_backward(%x, %labels, %lse, %dloss, %dx, %ignore_index: i64,
                                  %threads = 1024, %thread_bytes = 64, %block_bytes = 16384,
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
  %design = cute.call @row_design(%x, bit_width(%x) + @bits_of(%addend), %threads, %thread_bytes,
                                  %block_bytes, 1, reduces = false)
  %operands = cute.make_struct(x = %x, labels = %labels, lse = %lse, dloss = %dloss, dx = %dx,
                               ignore_index = %ignore_index, addend = %addend)
  %vectors = cute.and(@has_row_vectors(%x), @has_row_vectors(%dx), @has_row_vectors(%addend))
  %in_step = cute.and(@are_in_step(%x, %dx), @are_in_step(%dx, where(is_none(%addend), %x, %addend)))
  %groups = cute.call @launch_row_kernel(@cross_entropy_backward_kernel, %design, %operands,
                                         %vectors, %in_step)
}

cute.kernel @cross_entropy_backward_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x])
  %label = cute.call @read_label(%at, %of[labels], %of[ignore_index])
  %lse = cute.call @read_per_row(%at, %of[lse])
  %dloss = cute.call @read_per_row(%at, %of[dloss])
  %x, %addend = cute.call @hold_row(%at, %of[x], %of[addend])
  %scale = cute.where(%label[is_valid], %dloss, nan)
  cute.for %chunk = 0 to %tiling[chunks] {
    %weights = cute.call @exp_below(@read_piece(%at, %x, %chunk), %lse)
    %columns = cute.call @piece_columns(%at, %chunk)
    cute.static_for %i = 0 to 8 {
      %is_label = cute.eq(%columns[%i], %label[column])
      cute.store(%weights, %i, where(%is_label, %weights[%i] - 1, %weights[%i]))
    }
    %dx = cute.where(%label[is_ignored], 0, %weights * %scale)
    cute.call @write_piece(%at, %of[dx], %chunk,
                           %dx + @read_piece(%at, %addend, %chunk, padding = -0.0))
  }
}
