// What compiled host code and the runtime expect of each other.
//
// The functions below may be called only while the runtime is calling an entry, and on that
// thread. One that fails does not return: the runtime abandons the entry, which owns nothing but
// its stack, and reports the failure to its caller.
#ifndef CUTE_RUNTIME_ABI_H
#define CUTE_RUNTIME_ABI_H

#include <stdint.h>

// The dynamic leaves of all parameters, in order (see cute_value_slots), each in the low bytes of
// one slot.
typedef void HostEntry(const uint64_t *slots);
// A kernel compiled for the simulator: the code of one thread.
typedef void SimulatedKernel(void *const *parameters);

// The one symbol that compiled code exports, as "cute_code".
typedef struct Code {
  HostEntry *entry;
  SimulatedKernel *const *kernels; // in the order of the artifact; NULL for a GPU
} Code;

// Not narrowed yet: the runtime checks each number against the device's limits.
typedef struct LaunchSize {
  int64_t grid[3], block[3], cluster[3], shared_bytes;
} LaunchSize;

// A `location` is "file:line:column", then a line of that form for each call, inner first.

// An empty grid is no launch.
void cute_host_launch(const char *location, int32_t kernel, const LaunchSize *size,
                      void *const *parameters);
// A failed check. Each {} in `message` stands for the next number.
void cute_host_fail(const char *location, const char *message, int64_t a, int64_t b, int64_t c,
                    int64_t d);
// Comes before each load and store through a pointer from the entry's arguments. The call's tensor
// or pointer number i may be its source if `memories` has bit i % 64.
void cute_host_access(const char *location, uint64_t memories, const void *address, int64_t bytes);
// As CUDA's vprintf: the arguments lie in a row, each promoted as in C and aligned to its size.
void cute_host_print(const char *format, const void *arguments);

int32_t cute_host_sm_count(void);
// How many blocks of the kernel fit one SM at once.
int32_t cute_host_occupancy(int32_t kernel, int64_t threads, int64_t shared_bytes);

// As layout/overlap.h. A shape lists the bits of an element, the rank, the extents and the strides.
int32_t cute_host_overlaps(uint64_t x_address, const int64_t *x_shape, uint64_t y_address,
                           const int64_t *y_shape, int32_t in_place);
int32_t cute_host_repeating_mode(const int64_t *shape);

// The arguments of cuTensorMapEncodeTiled, with its enumerations. strides[0] is not used.
typedef struct TensorMapSpec {
  void *address;
  int64_t data_type, rank, swizzle, l2_promotion;
  int64_t extents[5], strides[5] /* bytes */, box[5];
} TensorMapSpec;

// Writes 128 bytes, aligned to 64, for the device of this call. The map of an empty tensor has one
// element, which no box may touch.
void cute_host_encode_tensor_map(const char *location, const TensorMapSpec *spec, void *map);

// A global of each module whose kernels may take a tensor map. The map of an empty tensor points to
// it, since a GPU faults on a map's address even where a box lies wholly outside.
#define CUTE_NOWHERE "cute$nowhere"

// A GPU kernel compiled with checks records its first failure in the global "cute_failure", and
// the failing thread exits. The texts are in device memory.
typedef struct KernelFailure {
  uint32_t failed, text_bytes; // the first and the last to be written
  uint64_t text;               // the location, a NUL, the message, a NUL
  int64_t numbers[4];
} KernelFailure;

// A copy in the host's memory, which can be read while the kernel runs and after it has faulted.
typedef struct FailureReport {
  KernelFailure failure; // its `failed`, which is written last, and its `numbers`
  char texts[4096];      // the last two stay 0
} FailureReport;

// The module's global CUTE_WATCH. Its kernel CUTE_STOP does nothing but trap.
typedef struct FailureWatch {
  uint64_t report;          // the address of a FailureReport, or 0 if nobody watches
  uint32_t claimed, posted; // a thread has begun to fill that in, and has finished
} FailureWatch;
#define CUTE_WATCH "cute_failure_watch"
#define CUTE_STOP "cute$stop"

#endif
