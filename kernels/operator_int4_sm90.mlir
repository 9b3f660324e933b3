// The GEMM operator for weights of 4 bits, on Hopper. docs/operators.md describes the arguments, and
// how `b` is packed.
//
// It computes the transpose: the weights are wgmma's A, which comes from registers, and the rows of
// `a` are its N. Each warpgroup has one panel of 64 columns of the weights, which are packed so that
// a thread's word holds just its part of one MMA. `blocks` share a multiprocessor.
//
// With up to 16 rows, widening the weights takes as long as loading them. Such a tile therefore
// leaves the scales out of the weights, and applies them to each group's product.
cute.import "lib/fused_store.mlir"
cute.import "lib/int4.mlir"
cute.import "lib/operator.mlir"
cute.import "lib/row_scales.mlir"
cute.import "lib/tma_mainloop.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (16, 128, 128), %stages = 8, %blocks = 2, %group = 128, %pieces = 2) {
  cute.assert(eq(%tile[2], 128), "a step has 128 along K, not {}", %tile[2])
  cute.call @require_apart(%d, "d", %b, "b")
  %design = cute.make_struct(tile = permute(%tile, (1, 0, 2)), stages = %stages, blocks = %blocks,
                             group = %group, pieces = %pieces, weights = permute(%b, (2, 1, 0)))
  // This stands for the unpacked weights, of which only the shape counts.
  %shape = cute.let((size<[0]>(%d), size<[2]>(%a), size<[2]>(%d)))
  cute.call @run_operator(@launch, %design, %a, make_tensor(get_iterator(%b), (%shape:(0, 0, 0))), %d,
                          %epilogue, %activation, %workspace, f32)
}

cute.func private @launch(%design, %given) {
  %problem = cute.call @transposed(%given)
  %tile = cute.let(%design[tile])
  %x = cute.call @with_aligned_lines(%given[a], "a")
  %panels = cute.let(%tile[0] / 64)
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma_rs, element_type(%x), n = %tile[1]), (%panels, 1))
  // A step of a panel has 16 lines of codes, and one of scales for each group.
  %box = cute.let((64, 16 + 128 / %design[group], %panels))
  %room = cute.let(target_smem() / %design[blocks] - 4096 * %panels - 1536)
  %stages = cute.min(%design[stages], %room / (size(%box) * 4 + %tile[1] * 256))
  %tiles = cute.call @count_tiles(%problem[d], %tile)
  %plan = cute.make_struct(
      tile = %tile, stages = %stages, cluster = (1, 1), box = %box,
      group = %design[group], order = @make_tile_order(%tiles, 16, across = true),
      is_flat = le(%tile[1], 16), trades = gt(%tile[1], 64), pieces = %design[pieces],
      splits = %problem[splits],
      steps = @narrow(max(1, ceil_div(size<[1]>(%x), 128 * %problem[splits]))))
  %schedule = cute.call @static_scheduler(size(%tiles), sm_count() * %design[blocks])
  cute.launch @gemm_kernel(%plan, %schedule, %mma, make_tma_atom(%design[weights], %box),
                           @make_tile_load(%x, %tile[1], 64, 2 * %stages, 1),
                           @make_fused_store(%problem[d], min(%tile[1], 16), 4 * %panels),
                           %problem[epilogue])
      grid(%schedule[clusters]) block(%mma[threads] + where(%plan[trades], 128, 32))
      min_blocks(%design[blocks])
}

