// What attention kernels share: their operands, their sequences, and which keys a query sees.
//
// Operands are (B,H,S,D). Packed sequences follow each other along S, with a B of 1. In a paged
// cache, B of `k` and `v` counts pages, and S the keys of one.
cute.import "matmul.mlir"

// The `options` of an attention kernel. docs/attention.md says what each means. `left` and `right`
// are the sides of the window, so causal attention has a `right` of 0.
cute.func @attention_options(%scale, %left = none, %right = none, %bottom_right = 0,
                             %softcap = none, %bias = none, %aux = none, %q_starts = none,
                             %k_starts = none, %page_table = none, %lengths = none) {
  cute.return make_struct(scale = %scale, left = %left, right = %right,
                          bottom_right = %bottom_right, softcap = %softcap, bias = %bias,
                          aux = %aux, q_starts = %q_starts, k_starts = %k_starts,
                          page_table = %page_table, lengths = %lengths)
}

// Checks an operand (B,H,S,D) of the type of `q`, and returns it as (S,D,H,B).
cute.func @heads_last(%t, %name, %q) {
  cute.assert(and(eq(depth(%t), 1), eq(rank(%t), 4)),
              "'{}' must have the modes (B,H,S,D), but has the shape {}", %name, get_shape(%t))
  cute.assert(or(eq(element_type(%t), f16), eq(element_type(%t), bf16)),
              "'{}' must hold f16 or bf16, but holds {}", %name, element_type(%t))
  cute.call @require_same_type(%q, "q", %t, %name)
  cute.assert(or(eq(get_stride(%t)[3], 1), eq(size(%t), 0)),
              "'{}' must be contiguous along D, but has a stride of {}", %name, get_stride(%t)[3])
  cute.call @require_forward(%t, %name)
  cute.return @with_aligned_lines(permute(%t, (2, 3, 1, 0)), %name)
}

// In host code: all but the data, from `q` and `k` as (S,D,H,B). `queries` and `keys` bound the
// length of any sequence, `sharing` query heads use one head of keys, and `score` is a user's hook.
cute.func @attention_problem(%q, %k, %options, %score = none) {
  %packed = cute.not(is_none(%options[q_starts]))
  %paged = cute.not(is_none(%options[page_table]))
  %sequences = cute.if %packed {
    cute.yield size(%options[q_starts]) - 1
  } else {
    cute.yield size<[3]>(%q)
  }
  %keys = cute.if %paged {
    cute.yield min(1, size<[3]>(%k)) * size<[0]>(%k) * size<[1]>(%options[page_table])
  } else {
    cute.yield size<[0]>(%k)
  }
  %rows = cute.max(size<[0]>(%q) * size<[2]>(%q) * size<[3]>(%q), %keys)
  cute.assert(le(%rows, 1073741824), "{} queries or keys are more than 2^30", %rows)
  %longest = cute.max(size<[0]>(%q), %keys)
  cute.return make_struct(
      options = %options, score = %score, packed = %packed, paged = %paged,
      sequences = @narrow(%sequences), queries = @narrow(size<[0]>(%q)), keys = @narrow(%keys),
      heads = @narrow(size<[2]>(%q)),
      sharing = @narrow(max(1, size<[2]>(%q) / max(1, size<[2]>(%k)))),
      left = @window_side(%options[left], %longest),
      right = @window_side(%options[right], %longest))
}

// It has 32 bits, and so has its sum with any position.
cute.func private @window_side(%side, %longest) {
  %narrow = cute.if is_none(%side) {
    cute.yield none
  } else {
    %reach = cute.where(is_static(%side), %side, min(%side, %longest))
    cute.assert(and(ge(%reach, 0), le(%reach, 536870912)),
                "a side of the window must be from 0 to 2^29, not {}", %side)
    cute.yield @narrow(%reach)
  }
  cute.return %narrow
}

// Sequence `index`: its counts of `queries` and `keys`, its `batch` in the operands, and where it
// starts along their S. What is read from the device is clamped, so it never leads outside them.
cute.func @sequence_of(%problem, %index) {
  %options = cute.let(%problem[options])
  %q_start, %queries = cute.call @stretch(%options[q_starts], "q_starts", %index, %problem[queries])
  %k_start, %room = cute.call @stretch(%options[k_starts], "k_starts", %index, %problem[keys])
  %keys = cute.if not(is_none(%options[lengths])) {
    %length = cute.call @narrow(%options[lengths][%index])
    cute.assert(and(ge(%length, 0), le(%length, %room)),
                "'lengths' has {} for sequence {}, whose {} 0 to {} keys", %length, %index,
                where(%problem[paged], "pages hold", "cache holds"), %room)
    cute.yield max(0, min(%length, %room))
  } else {
    cute.yield %room
  }
  cute.return @make_sequence(%problem, %index, %q_start, %queries, %k_start, %keys)
}

// The same from its numbers. Query i lines up with key i + `shift`.
cute.func @make_sequence(%problem, %index, %q_start, %queries, %k_start, %keys) {
  cute.return make_struct(
      index = %index, batch = where(%problem[packed], 0, %index), q_start = %q_start,
      queries = %queries, k_start = %k_start, keys = %keys,
      shift = where(ne(%problem[options][bottom_right], 0), %keys - %queries, 0))
}

