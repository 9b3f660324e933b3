// The forward kernels of attention: their designs, and how long each would take.
#include "operators/attention/variants.h"
#include "operators/targets.h"
#include "runtime/error.h"

static int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }
static int64_t padded_width(const AttentionProblem *p) { return ceil_div(p->width, 32) * 32; }

static bool has_window(const AttentionProblem *p) {
  return p->left != CUTE_WINDOW_OPEN || p->right != CUTE_WINDOW_OPEN;
}

// The mean count of blocks of keys that a tile of queries walks, from a sample of the tiles.
static double mean_blocks(const AttentionProblem *p, int64_t queries, int64_t keys) {
  enum { SAMPLES = 8 };
  int64_t tiles = ceil_div(p->queries, queries), count = tiles < SAMPLES ? tiles : SAMPLES;
  int64_t shift = p->bottom_right ? p->keys - p->queries : 0;
  double sum = 0;
  for (int64_t i = 0; i < count; i++) {
    int64_t tile = (2 * i + 1) * tiles / (2 * count);
    double query = (double)(tile * queries + shift);
    double first = p->left == CUTE_WINDOW_OPEN ? 0 : fmax(0, query - (double)p->left);
    double end =
        p->right == CUTE_WINDOW_OPEN ? INFINITY : query + (double)queries + (double)p->right;
    sum += fmax(1, ceil((fmin(end, (double)p->keys) - first) / (double)keys));
  }
  return count ? sum / (double)count : 0;
}

static double multiply_seconds(const AttentionDesign *d, const AttentionProblem *p) {
  return 4.0 * d->tile[0] * d->tile[1] * (double)padded_width(p) / (d->speed * 1e12);
}

// ---- Hopper. A design's speed is the TFLOP/s of one multiprocessor.

enum { HOOKED_KEYS = 64 };

static const AttentionDesign wgmma_designs[] = {
    {8, 64, {192, 128}, 4, 1, 4.6, NULL},    {8, 64, {128, 128}, 4, 1, 3.75, NULL},
    {8, 64, {128, 64}, 4, 1, 3.0, NULL},     {72, 96, {192, 96}, 3, 1, 5.2, NULL},
    {72, 96, {128, 128}, 3, 1, 4.8, NULL},   {104, 128, {128, 128}, 2, 2, 5.6, NULL},
    {104, 128, {128, 128}, 2, 1, 5.5, NULL}, {72, 128, {128, 64}, 4, 1, 4.0, NULL},
    {136, 192, {128, 96}, 2, 1, 5.8, NULL},  {136, 192, {128, 64}, 3, 1, 5.2, NULL},
    {200, 256, {128, 80}, 2, 2, 6.35, NULL}, {200, 256, {128, 80}, 2, 1, 6.3, NULL},
    {200, 256, {128, 64}, 2, 1, 6.05, NULL},
};

static bool wgmma_serves(const AttentionDesign *d, const AttentionProblem *p,
                         const Target *target) {
  (void)target;
  if (p->is_paged)
    return CUTE_REFUSE("it reads no pages");
  return d->cluster == 1 || !(has_window(p) || p->is_packed) ||
         CUTE_REFUSE("its clusters need tiles of one length");
}

static double wgmma_seconds(const AttentionDesign *d, const AttentionProblem *p) {
  double tiles = (double)(ceil_div(p->queries, d->tile[0]) * p->heads * p->sequences);
  double rounds = ceil(tiles / cute_operators_machine(p->device).sms);
  // Hooks that load need registers, which only short blocks leave.
  bool spills = (p->source || p->operands[SLOT_BIAS].rank) && d->tile[1] > HOOKED_KEYS;
  // The largest tile has none to spare for a cap or a second side.
  spills |= d->tile[0] * d->tile[1] > 192 * 96 && (p->softcap != 0 || p->left != CUTE_WINDOW_OPEN);
  // Blocks that do not divide a tile meet the edge of a window more often.
  double edges = has_window(p) && d->tile[1] % 32 ? 1.1 : 1;
  return 3e-6 + rounds * (mean_blocks(p, d->tile[0], d->tile[1]) + 0.7) * multiply_seconds(d, p) *
                    edges * (spills ? 2 : 1);
}

const AttentionKernel cute_forward_wgmma = {
    .name = "forward_sm90",
    .file = "operator_attention_sm90.mlir",
    .target = "sm_90a",
    .designs = wgmma_designs,
    .design_count = sizeof wgmma_designs / sizeof *wgmma_designs,
    .serves = wgmma_serves,
    .seconds = wgmma_seconds,
};

