// The two parts of the CUDA toolkit that a compile can use, and needs only sometimes.
#ifndef CUTE_PASSES_CODEGEN_TOOLKIT_H
#define CUTE_PASSES_CODEGEN_TOOLKIT_H

#include "layout/arena.h"

// CUTE_PTXAS if it is set, where "none" asks for no ptxas; else the first on PATH, in CUDA_HOME, in
// CUDA_PATH or in /usr/local/cuda. NULL if there is none.
const char *cute_toolkit_find_ptxas(Arena *arena);

// CUTE_LIBDEVICE if it is set, where "none" asks for no libdevice; else the one in those
// toolkits, or in the one that holds ptxas. NULL if there is none.
const char *cute_toolkit_find_libdevice(Arena *arena);

#endif
