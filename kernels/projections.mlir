// The linear layers of a model that generates: y = x w^T + bias + residual, for an x of up to 8 rows.
// `w2` and `w3` are more layers on the same x. With a `gate`, the product and its bias are first
// multiplied by silu(x gate^T + gate_bias). With a `norm`, x is first its RMSNorm, with that weight
// and `eps`, rounded to its own type. x and the weights hold f16, or all bf16. The sums are f32.
//
// Such products take as long as reading their weights, and a few microseconds for each launch. A
// multiprocessor has one block, which keeps x in shared memory. A tile is 16 rows of one weight, or 8
// of `w` and the same 8 of `gate`, and is the A of mma.sync. The warps share out K. Each thread
// copies its own operands through a ring of stages, so only the end of a tile needs a barrier.
cute.import "lib/activations.mlir"
cute.import "lib/integers.mlir"
cute.import "lib/matmul.mlir"
cute.import "lib/row_checks.mlir"

// x is (M,K), a weight (N,K), a bias (N), and an output and the residual (M,N). M and K are static.
// The weights' rows are contiguous, and they and their length are multiples of 16 bytes. A block asks
// L2 for its first `ahead` bytes while the kernel before it still runs.
cute.func @projections(%x, %w, %y, %bias = none, %residual = none, %gate = none, %gate_bias = none,
                       %w2 = none, %y2 = none, %bias2 = none, %w3 = none, %y3 = none, %bias3 = none,
                       %norm = none, %eps: f32 = 0.0, %ahead = 131072) {
  cute.call @require_input(%x)
  cute.call @require_per_column(%norm, "norm", %x)
  cute.assert(or(not(is_none(%gate)), is_none(%gate_bias)), "'gate_bias' needs a 'gate'")
  cute.call @require_layer(%x, %w, "w", %y, "y", %bias, "bias")
  cute.call @require_layer(%x, %gate, "gate", %y, "y", %gate_bias, "gate_bias", is_optional = true)
  cute.call @require_layer(%x, %w2, "w2", %y2, "y2", %bias2, "bias2")
  cute.call @require_layer(%x, %w3, "w3", %y3, "y3", %bias3, "bias3")
  cute.call @require_like_rows(%residual, "residual", %y, "y")
  %weights = cute.call @named(%w, "w", @named(%gate, "gate", @named(%w2, "w2", @named(%w3, "w3"))))
  %biases = cute.call @named(%bias, "bias", @named(%gate_bias, "gate_bias",
                             @named(%bias2, "bias2", @named(%bias3, "bias3", %weights))))
  %inputs = cute.call @named(%x, "x", @named(%norm, "norm", @named(%residual, "residual", %biases)))
  cute.call @require_row_output(%y, "y", %inputs)
  cute.call @require_row_output(%y2, "y2", @named(%y, "y", %inputs))
  cute.call @require_row_output(%y3, "y3", @named(%y, "y", @named(%y2, "y2", %inputs)))

  %first = cute.call @add_layer(none, %w, %y, %bias, %residual, %gate, %gate_bias)
  %layers = cute.call @add_layer(@add_layer(%first, %w2, %y2, %bias2), %w3, %y3, %bias3)
  %depth = cute.size<[1]>(%x)
  // A step takes 1024 of K: 4 vectors of 8 for each of a row's 32 threads.
  %steps = cute.ceil_div(%depth, 1024)
  %stages = cute.min(5, (target_smem() - 10240 - 2048 * %steps * size<[0]>(%x)) / 32768)
  cute.assert(gt(%stages, 0), "an 'x' of {} leaves no shared memory for the weights", get_shape(%x))
  %tiles = cute.let(%layers[total])
  %plan = cute.make_struct(layers = %layers, tiles = %tiles, depth = %depth, steps = %steps,
                           stages = %stages, ahead = %ahead)
  cute.launch @projection_kernel(%plan, %x, %norm, %eps)
      grid(ceil_div(%tiles, max(1, ceil_div(%tiles, sm_count())))) block(256) min_blocks(1)
}