// ---- Every target. A design's speed is the TFLOP/s of one block that runs alone.

static const AttentionDesign mma_sync_designs[] = {
    {8, 128, {16, 32}, 3, 1, 0.3, NULL},   {136, 256, {16, 16}, 3, 1, 0.3, NULL},
    {8, 128, {32, 32}, 3, 1, 0.6, NULL},   {8, 128, {64, 64}, 2, 1, 1.3, NULL},
    {136, 256, {64, 32}, 2, 1, 1.3, NULL},
};

static int64_t count_blocks(const AttentionDesign *d, const AttentionProblem *p) {
  int64_t sharing = p->key_heads ? p->heads / p->key_heads : 0;
  return ceil_div(p->queries * sharing, d->tile[0]) * p->key_heads * p->sequences;
}

static double count_steps(const AttentionDesign *d, const AttentionProblem *p) {
  return mean_blocks(p, p->heads ? ceil_div(d->tile[0] * p->key_heads, p->heads) : 1, d->tile[1]);
}

// The blocks that together have enough loads in flight to keep memory busy.
static double count_places(const AttentionDesign *d, const AttentionProblem *p) {
  enum { BYTES_IN_FLIGHT = 200 << 10, MOST_THREADS = 256 };
  int64_t bytes = 4 * padded_width(p) * d->tile[1] * d->stages;
  return cute_operators_machine(p->device).sms *
         fmin(floor((double)BYTES_IN_FLIGHT / (double)bytes), MOST_THREADS / (2.0 * d->tile[0]));
}

// The time in steps. A last round with few blocks cannot keep memory busy, and a join takes a step.
static double split_cost(double rounds, double steps, int64_t splits) {
  double whole = floor(rounds * (double)splits), rest = rounds * (double)splits - whole;
  return (whole + (rest > 0 ? fmax(rest, 0.7) : 0)) * (steps / (double)splits + 1) + (splits > 1);
}

static int64_t count_splits(const AttentionDesign *d, const AttentionProblem *p) {
  enum { FEWEST_STEPS = 2, TRIES = 8 };
  double rounds = (double)count_blocks(d, p) / count_places(d, p), steps = count_steps(d, p);
  if (p->is_packed || rounds == 0)
    return 1;
  int64_t first = (int64_t)fmax(1, fmin(1 / rounds, steps / FEWEST_STEPS)), best = first;
  for (int64_t splits = first + 1; splits < first + TRIES; splits++)
    if (steps >= (double)(FEWEST_STEPS * splits) &&
        split_cost(rounds, steps, splits) < split_cost(rounds, steps, best))
      best = splits;
  // Parts have whole steps, so fewer may do.
  return (int64_t)fmax(1, ceil(steps / ceil(fmax(1, steps) / (double)best)));
}

static double mma_sync_seconds(const AttentionDesign *d, const AttentionProblem *p) {
  double splits = (double)count_splits(d, p), steps = count_steps(d, p);
  double rounds = ceil((double)count_blocks(d, p) * splits / count_places(d, p));
  double bytes = 4.0 * (double)(p->width * p->key_heads * p->sequences) * steps * d->tile[1];
  double memory = bytes / (0.9e9 * cute_operators_machine(p->device).bandwidth);
  double work = rounds * (steps / splits + 1) * multiply_seconds(d, p);
  // They add up in part, so that of two designs which wait for memory the lighter one wins.
  return (splits > 1 ? 5e-6 : 3e-6) + sqrt(memory * memory + work * work);
}

static void mma_sync_lay_out(const AttentionDesign *d, const AttentionProblem *p,
                             AttentionRooms *rooms) {
  DLDataType f32 = {kDLFloat, 32, 1};
  int64_t splits = count_splits(d, p);
  int64_t shape[] = {splits, splits > 1 ? p->sequences * p->heads * p->queries : 0, p->width};
  cute_attention_room(rooms, "partials", f32, 3, shape);
  cute_attention_room(rooms, "logs", f32, 2, shape);
}

const AttentionKernel cute_forward_mma_sync = {
    .name = "forward_sm80",
    .file = "operator_attention_sm80.mlir",
    .target = "sm_80",
    .designs = mma_sync_designs,
    .design_count = sizeof mma_sync_designs / sizeof *mma_sync_designs,
    .seconds = mma_sync_seconds,
    .lay_out = mma_sync_lay_out,
};
