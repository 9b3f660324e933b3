// Kernels as people write them, with no library but the CUDA headers. cuda_cases.py launches them.
#include <assert.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
#include <stdint.h>
#include <stdio.h>

#define KERNEL extern "C" __global__ void

__device__ int warp_sum(int value) {
  for (int step = 16; step; step /= 2)
    value += __shfl_down_sync(~0u, value, step);
  return value;
}

KERNEL reduce(const int *x, int n, int *total) {
  __shared__ int sums[32];
  int sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += x[i];
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0)
    sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 32) {
    sum = warp_sum(threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0)
      atomicAdd(total, sum);
  }
}

// The last warp is partial, and drops what it reads past its end.
KERNEL ragged_max(const int *x, int *greatest) {
  int value = x[threadIdx.x];
  unsigned mask = __ballot_sync(~0u, true);
  for (int step = 16; step; step /= 2) {
    int other = __shfl_down_sync(mask, value, step);
    if (threadIdx.x + step < blockDim.x)
      value = max(value, other);
  }
  if (threadIdx.x % 32 == 0)
    atomicMax(greatest, value);
}

KERNEL scan(const int *x, int *y) {
  extern __shared__ int row[];
  int t = threadIdx.x, start = blockIdx.x * blockDim.x;
  row[t] = x[start + t];
  for (int step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    int before = t >= step ? row[t - step] : 0;
    __syncthreads();
    row[t] += before;
  }
  y[start + t] = row[t];
}

KERNEL bitonic_sort(float *x) {
  __shared__ float keys[128];
  int t = threadIdx.x;
  keys[t] = x[blockIdx.x * 128 + t];
  for (int size = 2; size <= 128; size *= 2)
    for (int step = size / 2; step; step /= 2) {
      __syncthreads();
      int other = t ^ step;
      if (other > t && (keys[t] > keys[other]) == !(t & size)) {
        float key = keys[t];
        keys[t] = keys[other];
        keys[other] = key;
      }
    }
  __syncthreads();
  x[blockIdx.x * 128 + t] = keys[t];
}

KERNEL histogram(const uint8_t *x, int n, unsigned *counts) {
  __shared__ unsigned own[64];
  if (threadIdx.x < 64)
    own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[x[i] % 64], 1);
  __syncthreads();
  if (threadIdx.x < 64)
    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

KERNEL transpose(const double *x, double *y, int rows, int columns) {
  __shared__ double tile[16][17];
  int row = blockIdx.y * 16, column = blockIdx.x * 16, i = threadIdx.y, j = threadIdx.x;
  if (row + i < rows && column + j < columns)
    tile[i][j] = x[(row + i) * columns + column + j];
  __syncthreads();
  if (row + j < rows && column + i < columns)
    y[(column + i) * rows + row + j] = tile[j][i];
}

KERNEL reverse_warps(int *x) {
  __shared__ int row[64];
  row[threadIdx.x] = x[threadIdx.x];
  __syncwarp();
  x[threadIdx.x] = row[threadIdx.x ^ 31];
}

__device__ unsigned finished;

// The block that ends last adds up the sums of all.
KERNEL last_block(const int *x, int *sums, int *total) {
  __shared__ bool is_last;
  int sum = warp_sum(x[blockIdx.x * 32 + threadIdx.x]);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (is_last) {
    sum = warp_sum(threadIdx.x < gridDim.x ? sums[threadIdx.x] : 0);
    if (threadIdx.x == 0)
      *total = sum;
  }
}

KERNEL spin_lock(int *lock, long long *total) {
  if (threadIdx.x % 32)
    return;
  while (atomicCAS(lock, 0, 1))
    __nanosleep(20);
  __threadfence();
  *total += blockIdx.x * blockDim.x + threadIdx.x;
  __threadfence();
  atomicExch(lock, 0);
}

