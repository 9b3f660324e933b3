// The simulator's threads: indices, barriers, warps, clusters, and launches that cannot end well.
#include "layout/sanitizers.h"
#include "sim/sim.h"
#include "test/unit/sim_harness.h"

#include <signal.h>

static uint32_t out[4096];
static int option;

KERNEL(number_threads) {
  out[SPECIAL("ctaid.x") * SPECIAL("ntid.x") + SPECIAL("tid.x")] =
      SPECIAL("cluster_ctarank") << 16 | SPECIAL("warpid") << 8 | SPECIAL("laneid");
}

KERNEL(reverse_block) {
  uint32_t thread = SPECIAL("tid.x"), *values = shared(SHARED);
  CHECK_INT(values[thread], UINT32_MAX);
  values[thread] = SPECIAL("ctaid.x") * 100 + thread;
  SYNC_THREADS();
  out[SPECIAL("ctaid.x") * 100 + thread] = values[99 - thread];
}

KERNEL(use_warp) {
  uint64_t lane = SPECIAL("laneid");
  CHECK_INT(PTX("shfl.sync.bfly.b32 $0, $1, 5, 31, -1;", 0, lane), lane ^ 5);
  CHECK_INT(PTX("shfl.sync.down.b32 $0, $1, 2, 0x181f, -1;", 0, lane),
            lane % 8 < 6 ? lane + 2 : lane);
  CHECK_INT(PTX("shfl.sync.up.b32 _|$0, $1, 3, 0x1000, -1;", 0, lane), lane % 16 >= 3);
  CHECK_INT(PTX("shfl.sync.idx.b32 $0, $1, 1, 0x1c1f, -1;", 0, lane), lane / 4 * 4 + 1);
  CHECK_INT(PTX("vote.sync.ballot.b32 $0, !$1, -1;", 0, lane & 1), 0x55555555);
  CHECK_INT(PTX("match.any.sync.b32 $0, $1, -1;", 0, lane / 8), 0xffU << lane / 8 * 8);
  CHECK_INT(PTX("redux.sync.add.s32 $0, $1, $2;", 0, lane, 0xffffU << (lane & 16)),
            lane < 16 ? 120 : 376);
  CHECK_INT(PTX("elect.sync _|$0, -1;", 0), lane == 0);
  if (lane % 4 == 1)
    CHECK_INT(PTX("activemask.b32 $0;", 0), 0x22222222);
  CHECK_INT(PTX("bar.red.popc.u32 $0, 1, $1;", 0, lane < 3), 6);
  if (lane >= 20)
    PTX("exit;", 0);
  CHECK_INT(PTX("vote.sync.ballot.b32 $0, 1, -1;", 0), 0xfffff);
}

KERNEL(hand_over) {
  uint32_t thread = SPECIAL("tid.x"), *values = shared(SHARED);
  for (uint32_t round = 0; round < 3; round++)
    if (thread >= 32) {
      values[thread - 32] = round + thread;
      PTX("bar.arrive 1, 64; bar.sync 2, 64;", 0);
    } else {
      PTX("bar.sync 1, 64;", 0);
      CHECK_INT(values[thread], round + thread + 32);
      PTX("bar.arrive 2, $0;", option);
    }
}

KERNEL(read_neighbour) {
  uint32_t block = SPECIAL("ctaid.x"), next = (SPECIAL("cluster_ctarank") + 1) % 4;
  *(uint32_t *)shared(SHARED) = block;
  SYNC_CLUSTER();
  out[block] = (uint32_t)PTX("{ .reg .b32 a; mapa.shared::cluster.u32 a, $1, $2;"
                             "ld.shared::cluster.u32 $0, [a+-4]; }",
                             0, SHARED + 4, next);
  if (option)
    SYNC_CLUSTER();
}

KERNEL(meet_in_grid) {
  PTX("red.release.gpu.global.add.u32 [$0], 1;", (uintptr_t)out);
  SimLoop loop = {0};
  for (uint64_t seen = 0; seen < SPECIAL("nctaid.x") * 32;) {
    cute_sim_loop(SITE(""), &loop, seen);
    seen = PTX("ld.acquire.gpu.global.u32 $0, [$1];", 0, (uintptr_t)out);
  }
}

KERNEL(count_for_long) {
  for (int i = 0; i < 40000; i++) {
    cute_sim_yield(SITE(""));
    out[0]++;
  }
}

