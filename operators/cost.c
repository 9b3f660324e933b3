// The cost model. Tiles run in waves; a step along K takes as long as the slowest unit that it
// passes through; and nothing is faster than memory can deliver the operands.
#include "operators/cost.h"

#include "operators/targets.h"

#include <math.h>
#include <string.h>

// Times are in nanoseconds. These are a least-squares fit, on an H100, of the logarithms of 98,000
// times such as `bench/operators.py --sweep random` prints, with most weight on the fastest
// variants for each shape. A row is 128 bytes along K of a tile's operand.
static const double LAUNCH = 1530;
static const double WGMMA_PEAK = 0.018; // for each element of a tile, and row
static const double WGMMA = 0.0127;     // the part of that which other units can delay
static const double PROMOTED = 1.05;    // a factor on both
static const double SMEM_ROW = 0.425;   // for each row that an MMA reads
static const double TMA_STEP = 61.9;
static const double TMA_OFF_SECTOR = 0.625; // for a row that starts on 16 bytes, but not on 32
static const double TMA_SHORT_LINE = 0.565; // for each further line that a row comes in
static const double L2_ROW = 0.00736;       // for each busy multiprocessor
static const double L2_ZERO_ROW = 0.0276;   // the same, for a row that lies past an edge
static const double L2_OFF_LINE[] = {1, 1.59, 2.71}; // factors, by cute_cost_off_line
static const double L2_SHORT_LINE = 0.809;           // added to that for each further line
static const double CLUSTER_STEP = 19.2;
static const double STAGE_LATENCY = 614;
static const double STORE = 0.0268;          // for each element of 16 bits
static const double STORE_PIECE = 27.5;      // for each piece that a warp stores
static const double STORE_TRANSPOSED = 1.57; // a factor
static const double LAST_STORE = 0.022;      // for each element of the tile that nothing overlaps
static const double DRAM_READ = 1.2, DRAM_WRITE = 1.05; // factors on the time at peak bandwidth
static const double DRAM_READ_AGAIN = 1.04; // another, for an operand that several clusters read
static const double FINISH = 954;           // the kernel that adds the parts of K
static const double FINISH_PART = 49.5;
static const double FINISH_BYTE = 0.000489;

// These are from a few measurements each.
static const double MMA_SYNC = 0.028, MMA_SYNC_ROW = 0.77;
static const double FMA = 0.0114, FMA_64_BITS = 0.036;
static const double WIDE = 0.0046, WIDE_ROW = 0.04; // f32 by fma from stages, or f64 by mma.sync
static const double F32_ALONE =
    2.2; // a factor, for a block that shares its multiprocessor with none
static const double INT4_WIDEN = 85;     // 64 columns of a step
static const double INT4_WAIT = 120;     // of a step, which other blocks can hide
static const double INT4_BYTES = 0.53;   // for a weight, with its scale
static const double LATENCY = 1250;      // of a load that nothing hides
static const double HELPER_LAUNCH = 800; // a kernel that packs, or sets a counter
static const double PACKED_BYTE = 0.001;
static const double UNALIGNED_STORE = 6, DYNAMIC_SCHEDULER = 1.02; // factors

// These are guesses from a B200's published peaks: 2.25 PFLOP/s of f16 on 148 multiprocessors, and
// 8 TB/s of memory, of which the L2 cache is taken to give three times as much.
static const double TCGEN05_PEAK = 0.0084, TCGEN05_ROW = 0.79;

enum { ROW_BYTES = 128, MMA_ROWS = 64, WARP_ROWS = 16, MOST_SPLITS = 64 };

