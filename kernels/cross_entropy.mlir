// For each row of the logits x: lse = log(sum(exp(x))), and loss = lse - x[label]. x is f32, f16 or
// bf16. `labels` has an i32 or i64 for each row, and `loss` and `lse` an f32.
//
// A row whose label is `ignore_index` has a loss of 0. Any other label that is no column gives NaN.
//
// A team takes a row: see lib/row_tiling.mlir.
cute.import "lib/logits.mlir"

cute.func @cross_entropy(%x, %labels, %loss, %lse, %ignore_index: i64, %threads = 1024,
                         %thread_bytes = 128, %block_bytes = 32768, %cluster = 16) {
  cute.call @require_like_rows(%x, "x", %x)
  cute.call @require_labels(%labels, %x)
  cute.call @require_per_row(%loss, "loss", %x)
  cute.call @require_per_row(%lse, "lse", %x)
  %inputs = cute.call @named(%x, "x", @named(%labels, "labels"))
  cute.call @require_row_output(%loss, "loss", %inputs)
  cute.call @require_row_output(%lse, "lse", @named(%loss, "loss", %inputs))
  %design = cute.call @row_design(%x, bit_width(%x), %threads, %thread_bytes, %block_bytes,
                                  %cluster)
  %operands = cute.make_struct(x = %x, labels = %labels, loss = %loss, lse = %lse,
                               ignore_index = %ignore_index)
  %groups = cute.call @launch_row_kernel(@cross_entropy_kernel, %design, %operands,
                                         @has_row_vectors(%x), @are_in_step(%x, %x))
}

cute.kernel @cross_entropy_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x])
  %label = cute.call @read_label(%at, %of[labels], %of[ignore_index])
  %x, %max, %sum = cute.call @hold_logits(%at, %of[x])
  cute.if @leads_row(%at) {
    %log = cute.log(%sum, fast = true)
    %loss = cute.if %label[is_valid] {
      cute.yield %max - convert(@as_rows(%of[x])[%label[column], %at[row]], f32) + %log
    } else {
      cute.yield where(%label[is_ignored], convert(0, f32), nan)
    }
    cute.store(%of[loss], %at[row], %loss)
    cute.store(%of[lse], %at[row], %max + %log)
  }
}