// One warp multiplies 16 x k by the transpose of 8 x k.
KERNEL mma_sync(const half *a, const half *b, float *c, int k) {
  __shared__ __align__(16) half tile[24][16];
  int lane = threadIdx.x;
  float d[4] = {};
  for (int start = 0; start < k; start += 16) {
    for (int i = lane; i < 48; i += 32) {
      const half *from = (i < 32 ? a + i / 2 * k : b + (i / 2 - 16) * k) + start + i % 2 * 8;
      unsigned to = __cvta_generic_to_shared(&tile[i / 2][i % 2 * 8]);
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    unsigned x[4], y[2], row = __cvta_generic_to_shared(&tile[lane % 16][lane / 16 * 8]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(row));
    row = __cvta_generic_to_shared(&tile[16 + lane % 8][lane / 8 % 2 * 8]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1])
                 : "r"(row));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
                 "{%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    c[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
}

// c = 2 * (c + a @ b), for 32 x 32 matrices. B is stored by columns.
template <int M, int N, int K, class Element, class Stored, class Sum>
__device__ void wmma_product(const Stored *a, const Stored *b, Sum *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, M, N, K, Element, row_major> x;
  fragment<matrix_b, M, N, K, Element, col_major> y;
  fragment<accumulator, M, N, K, Sum> z;
  for (int i = 0; i < 32; i += M)
    for (int j = 0; j < 32; j += N) {
      load_matrix_sync(z, c + i * 32 + j, 32, mem_row_major);
      for (int k = 0; k < 32; k += K) {
        load_matrix_sync(x, a + i * 32 + k, 32);
        load_matrix_sync(y, b + j * 32 + k, 32);
        mma_sync(z, x, y, z);
      }
      for (int e = 0; e < z.num_elements; e++)
        z.x[e] += z.x[e];
      store_matrix_sync(c + i * 32 + j, z, 32, mem_row_major);
    }
}

#define WMMA(name, M, N, K, Element, Stored, Sum)                                                  \
  KERNEL name(const Stored *a, const Stored *b, Sum *c) { wmma_product<M, N, K, Element>(a, b, c); }
WMMA(wmma_f16, 16, 16, 16, half, half, float)
WMMA(wmma_f16_sums, 32, 8, 16, half, half, half)
WMMA(wmma_bf16, 8, 32, 16, nv_bfloat16, nv_bfloat16, float)
WMMA(wmma_tf32, 16, 16, 8, nvcuda::wmma::precision::tf32, float, float)
WMMA(wmma_i8, 16, 16, 16, signed char, signed char, int)
WMMA(wmma_f64, 8, 8, 4, double, double, double)

struct Shape {
  __device__ virtual int area(int side) const = 0;
};
struct Square : Shape {
  __device__ int area(int side) const override { return side * side; }
};
struct Strip : Shape {
  __device__ int area(int side) const override { return 3 * side; }
};
struct Affine {
  short scale;
  long long shift;
};

__constant__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ int (*functions[2])(int) = {fibonacci, twice};
__device__ const char *words[2] = {"even", "odd"};
__device__ __noinline__ Affine squared(Affine f) {
  return {short(f.scale * f.scale), f.scale * f.shift + f.shift};
}
__device__ __noinline__ int space_of(const int *p) {
  return *p + 100 * (__isShared(p) + 2 * __isLocal(p) + 3 * __isConstant(p));
}

KERNEL calls(const int *x, long long (*y)[7], Affine f) {
  __shared__ int common[32];
  int t = threadIdx.x, n = x[t], own[12];
  for (int i = 0; i < 12; i++)
    own[i] = i * t;
  common[t] = t;
  Square square;
  Strip strip;
  const Shape *shapes[] = {&square, &strip};
  const int *places[] = {&x[t], &common[t], &own[n], &primes[n % 8]};
  int *heap = new int[3];
  heap[n % 3] = n;
  f = squared(f);
  y[t][0] = functions[t % 2](n);
  y[t][1] = shapes[n % 2]->area(n);
  y[t][2] = space_of(places[t % 4]);
  y[t][3] = f.scale * n + f.shift;
  y[t][4] = words[n % 2][1];
  y[t][5] = heap[n % 3];
  switch (n) {
  case 0: y[t][6] = twice(t); break;
  case 1: y[t][6] = t * t; break;
  case 2: y[t][6] = -t; break;
  case 3: y[t][6] = t / 3; break;
  case 4: y[t][6] = t ^ 5; break;
  default: y[t][6] = 0;
  }
  delete[] heap;
}

