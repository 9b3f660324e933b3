// A failed check ends its thread, and soon those that wait for it at an mbarrier. Nothing on the
// GPU can free the ones at a named barrier or in a loop of their own, so the host watches.
#include "runtime/failures.h"

#include "runtime/error.h"
#include "runtime/format.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 3000, HIGHEST_PRIORITY = -1000 };

static bool reset(const Watcher *watcher) {
  const KernelFailure none = {0};
  const FailureWatch watch = {.report = (uintptr_t)watcher->report};
  if (watcher->report)
    *watcher->report = (FailureReport){0};
  return CUTE_DRIVER(cuMemcpy, watcher->failure, (uintptr_t)&none, sizeof none) &&
         (!watcher->watch ||
          CUTE_DRIVER(cuMemcpy, watcher->watch, (uintptr_t)&watch, sizeof watch)) &&
         CUTE_DRIVER(cuStreamSynchronize, NULL);
}

// All is made ready here: while a kernel runs, the driver may wait for it to load or allocate.
bool cute_watcher_open(Watcher *watcher, void *module) {
  return !watcher->watch || (CUTE_DRIVER(cuModuleGetFunction, &watcher->stop, module, CUTE_STOP) &&
                             CUTE_DRIVER(cuStreamCreateWithPriority, &watcher->stop_stream,
                                         CU_STREAM_NON_BLOCKING, HIGHEST_PRIORITY) &&
                             CUTE_DRIVER(cuMemHostAlloc, (void **)&watcher->report,
                                         sizeof *watcher->report, CU_HOST_MAPPED) &&
                             reset(watcher));
}

void cute_watcher_close(Watcher *watcher) {
  if (watcher->stop_stream)
    cute_driver.cuStreamDestroy_v2(watcher->stop_stream);
  if (watcher->report)
    cute_driver.cuMemFreeHost(watcher->report);
}

static bool is_posted(const Watcher *watcher) {
  return watcher->report && __atomic_load_n(&watcher->report->failure.failed, __ATOMIC_ACQUIRE);
}

// Gives CU_NOT_READY if the stream is still busy long after a failure.
static CuResult await_end(const Watcher *watcher, void *stream) {
  if (!watcher->watch)
    return cute_driver.cuStreamSynchronize(stream);
  CuResult result;
  for (int waited = 0;
       (result = cute_driver.cuStreamQuery(stream)) == CU_NOT_READY && waited < PATIENCE_MS;) {
    if (is_posted(watcher))
      waited += usleep(1000) == 0;
    else
      sched_yield();
  }
  return result;
}

static bool fail(const FailureReport *report, const char *aftermath) {
  char message[ERROR_MESSAGE_SIZE / 2];
  const char *location = report->texts;
  cute_format_check(message, sizeof message, location + strlen(location) + 1,
                    report->failure.numbers);
  return CUTE_FAIL_AT(location, "%s%s", message, aftermath);
}

static bool fetch(const Watcher *watcher, FailureReport *report) {
  const KernelFailure *failure = &report->failure;
  const size_t most = sizeof report->texts - 2;
  return CUTE_DRIVER(cuMemcpy, (uintptr_t)failure, watcher->failure, sizeof *failure) &&
         (!failure->failed ||
          (CUTE_DRIVER(cuMemcpy, (uintptr_t)report->texts, failure->text,
                       failure->text_bytes < most ? failure->text_bytes : most) &&
           reset(watcher)));
}

bool cute_watcher_wait(const Watcher *watcher, void *stream, const char *location) {
  CuResult result = await_end(watcher, stream);
  if (result == CU_NOT_READY) {
    cute_driver.cuLaunchKernel(watcher->stop, 1, 1, 1, 1, 1, 1, 0, watcher->stop_stream, NULL,
                               NULL);
    await_end(watcher, stream);
    return fail(watcher->report, "; the kernel's other threads did not end and had to be stopped, "
                                 "so this process cannot use the GPU again");
  }
  if (result != CU_SUCCESS && is_posted(watcher))
    return fail(watcher->report, "; the kernel's other threads then faulted, so this process "
                                 "cannot use the GPU again");
  FailureReport report = {0};
  if (!cute_driver_check(result, "cuStreamSynchronize") || !fetch(watcher, &report))
    return CUTE_FAIL_AT(location, "%s", cute_error_message());
  return !report.failure.failed || fail(&report, "");
}
