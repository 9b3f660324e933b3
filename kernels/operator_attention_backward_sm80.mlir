// The backward pass of the attention operator for every target. The operator checks the operands,
// and docs/attention.md describes them. D is static.
//
// It runs the passes of lib/attention_gradients.mlir. A block holds a tile of rows in shared memory,
// 16 for each warp, and cp.async brings the columns through a ring of stages.
cute.import "lib/attention_gradients.mlir"

// `options` is as @attention_options makes it, and `score` is `none` or @plain_hook. `tile` is
// (rows, columns). `workspace` is that of @plan_gradients.
cute.func @attention_backward(%q, %k, %v, %o, %options, %lse, %do, %dq, %dk, %dv, %workspace,
                              %score = none, %tile = (64, 32), %stages = 2) {
  %operands = cute.call @gradient_operands(%q, %k, %v, %o, %do, %dq, %dk, %dv)
  %plan = cute.call @plan_gradients(%operands, %options, %score, %tile, %workspace)
  cute.call @launch_terms(%plan, %operands, %lse)
  cute.call @launch_passes(@launch_pass, %stages, %plan, %operands, %workspace)
}

cute.func private @launch_pass(%stages, %pass, %held, %streamed, %gradients) {
  cute.launch @gradient_kernel(%stages, %pass, %held, %streamed, %gradients)
      grid(%pass[count]) block(2 * %pass[plan][tile][0])
}

cute.kernel @gradient_kernel(%stages, %pass, %held, %streamed, %gradients) {
  %plan = cute.let(%pass[plan])
  %type = cute.element_type(%held[first])
  %columns = cute.let(%plan[tile][1])
  %rows = cute.call @allocate_pair(%type, %plan[tile][0], %plan[width], 1)
  %ring = cute.call @allocate_pair(%type, %columns, %plan[width], %stages)
  cute.grid_wait
  %work = cute.call @work_of(%pass, @tile_of_pass(%pass, @narrow(block_idx())))
  %batch = cute.let(%work[sequence][batch])
  cute.call @fetch(%plan, %held, %rows, 0, %work[held], make_struct(column = %work[row], head = %work[head]),
                   %batch, gt(%work[steps], 0))
  %lead = cute.for %step = 0 to %stages - 1 carry(%place = %work[start]) {
    cute.call @fetch(%plan, %streamed, %ring, %step, %work[streamed], %place, %batch, lt(%step, %work[steps]))
    cute.yield @next_place(%pass, %work, %place)
  }

  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, %type))
  %warp = cute.let(thread_idx() / 32)
  %row = cute.let(%work[row] + 16 * %warp)
  %sums = cute.make_struct(first = make_fragment_c(%mma, (16, %plan[width])),
                           second = make_fragment_c(%mma, (16, %plan[width])))
  cute.fill(%sums[first], 0)
  cute.fill(%sums[second], 0)
  %last, %unused = cute.for %step = 0 to %work[steps] carry(%place = %work[start], %ahead = %lead) {
    cute.call @fetch(%plan, %streamed, %ring, rem(%step + %stages - 1, %stages), %work[streamed], %ahead,
                     %batch, lt(%step + %stages - 1, %work[steps]))
    %logs = cute.call @load_terms(%pass, %work, %place, %row, 0)
    %deltas = cute.call @load_terms(%pass, %work, %place, %row, 1)
    %origins = cute.call @load_terms(%pass, %work, %place, %row, 2)
    cute.cp_async_wait(%stages - 1)
    cute.sync_threads
    %first = cute.let(%ring[first][_, _, rem(%step, %stages)])
    %second = cute.let(%ring[second][_, _, rem(%step, %stages)])
    %scores = cute.call @products(%mma, %rows[first], %warp, %first)
    %factors = cute.call @recompute_weights(%pass, %work, %place, %row, %scores, %logs, %origins)
    cute.if not(is_none(%gradients[second])) {
      cute.call @accumulate(%mma, %scores, %second, %sums[second])
    }
    cute.if not(is_none(%gradients[first])) {
      cute.call @accumulate(%mma, %factors * (@products(%mma, %rows[second], %warp, %second) - %deltas),
                            %first, %sums[first])
    }
    cute.sync_threads
    cute.yield @next_place(%pass, %work, %place), @next_place(%pass, %work, %ahead)
  } {no_unroll}
  cute.grid_release
  cute.call @store_gradients(
      %pass, %work, %row,
      make_struct(first = @as_one_atom(%sums[first]), second = @as_one_atom(%sums[second])), %gradients)
}

