// Operators: describe a GEMM's tensors, get the kernels that can compute it, best first, and run
// one.
//
//   CuteCatalogue *catalogue = cute_catalogue_create();
//   CuteGemm gemm = CUTE_GEMM(&a, &b, &d);
//   CuteOperator *best = cute_catalogue_best(catalogue, &gemm, NULL);
//   if (!best || cute_operator_run(best, &gemm, NULL, 0, stream) != CUTE_OK)
//     fprintf(stderr, "%s\n", cute_error_message());
//
// Any thread may use a catalogue and its operators. Nothing that an argument points to is kept.
// Later releases may add fields at the end of each struct; `size` tells which ones a caller knows.
#ifndef CUTE_OPERATORS_H
#define CUTE_OPERATORS_H

#include <cute/function.h>

// ---- The problem

// d = activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias [, aux])
typedef struct CuteGemm {
  size_t size; // sizeof(CuteGemm)
  // (L,M,K), (L,K,N) and (L,M,N). L may be left out; an `a` or `b` of one matrix is broadcast.
  const DLTensor *a, *b, *d;
  double alpha, beta;
  // Each is NULL, or is broadcast to (L,M,N) by NumPy's rules, except that a `scale_a` of one mode
  // goes along M. With a `beta` of 0, `c` is not read. `c` and `aux` may be `d` itself.
  const DLTensor *c, *bias, *scale_a, *scale_b, *aux;
  // NULL, "relu", "sigmoid", "silu", "gelu" or "gelu_tanh". With `source`, the name of a cute.func
  // in that text, which takes a fragment, and a second one if there is an `aux`.
  const char *activation, *source;
  // The least precision of the sums. If zero: i32 for integers, f64 for f64, and else f32.
  DLDataType accumulator;
  bool fast_accumulation; // FP8 tensor cores may keep the sums, in fewer bits than f32
} CuteGemm;

#ifdef __cplusplus
#define CUTE_GEMM(a, b, d) (CuteGemm{sizeof(CuteGemm), a, b, d, 1.0})
#else
#define CUTE_GEMM(x, y, z)                                                                         \
  ((CuteGemm){.size = sizeof(CuteGemm), .a = (x), .b = (y), .d = (z), .alpha = 1})
#endif

// Fails, naming the operands, unless this is a valid GEMM. Every function that takes one does so.
CUTE_API CuteStatus cute_gemm_check(const CuteGemm *gemm);

// ---- Targets. They may be spelled "sm_90a" or "90a"; results live as long as the process.

// That of $CUTE_TARGET, or else of the current GPU, or else sm_90a. NULL if the variable is wrong.
CUTE_API const char *cute_device_or_env_target(void);
// Whether a GPU of that target runs code for `target`.
CUTE_API CuteStatus cute_device_or_env_supports(const char *target, bool *supported);

// ---- The catalogue

typedef struct CuteCatalogue CuteCatalogue;
typedef struct CuteOperator CuteOperator;

// A kernel file with its compile-time parameters.
typedef struct CuteVariant {
  size_t size;             // sizeof(CuteVariant)
  const char *name;        // unique in its catalogue
  const char *path;        // of a file whose function `gemm` takes `a`, `b` and `d`, with L
  const char *parameters;  // "NAME=VALUE;NAME=VALUE", as cute-compile reads them, or NULL
  const char *target;      // the first that it compiles for
  const char *input_types; // for `a` and `b`, such as "f16 bf16"; NULL for any
  const char *output_types;
  bool aligned; // each matrix is contiguous along rows or columns, and these start on 16 bytes
  bool fuses;   // `gemm` takes `epilogue` and `activation` too
  // The design, which ranks it and is shown in metadata.
  int tile[3], cluster[2], stages;
  const char *tile_scheduler; // "static", "atomic" or "clc"
  bool split_k;
  bool fast_accumulation;
} CuteVariant;

// Starts with the library's variants.
CUTE_API CuteCatalogue *cute_catalogue_create(void);
// Destroys its operators, under the rules of cute_function_destroy.
CUTE_API void cute_catalogue_destroy(CuteCatalogue *catalogue);
// For the compiles that follow.
CUTE_API CuteStatus cute_catalogue_set_flag(CuteCatalogue *catalogue, CuteFlag flag, bool on);
// The handler is called on the thread that compiles. Set it before other threads use the catalogue.
CUTE_API void cute_catalogue_on_diagnostic(CuteCatalogue *catalogue, CuteDiagnosticHandler *handler,
                                           void *data);
