// A persistent Hopper GEMM, dense or grouped, around a loop along K that the caller supplies.
//
// One warp finds each tile, posts it beside its first stage, and loads it. So consumers know
// nothing of schedulers or of the search among groups. A stage with no data tells them to stop.
//
// Where groups divide the rows, a tile starts at any row, and may read those of the next group,
// whose results it drops. Where they divide K, it must read zeros instead: see @from_any_start.
cute.import "fused_store.mlir"
cute.import "operator.mlir"
cute.import "tile_search.mlir"

// Launches a problem of @run_operator. The design has a `tile`, `stages`, a `cluster`, a `scheduler`
// and a `band`. `loop` is a struct with these fields, and whatever else they need:
//
//   multiply(shared, work, at, sums, warp)  as @take_steps; the stage `at` is full
//   open(loop, plan)                        or none: gives `loop` with its shared memory
//   load(shared, work, at, step)            or none: a second warp adds to a stage, by cp.async
//   holds                                   whether `multiply` leaves registers to hold results,
//                                           and runs `work[meanwhile]` as @take_steps does
//
// `shared` has the `loop`, the `pipe`, the `mma`, and the stages `sa` and `sb`. `work` has the tile's
// `origin` in d, the `rows` that d has there, the `source` of its operands, its `first` step, and a
// `plan` with its steps.
cute.func @launch_posted_tiles(%design, %problem, %mma, %loop) {
  %tile = cute.let(%design[tile])
  %cluster = cute.let(%design[cluster])
  %by_k = cute.not(is_none(%problem[k_ends]))
  %a = cute.call @from_any_start(@with_aligned_lines(%problem[a], "a"), %by_k)
  %b = cute.call @from_any_start(@with_aligned_lines(%problem[b], "b"), %by_k)
  %d = cute.let(%problem[d])
  %tiles = cute.call @count_tiles(%d, (%tile[0] * %cluster[0], %tile[1] * %cluster[1]))
  %plan = cute.make_struct(
      tile = %tile, stages = %design[stages], cluster = %cluster, tiles = %tiles,
      band = ceil_div(%design[band], %cluster[0]), splits = %problem[splits], by_k = %by_k,
      by_rows = not(is_none(%problem[row_ends])),
      ends = where(%by_k, %problem[k_ends], %problem[row_ends]),
      total = @narrow(where(%by_k, size<[1]>(%a), size<[0]>(%d))),
      steps = @narrow(max(1, ceil_div(size<[1]>(%a), %tile[2] * %problem[splits]))))
  %scheduler = cute.let(%design[scheduler])
  %resident = cute.where(gt(size(%cluster), 2), sm_count() * 10 / 11, sm_count())
  %schedule = cute.call %scheduler(size(@with_group_tiles(%problem, %tiles)),
                                   max(1, %resident / size(%cluster)), %problem[counter])
  cute.launch @gemm_kernel(%plan, %schedule, %mma, %loop,
                           @make_tile_load(%a, %tile[0], %tile[2], %plan[stages], %cluster[1],
                                           fetch_pairs = %plan[by_rows]),
                           @make_tile_load(%b, %tile[1], %tile[2], %plan[stages], %cluster[0]),
                           @make_fused_store(%d, %mma[tile][1], %mma[threads] / 32), %d,
                           %problem[epilogue])
      grid(%schedule[clusters] * size(%cluster)) block(128 + %mma[threads]) cluster(size(%cluster))
      min_blocks(1)
}

// For groups that divide K: a view whose batch coordinate is where K starts. The last step of a
// group ends where the group does, and the first starts below 0, where TMA gives zeros.
cute.func private @from_any_start(%t, %by_k) {
  %stride = cute.get_stride(%t)
  %shape = cute.let((size<[0]>(%t), size<[1]>(%t), size<[1]>(%t) + 1))
  cute.return where(%by_k,
                    make_tensor(get_iterator(%t), (%shape:(%stride[0], %stride[1], %stride[1]))), %t)
}

