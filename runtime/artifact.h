// The result of a compile, as plain data: all that is needed to load and call one entry.
#ifndef CUTE_RUNTIME_ARTIFACT_H
#define CUTE_RUNTIME_ARTIFACT_H

#include "layout/arena.h"

#include <stdint.h>

typedef struct Bytes {
  const char *data;
  size_t size;
} Bytes;

typedef struct ArtifactParameter {
  const char *name;
  const char *type; // as cute_type_parse reads it
  bool constant;    // a compile-time parameter: calls leave it out
  bool written;     // the entry may write to memory through it
  // The same for each of its dynamic leaves, which tells a struct's tensors apart; may be NULL.
  int slot_count;
  const bool *slot_written;
} ArtifactParameter;

// Leaves of the parameters that have one symbol must be equal at a call.
typedef struct SymbolUse {
  const char *leaf; // "n", "a.shape[0]", "job.source.stride[1]"
  int symbol;       // counted from 0
} SymbolUse;

typedef struct KernelParameter {
  uint32_t offset, size;
} KernelParameter;

// What ptxas says a kernel uses; zeroes if there is no cubin.
typedef struct KernelResources {
  int32_t registers, stack_bytes, spill_store_bytes, spill_load_bytes, static_shared_bytes;
} KernelResources;

typedef struct ArtifactKernel {
  const char *symbol;
  int parameter_count;
  const KernelParameter *parameters;
  int64_t grid[3], block[3], cluster[3], shared_bytes; // -1 where a launch decides at run time
  KernelResources resources;
  bool starts_early;    // it waits for the kernels ahead of it itself: a programmatic launch
  bool start_is_stated; // by its launch, and not found from its code; only during a compile
  bool is_independent;  // it starts early, and never waits; only for the checker
  bool is_cooperative;  // all its blocks must be resident at once
} ArtifactKernel;

// The kernels' code for one GPU architecture.
typedef struct DeviceImage {
  const char *target; // "sm_90a"
  Bytes ptx;          // followed by a NUL
  Bytes cubin;        // empty if there was no ptxas: the driver then assembles the PTX
} DeviceImage;

// A place where simulated code calls the simulator: see sim/abi.h.
typedef struct Site {
  const char *location; // "file:line:column", then a line of that form for each call, inner first
  const char *ptx;      // the instruction, with operands $0, $1, ...; "" for other sites
} Site;

typedef struct Artifact {
  Arena arena; // owns all that follows
  const char *entry;
  const char *target;
  bool simulated; // the kernels are part of host_object
  bool checked;   // compiled with --check
  int parameter_count;
  const ArtifactParameter *parameters;
  int kernel_count;
  const ArtifactKernel *kernels;
  Bytes host_object; // a position-independent object file that defines cute_code: see abi.h
  DeviceImage image;
  int site_count;
  const Site *sites;
  int import_count;
  const char *const *imports; // the paths of the files that the source imported
  int symbol_use_count;       // these are added after the compile, from its arguments
  const SymbolUse *symbol_uses;
  // Only for a launch of loaded PTX on the simulator: see SimLaunch.
  const struct PtxModule *module;
  bool confined;
} Artifact;

#endif
