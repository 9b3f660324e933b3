// Stores a block's last tile of wgmma results, which nothing hides, in few instructions.
//
// fused_store.mlir takes some 150 ns for each piece, however narrow. After the last MMAs the stages
// of A are free, and a warpgroup's 64 rows of a stage hold 64 lines of 64 results. So it writes all
// of an atom's results there, and then stores whole lines. A and d have elements of 16 bits.
cute.import "fused_store.mlir"

// In host code: `d` if the atoms of `mma` span the `tile` and fit its stages, and the `store` of
// fused_store.mlir would take them in several narrow pieces; or else none.
cute.func @plan_last_store(%d, %a, %store, %mma, %tile, %stages) {
  %columns = cute.let(%tile[1])
  %fits = cute.and(eq(%mma[tile][1], %columns), ge(%tile[2], 64), le(%columns, 64 * %stages))
  %is_aligned = cute.call @has_aligned_rows(@by_lines(%d))
  cute.return where(and(%is_aligned, eq(bit_width(%d), 16), eq(bit_width(%a), 16),
                        lt(%store[width], min(64, %columns)), %fits), %d, none)
}

// Whether no edge of `d` cuts a vector, as @store_last_tile needs.
cute.func @has_whole_vectors(%d) {
  cute.return eq(rem(size<[1]>(@by_lines(%d)), 8), 0)
}

cute.func private @by_lines(%t) {
  cute.return permute(%t, where(@is_column_major(%t), (1, 0, 2), (0, 1, 2)))
}

// As @fuse_and_store, for all warps of a warpgroup and the first `rows` rows of its atoms. The
// epilogue must not read d. `stages` are those of A. It takes the named barriers from 3 on.
cute.func @store_last_tile(%d, %stages, %epilogue, %mma, %sums, %warp, %origin, %first, %rows) {
  %turned = cute.call @is_column_major(%d)
  %order = cute.where(%turned, (1, 0), (0, 1))
  %own = cute.and(%warp, 3)
  cute.barrier_sync(3 + %warp / 4, 128)
  cute.static_for %atom = 0 to size<[1]>(%sums) {
    %down = cute.let(%atom * %mma[tile][0])
    %start = cute.get_iterator(local_tile(%stages[_, _, 0], (64, 64), (%down / 64 + %warp / 4, 0)))
    %room = cute.make_struct(
        start = int_to_ptr(ptr_to_int(%start), element_type(%d), space(%stages), 16),
        stage = size(%stages[_, _, 0]), is_turned = %turned)
    cute.if or(eq(%rows, 64), lt(%own * 16, %rows)) {
      cute.call @fill_room(%room, %epilogue, %sums[_, %atom, 0], %own, %origin, %down)
    }
    cute.barrier_sync(3 + %warp / 4, 128)
    cute.call @copy_lines(%room, @by_lines(%d)[_, _, %origin[2]],
                          permute((%origin[0] + %down - %own * 16, %origin[1]), %order),
                          permute((%first[0], %first[1]), %order),
                          permute((%rows, %mma[tile][1]), %order), %own * 32 + lane_idx())
  }
}

// The 8 results at `place`, a line and a column below 64, moved by the static `offset`. A swizzled
// layout would compute its XOR anew for each offset.
cute.func private @vector_at(%room, %place, %offset) {
  %along = cute.where(%room[is_turned], %offset[0], %offset[1])
  %unit = cute.xor((%place[1] + rem(%offset[1], 64)) / 8, and(%place[0], 7))
  %own = cute.let(%room[start] + (%place[0] * 64 + %unit * 8))
  cute.return make_tensor(%own + (%along / 64 * %room[stage] + rem(%offset[0], 64) * 64), 8)
}

// A warp's results go in pieces of 16 columns. The last may have 8, and is then written twice over.
cute.func private @fill_room(%room, %epilogue, %sums, %warp, %origin, %down) {
  %type = cute.element_type(%room[start])
  %lane = cute.lane_idx
  %halves = cute.logical_divide(coalesce(%sums), 4:1)
  cute.static_for %piece = 0 to ceil_div(size<[1]>(%halves), 2) {
    %results = cute.make_fragment((4, 2), %type)
    cute.static_for %i = 0 to 2 {
      %half = cute.min(2 * %piece + %i, size<[1]>(%halves) - 1)
      %share = cute.call @share_of_piece(%origin, (%down, 8 * %half), 8)
      cute.copy(convert(@fuse(%epilogue, %halves[_, %half], %share), %type, rounding = rn),
                %results[_, %i])
    }
    cute.if %room[is_turned] {
      cute.copy(make_copy_atom("stmatrix_trans", %type), coalesce(%results),
                @vector_at(%room, (%lane / 16 * 8 + rem(%lane, 8), %warp * 16 + and(%lane, 8)),
                           (16 * %piece, 0)))
    } else {
      cute.copy(make_copy_atom("stmatrix", %type), coalesce(%results),
                @vector_at(%room, (%warp * 16 + rem(%lane, 16), %lane / 16 * 8), (0, 16 * %piece)))
    }
  }
}

// Copies the `size` of `room` to `corner`, but for what lies before `first` or past an edge.
cute.func private @copy_lines(%room, %d, %corner, %first, %size, %thread) {
  %at = cute.let((shr(%thread, 3), and(%thread, 7) * 8))
  %passes = cute.ceil_div(%size, (16, 64))
  %least = cute.let((@narrow(%first[0] - %corner[0]) - %at[0],
                     @narrow(%first[1] - %corner[1]) - %at[1]))
  %end = cute.let((@narrow(min(size<[0]>(%d) - %corner[0], %size[0])) - %at[0],
                   @narrow(min(size<[1]>(%d) - %corner[1], %size[1])) - %at[1]))
  %vectors = cute.make_fragment((8, size(%passes)), element_type(%d))
  cute.static_for %i = 0 to size(%passes) {
    %pass = cute.idx2crd(%i, %passes)
    // Past the last column, a stage may never have been written.
    %left = cute.let(%size[1] - %pass[1] * 64)
    %place = cute.where(lt(%left, 64), (%at[0], min(%at[1], %left - 8)), %at)
    cute.copy(@vector_at(%room, %place, (%pass[0] * 16, %pass[1] * 64)), %vectors[_, %i])
  }
  %start = cute.get_iterator(domain_offset(%d, tuple_add(%corner, %at)))
  cute.static_for %i = 0 to size(%passes) {
    %pass = cute.idx2crd(%i, %passes)
    %by = cute.let((%pass[0] * 16, %pass[1] * 64))
    cute.if and(ge(%by[0], %least[0]), lt(%by[0], %end[0]), ge(%by[1], %least[1]),
                lt(%by[1], %end[1])) {
      cute.copy(%vectors[_, %i],
                make_tensor(assume_aligned(%start + (%by[0] * get_stride(%d)[0] + %by[1]), 16), 8))
    }
  }
}