cute.kernel @gemm_kernel(%plan, %schedule, %mma, %w, %x, %store, %epilogue) {
  %sx = cute.alloc_smem_tensor(%x[atom][element], %x[layout])
  %sw = cute.alloc_smem_tensor(i32, make_layout(append(%plan[box], %plan[stages])), align = 128)
  %buffers = cute.call @open_fused_store(%store)
  %warps = cute.let(%mma[threads] / 32)
  %pipe = cute.call @make_pipeline(%plan[stages], %warps)
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%w)
    cute.tma_prefetch(%x[atom])
  }
  cute.call @publish_barriers()
  cute.if not(%plan[is_flat]) {
    cute.grid_release
  } else if eq(thread_idx(), 0) {
    cute.call @prefetch(%plan, %w, %sw[_, _, _, 0])
  }
  cute.grid_wait
  %shared = cute.make_struct(plan = %plan, schedule = %schedule, pipe = %pipe, mma = %mma, w = %w,
                             sw = %sw, x = %x[atom], sx = %sx, store = %buffers, epilogue = %epilogue)
  // Unless it must trade registers with the consumers, the producer is one warp.
  cute.if %plan[trades] {
    cute.call @run_roles(@produce, @consume, %shared, %warp, %warps / 4)
  } else if lt(%warp, %warps) {
    cute.call @consume(%shared, %warp)
  } else {
    cute.call @produce(%shared, 0)
  }
}

// A block that starts while others of the kernel before it still run keeps memory busy.
cute.func private @prefetch(%plan, %w, %stage) {
  %origin = cute.call @tile_origin(%plan, block_idx())
  %first = cute.call @first_step(%plan, %origin)
  cute.for %step = %first to %first + min(8, %plan[steps]) {
    cute.tma_prefetch_tile(%w, (0, %step * %plan[box][1], %origin[0] / 64), %stage)
  }
}

cute.func private @first_step(%plan, %origin) {
  cute.return rem(@narrow(%origin[2]), %plan[splits]) * %plan[steps]
}

cute.func private @produce(%shared, %warp) {
  %schedule = cute.let(%shared[schedule])
  cute.if eq(%warp, 0) {
    cute.if elect() {
      %end = cute.for %index = block_idx() to %schedule[tiles] step %schedule[clusters]
          carry(%at = @first_stage()) {
        cute.yield @load_tile(%shared, %at, @tile_origin(%shared[plan], %index))
      }
    }
  }
}

cute.func private @load_tile(%shared, %start, %origin) {
  %plan = cute.let(%shared[plan])
  %batch = cute.call @narrow(%origin[2])
  %first = cute.call @first_step(%plan, %origin)
  %next = cute.for %step = %first to %first + %plan[steps] carry(%at = %start) {
    %full = cute.call @acquire(%shared[pipe], %at, %shared[w][bytes] + 2 * %shared[x][bytes])
    cute.tma_load(%shared[w], (0, %step * %plan[box][1], %origin[0] / 64),
                  %shared[sw][_, _, _, %at[stage]], %full,
                  cache = where(%plan[is_flat], "evict_first", none))
    cute.static_for %half = 0 to 2 {
      cute.tma_load(%shared[x], (%origin[1], %step * 128 + %half * 64, %batch / %plan[splits]),
                    %shared[sx][_, _, 2 * %at[stage] + %half], %full)
    }
    cute.yield @advance(%shared[pipe], %at)
  }
  cute.return %next
}

cute.func private @consume(%shared, %warp) {
  %plan = cute.let(%shared[plan])
  %schedule = cute.let(%shared[schedule])
  %sums = cute.make_fragment_c(%shared[mma], (%plan[tile][0], %plan[tile][1]))
  %end = cute.for %index = block_idx() to %schedule[tiles] step %schedule[clusters]
      carry(%at = @first_stage()) {
    %multiply = cute.where(%plan[is_flat], @multiply_flat_tile, @multiply_tile)
    %next = cute.call %multiply(%shared, %warp, %at, %sums)
    %origin = cute.tuple_add(@tile_origin(%plan, %index), (%warp * 16,))
    %fused = cute.call @preload_epilogue(%shared[epilogue], %plan[tile], %shared[mma], %origin)
    cute.call @fuse_and_store(%shared[store], %fused, %shared[mma], %sums, %warp, %origin, %origin)
    cute.yield %next
  }
  cute.call @close_fused_store(%shared[store])
}

