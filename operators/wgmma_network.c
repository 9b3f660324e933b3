// Each network has two hidden layers with ReLU, and gives the logarithm of the correction. They
// were trained from different starts, so their mean errs less, above all far from the data.
#include "operators/wgmma_network.h"

#include <math.h>
#include <string.h>

enum { NETWORKS = 3, FIRST = 32, SECOND = 16 };

// A layer has a row of weights for each input, and then one of biases.
static const struct Layers {
  float first[(WGMMA_FEATURES + 1) * FIRST], second[(FIRST + 1) * SECOND], last[SECOND + 1];
} networks[NETWORKS] = {
#include "operators/wgmma_weights.def"
};

// Once it is unrolled, the sums stay in vector registers.
static inline __attribute__((always_inline)) void apply(const float *weights, const float *inputs,
                                                        int count, float *outputs, int width) {
  typedef float Vector __attribute__((vector_size(16), aligned(4), may_alias));
  const Vector *row = (const Vector *)weights;
  int vectors = width / 4;
  Vector sums[FIRST / 4];
  memcpy(sums, weights + count * width, (size_t)width * sizeof(float));
  for (int i = 0; i < count; i++, row += vectors)
#pragma GCC unroll 8
    for (int j = 0; j < vectors; j++)
      sums[j] += inputs[i] * row[j];
  memcpy(outputs, sums, (size_t)width * sizeof(float));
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
