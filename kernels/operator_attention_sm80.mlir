// The forward pass of the attention operator for every target, and its decoding. The operator
// checks the operands, and docs/attention.md describes them. D is static.
//
// A row is a query of one head, and the heads that share their keys lie in neighbouring rows, so
// they share their loads too. A block takes a tile of rows, 16 for each warp, and a part of their
// keys, which cp.async brings through a ring of stages. For decoding, a tile has 16 rows, and several
// warps each take a slice of its keys.
cute.import "lib/attention_blocks.mlir"
cute.import "lib/attention_output.mlir"
cute.import "lib/attention_pages.mlir"
cute.import "lib/attention_scores.mlir"
cute.import "lib/attention_splits.mlir"

// `options` is as @attention_options makes it, and `score` a hook. `tile` is (rows, keys), and one
// of 16 rows may have several `slices`. `workspace` has the `partials` and `logs` of @launch_join,
// whose first mode splits the keys. With a bias or a hook it has their `tops`, and with a bias the
// `lists` of @list_blocks.
cute.func @attention(%q, %k, %v, %o, %options, %lse = none, %workspace = none, %score = none,
                     %tile = (64, 64), %stages = 2, %slack = 8, %slices = 1) {
  cute.assert(or(eq(%slices, 1), eq(%tile[0], 16)), "a tile of {} has no slices", %tile)
  %mq = cute.call @heads_last(%q, "q", %q)
  %mk = cute.call @heads_last(%k, "k", %q)
  %mo = cute.call @heads_last(%o, "o", %q)
  %problem = cute.call @attention_problem(%mq, %mk, %options, %score)
  %splits = cute.if is_none(%workspace) {
    cute.yield 1
  } else {
    cute.yield @narrow(size<[0]>(%workspace[logs]))
  }
  %each = cute.ceil_div(%problem[queries] * %problem[sharing], %tile[0])
  %tiles = cute.where(%problem[packed],
                      @most_packed_tiles(%problem, %problem[queries], %tile[0], %problem[sharing]),
                      %each * @narrow(size<[0]>(%q)))
  %width = cute.let(ceil_div(size<[3]>(%q), 32) * 32)
  %threads = cute.let(2 * %tile[0] * %slices)
  // So many lanes share a run of keys, which must not cross a page.
  %lanes = cute.where(eq(rem(%width, 64), 0), 8, 4)
  %run = cute.let(%tile[1] * %lanes / %threads)
  cute.assert(and(eq(%run * %threads, %tile[1] * %lanes), eq(rem(8, %run), 0)),
              "threads cannot share a tile of {}", %tile)
  %alignment = cute.where(%problem[paged], %run, 1)
  %plan = cute.make_struct(
      problem = %problem, tile = %tile, stages = %stages, slack = %slack, splits = %splits,
      slices = %slices, threads = %threads, lanes = %lanes, run = %run, alignment = %alignment,
      each = %each, tiles = %tiles, key_heads = @narrow(size<[1]>(%k)),
      width = %width, scale = @score_unit(%problem) * 1.4426950408889634,
      lists = @list_blocks(%problem, %workspace, %tile, alignment = %alignment,
                           group = %problem[sharing], repeat = %problem[sharing]),
      pages = @page_geometry(%mk))
  cute.if and(gt(size(%q), 0), gt(%problem[sequences], 0)) {
    cute.launch @attention_kernel(%plan, %mq, %mk, @heads_last(%v, "v", %q), %mo, %lse, %workspace)
        grid(size<[1]>(%k) * %splits * %tiles) block(%threads) min_blocks(1)
    cute.if gt(%splits, 1) {
      cute.call @launch_join(%workspace[partials], %workspace[logs], %mo, %lse, %options[q_starts],
                             @tops_in(%workspace, %problem))
    }
  }
}

cute.func private @tops_in(%workspace, %problem) {
  %tops = cute.if @is_adjusted(%problem) {
    cute.yield %workspace[tops]
  } else {
    cute.yield none
  }
  cute.return %tops
}

