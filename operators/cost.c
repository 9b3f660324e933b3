// The cost model: what surrounds a variant's kernel, and a rough model of the kernels that
// wgmma_cost.c does not describe. Tiles run in waves, and nothing is faster than memory.
#include "operators/cost.h"

#include "operators/targets.h"
#include "operators/wgmma_network.h"

#include <math.h>
#include <string.h>

static const WgmmaCosts wgmma_costs = {
#define COST(name, value) .name = (value),
#include "operators/wgmma_costs.def"
#undef COST
};

// Times are in nanoseconds, from a few measurements each on an H100. A row is 128 bytes along K of
// a tile's operand.
static const double LAUNCH = 1530;
static const double WGMMA_PEAK = 0.018;      // for each element of a tile, and row
static const double STORE = 0.0268;          // for each element of 16 bits
static const double STORE_PIECE = 27.5;      // for each piece that a warp stores
static const double STORE_TRANSPOSED = 1.57; // a factor
static const double LAST_STORE = 0.022;      // for each element of the tile that nothing overlaps
static const double DRAM_READ = 1.2, DRAM_WRITE = 1.05; // factors on the time at peak bandwidth
static const double DRAM_READ_AGAIN = 1.04; // another, for an operand that several clusters read
static const double FINISH = 954;           // the kernel that adds the parts of K
static const double FINISH_PART = 49.5;
static const double FINISH_BYTE = 0.000489;
static const double MMA_SYNC = 0.028, MMA_SYNC_ROW = 0.77;
static const double FMA = 0.0114, FMA_64_BITS = 0.036;
static const double WIDE = 0.0046, WIDE_ROW = 0.04; // f32 by fma from stages, or f64 by mma.sync
static const double F32_ALONE =
    2.2; // a factor, for a block that shares its multiprocessor with none
static const double INT4_WIDEN = 85;     // 64 columns of a step
static const double INT4_ISSUE = 20;     // of a step's loads
static const double INT4_WAIT = 120;     // of a step, which other blocks can hide
static const double INT4_BYTES = 0.53;   // for a weight, with its scale
static const double LATENCY = 1250;      // of a load that nothing hides
static const double HELPER_LAUNCH = 800; // a kernel that packs, or sets a counter
static const double PACKED_BYTE = 0.001;
static const double UNALIGNED_STORE = 6, DYNAMIC_SCHEDULER = 1.02; // factors

// A factor. Stream-K takes a large workspace and a second launch, so it must promise to gain this.
static const double STREAM_K_MARGIN = 1.015;

// These are guesses from a B200's published peaks: 2.25 PFLOP/s of f16 on 148 multiprocessors, and
// 8 TB/s of memory, of which the L2 cache is taken to give three times as much.
static const double TCGEN05_PEAK = 0.0084, TCGEN05_ROW = 0.79;

enum { ROW_BYTES = 128, MMA_ROWS = 64, MOST_SPLITS = 64 };

// M or N, with the operand that lies along it.
typedef struct Side {
  double extent;
  double tile, cluster;
  double tiles; // a whole number of clusters
} Side;

// The problem as the MMAs see it, which may be its transpose.
typedef struct Model {
  const VariantEntry *entry;
  GpuModel machine; // of the multiprocessors that its clusters can fill
  Side m, n;
  double k, batch, steps;
  double input_bytes, output_bytes; // of an element
  double store;                     // the time for a tile
} Model;

// A maximum in which near equals add up, as units that are equally busy stall each other.
static double soft_max(double x, double y) { return cbrt(x * x * x + y * y * y); }

