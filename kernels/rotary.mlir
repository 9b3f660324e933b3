// A rotary position embedding. With (x1, x2) as the two halves of x's last mode,
//
//   y = x * cos + (-x2, x1) * sin
//
// With `transposed` it applies the transpose of that map, which gives the gradient. It computes in
// f32. A thread takes a vector of each half, and threads follow the order of the modes, last first.
cute.import "lib/integers.mlir"
cute.import "lib/row_checks.mlir"

// All four have the same four extents, of which the last is static and even. `cos` and `sin` have
// strides of 0 where they repeat. `y` may be `x`.
cute.func @rotary(%x, %cos, %sin, %y, %transposed = false) {
  cute.call @require_tensor(%x, "x")
  cute.call @require_float(%x, "x")
  %shape = cute.get_shape(%x)
  cute.assert(and(eq(rank(%x), 4), eq(depth(%x), 1)), "'x' must have four extents, not {}", %shape)
  cute.assert(where(is_static(%shape[3]), eq(rem(%shape[3], 2), 0), false),
              "the last extent of 'x' must be static and even, not {}", %shape[3])
  cute.call @require_like_rows(%cos, "cos", %x)
  cute.call @require_like_rows(%sin, "sin", %x)
  cute.call @require_like_rows(%y, "y", %x)
  cute.call @require_row_output(%y, "y", @named(%cos, "cos", @named(%sin, "sin", @named(%x, "x", none, true))))

  %half = cute.let(%shape[3] / 2)
  %width = cute.static_for %i = 0 to 3 carry(%w = 8) {
    cute.yield where(eq(rem(%half, %w), 0), %w, %w / 2)
  }
  %count = cute.let(size(%x) / 2 / %width)
  cute.assert(lt(%count, 2147483392), "an 'x' of {} is too large", %shape)
  cute.if gt(%count, 0) {
    cute.launch @rotary_kernel(%x, %cos, %sin, %y, %transposed, %width, @narrow(%count))
        grid(ceil_div(%count, 256)) block(256)
  }
}

cute.kernel @rotary_kernel(%x, %cos, %sin, %y, %transposed, %width, %count) {
  %index = cute.let(@narrow(block_idx()) * 256 + thread_idx())
  %shape = cute.get_shape(%x)
  %vectors = cute.let(%shape[3] / 2 / %width)
  %at = cute.idx2crd(%index, (%vectors, @narrow(%shape[2]), @narrow(%shape[1]), @narrow(%shape[0])))
  cute.grid_wait
  cute.grid_release
  cute.if lt(%index, %count) {
    %place = cute.make_struct(line = (%at[3], %at[2], %at[1], _), width = %width, vector = %at[0],
                              vectors = %vectors)
    %x1, %x2 = cute.call @load_halves(%x, %place)
    %cos1, %cos2 = cute.call @load_halves(%cos, %place)
    %sin1, %sin2 = cute.call @load_halves(%sin, %place)
    %y1 = cute.let(%x1 * %cos1 + %x2 * where(%transposed, %sin2, -%sin1))
    %y2 = cute.let(%x2 * %cos2 + %x1 * where(%transposed, -%sin1, %sin2))
    cute.copy(convert(%y1, element_type(%y)), @vector_in(%y, %place, 0))
    cute.copy(convert(%y2, element_type(%y)), @vector_in(%y, %place, 1))
  }
}

cute.func private @vector_in(%t, %place, %half) {
  cute.return local_tile(%t[%place[line]], %place[width], %place[vector] + %half * %place[vectors])
}

cute.func private @load_halves(%t, %place) {
  %both = cute.make_fragment((%place[width], 2), element_type(%t))
  cute.static_for %half = 0 to 2 {
    cute.copy(@vector_in(%t, %place, %half), %both[_, %half])
  }
  cute.return convert(%both[_, 0], f32), convert(%both[_, 1], f32)
}
