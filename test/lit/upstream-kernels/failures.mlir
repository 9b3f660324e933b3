// RUN: not cute-run %s --device cpu --entry asserts 2>&1 | FileCheck %s --check-prefix=ASSERT
// RUN: not cute-run %s --device cpu --entry divides 2>&1 | FileCheck %s --check-prefix=DIVIDE
// RUN: not cute-run %s --device cpu --entry breaks 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not cute-run %s --device cpu --entry on_host 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: cute-run %s --device cpu --entry has_a_body | FileCheck %s --check-prefix=BODY

module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func private @cute_is_simulated() -> i1

    gpu.func @assert(%ok: i1) kernel {
      // ASSERT: failures.mlir:[[@LINE+1]]:7: error: {{.*}}it must hold
      cf.assert %ok, "it must hold"
      gpu.return
    }
    gpu.func @divide(%x: i32) kernel {
      // DIVIDE: failures.mlir:[[@LINE+1]]:12: error: {{.*}}division by zero
      %y = arith.divsi %x, %x : i32
      gpu.printf "%d", %y : i32
      gpu.return
    }
    gpu.func @break(%guarded: i1) kernel {
      %simulated = func.call @cute_is_simulated() : () -> i1
      %instead = arith.andi %simulated, %guarded : i1
      scf.if %instead {
        // BODY: on the simulator
        gpu.printf "on the simulator\n"
      } else {
        // UNKNOWN: failures.mlir:[[@LINE+1]]:9: error: {{.*}}nvvm.breakpoint
        nvvm.breakpoint
      }
      gpu.return
    }
  }

  func.func @asserts() {
    %1 = arith.constant 1 : index
    %no = arith.constant false
    gpu.launch_func @kernels::@assert blocks in (%1, %1, %1) threads in (%1, %1, %1) args(%no : i1)
    return
  }
  func.func @divides() {
    %1 = arith.constant 1 : index
    %0 = arith.constant 0 : i32
    gpu.launch_func @kernels::@divide blocks in (%1, %1, %1) threads in (%1, %1, %1) args(%0 : i32)
    return
  }
  func.func @breaks() {
    %1 = arith.constant 1 : index
    %no = arith.constant false
    gpu.launch_func @kernels::@break blocks in (%1, %1, %1) threads in (%1, %1, %1) args(%no : i1)
    return
  }
  func.func @has_a_body() {
    %1 = arith.constant 1 : index
    %yes = arith.constant true
    gpu.launch_func @kernels::@break blocks in (%1, %1, %1) threads in (%1, %1, %1) args(%yes : i1)
    return
  }
  func.func @on_host() {
    %no = arith.constant false
    // HOST: failures.mlir:[[@LINE+1]]:5: error: {{.*}}it must hold
    cf.assert %no, "it must hold"
    return
  }
}
