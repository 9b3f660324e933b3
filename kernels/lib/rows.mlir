// The tiling of a kernel that works along the last mode, for any rank, extents and strides.
//
// A team of threads takes a row: a few lanes for a short one, and a whole block for a long one.
// The row is cut into chunks, of which each thread takes some vectors. The team is large enough for
// one chunk to be the whole row, if a block allows. A kernel keeps chunk 0 in registers, and reads
// any others twice, the second time from the cache.
cute.import "checks.mlir"
cute.import "integers.mlir"
cute.import "reduce.mlir"
cute.import "vectors.mlir"

// Launches kernel(tiling, x, y) or kernel(tiling, x, weights, y), with each as (column, row).
// A team has at most `threads`, each of which takes at most `thread_bytes` of a chunk.
cute.func @launch_rows(%kernel, %x, %weights, %y, %threads, %thread_bytes) {
  cute.call @require_float(%x, "x")
  cute.call @require_same_type(%x, "x", %y, "y")
  cute.call @require_same_extents(%x, "x", %y, "y")
  cute.call @require_output(%y, "y")
  %from = cute.call @as_rows(%x)
  %to = cute.call @as_rows(%y)
  %w = cute.call @as_rows(where(is_none(%weights), %x, %weights))
  %job = cute.make_struct(kernel = %kernel, weighted = not(is_none(%weights)),
                          threads = %threads, thread_bytes = %thread_bytes)
  cute.if and(@has_vectors(%from), @has_vectors(%w), @has_vectors(%to)) {
    cute.call @launch_teams(%job, @with_vectors(%from), @with_vectors(%w), @with_vectors(%to))
  } else {
    cute.call @launch_teams(%job, %from, %w, %to)
  }
}

// This thread's values of one chunk, in f32, with `padding` beyond the row's end. A tensor of one
// row, such as the weights, serves all rows.
cute.func @load_chunk(%tiling, %tensor, %chunk, %padding = 0) {
  %part = cute.call @thread_part(%tiling, %tensor, %chunk)
  %values = cute.make_fragment_like(%part)
  cute.fill(%values, %padding)
  cute.copy(%part, %values) if @inside(%tiling, %chunk)
  cute.return convert(%values, f32)
}

cute.func @store_chunk(%tiling, %tensor, %chunk, %values) {
  %part = cute.call @thread_part(%tiling, %tensor, %chunk)
  cute.copy(convert(%values, element_type(%tensor)), %part) if @inside(%tiling, %chunk)
}

// Combines a value of each thread of the row's team.
cute.func @row_reduce(%tiling, %value, %op, %neutral) {
  cute.return @team_reduce(%value, %op, %neutral, %tiling[team], once = true)
}

cute.func @require_float(%t, %name) {
  %type = cute.element_type(%t)
  cute.assert(or(eq(%type, f32), eq(%type, f16), eq(%type, bf16)),
              "'{}' must hold f32, f16 or bf16, but holds {}", %name, %type)
}

// Chooses the team. A row of unknown length gets one of two kernels: with a few lanes, or with as
// many warps as it turns out to need.
cute.func private @launch_teams(%job, %x, %w, %y) {
  %width = cute.min(max_vector(%x), max_vector(%w), max_vector(%y))
  %vectors = cute.ceil_div(size<[0]>(%x), %width)
  // Under a run-time stride, each of a thread's values needs registers for its address too.
  %most = cute.where(is_static((get_stride(%x)[0], get_stride(%w)[0], get_stride(%y)[0])), 16, 4)
  %vector_bytes = cute.let(%width * max(bit_width(%x), bit_width(%w)) / 8)
  %repeats = cute.max(1, min(%job[thread_bytes] / %vector_bytes, %most))
  %needed = cute.ceil_div(%vectors, %repeats)
  %warps = cute.call @narrow(min(ceil_div(%needed, 32), ceil_div(%job[threads], 32)))
  cute.if is_static(%vectors) {
    // Even a short row gets enough lanes to read a whole cache line at once.
    %line = cute.min(%vectors, 32, 1024 / (%width * bit_width(%x)))
    %team = cute.where(le(%needed, 32), shl(1, @ceil_log2(max(%needed, %line))), 32 * %warps)
    %fewer = cute.min(%repeats, ceil_div(%vectors, %team))
    cute.call @launch(%job, %x, %w, %y, %team, (%width, %fewer), ceil_div(%vectors, %team * %fewer))
  } else if le(%needed, 8) {
    cute.call @launch(%job, %x, %w, %y, 8, (%width, %repeats), 1)
  } else {
    %team = cute.let(32 * %warps)
    cute.call @launch(%job, %x, %w, %y, %team, (%width, %repeats), ceil_div(%needed, %team))
  }
}

