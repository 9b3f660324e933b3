// The tiles of queries that a persistent block of attention takes. One thread finds them, and hands
// them to the others through a queue in shared memory.
//
// Tiles of one head run together, and share their keys in the L2 cache. Where a window or a bias
// makes them differ in length, they come in the order first, last, second, last but one, and so on,
// and a block takes them in runs of two. All runs of a sequence are then about as long, and a long
// tile follows a short one while that one's keys are still in the cache. Better still, if the grid
// holds whole heads, two blocks take a run side by side, and swap places for the next.
cute.import "attention_blocks.mlir"
cute.import "pipeline.mlir"

// In host code, for tiles of (queries, keys). The result has the `blocks` of the grid, and the
// `lists` of @list_blocks. A cluster of two needs sequences of one length, and no window or bias.
cute.func @plan_tiles(%problem, %tile, %cluster, %workspace) {
  %is_even = cute.call @has_even_tiles(%problem)
  cute.assert(or(eq(%cluster, 1), and(eq(%cluster, 2), %is_even, not(%problem[packed]))),
              "a cluster of {} cannot share these keys", %cluster)
  %each = cute.ceil_div(%problem[queries], %tile[0])
  %count = cute.if %problem[packed] {
    %most = cute.call @most_packed_tiles(%problem, %problem[queries], %tile[0])
    cute.yield convert(%most, i64) * %problem[heads]
  } else {
    cute.yield %each * %problem[heads] * %problem[sequences]
  }
  cute.assert(le(%count, 1073741824), "{} tiles are more than 2^30", %count)
  %is_paired = cute.and(not(%is_even), gt(%count, sm_count()))
  %swaps = cute.and(%is_paired, not(%problem[packed]), eq(rem(sm_count(), 2), 0),
                    eq(rem(sm_count(), %each), 0))
  %run = cute.where(and(%is_paired, not(%swaps)), 2, 1)
  %clusters = cute.min(ceil_div(@narrow(%count), %run * %cluster), max(1, sm_count() / %cluster))
  cute.return make_struct(tile = %tile, cluster = %cluster, is_even = %is_even, run = %run,
                          swap = where(%swaps, 1, 0),
                          each = %each, count = @narrow(%count), blocks = %clusters * %cluster,
                          lists = @list_blocks(%problem, %workspace, %tile, alignment = 8))
}

// For all threads, as @make_pipeline. Each tile is dropped by `readers` threads.
cute.func @make_tile_queue(%problem, %readers) {
  cute.return make_struct(problem = %problem, slots = alloc_smem_tensor(i32, (12, 4)),
                          pipe = @make_pipeline(4, %readers))
}

// For one thread: queues this block's tiles, and then one without blocks.
cute.func @queue_tiles(%queue, %walk) {
  %problem = cute.let(%queue[problem])
  %rounds, %end = cute.while carry(%round = 0, %place = @find_tile(%problem, %walk, 0, (0, 0))) {
    cute.yield lt(%place[0], %problem[sequences])
  } do {
    cute.call @queue_tile(%queue, %walk, %round, %place)
    cute.yield %round + 1, @find_tile(%problem, %walk, %round + 1, %place)
  }
  %slot = cute.call @acquire_slot(%queue, %rounds)
  cute.fill(%slot, 0)
  cute.mbarrier_arrive(%queue[pipe][full] + rem(%rounds, 4))
}

// Which of all tiles this block takes in a round.
cute.func private @tile_index(%walk, %round) {
  %inner = cute.where(eq(%walk[run], 2), rem(%round, 2), 0)
  %place = cute.xor(@narrow(block_idx()), and(%round, %walk[swap]))
  cute.return (%round - %inner) * @narrow(grid_dim()) + %place * %walk[run] + %inner
}

// The sequence of a round's tile, and the index of that sequence's first tile. Packed sequences are
// searched from the place of the round before. If the second block of a cluster finds no tile where
// the first has one, it gets the place of that one.
cute.func private @find_tile(%problem, %walk, %round, %from) {
  %index = cute.call @tile_index(%walk, %round)
  %place = cute.if %problem[packed] {
    %sequence, %first, %ignored = cute.while carry(
        %at = %from[0], %start = %from[1], %count = @count_tiles(%problem, %walk, %from[0])) {
      cute.yield and(lt(%at, %problem[sequences]), ge(%index - %start, %count))
    } do {
      cute.yield %at + 1, %start + %count, @count_tiles(%problem, %walk, %at + 1)
    }
    cute.yield (where(lt(%index, %walk[count]), %sequence, %problem[sequences]), %first)
  } else {
    %count = cute.let(%walk[each] * %problem[heads])
    %spare = cute.where(eq(%index, %walk[count]), rem(%index, %walk[cluster]), 0)
    %sequence = cute.let((%index - %spare) / %count)
    cute.yield (%sequence, %sequence * %count)
  }
  cute.return %place
}

