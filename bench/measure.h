// What the benchmarks in C share.
#ifndef CUTE_BENCH_MEASURE_H
#define CUTE_BENCH_MEASURE_H

#include <cute/cute.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void require(bool ok) {
  if (ok)
    return;
  fprintf(stderr, "%s\n", cute_error_message());
  exit(1);
}

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline int compare_times(const void *a, const void *b) {
  double left = *(const double *)a, right = *(const double *)b;
  return (left > right) - (left < right);
}

static inline double median(double *times, size_t count) {
  qsort(times, count, sizeof *times, compare_times);
  return times[count / 2];
}

enum { MAX_ARGUMENTS = 16 };

// The command line "FILE VALUE...".
typedef struct Workload {
  const char *path;
  int count;
  CuteArgument arguments[MAX_ARGUMENTS];
} Workload;

static inline Workload read_workload(int argc, char **argv) {
  if (argc < 2 || argc > 2 + MAX_ARGUMENTS) {
    fprintf(stderr, "usage: %s FILE VALUE...\n", argv[0]);
    exit(2);
  }
  Workload workload = {.path = argv[1], .count = argc - 2};
  for (int i = 0; i < workload.count; i++) {
    CuteInput *input = cute_input_parse(argv[i + 2], CUTE_SPACE_GMEM);
    require(input);
    workload.arguments[i] = *cute_input_argument(input);
  }
  return workload;
}

// From source to a callable for sm_90a. `cache` is the cache's folder, or NULL for none.
static inline CuteFunction *load_workload(const Workload *workload, const char *cache) {
  CuteCompiler *compiler = cute_compiler_create();
  require(compiler);
  cute_compiler_set_device(compiler, (DLDevice){kDLCUDA, CUTE_DEVICE_AUTO});
  cute_compiler_set_target(compiler, "sm_90a");
  cute_compiler_set_flag(compiler, CUTE_FLAG_CACHE, cache);
  cute_compiler_set_cache_directory(compiler, cache);
  CuteProgram *program =
      cute_compile_file(compiler, workload->path, NULL, workload->arguments, workload->count);
  require(program);
  CuteFunction *function = cute_function_load(program);
  require(function);
  cute_program_destroy(program);
  cute_compiler_destroy(compiler);
  return function;
}

#endif
