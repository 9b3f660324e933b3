// The GEMM operator for Hopper: gemm_sm90.mlir with a choice of scheduler, a fused epilogue, FP8,
// and any layout of d. docs/operators.md describes the arguments.
//
// FP8 tensor cores keep few bits of a sum. With `promote`, each step's product is added to the
// accumulators in f32.
cute.import "lib/epilogue.mlir"
cute.import "lib/operator.mlir"
cute.import "lib/tma_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (128, 256, 64), %stages = 4, %cluster = (2, 1),
                %scheduler = @static_scheduler, %promote = false, %band = 16) {
  %design = cute.make_struct(tile = %tile, stages = %stages, cluster = %cluster,
                             scheduler = %scheduler, promote = %promote, band = %band)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace, f32)
}

cute.func private @launch(%design, %problem) {
  %tile = cute.let(%design[tile])
  %cluster = cute.let(%design[cluster])
  %a = cute.call @describable(@with_aligned_lines(%problem[a], "a"), %problem[d])
  %b = cute.call @describable(@with_aligned_lines(%problem[b], "b"), %problem[d])
  %d = cute.let(%problem[d])
  // A promoted product needs registers beside the accumulators, so it may cover half the width.
  %width = cute.where(and(%design[promote], gt(%tile[1], 192)), %tile[1] / 2, %tile[1])
  %groups = cute.min(2, ceil_div(%tile[0], 64))
  %mma = cute.make_tiled_mma(
      make_mma_atom(wgmma, element_type(%a), n = %width, b_type = element_type(%b)), (%groups, 1))
  %tiles = cute.call @count_tiles(%d, (%tile[0] * %cluster[0], %tile[1] * %cluster[1]))
  %plan = cute.make_struct(
      tile = %tile, stages = %design[stages], cluster = %cluster, promote = %design[promote],
      tiles = %tiles, order = @make_tile_order(%tiles, ceil_div(%design[band], %cluster[0])),
      splits = %problem[splits],
      steps = @narrow(max(1, ceil_div(size<[1]>(%a), %tile[2] * %problem[splits]))),
      skipped = convert(eq(size<[1]>(%problem[a]), 0), i32))
  %scheduler = cute.let(%design[scheduler])
  %schedule = cute.call %scheduler(size(%tiles), max(1, sm_count() / size(%cluster)),
                                   %problem[counter])
  %store = cute.if @has_aligned_rows(%d) {
    cute.yield @make_tile_store(%d, %width, 4 * %groups)
  } else {
    cute.yield make_struct(atom = none, width = where(eq(rem(%width, 32), 0), 32, 8), d = %d)
  }
  cute.launch @gemm_kernel(%plan, %schedule, %mma,
                           @make_tile_load(%a, %tile[0], %tile[2], %plan[stages], %cluster[1]),
                           @make_tile_load(%b, %tile[1], %tile[2], %plan[stages], %cluster[0]),
                           %store, %problem[epilogue])
      grid(%schedule[clusters] * size(%cluster)) block(128 + %mma[threads]) cluster(size(%cluster))
      min_blocks(1)
}

// A tensor map cannot be empty. For a K of 0 this gives one element near `other`, which is never
// read: the only step then starts past the end, where TMA gives zeros.
cute.func private @describable(%t, %other) {
  %empty = cute.eq(size<[1]>(%t), 0)
  %address = cute.where(%empty, ptr_to_int(get_iterator(%other)) / 16 * 16,
                        ptr_to_int(get_iterator(%t)))
  cute.return make_tensor(int_to_ptr(%address, element_type(%t), space(%t), 16),
                          ((size<[0]>(%t), max(1, size<[1]>(%t)), size<[2]>(%t)):get_stride(%t)))
}

// Whether its type proves that TMA can store it.
cute.func private @has_aligned_rows(%t) {
  %stride = cute.get_stride(%t)
  %vector = cute.let(128 / bit_width(%t))
  cute.return and(where(is_static(%stride[1]), eq(%stride[1], 1), false), ge(alignment(%t), 16),
                  eq(rem(known_divisor(%stride[0]), %vector), 0),
                  eq(rem(known_divisor(%stride[2]), %vector), 0))
}

