// Applies an epilogue (see fusion.mlir) to wgmma accumulators, and stores them in any (M,N,L) tensor.
//
// A warp takes a piece of 16 rows at a time through shared memory. From there TMA stores it if the
// tensor has aligned rows. Otherwise the warp does, so that neighbouring lanes write neighbours.
cute.import "epilogue.mlir"
cute.import "fusion.mlir"

// In host code: for atoms of `columns` columns. The result's `width` is that of a piece.
cute.func @make_fused_store(%d, %columns, %warps) {
  %store = cute.if @has_aligned_rows(%d) {
    cute.yield @make_tile_store(%d, %columns, %warps)
  } else {
    %width = cute.where(eq(rem(%columns, 32), 0), 32, where(eq(rem(%columns, 16), 0), 16, 8))
    cute.yield make_struct(atom = none, width = %width, d = %d, buffers = none,
                           layout = @staged_layout(element_type(%d), 16, %width, %warps,
                                                   @is_column_major(%d)))
  }
  cute.return %store
}

// In the kernel: adds the buffers.
cute.func @open_fused_store(%store) {
  %open = cute.if is_none(%store[atom]) {
    cute.yield update_struct(
        %store, buffers = alloc_smem_tensor(element_type(%store[d]), %store[layout]))
  } else {
    cute.yield @open_tile_store(%store)
  }
  cute.return %open
}

// For each warp that stored, before it ends.
cute.func @close_fused_store(%store) {
  cute.if not(is_none(%store[atom])) {
    cute.call @close_tile_store()
  }
}

// For a whole warp, number `warp` of those that store, whose sums start at `origin`. It leaves out
// the pieces that lie above or to the left of `first`.
cute.func @fuse_and_store(%store, %epilogue, %mma, %sums, %warp, %origin, %first) {
  %skipped = cute.let((@narrow(%first[0] - %origin[0]), @narrow(%first[1] - %origin[1])))
  cute.static_for %m = 0 to size<[1]>(%sums) {
    cute.static_for %n = 0 to size<[2]>(%sums) {
      cute.call @store_atom(%store, %epilogue, %sums[_, %m, %n], %warp, %origin, %skipped,
                            (%m * %mma[tile][0], %n * %mma[tile][1]))
    }
  }
}

cute.func private @store_atom(%store, %epilogue, %values, %warp, %origin, %skipped, %offset) {
  %width = cute.let(%store[width])
  %pieces = cute.logical_divide(coalesce(%values), (%width / 2):1)
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16))
  cute.static_for %piece = 0 to size<[1]>(%pieces) {
    %within = cute.tuple_add(%offset, (0, %piece * %width))
    %share = cute.make_struct(partition = @by_mma, how = %mma, thread = lane_idx(),
                              within = %within, tile = (16, %width),
                              origin = tuple_add(%origin, %within))
    cute.if and(ge(%within[0], %skipped[0]), ge(%within[1], %skipped[1])) {
      %results = cute.call @fuse(%epilogue, %pieces[_, %piece], %share)
      cute.if is_none(%store[atom]) {
        cute.call @store_plainly(%store, %results, %warp, %share[origin])
      } else {
        cute.call @store_piece(%store, %results, %warp, tuple_add(%origin, %offset), %piece,
                               size<[1]>(%pieces))
      }
    } else if not(is_none(%store[atom])) {
      cute.call @skip_piece()
    }
  }
}

// Whether its type proves that TMA can store it.
cute.func private @has_aligned_rows(%t) {
  %stride = cute.get_stride(%t)
  %vector = cute.let(128 / bit_width(%t))
  cute.return and(where(is_static(%stride[1]), eq(%stride[1], 1), false), ge(alignment(%t), 16),
                  eq(rem(known_divisor(%stride[0]), %vector), 0),
                  eq(rem(known_divisor(%stride[2]), %vector), 0))
}

// ---- Without TMA

cute.func private @store_plainly(%store, %values, %warp, %corner) {
  %buffer = cute.let(%store[buffers][_, _, %warp])
  %column_major = cute.call @is_column_major(%store[d])
  cute.sync_warp
  cute.call @fill_buffer(%buffer, convert(%values, element_type(%buffer)), %column_major)
  cute.sync_warp
  %write = cute.where(%column_major, @write_columns, @write_rows)
  cute.call %write(%store[d], %buffer, %corner)
}

