// The state of a launch that interprets a module, and of its threads.
//
// A thread's registers come from the launch's pool. Its local memory lies at the far end of its
// fiber's stack, which the interpreter, having no recursion, never reaches.
#ifndef CUTE_SIM_MODULE_RUN_H
#define CUTE_SIM_MODULE_RUN_H

#include "sim/module/module.h"
#include "sim/ptx/operand.h"

// One call of a function.
typedef struct PtxActivation {
  struct PtxActivation *caller;
  const PtxFunction *function;
  int call;                  // the caller's instruction
  uint32_t frame, frame_end; // the caller's
  uint64_t registers[];      // with --check, a RegisterMark for each follows
} PtxActivation;

typedef struct MemorySpan {
  uintptr_t begin, end;
  const SimTensor *tensor; // NULL for memory that is the simulator's own
} MemorySpan;

// The array or shared variable that a pointer came from; `base` is 0 if that is not known.
typedef struct PointerSource {
  uint64_t base;
  const PtxSymbol *shared;
} PointerSource;

enum { MAX_ADDRESSES = 3 };

typedef struct ModuleRun {
  const PtxModule *module;
  char *parameters; // of the entry, in a row
  int span_count;
  MemorySpan *spans;
  const MemorySpan *last_span; // the one that was last reached
  bool has_read_only;
  // With --check, by instruction: for each of its first addresses.
  PointerSource (*sources)[MAX_ADDRESSES];
  uint32_t grid_workspace[2]; // as cooperative groups expect it: its size, and a barrier
} ModuleRun;

// calls.c
// Starts a function, with no value in its parameters.
void cute_ptx_module_enter(Thread *thread, const PtxFunction *function);
// Ends all of the thread's calls.
void cute_ptx_module_unwind(Thread *thread);
// A hash of its registers and local memory.
uint64_t cute_ptx_module_trace(const Thread *thread);

// memory.c
void cute_ptx_module_list_spans(Machine *machine);
// Of a local, parameter or constant address; and the reverse.
char *cute_ptx_module_host_address(const Thread *thread, uint64_t address);
uint64_t cute_ptx_module_private_address(const Thread *thread, Window window, uint64_t host);
// WINDOW_GLOBAL, unless the byte is one of those.
Window cute_ptx_module_window_of(const Thread *thread, const char *host);
// Fails the launch if the bytes, which are not shared, lie outside what the kernel was given.
void cute_ptx_module_confine(Thread *thread, Window window, const char *host, uint64_t bytes);
// Fails the launch if the byte must not be written.
void cute_ptx_module_check_writable(Thread *thread, const char *host);

// sources.c
void cute_ptx_module_find_sources(Machine *machine);
// Tells the checker where the pointers of the thread's instruction came from.
void cute_ptx_module_give_sources(Thread *thread);

// marks.c
typedef struct RegisterMark {
  uint32_t group; // of the wgmma that last wrote it, from 1
  bool is_stray;  // it depends on a shuffle of a lane that took no part
  bool is_loaded; // by a tcgen05.ld
} RegisterMark;

// Runs the thread's instruction, and follows its registers for the checker.
void cute_ptx_module_run_marked(Thread *thread, const PtxInstruction *instruction);

#endif
