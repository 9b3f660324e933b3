// A kernel points a tensor map at another row, and stores through it.
// DEFINE: %{run} = cute-run %s --device cpu --check --arg 2x32xi32:iota --arg 16xi64:zeros:align=128
// RUN: %{run}
// RUN: not %{run} --arg releases=false 2>&1 | FileCheck %s --check-prefix=RELEASE
// RUN: not %{run} --arg acquires=false 2>&1 | FileCheck %s --check-prefix=ACQUIRE
// RUN: not %{run} --arg extent=0 2>&1 | FileCheck %s --check-prefix=EMPTY

cute.func @main(%x, %map, %releases = true, %acquires = true, %extent = 32) {
  %tma, %coordinates = cute.make_tiled_tma_atom(%x[0, _], "32:1", 32)
  %row = cute.make_tensor(get_iterator(%x[1, _]), (convert(%extent, i32),))
  cute.launch @kernel(%tma, %coordinates, %row, get_iterator(%map), %releases, %acquires)
      grid(1) block(1)
}

cute.kernel @kernel(%tma, %coordinates, %row, %map, %releases, %acquires) {
  %tile = cute.alloc_smem_tensor(i32, 32, align = 128)
  cute.fill(%tile, 1)
  cute.fence_proxy_async
  cute.tensor_map_copy(%tma, %map)
  cute.tensor_map_update(%tma, %row, %map)
  cute.if %releases { cute.tensor_map_release }
  cute.if %acquires { cute.tensor_map_acquire(%map) }
  %shared, %global = cute.tma_partition(%tma, %tile, %coordinates)
  cute.tma_copy(%tma, %shared, %global, map = %map)
  // RELEASE: .mlir:[[@LINE-1]]:3: error: async-hazard: {{.*}} uses a tensor map that has changed, but no release
  // RELEASE: .mlir:[[@LINE-6]]:3: note: it is changed here
  // ACQUIRE: .mlir:[[@LINE-3]]:3: error: async-hazard: {{.*}} its block has not acquired it
  // EMPTY: .mlir:[[@LINE-4]]:3: error: {{.*}} no valid tensor map: TMA needs extents from 1
  cute.tma_store_commit
  cute.tma_store_wait(0)
}
