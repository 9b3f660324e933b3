// Moves a thread's values of a row, in a kernel that lib/row_tiling.mlir launched.
//
// Rows wait in shared memory, where cp.async puts them without using registers. A thread reads
// what it has fetched itself, so only the ends of a skewed row need a barrier. Chunks for which
// there is no room are read again from global memory. A tensor of one row serves all rows.
cute.import "integers.mlir"
cute.import "row_tiling.mlir"
cute.import "teams.mlir"

// The tiling with this thread's place: its `group` of blocks, that group's first `row` for its
// team, and its block's `part` of the row, from `start` to `end`. Other functions take this as
// `at`. `x` is any of the operands that are in step, if the launch allowed for that.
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
  %part = cute.rem(%block, %tiling[blocks])
  %start = cute.let(%part * %tiling[part] - %skew)
  %end = cute.where(is_static(%part), %tiling[columns],
                    max(0, min(%start + %tiling[part], %tiling[columns])))
  cute.return make_struct(tiling = %tiling, group = %group, row = %row, part = %part,
                          start = %start, end = %end, skew = %skew, stage = 0, in_step = true,
                          column = @deal(%start, thread_idx(), %tiling[span], %tiling[width])[0])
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

// Starts to fill a stage of the buffers, as one group of cp.async. It leaves out the first and
// the last vector of a skewed row, which `@read_ends` and `@write_ends` move.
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
               get_iterator(@as_rows(%tensor)[_, %at[row]]) + %at[start],
               convert(%vectors * (%width * bit_width(%tensor) / 8), i32))
    }
  }
}

// An element of each of those two vectors, for as many threads as a vector is wide.
cute.func @read_ends(%at, %buffer) {
  %ends = cute.if and(%at[tiling][skewed], not(is_none(%buffer))) {
    cute.yield make_struct(first = @read_end(%at, %buffer, 0), last = @read_end(%at, %buffer, 1))
  } else {
    cute.yield none
  }
  cute.return %ends
}

// Puts them into the buffer, where other threads see them after a barrier.
cute.func @write_ends(%at, %buffer, %ends) {
  cute.static_for %side = 0 to where(is_none(%ends), 0, 2) {
    %end = cute.call @find_end(%at, %side)
    cute.if %end[is_mine] {
      cute.store(%buffer[of_team], (%end[chunk], %at[stage], %end[offset]),
                 where(eq(%side, 0), %ends[first], %ends[last]))
    }
  }
}

// For all threads of a kernel whose teams take one row each: the buffers of one or two tensors,
// filled.
cute.func @hold_row(%at, %a, %b = none, %padding = 0) {
  %first, %second, %third, %fixed = cute.call @make_row_buffers(%at[tiling], %a, %b,
                                                                padding = %padding)
  %ends = cute.make_struct(first = @read_ends(%at, %first), second = @read_ends(%at, %second))
  cute.call @fetch_row(%at, %first, %second)
  cute.call @write_ends(%at, %first, %ends[first])
  cute.call @write_ends(%at, %second, %ends[second])
  cute.if %at[tiling][skewed] {
    cute.sync_threads
  }
  cute.cp_async_wait(0)
  cute.return %first, %second
}

// Fills the fixed buffer, whose tensor need not be in step.
cute.func @hold_columns(%at, %buffer) {
  cute.if not(is_none(%buffer)) {
    cute.for %chunk = 0 to %at[tiling][held] {
      cute.copy(@read(@out_of_step(%at), %buffer[tensor], @piece_columns(%at, %chunk), 0),
                %buffer[slots][_, _, %chunk, 0])
    } {unroll = 4}
  }
}

// This thread's 8 values of a chunk, in f32. `source` is a buffer, or a tensor, which has `padding`
// outside the row. One that is `none` is all padding.
cute.func @read_piece(%at, %source, %chunk, %padding = 0) {
  %columns = cute.call @piece_columns(%at, %chunk)
  %values = cute.if is_none(%source) {
    cute.yield broadcast(convert(%padding, f32), get_shape(%columns))
  } else if eq(kind(%source), tensor) {
    cute.yield @widen(@read(%at, %source, %columns, %padding))
  } else if or(%at[tiling][holds_all], lt(%chunk, %at[tiling][held])) {
    cute.yield @widen(%source[slots][_, _, %chunk, %at[stage]])
  } else {
    cute.yield convert(@read(%at, %source[tensor], %columns, %source[padding]), f32)
  }
  cute.return %values
}

// Rounds such values, and writes them unless the tensor is `none`.
cute.func @write_piece(%at, %tensor, %chunk, %values) {
  cute.if not(is_none(%tensor)) {
    %columns = cute.call @piece_columns(%at, %chunk)
    cute.call @move(%at, %columns, convert(%values, element_type(%tensor)),
                    @piece_of(%at, %tensor, %columns))
  }
}

