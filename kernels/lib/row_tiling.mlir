// Launches a kernel that keeps whole rows in shared memory, for any rank, extents and strides.
//
// A team takes a row: a few lanes for a short one, some warps for a longer one, and a cluster for
// one that is too long for a block, or if there are too few rows to fill the GPU. The row is cut
// into chunks, of which each thread takes 8 values. lib/row_buffers.mlir moves those.
cute.import "checks.mlir"
cute.import "integers.mlir"
cute.import "rows.mlir"
cute.import "vectors.mlir"

// How to share out the rows of `x`, of which a thread keeps `bits` for each column, and
// `fixed_bits` that serve all rows.
//
// A thread should keep `thread_bytes`, and a team has at most `threads` in a block. Small teams
// are put together into blocks of `filled` threads. Above `block_bytes` a row is split among
// blocks, whose threads keep `in_cluster` times as much. They are a cluster of at most `cluster`
// if the kernel `reduces`; otherwise it has no buffers. It has `reserve` bytes of other shared
// memory.
//
// With `groups`, at most that many blocks or clusters are launched, all at once, and they walk over
// the rows. Their buffers have two stages if both fit, unless a block without a cluster has
// `stage_bytes` in one.
//
// Without `groups`, a team asks the L2 cache for the row that is `lookahead` bytes further on. With
// `in_flight`, a multiprocessor takes only enough blocks to fetch that many bytes at once, but at
// least two. Neither applies to rows that move element by element.
cute.func @row_design(%x, %bits, %threads, %thread_bytes, %block_bytes, %cluster, %filled = 128,
                      %in_cluster = 2, %reduces = true, %fixed_bits = 0, %reserve = 1024,
                      %registers = 64, %groups = none, %stage_bytes = 0, %lookahead = 0,
                      %in_flight = none) {
  cute.call @require_count(%threads, "threads", 1024)
  cute.call @require_count(%thread_bytes, "thread_bytes")
  cute.call @require_count(%block_bytes, "block_bytes")
  cute.call @require_count(%cluster, "cluster", 16)
  %rows = cute.call @as_rows(%x)
  cute.assert(lt(size<[0]>(%rows), shl(1, 30)), "a row must be shorter than 2^30, but has {}",
              size<[0]>(%rows))
  %stages = cute.where(is_none(%groups), 1, 2)
  %room = cute.let((target_smem() - %reserve) / (%bits * %stages + %fixed_bits))
  %team = cute.let(min(ceil_div(%threads, 32), %room / 32) * 32)
  %block = cute.min(%filled, %room / 32 * 32)
  cute.return make_struct(
      columns = @narrow(size<[0]>(%rows)), rows = size<[1]>(%rows), element_bits = bit_width(%x),
      drift = flatten(get_stride(%rows))[1], bits = %bits, fixed_bits = %fixed_bits,
      threads = %team, filled = %block, in_cluster = %in_cluster,
      thread_pieces = max(1, min(%thread_bytes / %bits, %room / %block)),
      block_pieces = max(1, min(%block_bytes / %bits, %room)),
      blocks = @largest_cluster(%cluster), reduces = %reduces, stages = %stages,
      stage_bytes = %stage_bytes, reserve = %reserve, registers = %registers, groups = %groups,
      lookahead = %lookahead, in_flight = %in_flight)
}

// Launches kernel(tiling, operands), and returns the count of walks. `vectors` says whether
// `@has_row_vectors` holds for every operand that has columns. If not, but they are all `in_step`,
// the rows are `skewed`: chunks cover a `body` of aligned vectors, which is as long in every row,
// and the fewer than two vectors' worth of elements around it are the row's ends.
cute.func @launch_row_kernel(%kernel, %design, %operands, %vectors, %in_step = false) {
  %width = cute.let(128 / %design[element_bits])
  %groups = cute.if %vectors {
    cute.yield @launch(%kernel, %design, %operands, %width)
  } else if %in_step {
    cute.yield @launch(%kernel, %design, %operands, %width, skewed = true)
  } else {
    cute.yield @launch(%kernel, %design, %operands, 1)
  }
  cute.return %groups
}

// Whether each row is made of aligned vectors of 16 bytes. It holds for `none`.
cute.func @has_row_vectors(%t) {
  %has = cute.if is_none(%t) {
    cute.yield true
  } else {
    cute.yield @has_vectors(@as_rows(%t))
  }
  cute.return %has
}

