// Each network has two hidden layers with ReLU, and gives the logarithm of the correction. They
// were trained from different starts, so their mean errs less, above all far from the data.
#include "operators/wgmma_network.h"

#include <math.h>
#include <string.h>

enum { NETWORKS = 3, FIRST = 64, SECOND = 32, BLOCK = 32 };

// A layer has a row of weights for each input, and then one of biases.
static const struct Layers {
  float first[(WGMMA_FEATURES + 1) * FIRST], second[(FIRST + 1) * SECOND], last[SECOND + 1];
} networks[NETWORKS] = {
#include "operators/wgmma_weights.def"
};

// It passes over inputs of 0, which are about half. The sums of a block stay in vector registers.
static void apply(const float *weights, const float *inputs, int count, float *outputs, int width) {
  typedef float Vector __attribute__((vector_size(16), aligned(4), may_alias));
  int listed[WGMMA_FEATURES + FIRST], nonzero = 0;
  for (int i = 0; i < count; i++) {
    listed[nonzero] = i;
    nonzero += inputs[i] != 0;
  }
  for (int first = 0; first < width; first += BLOCK) {
    Vector sums[BLOCK / 4];
    memcpy(sums, weights + count * width + first, sizeof sums);
    for (int i = 0; i < nonzero; i++) {
      const Vector *row = (const Vector *)(weights + listed[i] * width + first);
#pragma GCC unroll 8
      for (int j = 0; j < BLOCK / 4; j++)
        sums[j] += inputs[listed[i]] * row[j];
    }
    memcpy(outputs + first, sums, sizeof sums);
  }
  for (int j = 0; j < width; j++)
    outputs[j] = outputs[j] > 0 ? outputs[j] : 0;
}

static float evaluate(const struct Layers *layers, const WgmmaFeatures *features) {
  float first[FIRST], second[SECOND], output = layers->last[SECOND];
  apply(layers->first, features->values, WGMMA_FEATURES, first, FIRST);
  apply(layers->second, first, FIRST, second, SECOND);
  for (int i = 0; i < SECOND; i++)
    output += second[i] * layers->last[i];
  return output;
}

double cute_wgmma_correction(const WgmmaFeatures *features) {
  float sum = 0;
  for (int i = 0; i < NETWORKS; i++)
    sum += evaluate(&networks[i], features);
  return fmin(fmax(expf(sum / NETWORKS), WGMMA_LEAST_CORRECTION), WGMMA_MOST_CORRECTION);
}