// The time for each element along K, on the other engines.
static double time_for_k(const Model *x) {
  double area = x->m.tile * x->n.tile, rows = x->m.tile + x->n.tile;
  Inputs inputs = x->entry->inputs;
  if (x->entry->engine == ENGINE_FMA)
    return (x->input_bytes == 8 ? FMA_64_BITS : FMA) * area;
  if (inputs == INPUTS_F32 || inputs == INPUTS_F64)
    return WIDE * area + WIDE_ROW * rows;
  double bytes = inputs == INPUTS_16_BITS ? 2 : x->input_bytes;
  return (MMA_SYNC * area + MMA_SYNC_ROW * rows) * bytes / ROW_BYTES;
}

static double int4_step(const Model *x, double waves) {
  const CuteVariant *v = &x->entry->variant;
  double mma = 2 * WGMMA_PEAK * x->m.tile * x->n.tile;
  return soft_max(INT4_WIDEN * x->m.tile / MMA_ROWS, mma) + INT4_ISSUE +
         INT4_WAIT / fmin(waves, cute_variant_int4_blocks(v));
}

static double tile_time(const Model *x, double splits, double waves) {
  const CuteVariant *v = &x->entry->variant;
  double steps = ceil(x->steps / splits);
  if (x->entry->inputs == INPUTS_INT4)
    return steps * int4_step(x, waves) + x->store;
  // The blocks of a pair share the loads of B, and the next tile hides the store.
  if (x->entry->engine == ENGINE_TCGEN05)
    return fmax(x->store, steps * fmax(TCGEN05_PEAK * x->m.tile * x->n.tile,
                                       TCGEN05_ROW * (x->m.tile + x->n.tile / x->m.cluster)));
  // These load little ahead, and nothing for the next tile. A second block hides half of the wait.
  // A step of f32 or f64 is long enough to hide the next one's.
  bool is_long = x->entry->inputs == INPUTS_F32 || x->entry->inputs == INPUTS_F64;
  double waits = 1 + (is_long ? 0 : steps / v->stages);
  double factor = x->entry->inputs == INPUTS_F32 && waves < 2 ? F32_ALONE : 1;
  return factor * steps * v->tile[2] * time_for_k(x) + x->store + waits * LATENCY / fmin(waves, 2);
}

static double dram_time(const Model *x) {
  double share = x->entry->inputs == INPUTS_INT4 ? INT4_BYTES / x->input_bytes : 1;
  double rows = share * x->m.extent * (x->n.tiles > x->n.cluster ? DRAM_READ_AGAIN : 1) +
                x->n.extent * (x->m.tiles > x->m.cluster ? DRAM_READ_AGAIN : 1);
  double bytes = DRAM_READ * rows * x->k * x->input_bytes +
                 DRAM_WRITE * x->m.extent * x->n.extent * x->output_bytes;
  return x->batch * bytes / x->machine.bandwidth;
}

static double tile_count(const Model *x) { return x->m.tiles * x->n.tiles * fmax(1, x->batch); }

static double total_time(const Model *x, double splits) {
  double blocks = tile_count(x) * splits, waves = ceil(blocks / x->machine.sms);
  double time = LAUNCH + soft_max(waves * tile_time(x, splits, waves), dram_time(x)) +
                LAST_STORE * x->m.tile * x->n.tile;
  double partial_bytes = x->batch * x->m.extent * x->n.extent * sizeof(float);
  if (x->entry->variant.split_k)
    time += FINISH + splits * (FINISH_PART + FINISH_BYTE * partial_bytes);
  return time;
}

int cute_cost_off_line(const Problem *problem, Role role, Form form) {
  const Matrix *m = &problem->operands[role];
  if (!form.aligned)
    return 0;
  int64_t bytes = m->stride[ROWS + COLUMNS - form.major] * form.dtype.bits / 8;
  return (bytes % 32 != 0) + (bytes % ROW_BYTES != 0);
}

// The greatest power of two that divides `n`, up to `most`.
static int power_in(int n, int most) { return (n | most) & -(n | most); }

static Side make_side(const CuteVariant *v, const Problem *p, Role role, int axis) {
  double extent = (double)(role == A ? p->m : p->n), span = v->tile[axis] * v->cluster[axis];
  return (Side){extent, v->tile[axis], v->cluster[axis],
                fmax(1, ceil(extent / span)) * v->cluster[axis]};
}

