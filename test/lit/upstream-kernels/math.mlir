// RUN: cute-run %s --device cpu --arg 4.0 | FileCheck %s

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @compute(%x: f32, %three: i32) kernel {
      %exp = math.exp %x : f32
      %rsqrt = math.rsqrt %x : f32
      %cube = math.fpowi %x, %three : f32, i32
      %rest = arith.remf %exp, %x : f32
      %is_nan = math.isnan %x : f32
      %is_finite = math.isfinite %x : f32
      %narrow = arith.truncf %exp : f32 to bf16
      // CHECK: 54.598 0.5 64 2.598 0 1 54.5
      gpu.printf "%.3f %g %g %.3f %d %d %g\n", %exp, %rsqrt, %cube, %rest, %is_nan, %is_finite, %narrow
          : f32, f32, f32, f32, i1, i1, bf16
      gpu.return
    }
  }

  func.func @main(%x: f32) {
    %1 = arith.constant 1 : index
    %three = arith.constant 3 : i32
    gpu.launch_func @kernels::@compute blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%x : f32, %three : i32)
    %inverse = math.rsqrt %x : f32
    %erf = math.erf %inverse : f32
    // CHECK: host 0.5205
    gpu.printf "host %.4f\n", %erf : f32
    return
  }
}
