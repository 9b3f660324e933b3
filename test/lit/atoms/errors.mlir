// RUN: cute-opt %s --split-input-file --verify-diagnostics=only-expected \
// RUN:   --cute-pipeline='target=sm_90a'

cute.func @width_that_wgmma_lacks() {
  // expected-error @+1 {{wgmma's N is a multiple of 8 up to 256, but got 20}}
  %atom = cute.make_mma_atom(wgmma, f16, n = 20)
}

// -----

cute.func @accumulator_that_the_type_lacks() {
  // expected-error @+1 {{mma_sync accumulates bf16 in f32, but got bf16}}
  %atom = cute.make_mma_atom(mma_sync, bf16, bf16)
}

// -----

cute.func @unknown_atom() {
  // expected-error @+1 {{there is no copy atom 'ldmatrics'; there are universal, cp_async}}
  %atom = cute.make_copy_atom(ldmatrics, f16)
}

// -----

cute.kernel @kernel() {
  %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 16))
  %a = cute.partition_a(%mma, alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>"), 0)
  %b = cute.partition_b(%mma, alloc_smem_tensor(f16, "(16,16):(24,1)"), 0)
  // expected-error @+1 {{no wgmma descriptor expresses the 16x16 matrix (16,16):(24,1) of 'b'}}
  cute.gemm(%mma, %a, %b, make_fragment_c(%mma, (64, 16)))
}
cute.func @padded_rows_have_no_descriptor() {
  cute.launch @kernel() grid(1) block(128)
}

// -----

cute.kernel @kernel() {
  %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 2))
  %a = cute.make_fragment_a(%mma, (32, 16))
  %b = cute.make_fragment_b(%mma, (16, 16))
  // expected-error @+1 {{the MMA needs 128 threads in whole warps, but the block has 96}}
  cute.gemm(%mma, %a, %b, make_fragment_c(%mma, (32, 16)))
}
cute.func @block_too_small_for_the_mma() {
  cute.launch @kernel() grid(1) block(96)
}

// -----

cute.func @rows_that_tma_cannot_address(%t: !cute.tensor<f16, gmem, align<16>, "(64,68):(68,1)">) {
  // expected-error @+1 {{multiples of 16 bytes, from 0 to 2^40, but that of mode 0 is 136 bytes}}
  %atom = cute.make_tma_atom(%t, "(8,64):(64,1)")
}

// -----

cute.func @tma_cannot_transpose(%t: !cute.tensor<f16, gmem, align<16>, "(64,64):(64,1)">) {
  // expected-error @+1 {{TMA needs stride 1 there in the tensor too, but it has 64}}
  %atom = cute.make_tma_atom(%t, "(8,64):(1,8)")
}

// -----

cute.func @tma_cannot_pad(%t: !cute.tensor<f16, gmem, align<16>, "(64,64):(64,1)">) {
  // expected-error @+1 {{TMA fills shared memory without gaps, but the layout (8,64):(72,1) has some}}
  %atom = cute.make_tma_atom(%t, "(8,64):(72,1)")
}

// -----

cute.kernel @kernel(%atom) {
  %tile = cute.alloc_smem_tensor(f16, "(16,32):(32,1)", align = 128)
  // expected-error @+1 {{the atom was made for f16 in smem with the layout (8,64):(64,1)}}
  cute.tma_store(%atom, %tile, (0, 0))
}
cute.func @tile_of_another_layout(%t: !cute.tensor<f16, gmem, align<16>, "(64,64):(64,1)">) {
  cute.launch @kernel(make_tma_atom(%t, "(8,64):(64,1)")) grid(1) block(1)
}

// -----

cute.kernel @kernel(%t) {
  %copy = cute.make_tiled_copy(32, 4, make_copy_atom(cp_async, i32))
  %inside = cute.in_bounds(partition(%copy, make_identity_tensor(%t), thread_idx()), 126)
  %to = cute.partition(%copy, alloc_smem_tensor(i32, 128), thread_idx())
  // expected-error @+1 {{cp_async moves 4 elements under one truth value}}
  cute.copy(%copy, partition(%copy, %t, thread_idx()), %to) if %inside
}
cute.func @predicate_that_parts_a_vector(%t: !cute.tensor<i32, gmem, align<16>, "128:1">) {
  cute.launch @kernel(%t) grid(1) block(32)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{is ignored unless the launch has registers(n), or a static block and min_blocks(n)}}
  cute.setmaxnreg_decrease(40)
}
cute.func @setmaxnreg_without_launch_bounds() {
  cute.launch @kernel() grid(1) block(128)
}

// -----

cute.kernel @kernel(%atom) {
  %tile = cute.alloc_smem_tensor(f16, "(8,64):(64,1)", align = 128)
  // expected-error @+1 {{would write past the end of mode 1, whose extent 61 is no multiple of 8}}
  cute.tma_store(%atom, %tile, (0, 0))
}
cute.func @tma_store_into_padding(%t: !cute.tensor<f16, gmem, align<16>, "(64,61):(64,1)">) {
  cute.launch @kernel(make_tma_atom(%t, "(8,64):(64,1)")) grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %copy = cute.make_tiled_copy(128, 2)
  %mine = cute.partition(%copy, alloc_smem_tensor(f32, 256), thread_idx())
  // expected-error @+1 {{the tiled copy needs 128 threads, but the block has 64}}
  cute.copy(%copy, %mine, make_fragment_like(%mine))
}
cute.func @block_too_small_for_the_copy() {
  cute.launch @kernel() grid(1) block(64)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{ldmatrix needs 32 threads, but the block has 16}}
  cute.copy(make_copy_atom(ldmatrix, f16), alloc_smem_tensor(f16, 8), make_fragment(8, f16))
}
cute.func @half_a_warp() {
  cute.launch @kernel() grid(1) block(16)
}

// -----

cute.func @truth_values_are_not_packed() {
  // expected-error @+1 {{ldmatrix moves whole registers, and i1 is not packed in those}}
  %atom = cute.make_copy_atom(ldmatrix, i1)
}

// -----

cute.func @values_before_the_tile() {
  // expected-error @+1 {{the layout (2,2):(1,-1) reaches past the tile (4)}}
  %copy = cute.make_tiled_copy_tv("(2,2):(1,-1)", 4)
}

// -----

cute.kernel @kernel(%tma) {
  // expected-error @+1 {{a TMA store cannot start at the negative coordinate -2 of mode 0}}
  cute.tma_store(%tma, alloc_smem_tensor(f32, "(4,4):(4,1)", 128), (-2, 0))
}
cute.func @store_before_the_tensor(%t: !cute.tensor<f32, gmem, align<16>, "(8,8):(8,1)">) {
  cute.launch @kernel(make_tma_atom(%t, "(4,4):(4,1)")) grid(1) block(1)
}

// -----

cute.func @hint_of_another_family() {
  // expected-error @+1 {{cp_async has no cache hint no_allocate; it has always, global}}
  %atom = cute.make_copy_atom(cp_async, f16, cache = no_allocate)
}

// -----

cute.func @narrow_copy_past_the_cache() {
  // expected-error @+1 {{only a copy of 128 bits can go past the L1 cache, but this has 32}}
  %atom = cute.make_copy_atom(cp_async, f16, 32, cache = global)
}
