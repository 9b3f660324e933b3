// RUN: cute-opt %s --split-input-file --verify-diagnostics=only-expected \
// RUN:   --cute-pipeline='target=sm_100f'
// RUN: echo 'cute.func @f() { %%a = cute.make_mma_atom(tcgen05, f16) }' \
// RUN:   | not cute-opt --cute-pipeline='target=sm_120a' 2>&1 | FileCheck %s
// CHECK: :1:{{.*}} needs sm_100f or sm_110f, or another target of such a family, but the target is sm_120a

cute.func @m_that_one_block_lacks() {
  // expected-error @+1 {{for one block, tcgen05's M is 64 or 128, but got 256; that needs 'blocks = 2'}}
  %atom = cute.make_mma_atom(tcgen05, f16, shape = (256, 256, 16))
}

// -----

cute.func @n_that_a_pair_lacks() {
  // expected-error @+1 {{for a pair of blocks on f16, tcgen05's N is a multiple of 16 up to 256, but got 24}}
  %atom = cute.make_mma_atom(tcgen05, f16, n = 24, blocks = 2)
}

// -----

cute.func @k_that_the_type_lacks() {
  // expected-error @+1 {{tcgen05 on bf16 has the shape (M,N,16), but got (128,256,32)}}
  %atom = cute.make_mma_atom(tcgen05, bf16, shape = (128, 256, 32))
}

// -----

cute.func @type_that_it_lacks() {
  // expected-error @+1 {{tcgen05 multiplies i8, ui8, f8E4M3FN, f8E5M2, f16, bf16 or f32, but got f64}}
  %atom = cute.make_mma_atom(tcgen05, f64)
}

// -----

cute.func @integers_on_a_family_target() {
  // expected-error @+1 {{needs sm_100a or sm_110a, but the target is sm_100f}}
  %atom = cute.make_mma_atom(tcgen05, i8)
}

// -----

cute.func @fp4_without_scales() {
  // expected-error @+1 {{tcgen05 multiplies f4E2M1FN only with scales: give a 'scale_type'}}
  %atom = cute.make_mma_atom(tcgen05, f4E2M1FN)
}

// -----

cute.func @scales_that_fp8_lacks() {
  // expected-error @+1 {{f8E4M3FN has a scale of f8E8M0FNU for every 32 elements, but got f8E4M3FN for every 16}}
  %atom = cute.make_mma_atom(tcgen05, f8E4M3FN, scale_type = f8E4M3FN)
}

// -----

cute.func @scaled_mma_sync() {
  // expected-error @+1 {{needs sm_120f or another of its family, but the target is sm_100f}}
  %atom = cute.make_mma_atom(mma_sync, f4E2M1FN, scale_type = f8E8M0FNU)
}

// -----

cute.func @too_many_stages() {
  // expected-error @+1 {{needs 128 of 768; take a narrower tile, or fewer stages}}
  %sums = cute.make_tmem_layout(make_mma_atom(tcgen05, f16), c, (128, 256, 3))
}

// -----

cute.func @sums_in_registers() {
  // expected-error @+1 {{tcgen05 keeps 'c' in tensor memory: see cute.make_tmem_layout}}
  %sums = cute.make_fragment_c(make_tiled_mma(make_mma_atom(tcgen05, f16)), (128, 256))
}

// -----

cute.func @too_many_repeats() {
  // expected-error @+1 {{16x256b repeats a power of two from 1 to 32 times, but got 64}}
  %atom = cute.make_tmem_atom(tmem_load, "16x256b", f32, 64)
}

// -----

cute.func @shape_that_a_load_lacks() {
  // expected-error @+1 {{tmem_load has no shape '128x128b'; it has 32x32b, 16x64b}}
  %atom = cute.make_tmem_atom(tmem_load, "128x128b", f32)
}

// -----

cute.func @lanes_that_the_sums_lack() {
  %sums = cute.make_tensor(int_to_ptr(0, f32, tmem), "((16,4),8):((65536,2097152),1)")
  // expected-error @+1 {{32x32b.x1 moves the cells 32:65536, which do not tile the tensor's}}
  %copy = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", f32), %sums)
}

// -----

cute.func @wider_than_the_sums() {
  %sums = cute.make_tensor(int_to_ptr(0, f32, tmem), "(128,24):(65536,1)")
  // expected-error @+1 {{32x32b.x16 moves the cells (16,32):(1,65536), which do not tile the tensor's}}
  %copy = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", f32, 16), %sums)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{tensor memory comes in 32, 64, 128, 256 or 512 columns, but got 1024}}
  cute.tmem_alloc(alloc_smem_array(i32, 1), 1024)
}
cute.func @too_many_columns() {
  cute.launch @kernel() grid(1) block(128)
}

// -----

cute.kernel @kernel() {
  cute.tmem_alloc(alloc_smem_array(i32, 1), 32)
  // expected-error @+1 {{must have the same 'blocks', but this has 2 and an earlier one 1}}
  cute.tmem_relinquish(blocks = 2)
}
cute.func @two_groups() {
  cute.launch @kernel() grid(1) block(128)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{only MMAs and the atoms of cute.make_tmem_atom can reach tensor memory}}
  cute.store(int_to_ptr(0, f32, tmem), 0, 1)
}
cute.func @plain_store() {
  cute.launch @kernel() grid(1) block(128)
}

// -----

cute.kernel @kernel() {
  %mma = cute.make_tiled_mma(make_mma_atom(tcgen05, f16, n = 8))
  %a = cute.partition_a(%mma, alloc_smem_tensor(f16, "(128,(8,2)):(8,(1,1024))", align = 16), 0)
  %b = cute.partition_b(%mma, alloc_smem_tensor(f16, "(8,(8,2)):(8,(1,64))", align = 16), 0)
  // expected-error @+1 {{one atom of 'c' has the layout (128,8):(65536,1) in tensor memory, but got (128,8):(65536,2)}}
  cute.gemm(%mma, %a, %b, make_tensor(int_to_ptr(0, f32, tmem), "((128,8),1,1):((65536,2),0,0)"))
}
cute.func @sums_with_gaps() {
  cute.launch @kernel() grid(1) block(128)
}
