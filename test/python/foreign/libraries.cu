// Kernels on CUB, cooperative groups and libcu++. cuda_cases.py launches them.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>

#define KERNEL extern "C" __global__ void

namespace cg = cooperative_groups;

KERNEL cub_sort(int *x) {
  using Sort = cub::BlockRadixSort<int, 64, 4>;
  __shared__ Sort::TempStorage storage;
  int keys[4];
  cub::LoadDirectBlocked(threadIdx.x, x, keys);
  Sort(storage).Sort(keys);
  for (int i = 0; i < 4; i++)
    x[4 * threadIdx.x + i] = keys[i];
}

KERNEL cub_scan(int *x) {
  using Load = cub::BlockLoad<int, 128, 2, cub::BLOCK_LOAD_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 128>;
  __shared__ union {
    Load::TempStorage load;
    Scan::TempStorage scan;
  } storage;
  int items[2];
  Load(storage.load).Load(x, items);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(items, items);
  for (int i = 0; i < 2; i++)
    x[2 * threadIdx.x + i] = items[i];
}

KERNEL groups(const int *x, int (*y)[3], int *odd) {
  cg::thread_block block = cg::this_thread_block();
  int t = threadIdx.x;
  y[t][0] = cg::reduce(cg::tiled_partition<8>(block), x[t], cg::plus<int>());
  y[t][1] = cg::inclusive_scan(cg::tiled_partition<32>(block), x[t]);
  y[t][2] = cg::reduce(cg::tiled_partition<64>(block), x[t], cg::greater<int>());
  if (x[t] & 1) {
    cg::coalesced_group active = cg::coalesced_threads();
    if (active.thread_rank() == 0)
      atomicAdd(odd, active.size());
  }
}

KERNEL grid_sync(int *x, int *y) {
  cg::grid_group grid = cg::this_grid();
  x[grid.thread_rank()] *= 2;
  grid.sync();
  y[grid.thread_rank()] = x[grid.size() - 1 - grid.thread_rank()];
}

// Each block adds its number to the sum of those before it.
KERNEL chained_scan(int *sums, int *ready, int *ticket) {
  using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
  int turn = Flag(*ticket).fetch_add(1, cuda::memory_order_relaxed);
  if (turn) {
    while (!Flag(ready[turn - 1]).load(cuda::memory_order_acquire)) {
    }
    sums[turn] += sums[turn - 1];
  }
  Flag(ready[turn]).store(1, cuda::memory_order_release);
}

KERNEL async_copy(const int *x, int *y) {
  __shared__ alignas(16) int row[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  cg::thread_block block = cg::this_thread_block();
  if (threadIdx.x == 0)
    init(&full, blockDim.x);
  block.sync();
  cuda::memcpy_async(block, row, x, cuda::aligned_size_t<16>(sizeof row), full);
  full.arrive_and_wait();
  y[threadIdx.x] = row[127 - threadIdx.x];
}
