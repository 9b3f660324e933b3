// The format decides how each argument is passed, in host code and in kernels.
// RUN: cute-run %s --device cpu | FileCheck %s --match-full-lines

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @print(%byte: i8, %truth: i1, %count: index, %half: f16, %n: i32) kernel {
      // CHECK: -16 240 1 7 7 1.5 [    5] 100%
      gpu.printf "%d %u %d %d %lld %g [%*d] 100%%\n", %byte, %byte, %truth, %count, %count, %half, %n, %n
          : i8, i8, i1, index, index, f16, i32, i32
      // More arguments than one call of CUDA's printf takes.
      // CHECK-NEXT: 5555555555555555555555555555555551.5
      gpu.printf "%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%g\n",
          %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n,
          %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %n, %half
          : i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32,
            i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, f16
      gpu.return
    }
  }

  func.func @main() {
    %1 = arith.constant 1 : index
    %byte = arith.constant -16 : i8
    %truth = arith.constant true
    %count = arith.constant 7 : index
    %half = arith.constant 1.5 : f16
    %n = arith.constant 5 : i32
    gpu.launch_func @kernels::@print blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%byte : i8, %truth : i1, %count : index, %half : f16, %n : i32)
    // CHECK-NEXT: host -16 1.50
    gpu.printf "host %ld %.2f\n", %byte, %half : i8, f16
    return
  }
}
