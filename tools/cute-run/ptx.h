// What cute-run does differently for a file of PTX, which has no host code to size its launch.
#ifndef CUTE_TOOLS_CUTE_RUN_PTX_H
#define CUTE_TOOLS_CUTE_RUN_PTX_H

#include "tools/arguments.h"

// The options that only PTX has, which lie in a row of the tool's table.
enum { PTX_GRID, PTX_BLOCK, PTX_CLUSTER, PTX_SMEM, PTX_TENSOR_MAP, PTX_OPTION_COUNT };

typedef struct PtxRun {
  CutePtx *kernel;
  CutePtxLaunch launch;
  const Option *tensor_maps;
  CuteTensorMap *maps; // one for each argument
} PtxRun;

// Each function prints its failure.

bool cute_run_is_ptx(const char *file, const Option *own);
bool cute_run_read_launch(PtxRun *run, const Option *own);
// An argument goes by its own name, by its parameter's, or by its position.
bool cute_run_names_argument(const PtxRun *run, const ArgumentItem *item, const char *name,
                             size_t length);
// Gives the tensors memory on the launch's device, and lists the arguments as the launch takes
// them.
bool cute_run_prepare_ptx(PtxRun *run, const Arguments *arguments, CuteArgument *ordered);
void cute_run_destroy_ptx(PtxRun *run);

#endif