// M or N, with the operand that lies along it.
typedef struct Side {
  double extent;
  double tile, cluster;
  double tiles;       // a whole number of clusters
  double zero_rows;   // the mean number of a tile's rows that lie past the edge
  double short_lines; // further lines that TMA moves for each of 128 bytes
  int off_line;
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
static double soft_max(double power, double x, double y) {
  double greater = fmax(x, y);
  return greater * pow(1 + pow(fmin(x, y) / greater, power), 1 / power);
}

static double tma_time(const Side *side, double sharers) {
  return side->tile / sharers *
         (TMA_OFF_SECTOR * (side->off_line == 2) + TMA_SHORT_LINE * side->short_lines);
}

static double l2_time(const Side *side, double sharers) {
  double factor = L2_OFF_LINE[side->off_line] + L2_SHORT_LINE * side->short_lines;
  return (L2_ROW * factor * (side->tile - side->zero_rows) + L2_ZERO_ROW * side->zero_rows) /
         sharers;
}

static double wgmma_step(const Model *x, double busy) {
  const CuteVariant *v = &x->entry->variant;
  const Side *m = &x->m, *n = &x->n;
  double depth = v->tile[2] * x->input_bytes / ROW_BYTES;
  bool promotes = x->input_bytes == 1 && x->entry->inputs != INPUTS_INT8 && !v->fast_accumulation;
  double area = m->tile * n->tile * (promotes ? PROMOTED : 1);
  double mma = depth * fmax(WGMMA * area, SMEM_ROW * m->tile / MMA_ROWS * (MMA_ROWS + n->tile));
  double tma = TMA_STEP + depth * (tma_time(m, n->cluster) + tma_time(n, m->cluster));
  double l2 = busy * depth * (l2_time(m, n->cluster) + l2_time(n, m->cluster));
  double wait = STAGE_LATENCY / fmax(v->stages - 1, 1);
  double stalled = sqrt(mma * mma + tma * tma + l2 * l2 + wait * wait);
  return soft_max(16, stalled + CLUSTER_STEP * (m->cluster * n->cluster > 1),
                  WGMMA_PEAK * depth * area);
}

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
  return soft_max(3, INT4_WIDEN * x->m.tile / MMA_ROWS, mma) +
         INT4_WAIT / fmin(waves, cute_variant_int4_blocks(v));
}

