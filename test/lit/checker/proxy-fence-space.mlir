// A proxy fence covers only the space that it names.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 4xi32
// RUN: %{run} --arg 'fence="fence.proxy.async;"' --arg flow=@from_global
// RUN: %{run} --arg 'fence="fence.proxy.async.global;"' --arg flow=@from_global
// RUN: not %{run} --arg 'fence="fence.proxy.async.shared::cta;"' --arg flow=@from_global 2>&1 | FileCheck %s -DWHICH='for global memory'
// RUN: %{run} --arg 'fence="fence.proxy.async.shared::cta;"' --arg flow=@from_shared
// RUN: not %{run} --arg 'fence="fence.proxy.async.global;"' --arg flow=@from_shared 2>&1 | FileCheck %s -DWHICH='for shared memory'
// RUN: %{run} --arg 'fence="fence.proxy.async.shared::cluster;"' --arg flow=@writer_fences
// RUN: not %{run} --arg 'fence="fence.proxy.async.shared::cta;"' --arg flow=@writer_fences 2>&1 | FileCheck %s -DWHICH='in its own block'
// RUN: %{run} --arg 'fence="fence.proxy.async.shared::cta;"' --arg flow=@owner_fences

// CHECK: error: async-hazard: {{.*}} no proxy fence (fence.proxy.async) [[WHICH]]

cute.func @main(%x, %fence, %flow) {
  cute.launch @kernel(%x, %fence, %flow) grid(2) block(1) cluster(2)
}

cute.kernel @kernel(%x, %fence, %flow) {
  %buffer = cute.alloc_smem_tensor(i32, 4, align = 16)
  cute.cluster_sync
  cute.call %flow(%x, %buffer, %fence, eq(block_idx(), 0))
}

cute.func private @from_global(%x, %buffer, %fence, %first) {
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.if %first {
    cute.mbarrier_init(%barrier, 1)
    cute.fill(%x, 1)
    cute.ptx(%fence)
    cute.mbarrier_arrive(%barrier, 16)
    cute.ptx("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], 16, [$2];",
             get_iterator(%buffer), get_iterator(%x), %barrier)
    cute.mbarrier_wait(%barrier, 0)
  }
}

cute.func private @from_shared(%x, %buffer, %fence, %first) {
  cute.fill(%buffer, 1)
  cute.ptx(%fence)
  cute.if %first { cute.call @store(%x, %buffer) }
}

cute.func private @writer_fences(%x, %buffer, %fence, %first) {
  cute.if not(%first) {
    cute.call @fill_first_block(%buffer)
    cute.ptx(%fence)
  }
  cute.cluster_sync
  cute.if %first { cute.call @store(%x, %buffer) }
}

cute.func private @owner_fences(%x, %buffer, %fence, %first) {
  cute.if not(%first) { cute.call @fill_first_block(%buffer) }
  cute.cluster_sync
  cute.ptx(%fence)
  cute.if %first { cute.call @store(%x, %buffer) }
}

cute.func private @fill_first_block(%buffer) {
  cute.static_for %i = 0 to 4 { cute.store(map_to_block(get_iterator(%buffer), 0), %i, 1) }
}

cute.func private @store(%x, %buffer) {
  cute.ptx("cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], 16;", get_iterator(%x),
           get_iterator(%buffer))
  cute.tma_store_commit
  cute.tma_store_wait(0)
}
