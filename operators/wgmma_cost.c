// Tiles run in waves; a step along K takes as long as the slowest unit that it passes through; and
// nothing is faster than memory can deliver the operands. This follows the choices of
// kernels/operator_sm90.mlir, operator_cluster_sm90.mlir and what they import.
#include "operators/wgmma_cost.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum {
  ROW_BYTES = 128,
  SECTOR_BYTES = 32,
  MMA_ROWS = 64,
  WARP_ROWS = 16,
  BAND = 16,
  HALF_SMEM = 113 * 1024
};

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
  double area, depth, piece; // of a tile, a step in rows, and a stored piece
  double store_run;          // the sectors of d that a piece writes together
  double blocks, sms;        // of a cluster, and the multiprocessors that clusters can fill
  double tiles, steps;       // with the parts of K as tiles of their own
  double band, columns;      // the clusters of a wave along M and N
  bool has_room;             // for two blocks on a multiprocessor
} Tiled;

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
static TiledSide tile_side(const Tiled *x, const WgmmaSide *s, double sharers, double unit) {
  double needed = most(1, round_up(s->extent / s->tile));
  double end = round_up(most(0, s->extent - s->tile) / unit) * unit + s->tile;
  TiledSide side = {s, round_up(needed / s->cluster), .run = x->depth};
  if (x->work->has_groups != 0 && s == &x->work->m)
    side.clusters = most(1, s->extent / (s->tile * s->cluster) + 0.5);
  else if (end > s->extent)
    side.zero_rows = (end - s->extent) * (1 - (needed - 1) / (side.clusters * s->cluster));
  if (s->is_across_k != 0) {
    double line = ROW_BYTES / x->work->input_bytes;
    side.short_lines = line / power_in(s->tile / sharers, line) - 1;
    side.run = s->tile / line;
  }
  return side;
}

double cute_wgmma_usable_sms(double sms, double blocks) {
  return blocks > 2 ? most(1, round_down(sms * (blocks == 4 ? 10.0 / 11 : 0.82) / blocks)) * blocks
                    : sms;
}