cute.kernel @gemm_kernel(%plan, %schedule, %mma, %a, %b, %store, %epilogue) {
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout])
  %buffers = cute.if is_none(%store[atom]) {
    %layout = cute.call @staged_layout(element_type(%store[d]), 16, %store[width],
                                       %mma[threads] / 32)
    cute.yield make_struct(atom = none, width = %store[width], d = %store[d],
                           buffers = alloc_smem_tensor(element_type(%store[d]), %layout))
  } else {
    cute.yield @open_tile_store(%store)
  }
  %blocks = cute.size(%plan[cluster])
  %pipe = cute.call @make_pipeline(%plan[stages], %mma[threads] / 32, %blocks)
  %walk = cute.call @start_walk(%schedule, %blocks, followers = 1 + %mma[threads] / 32)
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%a[atom])
    cute.tma_prefetch(%b[atom])
    cute.if not(is_none(%store[atom])) {
      cute.tma_prefetch(%store[atom])
    }
  }
  cute.call @publish_barriers(%blocks)
  cute.grid_release

  cute.if lt(%warp, 4) {
    cute.if gt(%mma[threads], 128) {
      cute.setmaxnreg_decrease(40)
    }
    cute.if eq(%warp, 0) {
      cute.if elect() {
        cute.call @produce(%plan, %walk, %pipe, %a, %sa, %b, %sb)
      }
    }
  } else {
    cute.if gt(%mma[threads], 128) {
      cute.setmaxnreg_increase(232)
    }
    cute.call @consume(%plan, %walk, %pipe, %mma, %sa, %sb, %buffers, %epilogue, %warp - 4)
  }
}

// All parts of K have as many steps, since TMA reads zeros past the end.
cute.func private @produce(%plan, %start, %pipe, %a, %sa, %b, %sb) {
  %last, %unused, %end = cute.while carry(
      %walk = %start, %origin = @tile_origin(%plan, %start[tile]), %at = @first_stage()) {
    cute.yield @has_tile(%walk)
  } do {
    %batch = cute.call @narrow(%origin[2])
    %source = cute.let((%origin[0], %origin[1], %batch / %plan[splits]))
    %first_step = cute.let(rem(%batch, %plan[splits]) * %plan[steps] + %plan[skipped])
    cute.grid_wait
    %after = cute.call @load_steps(%plan, %pipe, %at, %a, %sa, %b, %sb, %source, %first_step)
    %next = cute.call @lead_to_next_tile(%walk)
    cute.yield %next, @tile_origin(%plan, %next[tile]), %after
  }
  cute.call @drain(%pipe, %end)
}

cute.func private @consume(%plan, %start, %pipe, %mma, %sa, %sb, %store, %epilogue, %warp) {
  %ta = cute.partition_a(%mma, %sa, %warp * 32)
  %tb = cute.partition_b(%mma, %sb, %warp * 32)
  %sums = cute.make_fragment_c(%mma, (%plan[tile][0], %plan[tile][1]))
  // No sum starts from these zeros, but ptxas 12 serialises MMAs on undefined registers.
  cute.fill(%sums, 0)
  cute.grid_wait
  %last, %end = cute.while carry(%walk = %start, %at = @first_stage()) {
    cute.yield @has_tile(%walk)
  } do {
    // This lets an epilogue that reads matrices reuse the registers of sums that it has stored.
    cute.if not(and(is_none(%epilogue[c]), is_none(%epilogue[aux]))) {
      cute.fill(%sums, 0)
    }
    %multiply = cute.where(%plan[promote], @promote_steps, @multiply_steps)
    %after, %held = cute.call %multiply(%plan, %pipe, %at, %mma, %ta, %tb, %sums)
    // The last MMAs hide the time of these loads.
    %origin = cute.tuple_add(@tile_origin(%plan, %walk[tile]), (%warp * 16,))
    %fused = cute.update_struct(
        %epilogue, bias = @preload(%epilogue[bias], %plan, %mma, %origin),
        scale_a = @preload(%epilogue[scale_a], %plan, %mma, %origin),
        scale_b = @preload(%epilogue[scale_b], %plan, %mma, %origin))
    cute.if not(%plan[promote]) {
      cute.wgmma_wait(0, %sums)
      cute.call @release(%pipe, %held)
    }
    cute.static_for %m = 0 to size<[1]>(%sums) {
      cute.static_for %n = 0 to size<[2]>(%sums) {
        cute.call @finish_rows(%fused, %sums[_, %m, %n], %store, %warp, %origin,
                               (%m * %mma[tile][0], %n * %mma[tile][1]))
      }
    }
    cute.yield @follow_to_next_tile(%walk), %after
  }
  cute.if not(is_none(%store[atom])) {
    cute.call @close_tile_store()
  }
}

