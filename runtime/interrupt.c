// Asks the process, now and then, whether long work should stop.
#include "runtime/interrupt.h"

#include <stdint.h>
#include <time.h>

enum { PERIOD_MILLISECONDS = 100 };

static CuteInterruptCheck *_Atomic process_check;
// Kept across launches, so that a row of short ones is asked about too.
static _Thread_local int64_t next_time;

void cute_set_interrupt_check(CuteInterruptCheck *check) { process_check = check; }

static int64_t milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool cute_interrupt_is_due(void) { return process_check && milliseconds() >= next_time; }

bool cute_interrupt_is_wanted(void) {
  CuteInterruptCheck *check = process_check;
  bool wanted = check && check();
  next_time = milliseconds() + PERIOD_MILLISECONDS;
  return wanted;
}