cute.func private @count_tiles(%problem, %walk, %index) {
  %sequence = cute.call @sequence_of(%problem, min(%index, %problem[sequences] - 1))
  cute.return ceil_div(%sequence[queries], %walk[tile][0]) * %problem[heads]
}

cute.func private @queue_tile(%queue, %walk, %round, %place) {
  %problem = cute.let(%queue[problem])
  %tile = cute.let(%walk[tile])
  %sequence = cute.call @sequence_of(%problem, %place[0])
  %each = cute.ceil_div(%sequence[queries], %tile[0])
  %index = cute.call @tile_index(%walk, %round)
  %inner = cute.let(%index - %place[1])
  %head = cute.min(%inner / %each, %problem[heads] - 1)
  // The tile past the last has no queries, so TMA reads zeros for it and writes nothing.
  %turn = cute.let(%inner - %head * %each)
  // A head that starts within a run goes backwards, so that two middle tiles share that run.
  %order = cute.where(eq(rem(%index - %turn, 2), 0), %turn, %each - 1 - %turn)
  %folded = cute.where(eq(rem(%order, 2), 0), %order / 2, %each - 1 - %order / 2)
  %query = cute.let(where(%walk[is_even], %turn, %folded) * %tile[0])
  %first, %end = cute.call @visible_keys(%problem, %sequence, %query, %tile[0])
  %key = cute.let(%first / 8 * 8)
  %sharers = cute.let(%each * %problem[sharing])
  %is_shared = cute.and(gt(%walk[cluster], 1), eq(%index / %sharers, xor(%index, 1) / %sharers))
  %list, %blocks = cute.call @find_blocks(%walk[lists], %query / %tile[0], %head, %sequence[index],
                                          ceil_div(max(0, %end - %key), %tile[1]))
  // A tile that sees no key takes one block, in which all are hidden.
  %fields = cute.let((max(1, %blocks), %query, %key, %head, %head / %problem[sharing],
                      %sequence[index], where(%is_shared, 1, 0), %list,
                      %sequence[q_start], %sequence[queries], %sequence[k_start], %sequence[keys]))
  %slot = cute.call @acquire_slot(%queue, %round)
  cute.static_for %i = 0 to where(%problem[packed], 12, 8) {
    cute.store(%slot, %i, convert(%fields[%i], i32))
  }
  cute.mbarrier_arrive(%queue[pipe][full] + rem(%round, 4))
}

cute.func private @acquire_slot(%queue, %round) {
  cute.mbarrier_wait(%queue[pipe][empty] + rem(%round, 4), xor(rem(%round / 4, 2), 1))
  cute.return %queue[slots][_, rem(%round, 4)]
}

// Waits for the tile of a round, and returns it as @queued_tile does.
cute.func @await_tile(%queue, %round) {
  cute.mbarrier_wait(%queue[pipe][full] + rem(%round, 4), rem(%round / 4, 2))
  cute.return @queued_tile(%queue, %round)
}

// A tile has its `sequence`, its `head` and `key_head`, its first `query` and `key`, a count of
// `blocks` of keys, and their `list`. With a cluster, it `is_shared` if the other block's tile has the
// same keys.
cute.func @queued_tile(%queue, %round) {
  %problem = cute.let(%queue[problem])
  %slot = cute.let(%queue[slots][_, rem(%round, 4)])
  %index = cute.call @narrow(%slot[5])
  %sequence = cute.if %problem[packed] {
    cute.yield @make_sequence(%problem, %index, @narrow(%slot[8]), @narrow(%slot[9]),
                              @narrow(%slot[10]), @narrow(%slot[11]))
  } else {
    cute.yield @sequence_of(%problem, %index)
  }
  cute.return make_struct(
      sequence = %sequence, blocks = @narrow(%slot[0]), query = @narrow(%slot[1]),
      key = where(is_none(%problem[left]), 0, @narrow(%slot[2])), head = @narrow(%slot[3]),
      key_head = @narrow(%slot[4]), is_shared = ne(%slot[6], 0), list = @narrow(%slot[7]))
}

// For one thread: it, or its warp, will not read that tile again.
cute.func @drop_tile(%queue, %round) {
  cute.mbarrier_arrive(%queue[pipe][empty] + rem(%round, 4))
}
