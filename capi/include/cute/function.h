// A program, loaded into this process and ready to be called from any number of threads.
#ifndef CUTE_FUNCTION_H
#define CUTE_FUNCTION_H

#include <cute/compiler.h>

typedef struct CuteFunction CuteFunction;

// The function shares the program, which the caller may destroy at once. Needs no GPU.
CUTE_API CuteFunction *cute_function_load(CuteProgram *program);
// Waits for the GPUs that it ran on. No call may be under way, and no graph may launch it later.
CUTE_API void cute_function_destroy(CuteFunction *function);
// Lives as long as the function. Of a library for several targets, the first.
CUTE_API const CuteProgram *cute_function_program(const CuteFunction *function);

// Checks the arguments against what was compiled, and runs the entry. They are those of the
// parameters that are not constant, in order. `device` is a GPU's number or CUTE_DEVICE_AUTO.
//
// Kernels are queued on `stream`. After the first call on a GPU, which loads them, a call
// allocates nothing and waits for nothing. It can be captured in a CUDA graph unless it was
// compiled with checks. On the simulator the kernels have finished when the call returns.
CUTE_API CuteStatus cute_function_call(CuteFunction *function, const CuteArgument *arguments,
                                       int count, int device, void *stream);

// The same as a TVMFFISafeCallType, whose handle is the function. It takes TVM-FFI's current
// stream and raises its errors, so libtvm_ffi must be in the process. A struct is an array.
CUTE_API int cute_function_call_tvm_ffi(void *function, const void *arguments, int32_t count,
                                        void *result);

#endif
