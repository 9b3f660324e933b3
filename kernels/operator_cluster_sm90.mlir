// The GEMM operator for Hopper that suits a small d with a long K. docs/operators.md describes the
// arguments.
//
// A cluster computes one tile, and each of its `parts` blocks takes a part of K. The blocks then
// deal their sums out among them, through shared memory, in patches of 16 rows. Each adds the parts
// of its own patches in order, and stores them. So it needs no workspace and no second kernel.
cute.import "lib/tma_mainloop.mlir"
cute.import "lib/tma_problem.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (64, 128, 64), %stages = 6, %parts = 4) {
  %design = cute.make_struct(tile = %tile, stages = %stages, parts = %parts)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace,
                          @epilogue_type(%a, %epilogue, %activation))
}

cute.func private @launch(%design, %given) {
  %problem, %tile, %single = cute.call @fit_to_wgmma(%given, %design[tile], (1, 1))
  %d = cute.let(%problem[d])
  %mma = cute.call @make_tile_mma(%problem[a], %problem[b], %tile, false)
  %tiles = cute.call @count_tiles(%d, %tile)
  %patch = cute.let((16, where(eq(rem(%tile[1], 16), 0), 16, 8)))
  %plan = cute.make_struct(
      tile = %tile, stages = %design[stages], cluster = %single, parts = %design[parts],
      patch = %patch, order = @short_side_first(%tiles, 16),
      caching = @plan_caching(%problem, %tile, %tile),
      last = (@last_start(size<[0]>(%d), %tile[0], %patch[0]),
              @last_start(size<[1]>(%d), %tile[1], %patch[1])),
      steps = @narrow(ceil_div(size<[1]>(%problem[a]), %tile[2] * %design[parts])),
      skipped = @skipped_steps(%given))
  cute.launch @gemm_kernel(%plan, %mma,
                           @make_tile_load(%problem[a], %tile[0], %tile[2], %plan[stages], 1),
                           @make_tile_load(%problem[b], %tile[1], %tile[2], %plan[stages], 1),
                           %d, %problem[epilogue])
      grid(convert(size(%tiles), i64) * %plan[parts]) block(%mma[threads] + 32)
      cluster(%plan[parts])
}

// The last warp loads. All parts have as many steps, since TMA reads zeros past the end.
cute.kernel @gemm_kernel(%plan, %mma, %a, %b, %d, %epilogue) {
  %warps = cute.let(%mma[threads] / 32)
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout], align = 128)
  %sums = cute.make_fragment_c(%mma, (%plan[tile][0], %plan[tile][1]))
  %inbox = cute.call @make_inbox(%plan, element_type(%sums))
  %pipe = cute.call @make_pipeline(%plan[stages], %warps)
  %warp = cute.warp_idx
  %part = cute.rem(@narrow(block_idx()), %plan[parts])
  %own = cute.call @tile_origin(%plan, block_idx() / %plan[parts])
  %origin = cute.call @moved_back(%plan, %own)
  %first_step = cute.let(%part * %plan[steps] + %plan[skipped])
  cute.if eq(thread_idx(), %mma[threads]) {
    cute.call @prefetch_steps(%plan, %a, %sa, %b, %sb, %origin, %first_step,
                              %plan[caching][ahead])
  }
  %delivered = cute.alloc_smem_array(i64, 1)
  cute.if eq(thread_idx(), 0) {
    %patches = cute.let(%plan[tile][0] * %plan[tile][1] / size(%plan[patch]))
    cute.mbarrier_init(%delivered, 1)
    cute.mbarrier_arrive(%delivered, ceil_div(%patches - %part, %plan[parts]) * 4 *
                                     size(%inbox[_, _, _, 0]))
  }
  cute.call @publish_barriers()
  cute.cluster_arrive(relaxed = true)
  cute.grid_release
  cute.grid_wait

  cute.if eq(%warp, %warps) {
    cute.if elect() {
      %end = cute.call @load_steps(%plan, %pipe, @first_stage(), %a, %sa, %b, %sb, %origin,
                                   %first_step, once = %plan[caching][once])
    }
    cute.sync_warp
    cute.cluster_wait
  } else {
    // No sum starts from these zeros, but ptxas 12 serialises MMAs on undefined registers.
    cute.fill(%sums, 0)
    %end, %last = cute.call @multiply_steps(
        %plan, %pipe, @first_stage(), %mma, partition_a(%mma, %sa, %warp * 32),
        partition_b(%mma, %sb, %warp * 32), %sums)
    // The other blocks have started.
    cute.cluster_wait
    cute.wgmma_wait(0, %sums)
    cute.call @deal_out(%plan, %inbox, %delivered, %sums, %part, %warp, %warps)
    cute.mbarrier_wait(%delivered, 0, cluster)
    cute.for %slot = %warp to size<[3]>(%inbox) step %warps {
      %corner = cute.call @corner_of(%plan, %slot * %plan[parts] + %part)
      %place = cute.tuple_add(%origin, %corner)
      cute.if and(lt(%corner[0], %plan[tile][0]), ge(%place[0], %own[0]), ge(%place[1], %own[1])) {
        %total = cute.call @add_parts(%inbox[_, lane_idx(), _, %slot])
        %share = cute.call @make_share(@by_mma, make_tiled_mma(make_mma_atom(mma_sync, f16)),
                                       lane_idx(), %plan[patch], %place)
        cute.call @write_share(
            %share, @fuse(%epilogue, @with_sign_of(%total, element_type(%sa)), %share), %d)
      }
    }
  }
}