// Whether the rows of both are contiguous, have at least 64 elements, and lie alike between
// multiples of 16 bytes. `b` may be `none`.
cute.func @are_in_step(%a, %b_or_none) {
  %b = cute.where(is_none(%b_or_none), %a, %b_or_none)
  %alike = cute.let(eq(bit_width(%a), bit_width(%b)))
  %apart = cute.sub(ptr_to_int(get_iterator(%a)), ptr_to_int(get_iterator(%b)))
  %strides = cute.let((get_stride(%a)[-1], get_stride(%b)[-1]))
  %first = cute.and(%alike, @is_known(eq(%strides, (1, 1))), eq(rem(%apart, 16), 0),
                    ge(size(get_shape(%a)[-1]), 64))
  %all = cute.static_for %mode = 0 to rank(%a) - 1 carry(%so_far = %first) {
    %drift = cute.sub(get_stride(%a)[%mode], get_stride(%b)[%mode])
    cute.yield and(%so_far, eq(rem(%drift, 128 / bit_width(%a)), 0))
  }
  cute.return %all
}

// For a design with up to `threads`: more than usual, unless rows are `vectors` of a static length.
cute.func @count_registers(%x, %vectors, %threads) {
  %is_plain = cute.and(@is_known(%vectors), is_static(get_shape(%x)[-1]))
  cute.return where(or(%is_plain, gt(%threads, 512)), 64, 96)
}

// Whether each row starts as far behind the one before, modulo 8 elements. Rows that are 8 apart
// then have as many elements before their body.
cute.func @drifts_evenly(%x) {
  %evenly = cute.static_for %mode = 1 to rank(%x) - 1 carry(%so_far = true) {
    %gap = cute.sub(get_stride(%x)[%mode - 1], get_stride(%x)[%mode] * get_shape(%x)[%mode])
    cute.yield and(%so_far, eq(rem(%gap, 8), 0))
  }
  cute.return %evenly
}

// The most blocks that the target allows in a cluster, up to `most`.
cute.func @largest_cluster(%most) {
  cute.return min(%most, where(lt(target_sm(), 90), 1, where(lt(target_sm(), 110), 16, 8)))
}

// Whether a truth value is known to hold at compile time.
cute.func @is_known(%truth) {
  cute.return where(is_static(%truth), %truth, false)
}

// The bits of an element, or 0 for `none`.
cute.func @bits_of(%t) {
  %bits = cute.if is_none(%t) {
    cute.yield 0
  } else {
    cute.yield bit_width(%t)
  }
  cute.return %bits
}

// A piece is the 8 values that a thread has of a chunk, so it has as many bytes as they have bits.
cute.func private @launch(%kernel, %design, %operands, %width, %skewed = false) {
  %body = cute.let((%design[columns] / %width - where(%skewed, 1, 0)) * %width)
  %pieces = cute.max(1, ceil_div(%body, 8))
  %parts = cute.ceil_div(%pieces, %design[block_pieces])
  %fewest = cute.where(%design[reduces], @power_of_two(%parts, %design[blocks]), %parts)
  // Even a short row gets enough lanes to read a whole cache line at once.
  %line = cute.min(32, 1024 / (%width * %design[element_bits]))
  %threads = cute.call @count_threads(%design, %pieces, %fewest, %line, %skewed)
  %teams = cute.where(gt(%fewest, 1), 1, max(1, %design[filled] / %threads))
  %most_chunks = cute.ceil_div(%pieces, %threads * %fewest)
  %stages = cute.call @count_stages(%design, %most_chunks * %threads * %teams, %fewest)
  %piece_bytes = cute.let(%design[bits] * %stages + %design[fixed_bits])
  %room = cute.let((target_smem() - %design[reserve]) / %piece_bytes / (%threads * %teams))
  %blocks = cute.if and(gt(%design[blocks], 1), eq(%teams, 1), ge(%pieces, 2048)) {
    %to_fill = cute.let(sm_count() / max(%design[rows], 1))
    %useful = cute.call @narrow(min(%to_fill, %pieces / 512))
    cute.yield max(%fewest, @power_of_two(%useful, %design[blocks]))
  } else {
    cute.yield %fewest
  }
  // A static count of chunks makes their addresses static, though more blocks leave some empty.
  %filled_chunks = cute.ceil_div(%pieces, %threads * %blocks)
  %chunks = cute.where(is_static(%most_chunks), %most_chunks, %filled_chunks)
  // Rows of one kind of head lie a `period` apart, if a group's teams take neighbours.
  %drift = cute.where(%skewed, or(%design[drift] * %teams, %width), %width)
  %period = cute.let(%width / and(%drift, -%drift))
  %kinds = cute.where(and(not(is_none(%design[groups])), gt(%fewest, 2)), @narrow(%period), 1)
  %tiling = cute.make_struct(
      columns = %design[columns], body = %body, rows = %design[rows], width = %width,
      skewed = %skewed, span = where(is_static(%threads), %threads, %line), threads = %threads,
      teams = %teams, blocks = %blocks, part = ceil_div(%pieces, 32 * %blocks) * 256,
      chunks = %chunks, held = min(%chunks, %room), stages = %stages, kinds = %kinds,
      first_wave = sm_count() * ceil_div(2048, %threads * %teams),
      lookahead = ceil_div(%design[lookahead] / %design[bits], %pieces),
      reserve = %design[reserve],
      has_rows = and(is_none(%design[groups]), @is_known(eq(%teams, 1))),
      holds_all = @is_known(le(%chunks, %room)))
  %bytes = cute.let(%tiling[held] * %threads * %teams * where(%design[reduces], %piece_bytes, 0))
  %groups = cute.call @count_groups(%design, %tiling, %period / %kinds)
  %cluster = cute.where(gt(%design[blocks], 1), %blocks, none)
  %least = cute.if or(is_none(%design[in_flight]), eq(%width, 1)) {
    cute.yield 0
  } else {
    %of_block = cute.let(ceil_div(%pieces, %blocks) * %teams * %design[bits])
    cute.yield target_smem() / max(2, ceil_div(%design[in_flight], %of_block)) - 2048
  }
  cute.launch %kernel(%tiling, %operands) grid(%groups * %blocks) block(%threads, %teams)
      cluster(%cluster) smem(max(%least, %design[reserve] + %bytes)) registers(%design[registers])
  cute.return %groups + where(gt(%groups, 0), %kinds - 1, 0)
}

