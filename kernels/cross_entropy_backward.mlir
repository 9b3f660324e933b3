// The gradient of cross_entropy.mlir: dx = (exp(x - lse) - one_hot(label)) * dloss, from its `lse`.
// `dloss` has an f32 for each row, and may have a stride of 0. `addend`, a gradient that x has from
// elsewhere, is added to dx. dx may be x or the addend.
//
// A row whose label is `ignore_index` gets zeros. Any other label that is no column gives NaN.
//
// Nothing is reduced, so any number of blocks share a row: see lib/row_tiling.mlir.
cute.import "lib/logits.mlir"

cute.func @cross_entropy_backward(%x, %labels, %lse, %dloss, %dx, %ignore_index: i64,
                                  %threads = 1024, %thread_bytes = none, %block_bytes = 4096,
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
  // The warps at the ends of an unaligned row are slow, and delay less if they have less to do.
  %share = cute.where(@is_known(not(%vectors)), 16, 32)
  %design = cute.call @row_design(
      %x, bit_width(%x), %threads, where(is_none(%thread_bytes), %share, %thread_bytes),
      %block_bytes, 1, filled = 4096 / %share, in_cluster = 1, reduces = false)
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
  %scale = cute.where(%label[is_valid], %dloss, nan)
  %together = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], 4),
                         where(is_none(%of[addend]), 2, 1))
  %shape = cute.append(get_shape(@piece_columns(%at, 0)), %together)
  cute.for %first = 0 to %tiling[chunks] step %together {
    // All loads come first, since none is moved over a store.
    %x = cute.make_fragment(%shape, f32)
    %addend = cute.make_fragment(%shape, f32)
    cute.static_for %i = 0 to %together {
      cute.copy(@read_piece(%at, %of[x], %first + %i), %x[_, _, %i])
      cute.copy(@read_piece(%at, %of[addend], %first + %i, padding = -0.0), %addend[_, _, %i])
    }
    cute.static_for %i = 0 to %together {
      %weights = cute.call @exp_below(%x[_, _, %i], %lse)
      %columns = cute.call @piece_columns(%at, %first + %i)
      cute.static_for %j = 0 to 8 {
        %is_label = cute.eq(%columns[%j] - %columns[0], %label[column] - %columns[0])
        cute.store(%weights, %j, where(%is_label, %weights[%j] - 1, %weights[%j]))
      }
      %dx = cute.where(%label[is_ignored], 0, %weights * %scale)
      cute.call @write_piece(%at, %of[dx], %first + %i, %dx + %addend[_, _, %i])
    }
  } {no_unroll}
}
