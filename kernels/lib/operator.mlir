// What surrounds the main kernel of a GEMM operator. docs/operators.md describes the arguments.
//
// Before it, an operand that it cannot read is packed into the workspace. If K is split, it leaves
// one partial product for each part there, and a last kernel adds them in order and fuses the rest.
cute.import "activations.mlir"
cute.import "fusion.mlir"
cute.import "matmul.mlir"
cute.import "schedulers.mlir"

// Calls `launch(design, problem)`. The problem has `a` (M,K,L), `b` (N,K,L), `d` (M,N,L * splits),
// an `epilogue`, `splits` and `counter`. Part s of batch l goes to batch l * splits + s of d.
cute.func @run_operator(%launch, %design, %a, %b, %d, %epilogue, %activation, %workspace, %type) {
  %ma, %mb, %md = cute.call @gemm_operands(@packed(%a, @field(%workspace, "a")),
                                           @packed(%b, @field(%workspace, "b")), %d)
  %swapped = cute.call @is_column_major(permute(%d, (1, 2, 0)))
  %fused = cute.call @make_epilogue(%epilogue, %activation, %type, %swapped)
  %partials = cute.call @oriented(@field(%workspace, "partials"), %swapped)
  %problem = cute.make_struct(a = %ma, b = %mb, d = %md, epilogue = %fused, splits = 1,
                              counter = @field(%workspace, "counter"))
  cute.if gt(size(%md), 0) {
    cute.if is_none(%partials) {
      cute.call %launch(%design, %problem)
    } else {
      %splits = cute.call @narrow(size<[2]>(%partials) / size<[2]>(%md))
      cute.call %launch(%design, update_struct(%problem, d = %partials, splits = %splits,
                                               epilogue = @make_epilogue(none, none, %type, false)))
      %tiles = cute.call @count_tiles(%md, (8, 128))
      cute.launch @finish_kernel(%partials, %splits, %fused, %md, %tiles)
          grid(size(%tiles)) block(256)
    }
  }
}

// How many tiles cover each mode of (M,N,L), in 32 bits.
cute.func @count_tiles(%t, %tile) {
  %tiles = cute.ceil_div(get_shape(%t), (%tile[0], %tile[1], 1))
  cute.assert(lt(size(%tiles), 1073741824), "{} tiles are too many", size(%tiles))
  cute.return (@narrow(%tiles[0]), @narrow(%tiles[1]), @narrow(%tiles[2]))
}

cute.func private @field(%struct, %name) {
  %value = cute.if is_none(%struct) {
    cute.yield none
  } else {
    cute.yield at(%struct, %name)
  }
  cute.return %value
}

cute.func private @oriented(%t, %swapped) {
  %result = cute.if is_none(%t) {
    cute.yield none
  } else {
    cute.yield permute(%t, where(%swapped, (2, 1, 0), (1, 2, 0)))
  }
  cute.return %result
}

cute.func private @make_epilogue(%given, %activation, %type, %swapped) {
  cute.return make_struct(
      type = %type, activation = %activation,
      alpha = @field(%given, "alpha"), beta = @field(%given, "beta"),
      c = @oriented(@field(%given, "c"), %swapped),
      bias = @oriented(@field(%given, "bias"), %swapped),
      scale_a = @oriented(@field(%given, "scale_a"), %swapped),
      scale_b = @oriented(@field(%given, "scale_b"), %swapped),
      aux = @oriented(@field(%given, "aux"), %swapped))
}

cute.func private @block_origin(%tiles, %tile) {
  %at = cute.idx2crd(@narrow(block_idx()), (%tiles[1], %tiles[0], %tiles[2]))
  %wide = cute.let((convert(%at[1], i64), convert(%at[0], i64)))
  cute.return (%wide[0] * %tile[0], %wide[1] * %tile[1], %at[2])
}

// ---- Packing

// `t`, or else `room` with a copy of it. A batch of `room` with stride 0 is written once.
cute.func private @packed(%t, %room) {
  cute.if not(is_none(%room)) {
    %swapped = cute.call @is_column_major(permute(%room, (1, 2, 0)))
    %from = cute.call @oriented(%t, %swapped)
    %to = cute.call @oriented(%room, %swapped)
    // Lanes go along the mode that is contiguous in the source, and each writes 16 bytes.
    %threads = cute.where(@is_column_major(%from), "(32,8):(1,32)", "(8,32):(32,1)")
    %copy = cute.make_tiled_copy(%threads, (1, 128 / bit_width(%to)))
    %all = cute.call @count_tiles(%to, %copy[tile])
    %copies = cute.where(eq(get_stride(%to)[2], 0), min(1, %all[2]), %all[2])
    %tiles = cute.let((%all[0], %all[1], %copies))
    cute.launch @pack_kernel(%copy, %from, %to, %tiles) grid(size(%tiles)) block(%copy[threads])
  }
  cute.return where(is_none(%room), %t, %room)
}

cute.kernel @pack_kernel(%copy, %from, %to, %tiles) {
  %share = cute.call @make_share(@by_copy, %copy, thread_idx(), %copy[tile],
                                 @block_origin(%tiles, %copy[tile]))
  cute.grid_release
  cute.grid_wait
  cute.call @write_share(%share, @read_share(%share, %from), %to)
}

// ---- Adding the parts of K

// A thread adds four neighbours.
cute.kernel @finish_kernel(%partials, %splits, %epilogue, %d, %tiles) {
  %copy = cute.make_tiled_copy("(8,32):(32,1)", (1, 4))
  %origin = cute.call @block_origin(%tiles, %copy[tile])
  %place = cute.tuple_add(%origin, (thread_idx() / 32, rem(thread_idx(), 32) * 4))
  cute.grid_release
  cute.grid_wait
  cute.if in_bounds(%place, %d) {
    %first = cute.domain_offset(%partials, (%place[0], %place[1], %place[2] * %splits))
    %parts = cute.make_tensor(get_iterator(%first), ((4, %splits):(1, get_stride(%partials)[2])))
    %left = cute.call @narrow(min(4, size<[1]>(%d) - %place[1]))
    %sums = cute.if eq(%left, 4) {
      cute.yield @add_parts(%parts, 4, 8)
    } else {
      cute.yield @add_parts(%parts, %left, 1)
    }
    %share = cute.call @make_share(@by_copy, %copy, thread_idx(), %copy[tile], %origin)
    cute.call @write_share(%share, @fuse(%epilogue, %sums, %share), %d)
  }
}

// Adds the first `count` values of each part, with the loads of `batch` parts in flight at once.
cute.func private @add_parts(%parts, %count, %batch) {
  %sums = cute.make_fragment(4, element_type(%parts))
  cute.fill(%sums, 0)
  cute.for %first = 0 to size<[1]>(%parts) step %batch {
    %values = cute.make_fragment((4, %batch), element_type(%parts))
    cute.fill(%values, 0)
    cute.static_for %i = 0 to %batch {
      %from = cute.make_tensor(get_iterator(%parts) + (%first + %i) * get_stride(%parts)[1], 4)
      cute.if is_static(%count) {
        cute.copy(%from, %values[_, %i]) if lt(%first + %i, size<[1]>(%parts))
      } else {
        cute.copy(%from, %values[_, %i]) if in_bounds(make_identity_tensor(4), %count)
      }
    }
    cute.copy(%sums + reduce(%values, add, (_, 0)), %sums)
  } {no_unroll}
  cute.return %sums
}
