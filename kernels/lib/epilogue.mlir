// Stores wgmma accumulators through shared memory and TMA.
//
// A warp holds 16 rows. It converts them piece by piece into two buffers of its own, so it needs no
// barrier but its own, and fills one buffer while TMA reads the other.
cute.import "matmul.mlir"

// In host code: for a (rows, columns, ...) tensor that is contiguous along its rows, and
// accumulators of `columns` columns.
cute.func @make_tile_store(%d, %columns, %warps) {
  %line = cute.let(1024 / bit_width(%d))
  %width = cute.static_for %i = 0 to 3 carry(%w = %line) {
    cute.yield where(eq(rem(%columns, %w), 0), %w, %w / 2)
  }
  %layout = cute.call @staged_layout(element_type(%d), 16, %width, 2 * %warps)
  // TMA stores only whole units of 16 bytes. What is left of each row goes by ordinary stores.
  %unit = cute.let(128 / bit_width(%d))
  %whole = cute.let(size<[1]>(%d) / %unit * %unit)
  %shape = cute.static_for %mode = 2 to rank(%d) carry(%s = (size<[0]>(%d), max(%whole, %unit))) {
    cute.yield append(%s, get_shape(%d)[%mode])
  }
  %trimmed = cute.make_tensor(get_iterator(%d), (%shape:get_stride(%d)))
  %even = cute.eq(rem(known_divisor(size<[1]>(%d)), %unit), 0)
  cute.return make_struct(atom = make_tma_atom(%trimmed, %layout, (16, %width)), layout = %layout,
                          width = %width, whole = %whole, ragged = where(%even, none, %d),
                          buffers = none)
}

// In the kernel: adds the buffers.
cute.func @open_tile_store(%store) {
  %buffers = cute.alloc_smem_tensor(%store[atom][element], %store[layout])
  cute.return update_struct(%store, buffers = %buffers)
}

// For a whole warp, number `warp` of those that store: writes its 16 rows, the values of one atom,
// at `origin`.
cute.func @store_rows(%store, %values, %warp, %origin) {
  %pieces = cute.logical_divide(coalesce(%values), (%store[width] / 2):1)
  cute.static_for %piece = 0 to size<[1]>(%pieces) {
    cute.call @store_piece(%store, %pieces[_, %piece], %warp, %origin, %piece, size<[1]>(%pieces))
  }
}

// The same for one of `count` pieces, each as wide as a buffer. They come in order.
cute.func @store_piece(%store, %values, %warp, %origin, %piece, %count) {
  %type = cute.let(%store[atom][element])
  %lane = cute.lane_idx
  %buffer = cute.let(%store[buffers][_, _, 2 * %warp + rem(%piece, 2)])
  %converted = cute.convert(%values, %type)
  // After an odd number of pieces, the first buffer was also the last to be used.
  cute.if eq(%lane, 0) {
    cute.tma_store_wait(where(and(eq(%piece, 0), eq(rem(%count, 2), 1)), 0, 1), read = true)
  }
  cute.sync_warp
  cute.call @fill_buffer(%buffer, %converted)
  cute.fence_proxy_async
  cute.sync_warp
  %corner = cute.tuple_add(%origin, (0, %piece * %store[width]))
  cute.if eq(%lane, 0) {
    cute.if or(is_none(%store[ragged]), lt(%corner[1], %store[whole])) {
      cute.tma_store(%store[atom], %buffer, %corner)
    }
    cute.tma_store_commit
  }
  cute.if not(is_none(%store[ragged])) {
    cute.if lt(%store[whole], size<[1]>(%store[ragged])) {
      cute.call @store_row_ends(%store[ragged], %store[whole], %buffer, %corner, %lane)
    }
  }
}

// For a whole warp: writes its values to a buffer of 16 rows.
cute.func @fill_buffer(%buffer, %values) {
  %type = cute.element_type(%buffer)
  // Within a warp, wgmma's accumulators lie as those of mma.sync do.
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16))
  cute.if and(eq(bit_width(%type), 16), ge(size<[1]>(%buffer), 16)) {
    %copy = cute.make_tiled_copy_c(make_copy_atom(stmatrix, %type), %mma)
    cute.copy(%copy, %values, partition_dst(%copy, %buffer, lane_idx()))
  } else {
    cute.copy(%values, partition_c(%mma, %buffer, lane_idx()))
  }
}

// Copies those columns of the buffer that are in `d` from column `first` on. A lane takes a row.
cute.func private @store_row_ends(%d, %first, %buffer, %corner, %lane) {
  %end = cute.min(size<[1]>(%d) - %corner[1], size<[1]>(%buffer))
  cute.for %column = max(%first - %corner[1], 0) to %end {
    cute.if and(lt(%lane, 16), lt(%corner[0] + %lane, size<[0]>(%d))) {
      cute.store(%d, tuple_add(%corner, (%lane, %column)), %buffer[%lane, @narrow(%column)])
    }
  } {no_unroll}
}

// For each warp that stored, before it ends: shared memory must outlive TMA's reads.
cute.func @close_tile_store() {
  cute.if eq(lane_idx(), 0) {
    cute.tma_store_wait(0, read = true)
  }
}
