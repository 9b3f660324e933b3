// Runs ptxas as a process of its own, so that the compiler can go on meanwhile, and reads its log.
#ifndef CUTE_PASSES_CODEGEN_PTXAS_H
#define CUTE_PASSES_CODEGEN_PTXAS_H

#include "layout/int.h"
#include "passes/codegen/feed.h"
#include "runtime/artifact.h"

#include <stdio.h>
#include <sys/types.h>

// A zeroed run has not started.
typedef struct PtxasRun {
  const char *program, *target;
  pid_t process;
  FILE *ptx, *log, *cubin; // files without names, so nothing stays behind
  bool is_early;           // the process was started before there was PTX, and reads it from `feed`
  Feed feed;
} PtxasRun;

// ptxas takes some 10 ms to set itself up before it reads its input, and can spend them while the
// PTX is being written. This starts it for the likely target, or does nothing if it cannot.
void cute_ptxas_start_early(PtxasRun *run, const char *program, const char *target);
// Gives the image to the early process if that suits it, and else to a new one.
void cute_ptxas_start(Algebra *g, PtxasRun *run, const char *program, const DeviceImage *image,
                      bool line_info);

typedef struct PtxasResult {
  Bytes cubin;
  const char *log;        // all that it printed
  const char *failure;    // NULL if there is a cubin
  const char *complaints; // the log's, with the PTX that each means; may be NULL
  int line;               // of the PTX that it complains of first, or 0
  bool is_too_old;        // for the target or the PTX version
} PtxasResult;

// Waits for a run that has started.
PtxasResult cute_ptxas_finish(Arena *arena, PtxasRun *run);
// Ends a run in any state.
void cute_ptxas_close(PtxasRun *run);

// Reads from the log what a kernel uses.
KernelResources cute_ptxas_read_resources(const char *log, const char *symbol);
// The next note about a kernel that says its code came out slower than written, such as C7510 for
// serialised wgmma. Moves `*log` past it. NULL after the last. A NULL symbol asks for the notes
// that name no kernel.
const char *cute_ptxas_next_note(Arena *arena, const char **log, const char *symbol);

#endif
