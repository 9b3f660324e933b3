// A stand-in for the CUDA driver, which the runtime opens in tests through CUTE_CUDA_DRIVER.
//
// It has two GPUs, sm_90 and sm_86, whose memory is the host's. It runs no kernel, but refuses what
// the real driver refuses and records what it was asked. With STAND_IN_TRACE set it also prints
// each load, unload and launch on stderr, and with STAND_IN_TRACE_INIT, cuInit. STAND_IN_GPU="8.8
// 99" gives the first GPU another compute capability, and other KiB of shared memory, and
// STAND_IN_VERSION="13020" gives the driver that of CUDA 13.2.
#ifndef CUTE_TEST_DRIVER_STAND_IN_H
#define CUTE_TEST_DRIVER_STAND_IN_H

#include "runtime/driver.h"

enum { STAND_IN_GPUS = 2, STAND_IN_PARAMETERS = 8 };

typedef struct StandInLaunch {
  int device;
  unsigned grid[3], block[3], cluster[3], shared_bytes;
  bool starts_early;
  void *stream;
  uint64_t parameters[STAND_IN_PARAMETERS];
} StandInLaunch;

// Exported as "stand_in". It is not for several threads.
typedef struct StandIn {
  // A test sets these.
  int parameter_count;        // how many 8-byte parameters to record
  int static_shared;          // of the kernels that are loaded next
  bool refuses_cubins;        // as a driver that is older than ptxas does
  KernelFailure next_failure; // what the next launch leaves in cute_failure
  CuResult after_failure;     // what its stream then says, until CUTE_STOP is launched
  bool has_watch;             // the modules have CUTE_WATCH
  int fail_in;                // counts calls down; the one that reaches 0 fails
  // It reads these.
  const char *failed; // that call's name
  int handles;        // modules, memory, streams, graphs and events that are alive
  int launches, captured_launches, synchronizations, modules, loads;
  int stops;               // launches of CUTE_STOP
  int default_stream_uses; // streams that wait for it count too
  int unsafe_calls;        // those that would spoil another thread's capture
  char image[16];          // the start of the last one that was loaded
  StandInLaunch last;
  TensorMapSpec map;
} StandIn;

#endif