// `values` is the shape of a thread's part of a chunk: (width of a vector, vectors).
cute.func private @launch(%job, %x, %w, %y, %team, %values, %chunks) {
  %teams = cute.where(is_static(%team), where(le(%team, 32), 128 / max(%team, 1), 1), 1)
  // A thread's vectors lie a static distance apart, so that they need one address between them.
  %span = cute.where(is_static(%team), %team, 32)
  %round = cute.let(%span * %values[0])
  %tiling = cute.make_struct(
      columns = size<[0]>(%x), rows = size<[1]>(%x), chunks = %chunks, team = %team, teams = %teams,
      values = (%values:(1, %round)),
      starts = ((%span, %team / %span):(%values[0], %round * %values[1])))
  %kernel = cute.let(%job[kernel])
  %blocks = cute.ceil_div(%tiling[rows], %teams)
  // With 64 registers a thread, a block of any size fits. One of several teams is small.
  %registers = cute.where(gt(%teams, 1), 80, 64)
  cute.if %job[weighted] {
    cute.launch %kernel(%tiling, %x, %w, %y) grid(%blocks) block(%team, %teams) registers(%registers)
  } else {
    cute.launch %kernel(%tiling, %x, %y) grid(%blocks) block(%team, %teams) registers(%registers)
  }
}

// The modes in reverse, as (last mode, all others).
cute.func private @as_rows(%tensor) {
  cute.assert(and(ge(rank(%tensor), 1), le(depth(%tensor), 1)),
              "rows need a flat shape with at least one mode, but got {}", get_shape(%tensor))
  %rows = cute.if eq(rank(%tensor), 1) {
    cute.yield append(%tensor, "1:0")
  } else {
    %others = cute.static_for %i = 3 to rank(%tensor) + 1 carry(%order = (-2,)) {
      cute.yield append(%order, -%i)
    }
    cute.yield permute(%tensor, (-1, %others))
  }
  cute.return %rows
}

cute.func private @own_row(%tiling) {
  cute.return block_idx() * %tiling[teams] + where(eq(%tiling[teams], 1), 0, thread_idx(1))
}

// The column of this thread's first value in a chunk.
cute.func private @start(%tiling, %chunk) {
  %length = cute.let(%tiling[team] * size(%tiling[values]))
  cute.return %chunk * %length + layout_eval(thread_idx(), %tiling[starts])
}

cute.func private @thread_part(%tiling, %tensor, %chunk) {
  %row = cute.let(%tensor[_, @own_row(%tiling)])
  cute.return composition(domain_offset(%row, @start(%tiling, %chunk)), %tiling[values])
}

// Which of those values exist. A team past the last row has none, but takes part in the shuffles.
cute.func private @inside(%tiling, %chunk) {
  %exists = cute.or(eq(%tiling[teams], 1), lt(@own_row(%tiling), %tiling[rows]))
  %left = cute.sub(where(%exists, %tiling[columns], 0), @start(%tiling, %chunk))
  cute.return in_bounds(make_tensor(0, %tiling[values]), @narrow(min(%left, 1073741824)))
}
