// RUN: rm -rf %t && split-file --leading-lines %s %t && cd %t

// LLVM would end the process here. What it had allocated by then stays allocated.
// RUN: env LSAN_OPTIONS=detect_leaks=0 not cute-compile newer.mlir --emit ptx --target sm_80 2>&1 \
// RUN:   | FileCheck newer.mlir
// RUN: not cute-compile undefined.mlir --emit ptx 2>&1 | FileCheck undefined.mlir
// RUN: env CUTE_LIBDEVICE=none not cute-compile exp.mlir --emit ptx 2>&1 | FileCheck exp.mlir
// RUN: env CUTE_LIBDEVICE=%s not cute-compile exp.mlir --emit ptx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DAMAGED
// RUN: env CUTE_PTXAS=none not cute-compile newer.mlir --emit cubin -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NO-PTXAS
// RUN: env CUTE_PTXAS=%t/absent not cute-compile newer.mlir --emit cubin -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT

// DAMAGED: error: '{{.*}}errors.mlir' is not libdevice
// NO-PTXAS: error: a cubin needs ptxas, which was not found; install
// ABSENT: error: cannot run '{{.*}}absent': No such file or directory

//--- newer.mlir
gpu.module @kernels {
  // CHECK: newer.mlir:[[@LINE+1]]:3: error: LLVM cannot compile this code for sm_80: {{.*}}cluster.arrive
  gpu.func @kernel() kernel {
    nvvm.cluster.arrive
    gpu.return
  }
}
func.func @main() { return }

//--- undefined.mlir
gpu.module @kernels {
  llvm.func @puts(!llvm.ptr) -> i32
  // CHECK: undefined.mlir:[[@LINE+1]]:3: error: a kernel calls 'puts', which has no body for the GPU
  gpu.func @kernel(%p: !llvm.ptr) kernel {
    %0 = llvm.call @puts(%p) : (!llvm.ptr) -> i32
    gpu.return
  }
}
func.func @main() { return }

//--- exp.mlir
gpu.module @kernels {
  // CHECK: error: a kernel needs __nv_expf from CUDA's libdevice, which was not found; install
  gpu.func @kernel(%p: !llvm.ptr<1>, %x: f32) kernel {
    %y = math.exp %x : f32
    llvm.store %y, %p : f32, !llvm.ptr<1>
    gpu.return
  }
}
func.func @main() { return }
