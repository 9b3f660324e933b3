// Kernels with clusters, TMA, wgmma and warp specialisation. cuda_cases.py launches them.
#include <stdint.h>

#define KERNEL extern "C" __global__ void

struct alignas(64) TensorMap {
  char bytes[128];
};

__device__ unsigned shared(const void *p) { return __cvta_generic_to_shared(p); }

__device__ void init(uint64_t *barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(barrier)), "r"(count));
  asm volatile("fence.proxy.async;" ::: "memory");
}

__device__ void expect(uint64_t *barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(barrier)),
               "r"(bytes)
               : "memory");
}

__device__ void wait(uint64_t *barrier, int phase) {
  asm volatile("{ .reg .pred done;\n"
               "again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
               "@!done bra again; }" ::"r"(shared(barrier)),
               "r"(phase)
               : "memory");
}

__device__ void load_box(void *to, const TensorMap *map, int x, int y, uint64_t *barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared(to)),
               "l"(map), "r"(x), "r"(y), "r"(shared(barrier))
               : "memory");
}

__device__ void cluster_sync() {
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
}

extern "C" __global__ void __cluster_dims__(4) cluster_rotate(int *x) {
  __shared__ int row[64];
  row[threadIdx.x] = x[blockIdx.x * 64 + threadIdx.x];
  cluster_sync();
  int *next = (int *)__cluster_map_shared_rank(row, (__clusterRelativeBlockRank() + 1) % 4);
  x[blockIdx.x * 64 + threadIdx.x] = next[threadIdx.x];
  cluster_sync();
}

// Its cluster comes from the launch.
KERNEL multicast(const int *x, int *y) {
  __shared__ alignas(16) int row[64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    init(&full, 1);
    expect(&full, sizeof row);
  }
  cluster_sync();
  if (threadIdx.x == 0 && __clusterRelativeBlockRank() == 0)
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1], 256, [%2], %3;" ::"r"(shared(row)),
                 "l"(x + blockIdx.x / 2 * 64), "r"(shared(&full)), "h"((short)3)
                 : "memory");
  wait(&full, 0);
  y[blockIdx.x * 64 + threadIdx.x] = row[threadIdx.x] + blockIdx.x;
  cluster_sync();
}

KERNEL tma_transpose(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap y) {
  __shared__ alignas(128) float in[16][16], out[16][16];
  __shared__ uint64_t full;
  bool leads = threadIdx.x == 0 && threadIdx.y == 0;
  if (leads) {
    init(&full, 1);
    expect(&full, sizeof in);
    load_box(in, &x, 16 * blockIdx.x, 16 * blockIdx.y, &full);
  }
  __syncthreads();
  wait(&full, 0);
  out[threadIdx.x][threadIdx.y] = in[threadIdx.y][threadIdx.x];
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  if (leads)
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];\n"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&y),
                 "r"(16 * blockIdx.y), "r"(16 * blockIdx.x), "r"(shared(out))
                 : "memory");
}

// Rows of 64 halves with the 128-byte swizzle.
__device__ uint64_t describe(const void *tile) {
  return 1ull << 62 | 64ull << 32 | 1ull << 16 | shared(tile) % (1 << 18) >> 4;
}

// 64 x k times the transpose of 16 x k. One warpgroup loads, and the other multiplies.
extern "C" __global__ void __launch_bounds__(256, 2)
    specialized_gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
                     float *c, int k) {
  extern __shared__ __align__(1024) uint16_t tiles[][80][64];
  uint64_t *full = (uint64_t *)tiles[2], *empty = full + 2;
  if (threadIdx.x < 2) {
    init(&full[threadIdx.x], 1);
    init(&empty[threadIdx.x], 128);
  }
  __syncthreads();
  if (threadIdx.x >= 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 64;");
    for (int step = 0; threadIdx.x == 128 && step < k / 64; step++) {
      wait(&empty[step % 2], (step / 2 + 1) % 2);
      expect(&full[step % 2], sizeof tiles[0]);
      load_box(tiles[step % 2], &a, 64 * step, 0, &full[step % 2]);
      load_box(tiles[step % 2][64], &b, 64 * step, 0, &full[step % 2]);
    }
    return;
  }
  asm volatile("setmaxnreg.inc.sync.aligned.u32 160;");
  float d[8] = {};
  for (int step = 0; step < k / 64; step++) {
    wait(&full[step % 2], step / 2 & 1);
    uint64_t x = describe(tiles[step % 2]), y = describe(tiles[step % 2][64]);
#define PRODUCT(x, y)                                                                              \
  "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, " x ", " y        \
  ", 1, 1, 1, 0, 0;\n"
    asm volatile("wgmma.fence.sync.aligned;\n" PRODUCT("%8", "%9") PRODUCT("%10", "%11")
                     PRODUCT("%12", "%13") PRODUCT("%14", "%15") //
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]),
                   "+f"(d[6]), "+f"(d[7])
                 : "l"(x), "l"(y), "l"(x + 2), "l"(y + 2), "l"(x + 4), "l"(y + 4), "l"(x + 6),
                   "l"(y + 6)
                 : "memory");
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&empty[step % 2])) : "memory");
  }
  int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
  for (int i = 0; i < 8; i++)
    c[(row + i / 2 % 2 * 8) * 16 + column + i / 4 * 8 + i % 2] = d[i];
}