// (value, lane, part, slot). Patch p of the tile is slot p / parts of block p % parts.
cute.func private @make_inbox(%plan, %type) {
  %area = cute.size(%plan[patch])
  %slots = cute.ceil_div(%plan[tile][0] * %plan[tile][1] / %area, %plan[parts])
  cute.return alloc_smem_tensor(%type, ((4, %area / 128), 32, %plan[parts], %slots):
                                       ((1, 128), 4, %area, %area * %plan[parts]))
}

// Patches are numbered row by row.
cute.func private @deal_out(%plan, %inbox, %delivered, %sums, %part, %warp, %warps) {
  %patches = cute.logical_divide(coalesce(%sums), size<[0]>(%inbox):1)
  %across = cute.let(%plan[tile][1] / %plan[patch][1])
  cute.static_for %i = 0 to size<[1]>(%patches) {
    %patch = cute.let((%i / %across * %warps + %warp) * %across + rem(%i, %across))
    %to = cute.let(%inbox[_, lane_idx(), %part, %patch / %plan[parts]])
    cute.static_for %j = 0 to size(%to) / 4 {
      cute.call @send(recast(local_tile(%patches[_, %i], 4, %j), i32), get_iterator(%to) + %j * 128,
                      %delivered, rem(%patch, %plan[parts]))
    }
  }
}

// Stores four words in the block of that rank, whose barrier counts their bytes. An ordinary store
// would need a fence, which waits for all the writes of the multiprocessor.
cute.func private @send(%words, %to, %barrier, %rank) {
  %map = cute.let("mapa.shared::cluster.u32 $0, $1, $2;")
  cute.ptx(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [$0], {$1, $2, $3, $4}, [$5];",
      ptx<{pure}>(%map, i32, %to, convert(%rank, i32)), %words[0], %words[1], %words[2], %words[3],
      ptx<{pure}>(%map, i32, %barrier, convert(%rank, i32)))
}

cute.func private @corner_of(%plan, %patch) {
  %across = cute.let(%plan[tile][1] / %plan[patch][1])
  cute.return (%patch / %across * 16, rem(%patch, %across) * %plan[patch][1])
}

cute.func private @add_parts(%parts) {
  %values = cute.make_fragment(get_shape(%parts), element_type(%parts))
  cute.copy(%parts, %values)
  cute.return reduce(%values, add, (_, 0))
}