cute.func private @allocate_pair(%type, %rows, %width, %stages) {
  %layout = cute.call @staged_layout(%type, %rows, %width, %stages)
  cute.return make_struct(first = alloc_smem_tensor(%type, %layout),
                          second = alloc_smem_tensor(%type, %layout))
}

// Starts the copy of a pair's tiles at `place` into a stage, if they are wanted. What lies past the
// end becomes zeros.
cute.func private @fetch(%plan, %pair, %ring, %stage, %side, %place, %batch, %is_wanted) {
  %atom = cute.make_copy_atom(cp_async_zfill, element_type(%pair[first]))
  %rows = cute.size<[0]>(%ring[first])
  %lanes = cute.where(eq(rem(%plan[width], 64), 0), 8, 4)
  %band = cute.let(2 * %plan[tile][0] / %lanes)
  cute.if %is_wanted {
    cute.static_for %top = 0 to %rows step %band {
      %row = cute.let(%top + thread_idx() / %lanes)
      %from = cute.let(%side[start] + min(%place[column] + %row, %side[length] - 1))
      cute.if or(le(%top + %band, %rows), lt(%row, %rows)) {
        cute.static_for %left = 0 to %plan[width] / 8 step %lanes {
          %vector = cute.let(%left + rem(thread_idx(), %lanes))
          %is_inside = cute.and(lt(%place[column] + %row, %side[length]),
                                lt(%vector, size<[1]>(%pair[first]) / 8))
          cute.static_for %i = 0 to 2 {
            %line = cute.let(where(eq(%i, 0), %pair[first], %pair[second])[%from, _, %place[head], %batch])
            %to = cute.let(where(eq(%i, 0), %ring[first], %ring[second])[%row, _, %stage])
            cute.copy(%atom, make_tensor(get_iterator(%line) + 8 * %vector, 8),
                      local_tile(%to, 8, %vector)) if %is_inside
          }
        }
      }
    }
  }
  cute.cp_async_commit
}

cute.func private @load_terms(%pass, %work, %place, %row, %part) {
  %plan = cute.let(%pass[plan])
  %terms = cute.if not(@has_terms(%plan, %part)) {
    cute.yield none
  } else if %pass[by_keys] {
    %slot = cute.call @slot_of(%plan, %work[sequence], %place[head], %place[column])
    cute.yield @column_terms(%plan[terms][_, %slot], %plan[tile][1], %part)
  } else {
    cute.yield @row_terms(%plan, %work, %row, %part)
  }
  cute.return %terms
}

// The dot products of a warp's 16 of the `rows` with the `columns`.
cute.func private @products(%mma, %rows, %warp, %columns) {
  %copy = cute.make_tiled_copy_a(make_copy_atom(ldmatrix, element_type(%rows)), %mma)
  %from = cute.partition_src(%copy, %rows[_, _, 0], lane_idx())
  %a = cute.make_fragment_a(%mma, (16, 16))
  %c = cute.make_fragment_c(%mma, (16, size<[0]>(%columns)))
  cute.fill(%c, 0)
  cute.static_for %slice = 0 to size<[1]>(%rows) / 16 {
    cute.copy(%copy, %from[_, %warp, %slice], retile(%copy, %a)[_, 0, 0])
    cute.call @multiply_slice(%mma, %a, %columns, %slice, ldmatrix, %c)
  }
  cute.return @as_one_atom(%c)
}

// Adds the `columns`, weighted by `weights`, to `sums`.
cute.func private @accumulate(%mma, %weights, %columns, %sums) {
  %all = cute.make_fragment_a(%mma, (16, size<[0]>(%columns)))
  %a = cute.make_fragment_a(%mma, (16, 16))
  cute.call @keep_weights(%weights, %all)
  cute.static_for %slice = 0 to size<[2]>(%all) {
    cute.copy(%all[_, _, %slice], %a[_, _, 0])
    cute.call @multiply_slice(%mma, %a, permute(%columns, (1, 0)), %slice, ldmatrix_trans, %sums)
  }
}

cute.func private @multiply_slice(%mma, %a, %b, %slice, %instruction, %c) {
  %copy = cute.make_tiled_copy_b(make_copy_atom(%instruction, element_type(%b)), %mma)
  %fragment = cute.make_fragment_b(%mma, (size<[0]>(%b), 16))
  cute.copy(%copy, partition_src(%copy, %b, lane_idx())[_, _, %slice], retile(%copy, %fragment)[_, _, 0])
  cute.gemm(%mma, %a, %fragment, %c)
}
