// The way of MXFP8's, MXFP4's and NVFP4's scales to tensor memory. Without scales, each function
// here takes none and does nothing.
//
// tcgen05 reads them in chunks of 512 bytes: four blocks along K for each of 128 rows, in the order
// ((32,4),4):((16,4),1). A first kernel packs them so. TMA loads the chunks with their stage, and
// the thread that multiplies copies them on, to columns that belong to that stage.
cute.import "integers.mlir"

// In host code: packs scales of (rows, blocks, L) into `room`, which is (row chunks, words, L) of
// i32, with 128 words for each four blocks. The result is for @plan_tcgen05.
cute.func @pack_scales(%a, %room_a, %b, %room_b, %block) {
  cute.call @pack_one(%a, %room_a)
  cute.call @pack_one(%b, %room_b)
  cute.return make_struct(a = %room_a, b = %room_b, type = element_type(%a), block = %block)
}

cute.func private @pack_one(%scales, %room) {
  %chunks = cute.let((size<[1]>(%room) / 128, size<[0]>(%room), size<[2]>(%room)))
  cute.launch @pack_scales_kernel(recast(%scales, ui8), %room, %chunks)
      grid(size(%chunks)) block(128)
}

// What lies past an edge becomes 0, which is a number in either type of scale.
cute.kernel @pack_scales_kernel(%scales, %room, %chunks) {
  %at = cute.idx2crd(block_idx(), %chunks)
  %word = cute.thread_idx
  %row = cute.let(%at[1] * 128 + rem(%word, 4) * 32 + %word / 4)
  %bytes = cute.make_fragment(4, ui8)
  cute.fill(%bytes, 0)
  cute.grid_release
  cute.grid_wait
  cute.static_for %i = 0 to 4 {
    %place = cute.let((%row, %at[0] * 4 + %i, %at[2]))
    cute.if in_bounds(%place, %scales) {
      cute.store(%bytes, %i, %scales[%place])
    }
  }
  cute.store(%room, (%at[1], %at[0] * 128 + %word, %at[2]), recast(%bytes, i32)[0])
}

// A field of what @pack_scales returns.
cute.func @scale_field(%scales, %name) {
  %value = cute.if is_none(%scales) {
    cute.yield none
  } else {
    cute.yield at(%scales, %name)
  }
  cute.return %value
}

// In host code: the atoms that load a step's chunks.
cute.func @make_scale_loads(%scales, %tile, %stages) {
  %loads = cute.if is_none(%scales) {
    cute.yield none
  } else {
    cute.assert(and(eq(%tile[1], 128), eq(rem(%tile[2], 4 * %scales[block]), 0)),
                "with scales, a tile has 128 columns and a multiple of {} along K, but got {}",
                4 * %scales[block], %tile)
    %words = cute.let(%tile[2] / %scales[block] * 32)
    %layout = cute.let((1, %words, %stages):(0, 1, %words))
    cute.yield make_struct(a = make_tma_atom(%scales[a], %layout, (1, %words)),
                           b = make_tma_atom(%scales[b], %layout, (1, %words)), layout = %layout)
  }
  cute.return %loads
}

// What a stage of one block holds of both operands' scales.
cute.func @scale_bytes(%plan) {
  %bytes = cute.if is_none(%plan[scales]) {
    cute.yield 0
  } else {
    cute.yield 2 * %plan[scales][a][bytes]
  }
  cute.return %bytes
}

// The tensor memory that all stages take. A chunk fills four columns.
cute.func @scale_columns(%plan) {
  cute.return @scale_bytes(%plan) / 128 * %plan[stages]
}

// In the kernel: the stages, in shared memory and in the columns from `start` on.
cute.func @open_scales(%plan, %start) {
  %scales = cute.if is_none(%plan[scales]) {
    cute.yield none
  } else {
    %mma = cute.let(%plan[mma])
    %tile = cute.let(%plan[tile])
    %a = cute.make_tmem_layout(%mma, scale_a, (%mma[tile][0], %tile[2], %plan[stages]))
    %b = cute.make_tmem_layout(%mma, scale_b, (%mma[tile][1], %tile[2], %plan[stages]))
    cute.yield make_struct(
        a = @open_one(%plan, %plan[scales][a], %start, %a),
        b = @open_one(%plan, %plan[scales][b], %start + @scale_columns(%plan) / 2, %b))
  }
  cute.return %scales
}

cute.func private @open_one(%plan, %atom, %start, %layout) {
  cute.return make_struct(atom = %atom,
                          words = alloc_smem_tensor(i32, %plan[scales][layout], align = 128),
                          cells = make_tensor(recast(%start, %plan[mma][scale_type]), %layout))
}

// For the thread that loads: those of step `step` of the tile at `origin`.
cute.func @load_scales(%scales, %stage, %origin, %step, %full, %pair) {
  cute.if not(is_none(%scales)) {
    cute.static_for %mode = 0 to 2 {
      %one = cute.where(eq(%mode, 0), %scales[a], %scales[b])
      cute.tma_load(%one[atom], (%origin[%mode] / 128, %step * size<[1]>(%one[words]), %origin[2]),
                    %one[words][_, _, %stage], %full, pair = %pair)
    }
  }
}

// For the thread that multiplies: copies a full stage on, and returns both scales for cute.gemm.
cute.func @fill_scales(%scales, %stage, %blocks) {
  %a, %b = cute.if is_none(%scales) {
    cute.yield none, none
  } else {
    cute.yield @fill_one(%scales[a], %stage, %blocks), @fill_one(%scales[b], %stage, %blocks)
  }
  cute.return %a, %b
}

// As words, a chunk is 32 lanes of four columns.
cute.func private @fill_one(%one, %stage, %blocks) {
  %scales = cute.let(%one[cells][_, _, _, %stage])
  %chunks = cute.let(size<[1]>(%one[words]) / 128)
  %from = cute.make_tensor(get_iterator(%one[words][_, _, %stage]),
                           ((32, (4, %chunks)):(4, (1, 128))))
  %to = cute.make_tensor(recast(get_iterator(%scales), i32), ((128, 4 * %chunks):(65536, 1)))
  %fill = cute.make_tmem_copy(
      make_tmem_atom(tmem_fill, "32x128b.warpx4", i32, blocks = %blocks), %to)
  cute.copy(%fill, partition_src(%fill, %from, 0), partition_dst(%fill, %to, 0))
  cute.return %scales
}
