// Reads packed weights of 4 bits, in the format that docs/operators.md describes.
//
// A step of a panel is 128 rows of 64 columns. Its 128 threads each have their part of eight MMAs
// whose A is the weights' transpose.
cute.import "operator.mlir"

// A thread's words of a `step` (64, lines): one of codes for each MMA, and two of scales for each
// group.
cute.func @read_int4(%step, %thread) {
  %line = cute.let(get_stride(%step)[1])
  %codes = cute.make_fragment((4, 2), i32)
  %scales = cute.make_fragment((2, size<[1]>(%step) - 16), i32)
  cute.copy(make_tensor(get_iterator(%step) + rem(%thread, 16) * 4 + %thread / 16 * %line,
                        ((4, 2):(1, 8 * %line))), %codes)
  cute.copy(make_tensor(get_iterator(%step) + 16 * %line + %thread / 4 * 2,
                        (get_shape(%scales):(1, %line))), %scales)
  cute.return %codes, %scales
}

// Sets a thread's `weights` of MMA `index` to (code - zero) * scale. Neighbours have their codes
// 16 bits apart, which is the fastest to convert.
cute.func @widen_int4(%weights, %codes, %scales, %index) {
  %type = cute.element_type(%weights)
  %own = cute.make_tensor(get_iterator(recast(%codes, ui4)) + 8 * %index, "(2,2,2):(4,1,2)")
  %zeros = cute.convert(@zeros(%scales, %index), %type)
  %factors = cute.convert(@int4_scales(%scales, %index), %type)
  cute.copy((convert(%own, %type) - broadcast(%zeros, %own, (0, _, 0))) *
            broadcast(%factors, %own, (0, _, 0)), %weights)
}

// The same without the scale. It widens as `convert` does, by putting each code into the last bits
// of a float whose last place is 1, but subtracts that float and the zero at once. Their sum is
// exact, which the compiler cannot know.
cute.func @centre_int4(%weights, %codes, %scales, %index) {
  %type = cute.element_type(%weights)
  %base = cute.where(eq(%type, f16), (1024, 0x64006400), (128, 0x43004300))
  %words = cute.make_fragment(4, i32)
  cute.static_for %pair = 0 to 4 {
    cute.store(%words, %pair, or(and(shr(%codes[%index], 4 * %pair), 0x000f000f), %base[1]))
  }
  %raised = cute.make_tensor(get_iterator(recast(%words, %type)), (2, 2, 2))
  %offsets = cute.convert(convert(@zeros(%scales, %index), i16) + %base[0], %type)
  cute.copy(%raised - broadcast(%offsets, %raised, (0, _, 0)), %weights)
}

// The scales of a thread's two columns of the weights in MMA `index`, in f32.
cute.func @int4_scales(%scales, %index) {
  cute.return bitcast(and(@words_of(%scales, %index), -256), f32)
}

cute.func private @zeros(%scales, %index) {
  cute.return convert(@words_of(%scales, %index), i8)
}

cute.func private @words_of(%scales, %index) {
  cute.return %scales[_, %index * size<[1]>(%scales) / 8]
}

// In host code: fills the first matrix of `room` (L,K,N) with the `packed` weights, and returns it.
cute.func @unpack_int4(%packed, %group, %room) {
  %steps = cute.ceil_div(size<[1]>(%room), 128)
  cute.if gt(size(%room), 0) {
    cute.launch @unpack_kernel(permute(%packed, (2, 1, 0)), 16 + 128 / %group, %steps,
                               permute(%room, (2, 1, 0)))
        grid(%steps * size<[0]>(%packed)) block(128)
  }
  cute.return %room
}

cute.kernel @unpack_kernel(%packed, %lines, %steps, %to) {
  %at = cute.idx2crd(block_idx(), (%steps, size<[2]>(%packed)))
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, element_type(%to)), (4, 1))
  %weights = cute.make_fragment_a(%mma, (64, 128))
  cute.grid_release
  cute.grid_wait
  %codes, %scales = cute.call @read_int4(local_tile(%packed[_, _, %at[1]], (64, %lines), (0, %at[0])),
                                         thread_idx())
  cute.static_for %i = 0 to 8 {
    cute.call @widen_int4(%weights[_, 0, %i], %codes, %scales, %i)
  }
  %share = cute.call @make_share(@as_a, %mma, thread_idx(), (64, 128),
                                 (%at[1] * 64, %at[0] * 128, 0))
  cute.call @write_share(%share, %weights, %to)
}

cute.func private @as_a(%mma, %tile, %thread) {
  cute.return partition_a(%mma, %tile, %thread)
}
