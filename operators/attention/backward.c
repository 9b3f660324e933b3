// The backward kernels of attention: their designs, and their workspace.
#include "operators/attention/variants.h"
#include "runtime/error.h"

static const DLDataType f32 = {kDLFloat, 32, 1};

// A room with `count` elements for each slot, as @plan_gradients counts those.
static void add_slots(const AttentionDesign *d, const AttentionProblem *p, AttentionRooms *rooms,
                      const char *name, int64_t count) {
  int64_t rows = p->operands[SLOT_Q].shape[AXIS_S], columns = d->tile[1];
  int64_t tiles =
      p->is_packed ? rows / columns + p->sequences : (rows + columns - 1) / columns * p->sequences;
  cute_attention_room(rooms, name, f32, 3, (int64_t[]){p->heads, tiles, count});
}

// A design's speed is its TFLOP/s on long sequences. All that serve a problem have tiles of about
// one size, so the shape does not change their order.
static double seconds(const AttentionDesign *d, const AttentionProblem *p) {
  enum { HOOKED_COLUMNS = 64 };
  // A cap or a bias needs registers, which only short tiles leave.
  bool spills = (p->softcap != 0 || p->operands[SLOT_BIAS].rank) && d->tile[1] > HOOKED_COLUMNS;
  double scores = (double)(p->sequences * p->heads * p->queries) * (double)p->keys;
  return 5e-6 + 10 * scores * (double)p->width / (d->speed * 1e12) * (spills ? 2 : 1);
}

// ---- Hopper

static const char fused[] = "fused=true";

static const AttentionDesign wgmma_designs[] = {
    {8, 64, {128, 128}, 2, 1, 480, fused},  {8, 128, {128, 64}, 3, 1, 450, fused},
    {8, 64, {128, 128}, 4, 1, 380, NULL},   {8, 128, {128, 64}, 4, 1, 360, NULL},
    {136, 192, {128, 64}, 2, 1, 380, NULL}, {200, 256, {128, 48}, 2, 1, 380, NULL},
};

static bool wgmma_serves(const AttentionDesign *d, const AttentionProblem *p,
                         const Target *target) {
  (void)target;
  if (!p->sequences || cute_strided_is_empty(&p->operands[SLOT_Q]) ||
      cute_strided_is_empty(&p->operands[SLOT_K]))
    return CUTE_REFUSE("it needs a query and a key");
  return d->parameters != fused || !p->deterministic ||
         CUTE_REFUSE("it adds up dq in an order that varies");
}

static void wgmma_lay_out(const AttentionDesign *d, const AttentionProblem *p,
                          AttentionRooms *rooms) {
  add_slots(d, p, rooms, "terms", 2 * (int64_t)d->tile[1]);
  cute_attention_room(rooms, "counters", (DLDataType){kDLInt, 32, 1}, 1, (int64_t[]){3});
  if (d->parameters == fused)
    add_slots(d, p, rooms, "sums", (p->width + 31) / 32 * 32 * d->tile[1]);
}

const AttentionKernel cute_backward_wgmma = {
    .name = "backward_sm90",
    .file = "operator_attention_backward_sm90.mlir",
    .target = "sm_90a",
    .is_backward = true,
    .designs = wgmma_designs,
    .design_count = sizeof wgmma_designs / sizeof *wgmma_designs,
    .serves = wgmma_serves,
    .seconds = seconds,
    .lay_out = wgmma_lay_out,
};

// ---- Every target

static const AttentionDesign mma_sync_designs[] = {
    {8, 64, {64, 64}, 2, 1, 150, NULL},
    {72, 128, {64, 32}, 2, 1, 150, NULL},
    {136, 256, {64, 16}, 2, 1, 100, NULL},
};

static void mma_sync_lay_out(const AttentionDesign *d, const AttentionProblem *p,
                             AttentionRooms *rooms) {
  add_slots(d, p, rooms, "terms", 2 * (int64_t)d->tile[1]);
}

const AttentionKernel cute_backward_mma_sync = {
    .name = "backward_sm80",
    .file = "operator_attention_backward_sm80.mlir",
    .target = "sm_80",
    .is_backward = true,
    .designs = mma_sync_designs,
    .design_count = sizeof mma_sync_designs / sizeof *mma_sync_designs,
    .seconds = seconds,
    .lay_out = mma_sync_lay_out,
};