KERNEL wide_integers(const uint64_t (*x)[4], uint64_t (*y)[8]) {
  using Wide = unsigned __int128;
  const uint64_t *v = x[threadIdx.x];
  uint64_t *w = y[threadIdx.x];
  Wide a = Wide(v[1]) << 64 | v[0], b = Wide(v[3]) << 64 | v[2];
  Wide results[] = {a + b, a - b, a * b};
  for (int i = 0; i < 3; i++)
    w[2 * i] = results[i], w[2 * i + 1] = results[i] >> 64;
  asm("mad.lo.cc.u64 %0, %2, %3, %4; madc.hi.u64 %1, %2, %3, 0;"
      : "=&l"(w[6]), "=l"(w[7])
      : "l"(v[0]), "l"(v[1]), "l"(v[2]));
}

KERNEL intrinsics(const unsigned (*x)[3], unsigned (*y)[24]) {
  unsigned a = x[threadIdx.x][0], b = x[threadIdx.x][1], c = x[threadIdx.x][2];
  unsigned results[] = {
      __vadd4(a, b),         __vsubss2(a, b),      __vabsdiffu4(a, b),  __vsadu4(a, b),
      __vcmpgts4(a, b),      __vavgu2(a, b),       __vmaxs2(a, b),      __vminu4(a, b),
      __umul24(a, b),        __usad(a, b, c),      __umulhi(a, b),      __byte_perm(a, b, c),
      __brev(a),             __popc(a) + 0u,       __ffs(a) + 0u,       __fns(a, 0, c % 8 + 1),
      __dp4a(a, b, c),       __dp2a_hi(a, b, c),   __uhadd(a, b),       __funnelshift_l(a, b, c),
      __vimax3_u16x2(a, b, c), __match_any_sync(~0u, a % 3), __reduce_min_sync(~0u, a),
      unsigned(__syncthreads_count(a & 1))};
  for (int i = 0; i < 24; i++)
    y[threadIdx.x][i] = results[i];
}

KERNEL directed_rounding(const double (*x)[3], double (*y)[10]) {
  double a = x[threadIdx.x][0], b = x[threadIdx.x][1], c = x[threadIdx.x][2];
  double results[] = {__dadd_rd(a, b), __dadd_ru(a, b),   __dmul_rd(a, b),   __dmul_ru(a, b),
                      __ddiv_rd(a, b), __ddiv_ru(a, b),   __fma_rd(a, b, c), __fma_ru(a, b, c),
                      __dmul_rz(a, b), __dsqrt_rd(a * a)};
  for (int i = 0; i < 10; i++)
    y[threadIdx.x][i] = results[i];
}

template <class T> __device__ void apply_all(T v, T *y) {
  T results[] = {exp(v), log(v),  sin(v * 1024 * 1024), tan(v),       pow(v, v),  erf(v),
                 cbrt(v), rsqrt(v), atan2(v, T(2)),       fmod(v, T(1)), lgamma(v + 3), tanh(v)};
  for (int i = 0; i < 12; i++)
    y[i] = results[i];
}

KERNEL libdevice(const float *x, float (*y)[12], double (*z)[12]) {
  apply_all<float>(x[threadIdx.x], y[threadIdx.x]);
  apply_all<double>(x[threadIdx.x], z[threadIdx.x]);
}

KERNEL halves(const half2 *x, const nv_bfloat162 *y, half scale, float2 (*z)[6], half2 *total) {
  int t = threadIdx.x;
  half2 a = x[t], b = x[t ^ 1];
  nv_bfloat162 c = y[t], d = y[t ^ 1];
  z[t][0] = __half22float2(__hfma2(a, __half2half2(scale), b));
  z[t][1] = __half22float2(__hmax2(__habs2(a), b));
  z[t][2] = __half22float2(__hgt2(a, b));
  z[t][3] = __bfloat1622float2(__hmul2(c, d));
  z[t][4] = __bfloat1622float2(__hfma2_relu(c, d, c));
  z[t][5] = __half22float2(h2floor(__hmul2(a, __float2half2_rn(0.25f))));
  atomicAdd(total, a);
}

KERNEL talk(const int *x, int limit) {
  if (threadIdx.x < 2)
    printf("%s %u has %d, %.2f and %lld\n", "thread", threadIdx.x, x[threadIdx.x], 0.5f, 1LL << 40);
  assert(x[threadIdx.x] < limit);
}