// The host does not know the groups. It takes them as about equal, and as ending anywhere in a
// tile.
static void divide_among_groups(Model *x, GroupKind grouping) {
  if (grouping == GROUPS_OF_K) {
    x->k /= x->batch;
    x->steps = x->k / x->entry->variant.tile[2] + 1;
    return;
  }
  x->batch = fmax(1, fmin(x->batch, x->m.extent));
  x->m.extent /= x->batch;
  x->m.tiles = fmax(x->m.cluster, x->m.extent / x->m.tile + x->m.cluster / 2);
}

static double input_bytes(const VariantEntry *entry, const Form *forms) {
  return entry->needs_groups && entry->inputs == INPUTS_16_BITS ? 2 : forms[A].dtype.bits / 8.0;
}

static Model make_model(const VariantEntry *entry, const Problem *p, const Form *forms,
                        GpuModel machine) {
  const CuteVariant *v = &entry->variant;
  bool turns = entry->inputs == INPUTS_INT4;
  bool is_aligned = forms[D].aligned || v->split_k;
  int stored_bytes = v->split_k ? (int)sizeof(float) : forms[D].dtype.bits / 8;
  int piece = power_in(v->tile[!turns], turns || !is_aligned ? 32 : ROW_BYTES / stored_bytes);
  Role tall = (forms[D].major == ROWS) != turns ? B : A;
  Model x = {.entry = entry,
             .machine = machine,
             .m = make_side(v, p, tall, turns),
             .n = make_side(v, p, A + B - tall, !turns),
             .k = (double)p->k,
             .batch = (double)p->batch,
             .steps = fmax(1, ceil((double)p->k / v->tile[2])),
             .input_bytes = input_bytes(entry, forms),
             .output_bytes = forms[D].dtype.bits / 8.0};
  if (p->grouping)
    divide_among_groups(&x, p->grouping);
  double factor =
      (is_aligned ? stored_bytes / 2.0 : UNALIGNED_STORE) * (turns ? STORE_TRANSPOSED : 1);
  double atoms = x.m.tile > 3 * MMA_ROWS ? 2 : 1;
  x.store = STORE * factor * x.m.tile * x.n.tile + STORE_PIECE * atoms * x.n.tile / piece;
  return x;
}

// ---- The kernels on wgmma

static bool uses_wgmma_model(const VariantEntry *entry) {
  return entry->engine == ENGINE_WGMMA && entry->inputs != INPUTS_INT4;
}

static WgmmaSide make_wgmma_side(const VariantEntry *entry, const Problem *p, const Form *forms,
                                 Role role, int axis) {
  Form read = cute_entry_input_form(entry, role, forms[role], p->grouping);
  return (WgmmaSide){(double)(role == A ? p->m : p->n), entry->variant.tile[axis],
                     entry->variant.cluster[axis], read.major != cute_role_k_mode(role),
                     cute_cost_off_line(p, role, forms[role])};
}

static WgmmaWork make_wgmma_work(const VariantEntry *entry, const Problem *p, const Form *forms,
                                 GpuModel machine) {
  const CuteVariant *v = &entry->variant;
  Role tall = forms[D].major == ROWS ? B : A;
  double bytes = input_bytes(entry, forms);
  WgmmaWork w = {.m = make_wgmma_side(entry, p, forms, tall, 0),
                 .n = make_wgmma_side(entry, p, forms, A + B - tall, 1),
                 .k = (double)p->k,
                 .batch = (double)p->batch,
                 .input_bytes = bytes,
                 .output_bytes = forms[D].dtype.bits / 8.0,
                 .is_unaligned = !forms[D].aligned,
                 .has_groups = p->grouping == GROUPS_OF_ROWS,
                 .tile_k = v->tile[2],
                 .stages = v->stages,
                 .turns = (v->tile[0] % MMA_ROWS && v->tile[1] % MMA_ROWS == 0) ||
                          entry->inputs == INPUTS_TF32_ALONG_N,
                 .promotes = bytes == 1 && entry->inputs != INPUTS_INT8 && !v->fast_accumulation,
                 .parts = entry->parts,
                 .streams = entry->streams_k,
                 .ping_pongs = entry->ping_pongs,
                 .sms = machine.sms,
                 .bandwidth = machine.bandwidth};
  if (p->grouping == GROUPS_OF_K)
    w.k = w.k / fmax(1, w.batch) + w.tile_k;
  if (p->grouping == GROUPS_OF_ROWS) {
    w.batch = fmax(1, fmin(w.batch, w.m.extent));
    w.m.extent /= w.batch;
  }
  return w;
}