cute.kernel @attention_kernel(%plan, %q, %k, %v, %o, %lse, %workspace) {
  %problem = cute.let(%plan[problem])
  %tile = cute.let(%plan[tile])
  // Heads run together, since a page holds them all. The last queries see the most, and go first.
  %at = cute.idx2crd(@narrow(block_idx()), (%plan[key_heads], %plan[splits], %plan[tiles]))
  %turn = cute.let(%plan[tiles] - 1 - %at[2])
  cute.grid_wait
  %index, %row_tile = cute.if %problem[packed] {
    %found, %inner = cute.call @find_packed_tile(%problem[options][q_starts], %problem[queries],
                                                 %turn, %tile[0], %problem[sharing])
    cute.yield %found, %inner
  } else {
    cute.yield %turn / %plan[each], rem(%turn, %plan[each])
  }
  %sequence = cute.call @sequence_of(%problem, %index)
  %row = cute.let(%row_tile * %tile[0])
  %query = cute.let(%row / %problem[sharing])
  cute.if lt(%query, %sequence[queries]) {
    %seen, %end = cute.call @visible_keys(%problem, %sequence, %query,
                                          (%row + %tile[0] - 1) / %problem[sharing] + 1 - %query)
    %first = cute.let(%seen / %plan[alignment] * %plan[alignment])
    %list, %blocks = cute.call @find_blocks(%plan[lists], %row_tile, %at[0], %index,
                                            where(lt(%seen, %end), ceil_div(%end - %first, %tile[1]), 0))
    %share = cute.ceil_div(%blocks, %plan[splits])
    %rows = cute.call @thread_rows(%row + thread_idx() / 32 / %plan[slices] * 16)
    %work = cute.make_struct(
        sequence = %sequence, key_head = %at[0], split = %at[1], first_query = %query,
        seen = %seen, first = %first, end = %end, list = %list, start = %at[1] * %share,
        steps = min(%share, %blocks - %at[1] * %share),
        queries = (%rows[0] / %problem[sharing], %rows[1] / %problem[sharing]),
        heads = (%at[0] * %problem[sharing] + rem(%rows[0], %problem[sharing]),
                 %at[0] * %problem[sharing] + rem(%rows[1], %problem[sharing])))
    %output, %tops, %sums = cute.call @attend(%plan, %work, %q, %k, %v)
    // Blocks that started any earlier would crowd onto the first multiprocessors with room.
    cute.grid_release
    cute.if or(eq(%plan[slices], 1), lt(thread_idx(), 32)) {
      cute.call @store_results(%plan, %work, %output, %tops, %sums, %o, %lse, %workspace)
    }
  }
}

cute.func private @attend(%plan, %work, %q, %k, %v) {
  %type = cute.element_type(%q)
  %keys = cute.let(%plan[tile][1])
  %stages = cute.let(%plan[stages])
  %sk = cute.alloc_smem_tensor(%type, @staged_layout(%type, %keys, %plan[width], %stages))
  %sv = cute.alloc_smem_tensor(%type, @staged_layout(%type, %keys, %plan[width], %stages))
  %start = cute.if gt(%work[steps], 0) {
    cute.yield @find_run(%plan, %work, 0)
  } else {
    cute.yield make_struct(step = 0, key = 0, page = 0)
  }
  %lead = cute.for %step = 0 to %stages - 1 carry(%run = %start) {
    cute.yield @fetch(%plan, %work, %k, %v, %sk, %sv, %run)
  }

  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, %type))
  %queries = cute.call @load_queries(%plan, %work, %mma, %q)
  %slice = cute.let((%keys / %plan[slices], %plan[width]))
  %mine = cute.where(eq(%plan[slices], 1), 0, thread_idx() / 32)
  %scores = cute.make_fragment_c(%mma, (16, %slice[0]))
  %weights = cute.make_fragment_a(%mma, (16, %slice[0]))
  %output = cute.make_fragment_c(%mma, (16, %plan[width]))
  %tops = cute.call @make_rows(@lowest_top())
  %sums = cute.call @make_rows(0)
  cute.fill(%output, 0)
  %last = cute.for %step = 0 to %work[steps] carry(%run = %lead) {
    %block = cute.call @keys_of(%plan, %work, %step)
    %next = cute.call @fetch(%plan, %work, %k, %v, %sk, %sv, %run)
    cute.cp_async_wait(%stages - 1)
    cute.sync_threads
    cute.fill(%scores, 0)
    cute.call @multiply(%mma, %queries, local_tile(%sk[_, _, rem(%step, %stages)], %slice, (%mine, 0)),
                        ldmatrix, %scores)
    %key = cute.let(%block[column] + %mine * %slice[0])
    cute.call @finish_scores(
        %plan[problem], %scores, @score_places(%work[sequence], %work[heads], %work[queries], %key),
        @is_cut(%plan[problem], %work[sequence], %work[first_query], %key,
                (%plan[tile][0], %slice[0])), %block)
    %factors, %new_sums = cute.call @weigh_scores(@as_one_atom(%scores), %tops, %plan[scale],
                                                  %plan[slack])
    cute.call @rescale_rows(@as_one_atom(%output), %factors)
    cute.copy(fma(%sums, %factors, %new_sums), %sums)
    cute.call @keep_weights(%scores, %weights)
    %values = cute.local_tile(%sv[_, _, rem(%step, %stages)], %slice, (%mine, 0))
    cute.call @multiply(%mma, %weights, permute(%values, (1, 0)), ldmatrix_trans, %output)
    cute.sync_threads
    cute.yield %next
  } {no_unroll}
  cute.if gt(%plan[slices], 1) {
    cute.call @join_warps(%sk, %plan[slices], @as_one_atom(%output), %tops, %sums)
  }
  cute.return @as_one_atom(%output), %tops, %sums
}