// Those of a team in each of its `blocks`. Only a reduction needs a power of two, or whole warps.
cute.func private @count_threads(%design, %pieces, %blocks, %line, %skewed) {
  %of_block = cute.ceil_div(%pieces, %blocks)
  %enough = cute.ceil_div(%of_block,
                          %design[thread_pieces] * where(gt(%blocks, 1), %design[in_cluster], 1))
  // A team that has a multiprocessor to itself takes all the threads that shorten its rounds.
  %is_alone = cute.and(not(is_none(%design[groups])), gt(2 * %enough, %design[filled]))
  %all = cute.ceil_div(%of_block, ceil_div(%of_block, %design[filled]))
  %needed = cute.max(where(%is_alone, %all, %enough),
                     where(and(is_static(%pieces), not(%skewed)), min(%pieces, %line), %line))
  %rounded = cute.if @is_known(and(not(%design[reduces]), eq(%blocks, 1), is_static(%needed))) {
    cute.yield %needed
  } else {
    cute.yield where(and(le(%needed, 32), eq(%blocks, 1)), @power_of_two(%needed, 32),
                     ceil_div(%needed, 32) * 32)
  }
  cute.return min(%rounded, %design[threads])
}

// For `blocks` that each have that many pieces. A second stage hides a cluster's slow reduction.
cute.func private @count_stages(%design, %pieces, %blocks) {
  %both = cute.let(%pieces * (2 * %design[bits] + %design[fixed_bits]))
  %needs_one = cute.or(gt(%both, target_smem() - %design[reserve]),
                       and(eq(%blocks, 1), ge(%pieces * %design[bits], %design[stage_bytes])))
  cute.return where(@is_known(%needs_one), 1, %design[stages])
}

// A cluster lies within one group of multiprocessors, so large ones leave some of those unused.
// Groups that walk are a `multiple` of that many, and each kind of head but one adds a walk.
cute.func private @count_groups(%design, %tiling, %multiple) {
  %all = cute.ceil_div(%design[rows], %tiling[teams])
  %groups = cute.if is_none(%design[groups]) {
    cute.yield %all
  } else {
    %usable = cute.where(gt(%tiling[blocks], 2), sm_count() * 7 / 8, sm_count())
    %most = cute.min(%design[groups] - (%tiling[kinds] - 1), %usable / %tiling[blocks])
    cute.yield min(%all, max(1, %most / %multiple) * %multiple)
  }
  cute.return %groups
}

// The least power of two that reaches `count`, or else the greatest up to the static `most`.
cute.func private @power_of_two(%count, %most) {
  %power = cute.static_for %i = 1 to @ceil_log2(%most + 1) carry(%so_far = 1) {
    cute.yield where(lt(%so_far, %count), shl(1, %i), %so_far)
  }
  cute.return %power
}