cute.kernel @gemm_kernel(%plan, %schedule, %mma, %loop, %a, %b, %store, %d, %epilogue) {
  %sa = cute.alloc_smem_tensor(%a[atom][element], %a[layout])
  %sb = cute.alloc_smem_tensor(%b[atom][element], %b[layout], align = 128)
  %buffers = cute.call @open_fused_store(%store)
  %open = cute.let(%loop[open])
  %opened = cute.if is_none(%open) {
    cute.yield %loop
  } else {
    cute.yield %open(%loop, %plan)
  }
  %posts = cute.alloc_smem_tensor(i32, make_layout((5, %plan[stages])))
  %blocks = cute.size(%plan[cluster])
  %pipe = cute.call @make_pipeline(%plan[stages], %mma[threads] / 32, %blocks,
                                   arrivals = where(is_none(%loop[load]), 1, 33), every_lane = true)
  %walk = cute.call @start_walk(%schedule, %blocks, followers = where(is_none(%loop[load]), 1, 2))
  %warp = cute.warp_idx
  cute.if eq(thread_idx(), 32) {
    cute.tma_prefetch(%a[atom])
    cute.tma_prefetch(%b[atom])
  }
  cute.call @publish_barriers(%blocks)
  cute.grid_release
  cute.grid_wait
  // All threads check, so that bad ends stop them together and the GPU surely stays usable.
  cute.if not(is_none(%plan[ends])) {
    cute.call @check_ends(%plan[ends], %plan[total])
  }
  %shared = cute.make_struct(plan = %plan, walk = %walk, posts = %posts, pipe = %pipe, mma = %mma,
                             loop = %opened, a = %a, sa = %sa, b = %b, sb = %sb, store = %buffers,
                             d = %d, epilogue = %epilogue)
  cute.call @run_roles(@produce, @consume, %shared, %warp, %mma[threads] / 128)
}

// From what @search_tile found. All parts of a split K have as many steps, since TMA reads zeros
// past the end.
cute.func private @work_on(%shared, %found) {
  %plan = cute.let(%shared[plan])
  %length = cute.let(%found[4] - %found[3])
  %steps = cute.where(%plan[by_k], max(1, ceil_div(%length, %plan[tile][2])), %plan[steps])
  // So few need b only once. In groups of more than 64, saying so to the L2 cache is slower.
  %few_rows = cute.where(%plan[by_rows], where(eq(%plan[tile][0], 64), 64, 0), %plan[tile][0])
  cute.return make_struct(
      origin = (%found[0], %found[1], %found[2]),
      source = (%found[0], %found[1], where(%plan[by_k], %found[3], %found[2] / %plan[splits])),
      rows = where(%plan[by_rows], %found[4], @narrow(size<[0]>(%shared[d]))),
      first = rem(%found[2], %plan[splits]) * %steps,
      first_k = where(%plan[by_k], %length - %steps * %plan[tile][2], 0),
      plan = update_struct(%plan, steps = %steps), meanwhile = none,
      is_b_read_once = and(not(%plan[by_k]), le(%length, %few_rows)))
}

// ---- The producers

cute.func private @produce(%shared, %warp) {
  %pipe = cute.let(%shared[pipe])
  cute.if eq(%warp, 0) {
    %last = cute.call @each_tile(%shared, @load_tile, @lead)
    cute.if elect() {
      cute.call @post(%shared, %last, (0, 0, -1, 0, 0))
      cute.mbarrier_arrive(%pipe[full] + %last[stage])
      cute.call @drain(%pipe, @advance(%pipe, %last))
    }
  } else if and(not(is_none(%shared[loop][load])), eq(%warp, 1)) {
    %last = cute.call @each_tile(%shared, @add_to_tile, @follow_to_next_tile)
    cute.call @wait_until_free(%pipe, %last)
    cute.mbarrier_arrive(%pipe[full] + %last[stage])
  }
}

