// What GEMM kernels share: their operands, their tiles in shared memory, and the order of tiles.
cute.import "checks.mlir"

// Checks a (L,M,K), b (L,K,N) and d (L,M,N), where L is optional, and returns them as (M,K,L),
// (N,K,L) and (M,N,L). If d is contiguous along M, the result describes the transposed product.
// With `aligned`, each must pass @with_aligned_lines.
cute.func @gemm_operands(%a, %b, %d, %aligned = false) {
  %x = cute.call @batch_last(%a, "a", %aligned)
  %y = cute.permute(@batch_last(%b, "b", %aligned), (1, 0, 2))
  %z = cute.call @batch_last(%d, "d", %aligned)
  cute.call @require_equal("M", size<[0]>(%x), "a", size<[0]>(%z), "d")
  cute.call @require_equal("N", size<[0]>(%y), "b", size<[1]>(%z), "d")
  cute.call @require_equal("K", size<[1]>(%x), "a", size<[1]>(%y), "b")
  cute.call @require_equal("L", size<[2]>(%x), "a", size<[2]>(%z), "d")
  cute.call @require_equal("L", size<[2]>(%y), "b", size<[2]>(%z), "d")
  cute.call @require_output(%d, "d")
  %swap = cute.call @is_column_major(%z)
  cute.return where(%swap, %y, %x), where(%swap, %x, %y), where(%swap, permute(%z, (1, 0, 2)), %z)
}

// Whether a matrix is known to be contiguous along its first mode, rather than its second.
cute.func @is_column_major(%t) {
  %stride = cute.get_stride(%t)
  %rows_too = cute.and(@is_one(%stride[1]), not(@is_one(size<[1]>(%t))))
  cute.return and(@is_one(%stride[0]), not(%rows_too))
}

// The same (rows, columns, ...) tensor, with a type that says that its lines start on 16 bytes.
cute.func @with_aligned_lines(%t, %name) {
  %along = cute.where(@is_column_major(%t), 0, 1)
  %vector = cute.let(128 / bit_width(%t))
  %strides = cute.static_for %mode = 0 to rank(%t) carry(%so_far = ()) {
    %unused = cute.or(eq(get_shape(%t)[%mode], 1), eq(size(%t), 0))
    %stride = cute.let(get_stride(%t)[%mode])
    %known = cute.if eq(%mode, %along) {
      cute.assert(or(%unused, eq(%stride, 1)), "'{}' must be contiguous along its rows or columns",
                  %name)
      cute.yield 1
    } else {
      cute.assert(or(%unused, eq(rem(%stride, %vector), 0)),
                  "the lines of '{}' must start on 16 bytes, but it has a stride of {} elements",
                  %name, %stride)
      cute.yield where(%unused, 0, %stride) / %vector * %vector
    }
    cute.yield append(%so_far, %known)
  }
  cute.assert(eq(rem(ptr_to_int(get_iterator(%t)), 16), 0), "'{}' must start on 16 bytes", %name)
  cute.return make_tensor(assume_aligned(get_iterator(%t), 16), (get_shape(%t):%strides))
}

// The swizzled layout of (rows, columns, stages) in shared memory that TMA, ldmatrix and wgmma all
// read without bank conflicts. Each of `parts` equal bands of rows is dense on its own, unless it
// is row-major and a row is longer than the swizzle's line.
cute.func @staged_layout(%type, %rows, %columns, %stages, %column_major = false, %parts = 1) {
  %vector = cute.let(128 / bit_width(%type))
  %run = cute.where(%column_major, %rows / %parts, %columns)
  %bits = cute.call @halvings(%run / %vector, 3)
  %line = cute.shl(%vector, %bits)
  %size = cute.let(%rows * %columns)
  %layout = cute.if %column_major {
    cute.yield (((%line, %rows / %line), %columns, %stages):((1, %line * %columns), %line, %size))
  } else {
    cute.yield ((%rows, (%line, %columns / %line), %stages):(%line, (1, %line * %rows), %size))
  }
  cute.return make_composed_layout(make_swizzle(%bits, @halvings(%vector, 4), 3), 0, %layout)
}

