// d = a * b from Ampere on, batched, for f16 or bf16, accumulating in f32. Each operand is
// contiguous along its rows or its columns, and these start on 16 bytes.
//
// A block computes one tile of d. cp.async keeps all stages but one on their way to shared memory.
// Each warp takes its operands from there by ldmatrix, one slice of 16 along K ahead of the
// mma.sync that uses them.
cute.import "lib/matmul.mlir"

cute.func @gemm(%a, %b, %d, %tile = (128, 128, 64), %stages = 3, %warps = (2, 2), %band = 8) {
  cute.call @require_same_type(%a, "a", %b, "b")
  cute.assert(eq(bit_width(%a), 16), "'a' must hold f16 or bf16, but holds {}", element_type(%a))
  cute.assert(and(ge(%stages, 2), eq(rem(%tile[2], 32), 0)),
              "needs at least 2 stages of a multiple of 32 along K, but got {} of {}",
              %stages, %tile[2])
  %ma, %mb, %md = cute.call @gemm_operands(%a, %b, %d, aligned = true)
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, element_type(%a)), %warps)
  %tiles = cute.ceil_div(get_shape(%md), (%tile[0], %tile[1], 1))
  cute.launch @gemm_kernel(%mma, %ma, %mb, %md, %tile, %stages, %tiles, %band)
      grid(size(%tiles)) block(%mma[threads])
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
  %rows_left = cute.call @narrow(min(size<[0]>(%t) - %row_tile * %rows, %rows))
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

cute.kernel @gemm_kernel(%mma, %ma, %mb, %md, %tile, %stages, %tiles, %band) {
  %at = cute.call @tile_coordinate(block_idx(), %tiles, %band)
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
  cute.call @load_slice(%copy_a, %a, %ra, 0, 0)
  cute.call @load_slice(%copy_b, %b, %rb, 0, 0)

  %read, %written = cute.for %step = 0 to %steps carry(%stage = 0, %free = %stages - 1) {
    %next = cute.where(eq(%stage, %stages - 1), 0, %stage + 1)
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

  %block = cute.local_tile(%md[_, _, %at[2]], (%tile[0], %tile[1]), (%at[0], %at[1]))
  %gd = cute.partition_c(%mma, %block, thread_idx())
  %places = cute.partition_c(%mma, make_identity_tensor(%block), thread_idx())
  %left = cute.let((%a[rows_left], %b[rows_left]))
  cute.if eq(%left, get_shape(%block)) {
    cute.copy(convert(%sums, element_type(%md)), %gd)
  } else {
    // One element at a time, which takes far less code than vectors that may be partly inside.
    %single = cute.make_copy_atom(universal, element_type(%md), bit_width(%md))
    cute.copy(%single, convert(%sums, element_type(%md)), %gd) if in_bounds(%places, %left)
  }
}