// As @multiply_steps, but it leaves nothing in flight. While one warpgroup adds, the other has the
// tensor cores.
cute.func private @promote_steps(%plan, %pipe, %start, %mma, %ta, %tb, %sums) {
  %product = cute.make_fragment_c(%mma, (%mma[tile][0], %mma[tile][1]))
  cute.fill(%product, 0)
  cute.fill(%sums, 0)
  // If ptxas knew this, it would give each product registers of its own, and spill.
  %never = cute.lt(%plan[tiles][0], 0)
  %next = cute.for %step = 0 to %plan[steps] carry(%at = %start) {
    cute.call @wait(%pipe, %at)
    %atoms = cute.let((size<[1]>(%sums), size<[2]>(%sums)))
    cute.static_for %atom = 0 to size(%atoms) {
      %which = cute.idx2crd(%atom, %atoms)
      cute.wgmma_fence(%product, %sums)
      cute.gemm(%mma, @one_atom(%ta[_, %which[0], _, %at[stage]]),
                @one_atom(%tb[_, %which[1], _, %at[stage]]), %product, accumulate = %never)
      cute.wgmma_commit
      cute.wgmma_wait(0, %product)
      cute.if eq(%atom, size(%atoms) - 1) {
        cute.call @release(%pipe, %at)
      }
      %mine = cute.let(%sums[_, %which[0], %which[1]])
      cute.copy(%mine + %product[_, 0, 0], %mine)
    }
    cute.yield @advance(%pipe, %at)
  }
  cute.return %next, none
}

cute.func private @one_atom(%part) {
  cute.return permute(append(%part, "1:0"), (0, 2, 1))
}

// For a warp: fuses and stores the 16 rows that lie `offset` from its origin, a piece at a time.
cute.func private @finish_rows(%epilogue, %values, %store, %warp, %origin, %offset) {
  %width = cute.let(%store[width])
  %pieces = cute.logical_divide(coalesce(%values), (%width / 2):1)
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16))
  cute.static_for %piece = 0 to size<[1]>(%pieces) {
    %within = cute.tuple_add(%offset, (0, %piece * %width))
    %share = cute.make_struct(partition = @by_mma, how = %mma, thread = lane_idx(),
                              within = %within, tile = (16, %width),
                              origin = tuple_add(%origin, %within))
    %results = cute.call @fuse(%epilogue, %pieces[_, %piece], %share)
    cute.if is_none(%store[atom]) {
      cute.call @store_unaligned(%store[d], %store[buffers][_, _, %warp], %results, %share[origin])
    } else {
      cute.call @store_piece(%store, %results, %warp, tuple_add(%origin, %offset), %piece,
                             size<[1]>(%pieces))
    }
  }
}

// Passes through a buffer, so that neighbouring lanes write neighbouring elements.
cute.func private @store_unaligned(%d, %buffer, %values, %corner) {
  cute.sync_warp
  cute.call @fill_buffer(%buffer, convert(%values, element_type(%d)))
  cute.sync_warp
  %lane = cute.lane_idx
  cute.if lt(%lane, min(size<[1]>(%buffer), size<[1]>(%d) - %corner[1])) {
    cute.for %row = 0 to @narrow(min(16, max(0, size<[0]>(%d) - %corner[0]))) {
      cute.store(%d, tuple_add(%corner, (%row, %lane)), %buffer[%row, %lane])
    }
  }
}

// ---- Scalars and vectors of the epilogue
//
// A warp loads what it needs of a vector once, spread over its lanes, and shuffles it into place.

cute.func private @preload(%t, %plan, %mma, %origin) {
  %result = cute.if is_none(%t) {
    cute.yield none
  } else if and(@varies(%t, 0), @varies(%t, 1)) {
    cute.yield %t
  } else if @varies(%t, 1) {
    cute.yield make_struct(read = @read_columns, values = @spread(%t[0, _, %origin[2]], %origin[1],
                                                                  32, %plan[tile][1]))
  } else if @varies(%t, 0) {
    cute.yield make_struct(read = @read_rows, step = %mma[tile][0],
                           values = @spread(%t[_, 0, %origin[2]], %origin[0], %mma[tile][0],
                                            %plan[tile][0]))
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