static double tile_time(const Model *x, double splits, double blocks, double waves) {
  const CuteVariant *v = &x->entry->variant;
  double steps = ceil(x->steps / splits);
  if (x->entry->inputs == INPUTS_INT4)
    return steps * int4_step(x, waves) + x->store;
  if (x->entry->engine == ENGINE_WGMMA)
    return steps * wgmma_step(x, blocks / waves) + x->store;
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
  double time = LAUNCH + soft_max(3, waves * tile_time(x, splits, blocks, waves), dram_time(x)) +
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

// A last tile moves back over the edge by whole `unit`s, as do those that only fill a cluster.
static Side make_side(const VariantEntry *entry, const Problem *p, const Form *forms, Role role,
                      int axis, int unit) {
  const CuteVariant *v = &entry->variant;
  Side side = {.extent = (double)(role == A ? p->m : p->n),
               .tile = v->tile[axis],
               .cluster = v->cluster[axis],
               .off_line = cute_cost_off_line(p, role, forms[role])};
  double needed = fmax(1, ceil(side.extent / side.tile));
  double end = ceil(fmax(0, side.extent - side.tile) / unit) * unit + side.tile;
  side.tiles = ceil(needed / side.cluster) * side.cluster;
  side.zero_rows = (end - side.extent) * (side.tiles - needed + 1) / side.tiles;
  int line = ROW_BYTES * 8 / forms[role].dtype.bits;
  if (cute_entry_input_form(entry, role, forms[role], p->grouping).major != cute_role_k_mode(role))
    side.short_lines = (double)line / power_in(v->tile[axis] / v->cluster[!axis], line) - 1;
  return side;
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
  x->m.zero_rows = 0;
}

// This follows the choices of operator_sm90.mlir and lib/fused_store.mlir.
static Model make_model(const VariantEntry *entry, const Problem *p, const Form *forms,
                        GpuModel machine) {
  const CuteVariant *v = &entry->variant;
  bool turns =
      entry->engine == ENGINE_WGMMA && (v->tile[0] % MMA_ROWS || entry->inputs == INPUTS_INT4 ||
                                        entry->inputs == INPUTS_TF32_ALONG_N);
  bool is_aligned = forms[D].aligned || v->split_k;
  int stored_bytes = v->split_k ? (int)sizeof(float) : forms[D].dtype.bits / 8;
  int piece = power_in(v->tile[!turns], turns || !is_aligned ? 32 : ROW_BYTES / stored_bytes);
  Role tall = (forms[D].major == ROWS) != turns ? B : A;
  Model x = {.entry = entry,
             .machine = machine,
             .m = make_side(entry, p, forms, tall, turns, WARP_ROWS),
             .n = make_side(entry, p, forms, A + B - tall, !turns, piece),
             .k = (double)p->k,
             .batch = (double)p->batch,
             .steps = fmax(1, ceil((double)p->k / v->tile[2])),
             .input_bytes = entry->needs_groups && entry->inputs == INPUTS_16_BITS
                                ? 2
                                : forms[A].dtype.bits / 8.0,
             .output_bytes = forms[D].dtype.bits / 8.0};
  if (p->grouping)
    divide_among_groups(&x, p->grouping);
  if (x.m.cluster * x.n.cluster > 2)
    x.machine.sms = fmax(1, floor(machine.sms * 10 / 11));
  double factor =
      (is_aligned ? stored_bytes / 2.0 : UNALIGNED_STORE) * (turns ? STORE_TRANSPOSED : 1);
  double atoms = x.m.tile > 3 * MMA_ROWS ? 2 : 1;
  x.store = STORE * factor * x.m.tile * x.n.tile + STORE_PIECE * atoms * x.n.tile / piece;
  return x;
}

// The counts worth trying are those that just fill some waves, or a part of one.
static double choose_splits(const Model *x) {
  static const double waves[] = {0.25, 0.5, 1, 2, 3};
  double best = 0, least = INFINITY, tried = 0;
  for (size_t i = 0; i < sizeof waves / sizeof *waves; i++) {
    double most = fmin(MOST_SPLITS, fmax(2, floor(waves[i] * x->machine.sms / tile_count(x))));
    double splits = ceil(x->steps / ceil(x->steps / most));
    double time = splits == tried ? INFINITY : total_time(x, splits);
    tried = splits;
    if (time < least) {
      least = time;
      best = splits;
    }
  }
  return best;
}

int cute_cost_splits(const VariantEntry *entry, const Problem *problem, const Form *forms) {
  Model x = make_model(entry, problem, forms, cute_operators_machine(problem->device));
  return (int)choose_splits(&x);
}

double cute_cost_seconds(const VariantEntry *entry, const Problem *problem, const Form *forms) {
  const CuteVariant *v = &entry->variant;
  Model x = make_model(entry, problem, forms, cute_operators_machine(problem->device));
  double time = total_time(&x, v->split_k ? choose_splits(&x) : 1);
  if (strcmp(v->tile_scheduler, "static") != 0)
    time *= DYNAMIC_SCHEDULER;
  if (strcmp(v->tile_scheduler, "atomic") == 0)
    time += HELPER_LAUNCH;
  for (Role role = A; role <= B; role++) {
    Form read = cute_entry_input_form(entry, role, forms[role], problem->grouping);
    double elements = x.batch * x.k *
                      (role == A && problem->grouping == GROUPS_OF_ROWS
                           ? x.m.extent
                           : (double)(role == A ? problem->m : problem->n));
    if (memcmp(&read, &forms[role], sizeof read) != 0)
      time += HELPER_LAUNCH + PACKED_BYTE * elements * read.dtype.bits / 8;
  }
  return time * 1e-9;
}
