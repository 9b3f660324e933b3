// Moves a thread's values of a row, in a kernel that lib/row_tiling.mlir launched.
//
// Rows wait in shared memory, where cp.async puts them without using registers. A thread reads
// only what it has fetched itself, so it needs no barrier. Chunks for which there is no room are
// read again from global memory. A tensor of one row, such as the weights, serves all rows.
cute.import "integers.mlir"
cute.import "row_tiling.mlir"
cute.import "teams.mlir"

// The tiling with this thread's place: its `group` of blocks, that group's first `row` for its
// team, and its block's `part` of a chunk. Other functions take this as `at`. `x` is any of the
// operands that are in step, if the launch allowed for that.
//
// A kernel calls this first: it may start early, and here waits for the kernel ahead.
cute.func @place_in_rows(%tiling, %x = none) {
  cute.grid_release
  cute.grid_wait
  %block = cute.call @narrow(block_idx())
  %group = cute.let(%block / %tiling[blocks])
  %team = cute.where(eq(%tiling[teams], 1), 0, thread_idx(1))
  %row = cute.let(convert(%group, i64) * %tiling[teams] + convert(%team, i64))
  %skew = cute.if %tiling[skewed] {
    %address = cute.ptr_to_int(get_iterator(@as_rows(%x)[_, %row]))
    cute.yield and(convert(%address, i32), 15) / (bit_width(%x) / 8)
  } else {
    cute.yield 0
  }
  cute.return make_struct(tiling = %tiling, group = %group, part = rem(%block, %tiling[blocks]),
                          row = %row, skew = %skew, stage = 0)
}

// A team past the last row has no values, but takes part in the reductions.
cute.func @has_row(%at) {
  cute.return lt(%at[row], %at[tiling][rows])
}

// True in one thread for each row.
cute.func @leads_row(%at) {
  cute.return and(@has_row(%at), eq(%at[part], 0), eq(thread_idx(), 0))
}

// The row's element of an f32 vector. It is 0 past the last row, and if the vector is `none`.
cute.func @read_per_row(%at, %vector) {
  %value = cute.if where(is_none(%vector), false, @has_row(%at)) {
    cute.yield %vector[%at[row]]
  } else {
    cute.yield convert(0, f32)
  }
  cute.return %value
}

// Writes that element, unless the vector is `none`.
cute.func @write_per_row(%at, %vector, %value) {
  cute.if where(is_none(%vector), false, @leads_row(%at)) {
    cute.store(%vector, %at[row], %value)
  }
}

// The team of `@reduce_in_team`. It comes before the buffers, which take the rest of the memory.
cute.func @open_row_team(%tiling, %like) {
  %words = cute.call @as_fragment(%like)
  %bytes = cute.let(ceil_div(16 + 12 * size(%words) * bit_width(%words), 128) * 128)
  cute.assert(le(%bytes, %tiling[reserve]), "this team needs a reserve of {} bytes, but has {}",
              %bytes, %tiling[reserve])
  cute.return @open_team(%like, %tiling[threads], %tiling[blocks])
}

// Buffers for up to three tensors, and for a `fixed` one that is the same in all stages. That of
// `none` is `none`.
cute.func @make_row_buffers(%tiling, %a, %b = none, %c = none, %fixed = none) {
  %stage = cute.let(%tiling[threads] * %tiling[teams] * %tiling[held])
  %pieces = cute.let(%stage * %tiling[stages])
  %of_a = cute.alloc_smem_array(i8, 0, align = 128)
  %of_b = cute.let(%of_a + %pieces * @bits_of(%a))
  %of_c = cute.let(%of_b + %pieces * @bits_of(%b))
  cute.return @make_buffer(%tiling, %a, %of_a, %stage), @make_buffer(%tiling, %b, %of_b, %stage),
              @make_buffer(%tiling, %c, %of_c, %stage),
              @make_buffer(%tiling, %fixed, %of_c + %pieces * @bits_of(%c), 0)
}

// Starts to fill a stage of the buffers, as one group of cp.async.
cute.func @fetch_row(%at, %a, %b = none, %c = none) {
  cute.for %chunk = 0 to %at[tiling][held] {
    cute.call @fetch_chunk(%at, %a, %chunk)
    cute.call @fetch_chunk(%at, %b, %chunk)
    cute.call @fetch_chunk(%at, %c, %chunk)
  } {no_unroll}
  cute.cp_async_commit
}

// For a kernel whose teams take one row each: the buffers of one or two tensors, filled.
cute.func @hold_row(%at, %a, %b = none) {
  %first, %second, %third, %fixed = cute.call @make_row_buffers(%at[tiling], %a, %b)
  cute.call @fetch_row(%at, %first, %second)
  cute.cp_async_wait(0)
  cute.return %first, %second
}

