// Libraries compiled ahead of time: shared objects that need neither this library nor LLVM.
#ifndef CUTE_LIBRARY_H
#define CUTE_LIBRARY_H

#include <cute/function.h>

enum { CUTE_LIBRARY_TVM_FFI = 1 }; // also export __tvm_ffi_<name>

// Writes the library `path` and its C header: libadd.so has libadd.h beside it. The programs are
// one entry with one signature, for different GPUs, or a single one for the simulator. `name` is
// that of the C function, or NULL for the entry's. Runs the C compiler, $CC or cc. A failure leaves
// existing files as they were.
CUTE_API CuteStatus cute_library_write(const char *path, CuteProgram *const *programs, int count,
                                       const char *name, unsigned flags);

// Whether the file is a shared object, as opposed to source.
CUTE_API bool cute_library_detect(const char *path);
// Loading a library runs its code. One in a newer format is refused.
CUTE_API CuteFunction *cute_library_load(const char *path);

#endif
