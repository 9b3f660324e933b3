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
  // adds, and whether it is stream-K.
  double splits, parts, streams;
  double sms, bandwidth; // bytes in a nanosecond
} WgmmaWork;

typedef struct WgmmaCosts {
#define COST(name, value) double name;
#include "operators/wgmma_costs.def"
#undef COST
} WgmmaCosts;

// The multiprocessors that clusters of `blocks` can fill.
double cute_wgmma_usable_sms(double sms, double blocks);

// What is quickly known of a work.
typedef struct WgmmaOutline {
  double tile[2], cluster[2], clusters[2]; // along M and N
  double step_bytes, stages;
  double most_steps, all_steps;      // of the busiest multiprocessor, and of all
  double sms, read_time, write_time; // to move each operand once at peak bandwidth
  bool splits;
} WgmmaOutline;

// A time that few works undercut, and several times quicker to find than theirs.
double cute_wgmma_least_time(const WgmmaCosts *costs, const WgmmaOutline *x);

// In nanoseconds, for each of `count` works.
void cute_wgmma_times(const WgmmaCosts *costs, const WgmmaWork *works, double *times, int count);

#endif
