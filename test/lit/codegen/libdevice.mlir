// REQUIRES: libdevice
// RUN: cute-compile %s --emit ptx | FileCheck %s --implicit-check-not=call --implicit-check-not=.func

gpu.module @kernels {
  // CHECK: .visible .entry kernel
  // CHECK: ex2.approx
  gpu.func @kernel(%p: !llvm.ptr<1>, %x: f32) kernel {
    %y = math.exp %x : f32
    llvm.store %y, %p : f32, !llvm.ptr<1>
    gpu.return
  }
}
func.func @main() { return }
