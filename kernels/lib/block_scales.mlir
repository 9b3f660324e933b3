// The scales of a block-scaled GEMM: one for each row of a, and one for each 128 columns of b, in
// each step of 128 along K. @promote_steps multiplies a step's product by them.
cute.import "integers.mlir"

// In host code. With a `block`, it takes `scale_a` (L,M,K/128) and `scale_b` (L,K/128,N/128) out of
// a kernel's epilogue. It returns the scales or none, and the rest of the epilogue.
cute.func @take_block_scales(%epilogue, %block, %tile) {
  %scales, %rest = cute.if is_none(%block) {
    cute.yield none, %epilogue
  } else {
    cute.assert(eq((%block, %tile[2], rem(%tile[0], 64), rem(256, %tile[1])), (128, 128, 0, 0)),
                "a tile of {} cannot take scales in blocks of {}", %tile, %block)
    cute.yield make_struct(a = %epilogue[scale_a], b = %epilogue[scale_b]),
               update_struct(%epilogue, scale_a = none, scale_b = none)
  }
  cute.return %scales, %rest
}

// The scales of the warp whose sums start at `origin` (row, column, batch) and `first_step`.
cute.func @place_block_scales(%scales, %origin, %first_step = 0) {
  %placed = cute.if is_none(%scales) {
    cute.yield none
  } else {
    cute.yield make_struct(a = %scales[a][%origin[2], _, _], b = %scales[b][%origin[2], _, _],
                           row = @narrow(%origin[0]) + lane_idx() / 4, column = @narrow(%origin[1]),
                           first_step = %first_step)
  }
  cute.return %placed
}

// A thread's scales for one step: two for each atom along M, and from the end one for each along N.
// Past the end of K they are 0.
cute.func @load_block_scales(%placed, %mma, %sums, %step) {
  %loaded = cute.if is_none(%placed) {
    cute.yield none
  } else {
    %values = cute.make_fragment(2 * size<[1]>(%sums) + size<[2]>(%sums), f32)
    %k = cute.let(%placed[first_step] + %step)
    cute.fill(%values, 0)
    cute.if lt(%k, @narrow(size<[1]>(%placed[a]))) {
      cute.static_for %i = 0 to 2 * size<[1]>(%sums) {
        %row = cute.let(%placed[row] + rem(%i, 2) * 8 + %i / 2 * %mma[tile][0])
        cute.store(%values, %i, %placed[a][min(%row, @narrow(size<[0]>(%placed[a])) - 1), %k])
      }
      cute.static_for %i = 0 to size<[2]>(%sums) {
        %block = cute.let(%placed[column] / 128 + %i)
        cute.store(%values, size(%values) - 1 - %i,
                   %placed[b][%k, min(%block, @narrow(size<[1]>(%placed[b])) - 1)])
      }
    }
    cute.yield %values
  }
  cute.return %loaded
}

// Adds the `product` of the atom `which` to its `sums`, times the scales unless they are none.
cute.func @add_scaled(%sums, %product, %loaded, %which) {
  cute.if is_none(%loaded) {
    cute.copy(%sums + %product, %sums)
  } else {
    %factors = cute.let(local_tile(%loaded, 2, %which[0]) * %loaded[size(%loaded) - 1 - %which[1]])
    cute.static_for %i = 0 to size(%sums) {
      cute.store(%sums, %i, fma(%product[%i], %factors[rem(%i / 2, 2)], %sums[%i]))
    }
  }
}
