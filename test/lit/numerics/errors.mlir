// RUN: cute-opt %s --cute-pipeline='target=sm_80 until=cute-to-base' --split-input-file --verify-diagnostics

cute.kernel @a_lane_outside_its_group() {
  // expected-error @below {{the lane must be from 0 to 7, but is 8}}
  %r = cute.shuffle(lane_idx(), 8, width = 8)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_lane_outside_its_group() grid(1) block(32)
}

// -----

cute.kernel @a_width_that_is_no_power_of_two() {
  // expected-error @below {{the width must be a power of two up to 32, but is 12}}
  %r = cute.warp_reduce(1.0, add, width = 12)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_width_that_is_no_power_of_two() grid(1) block(32)
}

// -----

cute.kernel @a_group_longer_than_a_warp() {
  // expected-error @below {{the width must be a power of two up to 8, but is 16}}
  %r = cute.warp_reduce(1.0, add, width = 16, stride = 4)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_group_longer_than_a_warp() grid(1) block(32)
}

// -----

cute.kernel @an_unknown_mode() {
  // expected-error @below {{'mode' must be idx, up, down or xor, but is bfly}}
  %r = cute.shuffle(1, 1, mode = bfly)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_unknown_mode() grid(1) block(32)
}

// -----

cute.kernel @an_empty_mask() {
  // expected-error @below {{the mask must name some of 32 lanes, but is 0}}
  cute.sync_warp(0)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_empty_mask() grid(1) block(32)
}

// -----

cute.kernel @a_profile_that_does_not_fit() {
  // expected-error @below {{the profile (_,0,0) does not fit the shape (2,3)}}
  %r = cute.reduce(make_fragment((2, 3), f32), add, (_, 0, 0))
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_profile_that_does_not_fit() grid(1) block(32)
}

// -----

cute.kernel @bits_of_floats() {
  // expected-error @below {{is not defined for f32}}
  %r = cute.reduce(make_fragment(4, f32), xor)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @bits_of_floats() grid(1) block(32)
}

// -----

cute.kernel @a_broadcast_without_a_profile() {
  // expected-error @below {{a fragment needs a profile}}
  %r = cute.broadcast(make_fragment(2, f32), (2, 3))
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_broadcast_without_a_profile() grid(1) block(32)
}

// -----

cute.kernel @math_on_integers() {
  // expected-error @below {{takes f16, bf16, f32 or f64, but got i32}}
  %r = cute.exp(convert(1, i32))
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @math_on_integers() grid(1) block(32)
}

// -----

cute.kernel @an_unknown_rounding() {
  // expected-error @below {{'rounding' must be rn, rz, rm or rp, but is up}}
  %r = cute.convert(1.5, f16, rounding = up)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_unknown_rounding() grid(1) block(32)
}

// -----

cute.kernel @a_recast_beyond_the_alignment() {
  // expected-error @below {{f32 needs an alignment of 4 bytes, but the operand has 2}}
  %r = cute.recast(int_to_ptr(64, f16), f32)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_recast_beyond_the_alignment() grid(1) block(32)
}

// -----

cute.kernel @a_recast_of_half_an_element() {
  // expected-error @below {{the extent 3 of leaf 0 is no multiple of the 2 steps}}
  %r = cute.recast(make_tensor(int_to_ptr(64, f16, align = 16), 3), f32)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_recast_of_half_an_element() grid(1) block(32)
}

// -----

cute.kernel @an_atomic_on_registers() {
  // expected-error @below {{needs memory that threads share, but got registers}}
  %r = cute.atomic(make_fragment(1, i32), 0, 1)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_atomic_on_registers() grid(1) block(32)
}

// -----

cute.kernel @an_atomic_on_bytes() {
  // expected-error @below {{needs elements of at least 16 bits, but got i8}}
  %r = cute.atomic(int_to_ptr(64, i8), 0, 1)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_atomic_on_bytes() grid(1) block(32)
}

// -----

cute.kernel @an_atomic_that_ptx_lacks() {
  // expected-error @below {{there is no atomic max on f16}}
  %r = cute.atomic(int_to_ptr(64, f16), 0, 1, max)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_atomic_that_ptx_lacks() grid(1) block(32)
}

// -----

cute.kernel @an_atomic_of_a_later_target() {
  // expected-error @below {{an atomic add on bf16 needs sm_90 or later, but the target is sm_80}}
  %r = cute.atomic(int_to_ptr(64, bf16), 0, 1)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @an_atomic_of_a_later_target() grid(1) block(32)
}

// -----

cute.kernel @a_load_that_releases() {
  // expected-error @below {{'order' must be relaxed, acquire or seq_cst, but is release}}
  %r = cute.atomic_load(int_to_ptr(64, i32), order = release)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_load_that_releases() grid(1) block(32)
}

// -----

cute.kernel @a_scope_of_a_later_target() {
  // expected-error @below {{the cluster scope needs sm_90 or later}}
  cute.fence(scope = cluster)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @a_scope_of_a_later_target() grid(1) block(32)
}

// -----

cute.kernel @ptx_with_too_few_operands() {
  // expected-error @below {{the text mentions $2, but has 2 results and operands}}
  %r = cute.ptx("add.s32 $0, $1, $2;", i32, 1)
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @ptx_with_too_few_operands() grid(1) block(32)
}

// -----

cute.kernel @ptx_on_a_byte() {
  // expected-error @below {{a register holds at least 16 bits, so i8 must be converted or packed}}
  cute.ptx("", convert(1, i8))
}
cute.func @main() {
  // expected-note @below {{called from}}
  cute.launch @ptx_on_a_byte() grid(1) block(32)
}
