// Tiles run in waves; a step along K takes as long as the slowest unit that it passes through; and
// nothing is faster than memory can deliver the operands. This follows the choices of
// kernels/operator_sm90.mlir, operator_cluster_sm90.mlir and what they import.
#include "operators/wgmma_cost.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ROW_BYTES = 128, SECTOR_BYTES = 32, MMA_ROWS = 64, WARP_ROWS = 16, HALF_SMEM = 113 * 1024 };

// A side as the MMAs see it.
typedef struct TiledSide {
  const WgmmaSide *given;
  double clusters;    // of tiles
  double zero_rows;   // the mean number of a tile's rows that lie past the edge
  double short_lines; // further lines that TMA moves for each of 128 bytes
  double run;         // the lines that lie together in memory
} TiledSide;

typedef struct Tiled {
  const WgmmaCosts *costs;
  const WgmmaWork *work;
  TiledSide m, n;
  bool turns, goes_across;
  bool stores_lines;         // whether its last tile goes by lib/last_store.mlir
  double mma_rows;           // of a tile, with those that a short one leaves empty
  double area, depth, piece; // of a tile, a step in rows, and a stored piece
  double store_run;          // the sectors of d that a piece writes together
  double blocks, sms;        // of a cluster, and the multiprocessors that clusters can fill
  double tiles, steps;       // with the parts of K as tiles of their own
  double band, columns;      // the clusters of a wave along M and N
  bool has_room;             // for two blocks on a multiprocessor
} Tiled;

// The time that a step takes in each.
typedef struct Units {
  double peak, mma, tma, l2, wait;
} Units;

// The parts of an estimate.
typedef struct TimeTerms {
  Units units;
  double step;
  double waves, busy;     // and the multiprocessors that a wave takes
  bool shares;            // whether stream-K shares a tile
  double running, pauses; // of a block's tiles, and the part of it between them
  double dram, power, launch, last, finish, whole;
} TimeTerms;

// A ranking calls this file for every variant, and libm's are calls.
static double most(double x, double y) { return x > y ? x : y; }
static double least(double x, double y) { return x < y ? x : y; }
static double round_down(double x) { return x < 0x1p62 ? (double)(int64_t)x : x; }
static double round_up(double x) { return round_down(x) + (round_down(x) < x); }

// Maxima in which near equals add up, as units that are equally busy stall each other.
static double norm4(double x, double y) { return sqrt(sqrt(x * x * x * x + y * y * y * y)); }
static double norm8(double x, double y) { return sqrt(norm4(x * x, y * y)); }

// The greatest power of two that divides `n`, up to `limit`.
static double power_in(double n, double limit) {
  int both = (int)n | (int)limit;
  return both & -both;
}

// A last tile moves back over the edge by whole `unit`s, as do those that only fill a cluster.
static TiledSide tile_side(const Tiled *x, const WgmmaSide *s, double unit) {
  double needed = most(1, round_up(s->extent / s->tile));
  double end = round_up(most(0, s->extent - s->tile) / unit) * unit + s->tile;
  TiledSide side = {s, round_up(needed / s->cluster), .run = x->depth};
  if (x->work->has_groups != 0 && s == &x->work->m)
    side.clusters = most(1, s->extent / (s->tile * s->cluster) + 0.5);
  else if (end > s->extent)
    side.zero_rows = (end - s->extent) * (1 - (needed - 1) / (side.clusters * s->cluster));
  if (s->is_across_k != 0) {
    double line = ROW_BYTES / x->work->input_bytes;
    side.short_lines = line / power_in(s->tile, line) - 1;
    side.run = s->tile / line;
  }
  return side;
}

double cute_wgmma_usable_sms(double sms, double blocks) {
  return blocks > 2 ? most(1, round_down(sms * (blocks == 4 ? 10.0 / 11 : 0.82) / blocks)) * blocks
                    : sms;
}