// A step goes to the tensor cores in pieces. While they have one, the threads widen the next.
cute.func private @multiply_tile(%shared, %warp, %start, %sums) {
  %plan = cute.let(%shared[plan])
  %pipe = cute.let(%shared[pipe])
  %mma = cute.let(%shared[mma])
  %tx = cute.partition_b(%mma, %shared[sx], 0)
  %weights = cute.make_fragment_a(%mma, (%plan[tile][0], 128))
  %slices = cute.let(8 / %plan[pieces])
  cute.fill(%sums, 0)
  %next, %last = cute.for %step = 0 to max(1, %plan[steps]) carry(%at = %start, %before = %start) {
    cute.call @wait(%pipe, %at)
    %codes, %scales = cute.call @read_int4(%shared[sw][_, _, %warp / 4, %at[stage]], rem(thread_idx(), 128))
    // One lane releases the stage, which all have read.
    cute.sync_warp
    cute.static_for %first = 0 to 8 step %slices {
      cute.static_for %i = %first to %first + %slices {
        cute.call @widen_int4(%weights[_, 0, %i], %codes, %scales, %i)
      }
      cute.wgmma_fence(%sums, local_tile(%weights[_, 0, _], (8, %slices), (0, %first / %slices)))
      cute.static_for %i = %first to %first + %slices {
        cute.gemm(%mma, %weights[_, _, %i], %tx[_, _, rem(%i, 4), 2 * %at[stage] + %i / 4], %sums)
      }
      cute.wgmma_commit
      cute.wgmma_wait(%plan[pieces] - 1)
      cute.if and(eq(%first, max(0, 8 - 2 * %slices)), gt(%step, 0)) {
        cute.call @release(%pipe, %before)
      }
    }
    cute.yield @advance(%pipe, %at), %at
  } {no_unroll}
  cute.call @finish_steps(%pipe, %last, %sums)
  cute.return %next
}

// The same, with each group's scales applied to its product. Other warpgroups hide the wait for that.
cute.func private @multiply_flat_tile(%shared, %warp, %start, %sums) {
  %plan = cute.let(%shared[plan])
  %pipe = cute.let(%shared[pipe])
  %mma = cute.let(%shared[mma])
  %tx = cute.partition_b(%mma, %shared[sx], 0)
  %weights = cute.make_fragment_a(%mma, (%plan[tile][0], 128))
  %product = cute.make_fragment_like(%sums)
  %in_group = cute.let(%plan[group] / 16)
  %slices = cute.min(8 / %plan[pieces], %in_group)
  cute.fill(%sums, 0)
  cute.fill(%product, 0)
  %next = cute.for %step = 0 to max(1, %plan[steps]) carry(%at = %start) {
    cute.call @wait(%pipe, %at)
    %codes, %scales = cute.call @read_int4(%shared[sw][_, _, %warp / 4, %at[stage]],
                                           rem(thread_idx(), 128))
    // One lane releases the stage, which all have read.
    cute.sync_warp
    // Earlier, the next kernel's blocks would take the idle multiprocessors, and fetch too soon.
    cute.if eq(%step, max(0, %plan[steps] - 8)) {
      cute.grid_release
    }
    cute.static_for %first = 0 to 8 step %slices {
      %end = cute.let(%first + %slices)
      cute.static_for %i = %first to %end {
        cute.call @centre_int4(%weights[_, 0, %i], %codes, %scales, %i)
      }
      cute.wgmma_fence(%product, local_tile(%weights[_, 0, _], (8, %slices), (0, %first / %slices)))
      cute.static_for %i = %first to %end {
        cute.gemm(%mma, %weights[_, _, %i], %tx[_, _, rem(%i, 4), 2 * %at[stage] + %i / 4], %product,
                  accumulate = ne(rem(%i, %in_group), 0))
      }
      cute.wgmma_commit
      cute.if eq(rem(%end, %in_group), 0) {
        cute.wgmma_wait(0, %product)
        cute.if eq(%end, 8) {
          cute.call @release(%pipe, %at)
        }
        cute.call @add_scaled_rows(%sums, %product, @int4_scales(%scales, %first))
      }
    }
    cute.yield @advance(%pipe, %at)
  } {no_unroll}
  cute.return %next
}
