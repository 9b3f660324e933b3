// call_time
// The host's time for a checked call with three tensors, against a bare cuLaunchKernel of the same
// kernel. It needs a GPU, or CUTE_CUDA_DRIVER.
#include "bench/measure.h"

#include <dlfcn.h>
#include <string.h>

// A batch is short enough that the driver's queue never fills.
enum { BATCH = 200, ROUNDS = 301, ROWS = 8, COLUMNS = 128, MAX_PARAMETERS = 32 };

static const char source[] =
    "cute.kernel @add_rows(%a, %b, %c) {\n"
    "  %at = cute.let((block_idx(), thread_idx()))\n"
    "  cute.if elem_less(%at, get_shape(%c)) {\n"
    "    cute.store(%c, %at, %a[%at] + %b[%at])\n"
    "  }\n"
    "}\n"
    "cute.func @add(%a, %b, %c) {\n"
    "  %shape = cute.get_shape(%c)\n"
    "  cute.launch @add_rows(%a, %b, %c) grid(%shape[0]) block(%shape[1])\n"
    "}\n";

typedef int Launch(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra);

// The runtime has left the GPU's context current.
static void *load_bare(void *driver, const CuteProgram *program) {
  int (*load)(void **, const void *, unsigned, int *, void **) =
      dlsym(driver, "cuModuleLoadDataEx");
  int (*find)(void **, void *, const char *) = dlsym(driver, "cuModuleGetFunction");
  size_t size;
  const void *cubin = cute_program_cubin(program, &size);
  void *module, *kernel;
  if (load(&module, cubin ? cubin : cute_program_ptx(program), 0, NULL, NULL) == 0 &&
      find(&kernel, module, cute_program_kernel(program, 0)->symbol) == 0)
    return kernel;
  fprintf(stderr, "the driver cannot load the kernel\n");
  exit(1);
}

static const DLDevice gpu = {kDLCUDA, 0};

// The parameters are all zero, so the kernel sees empty tensors.
static double time_bare(Launch *launch, void *kernel) {
  uint64_t zero = 0;
  void *parameters[MAX_PARAMETERS];
  for (int i = 0; i < MAX_PARAMETERS; i++)
    parameters[i] = &zero;
  double start = now();
  for (int i = 0; i < BATCH; i++) {
    if (launch(kernel, ROWS, 1, 1, COLUMNS, 1, 1, 0, NULL, parameters, NULL) != 0) {
      fprintf(stderr, "the bare launch failed\n");
      exit(1);
    }
  }
  return (now() - start) / BATCH;
}

static double time_checked(CuteFunction *function, const DLTensor *tensors) {
  double start = now();
  for (int i = 0; i < BATCH; i++) {
    CuteArgument arguments[] = {cute_argument_dltensor(&tensors[0]),
                                cute_argument_dltensor(&tensors[1]),
                                cute_argument_dltensor(&tensors[2])};
    require(cute_function_call(function, arguments, 3, CUTE_DEVICE_AUTO, NULL) == CUTE_OK);
  }
  return (now() - start) / BATCH;
}

int main(void) {
  int64_t shape[] = {ROWS, COLUMNS}, strides[] = {COLUMNS, 1};
  DLTensor tensors[3];
  CuteArgument arguments[3];
  for (int i = 0; i < 3; i++) {
    void *data = cute_device_allocate(gpu, sizeof(float[ROWS][COLUMNS]));
    require(data);
    tensors[i] = (DLTensor){data, gpu, 2, {kDLFloat, 32, 1}, shape, strides, 0};
    arguments[i] = cute_argument_dltensor(&tensors[i]);
  }
  CuteCompiler *compiler = cute_compiler_create();
  require(compiler);
  CuteProgram *program = cute_compile(compiler, NULL, source, strlen(source), NULL, arguments, 3);
  require(program);
  CuteFunction *function = cute_function_load(program);
  require(function);

  const char *path = getenv("CUTE_CUDA_DRIVER");
  void *driver = dlopen(path ? path : "libcuda.so.1", RTLD_NOW);
  Launch *launch = dlsym(driver, "cuLaunchKernel");
  void *kernel = load_bare(driver, program);
  double bare[ROUNDS], checked[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) {
    bare[i] = time_bare(launch, kernel);
    require(cute_device_synchronize(gpu, NULL) == CUTE_OK);
    checked[i] = time_checked(function, tensors);
    require(cute_device_synchronize(gpu, NULL) == CUTE_OK);
  }
  double bare_time = median(bare, ROUNDS), checked_time = median(checked, ROUNDS);
  printf("cuLaunchKernel %.0f ns, checked call %.0f ns, ratio %.3f (goal: at most 1.15)\n",
         1e9 * bare_time, 1e9 * checked_time, checked_time / bare_time);
  cute_function_destroy(function);
  cute_program_destroy(program);
  cute_compiler_destroy(compiler);
  return 0;
}
