// TMA's hints for the L2 cache reach the instructions, and change no number.
// RUN: cute-compile %s --target sm_90 --arg x=8xi32 --emit ptx -o - | FileCheck %s
// RUN: cute-run %s --device %device --check --arg x=8xi32:iota | FileCheck %s --check-prefix=OUT
// RUN: sed s/evict_last/soon/ %s > %t.mlir
// RUN: not cute-compile %t.mlir --target sm_90 --arg x=8xi32 --emit ptx -o - 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BAD
// RUN: sed s/fetch_pairs/tf32/ %s > %t.mlir
// RUN: not cute-compile %t.mlir --target sm_90 --arg x=8xi32 --emit ptx -o - 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ROUND

// CHECK-DAG: cp.async.bulk.prefetch.tensor.1d.L2.global
// CHECK-DAG: createpolicy.fractional.L2::evict_first.b64 [[FIRST:%rd[0-9]+]]
// CHECK-DAG: complete_tx::bytes.L2::cache_hint {{.*}}, [[FIRST]];
// CHECK-DAG: createpolicy.fractional.L2::evict_last.b64 [[LAST:%rd[0-9]+]]
// CHECK-DAG: bulk_group.L2::cache_hint {{.*}}, [[LAST]];
// OUT: [4, 5, 6, 7, 4, 5, 6, 7]
// BAD: error: {{.*}}TMA has no cache hint soon
// ROUND: error: {{.*}}TMA rounds only f32 to tf32, not i32
cute.kernel @move(%tma) {
  %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.tma_prefetch_tile(%tma, 4, %tile)
  cute.mbarrier_init(%barrier, 1)
  cute.fence_mbarrier_init
  cute.mbarrier_arrive(%barrier, %tma[bytes])
  cute.tma_load(%tma, 4, %tile, %barrier, cache = evict_first)
  cute.mbarrier_wait(%barrier, 0)
  cute.tma_store(%tma, %tile, 0, cache = evict_last)
  cute.tma_store_commit
  cute.tma_store_wait(0)
}

cute.kernel @show(%x) {
  cute.print_tensor(%x)
}

cute.func @main(%x) {
  cute.launch @move(make_tma_atom(%x, 4, fetch_pairs = true)) grid(1) block(1)
  cute.launch @show(%x) grid(1) block(1)
}
