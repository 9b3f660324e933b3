// Errors of pointers, tensors and copies.
// RUN: cute-opt %s -cute-pipeline=until=expand-ops -split-input-file -verify-diagnostics=only-expected

cute.func @half_a_byte(%p: !cute.ptr<f4E2M1FN, gmem>) {
  // expected-error @+1 {{a pointer to 4-bit elements moves by whole bytes, but the offset is 3}}
  cute.print(%p + 3)
}

// -----

cute.func @pointer_by_a_tuple(%p: !cute.ptr<f32, gmem>) {
  // expected-error @+1 {{a pointer moves by an integer, but the offset is (1,2)}}
  cute.print(add_offset(%p, (1, 2)))
}

// -----

cute.func @pointer_at_a_tuple(%p: !cute.ptr<f32, gmem>) {
  // expected-error @+1 {{a pointer takes an integer offset, but got (1,2)}}
  cute.print(%p[1, 2])
}

// -----

cute.func @odd_alignment() {
  // expected-error @+1 {{an alignment must be a power of two up to 1073741824, but is 24}}
  cute.print(int_to_ptr(0, f32, align = 24))
}

// -----

cute.func @misaligned_address() {
  // expected-error @+1 {{the address 6 is not aligned to 4 bytes}}
  cute.print(int_to_ptr(6, f32))
}

// -----

cute.func @address_of_a_register() {
  // expected-error @+1 {{the space must be generic, gmem, smem or tmem, but is rmem}}
  cute.print(int_to_ptr(0, f32, rmem))
}

// -----

cute.func @space_of_coordinates() {
  // expected-error @+1 {{needs memory, but tensor<coord<"0">, "4:1"> holds coordinates}}
  cute.print(space(make_identity_tensor(4)))
}

// -----

cute.func @pointer_with_bases(%p: !cute.ptr<f32, gmem>) {
  // expected-error @+1 {{a pointer needs integer strides}}
  cute.print(make_tensor(%p, "(4,4):(1@0,1@1)"))
}

// -----

cute.func @swizzle_needs_alignment(%p: !cute.ptr<f16, gmem, align<16>>) {
  // expected-error @+1 {{S<3,3,3> needs a pointer aligned to 1024 bytes, but it is aligned to 16}}
  cute.print(make_tensor(%p, "S<3,3,3> o 0 o (8,64):(64,1)"))
}

// -----

cute.func @swizzle_parts_a_byte(%p: !cute.ptr<i4, gmem, align<16>>) {
  // expected-error @+1 {{a swizzle cannot part two 4-bit elements of one byte}}
  cute.print(make_tensor(%p, "S<1,0,1> o 0 o 8:1"))
}

// -----

cute.func @composed_without_swizzle(%p: !cute.ptr<f32, gmem>) {
  // expected-error @+1 {{a tensor's composed layout must be a swizzle}}
  cute.print(make_tensor(%p, "8:2 o 0 o 4:1"))
}

// -----

cute.func @coordinate_of_another_rank(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the coordinate (1,2,3) does not fit the shape (4,8)}}
  cute.print(%t[1, 2, 3])
}

// -----

cute.func @index_outside(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the index 8 is outside a mode of extent 8}}
  cute.print(%t[0, 8])
}

// -----

cute.func @store_to_a_slice(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the coordinate (_,0) of one element cannot have a '_'}}
  cute.store(%t, (_, 0), 1)
}

// -----

cute.func @host_reads_gmem(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{host code cannot read or write gmem; do that in a kernel}}
  cute.print(%t[0, 0])
}

// -----

cute.func @dynamic_fragment(%n: i32) {
  // expected-error @+1 {{a fragment needs a static layout with no negative stride, but got ?:1}}
  %f = cute.make_fragment(%n, f32)
}

// -----

cute.func @large_fragment() {
  // expected-error @+1 {{a fragment holds at most 4096 elements, but (64,65):(1,64) needs 4160}}
  %f = cute.make_fragment((64, 65), f32)
}