// In host code: an order of (rows, columns, batch) tiles. It goes down bands of `band` rows, so
// that the tiles in flight together share their operands in the L2 cache.
cute.func @make_tile_order(%tiles, %band) {
  cute.assert(gt(%band, 0), "a band needs at least one row of tiles, but has {}", %band)
  cute.return make_struct(band = %band, whole_bands = convert(%tiles[0] / %band, ui32),
                          matrix = @make_divisor(%tiles[0] * %tiles[1]),
                          strip = @make_divisor(min(%band, %tiles[0]) * %tiles[1]),
                          last_height = @make_divisor(rem(%tiles[0], %band)))
}

// The coordinate of tile `index` in that order.
cute.func @tile_coordinate(%index, %order) {
  %batch, %in_matrix = cute.call @divide(convert(@narrow(%index), ui32), %order[matrix])
  %band, %in_band = cute.call @divide(%in_matrix, %order[strip])
  %last_column, %last_row = cute.call @divide(%in_band, %order[last_height])
  %whole = cute.lt(%band, %order[whole_bands])
  %row = cute.let(%band * %order[band] + where(%whole, rem(%in_band, %order[band]), %last_row))
  %column = cute.where(%whole, %in_band / %order[band], %last_column)
  cute.return (convert(%row, i64), convert(%column, i64), convert(%batch, i64))
}

// A GPU takes some hundred cycles to divide. Below 2^31, a product and a shift do as well.
cute.func private @make_divisor(%count) {
  %value = cute.convert(max(%count, 1), ui64)
  %shift = cute.let(95 - leading_zeros(%value - 1))
  cute.return make_struct(value = convert(%value, ui32), shift = convert(%shift, ui32),
                          factor = convert(shl(convert(1, ui64), %shift) / %value + 1, ui32))
}

cute.func private @divide(%number, %divisor) {
  %product = cute.let(convert(%number, ui64) * convert(%divisor[factor], ui64))
  %quotient = cute.convert(shr(%product, convert(%divisor[shift], ui64)), ui32)
  cute.return %quotient, %number - %quotient * %divisor[value]
}

// A count in 32 bits, which a GPU handles faster. That it fits is a precondition.
cute.func @narrow(%count) {
  %narrow = cute.cast %count : !cute.int_tuple<"?">
  cute.return %narrow
}

// How much of tile `index`, of `size`, lies inside an extent.
cute.func @inside(%extent, %index, %size) {
  cute.return @narrow(min(%extent - %index * %size, %size))
}

// The product over an empty K.
cute.func @launch_zeros(%d) {
  cute.launch @zeros_kernel(%d) grid(ceil_div(size(%d), 256)) block(256)
}

cute.kernel @zeros_kernel(%d) {
  %index = cute.let(block_idx() * 256 + thread_idx())
  cute.if lt(%index, size(%d)) {
    cute.store(%d, %index, 0)
  }
}

cute.func private @batch_last(%t, %name, %aligned) {
  cute.assert(and(eq(depth(%t), 1), or(eq(rank(%t), 2), eq(rank(%t), 3))),
              "'{}' must be a matrix or a batch of them, but has the shape {}",
              %name, get_shape(%t))
  %batched = cute.if eq(rank(%t), 2) {
    cute.yield append(%t, "1:0")
  } else {
    cute.yield permute(%t, (1, 2, 0))
  }
  %checked = cute.if %aligned {
    cute.yield @with_aligned_lines(%batched, %name)
  } else {
    cute.yield %batched
  }
  cute.return %checked
}

cute.func private @require_equal(%what, %x, %x_name, %y, %y_name) {
  cute.assert(eq(%x, %y), "{} is {} in '{}', but {} in '{}'", %what, %x, %x_name, %y, %y_name)
}

cute.func private @is_one(%n) {
  cute.return where(is_static(%n), eq(%n, 1), false)
}

// How often n can be halved, up to `most` times.
cute.func private @halvings(%n, %most) {
  %count = cute.static_for %i = 1 to %most + 1 carry(%so_far = 0) {
    cute.yield where(eq(rem(%n, shl(1, %i)), 0), %i, %so_far)
  }
  cute.return %count
}
