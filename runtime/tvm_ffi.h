// Calls through TVM-FFI's calling convention.
#ifndef CUTE_RUNTIME_TVM_FFI_H
#define CUTE_RUNTIME_TVM_FFI_H

#include <cute/argument.h>

typedef struct Callee {
  CuteStatus (*call)(void *self, const CuteArgument *arguments, int count, int device,
                     void *stream);
  void *self;
  bool launches_on_gpu;
} Callee;

// `arguments` and `result` are TVMFFIAny. Returns 0, or -1 with an error raised in TVM-FFI.
int cute_tvm_ffi_call(Callee callee, const void *arguments, int32_t count, void *result);
// TVM-FFI's current stream on a GPU, whose number may be CUTE_DEVICE_AUTO on entry.
bool cute_tvm_ffi_stream(int *device, void **stream);
// Raises the thread's last failure, and returns -1.
int cute_tvm_ffi_raise(void);
// A CuteInterruptCheck that asks TVM-FFI's host, such as Python.
bool cute_tvm_ffi_check_signals(void);

#endif
