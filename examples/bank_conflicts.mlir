// Three ways to transpose a 32x32 tile through shared memory, for the memory report:
//
//   cute-run examples/bank_conflicts.mlir --device cpu --check --memory-report \
//       --entry naive --arg 64x64xf32:iota --arg 64x64xf32
//
// A warp writes a row of the tile and reads a column. In a plain tile a column lies in one bank.

cute.func @naive(%src, %dst) {
  cute.call @transpose(%src, %dst, "(32,32):(32,1)")
}

cute.func @padded(%src, %dst) {
  cute.call @transpose(%src, %dst, "(32,32):(33,1)")
}

cute.func @swizzled(%src, %dst) {
  cute.call @transpose(%src, %dst, "S<5,0,5> o 0 o (32,32):(32,1)")
}

// No tile at all: each lane stores to a sector of its own.
cute.func @direct(%src, %dst) {
  cute.call @transpose(%src, %dst, none)
}

cute.func private @transpose(%src, %dst, %layout) {
  %tiles = cute.ceil_div(get_shape(%src), (32, 32))
  cute.launch @kernel(%src, %dst, %layout) grid(%tiles[0], %tiles[1]) block(32, 32)
}

cute.kernel @kernel(%src, %dst, %layout) {
  %from = cute.local_tile(%src, (32, 32), (block_idx(0), block_idx(1)))
  %to = cute.local_tile(%dst, (32, 32), (block_idx(1), block_idx(0)))
  %lane = cute.thread_idx(0)
  %warp = cute.thread_idx(1)
  %value = cute.load(%from, (%warp, %lane))
  cute.if is_none(%layout) {
    cute.store(%to, (%lane, %warp), %value)
  } else {
    %tile = cute.alloc_smem_tensor(f32, %layout)
    cute.store(%tile, (%warp, %lane), %value)
    cute.sync_threads
    %turned = cute.load(%tile, (%lane, %warp))
    cute.store(%to, (%warp, %lane), %turned)
  }
}
