// A GEMM's loop along K from Ampere on: cp.async, ldmatrix and mma.sync.
cute.import "matmul.mlir"

// For a whole block: the accumulators of the tile `at` (row, column, batch) of the product of (M,K,L)
// and (N,K,L). A block that calls it again syncs its threads first.
cute.func @multiply_tile(%mma, %ma, %mb, %tile, %stages, %at) {
  %a = cute.call @open_operand(%ma, %tile[0], %at[0], %at[2], %tile[2], %stages, %mma[threads])
  %b = cute.call @open_operand(%mb, %tile[1], %at[1], %at[2], %tile[2], %stages, %mma[threads])
  %steps = cute.call @narrow(ceil_div(size<[1]>(%ma), %tile[2]))
  cute.for %step = 0 to %stages - 1 {
    cute.if lt(%step, %steps) {
      cute.call @fetch(%a, %step, %step)
      cute.call @fetch(%b, %step, %step)
    }
    cute.cp_async_commit
  }

  %copy_a = cute.make_tiled_copy_a(%a[ldmatrix], %mma)
  %copy_b = cute.make_tiled_copy_b(%b[ldmatrix], %mma)
  %ra = cute.make_fragment_a(%mma, (%tile[0], %tile[2]))
  %rb = cute.make_fragment_b(%mma, (%tile[1], %tile[2]))
  %sums = cute.make_fragment_c(%mma, (%tile[0], %tile[1]))
  %slices = cute.size<[2]>(%ra)
  cute.fill(%sums, 0)
  cute.cp_async_wait(%stages - 2)
  cute.sync_threads
  cute.if gt(%steps, 0) {
    cute.call @load_slice(%copy_a, %a, %ra, 0, 0)
    cute.call @load_slice(%copy_b, %b, %rb, 0, 0)
  }

  %read, %written = cute.for %step = 0 to %steps carry(%stage = 0, %free = %stages - 1) {
    // The last step looks ahead into its own stage, since the next may never have been filled.
    %next = cute.where(eq(%step + 1, %steps), %stage, where(eq(%stage, %stages - 1), 0, %stage + 1))
    cute.static_for %slice = 0 to %slices {
      // The last slice loads the first of the next stage, and frees this one.
      %last = cute.eq(%slice, %slices - 1)
      cute.if %last {
        cute.cp_async_wait(%stages - 2)
        cute.sync_threads
      }
      %ahead = cute.rem(%slice + 1, %slices)
      cute.call @load_slice(%copy_a, %a, %ra, %ahead, where(%last, %next, %stage))
      cute.call @load_slice(%copy_b, %b, %rb, %ahead, where(%last, %next, %stage))
      cute.gemm(%mma, %ra[_, _, %slice], %rb[_, _, %slice], %sums)
      cute.if eq(%slice, 0) {
        cute.if lt(%step + %stages - 1, %steps) {
          cute.call @fetch(%a, %step + %stages - 1, %free)
          cute.call @fetch(%b, %step + %stages - 1, %free)
        }
        cute.cp_async_commit
      }
    }
    cute.yield %next, %stage
  }
  cute.return %sums
}

// An operand's way from global memory to registers, for the tiles along K of this block's rows.
cute.func private @open_operand(%t, %rows, %row_tile, %batch, %columns, %stages, %threads) {
  %column_major = cute.call @is_column_major(%t)
  %shared = cute.alloc_smem_tensor(
      element_type(%t), @staged_layout(element_type(%t), %rows, %columns, %stages, %column_major))
  // Neighbouring threads take neighbouring vectors of 16 bytes.
  %atom = cute.make_copy_atom(cp_async_zfill, element_type(%t))
  %copy = cute.if %column_major {
    %across = cute.min(%rows / 8, 8)
    cute.yield make_tiled_copy((%across, %threads / %across), (8, 1), %atom)
  } else {
    %across = cute.min(%columns / 8, 8)
    cute.yield make_tiled_copy(((%threads / %across, %across):(%across, 1)), (1, 8), %atom)
  }
  cute.assert(and(eq(rem(%rows, %copy[tile][0]), 0), eq(rem(%columns, %copy[tile][1]), 0)),
              "{} threads cannot share a tile of {}", %threads, (%rows, %columns))
  %tiles = cute.local_tile(%t[_, _, %batch], (%rows, %columns), (%row_tile, _))
  %whole_steps = cute.call @narrow(size<[1]>(%t) / %columns)
  %rows_left = cute.call @inside(size<[0]>(%t), %row_tile, %rows)
  cute.return make_struct(
      copy = %copy, shared = %shared, rows_left = %rows_left, columns = size<[1]>(%t),
      step = %columns, whole_steps = where(eq(%rows_left, %rows), %whole_steps, 0),
      from = partition(%copy, %tiles, thread_idx()), to = partition(%copy, %shared, thread_idx()),
      places = partition(%copy, make_identity_tensor((%rows, %columns)), thread_idx()),
      ldmatrix = make_copy_atom(where(%column_major, ldmatrix_trans, ldmatrix), element_type(%t)))
}

// Starts the copy of tile `step`. Only a tile on an edge pays for a predicate.
cute.func private @fetch(%x, %step, %stage) {
  %from = cute.let(%x[from][_, _, _, %step])
  %to = cute.let(%x[to][_, _, _, %stage])
  cute.if lt(%step, %x[whole_steps]) {
    cute.copy(%x[copy], %from, %to)
  } else {
    // A run-time loop, so that this rare path claims no registers for its addresses.
    %left = cute.let((%x[rows_left], @narrow(min(%x[columns] - convert(%step, i64) * %x[step], %x[step]))))
    cute.for %vector = 0 to size(%to) / 8 {
      %inside = cute.in_bounds(@vectors(%x[places])[_, %vector], %left)
      cute.copy(%x[copy], @vectors(%from)[_, %vector], @vectors(%to)[_, %vector]) if %inside
    } {no_unroll}
  }
}

cute.func private @vectors(%part) {
  cute.return group_modes<1, 3>(%part)
}

cute.func private @load_slice(%copy, %x, %fragment, %slice, %stage) {
  %shared = cute.partition_src(%copy, %x[shared], thread_idx())
  cute.copy(%copy, %shared[_, _, %slice, %stage], retile(%copy, %fragment)[_, _, %slice])
}
