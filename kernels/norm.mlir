// RMSNorm along the last mode: y = x * rstd * w + bias, where rstd = 1 / sqrt(mean(x * x) + eps).
// If `centered` it is LayerNorm, which first subtracts the row's mean from x.
//
// With a `residual`, x + residual takes the place of x. That sum is rounded to `total` if there is
// one, and normalized as it was stored. `mean` and `rstd` get an f32 for each row, which
// norm_backward.mlir needs. Other operands are f32, f16 or bf16, and the arithmetic is f32. y and
// total may each be x or the residual.
//
// A team takes a row, and keeps it in shared memory: see lib/row_tiling.mlir.
cute.import "lib/row_buffers.mlir"
cute.import "lib/row_checks.mlir"

cute.func @norm(%x, %y, %eps: f32, %w = none, %bias = none, %residual = none, %total = none,
                %mean = none, %rstd = none, %centered = false, %threads = 1024,
                %thread_bytes = none, %block_bytes = 32768, %cluster = 16) {
  cute.call @require_like_rows(%x, "x", %x)
  cute.call @require_like_rows(%y, "y", %x)
  cute.call @require_like_rows(%residual, "residual", %x)
  cute.call @require_like_rows(%total, "total", %x)
  cute.call @require_per_column(%w, "w", %x)
  cute.call @require_per_column(%bias, "bias", %x)
  cute.call @require_per_row(%mean, "mean", %x)
  cute.call @require_per_row(%rstd, "rstd", %x)
  cute.assert(or(%centered, is_none(%mean)), "'mean' is found only if 'centered' is true")
  %inputs = cute.call @named(%x, "x", @named(%residual, "residual",
                             @named(%w, "w", @named(%bias, "bias")), true), true)
  %with_y = cute.call @named(%y, "y", %inputs)
  %with_total = cute.call @named(%total, "total", %with_y)
  cute.call @require_row_output(%y, "y", %inputs)
  cute.call @require_row_output(%total, "total", %with_y)
  cute.call @require_row_output(%mean, "mean", %with_total)
  cute.call @require_row_output(%rstd, "rstd", @named(%mean, "mean", %with_total))

  // LayerNorm reduces twice, which costs less among fewer threads.
  %bytes = cute.where(is_none(%thread_bytes), where(%centered, 128, 64), %thread_bytes)
  %design = cute.call @row_design(%x, bit_width(%x) + @bits_of(%residual), %threads, %bytes,
                                  %block_bytes, %cluster)
  %operands = cute.make_struct(x = %x, y = %y, eps = %eps, w = %w, bias = %bias,
                               residual = %residual, total = %total, mean = %mean, rstd = %rstd,
                               centered = %centered)
  %vectors = cute.and(@has_row_vectors(%x), @has_row_vectors(%y), @has_row_vectors(%w),
                      @has_row_vectors(%bias), @has_row_vectors(%residual), @has_row_vectors(%total))
  %groups = cute.call @launch_row_kernel(@norm_kernel, %design, %operands, %vectors)
}

// The variance is summed after the mean is known, so that a large mean does not cancel it.
cute.kernel @norm_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling)
  %zero = cute.convert(0, f32)
  %team = cute.call @open_row_team(%tiling, %zero)
  %x, %residual = cute.call @hold_row(%at, %of[x], %of[residual])
  %input = cute.make_struct(x = %x, residual = %residual, total = %of[total])
  %share = cute.div(convert(1, f32), convert(%tiling[columns], f32), fast = true)

  %mean = cute.if %of[centered] {
    %own = cute.for %chunk = 0 to %tiling[chunks] carry(%sum = %zero) {
      cute.yield %sum + reduce(@read_input(%at, %input, %chunk), add)
    }
    cute.yield @reduce_in_team(%team, %own, add, 0) / convert(%tiling[columns], f32)
  } else {
    cute.yield %zero
  }
  %own = cute.for %chunk = 0 to %tiling[chunks] carry(%sum = %zero) {
    %values = cute.sub(@read_input(%at, %input, %chunk), %mean)
    %counted = cute.where(%of[centered], where(@in_row(%at, %chunk), %values, 0), %values)
    cute.yield %sum + reduce(%counted * %counted, add)
  }
  %squares = cute.call @reduce_in_team(%team, %own, add, 0, round = where(%of[centered], 1, 0))
  %rstd = cute.rsqrt(fma(%squares, %share, %of[eps]), fast = true)
  cute.call @write_per_row(%at, %of[mean], %mean)
  cute.call @write_per_row(%at, %of[rstd], %rstd)

  cute.for %chunk = 0 to %tiling[chunks] {
    %w = cute.call @read_piece(%at, %of[w], %chunk, padding = 1)
    %bias = cute.call @read_piece(%at, %of[bias], %chunk, padding = -0.0)
    %values = cute.call @read_input(%at, %input, %chunk)
    cute.call @write_piece(%at, %of[total], %chunk, %values)
    cute.call @write_piece(%at, %of[y], %chunk, fma((%values - %mean) * %rstd, %w, %bias))
  }
}

cute.func private @read_input(%at, %input, %chunk) {
  %x = cute.call @read_piece(%at, %input[x], %chunk)
  %sum = cute.add(%x, @read_piece(%at, %input[residual], %chunk, padding = -0.0))
  %values = cute.if is_none(%input[total]) {
    cute.yield %sum
  } else {
    cute.yield convert(convert(%sum, element_type(%input[total])), f32)
  }
  cute.return %values
}
