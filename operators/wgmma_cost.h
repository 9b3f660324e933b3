// The cost model of the kernels that multiply by wgmma. It needs nothing but libm, so that
// bench/cost_fit.py can build it alone, and fit its constants.
#ifndef CUTE_OPERATORS_WGMMA_COST_H
#define CUTE_OPERATORS_WGMMA_COST_H

#include <stdbool.h>

// M or N of a d that is contiguous along N, with the operand that lies along it.
typedef struct WgmmaSide {
  double extent, tile, cluster;
  double is_across_k; // whether the operand is contiguous along this side
  double off_line;    // how badly its lines miss those of the cache, from 0 to 2
} WgmmaSide;

// A variant and a problem. All fields are numbers of one type, as in a row of a table.
typedef struct WgmmaWork {
  WgmmaSide m, n;
  double k, batch;
  double input_bytes, output_bytes; // of an element
  double is_unaligned;              // whether d is
  double has_groups;                // whether M is the mean of groups that end anywhere
  double tile_k, stages;
  double turns, promotes; // whether it computes the transpose, and adds each step in f32
  // At most one of these is not 0: the parts of K that a second kernel adds, those that a cluster
  // adds, whether it is stream-K, and whether it is ping-pong.
  double splits, parts, streams, ping_pongs;
  double sms, bandwidth; // bytes in a nanosecond
} WgmmaWork;

typedef struct WgmmaCosts {
#define COST(name, value) double name;
#include "operators/wgmma_costs.def"
#undef COST
} WgmmaCosts;

// The multiprocessors that clusters of `blocks` can fill.
double cute_wgmma_usable_sms(double sms, double blocks);

// What the network of wgmma_network.h is told of a work. Most lie between 0 and 1.
enum { WGMMA_FEATURES = 69 };
typedef struct WgmmaFeatures {
  float values[WGMMA_FEATURES];
} WgmmaFeatures;

// In nanoseconds. It sets the `features` if the time is at most `limit`.
double cute_wgmma_time(const WgmmaCosts *costs, const WgmmaWork *work, WgmmaFeatures *features,
                       double limit);
// For each of `count` works, with or without `features`.
void cute_wgmma_times(const WgmmaCosts *costs, const WgmmaWork *works, double *times,
                      WgmmaFeatures *features, int count);

// The main things about a problem, whose extents are below 2^20, and about a variant.
typedef struct WgmmaOutline {
  int extent[2], k, batch, sms;
  double input_bytes;
  double read_time, write_time; // to move each operand once at peak bandwidth
} WgmmaOutline;

typedef struct WgmmaTiling {
  const int *tile, *cluster;
  int stages, parts;
  bool splits, streams;
} WgmmaTiling;

// A time that few works undercut, and several times quicker to find than theirs.
double cute_wgmma_least_time(const WgmmaCosts *costs, const WgmmaOutline *x, const WgmmaTiling *t);

#endif
