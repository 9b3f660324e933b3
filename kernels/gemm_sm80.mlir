// d = a * b from Ampere on, batched, for f16 or bf16, accumulating in f32. Each operand is
// contiguous along its rows or its columns, and these start on 16 bytes.
//
// A block computes one tile of d. cp.async keeps all stages but one on their way to shared memory.
// Each warp takes its operands from there by ldmatrix, one slice of 16 along K ahead of the
// mma.sync that uses them.
cute.import "lib/async_mainloop.mlir"
cute.import "lib/matmul.mlir"

cute.func @gemm(%a, %b, %d, %tile = (128, 128, 64), %stages = 3, %warps = (2, 2), %band = 8) {
  cute.call @require_same_type(%a, "a", %b, "b")
  cute.assert(eq(bit_width(%a), 16), "'a' must hold f16 or bf16, but holds {}", element_type(%a))
  cute.assert(and(ge(%stages, 2), eq(rem(%tile[2], 32), 0)),
              "needs at least 2 stages of a multiple of 32 along K, but got {} of {}",
              %stages, %tile[2])
  %ma, %mb, %md = cute.call @gemm_operands(%a, %b, %d, aligned = true)
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, element_type(%a)), %warps)
  %tiles = cute.ceil_div(get_shape(%md), (%tile[0], %tile[1], 1))
  cute.launch @gemm_kernel(%mma, %ma, %mb, %md, %tile, %stages, %tiles, %band)
      grid(size(%tiles)) block(%mma[threads])
}

cute.kernel @gemm_kernel(%mma, %ma, %mb, %md, %tile, %stages, %tiles, %band) {
  %at = cute.call @tile_coordinate(block_idx(), %tiles, %band)
  %sums = cute.call @multiply_tile(%mma, %ma, %mb, %tile, %stages, %at)
  %block = cute.local_tile(%md[_, _, %at[2]], (%tile[0], %tile[1]), (%at[0], %at[1]))
  %gd = cute.partition_c(%mma, %block, thread_idx())
  %places = cute.partition_c(%mma, make_identity_tensor(%block), thread_idx())
  %left = cute.let((@inside(size<[0]>(%md), %at[0], %tile[0]),
                    @inside(size<[1]>(%md), %at[1], %tile[1])))
  cute.if eq(%left, get_shape(%block)) {
    cute.copy(convert(%sums, element_type(%md)), %gd)
  } else {
    // One element at a time, which takes far less code than vectors that may be partly inside.
    %single = cute.make_copy_atom(universal, element_type(%md), bit_width(%md))
    cute.copy(%single, convert(%sums, element_type(%md)), %gd) if in_bounds(%places, %left)
  }
}
