// The simulator as a device: load a program's sites, and launch its kernels on the CPU.
//
// A launch runs to its end on the calling thread, in the order that its seed gives. Threads may
// launch at once, also from one program.
#ifndef CUTE_SIM_SIM_H
#define CUTE_SIM_SIM_H

#include "runtime/abi.h"
#include "runtime/artifact.h"

// The sites of one artifact, decoded.
typedef struct SimProgram SimProgram;

// NULL if memory runs out. The sites must outlive the program. A site that cannot be decoded fails
// only the launch that reaches it.
SimProgram *cute_sim_program_create(const Site *sites, int count);
void cute_sim_program_destroy(SimProgram *program);

// The GPU that is simulated.
typedef struct SimDevice {
  int sm_count;             // as from cute_sim_default_sm_count
  int64_t max_shared_bytes; // of one block on the target: 232448 on sm_90
} SimDevice;

// The environment's CUTE_SIM_SMS, or 4.
int cute_sim_default_sm_count(void);

// How many blocks the simulator keeps alive on one SM; 0 if such a block cannot run.
int cute_sim_occupancy(const SimDevice *device, int64_t threads, int64_t shared_bytes);

// A tensor argument of the entry, for the checker's bounds and messages.
typedef struct SimTensor {
  const char *name;
  const void *data; // of the element at coordinate 0
  int element_bits, rank;
  const int64_t *extents, *strides; // strides count elements
  bool read_only;                   // the entry never writes through it
  int memory;                       // its number among the entry's tensors and pointers
} SimTensor;

typedef struct SimLaunch {
  const SimProgram *program;
  SimulatedKernel *kernel;
  const struct PtxModule *module; // if the kernel is that of a whole module: see sim/module/
  bool confined;                  // such a kernel may reach no global memory but the tensors
  const char *location;           // of the launch, as "file:line:column"
  SimDevice device;
  LaunchSize size; // within the target's limits, and not empty; `grid` counts blocks
  void *const *parameters;

  uint64_t seed; // 0 for the usual order
  bool check;    // the kernel was compiled with --check
  // With `check`, launches that share a stream are checked against each other. One that starts
  // early needs a stream.
  bool starts_early, is_independent; // as in ArtifactKernel
  struct SimStream *stream;
  struct UnwrittenTrial *trial; // or NULL: see runtime/device.h
  int tensor_count;
  const SimTensor *tensors;

  // Gets what the kernel prints.
  void (*on_print)(void *data, const char *text, size_t size);
  // With `check`, gets the memory report of the launch; NULL asks for none.
  void (*on_memory_report)(void *data, const char *text, size_t size);
  void *data;
} SimLaunch;

typedef enum SimOutcome { SIM_SUCCEEDED, SIM_FAILED, SIM_INTERRUPTED } SimOutcome;

// It fails if the kernel does, or if the checker finds something. `*error` then holds lines of the
// form "file:line:column: error: ...", each with its notes and with no final newline. The caller
// frees it; it is NULL if memory ran out. For interrupts, see cute/interrupt.h.
SimOutcome cute_sim_launch(const SimLaunch *launch, char **error);

// As cuTensorMapEncodeTiled, with the driver's rules. Writes the 128 bytes of `map`, or says in
// `error` which rule the spec breaks.
bool cute_sim_encode_tensor_map(const TensorMapSpec *spec, void *map, char *error, size_t size);

// The functions of sim/abi.h, for simulated code to link against. Ends with a NULL name.
typedef struct SimSymbol {
  const char *name;
  void (*address)(void);
} SimSymbol;

extern const SimSymbol cute_sim_symbols[];

#endif
