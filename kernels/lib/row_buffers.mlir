// Moves a thread's values of a row, in a kernel that lib/row_tiling.mlir launched.
//
// Rows wait in shared memory, where cp.async puts them without using registers. A thread reads
// what it has fetched itself, so it needs no barrier. Chunks for which there is no room are read
// again from global memory. A tensor of one row serves all rows.
//
// Besides the numbered chunks, there is the one called "ends". In a skewed row its piece has one
// or two values, which wait in registers. In other rows it is all padding, and costs nothing.
cute.import "integers.mlir"
cute.import "row_tiling.mlir"
cute.import "teams.mlir"

// The tiling with this thread's place: its `group` of blocks, that group's first `row` for its
// team, and its block's `part` of the body, from `start` to `end`. The body follows a `head` of
// that many columns. Other functions take this as `at`. `x` is any of the operands that are in
// step, if the launch allowed for that.
//
// A kernel calls this first: it may start early, and here waits for the kernel ahead. Meanwhile the
// first blocks ask the L2 cache for their rows of `x` and of the `other` tensor.
cute.func @place_in_rows(%tiling, %x, %other = none) {
  cute.grid_release
  %block = cute.call @narrow(block_idx())
  %group = cute.let(%block / %tiling[blocks])
  %team = cute.where(eq(%tiling[teams], 1), 0, thread_idx(1))
  %row = cute.let(convert(%group, i64) * %tiling[teams] + convert(%team, i64))
  %part = cute.rem(%block, %tiling[blocks])
  %start = cute.let(%part * %tiling[part])
  %end = cute.where(is_static(%part), %tiling[body], min(%start + %tiling[part], %tiling[body]))
  %at = cute.make_struct(tiling = %tiling, group = %group, row = %row, part = %part,
                         start = %start, end = %end, head = @count_head(%tiling, %x, %row),
                         stage = 0, in_step = true,
                         column = @deal(%start, thread_idx(), %tiling[span], %tiling[width])[0])
  cute.if lt(%block, %tiling[first_wave]) {
    cute.call @prefetch_row(%at, %x)
    cute.call @prefetch_row(%at, %other)
  }
  cute.grid_wait
  cute.return %at
}

// The columns of a row of `x` that come before its body.
cute.func @count_head(%tiling, %x, %row) {
  %head = cute.if %tiling[skewed] {
    %address = cute.ptr_to_int(get_iterator(@as_rows(%x)[_, %row]))
    cute.yield shr(and(-convert(%address, i32), 15), @ceil_log2(bit_width(%x) / 8))
  } else {
    cute.yield 0
  }
  cute.return %head
}

// The first of the block's columns, and the one after its last. Each end goes with its neighbours.
cute.func @block_columns(%at) {
  %body = cute.let(%at[tiling][body])
  %is_last = cute.and(eq(%at[end], %body), lt(%at[start], %body))
  cute.return where(eq(%at[start], 0), 0, %at[start] + %at[head]),
              where(%is_last, %at[tiling][columns], %at[end] + %at[head])
}

// The same place, for a tensor that is not in step with skewed rows. Its values move one by one.
cute.func @out_of_step(%at) {
  cute.return update_struct(%at, in_step = not(%at[tiling][skewed]))
}