// As @plan_order in kernels/lib/tma_problem.mlir does.
static void shape_wave(Tiled *x) {
  double rows = x->m.given->cluster, columns = x->n.given->cluster;
  bool is_narrow = x->n.clusters < x->m.clusters && x->n.clusters <= 8;
  bool across = rows == columns ? is_narrow : rows > columns;
  const TiledSide *first = across ? &x->n : &x->m, *second = across ? &x->m : &x->n;
  double span = first->given->tile * first->given->cluster, wave = x->sms / x->blocks;
  double bands = round_down(first->clusters * span / sqrt(x->work->sms * x->area) + 0.5);
  double width = round_up(first->clusters / most(1, bands));
  double length = least(second->clusters, most(1, wave / width));
  width = least(first->clusters, most(width, wave / length));
  x->band = across ? length : width;
  x->columns = across ? width : length;
  x->goes_across = across == (first->clusters > 1);
}

static Tiled tile_work(const WgmmaCosts *costs, const WgmmaWork *w) {
  Tiled x = {costs, w, .turns = w->turns != 0, .area = w->m.tile * w->n.tile};
  const WgmmaSide *m = x.turns ? &w->n : &w->m, *n = x.turns ? &w->m : &w->n;
  x.depth = w->tile_k * w->input_bytes / ROW_BYTES;
  double stored = w->splits != 0 ? sizeof(float) : w->output_bytes;
  x.piece = power_in(n->tile, x.turns || w->is_unaligned != 0 ? 32 : ROW_BYTES / stored);
  if (w->parts != 0)
    x.piece = least(x.piece, x.area < 2048 * w->parts ? 16 : 32);
  // Each warp has two buffers, in what the stages leave.
  x.mma_rows = most(m->tile, MMA_ROWS);
  double ring = w->stages * x.depth * ROW_BYTES * (x.mma_rows + n->tile);
  double rows = m->tile > 3 * MMA_ROWS || w->ping_pongs != 0 ? 2 * MMA_ROWS : x.mma_rows;
  if (ring + 2 * rows * x.piece * stored > 2 * HALF_SMEM)
    x.piece = most(8, x.piece / 2);
  x.stores_lines = x.piece < least(64, n->tile) && w->input_bytes == 2 && stored == 2 &&
                   w->is_unaligned + w->has_groups + w->parts + w->ping_pongs == 0;
  x.store_run = (x.turns ? WARP_ROWS : x.piece) * stored / SECTOR_BYTES;
  if ((int64_t)(w->n.extent * stored) % SECTOR_BYTES)
    x.store_run *= costs->store_off_sector;
  x.m = tile_side(&x, m, WARP_ROWS);
  x.n = tile_side(&x, n, x.piece);
  x.blocks = m->cluster * n->cluster * most(1, w->parts);
  x.sms = cute_wgmma_usable_sms(w->sms, x.blocks);
  double splits = most(1, w->splits);
  x.tiles = x.m.clusters * x.n.clusters * most(1, w->batch) * splits * x.blocks;
  x.steps = most(1, round_up(w->k / (w->tile_k * splits * most(1, w->parts))));
  shape_wave(&x);
  x.has_room = ring + 4 * x.area < HALF_SMEM;
  return x;
}

// ---- A step

// `sharers` are the blocks of a cluster that load a part each.
static double tma_time(const WgmmaCosts *c, const TiledSide *s, double sharers) {
  double loading =
      c->loaded_row + c->off_sector * (s->given->off_line == 2) + c->short_line * s->short_lines;
  return s->given->tile * loading / sharers;
}

// Requests for one line merge if they come from one group of multiprocessors at one time. So what
// counts is how many of the wave's `tiles` along this side a group has.
static double l2_time(const Tiled *x, const TiledSide *s, double sharers, double tiles) {
  const WgmmaCosts *c = x->costs;
  const WgmmaSide *given = s->given;
  double factor = 1 + c->l2_across_k * given->is_across_k;
  double row = factor * (c->l2_row + c->l2_own_row * tiles / (tiles + c->l2_group / x->blocks));
  if (s == (x->goes_across ? &x->m : &x->n) && (x->goes_across ? x->columns : x->band) > 1)
    row *= x->blocks == 1 ? c->l2_neighbours : c->l2_neighbour_clusters;
  row += c->l2_cut_line * (given->off_line > 0) + c->l2_cut_sector * (given->off_line == 2) +
         c->l2_short_line * s->short_lines;
  return (row * (given->tile - s->zero_rows) + c->l2_zero_row * s->zero_rows) / sharers;
}

