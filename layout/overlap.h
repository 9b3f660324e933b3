// Whether strided tensors share memory. The compiler, compiled host code and the operators all ask
// here.
//
// The answer is exact, so views may interleave. Only where a million tries do not decide it, which
// takes several strides that are unrelated, is it "they do".
#ifndef CUTE_LAYOUT_OVERLAP_H
#define CUTE_LAYOUT_OVERLAP_H

#include <stdbool.h>
#include <stdint.h>

// The memory of a flat tensor.
typedef struct Footprint {
  uint64_t address; // of coordinate 0
  int64_t element_bits, rank;
  const int64_t *extents, *strides; // strides count elements
} Footprint;

// The first mode in which two coordinates of one element differ; -1 if each has its own.
int cute_footprint_repeating_mode(const Footprint *x);
bool cute_footprints_overlap(const Footprint *x, const Footprint *y);
// Whether each coordinate names the same element in both.
bool cute_footprints_equal(const Footprint *x, const Footprint *y);

#endif
