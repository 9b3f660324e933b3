cute.kernel @spread(%x) {
  %tile = cute.alloc_smem_tensor(f32, 2)
  cute.copy(%x, %tile)
  cute.store(%x, thread_idx(), %tile[1])
}

cute.func @main(%x) {
  cute.launch @spread(%x) grid(1) block(1)
}
