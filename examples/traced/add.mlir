// c = a + b, for row-major matrices whose rows are whole vectors of 16 bytes.
//
// Each thread adds one vector. add.py is the same kernel.
cute.kernel @add_kernel(%copy, %a, %b, %c) {
  %places = cute.call @part(%copy, make_identity_tensor(%c))
  cute.if in_bounds(%places[0], %c) {
    cute.copy(@part(%copy, %a) + @part(%copy, %b), @part(%copy, %c))
  }
}

cute.func private @part(%copy, %tensor) {
  %tile = cute.local_tile(%tensor, %copy[tile], (block_idx(1), block_idx(0)))
  cute.return partition(%copy, %tile, thread_idx())
}

cute.func @add(%a, %b, %c) {
  %vector = cute.let(128 / bit_width(%c))
  cute.assert(and(eq(get_shape(%a), get_shape(%c)), eq(get_shape(%b), get_shape(%c)),
                  eq(rem(size<[1]>(%c), %vector), 0)))
  %copy = cute.make_tiled_copy((1, 128), (1, %vector))
  %tiles = cute.ceil_div(get_shape(%c), %copy[tile])
  cute.launch @add_kernel(%copy, %a, %b, %c) grid(%tiles[1], %tiles[0]) block(%copy[threads])
}