// The columns of those values, as a tensor of coordinates: (in a vector, which vector).
cute.func @piece_columns(%at, %chunk) {
  %tiling = cute.let(%at[tiling])
  cute.return @deal(%at[column] + %chunk * %tiling[threads] * 8, 0, %tiling[span], %tiling[width])
}

// Which of such columns exist.
cute.func @in_row(%at, %columns) {
  cute.return in_bounds(%columns, where(@has_row(%at), %at[end], 0))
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

cute.func private @read(%at, %tensor, %columns, %padding) {
  %values = cute.make_fragment(get_shape(%columns), element_type(%tensor))
  cute.fill(%values, %padding)
  cute.call @move(%at, %columns, @piece_of(%at, %tensor, %columns), %values)
  cute.return %values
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
        of_team = make_tensor(%start + thread_idx(1) * %length, append(%all, %length:1)))
  }
  cute.return %buffer
}

// cp.async moves at least 32 bits.
cute.func private @fetch_piece(%at, %buffer, %chunk) {
  cute.if not(is_none(%buffer)) {
    %columns = cute.call @piece_columns(%at, %chunk)
    %from = cute.call @piece_of(%at, %buffer[tensor], %columns)
    %to = cute.let(%buffer[slots][_, _, %chunk, %at[stage]])
    %width = cute.let(%at[tiling][width])
    %bits = cute.min(128, %width * bit_width(%from))
    %pads_itself = cute.and(ge(%bits, 32), not(%at[tiling][skewed]), eq(%buffer[padding], 0))
    %name = cute.where(%pads_itself, cp_async_zfill, where(ge(%bits, 32), cp_async, universal))
    %starts = cute.let(%columns[0, _])
    %has_first = cute.call @in_row(%at, %starts)
    %is_inner = cute.in_bounds(make_tensor(%starts[0] - 1, get_layout(%starts)),
                               %at[tiling][columns] - %width - 1)
    cute.copy(make_copy_atom(%name, element_type(%from), %bits), %from, %to)
        if where(%at[tiling][skewed], and(%has_first, %is_inner), %has_first)
    cute.if not(%pads_itself) {
      cute.copy(broadcast(convert(%buffer[padding], element_type(%to)), get_shape(%to)), %to)
          if not(or(%has_first, and(%at[tiling][skewed], @in_row(%at, %columns[%width - 1, _]))))
    }
  }
}

cute.func private @read_end(%at, %buffer, %side) {
  %end = cute.call @find_end(%at, %side)
  %value = cute.if and(%end[is_mine], in_bounds(%end[column], %at[tiling][columns])) {
    cute.yield @as_rows(%buffer[tensor])[%end[column], %at[row]]
  } else {
    cute.yield convert(%buffer[padding], element_type(%buffer[tensor]))
  }
  cute.return %value
}

// Where this thread's element of the first or the last vector is, in the row and in the buffer.
cute.func private @find_end(%at, %side) {
  %tiling = cute.let(%at[tiling])
  %last = cute.let((%at[skew] + %tiling[columns] - 1) / %tiling[width] * %tiling[width])
  %column = cute.let(where(eq(%side, 0), 0, %last) - %at[skew] + thread_idx())
  %in_part = cute.let(%column - %at[start])
  %length = cute.let(%tiling[threads] * 8)
  cute.return make_struct(
      column = %column, chunk = %in_part / %length, offset = rem(%in_part, %length),
      is_mine = and(@has_row(%at), lt(thread_idx(), %tiling[width]),
                    in_bounds(%in_part, min(%tiling[part], %tiling[held] * %length))))
}

// Copies what exists of a piece.
cute.func private @move(%at, %columns, %from, %to) {
  %inside = cute.call @in_row(%at, %columns)
  cute.if and(%at[tiling][skewed], %at[in_step]) {
    cute.static_for %i = 0 to size<[1]>(%columns) {
      %has_first = cute.let(%inside[0, %i])
      %has_last = cute.let(%inside[%at[tiling][width] - 1, %i])
      cute.copy(%from[_, %i], %to[_, %i]) if and(%has_first, %has_last)
      cute.if ne(%has_first, %has_last) {
        cute.copy(%from[_, %i], %to[_, %i]) if %inside[_, %i]
      }
    }
  } else {
    cute.copy(%from, %to) if %inside
  }
}

// Those columns of the row, as a view of global memory.
cute.func @piece_of(%at, %tensor, %columns) {
  %row = cute.let(@as_rows(%tensor)[_, %at[row]])
  // In two steps, all chunks share the 64-bit address of the first.
  %first = cute.let(%at[column])
  %piece = cute.composition(domain_offset(domain_offset(%row, %first), %columns[0] - %first),
                            get_layout(%columns))
  %bytes = cute.min(16, where(%at[in_step], %at[tiling][width], 1) * bit_width(%tensor) / 8)
  cute.return make_tensor(assume_aligned(get_iterator(%piece), %bytes), get_layout(%piece))
}