cute.func private @require_input(%x) {
  cute.call @require_tensor(%x, "x")
  cute.assert(or(eq(element_type(%x), f16), eq(element_type(%x), bf16)),
              "'x' must hold f16 or bf16, but holds {}", element_type(%x))
  %shape = cute.get_shape(%x)
  cute.assert(and(is_static(%shape), eq(rank(%x), 2), eq(depth(%x), 1)),
              "'x' must have two static extents, not {}", %shape)
  cute.assert(and(gt(size(%x), 0), le(%shape[0], 8), eq(rem(%shape[1], 8), 0)),
              "'x' must have 1 to 8 rows, of a positive multiple of 8, but is {}", %shape)
}

cute.func private @require_layer(%x, %w, %w_name, %y, %y_name, %bias, %bias_name,
                                 %is_optional = false) {
  cute.if is_none(%w) {
    cute.assert(or(%is_optional, and(is_none(%y), is_none(%bias))), "'{}' and '{}' need a '{}'",
                %y_name, %bias_name, %w_name)
  } else {
    cute.call @require_same_type(%x, "x", %w, %w_name)
    cute.call @require_tensor(%y, %y_name)
    cute.call @require_shape(%y, %y_name, (size<[0]>(%x), get_shape(%y)[-1]))
    cute.call @require_shape(%w, %w_name, (size<[1]>(%y), size<[1]>(%x)))
    cute.assert(eq(get_stride(%w)[1], 1), "'{}' must be contiguous along K", %w_name)
    cute.call @require_float(%y, %y_name)
    cute.if not(is_none(%bias)) {
      cute.call @require_tensor(%bias, %bias_name)
      cute.call @require_shape(%bias, %bias_name, (size<[1]>(%y),))
    }
  }
}

cute.func private @require_shape(%t, %name, %shape) {
  cute.assert(eq(rank(%t), rank(%shape)), "'{}' must have {} modes, but has {}", %name,
              rank(%shape), rank(%t))
  cute.static_for %mode = 0 to rank(%shape) {
    cute.assert(eq(flatten(get_shape(%t))[%mode], %shape[%mode]),
                "'{}' must have the shape {}, not {}", %name, %shape, get_shape(%t))
  }
}

// The list `rest` with one more layer, unless `w` is none. `total` counts the tiles of the list.
cute.func private @add_layer(%rest, %w, %y, %bias, %residual = none, %gate = none,
                             %gate_bias = none) {
  %layers = cute.if is_none(%w) {
    cute.yield %rest
  } else {
    %columns = cute.where(is_none(%gate), 16, 8)
    %tiles = cute.call @narrow(ceil_div(size<[0]>(%w), %columns))
    cute.yield make_struct(
        upper = @with_aligned_lines(%w, "w"),
        lower = @with_aligned_lines(where(is_none(%gate), %w, %gate), "gate"), y = %y, bias = %bias,
        residual = %residual, gate_bias = %gate_bias, columns = %columns, tiles = %tiles,
        total = %tiles + where(is_none(%rest), make_struct(total = 0), %rest)[total], rest = %rest)
  }
  cute.return %layers
}

// Calls `f` with the layer that has `tile`, the tile's first column there, and `argument`.
cute.func private @in_layer(%layer, %tile, %f, %argument) {
  %result = cute.if or(is_none(%layer[rest]), lt(%tile, %layer[tiles])) {
    cute.yield %f(%layer, %tile * %layer[columns], %argument)
  } else {
    cute.yield @in_layer(%layer[rest], %tile - %layer[tiles], %f, %argument)
  }
  cute.return %result
}

// The start of a tile's row. Past the weight's end it is that of the last.
cute.func private @start_of_row(%layer, %column, %row) {
  %n = cute.min(%column + rem(%row, %layer[columns]), size<[0]>(%layer[upper]) - 1)
  cute.return where(lt(%row, 8), get_iterator(%layer[upper][%n, _]), get_iterator(%layer[lower][%n, _]))
}

cute.func private @tile_of(%turn) {
  cute.return @narrow(block_idx()) + %turn * @narrow(grid_dim())
}