// For a whole warp: calls `stage = body(shared, stage, found)` for each tile of this block.
cute.func private @each_tile(%shared, %body, %walk_on) {
  %start, %first = cute.call @search_tile(%shared[plan], @start_search(), %shared[walk][tile])
  %done, %unused, %stop, %last = cute.while carry(%walk = %shared[walk], %window = %start,
                                                  %found = %first, %at = @first_stage()) {
    cute.yield ge(%found[2], 0)
  } do {
    %after = cute.call %body(%shared, %at, %found)
    %next = cute.call %walk_on(%walk)
    %moved, %tile = cute.call @search_tile(%shared[plan], %window, %next[tile])
    cute.yield %next, %moved, %tile, %after
  }
  cute.return %last
}

cute.func private @lead(%walk) {
  %tile = cute.if eq(lane_idx(), 0) {
    cute.yield @lead_to_next_tile(%walk)[tile]
  } else {
    cute.yield %walk[tile]
  }
  cute.return update_struct(%walk, tile = shuffle(%tile, 0), round = %walk[round] + 1)
}

// For the thread whose arrival at the stage's barrier then publishes it.
cute.func private @post(%shared, %at, %found) {
  cute.call @wait_until_free(%shared[pipe], %at)
  cute.static_for %i = 0 to rank(%found) {
    cute.store(%shared[posts], (%i, %at[stage]), %found[%i])
  }
}

cute.func private @wait_until_free(%pipe, %at) {
  cute.mbarrier_wait(%pipe[empty] + %at[stage], xor(%at[phase], 1))
}

cute.func private @load_tile(%shared, %at, %found) {
  %work = cute.call @work_on(%shared, %found)
  cute.if elect() {
    cute.call @post(%shared, %at, %found)
    %unused = cute.call @load_steps(%work[plan], %shared[pipe], %at, %shared[a], %shared[sa],
                                    %shared[b], %shared[sb], %work[source], %work[first],
                                    %work[first_k],
                                    make_struct(a = false, b = %work[is_b_read_once]))
  }
  %passed = cute.let(%at[stage] + %work[plan][steps])
  %stages = cute.let(%shared[pipe][stages])
  cute.return make_struct(stage = rem(%passed, %stages),
                          phase = rem(%at[phase] + %passed / %stages, 2))
}

cute.func private @add_to_tile(%shared, %start, %found) {
  %work = cute.call @work_on(%shared, %found)
  %load = cute.let(%shared[loop][load])
  %next = cute.for %step = 0 to %work[plan][steps] carry(%at = %start) {
    cute.call @wait_until_free(%shared[pipe], %at)
    cute.call %load(%shared, %work, %at, %work[first] + %step)
    cute.ptx("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];",
             %shared[pipe][full] + %at[stage])
    cute.yield @advance(%shared[pipe], %at)
  } {no_unroll}
  cute.return %next
}

// ---- The consumers

cute.func private @consume(%shared, %warp) {
  %plan = cute.let(%shared[plan])
  %sums = cute.make_fragment_c(%shared[mma], (%plan[tile][0], %plan[tile][1]))
  cute.fill(%sums, 0)
  // Smaller tiles are for groups of few rows, where memory sets the pace.
  %holder = cute.if and(%shared[loop][holds], ge(size(%sums), 128)) {
    cute.yield @make_holder(%shared[store], %shared[mma], %shared[epilogue], %sums, %warp)
  } else {
    cute.yield none
  }
  %stop, %last, %rest = cute.while carry(
      %found = @collect(%shared, @first_stage()), %at = @first_stage(),
      %held = make_struct(place = @nowhere(), rows = %plan[total])) {
    cute.yield ge(%found[2], 0)
  } do {
    %work = cute.call @with_held_results(@work_on(%shared, %found), %shared, %holder, %held)
    // A warpgroup that has no row of the tile leaves the tensor cores to the other.
    %after, %place = cute.if lt(%work[origin][0] + %warp / 4 * 64, %work[rows]) {
      %next, %kept = cute.call @compute_tile(%shared, %work, %at, %sums, %warp, %holder)
      cute.yield %next, %kept
    } else {
      cute.yield @skip_tile(%shared[pipe], %at, %work), @nowhere()
    }
    cute.yield @collect(%shared, %after), %after, make_struct(place = %place, rows = %work[rows])
  }
  cute.if gt(size(%plan[cluster]), 1) {
    cute.call @release(%shared[pipe], %last)
  }
  cute.if not(is_none(%holder)) {
    cute.call @store_held(@holder_of_rows(%shared, %holder, %rest[rows]), %rest[place])
  }
  cute.call @close_fused_store(%shared[store])
}

