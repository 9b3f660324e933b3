// What is behind a CutePtx, and the arguments of one of its launches.
#ifndef CUTE_CAPI_PTX_KERNEL_H
#define CUTE_CAPI_PTX_KERNEL_H

#include "runtime/callable.h"
#include "sim/module/module.h"

#include <cute/ptx.h>
#include <cute/tensor.h>

// The runtime sees an entry whose host code is one launch.
struct CutePtx {
  PtxModule *module; // its arena owns the arrays
  const PtxFunction *function;
  CutePtxParameter *parameters;
  ArtifactKernel kernel;
  Artifact artifact;
  Variant variant;
  Callable *on_gpu;
};

// An array that a simulated kernel may reach.
typedef struct PtxArray {
  Pattern pattern;
  int64_t extents[CUTE_MAX_RANK], strides[CUTE_MAX_RANK];
} PtxArray;

typedef struct PtxArguments {
  DLDevice device; // with no type until an argument decides
  char *bytes;     // of all parameters
  void **parameters;
  int memory_count;
  Memory *memories;
  PtxArray *arrays;
  bool hides_addresses; // of memory that is none of those arrays; or it may
  void *allocation;
} PtxArguments;

// Starts from `packed->device`. The caller frees `packed->allocation` in any case.
bool cute_ptx_pack(const CutePtx *kernel, const CuteArgument *arguments, int count,
                   PtxArguments *packed);

#endif
