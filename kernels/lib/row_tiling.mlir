// Launches a kernel that keeps whole rows in shared memory, for any rank, extents and strides.
//
// A team takes a row: a few lanes for a short one, some warps for a longer one, and a cluster for
// one that is too long for a block, or if there are too few rows to fill the GPU. The row is cut
// into chunks, of which each thread takes 8 values. lib/row_buffers.mlir moves those.
cute.import "checks.mlir"
cute.import "integers.mlir"
cute.import "rows.mlir"
cute.import "vectors.mlir"

// How to share out the rows of `x`, of which a thread keeps `bits` for each column in each of
// `stages`, and `fixed_bits` that serve all rows.
//
// A thread should keep `thread_bytes`, and a team has at most `threads` in a block. Small teams
// are put together into blocks of `filled` threads. Above `block_bytes` a row is split among
// blocks, which are a cluster of at most `cluster` if the kernel `reduces`. The kernel has
// `reserve` bytes of other shared memory. With `groups`, at most that many blocks or clusters are
// launched, all at once, and they walk over the rows.
cute.func @row_design(%x, %bits, %threads, %thread_bytes, %block_bytes, %cluster, %filled = 128,
                      %reduces = true, %stages = 1, %fixed_bits = 0, %reserve = 1024,
                      %registers = 64, %groups = none) {
  cute.call @require_count(%threads, "threads", 1024)
  cute.call @require_count(%thread_bytes, "thread_bytes")
  cute.call @require_count(%block_bytes, "block_bytes")
  cute.call @require_count(%cluster, "cluster", 16)
  %rows = cute.call @as_rows(%x)
  cute.assert(lt(size<[0]>(%rows), shl(1, 30)), "a row must be shorter than 2^30, but has {}",
              size<[0]>(%rows))
  %largest = cute.where(lt(target_sm(), 90), 1, where(lt(target_sm(), 110), 16, 8))
  %piece_bytes = cute.let(%bits * %stages + %fixed_bits)
  %room = cute.let((target_smem() - %reserve) / %piece_bytes)
  %team = cute.let(min(ceil_div(%threads, 32), %room / 32) * 32)
  %block = cute.min(%filled, %room / 32 * 32)
  cute.return make_struct(
      columns = @narrow(size<[0]>(%rows)), rows = size<[1]>(%rows), element_bits = bit_width(%x),
      piece_bytes = %piece_bytes, threads = %team, filled = %block, room = %room,
      thread_pieces = max(1, min(%thread_bytes / %bits, %room / %block)),
      block_pieces = max(1, min(%block_bytes / %bits, %room)),
      blocks = where(%reduces, min(%cluster, %largest), 65536), reduces = %reduces,
      stages = %stages, reserve = %reserve, registers = %registers, groups = %groups)
}

// Launches kernel(tiling, operands), and returns the count of groups. `vectors` says whether
// `@has_row_vectors` holds for every operand that has columns. If not, but they are all `in_step`,
// chunks start before the row, on a multiple of 16 bytes, and only its ends move one by one.
cute.func @launch_row_kernel(%kernel, %design, %operands, %vectors, %in_step = false) {
  %width = cute.let(128 / %design[element_bits])
  %groups = cute.if %vectors {
    cute.yield @launch(%kernel, %design, %operands, %width)
  } else if and(%in_step, ge(%design[columns], 1024)) {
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

// Whether the rows of both are contiguous, and lie alike between multiples of 16 bytes.
cute.func @are_in_step(%a, %b) {
  %alike = cute.let(eq(bit_width(%a), bit_width(%b)))
  %apart = cute.sub(ptr_to_int(get_iterator(%a)), ptr_to_int(get_iterator(%b)))
  %strides = cute.let((get_stride(%a)[-1], get_stride(%b)[-1]))
  %first = cute.and(%alike, where(is_static(%strides), eq(%strides, (1, 1)), false),
                    eq(rem(%apart, 16), 0))
  %all = cute.static_for %mode = 0 to rank(%a) - 1 carry(%so_far = %first) {
    %drift = cute.sub(get_stride(%a)[%mode], get_stride(%b)[%mode])
    cute.yield and(%so_far, eq(rem(%drift, 128 / bit_width(%a)), 0))
  }
  cute.return %all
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
  %pieces = cute.max(1, ceil_div(%design[columns] + where(%skewed, %width - 1, 0), 8))
  %fewest = cute.call @power_of_two(ceil_div(%pieces, %design[block_pieces]), %design[blocks])
  // Even a short row gets enough lanes to read a whole cache line at once.
  %line = cute.min(32, 1024 / (%width * %design[element_bits]))
  %needed = cute.ceil_div(ceil_div(%pieces, %fewest), %design[thread_pieces])
  %least = cute.where(is_static(%pieces), min(%pieces, %line), %line)
  %threads = cute.where(and(le(%needed, 32), eq(%fewest, 1)),
                        @power_of_two(max(%needed, %least), 32),
                        min(ceil_div(%needed, 32) * 32, %design[threads]))
  %teams = cute.where(gt(%fewest, 1), 1, max(1, %design[filled] / %threads))
  %room = cute.let(%design[room] / (%threads * %teams))
  %most_chunks = cute.ceil_div(%pieces, %threads * %fewest)
  %blocks = cute.if and(gt(%design[blocks], 1), eq(%teams, 1), ge(%pieces, 2048)) {
    %to_fill = cute.let(sm_count() / max(%design[rows], 1))
    %useful = cute.call @narrow(min(%to_fill, %pieces / 512))
    cute.yield max(%fewest, @power_of_two(%useful, %design[blocks]))
  } else {
    cute.yield %fewest
  }
  %chunks = cute.ceil_div(%pieces, %threads * %blocks)
  %tiling = cute.make_struct(
      columns = assume_divisible(%design[columns], where(%skewed, 1, %width)),
      rows = %design[rows], width = %width, skewed = %skewed,
      span = where(is_static(%threads), %threads, %line), threads = %threads, teams = %teams,
      blocks = %blocks, chunks = %chunks, most_chunks = %most_chunks, held = min(%chunks, %room),
      stages = %design[stages], reserve = %design[reserve],
      holds_all = where(is_static(%most_chunks), le(%most_chunks, %room), false))
  %bytes = cute.let(%tiling[held] * %threads * %teams * %design[piece_bytes])
  %groups = cute.call @count_groups(%design, %teams, %blocks)
  %cluster = cute.where(and(%design[reduces], gt(%design[blocks], 1)), %blocks, none)
  cute.launch %kernel(%tiling, %operands) grid(%groups * %blocks) block(%threads, %teams)
      cluster(%cluster) smem(%design[reserve] + %bytes) registers(%design[registers])
  cute.return %groups
}

// A cluster lies within one group of multiprocessors, so large ones leave some of those unused.
cute.func private @count_groups(%design, %teams, %blocks) {
  %all = cute.ceil_div(%design[rows], %teams)
  %groups = cute.if is_none(%design[groups]) {
    cute.yield %all
  } else {
    %usable = cute.where(gt(%blocks, 2), sm_count() * 7 / 8, sm_count())
    cute.yield min(%all, %design[groups], max(1, %usable / %blocks))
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
