// RUN: cute-opt %s --split-input-file --verify-diagnostics=only-expected \
// RUN:   --cute-pipeline='target=sm_90a'

cute.func @width_that_integers_lack() {
  // expected-error @+1 {{for integers, wgmma's N is 8, 24 or a multiple of 16, but got 40}}
  %made = cute.make_mma_atom(wgmma, i8, n = 40)
}

// -----

cute.func @shape_that_the_type_lacks() {
  // expected-error @+1 {{mma_sync on f16 has the shape (16,8,16) or (16,8,8), but got (16,8,4)}}
  %made = cute.make_mma_atom(mma_sync, f16, shape = (16, 8, 4))
}

// -----

cute.func @shape_of_two_modes() {
  // expected-error @+1 {{an atom's shape is a static (M, N, K), but got (16,8)}}
  %made = cute.make_mma_atom(mma_sync, f16, shape = (16, 8))
}

// -----

cute.func @shape_of_a_later_target() {
  // expected-error @+1 {{needs sm_100 or later, but the target is sm_90a}}
  %made = cute.make_mma_atom(mma_sync, f8E4M3FN, shape = (16, 8, 16))
}

// -----

cute.func @type_that_the_family_lacks() {
  // expected-error @+1 {{wgmma multiplies i8, ui8, f8E4M3FN, f8E5M2, f16, bf16 or f32, but got f64}}
  %made = cute.make_mma_atom(wgmma, f64)
}

// -----

cute.func @types_that_do_not_mix() {
  // expected-error @+1 {{wgmma cannot multiply i8 by f8E5M2, only by i8 or ui8}}
  %made = cute.make_mma_atom(wgmma, i8, b_type = f8E5M2)
}

// -----

cute.func @atoms_along_four_modes() {
  // expected-error @+1 {{atoms are arranged along (M, N, K), but got (1,1,1,2)}}
  %made = cute.make_tiled_mma(make_mma_atom(fma, f32), (1, 1, 1, 2))
}

// -----

cute.func @no_atoms_to_permute() {
  // expected-error @+1 {{has the extent 0, but a static extent must be positive}}
  %made = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), 0, (16, _))
}

// -----

cute.func @a_negative_count_of_atoms() {
  // expected-error @+1 {{has the extent -2147483648, but a static extent must be positive}}
  %made = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), -2147483648)
}

// -----

cute.func @permutation_smaller_than_the_atoms() {
  // expected-error @+1 {{the atoms cover 16 along N, so its permutation must have a multiple}}
  %made = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 2), (_, 8))
}

// -----

cute.func @permutation_with_gaps() {
  // expected-error @+1 {{the permutation's layout 16:2 must give each number from 0 to 15 once}}
  %made = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), permutation = ("16:2", _))
}

// -----

cute.func @d_of_another_shape() {
  %x = cute.make_fragment((1, 2, 2), f32)
  // expected-error @+1 {{but are (1,2,2), (1,2,2) and (1,2,3) for 'd'}}
  cute.gemm(make_mma_atom(fma, f32), %x, %x, %x, d = make_fragment((1, 2, 3), f32))
}
