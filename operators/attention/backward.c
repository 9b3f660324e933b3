// The backward kernels of attention: their designs, their workspace, and how long each would take.
#include "operators/attention/variants.h"
#include "operators/targets.h"
#include "runtime/error.h"

static const DLDataType f32 = {kDLFloat, 32, 1};
static const char fused[] = "fused=true";

// A room with `count` elements for each slot, as @plan_gradients counts those.
static void add_slots(const AttentionDesign *d, const AttentionProblem *p, AttentionRooms *rooms,
                      const char *name, int64_t count) {
  int64_t rows = p->operands[SLOT_Q].shape[AXIS_S], columns = d->tile[1];
  int64_t tiles =
      p->is_packed ? rows / columns + p->sequences : cute_count_tiles(rows, columns) * p->sequences;
  cute_attention_room(rooms, name, f32, 3, (int64_t[]){p->heads, tiles, count});
}

// The workspace of @plan_gradients.
static void lay_out(const AttentionDesign *d, const AttentionProblem *p, AttentionRooms *rooms) {
  const Strided *bias = &p->operands[SLOT_BIAS];
  int64_t parts = bias->rank && bias->dtype.code != kDLBool ? 3 : 2;
  add_slots(d, p, rooms, "terms", parts * d->tile[1]);
  cute_attention_list_room(rooms, p, d->tile, true, p->sharing, 1);
  if (d->parameters != fused)
    cute_attention_list_room(rooms, p, d->tile, false, 1, 1);
}

// The keys that a tile of queries walks, if the window's open sides reach half of all.
static double mean_keys(const AttentionDesign *d, const AttentionProblem *p) {
  double keys = (double)p->keys;
  double left = p->left == CUTE_WINDOW_OPEN ? keys / 2 : (double)p->left;
  double right = p->right == CUTE_WINDOW_OPEN ? keys / 2 : (double)p->right;
  return fmin(keys, left + right + d->tile[0] / 2.0);
}

// How much longer a pass takes because its tiles leave multiprocessors idle.
static double idle_factor(const AttentionDesign *d, const AttentionProblem *p, int64_t heads,
                          int64_t rows) {
  double tiles = (double)(p->sequences * heads) * ceil((double)rows / d->tile[0]);
  return fmax(1, cute_operators_machine(p->device).sms / fmax(1, tiles));
}

// A design's speed is its TFLOP/s on long sequences, counting five products. Short ones wait for
// memory, where the sums of dq cost more than a second pass.
static double seconds(const AttentionDesign *d, const AttentionProblem *p) {
  enum { HOOKED_COLUMNS = 64, FUSED_BYTES = 33, TWO_PASS_BYTES = 20 };
  bool is_fused = d->parameters == fused;
  // A cap or a bias needs registers, which only short tiles leave.
  bool spills = (p->softcap != 0 || p->operands[SLOT_BIAS].rank) && d->tile[1] > HOOKED_COLUMNS;
  double by_keys = idle_factor(d, p, p->key_heads, p->keys);
  double idle =
      is_fused ? by_keys : (4 * by_keys + 3 * idle_factor(d, p, p->heads, p->queries)) / 7;
  double multiply = 10 * mean_keys(d, p) / (d->speed * 1e12) * idle * (spills ? 2 : 1);
  double memory = (is_fused ? FUSED_BYTES : TWO_PASS_BYTES) /
                  (1e9 * cute_operators_machine(p->device).bandwidth);
  return 5e-6 + (double)(p->sequences * p->heads * p->queries * p->width) * (multiply + memory);
}

// ---- Hopper

static const AttentionDesign wgmma_designs[] = {
    {8, 64, {128, 128}, 2, 1, 625, fused},  {8, 64, {128, 64}, 4, 1, 530, fused},
    {72, 128, {128, 64}, 3, 1, 695, fused}, {8, 64, {128, 128}, 4, 1, 455, NULL},
    {8, 64, {128, 64}, 6, 1, 400, NULL},    {72, 128, {128, 64}, 4, 1, 520, NULL},
    {136, 192, {128, 64}, 2, 1, 450, NULL}, {200, 256, {128, 48}, 2, 1, 450, NULL},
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
  lay_out(d, p, rooms);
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
    {8, 64, {64, 64}, 2, 1, 210, NULL},
    {72, 128, {64, 32}, 2, 1, 210, NULL},
    {136, 256, {64, 16}, 2, 1, 150, NULL},
};

const AttentionKernel cute_backward_mma_sync = {
    .name = "backward_sm80",
    .file = "operator_attention_backward_sm80.mlir",
    .target = "sm_80",
    .is_backward = true,
    .designs = mma_sync_designs,
    .design_count = sizeof mma_sync_designs / sizeof *mma_sync_designs,
    .seconds = seconds,
    .lay_out = lay_out,
};