cute.func private @keys_of(%plan, %work, %step) {
  cute.return @block_at(%plan[lists], %work[list], %work[start] + %step, %work[first], %plan[tile][1])
}

// What this thread loads in a step: a run of keys from `key` on, which lie in one `page`. It is
// found a step early, since the table takes as long to read as the keys do.
cute.func private @find_run(%plan, %work, %step) {
  %key = cute.let(@keys_of(%plan, %work, min(%step, %work[steps] - 1))[column] +
                  thread_idx() / %plan[lanes] * %plan[run])
  %page = cute.if %plan[problem][paged] {
    cute.yield @read_page(%plan[problem], %plan[pages], %work[sequence], min(%key, %work[end] - 1))
  } else {
    cute.yield 0
  }
  cute.return make_struct(step = %step, key = %key, page = %page)
}

// Starts the copy of a run's keys and values into its stage, and returns the next run. Those that
// no query sees become zeros, since a weight of 0 would not hide a NaN.
cute.func private @fetch(%plan, %work, %k, %v, %sk, %sv, %run) {
  %atom = cute.make_copy_atom(cp_async_zfill, element_type(%k))
  %lanes = cute.let(%plan[lanes])
  %vectors = cute.let(size<[1]>(%k) / 8)
  %sequence = cute.let(%work[sequence])
  %key = cute.min(%run[key], %work[end] - 1)
  %next = cute.if lt(%run[step], %work[steps]) {
    // Loads return in order, so this one must not follow the copies. In a branch of its own, it would.
    %following = cute.call @find_run(%plan, %work, %run[step] + 1)
    %at = cute.if %plan[problem][paged] {
      cute.yield @place_in_page(%plan[pages], %sequence, %key, %run[page])
    } else {
      cute.yield (%sequence[k_start] + %key, %sequence[batch])
    }
    cute.static_for %j = 0 to %plan[run] {
      %row = cute.let(thread_idx() / %lanes * %plan[run] + %j)
      %is_seen = cute.and(lt(%run[key] + %j, %work[end]),
                          or(not(%plan[problem][paged]), ge(%run[key] + %j, %work[seen])))
      cute.static_for %left = 0 to %plan[width] / 8 step %lanes {
        %vector = cute.let(%left + rem(thread_idx(), %lanes))
        %is_padding = cute.and(gt(%left + %lanes, %vectors), ge(%vector, %vectors))
        cute.static_for %i = 0 to 2 {
          %t = cute.where(eq(%i, 0), %k, %v)
          %from = cute.let(get_iterator(%t[%at[0], _, %work[key_head], %at[1]]) + 8 * %vector)
          %to = cute.let(where(eq(%i, 0), %sk, %sv)[%row, _, rem(%run[step], %plan[stages])])
          cute.copy(%atom, make_tensor(%from + %j * get_stride(%t)[0], 8), local_tile(%to, 8, %vector))
              if and(%is_seen, not(%is_padding))
        }
      }
    }
    cute.yield %following
  } else {
    cute.yield %run
  }
  cute.cp_async_commit
  cute.return %next
}

