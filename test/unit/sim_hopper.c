// The simulator's asynchronous copies and tensor cores, as small pipelines. Each step that a
// pipeline needs is also left out in turn, which the checker must find.
#include "sim/number.h"
#include "test/unit/sim_harness.h"

enum { M = 64, N = 16, K = 64, ROW = 128, MBARRIER = SHARED + 32 * 1024 };

static enum Omitted {
  NOTHING,
  WAIT,
  BARRIER,
  PROXY_FENCE,
  WGMMA_FENCE,
  WGMMA_WAIT,
  STORE_WAIT
} omitted;

// bf16, holding small integers.
static _Alignas(16) uint16_t a[M][K], b[N][K], a_transposed[K][M];
static _Alignas(16) float d[M][N];
static _Alignas(64) char map_a[128], map_b[128], map_d[128];
static bool transposed;

static float value_of(uint16_t bits) { return float_from_bits((uint32_t)bits << 16); }

static void fill(void) {
  for (int k = 0; k < K; k++) {
    for (int m = 0; m < M; m++)
      a[m][k] = a_transposed[k][m] =
          (uint16_t)(float_to_bits((float)(next_random() % 9) - 4) >> 16);
    for (int n = 0; n < N; n++)
      b[n][k] = (uint16_t)(float_to_bits((float)(next_random() % 9) - 4) >> 16);
  }
  memset(d, 0xff, sizeof d);
}

static int count_wrong(int rows, int depth) {
  int wrong = 0;
  for (int m = 0; m < M; m++)
    for (int n = 0; n < N; n++) {
      float sum = 0;
      for (int k = 0; k < depth; k++)
        sum += value_of(a[m][k]) * value_of(b[n][k]);
      wrong += m < rows ? d[m][n] != sum : float_to_bits(d[m][n]) != UINT32_MAX;
    }
  return wrong;
}

// cp.async, ldmatrix and mma.sync, by four warps.
KERNEL(ampere) {
  uint32_t thread = SPECIAL("tid.x"), lane = thread % 32, warp = thread / 32;
  for (uint64_t at = thread * UINT64_C(16); at < sizeof a; at += UINT64_C(128) * 16)
    PTX("cp.async.cg.shared.global [$0], [$1], 16;", SHARED + at, (uintptr_t)a + at);
  PTX("cp.async.ca.shared.global [$0], [$1], 16, $2; cp.async.commit_group;",
      SHARED + sizeof a + thread * UINT64_C(16), (uintptr_t)b + thread * UINT64_C(16),
      thread % 8 < 6 ? 16 : 0);
  PTX("cp.async.wait_group $0;", omitted == WAIT);
  if (omitted != BARRIER)
    SYNC_THREADS();
  for (uint32_t n = 0; n < N; n += 8) {
    uint64_t r[6] = {0};
    for (uint32_t k = 0; k < K; k += 16) {
      r[4] = SHARED + (16 * warp + lane % 16) * ROW + 2 * k + lane / 16 * 16;
      r[5] = SHARED + sizeof a + (uint64_t)((n + lane % 8) * ROW + 2 * k + lane / 8 % 2 * 16);
      cute_sim_execute(SITE("{ .reg .b32 a<4>, b<2>;"
                            "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {a0,a1,a2,a3}, [$4];"
                            "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {b0,b1}, [$5];"
                            "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
                            "{$0,$1,$2,$3}, {a0,a1,a2,a3}, {b0,b1}, {$0,$1,$2,$3}; }"),
                       r);
    }
    for (uint32_t i = 0; i < 4; i++)
      d[16 * warp + lane / 4 + i / 2 * 8][n + lane % 4 * 2 + i % 2] =
          float_from_bits((uint32_t)r[i]);
  }
}

#define TMA_LOAD "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"

static uint64_t descriptor(uint32_t address) {
  return address >> 4 | UINT64_C(1024) / 16 << 32 | UINT64_C(1) << 62;
}