// ---- Either

typedef struct Estimate {
  double nanoseconds, splits;
} Estimate;

// One of the two is set.
typedef struct EitherModel {
  WgmmaWork *wgmma;
  const Model *rough;
} EitherModel;

static Estimate estimate_split(EitherModel model, double splits) {
  Estimate e = {0, splits};
  if (model.rough) {
    e.nanoseconds = total_time(model.rough, fmax(1, splits));
  } else {
    model.wgmma->splits = splits;
    e.nanoseconds = cute_wgmma_time(&wgmma_costs, model.wgmma, NULL, 0);
  }
  return e;
}

// The counts of parts worth trying are those that just fill some waves, or a part of one.
static Estimate choose_splits(EitherModel model, double tiles_for_each_sm, double steps) {
  static const double waves[] = {0.25, 0.5, 1, 2, 3};
  Estimate best = {INFINITY, 0};
  double tried = 0;
  for (size_t i = 0; i < sizeof waves / sizeof *waves; i++) {
    double most = fmin(MOST_SPLITS, fmax(2, floor(waves[i] / tiles_for_each_sm)));
    double splits = ceil(steps / ceil(steps / most));
    Estimate e = splits == tried ? best : estimate_split(model, splits);
    best = e.nanoseconds < best.nanoseconds ? e : best;
    tried = splits;
  }
  return best;
}

static double tiles_along(double extent, int tile, int cluster) {
  return fmax(1, ceil(extent / (tile * cluster))) * cluster;
}

static Estimate estimate_wgmma_splits(WgmmaWork *w) {
  double tiles = tiles_along(w->m.extent, (int)w->m.tile, (int)w->m.cluster) *
                 tiles_along(w->n.extent, (int)w->n.tile, (int)w->n.cluster) * fmax(1, w->batch);
  double sms = cute_wgmma_usable_sms(w->sms, w->m.cluster * w->n.cluster);
  return choose_splits((EitherModel){.wgmma = w}, tiles / sms, fmax(1, ceil(w->k / w->tile_k)));
}

// The network has seen only dense products of 16 bits and of FP8.
static bool is_corrected(const VariantEntry *entry, const Problem *p) {
  return !p->grouping && (entry->inputs == INPUTS_16_BITS || entry->inputs == INPUTS_FP8);
}

// It leaves out the correction if that cannot bring the time below `limit`.
static double estimate_wgmma(const VariantEntry *entry, const Problem *p, WgmmaWork *work,
                             double limit) {
  if (entry->variant.split_k)
    work->splits = estimate_wgmma_splits(work).splits;
  if (!is_corrected(entry, p))
    return cute_wgmma_time(&wgmma_costs, work, NULL, 0);
  WgmmaFeatures features;
  limit /= 0.999 * WGMMA_LEAST_CORRECTION; // with slack, or rounding could put a time above itself
  double time = cute_wgmma_time(&wgmma_costs, work, &features, limit);
  return time * (time > limit ? 1 : cute_wgmma_correction(&features));
}