cute.func private @write_rows(%d, %buffer, %corner) {
  %lane = cute.lane_idx
  cute.if lt(%lane, min(size<[1]>(%buffer), size<[1]>(%d) - %corner[1])) {
    cute.for %row = 0 to @narrow(min(16, max(0, size<[0]>(%d) - %corner[0]))) {
      cute.store(%d, tuple_add(%corner, (%row, %lane)), %buffer[%row, %lane])
    }
  }
}

cute.func private @write_columns(%d, %buffer, %corner) {
  %length = cute.min(128 / bit_width(%d), size(%buffer) / 32)
  %copy = cute.make_tiled_copy((16 / %length, 2 * %length), (%length, 1))
  %mine = cute.partition(%copy, %buffer, lane_idx())
  %values = cute.make_fragment(get_shape(%mine), element_type(%d))
  cute.copy(%mine, %values)
  %share = cute.call @make_share(@by_copy, %copy, lane_idx(), (16, size<[1]>(%buffer)), %corner)
  cute.call @write_share(%share, %values, %d, (%length, 1))
}

// ---- Scalars and vectors of the epilogue
//
// A warp loads what it needs of a vector once, spread over its lanes, and shuffles it into place.

// The epilogue for a warp whose first row and column of a tile are at `origin`.
cute.func @preload_epilogue(%epilogue, %tile, %mma, %origin) {
  cute.return update_struct(%epilogue, bias = @preload(%epilogue[bias], %tile, %mma, %origin),
                            scale_a = @preload(%epilogue[scale_a], %tile, %mma, %origin),
                            scale_b = @preload(%epilogue[scale_b], %tile, %mma, %origin))
}

cute.func private @preload(%t, %tile, %mma, %origin) {
  %result = cute.if is_none(%t) {
    cute.yield none
  } else if and(@varies(%t, 0), @varies(%t, 1)) {
    cute.yield %t
  } else if @varies(%t, 1) {
    cute.yield make_struct(read = @read_columns, values = @spread(%t[0, _, %origin[2]], %origin[1],
                                                                  32, %tile[1]))
  } else if @varies(%t, 0) {
    cute.yield make_struct(read = @read_rows, step = %mma[tile][0],
                           values = @spread(%t[_, 0, %origin[2]], %origin[0], %mma[tile][0],
                                            %tile[0]))
  } else {
    cute.yield make_struct(read = @read_scalar, value = %t[0, 0, %origin[2]])
  }
  cute.return %result
}

// Value i is element `first + i * step + lane`, or the last one.
cute.func private @spread(%vector, %first, %step, %length) {
  %values = cute.make_fragment(ceil_div(%length, %step), f32)
  cute.static_for %i = 0 to size(%values) {
    %index = cute.min(%first + %i * %step + lane_idx(), size(%vector) - 1)
    cute.store(%values, %i, convert(%vector[%index], f32))
  }
  cute.return %values
}

cute.func private @read_scalar(%loaded, %share) {
  cute.return %loaded[value]
}

// A lane has two neighbouring columns of every eight, in two rows that lie eight apart.
cute.func private @read_columns(%loaded, %share) {
  %values = cute.make_fragment((2, %share[tile][1] / 8), f32)
  cute.static_for %i = 0 to size(%values) {
    %column = cute.let(%share[within][1] + %i / 2 * 8 + rem(%i, 2))
    cute.store(%values, %i, shuffle(%loaded[values][%column / 32],
                                    rem(%column, 32) + rem(lane_idx(), 4) * 2))
  }
  cute.return broadcast(%values, (2, 2, %share[tile][1] / 8), (_, 0, _))
}

cute.func private @read_rows(%loaded, %share) {
  %values = cute.make_fragment(2, f32)
  cute.static_for %i = 0 to 2 {
    cute.store(%values, %i, shuffle(%loaded[values][%share[within][0] / %loaded[step]],
                                    lane_idx() / 4 + %i * 8))
  }
  cute.return broadcast(%values, (2, 2, %share[tile][1] / 8), (0, _, 0))
}
