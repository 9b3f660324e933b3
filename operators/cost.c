// The cost model. Tiles run in waves; a step along K takes as long as the slowest unit that it
// passes through; and nothing is faster than memory can deliver the operands.
#include "operators/cost.h"

#include "operators/targets.h"

#include <math.h>
#include <string.h>

// Times are in nanoseconds. These are a least-squares fit to 1,500 pairs of variant and shape on an
// H100 and an H200, such as `bench/operators.py --sweep` prints. A row is 128 bytes along K of a
// tile's operand.
static const double LAUNCH = 1700;
static const double CLUSTER_LAUNCH = 199;
static const double WGMMA = 0.0192;   // for each element of a tile, and row
static const double PROMOTED = 1.08;  // a factor on that
static const double ROW_POWER = 0.13; // what a row costs the clock of a GPU that is all busy
static const double TMA_STEP = 65.8;
static const double TMA_ROW = 0.594;
static const double TMA_OFF_SECTOR = 1.7; // further rows' time for one that starts on 16 bytes
static const double TMA_ZERO_ROW = 1.28;  // further time for one that lies past an edge
static const double L2_ROW = 0.0131;      // for each busy multiprocessor
static const double L2_OFF_LINE = 0.383;  // further rows' time for one that straddles two lines
static const double LATENCY = 1250;       // of a load
static const double STORE = 0.0432;       // for each element of 16 bits
static const double DRAM = 1.23;          // a factor on the time at peak bandwidth
static const double DRAM_ODD_TILE = 1.04; // and another, if the tile's width is no power of two
static const double IDLE_GAIN = 0.208; // the part of an idle multiprocessor's time that others gain
static const double FINISH = 1230;     // the kernel that adds the parts of K
static const double FINISH_PART = 96.5;
static const double FINISH_BYTE = 0.000369;

// These are from a few measurements each.
static const double L2_SHORT_LINE = 1.5;    // further rows' time for each halving of TMA's lines
static const double DRAM_READ_AGAIN = 1.04; // a factor for an operand that several clusters read
static const double MMA_SYNC = 0.028, MMA_SYNC_ROW = 0.77;
static const double FMA = 0.0114;
static const double HELPER_LAUNCH = 800; // a kernel that packs, or sets a counter
static const double PACKED_BYTE = 0.001;
static const double UNALIGNED_STORE = 4, DYNAMIC_SCHEDULER = 1.02; // factors

enum { ROW_BYTES = 128, MOST_SPLITS = 64 };

// M or N, with the operand that lies along it.
typedef struct Side {
  double extent;
  double tile, cluster;
  double tiles; // a whole number of clusters
  int off_line;
} Side;

// The problem as the kernel sees it: transposed, if d is contiguous along M.
typedef struct Model {
  const Entry *entry;
  Machine machine;
  Side m, n;
  double k, batch, steps;
  double input_bytes, output_bytes; // of an element
  double short_lines; // how much shorter than 128 bytes TMA's lines of the operand along N are
  double store_factor;
} Model;

// A maximum in which near equals add up, as units that are equally busy stall each other.
static double soft_max(double power, const double *terms, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += pow(terms[i], power);
  return pow(sum, 1 / power);
}

// For the `rows` that a block loads. The block on the edge holds up its wave.
static double tma_time(const Side *side, double rows, double waves) {
  double past_edge = fmin(rows, side->tiles * side->tile - side->extent);
  return TMA_ROW * rows * (side->off_line == 2 ? 1 + TMA_OFF_SECTOR : 1) +
         TMA_ZERO_ROW * past_edge * fmax(1 / waves, side->cluster / side->tiles);
}

static double wgmma_step(const Model *x, double blocks, double waves) {
  const CuteVariant *v = &x->entry->variant;
  const Side *m = &x->m, *n = &x->n;
  double depth = v->tile[2] * x->input_bytes / ROW_BYTES, busy = blocks / waves;
  double a = m->tile / n->cluster, b = n->tile / m->cluster;
  bool promotes = x->input_bytes == 1 && !v->fast_accumulation;
  // Neighbouring blocks load the same columns, which is measured to cost as little as multicast.
  double b_from_l2 = n->cluster == 1 && m->tiles > 1 ? n->tile / 2 : b;
  const double units[] = {
      depth * (WGMMA * m->tile * fmax(n->tile, 64) * (promotes ? PROMOTED : 1) +
               ROW_POWER * (a + b) * busy / x->machine.sms),
      TMA_STEP + depth * (tma_time(m, a, waves) + tma_time(n, b, waves)),
      L2_ROW * busy * depth *
          (a * (1 + L2_OFF_LINE * (m->off_line > 0)) +
           b_from_l2 * (1 + L2_OFF_LINE * (n->off_line > 0) + L2_SHORT_LINE * x->short_lines)),
      LATENCY / fmax(v->stages - 1, 1),
  };
  return soft_max(8, units, 4);
}

