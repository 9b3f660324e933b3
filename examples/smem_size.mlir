// Shared memory sizes itself: a launch that gives no size gets what its kernel allocates.
//
//   cute-run examples/smem_size.mlir --entry no_smem
//   cute-run examples/smem_size.mlir --entry auto_size
//   cute-run examples/smem_size.mlir --entry too_small

cute.kernel @plain() {
  cute.printf("no allocations: the launch has {} bytes of shared memory\n", dynamic_smem_size())
}

cute.kernel @allocating() {
  // Bytes 0 to 264: 261 of members, padded to their alignment of 4.
  %state = cute.alloc_smem_struct(struct_of(values = array_of(f32, 64), count = i32, flag = i8))
  %scratch = cute.alloc_smem(512, align = 64)                 // 320 to 832
  %indices = cute.alloc_smem_array(i32, 128)                  // 832 to 1344
  %tile = cute.alloc_smem_tensor(f16, (32, 16), align = 16)   // 1344 to 2368
  cute.printf("the launch has {} bytes of shared memory\n", dynamic_smem_size())
}

cute.func @no_smem() {
  cute.launch @plain() grid(1) block(1)
}

cute.func @auto_size() {
  cute.launch @allocating() grid(1) block(1)
}

// A size that is too small draws a warning, and the launch goes ahead.
cute.func @too_small() {
  cute.launch @allocating() grid(1) block(1) smem(16)
}
