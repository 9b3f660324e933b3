// The gradient of y = softmax(x): dx = y * (dy - sum(y * dy)) along the last mode. Each operand is
// f32, f16 or bf16, and the arithmetic is f32. dx may be y or dy.
//
// A team takes a row, and keeps it in shared memory: see lib/row_tiling.mlir.
cute.import "lib/row_buffers.mlir"
cute.import "lib/row_checks.mlir"

cute.func @softmax_backward(%y, %dy, %dx, %threads = 512, %thread_bytes = none,
                            %block_bytes = 16384, %cluster = 16) {
  cute.call @require_like_rows(%y, "y", %y, "y")
  cute.call @require_like_rows(%dy, "dy", %y, "y")
  cute.call @require_like_rows(%dx, "dx", %y, "y")
  cute.call @require_row_output(%dx, "dx", @named(%y, "y", @named(%dy, "dy", none, true), true))
  %vectors = cute.and(@has_row_vectors(%y), @has_row_vectors(%dy), @has_row_vectors(%dx))
  // Threads that keep little are faster, unless each must also look for the ends of a skewed row.
  %share = cute.where(@is_known(%vectors), 32, 64)
  // On an H100, memory is fastest if the L2 cache is asked ahead for all but short rows, and fewer
  // bytes are in flight than full occupancy has.
  %bits = cute.let(bit_width(%y) + bit_width(%dy))
  %row_bytes = cute.let(get_shape(%y)[-1] / 8 * %bits)
  %in_flight = cute.where(@is_known(and(%vectors, le(%row_bytes, %block_bytes))), 40960, 65536)
  %design = cute.call @row_design(
      %y, %bits, %threads, where(is_none(%thread_bytes), %share, %thread_bytes), %block_bytes,
      %cluster, filled = 8192 / %share, in_cluster = 64 / %share,
      lookahead = where(le(%row_bytes, 1024), 0, shl(4, 20)),
      in_flight = where(eq(target_sm(), 90), %in_flight, none),
      registers = @count_registers(%y, %vectors, %threads))
  %groups = cute.call @launch_row_kernel(
      @softmax_backward_kernel, %design, make_struct(y = %y, dy = %dy, dx = %dx), %vectors,
      and(@are_in_step(%y, %dy), @are_in_step(%y, %dx)))
}

cute.kernel @softmax_backward_kernel(%tiling, %of) {
  %at = cute.call @place_in_rows(%tiling, %of[y], %of[dy])
  %team = cute.call @open_row_team(%tiling, convert(0, f32))
  %y, %dy = cute.call @hold_row(%at, %of[y], %of[dy])
  %own = cute.for %chunk = 0 to %tiling[chunks] carry(%sum = @dot(%at, %y, %dy, "ends")) {
    cute.yield %sum + @dot(%at, %y, %dy, %chunk)
  }
  %dot = cute.call @reduce_in_team(%team, %own, add, 0)
  cute.call @write_dx(%at, %of[dx], "ends", %y, %dy, %dot)
  cute.for %chunk = 0 to %tiling[chunks] {
    cute.call @write_dx(%at, %of[dx], %chunk, %y, %dy, %dot)
  }
}

cute.func private @dot(%at, %y, %dy, %chunk) {
  cute.return reduce(@read_piece(%at, %y, %chunk) * @read_piece(%at, %dy, %chunk), add)
}

cute.func private @write_dx(%at, %dx, %chunk, %y, %dy, %dot) {
  cute.call @write_piece(%at, %dx, %chunk,
                         @read_piece(%at, %y, %chunk) * (@read_piece(%at, %dy, %chunk) - %dot))
}