static double tile_time(const Model *x, double splits, double blocks, double waves) {
  const CuteVariant *v = &x->entry->variant;
  double area = x->m.tile * x->n.tile, steps = ceil(x->steps / splits);
  double store = STORE * area * (v->split_k ? 2 : x->store_factor);
  if (x->entry->engine == ENGINE_WGMMA)
    return steps * wgmma_step(x, blocks, waves) + store;
  double each_k = x->entry->engine == ENGINE_FMA
                      ? FMA * area
                      : (MMA_SYNC * area + MMA_SYNC_ROW * (x->m.tile + x->n.tile)) * 2 / ROW_BYTES;
  // These load little ahead, and nothing for the next tile. A second block hides half of the wait.
  double waits = 1 + steps / v->stages;
  return steps * v->tile[2] * each_k + store + waits * LATENCY / fmin(waves, 2);
}

static double dram_time(const Model *x) {
  double rows = x->m.extent * (x->n.tiles > x->n.cluster ? DRAM_READ_AGAIN : 1) +
                x->n.extent * (x->m.tiles > x->m.cluster ? DRAM_READ_AGAIN : 1);
  double bytes = rows * x->k * x->input_bytes + x->m.extent * x->n.extent * x->output_bytes;
  int width = x->entry->variant.tile[1];
  return DRAM * (width & (width - 1) ? DRAM_ODD_TILE : 1) * x->batch * bytes / x->machine.bandwidth;
}

static double tile_count(const Model *x) { return x->m.tiles * x->n.tiles * fmax(1, x->batch); }

static double total_time(const Model *x, double splits) {
  double blocks = tile_count(x) * splits, needed = blocks / x->machine.sms, waves = ceil(needed);
  const double limits[] = {
      (waves - IDLE_GAIN * (waves - needed)) * tile_time(x, splits, blocks, waves), dram_time(x)};
  double time = LAUNCH + soft_max(6, limits, 2);
  if (x->m.cluster * x->n.cluster > 1)
    time += CLUSTER_LAUNCH;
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

static Side make_side(const CuteVariant *v, int axis, const Problem *p, Role role, Form form) {
  Side side = {.extent = (double)(role == A ? p->m : p->n),
               .tile = v->tile[axis],
               .cluster = v->cluster[axis],
               .off_line = cute_cost_off_line(p, role, form)};
  side.tiles = fmax(1, ceil(side.extent / (side.tile * side.cluster))) * side.cluster;
  return side;
}

static Model make_model(const Entry *entry, const Problem *p, const Form *forms, Machine machine) {
  const CuteVariant *v = &entry->variant;
  Role tall = forms[D].major == ROWS ? B : A, wide = A + B - tall;
  Model x = {.entry = entry,
             .machine = machine,
             .m = make_side(v, 0, p, tall, forms[tall]),
             .n = make_side(v, 1, p, wide, forms[wide]),
             .k = (double)p->k,
             .batch = (double)p->batch,
             .steps = fmax(1, ceil((double)p->k / v->tile[2])),
             .input_bytes = forms[A].dtype.bits / 8.0,
             .output_bytes = forms[D].dtype.bits / 8.0};
  int run = v->tile[1] / v->cluster[0];
  if (cute_entry_input_form(entry, wide, forms[wide]).major != cute_role_k_mode(wide) && run % 64)
    x.short_lines = run % 32 ? 3 : 1;
  x.store_factor = forms[D].aligned ? x.output_bytes / 2 : UNALIGNED_STORE;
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

int cute_cost_splits(const Entry *entry, const Problem *problem, const Form *forms) {
  Model x = make_model(entry, problem, forms, cute_operators_machine(problem->device));
  return (int)choose_splits(&x);
}

double cute_cost_seconds(const Entry *entry, const Problem *problem, const Form *forms) {
  const CuteVariant *v = &entry->variant;
  Model x = make_model(entry, problem, forms, cute_operators_machine(problem->device));
  double time = total_time(&x, v->split_k ? choose_splits(&x) : 1);
  if (strcmp(v->tile_scheduler, "static") != 0)
    time *= DYNAMIC_SCHEDULER;
  if (strcmp(v->tile_scheduler, "atomic") == 0)
    time += HELPER_LAUNCH;
  for (Role role = A; role <= B; role++) {
    Form read = cute_entry_input_form(entry, role, forms[role]);
    double elements = x.batch * x.k * (double)(role == A ? problem->m : problem->n);
    if (memcmp(&read, &forms[role], sizeof read) != 0)
      time += HELPER_LAUNCH + PACKED_BYTE * elements * read.dtype.bits / 8;
  }
  return time * 1e-9;
}