// It takes `busy` from the terms, and sets their `units` and `power`.
static double step_time(const Tiled *x, TimeTerms *t) {
  const WgmmaCosts *c = x->costs;
  const WgmmaSide *m = x->m.given, *n = x->n.given;
  double peak =
      c->mma * x->depth * x->mma_rows * n->tile * (x->work->promotes != 0 ? c->promoted : 1);
  double smem = c->smem_row * x->depth * x->mma_rows / MMA_ROWS * (MMA_ROWS + n->tile);
  bool is_lone = m->tile <= MMA_ROWS || x->work->ping_pongs != 0;
  double mma = most(c->mma_delayed * peak, smem) + c->lone_group * is_lone * MMA_ROWS / x->mma_rows;
  double tma = x->depth * (tma_time(c, &x->m, n->cluster) + tma_time(c, &x->n, m->cluster));
  double l2 = x->depth *
              (l2_time(x, &x->m, n->cluster, x->band) + l2_time(x, &x->n, m->cluster, x->columns));
  double wait =
      (c->latency + c->dram_latency / least(x->band, x->columns)) / most(x->work->stages - 1, 1);
  if (x->work->parts != 0 && x->has_room && x->tiles > x->sms)
    wait /= c->second_block;
  t->power = (c->power_mma * peak / x->work->sms + c->power_l2 * l2) * x->tiles * x->steps;
  l2 *= t->busy + (2 * t->busy > x->work->sms ? c->l2_full_group * (x->work->sms - t->busy) : 0);
  t->units = (Units){peak, mma, tma, l2, wait};
  return norm8(peak, sqrt(mma * mma + tma * tma + l2 * l2 + wait * wait));
}

// ---- Memory

// How often an operand comes from DRAM, if each of `turns` reads `bytes` before the next does.
static double count_reads(const WgmmaCosts *c, double turns, double bytes) {
  return 1 + (turns - 1) * bytes * bytes / (bytes * bytes + c->l2_bytes * c->l2_bytes);
}

// These two follow @cache_operand in kernels/lib/tma_problem.mlir.
static bool streams(const TiledSide *other) {
  return other->clusters == 1 && other->given->tile * other->given->cluster <= 128;
}

static bool is_read_once(const TiledSide *s, const TiledSide *other) {
  return streams(other) || (other->clusters == 1 && s->given->extent >= 4 * other->given->extent);
}

static double read_factor(const WgmmaCosts *c, const TiledSide *s, const TiledSide *other) {
  return 1 + c->dram_short_run / s->run + c->dram_off_line * (s->given->off_line > 0) +
         c->dram_shared * (other->clusters > 1) + c->dram_kept * !is_read_once(s, other);
}

static double dram_time(const Tiled *x, double more_bytes) {
  const WgmmaCosts *c = x->costs;
  const WgmmaWork *w = x->work;
  const WgmmaSide *m = x->m.given, *n = x->n.given;
  double line = w->k * w->input_bytes;
  double wave = line * (x->band * m->tile * m->cluster + x->columns * n->tile * n->cluster);
  double rows =
      m->extent * read_factor(c, &x->m, &x->n) * count_reads(c, x->n.clusters / x->columns, wave) +
      n->extent * read_factor(c, &x->n, &x->m) *
          count_reads(c, x->m.clusters / x->band, most(wave, line * n->extent));
  double bytes = c->dram_read * rows * line + (c->dram_write + c->dram_write_run / x->store_run) *
                                                  m->extent * n->extent * w->output_bytes;
  return (w->batch * bytes + more_bytes) / w->bandwidth;
}

// ---- The whole

static double store_time(const Tiled *x) {
  const WgmmaCosts *c = x->costs;
  const WgmmaWork *w = x->work;
  static const double UNALIGNED_STORE = 6; // a factor, from a few measurements
  double factor =
      w->splits != 0 ? 2 : (w->is_unaligned != 0 ? UNALIGNED_STORE : w->output_bytes / 2);
  double atoms = x->m.given->tile > 3 * MMA_ROWS ? 2 : 1;
  return c->store * factor * x->area * (1 + c->store_run / x->store_run) +
         (x->turns ? c->store_turned_piece : c->store_piece) * atoms * x->n.given->tile / x->piece;
}

