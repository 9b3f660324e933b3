// The tiling of a kernel that treats each element alone, for any rank and any strides.
//
// The modes are flattened, and ordered so that the output's fastest is first. If all operands are then
// dense, they are one long row. A block takes a tile of the first two modes, and each of its threads
// a few vectors, as wide as all operands allow.

// Launches kernel(tiling, a, out) or kernel(tiling, a, b, out). Operands must not part bytes.
cute.func @launch_elementwise(%kernel, %out, %a, %b = none, %threads = 128, %thread_bytes = 16) {
  %order = cute.stride_order(flatten(%out))
  %x = cute.permute(flatten(%a), %order)
  %y = cute.permute(flatten(where(is_none(%b), %a, %b)), %order)
  %z = cute.permute(flatten(%out), %order)
  %block = cute.make_struct(kernel = %kernel, binary = not(is_none(%b)),
                            threads = %threads, thread_bytes = %thread_bytes)
  // With static layouts only one of the two kernels is compiled.
  cute.if and(@is_dense(%x), @is_dense(%y), @is_dense(%z)) {
    cute.call @launch_tiles(%block, @as_row(%x), @as_row(%y), @as_row(%z), columns = 1048576)
  } else {
    // An operand that runs along another mode needs several rows of a tile to use its sectors.
    %along = cute.and(@runs_along(%x), @runs_along(%y))
    %columns = cute.where(%along, where(is_static(get_shape(%z)[0]), 1048576, 256), 32)
    cute.call @launch_tiles(%block, @as_matrix(%x), @as_matrix(%y), @as_matrix(%z), %columns)
  }
}

// This thread's part of this block's tile.
cute.func @thread_part(%tensor, %tiling) {
  %tile = cute.local_tile(%tensor, %tiling[tile], block_idx())
  cute.return partition(%tiling[copy], %tile, thread_idx())
}

// Which elements of that part exist.
cute.func @thread_predicate(%tensor, %tiling) {
  cute.return in_bounds(@thread_part(make_identity_tensor(%tensor), %tiling), %tensor)
}

// Whether a thread's part might start in the middle of a byte, where no pointer can point.
cute.func @parts_bytes(%tensor, %out) {
  %t = cute.permute(flatten(%tensor), stride_order(flatten(%out)))
  cute.return lt(max_vector(%t) * bit_width(%t), 8)
}

// A tile has at most `columns` vectors in a row.
cute.func private @launch_tiles(%block, %x, %y, %z, %columns) {
  %width = cute.min(max_vector(%x), max_vector(%y), max_vector(%z))
  cute.assert(ge(%width * bit_width(%z), 8), "4-bit elements must lie in pairs that start a byte")
  %repeats = cute.min(8, max(1, %block[thread_bytes] * 8 / (%width * bit_width(%z))))
  %vectors = cute.let(%block[threads] * %repeats)
  %extent = cute.size(get_shape(%z)[0])
  %needed = cute.where(is_static(%extent), ceil_div(%extent, %width), %vectors)
  %across = cute.call @power_of_two_above(min(%needed, %vectors, %columns))
  %threads = cute.min(%across, %block[threads])
  %tiling = cute.make_struct(
      copy = make_tiled_copy((%threads, %block[threads] / %threads), (%width, 1)),
      tile = (%across * %width, %vectors / %across))
  %blocks = cute.size<[1]>(zipped_divide(%z, %tiling[tile]))
  %kernel = cute.let(%block[kernel])
  cute.if %block[binary] {
    cute.launch %kernel(%tiling, %x, %y, %z) grid(%blocks) block(%block[threads])
  } else {
    cute.launch %kernel(%tiling, %x, %z) grid(%blocks) block(%block[threads])
  }
}

// Whether the elements follow each other without a gap, from a multiple of 16 bytes.
cute.func private @is_dense(%tensor) {
  %flat = cute.flatten(get_layout(%tensor))
  %aligned = cute.eq(rem(ptr_to_int(get_iterator(%tensor)), 16), 0)
  %dense, %size = cute.static_for %mode = 0 to rank(%flat) carry(%so_far = %aligned, %step = 1) {
    %extent = cute.tuple_product(get_shape(%flat)[%mode])
    %follows = cute.or(eq(get_stride(%flat)[%mode], %step), eq(%extent, 1))
    cute.yield and(%so_far, %follows), %step * %extent
  }
  cute.return %dense
}

cute.func private @runs_along(%tensor) {
  %stride = cute.let(flatten(get_stride(%tensor))[0])
  cute.return where(is_static(%stride), le(abs(%stride), 1), false)
}

cute.func private @as_row(%tensor) {
  cute.return make_tensor(assume_aligned(get_iterator(%tensor), 16), ((size(%tensor), 1):(1, 0)))
}

cute.func private @as_matrix(%tensor) {
  %matrix = cute.static_for %mode = rank(%tensor) to 2 carry(%t = %tensor) {
    cute.yield append(%t, "1:0")
  }
  cute.return %matrix
}

cute.func private @power_of_two_above(%n) {
  %power = cute.if le(%n, 1) {
    cute.yield 1
  } else {
    cute.yield 2 * @power_of_two_above(ceil_div(%n, 2))
  }
  cute.return %power
}
