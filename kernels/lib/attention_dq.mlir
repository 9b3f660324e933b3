// Adds up dq during a pass by keys, on Hopper.
//
// Two warpgroups put their ds^T, of 64 keys each, into shared memory. Each then multiplies all of it
// with k for half of the queries, or half of D. TMA adds the result to f32 sums in the workspace,
// where it lies in the order of the registers. A last kernel rounds the sums.
cute.import "attention_gradients.mlir"
cute.import "epilogue.mlir"

// In host code. A warp sums 16 queries by `columns`. `room` has a slot of tile[1] times D, rounded
// up to a multiple of 32, for each slot of the plan.
cute.func @plan_dq(%plan, %type, %room) {
  %queries = cute.let(%plan[tile][1])
  cute.assert(and(or(eq(%queries, 64), eq(%queries, 128)), le(%plan[width], 128)),
              "a pass cannot add up dq for {} queries with a D of {}", %queries, %plan[width])
  %columns = cute.let(%plan[width] * %queries / 128)
  %sums = cute.call @slots_in(%room, "sums", %queries * %plan[width], %plan[slots])
  %box = cute.let((256, %columns / 16))
  cute.return make_struct(
      sums = %sums, columns = %columns, bands = %queries / 64, box = %box, type = %type,
      atom = make_tma_atom(make_tensor(get_iterator(%sums), (256, %box[1], 8, %plan[slots])), %box))
}

// For all threads, as @make_pipeline.
cute.func @open_dq(%adder) {
  %ds = cute.alloc_smem_tensor(%adder[type], @staged_layout(%adder[type], 128, 64 * %adder[bands], 2))
  %buffers = cute.alloc_smem_tensor(f32, append(%adder[box], 8), align = 128)
  %given = cute.alloc_smem_array(i64, 2)
  cute.if eq(thread_idx(), 0) {
    cute.mbarrier_init(%given, 8)
    cute.mbarrier_init(%given + 1, 8)
  }
  cute.return make_struct(plan = %adder, ds = %ds, buffers = %buffers, given = %given)
}

// For a whole warp, whose dq of the step before is complete: writes its ds of step `count`. So when
// all have handed on theirs, the other buffer is free.
cute.func @write_ds(%adder, %ds, %warp, %count) {
  %all = cute.let(%adder[ds][_, _, rem(%count, 2)])
  cute.call @fill_buffer(local_tile(%all, (16, size<[1]>(%all)), (%warp, 0)), coalesce(%ds))
}

// Waits until all warps have handed on their ds of step `count`.
cute.func @await_ds(%adder, %count) {
  cute.mbarrier_wait(%adder[given] + rem(%count, 2), rem(%count / 2, 2))
}

// For a warpgroup, after that: starts its part of the dq of step `count`, and returns the accumulators.
cute.func @start_dq(%adder, %keys, %group, %count) {
  %plan = cute.let(%adder[plan])
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, %plan[type], n = %plan[columns]))
  %band = cute.where(eq(%plan[bands], 2), %group, 0)
  %part = cute.where(eq(%plan[bands], 2), 0, %group)
  %a = cute.local_tile(permute(%adder[ds][_, _, rem(%count, 2)], (1, 0)), (64, 128), (%band, 0))
  %b = cute.local_tile(permute(%keys, (1, 0)), (%plan[columns], 128), (%part, 0))
  %dq = cute.make_fragment_c(%mma, (64, %plan[columns]))
  cute.wgmma_fence
  cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %dq, accumulate = false)
  cute.wgmma_commit
  cute.return %dq
}

// For a whole warp, behind one fence: hands on the ds that it wrote in step `count`, and adds a
// complete `dq` to a `slot`. Either may be `none`. The warp ends with @close_tile_store.
cute.func @hand_on(%adder, %warp, %count, %dq = none, %slot = none) {
  %buffer = cute.let(%adder[buffers][_, _, %warp])
  cute.if not(is_none(%dq)) {
    cute.if eq(lane_idx(), 0) {
      cute.tma_store_wait(0, read = true)
    }
    cute.sync_warp
    cute.copy(coalesce(%dq), @lane_values(get_iterator(%buffer), size(%dq)))
  }
  cute.fence_proxy_async
  cute.sync_warp
  cute.if eq(lane_idx(), 0) {
    cute.if not(is_none(%count)) {
      cute.mbarrier_arrive(%adder[given] + rem(%count, 2))
    }
    cute.if not(is_none(%dq)) {
      cute.tma_store(%adder[plan][atom], %buffer, (0, 0, %warp, %slot), reduce = add)
      cute.tma_store_commit
    }
  }
}

cute.func private @lane_values(%start, %count) {
  cute.return make_tensor(%start + 4 * lane_idx(), ((4, %count / 4):(1, 128)))
}

// In host code: writes the sums, times the scale, to a `dq` of (S,D,H,B).
cute.func @launch_dq_rounding(%plan, %adder, %dq) {
  cute.launch @rounding_kernel(%plan, %adder[sums], %adder[bands], %dq)
      grid(%plan[slots]) block(2 * %plan[tile][1])
}

// A warp takes 16 whole queries.
cute.kernel @rounding_kernel(%plan, %sums, %bands, %dq) {
  %slot = cute.call @narrow(block_idx())
  %warp = cute.let(thread_idx() / 32)
  %parts = cute.let(2 / %bands)
  %count = cute.let(%plan[width] / 2 / %parts)
  %values = cute.make_fragment((%count, %parts), f32)
  cute.grid_wait
  cute.grid_release
  cute.static_for %part = 0 to %parts {
    cute.copy(@lane_values(get_iterator(%sums[_, %slot]) + (4 * %part + %warp) * 32 * %count, %count),
              %values[_, %part])
  }
  %owner = cute.call @slot_owner(%plan, %slot)
  %sequence = cute.let(%owner[sequence])
  cute.call @store_gradient(%dq, %values * convert(%plan[problem][options][scale], f32),
                            make_struct(start = %sequence[q_start], length = %sequence[queries]),
                            %owner[query] + 16 * %warp, %owner[head], %sequence[batch])
}
