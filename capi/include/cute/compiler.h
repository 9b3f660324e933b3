// Compiles source into a program: code for one entry, one set of argument types and one target.
//
// A compiler holds options, and belongs to one thread at a time. Separate compilers may run at
// once. A program never changes, may be used from any thread, and outlives its compiler.
#ifndef CUTE_COMPILER_H
#define CUTE_COMPILER_H

#include <cute/argument.h>
#include <cute/device.h>

typedef struct CuteCompiler CuteCompiler;
typedef struct CuteProgram CuteProgram;

CUTE_API CuteCompiler *cute_compiler_create(void);
CUTE_API void cute_compiler_destroy(CuteCompiler *compiler);

// ---- Options. Strings are copied.

// kDLCPU for the simulator, or kDLCUDA, which needs no GPU to compile. Without this the arguments
// decide: a CUDA tensor, its GPU; else generic tensors or pointers alone, the simulator; else the
// current GPU if there is one, and the simulator if not.
CUTE_API CuteStatus cute_compiler_set_device(CuteCompiler *compiler, DLDevice device);
// Such as "sm_90a". With NULL, the default: the source's own, or the GPU's, or sm_90a.
CUTE_API CuteStatus cute_compiler_set_target(CuteCompiler *compiler, const char *target);
CUTE_API CuteStatus cute_compiler_add_import_directory(CuteCompiler *compiler, const char *path);

typedef enum CuteFlag {
  CUTE_FLAG_CHECK = 0,     // kernels check themselves, and a call waits for each; off by default
  CUTE_FLAG_LINE_INFO = 1, // source lines for profilers; off by default
  CUTE_FLAG_CACHE = 2,     // use the disk cache; on by default
} CuteFlag;
CUTE_API CuteStatus cute_compiler_set_flag(CuteCompiler *compiler, CuteFlag flag, bool on);
// With NULL, the default: $CUTE_CACHE_DIR, $XDG_CACHE_HOME/cute-mlir or ~/.cache/cute-mlir.
CUTE_API CuteStatus cute_compiler_set_cache_directory(CuteCompiler *compiler, const char *path);

typedef enum CuteProduct {
  CUTE_PRODUCT_CALLABLE = 0, // the default: host code, PTX, and a cubin if there is a ptxas
  CUTE_PRODUCT_PTX = 1,
  CUTE_PRODUCT_CUBIN = 2, // and the PTX; an error without ptxas
} CuteProduct;
CUTE_API CuteStatus cute_compiler_set_product(CuteCompiler *compiler, CuteProduct product);

// Gets each warning and error whole, with its notes. Without a handler warnings are dropped; the
// first error is always that of cute_error_message.
typedef void CuteDiagnosticHandler(void *data, bool is_error, const char *text);
CUTE_API void cute_compiler_on_diagnostic(CuteCompiler *compiler, CuteDiagnosticHandler *handler,
                                          void *data);
// Gets the IR after each stage, which lives until it returns. With one, the cache is not read.
typedef void CuteStageHandler(void *data, const char *stage, const char *text, size_t size);
CUTE_API void cute_compiler_on_stage(CuteCompiler *compiler, CuteStageHandler *handler, void *data);

// ---- Compiling

// `source` is text or bytecode, at any stage. `path` names it in messages and anchors its imports,
// and may be NULL. A NULL `entry` is main, or the only public function.
CUTE_API CuteProgram *cute_compile(CuteCompiler *compiler, const char *path, const void *source,
                                   size_t size, const char *entry, const CuteArgument *arguments,
                                   int count);
// The path "-" is the standard input.
CUTE_API CuteProgram *cute_compile_file(CuteCompiler *compiler, const char *path, const char *entry,
                                        const CuteArgument *arguments, int count);
CUTE_API void cute_program_destroy(CuteProgram *program);

// ---- What was compiled. Results live as long as the program; later releases may add fields.

CUTE_API const char *cute_program_entry(const CuteProgram *program);
CUTE_API const char *cute_program_target(const CuteProgram *program);
// kDLCPU if its kernels are simulated, else kDLCUDA.
CUTE_API DLDeviceType cute_program_device_type(const CuteProgram *program);
CUTE_API bool cute_program_was_cached(const CuteProgram *program);

typedef struct CuteParameter {
  const char *name;
  const char *type; // without "!cute."
  bool constant;    // fixed by the compile: calls leave it out
  bool written;     // the entry may write through it
  CuteSpace space;  // of a tensor or pointer
} CuteParameter;

CUTE_API int cute_program_parameter_count(const CuteProgram *program);
// NULL if out of range.
CUTE_API const CuteParameter *cute_program_parameter(const CuteProgram *program, int index);
// Finds the parameter of each argument, as a compile does: those with names take their own, and
// the others take the rest in order. Sets indices[i] for arguments[i].
CUTE_API CuteStatus cute_program_match(const CuteProgram *program, const CuteArgument *arguments,
                                       int count, int *indices);

typedef struct CuteKernel {
  const char *symbol;
  int parameter_count;
  const uint32_t *parameter_offsets, *parameter_sizes; // in bytes
  int64_t grid[3], block[3], cluster[3], shared_bytes; // -1 where a launch decides at run time
} CuteKernel;

CUTE_API int cute_program_kernel_count(const CuteProgram *program);
// NULL if out of range.
CUTE_API const CuteKernel *cute_program_kernel(const CuteProgram *program, int index);
// The code of all its kernels; "", or NULL with a size of 0, where there is none.
CUTE_API const char *cute_program_ptx(const CuteProgram *program);
CUTE_API const void *cute_program_cubin(const CuteProgram *program, size_t *size);

#endif