// Compiles nothing.
CUTE_API CuteStatus cute_catalogue_add(CuteCatalogue *catalogue, const CuteVariant *variant);
// NULL past the last one. It lives as long as the catalogue.
CUTE_API const CuteVariant *cute_catalogue_variant(CuteCatalogue *catalogue, int index);

// ---- Choosing. A NULL target is $CUTE_TARGET, or that of the tensors' GPU, or else as above.

typedef struct CuteCandidate {
  const CuteVariant *variant;
  CuteOperator *op;      // NULL if it was rejected; it lives as long as the catalogue
  double seconds;        // the cost model's estimate
  const char *rejection; // or NULL
} CuteCandidate;

typedef struct CuteSelection CuteSelection;

// A candidate for each variant: the autotuner's stored choice, the other operators by their cost,
// then the rejected ones. It compiles nothing, and reads no data.
CUTE_API CuteSelection *cute_catalogue_select(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                              const char *target);
// NULL past the last one.
CUTE_API const CuteCandidate *cute_selection_candidate(const CuteSelection *selection, int index);
CUTE_API void cute_selection_destroy(CuteSelection *selection);

// The first of that selection. Recent answers are remembered.
CUTE_API CuteOperator *cute_catalogue_best(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                           const char *target);

// Called after each measurement. If it returns false, tuning fails and nothing is stored.
typedef bool CuteTuningHandler(void *data, int done, int count, const CuteOperator *op,
                               double seconds);

// Times the `count` operators on the tensors' device, and stores the fastest one for that device
// and problem, in the cache's folder. It waits for the device, and leaves `d` as it was.
CUTE_API CuteOperator *cute_catalogue_tune(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                           CuteOperator *const *operators, int count,
                                           CuteTuningHandler *handler, void *data);

// ---- Operators: a variant, for one target and one form of a, b and d, and for any shape

typedef struct CuteOperand {
  DLDataType dtype;
  char major;    // 'm', 'n' or 'k': the mode that must have stride 1; or 0
  int alignment; // in bytes, of its start and its other strides
  bool packed;   // a first kernel copies it into the workspace
} CuteOperand;

typedef struct CuteMetadata {
  const char *name;
  const CuteVariant *variant;
  const char *target;
  DLDataType accumulator;
  CuteOperand a, b, d;
} CuteMetadata;

CUTE_API const CuteMetadata *cute_operator_metadata(const CuteOperator *op);

// The bytes of workspace that a run needs, often 0. Fails if the operator cannot compute this GEMM.
CUTE_API CuteStatus cute_operator_workspace_size(const CuteOperator *op, const CuteGemm *gemm,
                                                 size_t *size);

// Compiles ahead of the first run, for kDLCUDA, which needs no GPU, or for kDLCPU. An operator is
// compiled once for each form of epilogue. The program lives as long as the catalogue.
CUTE_API const CuteProgram *cute_operator_compile(CuteOperator *op, const CuteGemm *gemm,
                                                  DLDeviceType device);

// Queues the GEMM on `stream`, or simulates it for the CPU's tensors. The same inputs give the same
// bits. `workspace` is on their device, starts on 16 bytes, may hold anything, and serves one
// stream at a time. If it is NULL, the run takes what it needs from CUDA's stream-ordered
// allocator.
CUTE_API CuteStatus cute_operator_run(CuteOperator *op, const CuteGemm *gemm, void *workspace,
                                      size_t workspace_size, void *stream);

// ---- For bindings

// Reads a, b, d, alpha, beta, c, bias, scale_a, scale_b, aux, activation, source, accumulator,
// fast_accumulation and a workspace, which is a compact tensor. Any from the fourth on may be none
// or left out. The results point to what the arguments do.
CUTE_API CuteStatus cute_gemm_from_arguments(const CuteArgument *arguments, int count,
                                             CuteGemm *gemm, void **workspace,
                                             size_t *workspace_size);
// cute_operator_run with those arguments, as a TVMFFISafeCallType whose handle is the operator.
CUTE_API int cute_operator_call_tvm_ffi(void *op, const void *arguments, int32_t count,
                                        void *result);

#endif
