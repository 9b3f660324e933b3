// The cost model. Tiles run in waves; a step along K takes as long as the slowest unit that it
// passes through; and nothing is faster than memory can deliver the operands.
#include "operators/cost.h"

#include <math.h>
#include <string.h>

// In nanoseconds. They are a least-squares fit to an H100's times for a thousand pairs of variant
// and shape, such as `bench/operators.py --sweep` prints. A row is 128 bytes along K of a tile's
// operand.
static const double LAUNCH = 1610;
static const double CLUSTER_LAUNCH = 143;
static const double WGMMA = 0.019;     // for each element of a tile, and row
static const double PROMOTED = 1.08;   // a factor on that
static const double ROW_POWER = 0.126; // what each row costs the clock of a GPU that is all busy
static const double TMA_STEP = 36;
static const double TMA_ROW = 0.735;
static const double OFF_LINE = 2.33;    // further rows' time for one that starts on only 16 bytes
static const double L2_ROW = 0.0139;    // for each busy multiprocessor
static const double SHORT_LINE = 0.906; // further rows' time for each halving of TMA's lines
static const double LATENCY = 1260;     // of a load
static const double STORE = 0.0435;     // for each element of 16 bits
static const double DRAM_BYTE = 0.000361;
static const double IDLE_GAIN = 0.108; // the part of an idle multiprocessor's time that others gain
static const double FINISH = 865;      // the kernel that adds the parts of K
static const double FINISH_PART = 130;
static const double FINISH_BYTE = 0.000439;

// These are from a few measurements each.
static const double MMA_SYNC = 0.028, MMA_SYNC_ROW = 0.77;
static const double FMA = 0.0114;
static const double HELPER_LAUNCH = 800; // a kernel that packs, or sets a counter
static const double PACKED_BYTE = 0.001;
static const double UNALIGNED_STORE = 4, DYNAMIC_SCHEDULER = 1.02; // factors

enum { ROW_BYTES = 128, MOST_SPLITS = 64 };

// The problem as the kernel sees it: transposed, if d is contiguous along M.
typedef struct Model {
  const Entry *entry;
  double m, n, k, batch, sms;
  double input_bytes, output_bytes; // of an element
  double off_line[2];               // for the operand along M, and along N: from 0 to 1
  double short_lines;
  double tiles, steps;
  double store_factor;
} Model;

// A maximum in which near equals add up, as units that are equally busy stall each other.
static double soft_max(double power, const double *terms, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++)
    sum += pow(terms[i], power);
  return pow(sum, 1 / power);
}

static double wgmma_step(const Model *x, double busy_sms) {
  const CuteVariant *v = &x->entry->variant;
  double rows = v->tile[2] * x->input_bytes / ROW_BYTES;
  double a = rows * v->tile[0] / v->cluster[1], b = rows * v->tile[1] / v->cluster[0];
  bool promotes = x->input_bytes == 1 && !v->fast_accumulation;
  // Neighbouring blocks load the same columns, which is measured to cost as little as multicast.
  bool pairs_up = v->cluster[1] == 1 && x->m > v->tile[0];
  double b_from_l2 = pairs_up ? rows * v->tile[1] / 2 : b;
  const double units[] = {
      WGMMA * rows * v->tile[0] * fmax(v->tile[1], 64) * (promotes ? PROMOTED : 1) +
          ROW_POWER * (a + b) * busy_sms / x->sms,
      TMA_STEP +
          TMA_ROW * (a * (1 + OFF_LINE * x->off_line[0]) + b * (1 + OFF_LINE * x->off_line[1])),
      L2_ROW * busy_sms * (a + b_from_l2 * (1 + SHORT_LINE * x->short_lines)),
      LATENCY / fmax(v->stages - 1, 1),
  };
  return soft_max(8, units, 4);
}

