// Two blocks swap rows with bulk copies between their shared memories.
// RUN: cute-run %s --device cpu --check | sort | FileCheck %s
// RUN: cute-compile %s --target sm_90 --emit ptx -o - | FileCheck %s --check-prefix=PTX
// CHECK: block 0 got 11
// CHECK: block 1 got 10
// PTX: cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes

cute.kernel @kernel() {
  %rows = cute.alloc_smem_tensor(i32, (4, 2), align = 16)
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.fill(%rows[_, 0], 10 + block_rank())
  cute.fence_proxy_async
  cute.mbarrier_init(%barrier, 1)
  cute.fence_mbarrier_init
  cute.cluster_sync
  cute.mbarrier_arrive(%barrier, 16)
  cute.bulk_copy(%rows[_, 0], %rows[_, 1], %barrier, block = 1 - block_rank())
  cute.mbarrier_wait(%barrier, 0)
  cute.printf("block {} got {}\n", block_rank(), %rows[3, 1])
  cute.cluster_sync
}

cute.func @main() {
  cute.launch @kernel() grid(2) block(1) cluster(2)
}
