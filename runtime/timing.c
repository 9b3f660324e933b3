// Times work on a device: the median of several batches.
#include "runtime/timing.h"

#include "runtime/driver.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <time.h>

enum { SAMPLES = 21, FEWEST_SAMPLES = 3, LARGEST_BATCH = 200 };
// In seconds. A batch is a burst, too short for a GPU's power limit to slow it.
static const double BATCH_TIME = 2e-3, SHORT_WORK = 500e-6, ENOUGH_TIME = 1;
// The GPU rests for both before a batch. The second holds its stream, while the batch is queued.
static const struct timespec PAUSE = {.tv_nsec = 7000000}, HOLD = {.tv_nsec = 3000000};

typedef struct Timer {
  CuteWork *work;
  void *data;
  bool discreet;
  int batch;
  void *stream, *start, *end, *graph; // on a GPU
} Timer;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool run_batch(const Timer *timer) {
  if (timer->graph)
    return CUTE_DRIVER(cuGraphLaunch, timer->graph, timer->stream);
  for (int i = 0; i < timer->batch; i++)
    if (timer->work(timer->data, timer->stream) != CUTE_OK)
      return false;
  return true;
}

static bool sample_cpu(const Timer *timer, double *seconds) {
  double start = now();
  bool ok = run_batch(timer);
  *seconds = (now() - start) / timer->batch;
  return ok;
}

static void hold(void *unused) {
  (void)unused;
  nanosleep(&HOLD, NULL);
}

// One run that is not timed wakes the GPU.
static bool sample_gpu(const Timer *timer, double *seconds) {
  float milliseconds = 0;
  nanosleep(&PAUSE, NULL);
  bool ok = CUTE_DRIVER(cuLaunchHostFunc, timer->stream, hold, NULL) &&
            timer->work(timer->data, timer->stream) == CUTE_OK &&
            CUTE_DRIVER(cuEventRecord, timer->start, timer->stream) && run_batch(timer) &&
            CUTE_DRIVER(cuEventRecord, timer->end, timer->stream) &&
            CUTE_DRIVER(cuEventSynchronize, timer->end) &&
            CUTE_DRIVER(cuEventElapsedTime, &milliseconds, timer->start, timer->end);
  *seconds = 1e-3 * milliseconds / timer->batch;
  return ok;
}

// Work that cannot be captured is left to be launched in the ordinary way.
static void capture(Timer *timer) {
  if (cute_driver.cuStreamBeginCapture_v2(timer->stream, CU_CAPTURE_RELAXED) != CU_SUCCESS)
    return;
  void *graph = NULL, *executable = NULL;
  bool ran = run_batch(timer);
  if (cute_driver.cuStreamEndCapture(timer->stream, &graph) == CU_SUCCESS && ran &&
      cute_driver.cuGraphInstantiateWithFlags(&executable, graph, 0) == CU_SUCCESS)
    timer->graph = executable;
  if (graph)
    cute_driver.cuGraphDestroy(graph);
}

static int compare_times(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

static bool measure(Timer *timer, bool (*sample)(const Timer *, double *), double *median) {
  double estimate;
  if (!sample(timer, &estimate))
    return false;
  timer->batch =
      estimate * LARGEST_BATCH < BATCH_TIME ? LARGEST_BATCH : 1 + (int)(BATCH_TIME / estimate);
  if (timer->stream && !timer->discreet && estimate < SHORT_WORK)
    capture(timer);

  double times[SAMPLES], start = now();
  size_t count = 0;
  while (count < SAMPLES && (count < FEWEST_SAMPLES || now() - start < ENOUGH_TIME))
    if (!sample(timer, &times[count++]))
      return false;
  qsort(times, count, sizeof *times, compare_times);
  *median = times[count / 2];
  return true;
}

static bool measure_gpu(Timer *timer, double *median) {
  bool ok = (timer->discreet || CUTE_DRIVER(cuStreamSynchronize, NULL)) &&
            CUTE_DRIVER(cuStreamCreate, &timer->stream, CU_STREAM_NON_BLOCKING) &&
            CUTE_DRIVER(cuEventCreate, &timer->start, 0) &&
            CUTE_DRIVER(cuEventCreate, &timer->end, 0) && measure(timer, sample_gpu, median);
  if (timer->graph)
    cute_driver.cuGraphExecDestroy(timer->graph);
  if (timer->end)
    cute_driver.cuEventDestroy_v2(timer->end);
  if (timer->start)
    cute_driver.cuEventDestroy_v2(timer->start);
  if (timer->stream)
    cute_driver.cuStreamDestroy_v2(timer->stream);
  return ok;
}

static bool measure_on(DLDevice device, Timer timer, double *seconds) {
  Visit visit;
  if (!cute_device_enter(device, &visit))
    return false;
  timer.batch = 1;
  bool ok = cute_device_is_gpu(device) ? measure_gpu(&timer, seconds)
                                       : measure(&timer, sample_cpu, seconds);
  cute_gpu_leave(&visit);
  return ok;
}

CuteStatus cute_device_time(DLDevice device, CuteWork *work, void *data, double *seconds) {
  return cute_status(measure_on(device, (Timer){.work = work, .data = data}, seconds));
}

bool cute_time_discreetly(DLDevice device, CuteWork *work, void *data, double *seconds) {
  return measure_on(device, (Timer){.work = work, .data = data, .discreet = true}, seconds);
}
