// The checker's happens-before: which orders and scopes make a message safe to read.
#include "sim/sim.h"
#include "test/unit/sim_harness.h"

static uint32_t memory[64];
#define DATA ((uintptr_t)&memory[5])
#define FLAG ((uintptr_t)&memory[32])

static enum Sender {
  RELAXED_STORE,
  RELEASE_BLOCK,
  RELEASE,
  FENCE_THEN_STORE,
  STORE_THEN_FENCE
} sender;
static enum Receiver { RELAXED_LOAD, ACQUIRE_BLOCK, ACQUIRE, LOAD_THEN_FENCE } receiver;

static void send(void) {
  PTX("st.global.u32 [$0], 7;", DATA);
  switch (sender) {
  case RELAXED_STORE: PTX("st.relaxed.gpu.u32 [$0], 1;", FLAG); break;
  case RELEASE_BLOCK: PTX("st.release.cta.u32 [$0], 1;", FLAG); break;
  case RELEASE: PTX("red.release.gpu.add.u32 [$0], 1;", FLAG); break;
  case FENCE_THEN_STORE: PTX("fence.acq_rel.gpu; st.volatile.u32 [$0], 1;", FLAG); break;
  case STORE_THEN_FENCE: PTX("st.volatile.u32 [$0], 1; membar.gl;", FLAG); break;
  }
}

static uint64_t poll(void) {
  switch (receiver) {
  case RELAXED_LOAD: return PTX("ld.relaxed.gpu.u32 $0, [$0];", FLAG);
  case ACQUIRE_BLOCK: return PTX("ld.acquire.cta.u32 $0, [$0];", FLAG);
  case ACQUIRE: return PTX("ld.acquire.sys.u32 $0, [$0];", FLAG);
  default: return PTX("ld.relaxed.gpu.u32 $0, [$0]; fence.sc.gpu;", FLAG);
  }
}

KERNEL(message) {
  if (SPECIAL("ctaid.x") + SPECIAL("tid.x") == 1) {
    send();
    return;
  }
  while (!poll()) {
  }
  CHECK_INT(PTX("ld.global.u32 $0, [$0];", DATA), 7);
}

static const int64_t extents[] = {8, 8}, strides[] = {8, 1};
static const SimTensor tensor = {"memory", memory, 32, 2, extents, strides, false, 0};

static void test_messages(void) {
  for (sender = 0; sender <= STORE_THEN_FENCE; sender++)
    for (receiver = 0; receiver <= LOAD_THEN_FENCE; receiver++)
      for (int blocks = 1; blocks <= 2; blocks++) {
        bool ordered =
            sender != RELAXED_STORE && sender != STORE_THEN_FENCE && receiver != RELAXED_LOAD;
        ordered &= blocks == 1 || (sender != RELEASE_BLOCK && receiver != ACQUIRE_BLOCK);
        memset(memory, 0, sizeof memory);
        const char *errors = RUN(message, .blocks = blocks, .threads = 3 - blocks, .check = true,
                                 .tensor_count = 1, .tensors = &tensor);
        if (ordered)
          CHECK_TEXT(errors, "");
        else
          CHECK_CONTAINS(errors,
                         "race: thread (0,0,0) of block (0,0,0) reads element (0,5) of 'memory'");
      }
}

static bool broken;

// The last block to count itself reads what all threads wrote.
KERNEL(last_block) {
  static uint32_t parts[300][64];
  uint32_t thread = SPECIAL("tid.x");
  PTX("st.global.u32 [$0], 1;", (uintptr_t)&parts[SPECIAL("ctaid.x")][thread]);
  if (!broken)
    SYNC_THREADS();
  bool last = thread == 0 && PTX("atom.acq_rel.gpu.add.u32 $0, [$0], 1;", FLAG) == 299;
  if (PTX("bar.red.or.pred $0, 0, $1;", 0, last))
    for (int block = 0; block < 300; block++)
      PTX("ld.global.u32 $0, [$0];", (uintptr_t)&parts[block][thread]);
}

// Only one of many readers is not waited for, and others read after it.
KERNEL(one_late_reader) {
  uint32_t thread = SPECIAL("tid.x"), warp = thread / 32;
  if (thread == 0)
    PTX("st.shared.u32 [$0], 1;", SHARED);
  SYNC_THREADS();
  for (int i = 0; i < 20 && (warp != 1 || (thread == 40 && broken)); i++)
    PTX("ld.shared.u32 $0, [$0];", SHARED);
  if (warp != 1)
    PTX("bar.sync 1, 224;", 0);
  if (thread == 0)
    PTX("st.shared.u32 [$0], 2;", SHARED);
}

KERNEL(neighbouring_bytes) {
  uint32_t lane = SPECIAL("laneid");
  PTX("st.shared.u8 [$0], 1;", SHARED + lane);
  if (broken)
    PTX("shfl.sync.bfly.b32 $0, $0, 1, 31, -1;", 0);
  else
    PTX("bar.warp.sync -1;", 0);
  PTX("ld.shared.u8 $0, [$0];", SHARED + (lane ^ 1));
}

KERNEL(strided) {
  uint32_t lane = SPECIAL("laneid");
  PTX("st.shared.u32 [$0], 1;", SHARED + 128 * lane);
  PTX("st.shared.v4.u32 [$0], {1, 1, 1, 1};", SHARED + 4096 + 16 * lane);
  static _Alignas(32) uint32_t row[64];
  PTX("ld.global.u32 $0, [$0];", (uintptr_t)&row[lane + lane]);
}

int main(void) {
  test_messages();
  for (int i = 0; i < 2; i++) {
    broken = i;
    memset(memory, 0, sizeof memory);
    const char *errors = RUN(last_block, .blocks = 300, .threads = 64, .check = true);
    broken ? CHECK_CONTAINS(errors, "more times") : CHECK_TEXT(errors, "");
    errors = RUN(one_late_reader, .threads = 256, .check = true);
    broken ? CHECK_CONTAINS(errors, "note: thread (40,0,0) of block (0,0,0) reads it here")
           : CHECK_TEXT(errors, "");
    errors = RUN(neighbouring_bytes, .threads = 32, .check = true);
    broken ? CHECK_CONTAINS(errors, "error: race") : CHECK_TEXT(errors, "");
  }
  CHECK_TEXT(RUN(strided, .blocks = 2, .threads = 32, .check = true, .report = true), "");
  CHECK_CONTAINS(run_output, "shared store: 2 requests, 64 wavefronts, 62 bank conflicts");
  CHECK_CONTAINS(run_output, "shared store: 2 requests, 8 wavefronts, 0 bank conflicts");
  CHECK_CONTAINS(run_output, "global load: 2 requests, 16 sectors, 8.0 per request, 8 needed");
  return check_status();
}