static Estimate estimate_roughly(const VariantEntry *entry, const Problem *p, const Form *forms,
                                 GpuModel machine) {
  Model x = make_model(entry, p, forms, machine);
  EitherModel model = {.rough = &x};
  double sms = cute_wgmma_usable_sms(machine.sms, x.m.cluster * x.n.cluster);
  return entry->variant.split_k ? choose_splits(model, tile_count(&x) / sms, x.steps)
                                : estimate_split(model, 0);
}

int cute_cost_splits(const VariantEntry *entry, const Problem *problem, const Form *forms) {
  GpuModel machine = cute_operators_machine(problem->device);
  if (!uses_wgmma_model(entry))
    return (int)estimate_roughly(entry, problem, forms, machine).splits;
  WgmmaWork work = make_wgmma_work(entry, problem, forms, machine);
  return (int)estimate_wgmma_splits(&work).splits;
}

void cute_cost_least_seconds(const VariantEntry *const *entries, int count, const Problem *p,
                             const Form *forms, double *seconds) {
  enum { MOST_EXTENT = 1 << 20 };
  bool is_bounded = !p->grouping && (p->m | p->n | p->k | p->batch) < MOST_EXTENT;
  GpuModel machine = cute_operators_machine(p->device);
  bool turned = forms[D].major == ROWS;
  double bytes = forms[A].dtype.bits / 8.0,
         outputs = (double)p->m * (double)p->n * (double)p->batch;
  double read = ((double)p->m + (double)p->n) * (double)p->k * (double)p->batch * bytes;
  double on_mma_sync = outputs * (double)p->k * MMA_SYNC / ROW_BYTES * fmin(bytes, 2) / machine.sms;
  double roughly = LAUNCH + fmax(DRAM_READ * read / machine.bandwidth, on_mma_sync);
  WgmmaOutline outline = {.extent = {(int)(turned ? p->n : p->m), (int)(turned ? p->m : p->n)},
                          .k = (int)p->k,
                          .batch = (int)p->batch,
                          .sms = (int)machine.sms,
                          .input_bytes = bytes,
                          .read_time = read / machine.bandwidth,
                          .write_time = outputs * forms[D].dtype.bits / 8 / machine.bandwidth};
  for (int i = 0; i < count; i++) {
    const VariantEntry *entry = entries[i];
    const CuteVariant *v = &entry->variant;
    WgmmaTiling tiling = {v->tile,      v->cluster, v->stages,
                          entry->parts, v->split_k, entry->streams_k};
    if (!is_bounded || entry->inputs == INPUTS_INT4 || entry->engine == ENGINE_TCGEN05)
      seconds[i] = 0;
    else
      seconds[i] =
          1e-9 * (uses_wgmma_model(entry) ? cute_wgmma_least_time(&wgmma_costs, &outline, &tiling)
                                          : roughly);
  }
}

static double packing_time(const VariantEntry *entry, const Problem *p, const Form *forms,
                           Role role) {
  Form read = cute_entry_input_form(entry, role, forms[role], p->grouping);
  if (memcmp(&read, &forms[role], sizeof read) == 0)
    return 0;
  // Groups share the one matrix that they divide.
  bool is_divided = p->grouping == GROUPS_OF_K || (p->grouping && role == A);
  double elements =
      (double)(is_divided ? 1 : p->batch) * (double)p->k * (double)(role == A ? p->m : p->n);
  return HELPER_LAUNCH + PACKED_BYTE * elements * read.dtype.bits / 8;
}