static Tiled tile_work(const WgmmaCosts *costs, const WgmmaWork *w) {
  Tiled x = {costs, w, .turns = w->turns != 0, .area = w->m.tile * w->n.tile};
  const WgmmaSide *m = x.turns ? &w->n : &w->m, *n = x.turns ? &w->m : &w->n;
  x.depth = w->tile_k * w->input_bytes / ROW_BYTES;
  double stored = w->splits != 0 ? sizeof(float) : w->output_bytes;
  x.piece = power_in(n->tile, x.turns || w->is_unaligned != 0 ? 32 : ROW_BYTES / stored);
  // Each warp has two buffers, in what the stages leave.
  double ring = w->stages * x.depth * ROW_BYTES * (m->tile + n->tile);
  double rows = m->tile > 3 * MMA_ROWS ? 2 * MMA_ROWS : m->tile;
  if (ring + 2 * rows * x.piece * stored > 2 * HALF_SMEM)
    x.piece = most(8, x.piece / 2);
  x.store_run = (x.turns ? WARP_ROWS : x.piece) * stored / SECTOR_BYTES;
  if ((int64_t)(w->n.extent * stored) % SECTOR_BYTES)
    x.store_run *= costs->store_off_sector;
  x.m = tile_side(&x, m, n->cluster, WARP_ROWS);
  x.n = tile_side(&x, n, m->cluster, w->parts != 0 ? least(x.piece, WARP_ROWS) : x.piece);
  x.blocks = m->cluster * n->cluster * most(1, w->parts);
  x.sms = cute_wgmma_usable_sms(w->sms, x.blocks);
  double splits = most(1, w->splits);
  x.tiles = x.m.clusters * x.n.clusters * most(1, w->batch) * splits * x.blocks;
  x.steps = most(1, round_up(w->k / (w->tile_k * splits * most(1, w->parts))));
  double wave = x.sms / x.blocks;
  bool across = x.n.clusters < x.m.clusters && x.n.clusters <= 8;
  x.band = least(x.m.clusters, across ? wave / x.n.clusters : BAND / m->cluster);
  x.goes_across = across || x.m.clusters == 1;
  x.columns = least(x.n.clusters, most(1, wave / x.band));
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

// Sets `power` to the time that the step's energy costs one block.
static double step_time(const Tiled *x, double busy, double *power) {
  const WgmmaCosts *c = x->costs;
  const WgmmaSide *m = x->m.given, *n = x->n.given;
  double peak = c->mma * x->depth * x->area * (x->work->promotes != 0 ? c->promoted : 1);
  double smem = c->smem_row * x->depth * m->tile / MMA_ROWS * (MMA_ROWS + n->tile);
  double mma = most(c->mma_delayed * peak, smem) + c->lone_group * (m->tile == MMA_ROWS);
  double tma = x->depth * (tma_time(c, &x->m, n->cluster) + tma_time(c, &x->n, m->cluster));
  double l2 = x->depth *
              (l2_time(x, &x->m, n->cluster, x->band) + l2_time(x, &x->n, m->cluster, x->columns));
  double wait =
      (c->latency + c->dram_latency / least(x->band, x->columns)) / most(x->work->stages - 1, 1);
  if (x->work->parts != 0 && x->has_room && x->tiles > x->sms)
    wait /= c->second_block;
  *power = c->power_mma * peak + c->power_l2 * l2 * x->work->sms;
  l2 *= busy + (2 * busy > x->work->sms ? c->l2_full_group * (x->work->sms - busy) : 0);
  return norm8(peak, sqrt(mma * mma + tma * tma + l2 * l2 + wait * wait));
}

// ---- Memory

// How often an operand comes from DRAM, if each of `turns` reads `bytes` before the next does.
static double count_reads(const WgmmaCosts *c, double turns, double bytes) {
  return 1 + (turns - 1) * bytes * bytes / (bytes * bytes + c->l2_bytes * c->l2_bytes);
}

static double read_factor(const WgmmaCosts *c, const TiledSide *s, const TiledSide *other) {
  return 1 + c->dram_short_run / s->run + c->dram_off_line * (s->given->off_line > 0) +
         c->dram_shared * (other->clusters > 1);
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

static bool holds_results(const Tiled *x) {
  const WgmmaWork *w = x->work;
  double limit = x->m.given->tile == 3 * MMA_ROWS ? 192 * 160 : 128 * 256;
  return w->promotes == 0 && w->has_groups == 0 && w->splits == 0 && w->output_bytes == 2 &&
         x->area >= 8192 && x->area <= limit;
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
static double pause_time(const Tiled *x, double waves, bool is_last) {
  const WgmmaCosts *c = x->costs;
  if (x->work->parts != 0) {
    double deal = c->deal + c->deal_element * x->area;
    return is_last ? deal : (deal + c->deal_wave) * !(x->has_room && waves <= 2);
  }
  bool staggers =
      x->area >= 16384 && (int)x->m.given->tile % 128 == 0 && waves == 1 && x->work->streams == 0;
  if (is_last)
    return store_time(x) * c->store_last * (staggers ? c->store_staggered : 1);
  double held = c->store_held + c->store_held_step / x->steps;
  return c->tile + store_time(x) * (holds_results(x) ? held : c->store_between);
}

static double whole_time(const WgmmaCosts *c, const WgmmaWork *w) {
  Tiled x = tile_work(c, w);
  SharedWave shared = w->streams != 0 ? share_wave(&x) : (SharedWave){.parts = 1};
  bool shares = shared.parts > 1 || shared.helpers != 0;
  double waves = round_up(x.tiles / x.sms), busy = x.tiles / waves, power = 0;
  if (shares)
    busy = waves > 1 ? x.sms : (shared.tiles * shared.parts + shared.helpers) * x.blocks;
  double step = step_time(&x, busy, &power);
  double running = shares ? shared_wave_time(&x, &shared, step) : x.steps * step;
  if (waves > 1)
    running += (waves - 1) * (x.steps * step + pause_time(&x, waves, false));

  double step_rows = x.depth * (w->m.tile + w->n.tile);
  double helped = c->stream_dram * shared.tiles * shared.tail * x.blocks * step_rows * ROW_BYTES;
  double dram = dram_time(&x, helped);
  // Blocks that start beside the kernel before take what it left, and so lie unevenly.
  double idle = 2 * busy > w->sms ? 1 - busy / w->sms : 0;
  bool clumps =
      waves == 1 && !x.has_room && x.blocks == 1 && least(x.m.clusters, x.n.clusters) == 1;
  double uneven = idle * (c->dram_uneven + c->dram_clumped * idle * clumps);
  double time = norm4(running, dram * (1 + uneven)) + power * x.tiles * x.steps / w->sms +
                c->power_dram * dram;
  time *= 1 + c->crowded * x.has_room;

  time += c->launch + c->launch_cluster * (x.blocks > 1) + c->first_row * step_rows +
          c->stream_idle * w->streams + pause_time(&x, waves, true);
  if (w->splits != 0) {
    double bytes = w->batch * w->m.extent * w->n.extent * sizeof(float);
    time += c->finish + w->splits * (c->finish_part + c->finish_byte * bytes);
  }
  return time;
}

double cute_wgmma_least_time(const WgmmaCosts *c, const WgmmaOutline *x) {
  enum { LEAST_BAND = 6 };
  static const double LEFT_OUT = 1.07; // what the other terms add at least to a good variant
  double depth = x->step_bytes / ROW_BYTES, area = x->tile[0] * x->tile[1], row = 0;
  double blocks = x->cluster[0] * x->cluster[1];
  for (int side = 0; side < 2; side++) {
    double tiles = blocks * least(x->clusters[side], LEAST_BAND);
    row += x->tile[side] * x->cluster[side] *
           (c->l2_row + c->l2_own_row * tiles / (tiles + c->l2_group));
  }
  double l2 = x->all_steps * depth * row * c->l2_neighbours / blocks;
  double peak = c->mma * depth * area, mma = c->mma_delayed * peak, wait = c->latency / x->stages;
  double stalled = sqrt(x->most_steps * x->most_steps * (mma * mma + wait * wait) + l2 * l2);
  double busy = x->most_steps * peak;
  double running = most(most(busy, stalled), 0.545 * (busy + stalled)); // at most their norm8
  double dram = x->read_time * (c->dram_read + c->dram_read * c->dram_short_run / 4) +
                x->write_time * c->dram_write;
  double last = x->splits ? c->finish + 2 * c->store * area : c->store * area;
  return LEFT_OUT *
         (c->launch + norm4(running, dram) + x->all_steps / x->sms * c->power_mma * peak +
          c->power_l2 * l2 + c->power_dram * dram + last);
}

void cute_wgmma_times(const WgmmaCosts *costs, const WgmmaWork *works, double *times, int count) {
  for (int i = 0; i < count; i++)
    times[i] = whole_time(costs, &works[i]);
}
