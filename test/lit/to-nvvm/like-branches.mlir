// RUN: cute-opt %s --cute-to-nvvm | FileCheck %s --implicit-check-not=cute.block \
// RUN:   --implicit-check-not='^bb{{[0-9]+}}('

// Merged, these two chains would take arguments whose number doubles with each link.
gpu.module @kernels {
  // CHECK-COUNT-6: llvm.store
  gpu.func @chains(%p: !llvm.ptr<1>, %x: f32, %which: i1, %a: i1, %b: i1, %c: i1) kernel {
    scf.if %which {
      scf.if %a { llvm.store %x, %p : f32, !llvm.ptr<1> }
      scf.if %b { llvm.store %x, %p : f32, !llvm.ptr<1> }
      scf.if %c { llvm.store %x, %p : f32, !llvm.ptr<1> }
    } else {
      scf.if %b { llvm.store %x, %p : f32, !llvm.ptr<1> }
      scf.if %c { llvm.store %x, %p : f32, !llvm.ptr<1> }
      scf.if %a { llvm.store %x, %p : f32, !llvm.ptr<1> }
    }
    gpu.return
  }
}