// A team past the last row has no values, but takes part in the reductions.
cute.func @has_row(%at) {
  cute.return or(%at[tiling][has_rows], lt(%at[row], %at[tiling][rows]))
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
// `none` is `none`. They hold `padding` outside the row.
cute.func @make_row_buffers(%tiling, %a, %b = none, %c = none, %fixed = none, %padding = 0) {
  %stage = cute.let(%tiling[threads] * %tiling[teams] * %tiling[held])
  %pieces = cute.let(%stage * %tiling[stages])
  %of_a = cute.alloc_smem_array(i8, 0, align = 128)
  %of_b = cute.let(%of_a + %pieces * @bits_of(%a))
  %of_c = cute.let(%of_b + %pieces * @bits_of(%b))
  cute.return @make_buffer(%tiling, %a, %of_a, %stage, %padding),
              @make_buffer(%tiling, %b, %of_b, %stage, %padding),
              @make_buffer(%tiling, %c, %of_c, %stage, %padding),
              @make_buffer(%tiling, %fixed, %of_c + %pieces * @bits_of(%c), 0, %padding)
}

// Starts to fill a stage of the buffers, as one group of cp.async. It leaves out the ends.
cute.func @fetch_row(%at, %a, %b = none, %c = none) {
  cute.for %chunk = 0 to %at[tiling][held] {
    cute.call @fetch_pieces(%at, %chunk, %a, %b, %c)
  } {unroll = 4}
  cute.cp_async_commit
}

// One chunk of that, without the commit.
cute.func @fetch_pieces(%at, %chunk, %a, %b, %c) {
  cute.call @fetch_piece(%at, %a, %chunk)
  cute.call @fetch_piece(%at, %b, %chunk)
  cute.call @fetch_piece(%at, %c, %chunk)
}

// From sm_90 on, asks the L2 cache for what `@fetch_row` would fetch of a tensor, which may be
// `none`. Less than a cache line is not worth a request.
cute.func @prefetch_row(%at, %tensor) {
  %width = cute.let(%at[tiling][width])
  %length = cute.let(%at[end] - %at[start])
  %held = cute.min(%length, %at[tiling][held] * %at[tiling][threads] * 8)
  %vectors = cute.let(where(%at[tiling][holds_all], %length, %held) / %width)
  cute.if and(not(is_none(%tensor)), ge(target_sm(), 90), gt(%width, 1)) {
    cute.if and(@has_row(%at), eq(thread_idx(), 0), ge(%vectors, 8)) {
      cute.ptx("cp.async.bulk.prefetch.L2.global [$0], $1;",
               get_iterator(@as_rows(%tensor)[_, %at[row]]) + (%at[start] + %at[head]),
               convert(%vectors * (%width * bit_width(%tensor) / 8), i32))
    }
  }
}

// If the design has a `lookahead`, does so for the same part of a row that a later group will take.
cute.func @look_ahead(%at, %a, %b = none) {
  cute.if gt(%at[tiling][lookahead], 0) {
    %row = cute.let(%at[row] + %at[tiling][lookahead])
    %later = cute.update_struct(%at, tiling = update_struct(%at[tiling], has_rows = false),
                                row = %row, head = @count_head(%at[tiling], %a, %row))
    cute.call @prefetch_row(%later, %a)
    cute.call @prefetch_row(%later, %b)
  }
}

// Starts to read the ends into a buffer, which may be `none`.
cute.func @fetch_ends(%at, %buffer) {
  cute.if not(is_none(%buffer)) {
    cute.copy(@read(%at, %buffer[tensor], "ends", %buffer[padding]), %buffer[ends])
  }
}

// The buffer with a copy of its ends, which stays while the next ones are fetched.
cute.func @keep_ends(%buffer) {
  %kept = cute.if is_none(%buffer) {
    cute.yield none
  } else {
    cute.yield update_struct(%buffer, ends = convert(%buffer[ends], f32))
  }
  cute.return %kept
}

// For all threads of a kernel whose teams do not walk: the buffers of one or two tensors, filled.
cute.func @hold_row(%at, %a, %b = none, %padding = 0) {
  %first, %second, %third, %fixed = cute.call @make_row_buffers(%at[tiling], %a, %b,
                                                                padding = %padding)
  cute.call @fetch_ends(%at, %first)
  cute.call @fetch_ends(%at, %second)
  cute.call @fetch_row(%at, %first, %second)
  cute.call @look_ahead(%at, %a, %b)
  cute.cp_async_wait(0)
  cute.return %first, %second
}

// Fills the fixed buffer, whose tensor need not be in step. Loads come first, since none is moved
// over a store.
cute.func @hold_columns(%at, %buffer) {
  cute.call @fetch_ends(%at, %buffer)
  cute.if not(is_none(%buffer)) {
    %held = cute.let(%at[tiling][held])
    %at_once = cute.where(is_static(%held), min(%held, 6), 1)
    cute.for %first = 0 to %held step %at_once {
      %values = cute.make_fragment(append(get_shape(@piece_columns(%at, 0)), %at_once),
                                   element_type(%buffer[tensor]))
      cute.static_for %i = 0 to %at_once {
        cute.copy(@read(@out_of_step(%at), %buffer[tensor], %first + %i, 0), %values[_, _, %i])
      }
      cute.static_for %i = 0 to %at_once {
        cute.copy(%values[_, _, %i], %buffer[slots][_, _, %first + %i, 0]) if lt(%first + %i, %held)
      }
    } {no_unroll}
  }
}

// This thread's values of a chunk, in f32. `source` is a buffer, or a tensor, which has `padding`
// outside the row. One that is `none` is all padding.
cute.func @read_piece(%at, %source, %chunk, %padding = 0) {
  %values = cute.if is_none(%source) {
    cute.yield broadcast(convert(%padding, f32), get_shape(@piece_columns(%at, %chunk)))
  } else if eq(kind(%source), tensor) {
    cute.yield @widen(@read(%at, %source, %chunk, %padding))
  } else if @is_ends(%chunk) {
    cute.yield @widen(%source[ends])
  } else if or(%at[tiling][holds_all], lt(%chunk, %at[tiling][held])) {
    cute.yield @widen(%source[slots][_, _, %chunk, %at[stage]])
  } else {
    cute.yield convert(@read(%at, %source[tensor], %chunk, %source[padding]), f32)
  }
  cute.return %values
}

// Rounds such values, and writes them unless the tensor is `none`.
cute.func @write_piece(%at, %tensor, %chunk, %values) {
  cute.if not(is_none(%tensor)) {
    cute.copy(convert(%values, element_type(%tensor)), @piece_of(%at, %tensor, %chunk))
        if @in_row(%at, %chunk)
  }
}

// The columns of those values, as a tensor of coordinates: (in a vector, which vector). They count
// from the start of the body, and those of the ends from the start of the row.
cute.func @piece_columns(%at, %chunk) {
  %tiling = cute.let(%at[tiling])
  %columns = cute.if not(@is_ends(%chunk)) {
    cute.yield @deal(%at[column] + %chunk * %tiling[threads] * 8, 0, %tiling[span], %tiling[width])
  } else if %tiling[skewed] {
    %first = cute.call @end_column(%at, thread_idx())
    %second = cute.call @end_column(%at, thread_idx() + %tiling[threads])
    cute.yield make_tensor(%first, @ends_shape(%tiling):(1, %second - %first))
  } else {
    cute.yield make_tensor(0, (1, 1):(1, 1))
  }
  cute.return %columns
}

// Which of those values exist, and are this block's.
cute.func @in_row(%at, %chunk) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %inside = cute.if not(@is_ends(%chunk)) {
    cute.yield in_bounds(%columns, where(@has_row(%at), %at[end], 0))
  } else if %at[tiling][skewed] {
    %first, %after = cute.call @block_columns(%at)
    cute.yield in_bounds(make_tensor(%columns[0] - %first, get_layout(%columns)),
                         where(and(@has_row(%at), lt(%first, %after)), %after - %first, 0))
  } else {
    cute.yield broadcast(false, (1, 1))
  }
  cute.return %inside
}

