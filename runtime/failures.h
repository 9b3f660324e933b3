// Waits for the kernels of a module that has checks, and reports the first check that failed.
#ifndef CUTE_RUNTIME_FAILURES_H
#define CUTE_RUNTIME_FAILURES_H

#include "runtime/driver.h"

typedef struct Watcher {
  CuAddress failure; // the module's KernelFailure
  // The module's FailureWatch. Without one, the rest is null.
  CuAddress watch;
  FailureReport *report;
  void *stop, *stop_stream;
} Watcher;

// Completes a watcher that has its two addresses. It must be closed even if this fails.
bool cute_watcher_open(Watcher *watcher, void *module);
void cute_watcher_close(Watcher *watcher);
// For the one launch that was just put on the stream, from `location`.
bool cute_watcher_wait(const Watcher *watcher, void *stream, const char *location);

#endif
