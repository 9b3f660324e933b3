// RUN: cute-compile %s --arg 4x64xf32 | FileCheck %s
// The stride of a mode of extent 1 says nothing about a tile.

// CHECK: cp.async.bulk.tensor
cute.kernel @kernel(%atom) {
  %tile = cute.alloc_smem_tensor(f32, (1, 64):(4096, 1), align = 128)
  cute.tma_load(%atom, (2, 0), %tile, alloc_smem_array(i64, 1))
}

cute.func @main(%x) {
  cute.launch @kernel(make_tma_atom(%x, (1, 64):(64, 1))) grid(1) block(1)
}
