// RUN: cute-opt %s --cute-to-nvvm --cute-to-sim | FileCheck %s --implicit-check-not=cute_sim_access --implicit-check-not=cute_sim_store
// RUN: cute-opt %s --cute-to-nvvm --cute-to-sim=check=true | cute-opt | FileCheck %s --check-prefix=CHECKED

gpu.module @kernels {
  llvm.mlir.global external @dynamic() {addr_space = 3 : i32} : !llvm.array<0 x i8>

  // CHECK-LABEL: llvm.func @kernel
  // CHECK-DAG:     %[[BASE:.*]] = llvm.call @cute_sim_shared_base()
  // CHECK-DAG:     %[[START:.*]] = llvm.mlir.constant(1024 : i32)
  // CHECK:         llvm.inttoptr %[[START]] : i32 to !llvm.ptr<3>
  // CHECK:         %[[HOST:.*]] = llvm.getelementptr %[[BASE]]
  // CHECK:         llvm.store %{{.*}}, %[[HOST]] : i32, !llvm.ptr
  // CHECK:         llvm.call @cute_sim_yield
  // CHECK-NEXT:    llvm.atomicrmw

  // Registers are no memory.
  // CHECKED:      llvm.alloca %arg1
  // CHECKED-NEXT: llvm.store
  // CHECKED:      llvm.call @cute_sim_store
  // CHECKED-NEXT: llvm.store
  // CHECKED:      llvm.call @cute_sim_access
  // CHECKED-NEXT: llvm.atomicrmw
  gpu.func @kernel(%p: !llvm.ptr<1>, %x: i32) kernel {
    %register = llvm.alloca %x x i32 : (i32) -> !llvm.ptr
    llvm.store %x, %register : i32, !llvm.ptr
    %shared = llvm.mlir.addressof @dynamic : !llvm.ptr<3>
    llvm.store %x, %shared : i32, !llvm.ptr<3>
    %old = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr<1>, i32
    gpu.return
  }
}
