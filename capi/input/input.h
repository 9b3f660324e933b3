// What is behind a CuteInput, and walks over its elements.
#ifndef CUTE_CAPI_INPUT_INPUT_H
#define CUTE_CAPI_INPUT_INPUT_H

#include "runtime/spec.h"

#include <cute/device.h>
#include <cute/input.h>

struct CuteInput {
  Arena arena;
  const char *text;
  Spec spec;
  // An allocated tensor lies in a buffer that is otherwise poison.
  char *allocation, *buffer; // on the device
  size_t size, first;        // in bytes: of the buffer, and from its start to the first element
  int64_t count;             // of elements
  uint8_t poison;
  char *npy;
};

// Visits a tensor's elements in row-major order.
typedef struct Walk {
  int rank;
  const int64_t *extents, *strides;
  int64_t coordinate[CUTE_MAX_RANK];
  int64_t offset; // of the present element
} Walk;

static inline void cute_walk_step(Walk *walk) {
  for (int mode = walk->rank - 1; mode >= 0; mode--) {
    if (++walk->coordinate[mode] < walk->extents[mode]) {
      walk->offset += walk->strides[mode];
      return;
    }
    walk->offset -= (walk->extents[mode] - 1) * walk->strides[mode];
    walk->coordinate[mode] = 0;
  }
}

Walk cute_walk_tensor(const CuteTensor *tensor);
// The walk keeps `strides`, which this fills.
Walk cute_walk_npy(const Npy *npy, int64_t strides[CUTE_MAX_RANK]);

enum { TUPLE_TEXT_SIZE = 22 * CUTE_MAX_RANK };
// Writes "(3,4)", and returns `text`.
const char *cute_numbers_text(char text[TUPLE_TEXT_SIZE], const int64_t *numbers, int count);

#endif