// This thread's part of the queries. Long rows would not leave the output enough registers, and
// wait in shared memory.
cute.func private @load_queries(%plan, %work, %mma, %q) {
  %sequence = cute.let(%work[sequence])
  %fragment = cute.make_fragment_a(%mma, (16, %plan[width]))
  cute.fill(%fragment, 0)
  cute.static_for %i = 0 to 2 {
    %query = cute.let(%sequence[q_start] + min(%work[queries][%i], %sequence[queries] - 1))
    %row = cute.let(%q[%query, _, %work[heads][%i], %sequence[batch]])
    cute.static_for %j = 0 to size(%row) / 8 {
      cute.copy(local_tile(%row, 2, 4 * %j + rem(lane_idx(), 4)),
                %fragment[(_, %i, rem(%j, 2)), 0, %j / 2])
    }
  }
  %queries = cute.if le(%plan[width], 128) {
    cute.yield %fragment
  } else {
    %threads = cute.let(%plan[threads])
    %layout = cute.let(((2, 2, 2), 1, %plan[width] / 16, %threads):((1, 2, 4), 0, 8 * %threads, 8))
    %all = cute.alloc_smem_tensor(element_type(%q), %layout)
    cute.copy(%fragment, %all[_, _, _, thread_idx()])
    cute.yield %all[_, _, _, thread_idx()]
  }
  cute.return %queries
}

// For a warp: adds to `c` the product of `a`, a thread's part, and `b`, in shared memory.
cute.func private @multiply(%mma, %a, %b, %instruction, %c) {
  %copy = cute.make_tiled_copy_b(make_copy_atom(%instruction, element_type(%b)), %mma)
  %from = cute.partition_src(%copy, %b, lane_idx())
  %ra = cute.make_fragment_a(%mma, (16, 16))
  %rb = cute.make_fragment_b(%mma, (size<[0]>(%b), 16))
  cute.static_for %slice = 0 to size<[2]>(%a) {
    cute.copy(%a[_, _, %slice], %ra[_, _, 0])
    cute.copy(%copy, %from[_, _, %slice], retile(%copy, %rb)[_, _, 0])
    cute.gemm(%mma, %ra, %rb, %c)
  }
}

cute.func private @store_results(%plan, %work, %output, %tops, %sums, %o, %lse, %workspace) {
  %sequence = cute.let(%work[sequence])
  %factors, %logs = cute.call @finish_rows(%tops, %sums)
  %above = cute.if @is_adjusted(%plan[problem]) {
    cute.yield log2(warp_reduce(%sums, add, 4), fast = true)
  } else {
    cute.yield %logs
  }
  %values = cute.let(%output * @along_rows(%factors, %output))
  cute.static_for %i = 0 to 2 {
    %is_inside = cute.lt(%work[queries][%i], %sequence[queries])
    %query = cute.let(%sequence[q_start] + where(%is_inside, %work[queries][%i], 0))
    %head = cute.let(%work[heads][%i])
    cute.if eq(%plan[splits], 1) {
      cute.call @store_row(%o[%query, _, %head, %sequence[batch]], %values, %i, %is_inside)
      cute.call @store_lse(%lse, (%sequence[batch], %head, %query), %logs, %i, %is_inside)
    } else if %is_inside {
      %heads_before = cute.let(%sequence[batch] * %plan[problem][heads] + %head)
      %row = cute.let(%heads_before * %plan[problem][queries] + %query)
      %partial = cute.let(%workspace[partials][%work[split], %row, _])
      cute.static_for %j = 0 to size<[1]>(%o) / 8 {
        cute.copy(%values[(_, %i, %j), 0, 0], local_tile(%partial, 2, 4 * %j + rem(lane_idx(), 4)))
      }
      %kept = cute.call @tops_in(%workspace, %plan[problem])
      cute.if eq(rem(lane_idx(), 4), 0) {
        cute.store(%workspace[logs], (%work[split], %row), %above[%i])
        cute.if not(is_none(%kept)) {
          cute.store(%kept, (%work[split], %row), %tops[%i])
        }
      }
    }
  }
}