// Tiles of one group share their weights in the L2 cache if they start together, as the atomic
// scheduler has them do, and a cluster along N shares the rows. A short tile waits for the next
// one's number instead. Groups of few rows only stream their weights, which is faster in narrow
// tiles, and gains less from that scheduler. These are from a few measurements each.
static double factor_of_design(const VariantEntry *entry, const Problem *p) {
  static const double DRAWN_IN_ORDER = 0.95, SHARED_ROWS = 0.98, FROM_REGISTERS = 1.2;
  static const double DRAWN_WHEN_FREE = 0.985, TOO_WIDE = 1.04;
  enum { MANY_ROWS = 48, ROWS_FOR_WIDE_TILES = 96, LONG_TILE = 12 };
  const CuteVariant *v = &entry->variant;
  if (entry->inputs == INPUTS_TF32_ALONG_N)
    return v->tile[0] < 256 ? FROM_REGISTERS : 1;
  bool is_drawn = strcmp(v->tile_scheduler, "static") != 0;
  if (!entry->needs_groups || p->grouping != GROUPS_OF_ROWS ||
      p->k < (int64_t)LONG_TILE * v->tile[2])
    return is_drawn ? DYNAMIC_SCHEDULER : 1;
  double width = v->tile[1] > 128 && p->m < ROWS_FOR_WIDE_TILES * p->batch ? TOO_WIDE : 1;
  if (p->m < MANY_ROWS * p->batch)
    return width * (is_drawn ? DRAWN_WHEN_FREE : 1);
  return width * (is_drawn ? DRAWN_IN_ORDER : 1) * (v->cluster[1] > 1 ? SHARED_ROWS : 1);
}

// A product of several milliseconds, longer than any that the model was fitted to, runs at the
// GPU's limit of power. Idle multiprocessors then cost little, and this design takes the least
// energy. On an H100, the same tile lost 5% without a cluster, and 15% with one along N.
static double factor_of_length(const VariantEntry *entry, const Problem *p) {
  static const double LONG_PRODUCT = 1e12, WASTEFUL = 1.05;
  const CuteVariant *v = &entry->variant;
  bool is_long = (double)p->m * (double)p->n * (double)p->k > LONG_PRODUCT;
  bool is_frugal = v->tile[0] == 128 && v->tile[1] == 256 && v->cluster[0] == 2;
  return is_long && !is_frugal && !p->grouping && entry->inputs == INPUTS_16_BITS ? WASTEFUL : 1;
}

static bool is_matrix(Form f) { return f.dtype.bits && !f.broadcast[0] && !f.broadcast[1]; }

// An epilogue waits for the matrices that it reads. With ping-pong, the other warpgroup's tile
// hides most of that, if there is one and its K is long enough. These are from a few measurements
// each.
static double reading_time(const VariantEntry *entry, const Problem *p, const Form *forms,
                           GpuModel machine) {
  static const double READ_ELEMENT = 0.125, LEFT_BY_PING_PONG = 0.4;
  enum { LONG_K = 1024 };
  if (!is_matrix(forms[C]) && !is_matrix(forms[AUX]))
    return 0;
  const int *tile = entry->variant.tile;
  double elements = (double)p->m * (double)p->n * (double)p->batch / machine.sms;
  bool hides = entry->ping_pongs && p->k >= LONG_K && elements > 2.0 * tile[0] * tile[1];
  return READ_ELEMENT * elements * (hides ? LEFT_BY_PING_PONG : 1);
}

double cute_cost_seconds(const VariantEntry *entry, const Problem *problem, const Form *forms,
                         double limit) {
  GpuModel machine = cute_operators_machine(problem->device);
  double time = 0;
  if (uses_wgmma_model(entry)) {
    WgmmaWork work = make_wgmma_work(entry, problem, forms, machine);
    time = estimate_wgmma(entry, problem, &work, limit * 1e9) * factor_of_length(entry, problem);
  } else {
    time = estimate_roughly(entry, problem, forms, machine).nanoseconds;
  }
  time *= factor_of_design(entry, problem) * (entry->streams_k ? STREAM_K_MARGIN : 1);
  time += strcmp(entry->variant.tile_scheduler, "atomic") ? 0 : HELPER_LAUNCH;
  time += packing_time(entry, problem, forms, A) + packing_time(entry, problem, forms, B);
  return (time + reading_time(entry, problem, forms, machine)) * 1e-9;
}