// The store for a tile whose group ends at that row.
cute.func private @store_of_rows(%shared, %rows) {
  cute.return where(%shared[plan][by_rows],
                    @cut_fused_store(%shared[store], @rows_of(%shared[d], 0, %rows)), %shared[store])
}

cute.func private @holder_of_rows(%shared, %holder, %rows) {
  cute.return update_struct(%holder, store = @store_of_rows(%shared, %rows))
}

// The work, during whose steps the results that are `held` of the tile before it are stored.
cute.func private @with_held_results(%work, %shared, %holder, %held) {
  %meanwhile = cute.if is_none(%holder) {
    cute.yield none
  } else {
    cute.yield make_struct(work = @store_meanwhile, place = %held[place], steps = %work[plan][steps],
                           holder = @holder_of_rows(%shared, %holder, %held[rows]))
  }
  cute.return update_struct(%work, meanwhile = %meanwhile)
}

cute.func private @store_meanwhile(%m, %step) {
  cute.call @store_due_pieces(%m[holder], %m[place], %step, %m[steps])
}

cute.func private @collect(%shared, %at) {
  cute.call @wait(%shared[pipe], %at)
  %found = cute.static_for %i = 0 to size<[0]>(%shared[posts]) carry(%so_far = ()) {
    cute.yield append(%so_far, %shared[posts][%i, %at[stage]])
  }
  cute.return %found
}

cute.func private @skip_tile(%pipe, %start, %work) {
  %next = cute.for %step = 0 to %work[plan][steps] carry(%at = %start) {
    cute.call @wait(%pipe, %at)
    // One lane tells the other block, but only once all have read the post.
    cute.sync_warp
    cute.call @release(%pipe, %at)
    cute.call @work_meanwhile(%work[meanwhile], %step)
    cute.yield @advance(%pipe, %at)
  } {no_unroll}
  cute.return %next
}

// Returns the next stage, and the place of the results that it holds.
cute.func private @compute_tile(%shared, %work, %at, %sums, %warp, %holder) {
  %plan = cute.let(%work[plan])
  %rows = cute.let(%work[rows])
  // Either may be d, whose later rows another block writes.
  %e = cute.update_struct(%shared[epilogue], c = @rows_of(%shared[epilogue][c], 0, %rows),
                          aux = @rows_of(%shared[epilogue][aux], 0, %rows))
  cute.if @reads_matrices(%e) {
    cute.fill(%sums, 0)
  }
  %multiply = cute.let(%shared[loop][multiply])
  %next, %stage = cute.call %multiply(%shared, %work, %at, %sums, %warp)
  %origin = cute.tuple_add(%work[origin], (%warp * 16,))
  %fused = cute.call @preload_epilogue(%e, %plan[tile], %shared[mma], %origin)
  cute.call @finish_steps(%shared[pipe], %stage, %sums)
  %place = cute.if ge(%origin[0], %rows) {
    cute.yield @nowhere()
  } else if is_none(%holder) {
    cute.call @fuse_and_store(@store_of_rows(%shared, %rows), %fused, %shared[mma], %sums, %warp,
                              %origin, %origin)
    cute.yield @nowhere()
  } else {
    cute.yield @fuse_and_hold(@holder_of_rows(%shared, %holder, %rows), %fused, %sums, %origin,
                              %origin)
  }
  cute.return %next, %place
}