cute.func private @stretch(%starts, %name, %index, %total) {
  %start, %length = cute.if is_none(%starts) {
    cute.yield 0, %total
  } else {
    %from = cute.call @narrow(%starts[%index])
    %to = cute.call @narrow(%starts[%index + 1])
    cute.assert(and(ge(%from, 0), le(%from, %to), le(%to, %total)),
                "'{}' puts sequence {} at {} to {}, but must rise within 0 to {}", %name, %index,
                %from, %to, %total)
    %first = cute.max(0, min(%from, %total))
    cute.yield %first, max(%first, min(%to, %total)) - %first
  }
  cute.return %start, %length
}

// A grid can cover packed sequences without their lengths. If each of the `total` positions is
// `repeat` rows, this many tiles of `rows` are enough.
cute.func @most_packed_tiles(%problem, %total, %rows, %repeat = 1) {
  cute.return %total * %repeat / %rows + %problem[sequences]
}

// Of those, tile `index` is a sequence and a tile in it, which may lie past its end.
cute.func @find_packed_tile(%starts, %total, %index, %rows, %repeat = 1) {
  %found, %end = cute.while carry(%low = 0, %high = @narrow(size(%starts)) - 1) {
    cute.yield gt(%high - %low, 1)
  } do {
    %middle = cute.let(%low + (%high - %low) / 2)
    %is_before = cute.le(@first_tile(%starts, %total, %middle, %rows, %repeat), %index)
    cute.yield where(%is_before, %middle, %low), where(%is_before, %high, %middle)
  }
  %tile = cute.let(%index - @first_tile(%starts, %total, %found, %rows, %repeat))
  cute.return %found, where(lt(%tile, 0), %total * %repeat / %rows + 1, %tile)
}

cute.func private @first_tile(%starts, %total, %index, %rows, %repeat) {
  cute.return max(0, min(@narrow(%starts[%index]), %total)) * %repeat / %rows + %index
}

// Whether all tiles of a sequence have equally many blocks to compute.
cute.func @has_even_tiles(%problem) {
  cute.return and(is_none(%problem[left]), is_none(%problem[right]),
                  is_none(%problem[options][bias]))
}

// The first key that any of `count` queries from `query` on sees, and the end of those keys. If
// they see none, the end is not past the first.
cute.func @visible_keys(%problem, %sequence, %query, %count) {
  %inside = cute.min(%count, %sequence[queries] - %query)
  %first, %end = cute.call @reach(%query + %sequence[shift], %inside, %problem[left],
                                  %problem[right], %sequence[keys])
  cute.return %first, %end
}

// The same for the queries that see any of `count` keys.
cute.func @visible_queries(%problem, %sequence, %key, %count) {
  %first, %end = cute.call @reach(%key - %sequence[shift], min(%count, %sequence[keys] - %key),
                                  %problem[right], %problem[left], %sequence[queries])
  cute.return %first, %end
}

// The part of 0 to `length` that lies at most `before` and `after` around `count` positions from
// `start` on. A side that is `none` is open.
cute.func @reach(%start, %count, %before, %after, %length) {
  %first = cute.if is_none(%before) {
    cute.yield 0
  } else {
    cute.yield max(0, %start - %before)
  }
  %end = cute.if is_none(%after) {
    cute.yield %length
  } else {
    cute.yield min(%length - %after, %start + %count) + %after
  }
  cute.return %first, %end
}

// Whether a tile of (queries, keys) at (`query`, `key`) has a key that one of its queries does not
// see, or that lies past the end.
cute.func @is_cut(%problem, %sequence, %query, %key, %tile) {
  %first, %end = cute.call @reach(%query + %sequence[shift] + %tile[0] - 1, 2 - %tile[0],
                                  %problem[left], %problem[right], %sequence[keys])
  cute.return or(where(is_none(%problem[left]), false, lt(%key, %first)), gt(%key + %tile[1], %end))
}

// In host code: a view of (S,D,H,1) for TMA, in which a box at @ragged_origin ends with its
// stretch of rows: the rest reads as zeros, and is not written.
//
// The view has 2^30 rows, and a stretch is the last of them. A fourth mode moves them to where it
// ends, and a fifth takes the 2^30 rows back, since addresses wrap at 2^64. The view cannot simply
// start earlier: a GPU faults if a tensor map's address is not mapped.
cute.func @ragged_view(%t) {
  %stride = cute.get_stride(%t)
  cute.return make_tensor(
      get_iterator(%t),
      ((1073741824, size<[1]>(%t), size<[2]>(%t), size<[0]>(%t) + 1, 1073741825):
       (%stride[0], %stride[1], %stride[2], %stride[0], shl(1, 37) / bit_width(%t) - %stride[0])))
}

// In that view, the origin of position `row` of a stretch that has `length` from `start` on.
cute.func @ragged_origin(%start, %length, %row, %head) {
  cute.return (1073741824 - %length + %row, 0, %head, %start + %length, 1073741824)
}

// In host code: the view of (S,D,H,B) in which a box at @sequence_origin ends with its sequence.
cute.func @sequence_view(%problem, %t) {
  %view = cute.if %problem[packed] {
    cute.yield @ragged_view(%t)
  } else {
    cute.yield %t
  }
  cute.return %view
}

cute.func @sequence_origin(%problem, %start, %length, %row, %head, %batch) {
  cute.return where(%problem[packed], @ragged_origin(%start, %length, %row, %head),
                    (%row, 0, %head, %batch))
}
