// What a type states of dynamic sizes and strides is checked at run time.
// RUN: not cute-run %s --device cpu --entry to --arg '3x4xf32:strides=(5,1):dynamic' 2>&1 | FileCheck %s --check-prefix=STRIDE
// STRIDE: error: mode 0 of the tensor has the stride 5, but the memref's type needs 4
// RUN: cute-run %s --device cpu --entry to --arg '1x4xf32:strides=(5,1):dynamic'
cute.func @to(%t) {
  %m = cute.cast %t : memref<?x?xf32>
}

// RUN: cute-run %s --device cpu --entry from --arg 4xf32:dynamic
// RUN: not cute-run %s --device cpu --entry from --arg 5xf32:dynamic 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: checks.mlir:[[@LINE+3]]:{{.*}} error: {{.*}}5
cute.func @from(%t) {
  %m = cute.cast %t : memref<?xf32>
  %four = cute.cast %m : memref<?xf32> -> !cute.tensor<f32, generic, "4:1">
}

// RUN: not cute-compile %s --entry to --arg '?x?xf32:space=gmem' 2>&1 | FileCheck %s --check-prefix=HOST
// HOST: error: 'cute.cast' op host code cannot read or write gmem