// The share of a tile's results that is stored behind the next tile. Wide tiles do that in groups
// of rows too, but gain too little there to count.
static double held_share(const Tiled *x) {
  const WgmmaWork *w = x->work;
  if (w->promotes != 0 || w->has_groups != 0 || w->parts + w->ping_pongs != 0 || x->area < 8192)
    return 0;
  bool has_three = x->m.given->tile == 3 * MMA_ROWS;
  double sums = x->area / (has_three ? 384 : 2 * least(x->m.given->tile, 128));
  bool by_tma = !x->turns && w->is_unaligned == 0;
  double spare = (by_tma ? (has_three ? 128 : 192) : (has_three ? 64 : 160)) - sums;
  double words = w->splits != 0 ? sums : sums * w->output_bytes / 4;
  return spare < 16 ? 0 : least(1, least(spare, 64) / words);
}

// How kernels/lib/stream_k.mlir shares the last wave.
typedef struct SharedWave {
  double tiles, parts, helpers, tail, length;
} SharedWave;

static SharedWave share_wave(const Tiled *x) {
  enum { HANDOVER = 6 };
  double wave = round_down(x->sms / x->blocks), all = x->tiles / x->blocks;
  SharedWave s = {.tiles = all - round_down(all / wave) * wave, .parts = 1};
  if (s.tiles == 0)
    return s;
  double limit = round_down(sqrt(x->steps / 2 + 0.25) + 0.5);
  s.parts = least(round_down(wave / s.tiles), limit);
  double spare = s.parts < limit ? wave - s.parts * s.tiles : 0;
  s.length = round_up(x->steps * s.tiles / (s.parts * s.tiles + spare));
  s.tail = x->steps - HANDOVER - s.parts * s.length;
  s.helpers = spare;
  if (s.tail < HANDOVER) {
    s.tail = s.helpers = 0;
    s.length = round_up(most(1, x->steps - HANDOVER) / s.parts);
  }
  return s;
}

static double shared_wave_time(const Tiled *x, const SharedWave *s, double step) {
  const WgmmaCosts *c = x->costs;
  double write = c->stream_handover + c->stream_write * x->area;
  double owner = (x->steps - s->tail - (s->parts - 1) * s->length) * step;
  double others = s->parts > 1 ? s->length * step + write : 0;
  if (s->helpers != 0)
    others =
        most(others, s->tiles / s->helpers * (s->tail * step * c->stream_helper + write) + write);
  double sources = s->parts - 1 + (s->helpers != 0 ? 1 + s->helpers / s->tiles : 0);
  return c->stream + norm8(owner, others) + sources * (c->stream_gather + c->stream_read * x->area);
}

// From a tile's last step to the next one's first, or to the end if it `is_last`.
static double pause_time(const Tiled *x, const TimeTerms *t, bool is_last) {
  const WgmmaCosts *c = x->costs;
  if (x->work->ping_pongs != 0) {
    double store = c->turn_store * store_time(x), hidden = x->steps * t->step;
    return is_last ? c->turn_last * store_time(x) : c->turn + norm4(store, hidden) - hidden;
  }
  if (x->work->parts != 0) {
    double own = 1 / x->work->parts;
    double deal =
        c->deal + c->deal_element * x->area * (1 - own) + c->deal_store * store_time(x) * own;
    return is_last ? deal : (deal + c->deal_wave) * !(x->has_room && t->waves <= 2);
  }
  bool staggers = x->area >= 16384 && (int)x->m.given->tile % 128 == 0 && x->work->streams == 0;
  if (is_last)
    return (x->stores_lines ? c->store_lines + c->store_line_element * x->area
                            : store_time(x) * c->store_last) *
           (staggers ? c->store_staggered : 1);
  double held = held_share(x), hidden = c->store_held + c->store_held_step / x->steps;
  return c->tile + store_time(x) * (held * hidden + (1 - held) * c->store_between);
}

