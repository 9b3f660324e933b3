// Reverses four numbers through dynamic shared memory, by way of a generic pointer and back.
// RUN: cute-run %s --device cpu | sort | FileCheck %s
// RUN: cute-run %s --device cpu --check | sort | FileCheck %s

// CHECK:      0 gets 3
// CHECK-NEXT: 1 gets 2
// CHECK-NEXT: 2 gets 1
// CHECK-NEXT: 3 gets 0
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global external @dynamic() {addr_space = 3 : i32, alignment = 16} : !llvm.array<0 x i8>

    gpu.func @reverse() kernel {
      %thread = nvvm.read.ptx.sreg.tid.x : i32
      %shared = llvm.mlir.addressof @dynamic : !llvm.ptr<3>
      %generic = llvm.addrspacecast %shared : !llvm.ptr<3> to !llvm.ptr
      %mine = llvm.getelementptr %generic[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      llvm.store %thread, %mine : i32, !llvm.ptr
      nvvm.barrier0
      %last = arith.constant 3 : i32
      %mirror = arith.subi %last, %thread : i32
      %theirs = llvm.getelementptr %generic[%mirror] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      %back = llvm.addrspacecast %theirs : !llvm.ptr to !llvm.ptr<3>
      %x = llvm.load %back : !llvm.ptr<3> -> i32
      gpu.printf "%d gets %d\n", %thread, %x : i32, i32
      gpu.return
    }
  }

  func.func @main() {
    %1 = arith.constant 1 : index
    %4 = arith.constant 4 : index
    %bytes = arith.constant 16 : i32
    gpu.launch_func @kernels::@reverse blocks in (%1, %1, %1) threads in (%4, %1, %1)
        dynamic_shared_memory_size %bytes
    return
  }
}
