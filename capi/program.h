// What is behind a CuteProgram.
#ifndef CUTE_CAPI_PROGRAM_H
#define CUTE_CAPI_PROGRAM_H

#include "runtime/artifact.h"

#include <cute/function.h>

struct CuteProgram {
  _Atomic int references;
  Artifact artifact; // its arena owns what follows too
  CuteProduct product;
  const char *code_symbol; // of a CUTE_PRODUCT_LIBRARY
  const char *path;
  bool cached;
  CuteParameter *parameters;
  CuteKernel *kernels;
};

// An empty program with one reference.
CuteProgram *cute_program_create(void);
// Derives what the accessors give from the artifact.
bool cute_program_publish(CuteProgram *program);

// For a function of a program. The values are as runtime/callable.h takes them.
CuteStatus cute_function_call_flat(CuteFunction *function, const void *values, void *stream);

#endif
