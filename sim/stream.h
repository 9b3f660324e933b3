// What the checker remembers from one launch of a call to the next: see sim/check/overlap.c.
#ifndef CUTE_SIM_STREAM_H
#define CUTE_SIM_STREAM_H

#include "sim/pool.h"

#include <stdbool.h>

// A zeroed one has had no launch. Its owner releases the pool.
typedef struct SimStream {
  Pool pool;
  struct TouchedMemory *running; // of the launches that the next one can overlap
  bool is_whole;                 // all that came before the call has surely ended
} SimStream;

#endif