// This thread's 8 values of a chunk, in f32, with `padding` beyond the row's end. `source` is a
// buffer or a tensor. One that is `none` is all padding.
cute.func @read_piece(%at, %source, %chunk, %padding = 0) {
  %values = cute.if is_none(%source) {
    cute.yield broadcast(convert(%padding, f32), get_shape(@piece_columns(%at, %chunk)))
  } else if eq(kind(%source), tensor) {
    cute.yield @read(%at, %chunk, @piece_of(%at, %source, %chunk), %padding)
  } else if or(%at[tiling][holds_all], lt(%chunk, %at[tiling][held])) {
    cute.yield @read(%at, %chunk, %source[slots][_, _, %chunk, %at[stage]], %padding)
  } else {
    cute.yield @read_piece(%at, %source[tensor], %chunk, %padding)
  }
  cute.return %values
}

// Rounds such values, and writes them unless the tensor is `none`.
cute.func @write_piece(%at, %tensor, %chunk, %values) {
  cute.if not(is_none(%tensor)) {
    cute.call @move(%at, %chunk, convert(%values, element_type(%tensor)),
                    @piece_of(%at, %tensor, %chunk))
  }
}

// The columns of those values, as a tensor of coordinates.
cute.func @piece_columns(%at, %chunk) {
  %tiling = cute.let(%at[tiling])
  %first = cute.let((%chunk * %tiling[blocks] + %at[part]) * %tiling[threads] * 8)
  cute.return @deal(%first - %at[skew], thread_idx(), %tiling[span], %tiling[width])
}

// Which of them exist.
cute.func @in_row(%at, %chunk) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %before_end = cute.in_bounds(%columns, where(@has_row(%at), %at[tiling][columns], 0))
  cute.return where(%at[tiling][skewed], and(%before_end, not(in_bounds(%columns, 0))), %before_end)
}

// A thread's 8 elements from `start` on, if each `span` of threads takes turns with vectors of
// `width`. They lie a static distance apart, so that they need one address between them.
cute.func private @deal(%start, %thread, %span, %width) {
  %first = cute.let(%thread / %span * %span * 8 + rem(%thread, %span) * %width)
  cute.return make_tensor(%start + %first, (%width, 8 / %width):(1, %span * %width))
}

// Stages lie `apart` by that many pieces.
cute.func private @make_buffer(%tiling, %tensor, %room, %apart) {
  %buffer = cute.if is_none(%tensor) {
    cute.yield none
  } else {
    %length = cute.let(%tiling[threads] * %tiling[teams] * 8)
    %thread = cute.let(thread_idx(1) * %tiling[threads] + thread_idx())
    %piece = cute.call @deal(recast(%room, element_type(%tensor)), %thread, 32, %tiling[width])
    %slots = cute.append(append(%piece, %tiling[held]:%length), %tiling[stages]:(8 * %apart))
    cute.yield make_struct(tensor = %tensor, slots = %slots)
  }
  cute.return %buffer
}

// cp.async moves at least 32 bits.
cute.func private @fetch_chunk(%at, %buffer, %chunk) {
  cute.if not(is_none(%buffer)) {
    %from = cute.call @piece_of(%at, %buffer[tensor], %chunk)
    %to = cute.let(%buffer[slots][_, _, %chunk, %at[stage]])
    %bits = cute.min(128, %at[tiling][width] * bit_width(%from))
    %name = cute.where(ge(%bits, 32), cp_async, universal)
    cute.call @move(%at, %chunk, %from, %to, make_copy_atom(%name, element_type(%from), %bits))
  }
}

// Copies what exists of a piece.
cute.func private @move(%at, %chunk, %from, %to, %atom = none) {
  %inside = cute.call @in_row(%at, %chunk)
  %whole = cute.where(is_none(%atom), make_copy_atom(universal, element_type(%from), 0), %atom)
  cute.if not(%at[tiling][skewed]) {
    cute.copy(%whole, %from, %to) if %inside
  } else if and(%inside[0], %inside[7]) {
    cute.copy(%whole, %from, %to)
  } else {
    cute.copy(%from, %to) if %inside
  }
}

cute.func private @piece_of(%at, %tensor, %chunk) {
  %row = cute.let(@as_rows(%tensor)[_, %at[row]])
  %columns = cute.call @piece_columns(%at, %chunk)
  %piece = cute.composition(domain_offset(%row, %columns[0]), get_layout(%columns))
  %bytes = cute.min(16, %at[tiling][width] * bit_width(%tensor) / 8)
  cute.return make_tensor(assume_aligned(get_iterator(%piece), %bytes), get_layout(%piece))
}

cute.func private @read(%at, %chunk, %piece, %padding) {
  %values = cute.make_fragment(get_shape(%piece), element_type(%piece))
  cute.fill(%values, %padding)
  cute.call @move(%at, %chunk, %piece, %values)
  cute.return convert(%values, f32)
}