static TimeTerms whole_time(const Tiled *x) {
  const WgmmaCosts *c = x->costs;
  const WgmmaWork *w = x->work;
  SharedWave shared = w->streams != 0 ? share_wave(x) : (SharedWave){.parts = 1};
  TimeTerms t = {.shares = shared.parts > 1 || shared.helpers != 0,
                 .waves = round_up(x->tiles / x->sms)};
  t.busy = x->tiles / t.waves;
  if (t.shares)
    t.busy = t.waves > 1 ? x->sms : (shared.tiles * shared.parts + shared.helpers) * x->blocks;
  t.step = step_time(x, &t);
  t.pauses = t.waves > 1 ? (t.waves - 1) * pause_time(x, &t, false) : 0;
  t.running = (t.shares ? shared_wave_time(x, &shared, t.step) : x->steps * t.step) +
              (t.waves - 1) * x->steps * t.step + t.pauses;

  double step_rows = x->depth * (w->m.tile + w->n.tile);
  double helped = c->stream_dram * shared.tiles * shared.tail * x->blocks * step_rows * ROW_BYTES;
  t.dram = dram_time(x, helped);
  // Blocks that start beside the kernel before take what it left, and so lie unevenly.
  double idle = 2 * t.busy > w->sms ? 1 - t.busy / w->sms : 0;
  bool clumps =
      t.waves == 1 && !x->has_room && x->blocks == 1 && least(x->m.clusters, x->n.clusters) == 1;
  double uneven = idle * (c->dram_uneven + c->dram_clumped * idle * clumps);
  t.whole = norm4(t.running, t.dram * (1 + uneven)) + t.power + c->power_dram * t.dram;
  t.whole *= 1 + c->crowded * x->has_room;

  t.launch = c->launch + c->launch_cluster * (x->blocks > 1) + c->first_row * step_rows +
             c->stream_idle * w->streams;
  t.launch += c->launch_unfetched * !(streams(&x->m) || streams(&x->n));
  t.last = pause_time(x, &t, true);
  if (w->splits != 0) {
    double bytes = w->batch * w->m.extent * w->n.extent * sizeof(float);
    t.finish = c->finish + w->splits * (c->finish_part + c->finish_byte * bytes);
  }
  t.whole += t.launch + t.last + t.finish;
  return t;
}

// ---- Features

enum { SIDE_FEATURES = 12, OTHER_FEATURES = WGMMA_FEATURES - 2 * SIDE_FEATURES };

static void list_side_features(float *f, const TiledSide *s) {
  const WgmmaSide *given = s->given;
  double span = given->tile * given->cluster;
  const double values[] = {given->tile / 128,
                           given->cluster == 2,
                           given->cluster > 2,
                           1 / s->clusters,
                           8 / (8 + s->clusters * given->cluster),
                           given->extent / (s->clusters * span),
                           s->zero_rows / given->tile,
                           given->is_across_k,
                           given->off_line > 0,
                           given->off_line > 1,
                           s->short_lines / (1 + s->short_lines),
                           given->tile > 128};
  _Static_assert(sizeof values == SIDE_FEATURES * sizeof(double), "SIDE_FEATURES is wrong");
  for (int i = 0; i < SIDE_FEATURES; i++)
    f[i] = (float)values[i];
}

