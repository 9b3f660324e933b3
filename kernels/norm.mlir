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
  %bits = cute.let(bit_width(%x) + @bits_of(%residual))
  %row_bytes = cute.let(get_shape(%x)[-1] / 8 * %bits)
  %is_long = cute.gt(%row_bytes, %block_bytes)
  // A multiprocessor has few blocks of a huge row, so each takes all the threads that it may.
  %is_huge = cute.call @is_known(and(%vectors, gt(%row_bytes, shl(800, 10))))
  // LayerNorm's reduction is longer, and costs less among fewer threads.
  %share = cute.where(and(%centered, not(%is_huge)), 8 * bit_width(%x), 64)
  // Memory would idle while those few blocks, or LayerNorm's, work through a row's weights.
  %lookahead = cute.where(%is_huge, shl(6, 20), where(and(%centered, %is_long), shl(4, 20), 0))
  %fits_twice = cute.and(%is_huge, @is_known(le(%row_bytes, shl(1, 20))), ge(%threads, 512),
                         eq(@largest_cluster(%cluster), 16))
  %registers, %for_weights = cute.call @share_registers(
      %x, %bits, @bits_of(%w) + @bits_of(%bias), %centered, %vectors, %threads, @is_known(%is_long),
      %fits_twice)
  %design = cute.call @row_design(
      %x, %bits, %threads, where(is_none(%thread_bytes), %share, %thread_bytes), %block_bytes,
      %cluster, in_cluster = where(%centered, 1, 2), reserve = where(%centered, 2048, 1024),
      lookahead = %lookahead, registers = %registers)
  %operands = cute.make_struct(x = %x, y = %y, eps = %eps, w = %w, bias = %bias,
                               residual = %residual, total = %total, mean = %mean, rstd = %rstd,
                               centered = %centered, for_weights = %for_weights)
  %in_step = cute.and(@are_in_step(%x, %y), @are_in_step(%x, %residual), @are_in_step(%x, %total),
                      @are_aligned_weights(%w), @are_aligned_weights(%bias))
  %groups = cute.call @launch_row_kernel(@norm_kernel, %design, %operands, %vectors, %in_step)
}

// A thread's registers, and how many of them may hold weights that are read ahead. LayerNorm in f32
// has few threads, so each can have many, unless its block is large and `fits_twice` in a
// multiprocessor. On long rows of 16 bits it needs more blocks too.
cute.func private @share_registers(%x, %bits, %weight_bits, %centered, %vectors, %threads, %is_long,
                                   %fits_twice) {
  %usual = cute.call @count_registers(%x, %vectors, %threads)
  %all, %for_weights = cute.if and(%centered, eq(bit_width(%x), 32), le(%threads, 512)) {
    cute.yield where(%fits_twice, 64, 128), where(%fits_twice, 32, 64)
  } else if gt(%weight_bits, 32) {
    cute.yield %usual, 16
  } else if and(%centered, %is_long) {
    cute.yield where(eq(%bits, 16), 64, %usual), 32
  } else {
    cute.yield %usual, where(%centered, 24, 32)
  }
  cute.return %all, %for_weights
}

cute.kernel @norm_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[x], %of[residual])
  %team = cute.call @open_row_team(%tiling, where(%of[centered], broadcast(convert(0, f64), 2),
                                                  convert(0, f32)))
  %each = cute.let((@bits_of(%of[w]) + @bits_of(%of[bias])) * where(%tiling[skewed], 3, 2) / 8)
  %ahead = cute.where(is_static(%tiling[chunks]),
                      max(1, min(%tiling[chunks], 4, %of[for_weights] / max(%each, 1))), 1)
  %w = cute.call @open_weights(%at, %of[w], %ahead, 1)
  %bias = cute.call @open_weights(%at, %of[bias], %ahead, -0.0)
  %x, %residual = cute.call @hold_row(%at, %of[x], %of[residual])
  %input = cute.make_struct(x = %x, residual = %residual, total = %of[total])

  %find_moments = cute.where(%of[centered], @mean_and_variance, @mean_square)
  %mean, %variance = cute.call %find_moments(%at, %team, %input)
  %rstd = cute.rsqrt(%variance + %of[eps], fast = true)
  cute.call @write_per_row(%at, %of[mean], %mean)
  cute.call @write_per_row(%at, %of[rstd], %rstd)

  %row = cute.make_struct(input = %input, mean = %mean, rstd = %rstd, w = %w, bias = %bias)
  cute.call @normalize(%at, %of, %row, "ends")
  %unrolled = cute.where(is_static(%tiling[chunks]), min(%tiling[chunks], 12 / %ahead * %ahead), 1)
  cute.for %first = 0 to %tiling[chunks] step %unrolled {
    cute.static_for %i = 0 to %unrolled {
      cute.if lt(%first + %i, %tiling[chunks]) {
        cute.call @normalize(%at, %of, %row, %first + %i, rem(%i, %ahead))
      }
    }
  } {no_unroll}
}

cute.func private @normalize(%at, %of, %row, %chunk, %turn = none) {
  %w = cute.call @next_weights(%at, %row[w], %chunk, %turn)
  %bias = cute.call @next_weights(%at, %row[bias], %chunk, %turn)
  %values = cute.call @read_input(%at, %row[input], %chunk)
  %normal = cute.let((%values - %row[mean]) * %row[rstd])
  cute.call @write_piece(%at, %of[total], %chunk, %values)
  cute.call @write_piece(%at, %of[y], %chunk, fma(%normal, %w, %bias))
}

cute.func private @mean_square(%at, %team, %input) {
  %zero = cute.convert(0, f32)
  %ends = cute.call @read_input(%at, %input, "ends")
  %own = cute.for %chunk = 0 to %at[tiling][chunks]
      carry(%sum = @add_products(%zero, %ends, %ends)) {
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
  %pivot = cute.where(@in_row(%at, 0)[0], @read_input(%at, %input, 0)[0],
                      @read_input(%at, %input, "ends")[0])
  %nothing = cute.make_struct(count = convert(0, i32), first = %zero, second = %zero)
  %sums = cute.for %chunk = 0 to %at[tiling][chunks]
      carry(%so_far = @add_distances(%at, %input, "ends", %pivot, %nothing)) {
    cute.yield @add_distances(%at, %input, %chunk, %pivot, %so_far)
  } {unroll = 2}
  %from_pivot = cute.convert(%sums[first], f64)
  %from_zero = cute.fma(convert(%sums[count], f64), convert(%pivot, f64), %from_pivot)
  %own = cute.call @make_pair(%from_zero, fma(%from_zero + %from_pivot, convert(%pivot, f64),
                                              convert(%sums[second], f64)))
  %means = cute.mul(@reduce_in_team(%team, %own, add, 0), 1.0 / convert(%at[tiling][columns], f64))
  %variance = cute.convert(fma(-%means[0], %means[0], %means[1]), f32)
  cute.return convert(%means[0], f32), where(lt(%variance, 0), %zero, %variance)
}

// Adds to the count of values, the sum of their distances, and that of the squares of those.
cute.func private @add_distances(%at, %input, %chunk, %pivot, %sums) {
  %inside = cute.call @in_row(%at, %chunk)
  %distances = cute.sub(@read_input(%at, %input, %chunk), where(%inside, %pivot, convert(0, f32)))
  cute.return make_struct(count = %sums[count] + reduce(convert(%inside, i32), add),
                          first = %sums[first] + reduce(%distances, add),
                          second = @add_products(%sums[second], %distances, %distances))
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
