// The forward kernels of attention: their designs, and how long each would take.
#include "operators/attention/variants.h"
#include "operators/targets.h"
#include "runtime/error.h"

static int64_t padded_width(const AttentionProblem *p) {
  return cute_count_tiles(p->width, 32) * 32;
}

static bool has_window(const AttentionProblem *p) {
  return p->left != CUTE_WINDOW_OPEN || p->right != CUTE_WINDOW_OPEN;
}

// The mean count of blocks of keys that a tile of queries walks, from a sample of the tiles.
static double mean_blocks(const AttentionProblem *p, int64_t queries, int64_t keys) {
  enum { SAMPLES = 8 };
  int64_t tiles = cute_count_tiles(p->queries, queries), count = tiles < SAMPLES ? tiles : SAMPLES;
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

// The two add up in part, so that of two designs which wait for memory the quicker one wins.
static double overlapped(double work, double memory) {
  return fmax(work, memory) + 0.1 * fmin(work, memory);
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
  if (p->has_lengths && !p->is_paged)
    return CUTE_REFUSE("it takes 'lengths' only with pages");
  if (p->is_paged && (p->left != CUTE_WINDOW_OPEN || !p->has_regular_pages))
    return CUTE_REFUSE("it reads pages only from the first on, and a whole number of rows apart");
  return d->cluster == 1 ||
         !(has_window(p) || p->is_packed || p->is_paged || p->operands[SLOT_BIAS].rank) ||
         CUTE_REFUSE("its clusters need tiles of one length");
}

static double wgmma_seconds(const AttentionDesign *d, const AttentionProblem *p) {
  double tiles = (double)(cute_count_tiles(p->queries, d->tile[0]) * p->heads * p->sequences);
  GpuModel gpu = cute_operators_machine(p->device);
  double rounds = ceil(tiles / gpu.sms);
  // A cap or a second side needs registers. Beside a bias, or for a user's hook, only short blocks
  // leave those, and the largest tile never does.
  bool is_busy = p->softcap != 0 || p->left != CUTE_WINDOW_OPEN;
  bool spills =
      ((p->source || (is_busy && p->operands[SLOT_BIAS].rank)) && d->tile[1] > HOOKED_KEYS) ||
      (is_busy && d->tile[0] * d->tile[1] > 192 * 96);
  // Blocks that do not divide a tile meet the edge of a window more often.
  double edges = has_window(p) && d->tile[1] % 32 ? 1.1 : 1;
  double blocks = mean_blocks(p, d->tile[0], d->tile[1]);
  double keys = fmin(blocks * d->tile[1], (double)p->keys) * (double)(p->key_heads * p->sequences);
  return 3e-6 +
         overlapped(rounds * (blocks + 0.7) * multiply_seconds(d, p) * edges * (spills ? 2 : 1),
                    4 * keys * (double)p->width / (0.9e9 * gpu.bandwidth));
}

static void wgmma_lay_out(const AttentionDesign *d, const AttentionProblem *p,
                          AttentionRooms *rooms) {
  cute_attention_list_room(rooms, p, d->tile, false, 1, 1);
}

const AttentionKernel cute_forward_wgmma = {
    .name = "forward_sm90",
    .file = "operator_attention_sm90.mlir",
    .target = "sm_90a",
    .designs = wgmma_designs,
    .design_count = sizeof wgmma_designs / sizeof *wgmma_designs,
    .serves = wgmma_serves,
    .seconds = wgmma_seconds,
    .lay_out = wgmma_lay_out,
};

// ---- Every target. A design's speed is the TFLOP/s of one block that runs alone, beyond the
// time that any step takes.

static const char sliced[] = "slices=4";

static const AttentionDesign mma_sync_designs[] = {
    {8, 128, {16, 32}, 3, 1, 0.69, NULL},    {136, 256, {16, 16}, 3, 1, 0.69, NULL},
    {8, 128, {16, 64}, 3, 1, 1.4, sliced},   {8, 64, {16, 128}, 4, 1, 4.0, sliced},
    {72, 128, {16, 128}, 2, 1, 4.0, sliced}, {136, 256, {16, 64}, 2, 1, 4.0, sliced},
    {8, 128, {32, 32}, 3, 1, 1.4, NULL},     {8, 128, {64, 64}, 2, 1, 2.0, NULL},
    {136, 256, {64, 32}, 2, 1, 2.0, NULL},
};

// How many blocks run, and for how long, if the keys are not split.
typedef struct Workload {
  double blocks, places; // in all, and on the GPU at once
  double steps, step_seconds;
  double step_share;   // the seconds that memory spends on one step of one block
  double part_seconds; // and on the partial results of one split
} Workload;

static int count_threads(const AttentionDesign *d) {
  return (d->parameters == sliced ? 8 : 2) * d->tile[0];
}

// The stages, and long queries.
static int64_t shared_bytes(const AttentionDesign *d, const AttentionProblem *p) {
  int64_t width = padded_width(p);
  return width * (4 * d->tile[1] * d->stages + (width > 128 ? count_threads(d) : 0));
}

static bool mma_sync_serves(const AttentionDesign *d, const AttentionProblem *p,
                            const Target *target) {
  return shared_bytes(d, p) <= target->shared_bytes ||
         CUTE_REFUSE("it needs more shared memory than %s has", target->name);
}

static Workload measure_work(const AttentionDesign *d, const AttentionProblem *p) {
  enum { SHARED_BYTES = 224 << 10, MOST_THREADS = 256 };
  GpuModel gpu = cute_operators_machine(p->device);
  int64_t tiles = cute_count_tiles(p->queries * p->sharing, d->tile[0]);
  double resident = fmin(floor((double)SHARED_BYTES / (double)shared_bytes(d, p)),
                         (double)MOST_THREADS / count_threads(d));
  double speed = 0.94e9 * gpu.bandwidth;
  // Keys that are scattered over pages take longer to arrive.
  double latency = 0.35e-6 + (p->is_paged ? 6e-9 * d->tile[1] * (double)p->width / 128 : 0);
  // The tiles of a head share their keys in the L2 cache, which is not twice as fast.
  double bytes = 4.0 * (double)p->width * d->tile[1] / fmin(fmax(1, (double)tiles), 1.7);
  return (Workload){(double)(tiles * p->key_heads * p->sequences),
                    gpu.sms * resident,
                    mean_blocks(p, cute_count_tiles(d->tile[0], p->sharing), d->tile[1]),
                    latency + multiply_seconds(d, p),
                    bytes / speed,
                    8 * (double)(p->sequences * p->heads * p->queries * p->width) / speed};
}

// Blocks that run together wait for memory or for their own steps.
static double wave_seconds(const Workload *w, double blocks, double steps) {
  double alone = (steps + 0.3) * w->step_seconds, memory = blocks * (steps + 0.05) * w->step_share;
  return blocks > 0 ? overlapped(alone, memory) : 0;
}

static double split_seconds(const Workload *w, double splits) {
  double waves = floor(w->blocks * splits / w->places), steps = ceil(w->steps / splits);
  double join = splits > 1 ? 2.8e-6 + splits * w->part_seconds : 0;
  return 3e-6 + join + waves * wave_seconds(w, w->places, steps) +
         wave_seconds(w, w->blocks * splits - waves * w->places, steps);
}

// The best of those that fill half or all of the GPU, and of a few small counts.
static double count_splits(const Workload *w) {
  enum { FEW = 6 };
  double filling = w->blocks > 0 ? floor(w->places / w->blocks) : 1, best = 1;
  for (int i = 0; i <= FEW && w->steps > 1; i++) {
    double wanted = fmax(1, i < 2 ? floor(filling / (2 - i)) : i);
    // Parts have whole steps, so fewer may do.
    double splits = ceil(w->steps / ceil(w->steps / wanted));
    if (split_seconds(w, splits) < split_seconds(w, best))
      best = splits;
  }
  return best;
}

static double mma_sync_seconds(const AttentionDesign *d, const AttentionProblem *p) {
  Workload work = measure_work(d, p);
  return split_seconds(&work, count_splits(&work));
}

static void mma_sync_lay_out(const AttentionDesign *d, const AttentionProblem *p,
                             AttentionRooms *rooms) {
  DLDataType f32 = {kDLFloat, 32, 1};
  Workload work = measure_work(d, p);
  int64_t splits = (int64_t)count_splits(&work);
  const int64_t *q = p->operands[SLOT_Q].shape;
  int64_t shape[] = {splits, splits > 1 ? q[AXIS_B] * q[AXIS_H] * q[AXIS_S] : 0, p->width};
  cute_attention_room(rooms, "partials", f32, 3, shape);
  cute_attention_room(rooms, "logs", f32, 2, shape);
  if (p->operands[SLOT_BIAS].rank || p->score)
    cute_attention_room(rooms, "tops", f32, 2, shape);
  cute_attention_list_room(rooms, p, d->tile, false, p->sharing, p->sharing);
}

const AttentionKernel cute_forward_mma_sync = {
    .name = "forward_sm80",
    .file = "operator_attention_sm80.mlir",
    .target = "sm_80",
    .designs = mma_sync_designs,
    .design_count = sizeof mma_sync_designs / sizeof *mma_sync_designs,
    .serves = mma_sync_serves,
    .seconds = mma_sync_seconds,
    .lay_out = mma_sync_lay_out,
};
