// dst[j, i] = src[i, j], for matrices of any extents and strides, with elements of 8 bits or more.
//
// A block reads a tile along the source's fast mode into shared memory, and writes it along the
// destination's. Each thread moves squares of one vector by one vector and turns them in its
// registers, so all four copies have whole vectors. A swizzle keeps them free of bank conflicts.
cute.import "copy.mlir"
cute.import "lib/checks.mlir"
cute.import "lib/integers.mlir"
cute.import "lib/vectors.mlir"

cute.func @transpose(%src, %dst, %tile = none, %threads = 256, %band = 1) {
  cute.assert(and(eq(rank(%src), 2), eq(rank(%dst), 2)),
              "a transpose takes matrices, but 'src' has {} modes and 'dst' has {}",
              rank(%src), rank(%dst))
  cute.assert(ge(bit_width(%src), 8), "cannot transpose packed {}", element_type(%src))
  %turned = cute.permute(%dst, (1, 0))
  cute.call @require_same_type(%src, "src", %dst, "dst")
  cute.call @require_same_extents(%src, "src", %turned, "dst, transposed,")
  cute.call @require_output(%dst, "dst")

  // From here on, mode 0 is the fast one of each: to[j, i] = from[i, j].
  %order = cute.stride_order(%src)
  %from = cute.permute(%src, %order)
  %to = cute.permute(%dst, %order)
  cute.if ne(stride_order(%dst), %order) {
    // Both run the same way, so nothing needs turning.
    cute.call @copy(%src, %turned)
  } else if and(@has_vectors(%from), @has_vectors(%to)) {
    cute.call @launch_tiles(@with_vectors(%from), @with_vectors(%to), %tile, %threads, %band)
  } else {
    cute.call @launch_tiles(%from, %to, %tile, %threads, %band)
  }
}

cute.func private @launch_tiles(%from, %to, %wanted_tile, %threads, %band) {
  %width = cute.min(max_vector(%from), max_vector(%to), 8)
  %side = cute.max(64, 16 * %width)
  %tile = cute.where(is_none(%wanted_tile), (%side, %side), %wanted_tile)
  %tiles = cute.ceil_div(get_shape(%from), %tile)
  cute.launch @transpose_kernel(%from, %to, %tile, %width, %threads, %band)
      grid(size(%tiles)) block(%threads)
}

cute.kernel @transpose_kernel(%from, %to, %tile, %width, %threads, %band) {
  %shared = cute.alloc_smem_tensor(element_type(%from), @swizzled(%tile, %width, bit_width(%from)))
  %tiles = cute.ceil_div(get_shape(%from), %tile)
  %which = cute.if eq(%band, 1) {
    cute.yield idx2crd(@narrow(block_idx()), %tiles)
  } else if eq(%band, 0) {
    cute.yield permute(idx2crd(@narrow(block_idx()), permute(%tiles, (1, 0))), (1, 0))
  } else {
    %c = cute.idx2crd(@narrow(block_idx()), (%band, %tiles[0], %tiles[1] / %band))
    cute.yield (%c[1], %c[0] + %c[2] * %band)
  }

  %source, %inside_source = cute.call @tile_part(%from, %tile, %which, %width, %threads)
  %loaded = cute.make_fragment_like(%source)
  cute.fill(%loaded, 0)
  cute.copy(%source, %loaded) if %inside_source
  cute.copy(%loaded, @thread_part(%shared, %width, %threads))
  cute.sync_threads

  %target, %inside_target = cute.call @tile_part(%to, permute(%tile, (1, 0)), permute(%which, (1, 0)), %width, %threads)
  %turned = cute.make_fragment_like(%target)
  cute.copy(@thread_part(permute(%shared, (1, 0)), %width, %threads), %turned)
  cute.copy(%turned, %target) if %inside_target
}

// This thread's squares of a tile. Neighbouring threads follow mode 0.
cute.func private @thread_part(%tile, %width, %threads) {
  %along = cute.min(size<[0]>(%tile) / %width, 32)
  cute.return partition(make_tiled_copy((%along, %threads / %along), (%width, %width)), %tile, thread_idx())
}

// The same for a tile of a matrix, and which of those elements exist.
cute.func private @tile_part(%matrix, %tile, %which, %width, %threads) {
  %part = cute.call @thread_part(local_tile(%matrix, %tile, %which), %width, %threads)
  %coords = cute.call @thread_part(local_tile(make_identity_tensor(%matrix), %tile, %which), %width, %threads)
  cute.return %part, in_bounds(%coords, %matrix)
}

// The tile lies in lines of 128 bytes, which span all banks. Squares that are neighbours along mode
// 1 lie in successive lines, and the swizzle moves each to other banks.
cute.func private @swizzled(%tile, %width, %bits) {
  %line = cute.min(1024 / %bits, %tile[0])
  %unit = cute.max(%width, 32 / %bits)
  %squares = cute.let(%tile[1] / %width)
  %layout = cute.make_ordered_layout(((%line, %tile[0] / %line), (%width, %squares)), ((0, 3), (2, 1)))
  %moved = cute.call @ceil_log2(min(%line / %unit, %squares))
  %swizzle = cute.make_swizzle(%moved, @ceil_log2(%unit), @ceil_log2(%line / %unit))
  cute.return make_composed_layout(%swizzle, 0, %layout)
}