// -----

cute.func @slice_outside_a_fragment() {
  // expected-error @+1 {{the index 2 is outside a mode of extent 2}}
  cute.fill(make_fragment((4, 2), f32)[_, 2], 0)
}

// -----

cute.func @tile_outside_a_fragment() {
  // expected-error @+1 {{the index 7 is outside a mode of extent 2}}
  cute.fill(local_tile(make_fragment(8, f32), 4, 7), 0)
}

// -----

cute.func @tile_overhangs_a_fragment() {
  // expected-error @+1 {{covers bytes 16 to 32, but its allocation has 24}}
  cute.fill(local_tile(make_fragment(6, f32), 4, 1), 0)
}

// -----

cute.func @tile_of_more_modes(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{a tile of 3 modes does not fit the tensor's (4,8):(8,1)}}
  cute.print(local_tile(%t, (2, 2, 2), 0))
}

// -----

cute.func @threads_with_gaps(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the thread layout (2,2):(1,4) must give each number from 0 to 3 once}}
  cute.print(local_partition(%t, (2, 2):(1, 4), 0))
}

// -----

cute.func @dynamic_threads(%n: i32, %t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the thread layout must be static, but is (2,?):(1,2)}}
  cute.print(local_partition(%t, (2, %n), 0))
}

// -----

cute.func @bounds_of_data(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{needs a tensor of coordinates, but got tensor<f32, gmem}}
  cute.print(in_bounds(%t, %t))
}

// -----

cute.func @bounds_of_another_rank() {
  // expected-error @+1 {{the coordinate (1,2) does not fit the shape (4,4,4)}}
  cute.print(in_bounds((1, 2), (4, 4, 4)))
}

// -----

cute.func @copy_of_three(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{takes (src, dst) or (atom or tiled copy, src, dst); a predicate follows `if`}}
  cute.copy(%t, %t, %t)
}

// -----

cute.func @copy_between_types(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{src holds f32, but dst holds f16; cute.convert}}
  cute.copy(%t, make_fragment((4, 8), f16))
}

// -----

cute.func @copy_between_shapes(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{src (4,8) has 4 elements in mode 0, but dst (8,4) has 8}}
  cute.copy(%t, make_fragment((8, 4), f32))
}

// -----

cute.func @predicate_of_floats(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the predicate must hold i1, but is tensor<f32}}
  cute.copy(%t, %t) if %t
}

// -----

cute.func @predicate_of_another_size(%t: !cute.tensor<f32, gmem, "(4,8):(8,1)">) {
  // expected-error @+1 {{the predicate 5 has 5 elements, but the tensor (4,8) has 32}}
  cute.fill(%t, 0) if make_fragment(5, i1)
}

// -----

cute.func @predicate_over_a_dynamic_source(%t: !cute.tensor<f32, generic, "?:1">) {
  // expected-error @+1 {{a tensor under a predicate must have a static shape, but has ?}}
  cute.copy(%t, make_fragment(4, f32)) if make_fragment(4, i1)
}

// -----

cute.func @thread_on_the_host() {
  // expected-error @+1 {{'cute.thread_idx' op belongs in a kernel, but this is host code}}
  cute.print(thread_idx())
}

// -----

// A host op in a kernel.
cute.kernel @k() {
  // expected-error @+1 {{'cute.sm_count' op belongs in host code, but this is a kernel}}
  cute.print(sm_count())
}
cute.func @main() { cute.launch @k() grid(1) block(1) }

// -----

// A fourth axis.
cute.kernel @k() {
  // expected-error @+1 {{the axis must be 0, 1 or 2, but is 3}}
  cute.print(block_idx(3))
}
cute.func @main() { cute.launch @k() grid(1) block(1) }

// -----

// A pointer that is aligned to less than its element.
// expected-error @+1 {{a pointer to f32 needs an alignment of at least 4 bytes, not 2}}
cute.func @main(%p: !cute.ptr<f32, gmem, align<2>>) {}
