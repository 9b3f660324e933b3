// Small neural networks that correct the cost model of wgmma_cost.h for what its terms leave out,
// such as where blocks land and which of their loads merge. bench/cost_fit.py trains them.
#ifndef CUTE_OPERATORS_WGMMA_NETWORK_H
#define CUTE_OPERATORS_WGMMA_NETWORK_H

#include "operators/wgmma_cost.h"

#define WGMMA_LEAST_CORRECTION 0.92
#define WGMMA_MOST_CORRECTION 1.5

// A factor on the model's time.
double cute_wgmma_correction(const WgmmaFeatures *features);

#endif