cute.kernel @projection_kernel(%plan, %x, %norm, %eps) {
  %type = cute.element_type(%x)
  %stages = cute.let(%plan[stages])
  %parts = cute.alloc_smem_tensor(f32, (4, 32, 8, 2))
  %all = cute.alloc_smem_tensor(%type, (8, 256, 2, 4, %stages))
  %ring = cute.let(%all[_, thread_idx(), _, _, _])
  // (value, vector, row). The padding spreads rows over the banks.
  %inputs = cute.alloc_smem_tensor(%type, (8, 128 * %plan[steps] + 4, size<[0]>(%x)))
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, %type))
  %sums = cute.make_fragment_c(%mma, (16, 8))
  cute.grid_release
  cute.call @prefetch(%plan, %norm)
  cute.grid_wait

  // Loads return in order, so these go before the copies.
  %values = cute.call @load_vectors(%plan, %x)
  %scales = cute.call @load_vectors(%plan, %norm)
  cute.for %count = 0 to %stages {
    cute.call @fetch(%plan, %ring, %count)
  } {no_unroll}
  cute.if not(is_none(%norm)) {
    cute.call @normalize(%plan, %values, %scales, %eps)
  }
  cute.static_for %i = 0 to size<[1]>(%values) {
    cute.copy(%values[_, %i, _], %inputs[_, min(256 * %i + thread_idx(), size<[1]>(%inputs) - 1), _])
        if lt(256 * %i + thread_idx(), 128 * %plan[steps])
  }
  cute.sync_threads

  cute.for %turn = 0 to ceil_div(%plan[tiles] - @tile_of(0), @narrow(grid_dim())) {
    cute.fill(%sums, 0)
    cute.for %step = 0 to %plan[steps] {
      %count = cute.let(%turn * %plan[steps] + %step)
      cute.cp_async_wait(%stages - 1)
      cute.call @multiply(%mma, %ring[_, _, _, rem(%count, %stages)], %inputs, %step, %sums)
      cute.call @fetch(%plan, %ring, %count + %stages)
    } {no_unroll}
    // Two buffers take turns, so one barrier is enough.
    %buffer = cute.let(%parts[_, _, _, rem(%turn, 2)])
    cute.copy(coalesce(%sums), %buffer[_, lane_idx(), thread_idx() / 32])
    cute.sync_threads
    %done = cute.call @in_layer(%plan[layers], @tile_of(%turn), @store_tile, %buffer)
  } {no_unroll}
}

cute.func private @prefetch(%plan, %norm) {
  cute.if not(is_none(%norm)) {
    cute.for %i = 32 * thread_idx() to %plan[depth] step 32 * 256 {
      cute.ptx("prefetch.global.L2 [$0];", get_iterator(domain_offset(%norm, %i)))
    }
  }
  %length = cute.min(%plan[depth], %plan[ahead] / 32)
  cute.for %turn = 0 to max(1, %plan[ahead] / 32 / %plan[depth]) {
    cute.if lt(@tile_of(%turn), %plan[tiles]) {
      %row = cute.call @in_layer(%plan[layers], @tile_of(%turn), @start_of_row, thread_idx() / 16)
      cute.for %i = 64 * rem(thread_idx(), 16) to %length step 1024 {
        cute.ptx("prefetch.global.L2 [$0];", %row + %i)
      }
    }
  } {no_unroll}
}

// This thread's (value, vector, row) of a matrix or a vector, with zeros past K.
cute.func private @load_vectors(%plan, %t) {
  %loaded = cute.if is_none(%t) {
    cute.yield none
  } else {
    %rows = cute.call @as_rows(%t)
    %values = cute.make_fragment((8, ceil_div(%plan[steps], 2), size<[1]>(%rows)), element_type(%t))
    cute.fill(%values, 0)
    cute.static_for %i = 0 to size<[1]>(%values) {
      %vector = cute.let(256 * %i + thread_idx())
      cute.if lt(%vector, %plan[depth] / 8) {
        cute.static_for %row = 0 to size<[1]>(%rows) {
          cute.copy(local_tile(%rows[_, %row], 8, %vector), %values[_, %i, %row])
        }
      }
    }
    cute.yield %values
  }
  cute.return %loaded
}

