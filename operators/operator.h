// What is behind a CuteOperator, and one run of it.
#ifndef CUTE_OPERATORS_OPERATOR_H
#define CUTE_OPERATORS_OPERATOR_H

#include "operators/variants.h"

#include <pthread.h>

enum { FLAG_COUNT = CUTE_FLAG_CACHE + 1 };

// A catalogue's options for its compiles.
typedef struct Settings {
  _Atomic bool flags[FLAG_COUNT];
  CuteDiagnosticHandler *handler;
  void *data;
} Settings;

// What a run puts into the workspace, in the order of the kernels' struct.
typedef enum Room { PACKED_A, PACKED_B, PARTIALS, COUNTER, ROOMS } Room;

struct CuteOperator {
  CuteMetadata metadata;
  const VariantEntry *entry;
  const Target *target;
  Form forms[D + 1];
  Form rooms[ROOMS];        // zeroed where unused
  const Settings *settings; // the catalogue's
  pthread_mutex_t compiling;
  struct Build *_Atomic builds; // a list that only grows
  CuteOperator *next;           // in the catalogue
};

// The entry serves the problem's types and the target. NULL without memory.
CuteOperator *cute_operator_create(const VariantEntry *entry, const Target *target,
                                   const Problem *problem, const Settings *settings);
void cute_operator_destroy(CuteOperator *op);

// A problem that fits an operator, with its workspace laid out from address 0.
typedef struct GemmRun {
  Problem problem;
  Matrix rooms[ROOMS];
  size_t workspace_size;
} GemmRun;

// Each records a failure if it returns false or NULL.
bool cute_run_plan(GemmRun *run, const CuteOperator *op, const CuteGemm *gemm);
bool cute_run_start(const GemmRun *run, CuteOperator *op, char *workspace, void *stream);

// The code for the problem's epilogue, which is compiled when it is first asked for.
CuteFunction *cute_build_find(CuteOperator *op, const Problem *problem, bool simulated);
void cute_builds_destroy(struct Build *builds);

// The arguments of a kernel file's `gemm` that are known only at run time. It points into itself.
typedef struct GemmArguments {
  CuteArgument items[D + 3], epilogue[ROLES - C + 2], workspace[ROOMS];
  int count;
} GemmArguments;

// `tensors` holds an argument, or none, for each role and then for each room.
void cute_arguments_arrange(GemmArguments *arguments, const CuteOperator *op,
                            const Problem *problem, const CuteArgument *tensors);

#endif
