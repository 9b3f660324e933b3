// Runs a kernel of any compiler's PTX, on the simulator or on a GPU.
//
//   CutePtx *kernel = cute_ptx_load_file("scale.ptx", NULL);
//   CuteArgument arguments[] = {cute_argument_dltensor(&x), cute_argument_int(777)};
//   CutePtxLaunch launch = {.grid = {7}, .block = {128}, .check = true};
//   if (!kernel || cute_ptx_launch(kernel, &launch, arguments, 2) != CUTE_OK)
//     fprintf(stderr, "%s\n", cute_error_message());
#ifndef CUTE_PTX_H
#define CUTE_PTX_H

#include <cute/function.h>

// One entry of a module, with the module's variables, which keep their values between launches.
// Any number of threads may launch it at once.
typedef struct CutePtx CutePtx;

// `path` names the text in messages, and may be NULL. A NULL `entry` is the only one; a C++ kernel
// may go by its plain name. Needs no GPU. What only the simulator lacks fails a simulated launch.
CUTE_API CutePtx *cute_ptx_load(const char *path, const char *text, size_t size, const char *entry);
// The path "-" is the standard input.
CUTE_API CutePtx *cute_ptx_load_file(const char *path, const char *entry);
// No launch may be under way, but kernels may: see cute_function_destroy.
CUTE_API void cute_ptx_destroy(CutePtx *kernel);

// These results live as long as the kernel.
CUTE_API const char *cute_ptx_entry(const CutePtx *kernel);
CUTE_API const char *cute_ptx_target(const CutePtx *kernel);

typedef struct CutePtxParameter {
  const char *name;
  const char *type; // such as "u64", or "b8[128]" for a struct
  uint32_t size;
} CutePtxParameter;

// NULL past the last.
CUTE_API const CutePtxParameter *cute_ptx_parameter(const CutePtx *kernel, int index);

// Zero is the default of each field.
typedef struct CutePtxLaunch {
  // A 0 along y or z counts as 1. The grid counts blocks, and with 0 along x it is no launch. A
  // block or cluster with 0 along x is the one that the entry requires.
  int64_t grid[3], block[3], cluster[3];
  int64_t shared_bytes; // of dynamic shared memory
  // With no type: the GPU of the CUDA tensors or gmem pointers, and without those the simulator.
  DLDevice device;
  void *stream;

  // Only the simulator reads the rest.
  bool check;
  int schedules; // with `seed`, as cute_function_set_schedules
  uint64_t seed;
  CuteReportHandler *on_memory_report; // needs `check`
  void *report_data;
} CutePtxLaunch;

// There is one argument for each parameter, in order. A tensor or pointer is its address, and none
// is a null pointer. A number takes the parameter's type, and bytes fill a parameter of their size.
// An argument's name stands for it in messages.
//
// On a GPU the kernel is queued. On the simulator it has finished when this returns.
CUTE_API CuteStatus cute_ptx_launch(CutePtx *kernel, const CutePtxLaunch *launch,
                                    const CuteArgument *arguments, int count);

// `tensor` is one that the bytes point into, or NULL. The checker then knows its extents.
CUTE_API CuteArgument cute_argument_bytes(const void *data, size_t size, const DLTensor *tensor);

// As a CUtensorMap.
typedef struct CuteTensorMap {
  unsigned char bytes[128];
} CuteTensorMap;

// Encodes a tiled map for the tensor's device, with zeros outside the tensor. `box` has an extent
// for each mode; the last mode must be contiguous, and is the first coordinate in PTX.
// `swizzle_bytes` is 0, 32, 64 or 128.
CUTE_API CuteStatus cute_tensor_map_encode(const DLTensor *tensor, const int64_t *box, int rank,
                                           int swizzle_bytes, CuteTensorMap *map);

#endif
