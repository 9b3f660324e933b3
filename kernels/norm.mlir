// RMSNorm along the last mode: y = x * rstd * w + bias, where rstd = 1 / sqrt(mean(x * x) + eps).
// If `centered` it is LayerNorm, which first subtracts the row's mean from x.
//
// With a `residual`, x + residual takes the place of x. That sum is rounded to `total` if there is
// one, and normalized as it was stored. `mean` and `rstd` get an f32 for each row, which
// norm_backward.mlir needs. Other operands are f32, f16 or bf16, and the arithmetic is f32. y and
// total may each be x or the residual.
//
// A team takes a row, and keeps it in shared memory: see lib/row_tiling.mlir.
cute.import "lib/row_checks.mlir"
cute.import "lib/row_weights.mlir"

cute.func @norm(%x, %y, %eps: f32, %w = none, %bias = none, %residual = none, %total = none,
                %mean = none, %rstd = none, %centered = false, %threads = 512,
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

  %vectors = cute.and(@has_row_vectors(%x), @has_row_vectors(%y), @has_row_vectors(%w),
                      @has_row_vectors(%bias), @has_row_vectors(%residual),
                      @has_row_vectors(%total))
  // LayerNorm's reduction is longer, and costs less among fewer threads.
  %bytes = cute.where(is_none(%thread_bytes), where(%centered, 128, 64), %thread_bytes)
  %design = cute.call @row_design(
      %x, bit_width(%x) + @bits_of(%residual), %threads, %bytes, %block_bytes, %cluster,
      in_cluster = where(%centered, 1, 2), reserve = where(%centered, 2048, 1024),
      registers = @count_registers(%x, %vectors, %threads))
  %operands = cute.make_struct(x = %x, y = %y, eps = %eps, w = %w, bias = %bias,
                               residual = %residual, total = %total, mean = %mean, rstd = %rstd,
                               centered = %centered)
  %in_step = cute.and(@are_in_step(%x, %y), @are_in_step(%x, %residual), @are_in_step(%x, %total),
                      @are_aligned_weights(%w), @are_aligned_weights(%bias))
  %groups = cute.call @launch_row_kernel(@norm_kernel, %design, %operands, %vectors, %in_step)
}

cute.kernel @norm_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x])
  %team = cute.call @open_row_team(%tiling, where(%of[centered], broadcast(convert(0, f64), 2),
                                                  convert(0, f32)))
  // Weights that are read ahead take up to 32 registers.
  %has_room = cute.and(is_static(%tiling[chunks]), not(%tiling[skewed]),
                       le(@bits_of(%of[w]) + @bits_of(%of[bias]), 32))
  %ahead = cute.where(%has_room, min(%tiling[chunks], 4), 1)
  %w = cute.call @open_weights(%at, %of[w], %ahead)
  %bias = cute.call @open_weights(%at, %of[bias], %ahead)
  %x, %residual = cute.call @hold_row(%at, %of[x], %of[residual])
  %input = cute.make_struct(x = %x, residual = %residual, total = %of[total])

  %find_moments = cute.where(%of[centered], @mean_and_variance, @mean_square)
  %mean, %variance = cute.call %find_moments(%at, %team, %input)
  %rstd = cute.rsqrt(%variance + %of[eps], fast = true)
  cute.call @write_per_row(%at, %of[mean], %mean)
  cute.call @write_per_row(%at, %of[rstd], %rstd)

  %unrolled = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], 12 / %ahead * %ahead), 1)
  cute.for %first = 0 to %tiling[chunks] step %unrolled {
    cute.static_for %i = 0 to %unrolled {
      %chunk = cute.let(%first + %i)
      %turn = cute.rem(%i, %ahead)
      cute.if lt(%chunk, %tiling[chunks]) {
        %values = cute.call @read_input(%at, %input, %chunk)
        %y = cute.fma((%values - %mean) * %rstd, @next_weights(%at, %w, %chunk, %turn, 1),
                      @next_weights(%at, %bias, %chunk, %turn, -0.0))
        cute.call @write_piece(%at, %of[total], %chunk, %values)
        cute.call @write_piece(%at, %of[y], %chunk, %y)
      }
    }
  } {no_unroll}
}

cute.func private @mean_square(%at, %team, %input) {
  %zero = cute.convert(0, f32)
  %own = cute.for %chunk = 0 to %at[tiling][chunks] carry(%sum = %zero) {
    %values = cute.call @read_input(%at, %input, %chunk)
    cute.yield @add_products(%sum, %values, %values)
  }
  cute.return %zero, div(@reduce_in_team(%team, %own, add, 0), convert(%at[tiling][columns], f32),
                         fast = true)
}

// One pass finds both, yet a large mean does not cancel the variance: a thread sums distances from
// one of its own values, and the team adds up in f64.
cute.func private @mean_and_variance(%at, %team, %input) {
  %zero = cute.convert(0, f32)
  %head = cute.call @read_input(%at, %input, 0)
  %pivot = cute.where(@in_row(%at, @piece_columns(%at, 0))[0], %head[0],
                      %head[%at[tiling][width] - 1])
  %count, %sum, %squares = cute.for %chunk = 0 to %at[tiling][chunks]
      carry(%n = convert(0, i32), %first = %zero, %second = %zero) {
    %inside = cute.call @in_row(%at, @piece_columns(%at, %chunk))
    %distances = cute.sub(@read_input(%at, %input, %chunk), where(%inside, %pivot, %zero))
    cute.yield %n + reduce(convert(%inside, i32), add), %first + reduce(%distances, add),
               @add_products(%second, %distances, %distances)
  } {unroll = 2}
  %from_pivot = cute.convert(%sum, f64)
  %from_zero = cute.fma(convert(%count, f64), convert(%pivot, f64), %from_pivot)
  %own = cute.call @make_pair(%from_zero, fma(%from_zero + %from_pivot, convert(%pivot, f64),
                                              convert(%squares, f64)))
  %means = cute.mul(@reduce_in_team(%team, %own, add, 0), 1.0 / convert(%at[tiling][columns], f64))
  %variance = cute.convert(fma(-%means[0], %means[0], %means[1]), f32)
  cute.return convert(%means[0], f32), where(lt(%variance, 0), %zero, %variance)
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
