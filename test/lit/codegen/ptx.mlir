// RUN: cute-compile %s --emit ptx --target sm_80 | FileCheck %s -DTARGET=sm_80 --implicit-check-not=call
// RUN: cute-compile %s --emit ptx | FileCheck %s -DTARGET=sm_90a --implicit-check-not=.local
// RUN: cute-compile %s --emit ptx --target sm_121f | FileCheck %s -DTARGET=sm_121f --implicit-check-not=.loc
// RUN: cute-compile %s --emit ptx --line-info | FileCheck %s --check-prefix=LINES
// RUN: cute-compile %s --emit ptx --check | FileCheck %s --check-prefix=CHECKED

// CHECK: .target [[TARGET]]{{$}}
// CHECK-NOT: cute_failure
// CHECKED: .visible .global {{.*}} cute_failure[48]
// LINES: .target sm_90a{{$}}
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global external @dynamic() {addr_space = 3 : i32, alignment = 16} : !llvm.array<0 x i8>
    func.func private @cute_is_simulated() -> i1
    func.func private @only_on_the_cpu()

    // Nothing asks for a fused multiply-add, so the product is rounded.
    func.func private @axpy(%x: f32) -> f32 {
      // LINES: .loc 1 [[@LINE+1]] 18
      %product = arith.mulf %x, %x : f32
      %sum = arith.addf %product, %x : f32
      return %sum : f32
    }

    // CHECK: .visible .entry kernel(
    // CHECK: .reqntid 32
    // CHECK: ld.global.b32
    // CHECK: mul.rn.f32
    // CHECK: add.rn.f32
    // CHECK: st.shared.b32 [%r{{[0-9]+}}]
    gpu.func @kernel(%p: !llvm.ptr<1>, %ok: i1) kernel
        attributes {known_block_size = array<i32: 32, 1, 1>} {
      %one = arith.constant 1 : i32
      %register = llvm.alloca %one x f32 : (i32) -> !llvm.ptr
      cf.assert %ok, "no"
      %simulated = func.call @cute_is_simulated() : () -> i1
      scf.if %simulated {
        func.call @only_on_the_cpu() : () -> ()
      }
      %x = llvm.load %p : !llvm.ptr<1> -> f32
      llvm.store %x, %register : f32, !llvm.ptr
      %y = llvm.load %register : !llvm.ptr -> f32
      %z = func.call @axpy(%y) : (f32) -> f32
      %thread = nvvm.read.ptx.sreg.tid.x : i32
      %shared = llvm.mlir.addressof @dynamic : !llvm.ptr<3>
      %mine = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, f32
      llvm.store %z, %mine : f32, !llvm.ptr<3>
      gpu.return
    }
  }

  // LINES: .file 1 "{{.*}}ptx.mlir"
  func.func @main() {
    %1 = arith.constant 1 : index
    %32 = arith.constant 32 : index
    %p = llvm.mlir.zero : !llvm.ptr<1>
    %ok = arith.constant true
    gpu.launch_func @kernels::@kernel blocks in (%1, %1, %1) threads in (%32, %1, %1)
        args(%p : !llvm.ptr<1>, %ok : i1)
    return
  }
}