// A cluster of two: block 0 multicasts A and block 1 B, and block 1 stores the product.
KERNEL(hopper) {
  enum { A = SHARED, B = A + sizeof a, D = B + sizeof b };
  uint32_t thread = SPECIAL("tid.x"), rank = SPECIAL("cluster_ctarank");
  if (thread == 0)
    PTX("mbarrier.init.shared.b64 [$0], 1; fence.mbarrier_init.release.cluster;", MBARRIER);
  PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;", 0);
  if (thread == 0)
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;" TMA_LOAD
        ".multicast::cluster [$2], [$3, {0, 0}], [$0], 3;",
        MBARRIER, sizeof a + sizeof b, rank ? B : A, (uintptr_t)(rank ? map_b : map_a));
  if (omitted != WAIT)
    MBARRIER_WAIT(MBARRIER, 0);
  if (omitted != WGMMA_FENCE)
    PTX("wgmma.fence.sync.aligned;", 0);
  uint64_t r[12] = {[11] = transposed};
  for (uint32_t k = 0; k < K; k += 16) {
    r[8] = descriptor(A + k * (transposed ? ROW : 2)), r[9] = descriptor(B + 2 * k), r[10] = k;
    cute_sim_execute(SITE("{ .reg .pred p; setp.ne.b32 p, $10, 0;"
                          "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
                          "{$0,$1,$2,$3,$4,$5,$6,$7}, $8, $9, p, 1, 1, $11, 0; }"),
                     r);
  }
  PTX("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned $0;", omitted == WGMMA_WAIT);
  for (uint32_t i = 0; i < 8; i += 2) {
    uint32_t row = thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
    PTX("st.shared.v2.f32 [$0], {$1, $2};", D + 4 * (row * N + i / 4 * 8 + thread % 4 * 2), r[i],
        r[i + 1]);
  }
  if (omitted != PROXY_FENCE)
    PTX("fence.proxy.async.shared::cta;", 0);
  if (omitted != BARRIER)
    SYNC_THREADS();
  if (thread == 0 && rank == 1)
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$0, {0, 0}], [$1];"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read $2;",
        (uintptr_t)map_d, D, omitted == STORE_WAIT);
}

static const char *encode(void *map, TensorMapSpec spec) {
  static char error[200];
  return cute_sim_encode_tensor_map(&spec, map, error, sizeof error) ? "" : error;
}

static void test_ampere(void) {
  fill();
  omitted = NOTHING;
  CHECK_TEXT(RUN(ampere, .threads = 128, .check = true), "");
  CHECK_INT(count_wrong(M, 48), 0);
  omitted = WAIT;
  CHECK_TEXT(RUN(ampere, .threads = 128), "");
  CHECK_INT(count_wrong(M, 48), (long long)M * N);
  for (omitted = WAIT; omitted <= BARRIER; omitted++)
    CHECK_CONTAINS(RUN(ampere, .threads = 128, .check = true), "note: a cp.async of thread");
}

// The tensors end before their boxes do: A at K = 59, and D at row 50.
static void test_hopper(void) {
  enum { BF16 = 9, F32 = 7, SWIZZLE_128 = 3 };
  CHECK_TEXT(encode(map_b, (TensorMapSpec){b, BF16, 2, SWIZZLE_128, 0, {K, N}, {0, ROW}, {K, N}}),
             "");
  CHECK_TEXT(encode(map_d, (TensorMapSpec){d, F32, 2, 0, 0, {N, 50}, {0, sizeof *d}, {N, M}}), "");
  omitted = NOTHING;
  for (int i = 0; i < 2; i++) {
    transposed = i;
    fill();
    TensorMapSpec spec = {
        transposed ? a_transposed : a, BF16, 2, SWIZZLE_128, 0, {M, M}, {0, ROW}, {M, M}};
    spec.extents[transposed] = 59;
    CHECK_TEXT(encode(map_a, spec), "");
    CHECK_TEXT(RUN(hopper, .blocks = 2, .threads = 128, .cluster = 2, .check = true), "");
    CHECK_INT(count_wrong(50, 59), 0);
  }
  static const char *const findings[] = {
      [WAIT] = "no wait for that work",      [BARRIER] = "a TMA store of thread (0,0,0)",
      [PROXY_FENCE] = "no proxy fence",      [WGMMA_FENCE] = "no wgmma fence",
      [WGMMA_WAIT] = "which may exit first", [STORE_WAIT] = "which may exit first"};
  for (omitted = WAIT; omitted <= STORE_WAIT; omitted++)
    CHECK_CONTAINS(RUN(hopper, .blocks = 2, .threads = 128, .cluster = 2, .check = true),
                   findings[omitted]);
  CHECK_CONTAINS(encode(map_a, (TensorMapSpec){a, BF16, 2, 0, 0, {K, M}, {0, 130}, {K, M}}),
                 "dimension 1 has 130 bytes");
}

static int visits[40], launched;

KERNEL(steal_blocks) {
  launched++;
  PTX("mbarrier.init.shared.b64 [$0], 1;", MBARRIER);
  for (uint64_t block = SPECIAL("ctaid.x"), phase = 0; block != UINT32_MAX; phase ^= 1) {
    visits[block]++;
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [$1], 16;"
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [$0], "
        "[$1];",
        SHARED, MBARRIER);
    MBARRIER_WAIT(MBARRIER, phase);
    block =
        PTX("{ .reg .b128 r; .reg .pred p; ld.shared.b128 r, [$1];"
            "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, r;"
            "@p clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {$0, _, _, _}, r; }",
            UINT32_MAX, SHARED);
  }
}

int main(void) {
  test_ampere();
  test_hopper();
  CHECK_TEXT(RUN(steal_blocks, .blocks = 40, .sms = 3, .check = true), "");
  CHECK_INT(launched, 3);
  for (int i = 0; i < 40; i++)
    CHECK_INT(visits[i], 1);
  return check_status();
}