static void list_features(float *f, const Tiled *x, const TimeTerms *t) {
  const WgmmaWork *w = x->work;
  double step = 1 / t->step, whole = 1 / t->whole;
  const double values[] = {t->units.peak * step,
                           t->units.mma * step,
                           t->units.tma * step,
                           t->units.l2 * step,
                           t->units.wait * step,
                           t->running * whole,
                           t->dram * whole,
                           t->power * whole * 8,
                           t->launch * whole * 2,
                           t->pauses * whole * 4,
                           t->last * whole * 4,
                           t->finish * whole * 4,
                           t->whole / (t->whole + 50e3),
                           t->busy / w->sms,
                           t->busy > 0.93 * w->sms,
                           2 * t->busy <= w->sms,
                           1 / t->waves,
                           t->waves == 1,
                           16 / (16 + x->steps),
                           x->m.given->tile <= MMA_ROWS,
                           x->m.given->tile == 3 * MMA_ROWS,
                           x->turns,
                           1 / x->depth,
                           4 / w->stages,
                           x->has_room,
                           x->goes_across,
                           x->band * x->m.given->cluster / 16,
                           1 / power_in(x->goes_across ? x->n.clusters : x->band, 8),
                           8 / (8 + x->columns),
                           held_share(x),
                           1 / x->store_run,
                           w->splits != 0,
                           1 / most(1, w->splits + w->parts),
                           w->parts != 0,
                           w->parts > 2,
                           w->streams,
                           t->shares,
                           w->input_bytes == 1,
                           w->promotes,
                           w->batch > 1,
                           w->ping_pongs,
                           x->m.given->tile < MMA_ROWS,
                           x->stores_lines,
                           streams(&x->m) || streams(&x->n),
                           is_read_once(&x->m, &x->n) || is_read_once(&x->n, &x->m)};
  _Static_assert(sizeof values == OTHER_FEATURES * sizeof(double), "WGMMA_FEATURES is wrong");
  for (int i = 0; i < OTHER_FEATURES; i++)
    f[i] = (float)values[i];
  list_side_features(f + OTHER_FEATURES, &x->m);
  list_side_features(f + OTHER_FEATURES + SIDE_FEATURES, &x->n);
}

double cute_wgmma_time(const WgmmaCosts *costs, const WgmmaWork *work, WgmmaFeatures *features,
                       double limit) {
  Tiled x = tile_work(costs, work);
  TimeTerms terms = whole_time(&x);
  if (features && terms.whole <= limit)
    list_features(features->values, &x, &terms);
  return terms.whole;
}

void cute_wgmma_times(const WgmmaCosts *costs, const WgmmaWork *works, double *times,
                      WgmmaFeatures *features, int count) {
  for (int i = 0; i < count; i++)
    times[i] = cute_wgmma_time(costs, &works[i], features ? &features[i] : NULL, INFINITY);
}

static int ceil_div(int x, int y) { return (x + y - 1) / y; }

double cute_wgmma_least_time(const WgmmaCosts *c, const WgmmaOutline *x, const WgmmaTiling *t) {
  enum { LEAST_BAND = 6, UNEVEN_STEPS = 6 };
  static const double LEFT_OUT = 1.03; // what the other terms add at least to a good variant
  int sharers = t->cluster[0] * t->cluster[1], parts = t->parts + !t->parts;
  double clusters = x->batch, row = 0, covered = 1, needed = 1;
  for (int side = 0; side < 2; side++) {
    int span = t->tile[side] * t->cluster[side], count = ceil_div(x->extent[side], span);
    double tiles = sharers * (count < LEAST_BAND ? count : LEAST_BAND);
    row += span * (c->l2_row + c->l2_own_row * tiles / (tiles + c->l2_group));
    clusters *= count;
    covered *= count * span;
    needed *= most(x->extent[side], 32);
  }
  double depth = t->tile[2] * x->input_bytes / ROW_BYTES, area = t->tile[0] * t->tile[1];
  double steps = ceil_div(x->k, t->tile[2] * parts), waves = clusters * sharers * parts / x->sms;
  double most_steps =
      t->splits || t->streams ? most(0, waves * steps - UNEVEN_STEPS) : round_up(waves) * steps;
  double l2 = clusters * parts * steps * depth * row * c->l2_neighbours;
  double peak = c->mma * depth * area, mma = c->mma_delayed * peak, wait = c->latency / t->stages;
  double stalled = sqrt(most_steps * most_steps * (mma * mma + wait * wait) + l2 * l2);
  double busy = most_steps * peak;
  double running = most(most(busy, stalled), 0.545 * (busy + stalled)); // at most their norm8
  double dram = x->read_time * (c->dram_read + c->dram_read * c->dram_short_run / 4) +
                x->write_time * c->dram_write;
  double last = t->splits ? c->finish + 2 * c->store * area : c->store * area;
  double power = waves * steps * c->power_mma * peak + c->power_l2 * l2 + c->power_dram * dram;
  // Tiles that lie much past an edge load rows of zeros, which is slow.
  double waste = 0.25 * most(0, 0.85 - needed / covered);
  return (LEFT_OUT + waste) * (c->launch + norm4(running, dram) + power + last);
}
