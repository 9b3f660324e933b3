// Calls the add kernel from a library that was compiled ahead of time for the simulator:
//
//   v='?{n}xf32'
//   cute-compile kernels/add.mlir --arg $v --arg $v --arg $v --emit lib --device cpu -o libadd.so
//   cc examples/library/main.c -I. -I PREFIX/include -L. -ladd -Wl,-rpath,. -o add
//
// For a GPU, compile with --target instead of --device, and describe CUDA memory as kDLCUDA.
#include "libadd.h"

#include <stdio.h>

enum { LENGTH = 1000 };

static DLTensor vector(float *data, int64_t *length) {
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLFloat, 32, 1}, .shape = length};
}

int main(void) {
  static _Alignas(16) float a[LENGTH], b[LENGTH], c[LENGTH];
  for (int i = 0; i < LENGTH; i++) {
    a[i] = (float)i;
    b[i] = 0.5f;
  }
  int64_t length = LENGTH, shorter = LENGTH - 1;
  DLTensor x = vector(a, &length), y = vector(b, &length), sum = vector(c, &length);
  if (add(&x, &y, &sum, NULL) != 0 || add_synchronize(-1, NULL) != 0) {
    fprintf(stderr, "%s\n", add_error());
    return 1;
  }
  printf("c[0] = %g, c[%d] = %g\n", c[0], LENGTH - 1, c[LENGTH - 1]);

  // Every call checks its arguments.
  y.shape = &shorter;
  if (add(&x, &y, &sum, NULL) == 0)
    return 1;
  printf("refused: %s\n", add_error());
  return 0;
}
