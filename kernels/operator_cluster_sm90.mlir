// The GEMM operator for Hopper that suits a small d with a long K. docs/operators.md describes the
// arguments.
//
// Each of `parts` blocks of a cluster takes a part of one tile's K. The tile's pieces, of 16 rows
// each, are dealt out among them in turn. A warp sends the sums of others' pieces to their shared
// memory, adds what it gets to its own in a fixed order, and stores those. So it needs no workspace
// and no second kernel. With a `cluster`, it has that many tiles, which share their loads.
cute.import "lib/fused_store.mlir"
cute.import "lib/tma_mainloop.mlir"
cute.import "lib/remote_stores.mlir"
cute.import "lib/tma_problem.mlir"

cute.func @gemm(%a, %b, %d, %epilogue = none, %workspace = none, %activation = none,
                %tile = (64, 128, 64), %stages = 6, %parts = 4, %cluster = (1, 1)) {
  cute.assert(ge(%parts, 2), "needs at least 2 parts, but got {}", %parts)
  %design = cute.make_struct(tile = %tile, stages = %stages, parts = %parts, cluster = %cluster)
  cute.call @run_operator(@launch, %design, %a, %b, %d, %epilogue, %activation, %workspace,
                          @epilogue_type(%a, %epilogue, %activation))
}

cute.func private @launch(%design, %given) {
  %problem, %tile, %cluster = cute.call @fit_to_wgmma(%given, %design[tile], %design[cluster])
  %a = cute.let(%problem[a])
  %d = cute.let(%problem[d])
  %parts = cute.let(%design[parts])
  %mma = cute.call @make_tile_mma(%a, %problem[b], %tile, false)
  %span = cute.let((%tile[0] * %cluster[0], %tile[1] * %cluster[1]))
  %tiles = cute.call @count_tiles(%d, %span)
  %area = cute.let(%tile[0] * %tile[1])
  %width = cute.where(and(ge(%area, 2048 * %parts), eq(rem(%tile[1], 32), 0)), 32,
                      where(eq(rem(%tile[1], 16), 0), 16, 8))
  %taken = cute.let(%design[stages] * (%tile[0] + %tile[1]) * %tile[2] * bit_width(%a) / 8 +
                    4 * size(@inbox_layout(%area, %width, %parts)))
  %store = cute.call @make_fused_store(%d, %width, %mma[threads] / 32, %problem[epilogue][type],
                                       target_smem() - 1024 - %taken)
  %caching = cute.call @plan_caching(%problem, %tile, %span, %parts)
  %plan = cute.make_struct(
      tile = %tile, stages = %design[stages], cluster = %cluster, parts = %parts,
      blocks = %parts * size(%cluster), order = @plan_order(%tiles, %span, %cluster),
      tiles = %tiles, caching = %caching,
      last = (@last_start(size<[0]>(%d), %tile[0], 16),
              @last_start(size<[1]>(%d), %tile[1], %store[width])),
      steps = @narrow(ceil_div(size<[1]>(%a), %tile[2] * %parts)), skipped = @skipped_steps(%given))
  cute.launch @gemm_kernel(
      %plan, %mma,
      @make_shared_load(%a, %tile[0], %tile[2], %plan[stages], %cluster[1], %caching[pairs][a]),
      @make_shared_load(%problem[b], %tile[1], %tile[2], %plan[stages], %cluster[0],
                        %caching[pairs][b]),
      %store, %problem[epilogue])
      grid(convert(size(%tiles), i64) * %plan[blocks]) block(%mma[threads] + 32)
      cluster(%plan[blocks])
}

// (value, lane, sender, slot). Piece p of the tile is slot p / parts of part p % parts.
cute.func private @inbox_layout(%area, %width, %parts) {
  %piece = cute.let(16 * %width)
  cute.return (((4, %piece / 128), 32, %parts - 1, ceil_div(%area / %piece, %parts)):
               ((1, 128), 4, %piece, %piece * (%parts - 1)))
}

