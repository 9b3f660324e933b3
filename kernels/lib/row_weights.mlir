// Reads a vector of weights beside a row, some chunks ahead of their use: a load is not moved over
// the stores of the chunk before it, and would wait for the L2 cache each time.
//
// Beside a skewed row, a thread's weights start anywhere. It reads the aligned words around them,
// and shifts those.
cute.import "row_buffers.mlir"

// In host code: whether a vector, which may be `none`, can serve skewed rows.
cute.func @are_aligned_weights(%vector) {
  %aligned = cute.if is_none(%vector) {
    cute.yield true
  } else {
    cute.yield and(@are_in_step(%vector, none), eq(rem(ptr_to_int(get_iterator(%vector)), 16), 0))
  }
  cute.return %aligned
}

// Starts to read the ends and the first `ahead` chunks of a vector, which may be `none`. It is then
// `padding`.
cute.func @open_weights(%at, %vector, %ahead, %padding) {
  %ring = cute.if or(is_none(%vector), eq(%at[tiling][width], 1)) {
    cute.yield none
  } else {
    %words = cute.call @aligned_words(%at, %vector, 0)
    cute.yield broadcast(convert(0, i32), append(get_shape(%words), %ahead))
  }
  %weights = cute.make_struct(vector = %vector, ring = %ring, ahead = %ahead, padding = %padding,
                              ends = @read_piece(%at, %vector, "ends", %padding))
  cute.static_for %chunk = 0 to where(is_none(%ring), 0, %ahead) {
    cute.call @refill(%at, %weights, %chunk, %chunk)
  }
  cute.return %weights
}

// As `@read_piece`, for the numbered chunks in turn, but what is outside the row has any value.
// `turn` is the chunk modulo `ahead`, and static.
cute.func @next_weights(%at, %weights, %chunk, %turn) {
  %values = cute.if @is_ends(%chunk) {
    cute.yield %weights[ends]
  } else if is_none(%weights[ring]) {
    cute.yield @read_piece(%at, %weights[vector], %chunk, %weights[padding])
  } else {
    %words = cute.call @shift(%weights[ring][_, _, %turn], %at, %weights[vector])
    %later = cute.let(%chunk + %weights[ahead])
    cute.if lt(%later, %at[tiling][chunks]) {
      cute.call @refill(%at, %weights, %later, %turn)
    }
    cute.yield @widen(recast(%words, element_type(%weights[vector])))
  }
  cute.return %values
}

cute.func private @refill(%at, %weights, %chunk, %turn) {
  cute.copy(@aligned_words(%at, %weights[vector], %chunk), %weights[ring][_, _, %turn])
      if in_bounds(@piece_columns(%at, %chunk)[0, _], %at[end])
}

// How many weights an access beside a skewed row reads.
cute.func private @count_at_once(%at, %vector) {
  cute.return min(64 / bit_width(%vector), %at[tiling][width])
}

// The words of 32 bits around each of a thread's vectors. As words they stay packed in registers.
// The body of a skewed row is short enough for them to exist.
cute.func private @aligned_words(%at, %vector, %chunk) {
  %around = cute.if %at[tiling][skewed] {
    %step = cute.call @count_at_once(%at, %vector)
    %piece = cute.call @piece_of(update_struct(@out_of_step(%at), head = and(%at[head], -%step)),
                                 %vector, %chunk)
    cute.yield make_tensor(assume_aligned(get_iterator(%piece), %step * bit_width(%vector) / 8),
                           (size<[0]>(%piece) + %step, size<[1]>(%piece)):get_stride(%piece))
  } else {
    cute.yield @piece_of(%at, %vector, %chunk)
  }
  cute.return recast(%around, i32)
}

// The words of the thread's own columns. Each bit of their offset moves whole registers, or halves.
cute.func private @shift(%around, %at, %vector) {
  %count = cute.let(%at[tiling][width] * bit_width(%vector) / 32)
  %spare = cute.let(size<[0]>(%around) - %count)
  %bits = cute.let(%at[head] * bit_width(%vector))
  %shifted = cute.make_fragment((%count, size<[1]>(%around)), i32)
  cute.static_for %i = 0 to size<[1]>(%around) {
    %words = cute.call @as_fragment(%around[_, %i])
    cute.static_for %level = 1 to @ceil_log2(%spare) + 1 {
      %step = cute.shr(%spare, %level)
      cute.static_for %j = 0 to %count + %step {
        cute.store(%words, %j,
                   where(eq(and(%bits, 32 * %step), 0), %words[%j], %words[%j + %step]))
      }
    }
    cute.static_for %j = 0 to where(and(gt(%spare, 0), eq(bit_width(%vector), 16)), %count, 0) {
      %bytes = cute.where(eq(and(%bits, 16), 0), 0x3210, 0x5432)
      cute.store(%words, %j,
                 ptx<{pure}>("prmt.b32 $0, $1, $2, $3;", i32, %words[%j], %words[%j + 1], %bytes))
    }
    cute.copy(local_tile(%words, %count, 0), %shifted[_, %i])
  }
  cute.return %shifted
}
