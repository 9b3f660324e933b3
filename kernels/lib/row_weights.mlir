// Reads a vector of weights beside a row, some chunks ahead of their use: a load is not moved over
// the stores of the chunk before it, and would wait for the L2 cache each time.
//
// Beside a skewed row, a vector of weights straddles two aligned ones. Both are read, and shifted.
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

// Starts to read the first `ahead` chunks of a vector, which may be `none`.
cute.func @open_weights(%at, %vector, %ahead) {
  %ring = cute.if or(is_none(%vector), eq(%at[tiling][width], 1)) {
    cute.yield none
  } else {
    %words = cute.call @aligned_words(%at, %vector, 0)
    cute.yield broadcast(convert(0, i32), append(get_shape(%words), %ahead))
  }
  %weights = cute.make_struct(vector = %vector, ring = %ring, ahead = %ahead)
  cute.static_for %chunk = 0 to where(is_none(%ring), 0, %ahead) {
    cute.call @refill(%at, %weights, %chunk, %chunk)
  }
  cute.return %weights
}

// As `@read_piece`, for each chunk in turn, but what is outside the row has any value. `turn` is
// the chunk modulo `ahead`, and static.
cute.func @next_weights(%at, %weights, %chunk, %turn, %padding) {
  %values = cute.if where(is_none(%weights[ring]), true,
                          where(%at[tiling][skewed], not(@has_words(%at, %chunk)[0]), false)) {
    cute.yield @read_piece(@out_of_step(%at), %weights[vector], %chunk, %padding)
  } else {
    %words = cute.call @shift(%weights[ring][_, _, %turn], %at, bit_width(%weights[vector]))
    cute.yield @widen(recast(%words, element_type(%weights[vector])))
  }
  %later = cute.let(%chunk + %weights[ahead])
  cute.if where(is_none(%weights[ring]), false, lt(%later, %at[tiling][chunks])) {
    cute.call @refill(%at, %weights, %later, %turn)
  }
  cute.return %values
}

cute.func private @refill(%at, %weights, %chunk, %turn) {
  cute.copy(@aligned_words(%at, %weights[vector], %chunk), %weights[ring][_, _, %turn])
      if @has_words(%at, %chunk)
}

// By how many columns a thread's vectors start after aligned ones.
cute.func private @lag(%at) {
  cute.return and(%at[tiling][width] - %at[skew], %at[tiling][width] - 1)
}

// The words of 32 bits around each of a thread's vectors. As words they stay packed in registers.
cute.func private @aligned_words(%at, %vector, %chunk) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %shape = cute.let((where(%at[tiling][skewed], 2, 1) * size<[0]>(%columns), size<[1]>(%columns)))
  %around = cute.make_tensor(%columns[0] - @lag(%at), %shape:get_stride(%columns))
  cute.return recast(@piece_of(%at, %vector, %around), i32)
}

// For each vector, whether those exist. Of a skewed row, either all do or none.
cute.func private @has_words(%at, %chunk) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %has = cute.if %at[tiling][skewed] {
    %first = cute.sub(%columns[0], @lag(%at))
    %after = cute.let(%first + cosize(%columns) + %at[tiling][width])
    cute.yield broadcast(and(ge(%first, 0), le(%after, %at[tiling][columns]),
                             lt(%columns[0], %at[end])), size<[1]>(%columns))
  } else {
    cute.yield in_bounds(%columns[0, _], %at[end])
  }
  cute.return %has
}

// The words that start at the lag. Each bit of that moves whole registers, or halves.
cute.func private @shift(%around, %at, %element_bits) {
  %count = cute.let(%at[tiling][width] * %element_bits / 32)
  %bits = cute.let(@lag(%at) * %element_bits)
  %shifted = cute.make_fragment((%count, size<[1]>(%around)), i32)
  cute.static_for %i = 0 to size<[1]>(%around) {
    %words = cute.call @as_fragment(%around[_, %i])
    cute.if %at[tiling][skewed] {
      cute.static_for %level = 1 to @ceil_log2(%count) + 1 {
        %step = cute.shr(%count, %level)
        cute.static_for %j = 0 to %count + %step {
          cute.store(%words, %j,
                     where(eq(and(%bits, 32 * %step), 0), %words[%j], %words[%j + %step]))
        }
      }
      cute.static_for %j = 0 to where(eq(%element_bits, 16), %count, 0) {
        %bytes = cute.where(eq(and(%bits, 16), 0), 0x3210, 0x5432)
        cute.store(%words, %j,
                   ptx<{pure}>("prmt.b32 $0, $1, $2, $3;", i32, %words[%j], %words[%j + 1], %bytes))
      }
    }
    cute.copy(local_tile(%words, %count, 0), %shifted[_, %i])
  }
  cute.return %shifted
}
