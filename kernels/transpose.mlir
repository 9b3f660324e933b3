// dst[j, i] = src[i, j], for matrices of any extents and strides, with elements of 8 bits or more.
//
// A block reads a tile along the source's fast mode into shared memory, and writes it along the
// destination's. Each thread moves squares of one vector by one vector and turns them in its
// registers, so all four copies have whole vectors. A swizzle keeps them free of bank conflicts.
cute.import "copy.mlir"
cute.import "lib/checks.mlir"
cute.import "lib/integers.mlir"
cute.import "lib/vectors.mlir"

cute.func @transpose(%src, %dst) {
  cute.assert(and(eq(rank(%src), 2), eq(rank(%dst), 2)),
              "a transpose takes matrices, but 'src' has {} modes and 'dst' has {}",
              rank(%src), rank(%dst))
  cute.assert(ge(bit_width(%src), 8), "cannot transpose packed {}", element_type(%src))
  cute.call @require_same_type(%src, "src", %dst, "dst")
  cute.call @require_same_extents(%src, "src", @turn(%dst), "dst, transposed,")
  cute.call @require_output(%dst, "dst")

  // From here on, mode 0 is the fast one of each: to[j, i] = from[i, j].
  %order = cute.stride_order(%src)
  %from = cute.permute(%src, %order)
  %to = cute.permute(%dst, %order)
  cute.if ne(stride_order(%dst), %order) {
    // Both run the same way, so nothing needs turning.
    cute.call @copy(%src, @turn(%dst))
  } else if and(@has_vectors(%from), @has_vectors(%to)) {
    cute.call @launch_tiles(@with_vectors(%from), @with_vectors(%to))
  } else {
    cute.call @launch_tiles(%from, %to)
  }
}

// Rows that are not aligned end in parts of sectors. Those cost most when written, so such a tile
// is long in the destination.
cute.func private @launch_tiles(%from, %to) {
  %width = cute.min(max_vector(%from), max_vector(%to), 8)
  %side = cute.max(64, 16 * %width)
  %tile = cute.where(ge(%width * bit_width(%from), 64), (%side, %side), (32 * %width, 128))
  cute.launch @transpose_kernel(%from, %to, %tile, %width)
      grid(size(ceil_div(get_shape(%from), %tile))) block(256)
}

cute.kernel @transpose_kernel(%from, %to, %tile, %width) {
  // Successive blocks write neighbouring tiles.
  %tiles = cute.ceil_div(get_shape(%to), @turn(%tile))
  %which = cute.idx2crd(@narrow(block_idx()), %tiles)
  %shared = cute.alloc_smem_tensor(element_type(%from), @swizzled(%tile, %width, bit_width(%from)))

  %source, %readable = cute.call @matrix_part(%from, %tile, @turn(%which), %width)
  %loaded = cute.make_fragment_like(%source)
  cute.fill(%loaded, 0)
  cute.copy(%source, %loaded) if %readable
  cute.copy(%loaded, @tile_part(%shared, %width))
  cute.sync_threads

  %target, %writable = cute.call @matrix_part(%to, @turn(%tile), %which, %width)
  %turned = cute.make_fragment_like(%target)
  cute.copy(@tile_part(@turn(%shared), %width), %turned)
  cute.copy(%turned, %target) if %writable
}

cute.func private @turn(%x) {
  cute.return permute(%x, (1, 0))
}

// This thread's squares of a tile. Neighbouring threads follow mode 0.
cute.func private @tile_part(%tile, %width) {
  %along = cute.min(size<[0]>(%tile) / %width, 32)
  %copy = cute.make_tiled_copy((%along, 256 / %along), (%width, %width))
  cute.return partition(%copy, %tile, thread_idx())
}

// The same for a tile of a matrix, and which of those elements exist.
cute.func private @matrix_part(%matrix, %tile, %which, %width) {
  %values = cute.local_tile(%matrix, %tile, %which)
  %coords = cute.local_tile(make_identity_tensor(%matrix), %tile, %which)
  cute.return @tile_part(%values, %width), in_bounds(@tile_part(%coords, %width), %matrix)
}

// The tile lies in lines of up to 128 bytes, which span all banks. Squares that are neighbours
// along mode 1 lie in successive lines, and the swizzle moves each to other banks.
cute.func private @swizzled(%tile, %width, %bits) {
  %line = cute.min(1024 / %bits, %tile[0])
  %unit = cute.max(%width, 32 / %bits)
  %shape = cute.let(((%line, %tile[0] / %line), (%width, %tile[1] / %width)))
  %swizzle = cute.make_swizzle(@ceil_log2(%line / %unit), @ceil_log2(%unit),
                               @ceil_log2(1024 / %bits / %unit))
  cute.return make_composed_layout(%swizzle, 0, make_ordered_layout(%shape, ((0, 3), (2, 1))))
}