static double step_time(const Model *x, double busy_sms) {
  const int *tile = x->entry->variant.tile;
  double area = (double)tile[0] * tile[1];
  if (x->entry->engine == ENGINE_WGMMA)
    return wgmma_step(x, busy_sms);
  if (x->entry->engine == ENGINE_MMA_SYNC)
    return (MMA_SYNC * area + MMA_SYNC_ROW * (tile[0] + tile[1])) * tile[2] * 2 / ROW_BYTES;
  return FMA * area * tile[2];
}

static double total_time(const Model *x, double splits) {
  const CuteVariant *v = &x->entry->variant;
  double blocks = x->tiles * splits, waves = ceil(blocks / x->sms);
  double store = STORE * v->tile[0] * v->tile[1] * (v->split_k ? 2 : x->store_factor);
  double each = ceil(x->steps / splits) * step_time(x, blocks / waves) + store;
  // These load nothing ahead for the next tile, but two blocks share a multiprocessor.
  if (x->entry->engine != ENGINE_WGMMA)
    each += LATENCY / 2;
  double outputs = x->batch * x->m * x->n;
  const double limits[] = {
      (waves - IDLE_GAIN * (waves - blocks / x->sms)) * each,
      DRAM_BYTE * (x->batch * (x->m + x->n) * x->k * x->input_bytes + outputs * x->output_bytes),
  };
  double time = LAUNCH + soft_max(6, limits, 2);
  if (v->cluster[0] * v->cluster[1] > 1)
    time += CLUSTER_LAUNCH;
  if (v->split_k)
    time += FINISH + splits * (FINISH_PART + FINISH_BYTE * outputs * sizeof(float));
  return time;
}

int cute_cost_off_line(const Problem *problem, Role role, Form form) {
  const Matrix *m = &problem->operands[role];
  if (!form.aligned)
    return 0;
  int64_t bytes = m->stride[ROWS + COLUMNS - form.major] * form.dtype.bits / 8;
  return (bytes % 32 != 0) + (bytes % ROW_BYTES != 0);
}

static Model make_model(const Entry *entry, const Problem *p, const Form *forms, int sms) {
  const CuteVariant *v = &entry->variant;
  bool swapped = forms[D].major == ROWS;
  Model x = {.entry = entry,
             .m = (double)(swapped ? p->n : p->m),
             .n = (double)(swapped ? p->m : p->n),
             .k = (double)p->k,
             .batch = (double)p->batch,
             .sms = sms,
             .input_bytes = forms[A].dtype.bits / 8.0,
             .output_bytes = forms[D].dtype.bits / 8.0};
  for (Role role = A; role <= B; role++)
    x.off_line[(role == B) != swapped] = cute_cost_off_line(p, role, forms[role]) / 2.0;
  Role wide = swapped ? A : B;
  int run = v->tile[1] / v->cluster[0];
  if (cute_entry_input_form(entry, wide, forms[wide]).major != cute_role_k_mode(wide) && run % 64)
    x.short_lines = run % 32 ? 3 : 1;
  x.tiles = fmax(1, ceil(x.m / (v->tile[0] * v->cluster[0])) * v->cluster[0] *
                        ceil(x.n / (v->tile[1] * v->cluster[1])) * v->cluster[1] * x.batch);
  x.steps = fmax(1, ceil(x.k / v->tile[2]));
  x.store_factor = forms[D].aligned ? x.output_bytes / 2 : UNALIGNED_STORE;
  return x;
}

// The counts worth trying are those that just fill some waves, or a part of one.
static double choose_splits(const Model *x) {
  static const double waves[] = {0.25, 0.5, 1, 2, 3};
  double best = 0, least = INFINITY, tried = 0;
  for (size_t i = 0; i < sizeof waves / sizeof *waves; i++) {
    double most = fmin(MOST_SPLITS, fmax(2, floor(waves[i] * x->sms / x->tiles)));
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

int cute_cost_splits(const Entry *entry, const Problem *problem, const Form *forms, int sms) {
  Model x = make_model(entry, problem, forms, sms);
  return (int)choose_splits(&x);
}

double cute_cost_seconds(const Entry *entry, const Problem *problem, const Form *forms, int sms) {
  const CuteVariant *v = &entry->variant;
  Model x = make_model(entry, problem, forms, sms);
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