cute.func @is_ends(%chunk) {
  cute.return eq(kind(%chunk), "string")
}

// A piece in f32. A pair of bf16 takes two instructions as a word, and three as elements.
cute.func @widen(%piece) {
  %values = cute.make_fragment(get_shape(%piece), f32)
  cute.if and(eq(element_type(%piece), bf16), gt(size<[0]>(%piece), 1)) {
    %words = cute.call @as_fragment(recast(%piece, i32))
    %halves = cute.recast(get_iterator(%values), i32)
    cute.static_for %i = 0 to 4 {
      cute.store(%halves, 2 * %i, shl(%words[%i], 16))
      cute.store(%halves, 2 * %i + 1, and(%words[%i], -65536))
    }
  } else {
    cute.copy(convert(@as_fragment(%piece), f32), %values)
  }
  cute.return %values
}

// sum + the sum of a * b, with one instruction for each element.
cute.func @add_products(%sum, %a, %b) {
  %total = cute.static_for %i = 0 to size(%a) carry(%so_far = %sum) {
    cute.yield fma(%a[%i], %b[%i], %so_far)
  }
  cute.return %total
}

cute.func private @read(%at, %tensor, %chunk, %padding) {
  %from = cute.call @piece_of(%at, %tensor, %chunk)
  %values = cute.make_fragment(get_shape(%from), element_type(%tensor))
  cute.fill(%values, %padding)
  cute.copy(%from, %values) if @in_row(%at, %chunk)
  cute.return %values
}