cute.func private @normalize(%plan, %values, %scales, %eps) {
  %squares = cute.alloc_smem_tensor(f32, (8, size<[2]>(%values)))
  %wide = cute.convert(%values, f32)
  cute.static_for %row = 0 to size<[2]>(%values) {
    %sum = cute.warp_reduce(reduce(%wide[_, _, %row] * %wide[_, _, %row], add), add)
    cute.if eq(lane_idx(), 0) {
      cute.store(%squares, (thread_idx() / 32, %row), %sum)
    }
  }
  cute.sync_threads
  cute.static_for %row = 0 to size<[2]>(%values) {
    %rstd = cute.rsqrt(fma(@add_up(%squares[_, %row]), 1.0 / %plan[depth], %eps), fast = true)
    %normal = cute.let(%wide[_, _, %row] * %rstd * convert(%scales[_, _, 0], f32))
    cute.copy(convert(%normal, element_type(%values)), %values[_, _, %row])
  }
}

// Which 8 of K are this thread's vector `i` of a step. Two of them make up a line of 128 bytes.
cute.func private @vector_of(%step, %i) {
  cute.return 128 * %step + %i / 2 * 64 + thread_idx() / 32 * 8 + rem(%i, 2) * 4 + rem(lane_idx(), 4)
}

// Starts the copies of this block's step `count`, which counts through its tiles.
cute.func private @fetch(%plan, %ring, %count) {
  %tile = cute.call @tile_of(%count / %plan[steps])
  %atom = cute.make_copy_atom(cp_async_zfill, element_type(%ring))
  cute.if lt(%tile, %plan[tiles]) {
    cute.static_for %half = 0 to 2 {
      %row = cute.call @in_layer(%plan[layers], %tile, @start_of_row, lane_idx() / 4 + 8 * %half)
      cute.static_for %i = 0 to 4 {
        %vector = cute.call @vector_of(rem(%count, %plan[steps]), %i)
        cute.copy(%atom, make_tensor(%row + 8 * %vector, 8), %ring[_, %half, %i, rem(%count, %plan[stages])])
            if or(eq(rem(%plan[depth], 1024), 0), lt(%vector, %plan[depth] / 8))
      }
    }
  }
  cute.cp_async_commit
}

// A sum may take its terms in any order, so a thread's vector serves as its operand of two MMAs,
// both in the weights and in x. The last row of x stands in for those that it lacks.
cute.func private @multiply(%mma, %stage, %inputs, %step, %sums) {
  %weights = cute.make_fragment((8, 2, 4), element_type(%stage))
  %a = cute.make_fragment_a(%mma, (16, 32))
  %b = cute.make_fragment_b(%mma, (8, 32))
  %row = cute.min(lane_idx() / 4, size<[2]>(%inputs) - 1)
  cute.copy(%stage, %weights)
  cute.static_for %i = 0 to 4 {
    cute.copy(composition(%weights[_, _, %i], "(2,2,2,2):(1,8,2,4)"), coalesce(%a))
    cute.copy(%inputs[_, @vector_of(%step, %i), %row], coalesce(%b))
    cute.gemm(%mma, %a, %b, %sums)
  }
}

// `parts` is (value, lane, warp), as the MMA leaves them. A thread takes an element of y.
cute.func private @store_tile(%layer, %first, %parts) {
  %y = cute.let(%layer[y])
  %row = cute.let(thread_idx() / %layer[columns])
  %inner = cute.rem(thread_idx(), %layer[columns])
  %column = cute.let(%first + %inner)
  cute.if and(lt(%row, size<[0]>(%y)), lt(%column, size<[1]>(%y))) {
    %pairs = cute.let(%parts[_, rem(%inner, 8) * 4 + %row / 2, _])
    %sum = cute.call @plus(@add_up(%pairs[rem(%row, 2) + %inner / 8 * 2, _]), %layer[bias], %column)
    %gated = cute.if eq(%layer[columns], 8) {
      cute.yield %sum * @silu(@plus(@add_up(%pairs[rem(%row, 2) + 2, _]), %layer[gate_bias], %column))
    } else {
      cute.yield %sum
    }
    cute.store(%y, (%row, %column),
               convert(@plus(%gated, %layer[residual], (%row, %column)), element_type(%y)))
  }
  cute.return true
}

cute.func private @add_up(%terms) {
  %values = cute.make_fragment(size(%terms), f32)
  cute.copy(%terms, %values)
  cute.return reduce(%values, add)
}

cute.func private @plus(%sum, %t, %at) {
  %total = cute.if is_none(%t) {
    cute.yield %sum
  } else {
    cute.yield %sum + convert(%t[%at], f32)
  }
  cute.return %total
}