KERNEL(wait_for_arrivals) {
  if (SPECIAL("tid.x") == 0)
    PTX("mbarrier.init.shared.b64 [$0], $1;", SHARED, (uint64_t)option);
  SYNC_THREADS();
  PTX("mbarrier.arrive.shared.b64 _, [$0];", SHARED);
  MBARRIER_WAIT(SHARED, 0);
}

KERNEL(split_barrier) { PTX("bar.sync $0;", SPECIAL("warpid")); }
KERNEL(unknown) { PTX("@$0 frobnicate.b32 $0;", 0); }
KERNEL(unknown_word) { PTX("ld.global.sideways.u32 $0, [$0];", 0); }
KERNEL(fails) { cute_sim_fail(SITE(""), "{} is not {}", SPECIAL("tid.x"), 7, 0, 0); }
KERNEL(prints) { cute_sim_print("thread %d\n", &(uint32_t){SPECIAL("tid.x")}); }
KERNEL(strays) { *(volatile char *)shared(SIM_SHARED_END + 8) = 1; }

static void test_faults(void) {
  struct sigaction before, after;
  sigaction(SIGSEGV, NULL, &before);
  CHECK_CONTAINS(RUN(unknown),
                 "error: the simulator does not know the instruction 'frobnicate.b32'");
  CHECK_CONTAINS(RUN(unknown_word), "does not know '.sideways'");
  CHECK_CONTAINS(RUN(fails, .threads = 64), "0 is not 7\nlaunch:1:1: note: in thread (0,0,0)");
#if !CUTE_TSAN
  for (int i = 0; i < 2; i++)
    CHECK_CONTAINS(RUN(strays),
                   "launch:1:1: error: thread (0,0,0) of block (0,0,0) makes an out-of-bounds");
#endif
  sigaction(SIGSEGV, NULL, &after);
  CHECK(before.sa_handler == after.sa_handler);
}

static void test_deadlocks(void) {
  const char *errors = RUN(split_barrier, .threads = 64);
  CHECK_CONTAINS(errors,
                 "deadlock: threads 0-31 of block (0,0,0) wait at barrier 0, where 32 of 64");
  CHECK_CONTAINS(errors, "note: threads 32-63 of block (0,0,0) wait at barrier 1");
  option = 64;
  CHECK_TEXT(RUN(wait_for_arrivals, .threads = 64), "");
  option = 65;
  CHECK_CONTAINS(RUN(wait_for_arrivals, .threads = 64), "which has had 64 of 65 arrivals");
  out[0] = 0;
  CHECK_TEXT(RUN(meet_in_grid, .blocks = 4, .threads = 32), "");
  out[0] = 0;
  CHECK_CONTAINS(RUN(meet_in_grid, .blocks = 5, .threads = 32),
                 "1 blocks cannot start before another ends");
  out[0] = 0;
  CHECK_TEXT(RUN(count_for_long, .threads = 32), "");
  CHECK_INT(out[0], 40000LL * 32);
}

int main(void) {
  CHECK_TEXT(RUN(number_threads, .blocks = 10, .threads = 70, .cluster = 2), "");
  for (uint32_t i = 0; i < 700; i++)
    CHECK_INT(out[i], (i / 70 % 2) << 16 | (i % 70 / 32) << 8 | i % 70 % 32);
  CHECK_TEXT(RUN(reverse_block, .blocks = 9, .threads = 100), "");
  for (uint32_t i = 0; i < 900; i++)
    CHECK_INT(out[i], i / 100 * 100 + 99 - i % 100);
  CHECK_TEXT(RUN(use_warp, .blocks = 6, .threads = 64), "");
  option = 64;
  CHECK_TEXT(RUN(hand_over, .threads = 64), "");
  CHECK_TEXT(RUN(read_neighbour, .blocks = 12, .cluster = 4), "");
  for (uint32_t i = 0; i < 12; i++)
    CHECK_INT(out[i], i / 4 * 4 + (i + 1) % 4);
  option = 0;
  CHECK_CONTAINS(RUN(read_neighbour, .blocks = 4, .cluster = 4), "which has exited");
  CHECK_TEXT(RUN(prints, .threads = 2), "");
  CHECK_TEXT(run_output, "thread 0\nthread 1\n");
  test_faults();
  test_deadlocks();
  return check_status();
}