// The last warp loads. All parts have as many steps, since TMA reads zeros past the end.
cute.kernel @gemm_kernel(%plan, %mma, %a, %b, %store, %epilogue) {
  %warps = cute.let(%mma[threads] / 32)
  %sharers = cute.size(%plan[cluster])
  %area = cute.let(%plan[tile][0] * %plan[tile][1])
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout], align = 128)
  %buffers = cute.call @open_fused_store(%store)
  %sums = cute.make_fragment_c(%mma, (%plan[tile][0], %plan[tile][1]))
  %inbox = cute.alloc_smem_tensor(element_type(%sums),
                                  @inbox_layout(%area, %store[width], %plan[parts]))
  %warp = cute.warp_idx
  %rank = cute.rem(@narrow(block_idx()), %plan[blocks])
  %part = cute.let(%rank / %sharers)
  %pipe = cute.update_struct(@make_pipeline(%plan[stages], %warps, %sharers),
                             first_rank = %part * %sharers)
  %own = cute.call @tile_origin(%plan, block_idx() / %plan[blocks])
  %source = cute.call @moved_back(%plan, %own)
  %first_step = cute.let(%part * %plan[steps] + %plan[skipped])
  cute.if eq(thread_idx(), %mma[threads]) {
    cute.call @prefetch_steps(%plan, %a, %sa, %b, %sb, %source, %own, %first_step,
                              %plan[caching][ahead])
  }
  %delivered = cute.alloc_smem_array(i64, 1)
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_init(%delivered, 1)
  }
  cute.if not(is_none(%store[atom])) {
    cute.if eq(thread_idx(), 32) {
      cute.tma_prefetch(%store[atom])
    }
  }
  cute.call @publish_barriers(%sharers)
  // Blocks that share loads have met. Others need to only before they send their sums.
  %meets_later = cute.eq(%sharers, 1)
  cute.if %meets_later {
    cute.cluster_arrive(relaxed = true)
  }
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_arrive(%delivered, ceil_div(%area / (16 * %store[width]) - %part, %plan[parts]) *
                                     4 * size(%inbox[_, _, _, 0]))
  }
  cute.if not(%plan[caching][streams]) {
    cute.grid_release
  }
  cute.grid_wait

  cute.if eq(%warp, %warps) {
    cute.if elect() {
      cute.call @drain(%pipe, @load_steps(%plan, %pipe, @first_stage(), %a, %sa, %b, %sb, %source,
                                          %first_step, once = %plan[caching][once],
                                          release = @release_step(%plan[caching], %plan[steps])))
    }
    cute.if %meets_later {
      cute.sync_warp
      cute.cluster_wait
    }
  } else {
    // No sum starts from these zeros, but ptxas 12 serialises MMAs on undefined registers.
    cute.fill(%sums, 0)
    %end, %last = cute.call @multiply_steps(
        %plan, %pipe, @first_stage(), %mma, partition_a(%mma, %sa, %warp * 32),
        partition_b(%mma, %sb, %warp * 32), %sums)
    cute.if %meets_later {
      cute.cluster_wait
    }
    cute.call @finish_steps(%pipe, %last, %sums)
    %pieces = cute.logical_divide(coalesce(%sums), size<[0]>(%inbox):1)
    cute.static_for %i = 0 to size<[1]>(%pieces) {
      %piece = cute.let(%warp * size<[1]>(%pieces) + %i)
      %ahead = cute.rem(%piece + %plan[parts] - %part, %plan[parts])
      cute.if ne(%ahead, 0) {
        cute.call @send(%pieces[_, %i], %inbox[_, lane_idx(), %ahead - 1, %piece / %plan[parts]],
                        %delivered, rem(%rank + %ahead * %sharers, %plan[blocks]))
      }
    }
    cute.mbarrier_wait(%delivered, 0, cluster)
    %origin = cute.tuple_add(%source, (%warp * 16,))
    cute.static_for %i = 0 to size<[1]>(%pieces) {
      %piece = cute.let(%warp * size<[1]>(%pieces) + %i)
      cute.if eq(rem(%piece, %plan[parts]), %part) {
        %total = cute.call @add_parts(%pieces[_, %i],
                                      %inbox[_, lane_idx(), _, %piece / %plan[parts]])
        cute.call @fuse_and_store_piece(%buffers, %epilogue, %mma, %sums, %warp, %origin, %own, %i,
                                        @with_sign_of(%total, element_type(%sa)), %i / %plan[parts])
      }
    }
    cute.call @close_fused_store(%buffers)
  }
}

// Stores a thread's sums in the block of that rank, by @send_words.
cute.func private @send(%sums, %to, %barrier, %rank) {
  cute.static_for %i = 0 to size(%sums) / 4 {
    cute.call @send_words(recast(local_tile(%sums, 4, %i), i32), get_iterator(%to) + %i * 128,
                          %barrier, %rank)
  }
}

cute.func private @add_parts(%own, %others) {
  %values = cute.make_fragment((size(%own), size<[1]>(%others)), element_type(%others))
  cute.copy(%others, %values)
  cute.return %own + reduce(%values, add, (_, 0))
}
