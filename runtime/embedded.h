// The runtime as it sits inside a library compiled ahead of time, and what such a library exports.
#ifndef CUTE_RUNTIME_EMBEDDED_H
#define CUTE_RUNTIME_EMBEDDED_H

#include "runtime/archive.h"
#include "runtime/callable.h"
#include "runtime/interrupt.h"

// The generated source of a library declares these two records again, without this header.
typedef struct LibraryVariant {
  const char *archive, *archive_end;
  const Code *code;
} LibraryVariant;

// Exported as "cute_library". In every format it starts with `format` and `release`.
typedef struct Library {
  uint32_t format;
  const char *release;
  const struct LibraryFunctions *functions;
  const DeviceTable *device;
  int32_t variant_count;
  const LibraryVariant *variants;
  void *_Atomic instance; // the one behind its C and TVM-FFI functions, made at their first call
} Library;

// How another copy of the runtime calls the library, whose code is bound to its own copy.
typedef struct LibraryFunctions {
  void *(*open)(const Library *library);
  void (*close)(void *instance); // waits for the GPUs that it ran on
  CuteStatus (*call)(void *instance, const CuteArgument *arguments, int count, int device,
                     void *stream);
  CuteStatus (*error_status)(void);
  const char *(*error_message)(void);
  void (*set_interrupt_check)(CuteInterruptCheck *check); // from format 2
} LibraryFunctions;

extern const LibraryFunctions cute_embedded_functions;

int cute_embedded_call(Library *library, const FlatValue *values, void *stream);
int cute_embedded_call_tvm_ffi(Library *library, const void *arguments, int32_t count,
                               void *result);

// Fills a zeroed artifact with that of a variant. It points into the library.
bool cute_embedded_read(const Library *library, int index, Artifact *artifact);

#endif