// A skewed row's team has at least as many threads as a vector is wide.
cute.func private @ends_shape(%tiling) {
  cute.return (1, where(and(%tiling[skewed], lt(%tiling[span], 2 * %tiling[width])), 2, 1))
}

// The column of one of the elements that are not in the body.
cute.func private @end_column(%at, %which) {
  cute.return where(lt(%which, %at[head]), %which, %which + %at[tiling][body])
}

// A thread's 8 elements from `start` on, if each `span` of threads takes turns with vectors of
// `width`. They lie a static distance apart, so that they need one address between them.
cute.func private @deal(%start, %thread, %span, %width) {
  %first = cute.let(%thread / %span * %span * 8 + rem(%thread, %span) * %width)
  cute.return make_tensor(%start + %first, (%width, 8 / %width):(1, %span * %width))
}

// Stages lie `apart` by that many pieces. A team's vectors lie as in the row, while single elements
// are dealt by whole warps, which keeps small teams out of each other's banks.
cute.func private @make_buffer(%tiling, %tensor, %room, %apart, %padding) {
  %buffer = cute.if is_none(%tensor) {
    cute.yield none
  } else {
    %start = cute.recast(%room, element_type(%tensor))
    %length = cute.let(%tiling[threads] * 8)
    %all = cute.let((%tiling[held], %tiling[stages]):(%length * %tiling[teams], 8 * %apart))
    %piece = cute.call @deal(%start, thread_idx(1) * %tiling[threads] + thread_idx(),
                             where(eq(%tiling[width], 1), 32, %tiling[span]), %tiling[width])
    cute.yield make_struct(
        tensor = %tensor, padding = %padding, start = %start,
        slots = append(append(%piece, %all[0]), %all[1]),
        ends = make_fragment(@ends_shape(%tiling), element_type(%tensor)))
  }
  cute.return %buffer
}

// cp.async moves at least 32 bits.
cute.func private @fetch_piece(%at, %buffer, %chunk) {
  cute.if not(is_none(%buffer)) {
    %from = cute.call @piece_of(%at, %buffer[tensor], %chunk)
    %to = cute.let(%buffer[slots][_, _, %chunk, %at[stage]])
    %bits = cute.min(128, %at[tiling][width] * bit_width(%from))
    %pads_itself = cute.and(ge(%bits, 32), eq(%buffer[padding], 0))
    %name = cute.where(%pads_itself, cp_async_zfill, where(ge(%bits, 32), cp_async, universal))
    %exists = cute.let(@in_row(%at, %chunk)[0, _])
    cute.copy(make_copy_atom(%name, element_type(%from), %bits), %from, %to) if %exists
    cute.if not(%pads_itself) {
      cute.copy(broadcast(convert(%buffer[padding], element_type(%to)), get_shape(%to)), %to)
          if not(%exists)
    }
  }
}

// A thread's values of a chunk, as a view of global memory.
cute.func @piece_of(%at, %tensor, %chunk) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %row = cute.let(@as_rows(%tensor)[_, %at[row]])
  // In two steps, all numbered chunks share the 64-bit address of the first.
  %origin = cute.if @is_ends(%chunk) {
    cute.yield domain_offset(%row, %columns[0])
  } else {
    cute.yield domain_offset(domain_offset(%row, %at[column] + %at[head]),
                             %columns[0] - %at[column])
  }
  %piece = cute.composition(%origin, get_layout(%columns))
  %bytes = cute.min(16, where(%at[in_step], size<[0]>(%columns), 1) * bit_width(%tensor) / 8)
  cute.return make_tensor(assume_aligned(get_iterator(%piece), %bytes), get_layout(%piece))
}
