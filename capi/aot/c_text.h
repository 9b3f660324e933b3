// The C text of a library compiled ahead of time: its header, and the source that joins its parts.
#ifndef CUTE_CAPI_AOT_C_TEXT_H
#define CUTE_CAPI_AOT_C_TEXT_H

#include "capi/program.h"
#include "runtime/signature.h"

// The source includes the archive of program i from the file "archive<i>".
typedef struct LibraryPlan {
  const char *name, *tvm_ffi_name;
  bool tvm_ffi;
  bool in_object; // the header then defines the function, as a call of libcute
  int count;
  CuteProgram *const *programs;
  Signature signature;
} LibraryPlan;

// By this a header is known as ours, and so as one that may be replaced.
#define HEADER_OPENING "// Written by cute-compile "

// With the name of the function, the symbol of an object file's record.
#define OBJECT_RECORD "cute_record_"

// The caller guards the arena.
const char *cute_aot_header(Arena *arena, const LibraryPlan *plan);
const char *cute_aot_source(Arena *arena, const LibraryPlan *plan);
// A version script for the linker.
const char *cute_aot_exports(Arena *arena, const LibraryPlan *plan);

#endif
