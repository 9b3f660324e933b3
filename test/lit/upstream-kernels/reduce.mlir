// Sums 0 to 191 over three blocks, with shuffles, static shared memory and an atomic.
// RUN: cute-run %s --device cpu | FileCheck %s
// RUN: cute-opt %s --cute-pipeline | cute-run - --device cpu | FileCheck %s
// RUN: cute-opt %s --cute-pipeline=until=cute-to-sim --emit-bytecode -o %t
// RUN: cute-run %t --device cpu | FileCheck %s

!shared = memref<2xi32, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func private @warp_sum(%x: i32) -> i32 {
      %0 = arith.constant 0 : i32
      %1 = arith.constant 1 : i32
      %5 = arith.constant 5 : i32
      %32 = arith.constant 32 : i32
      %sum = scf.for %i = %0 to %5 step %1 iter_args(%part = %x) -> i32 : i32 {
        %distance = arith.shli %1, %i : i32
        %other, %valid = gpu.shuffle xor %part, %distance, %32 : i32
        %next = arith.addi %part, %other : i32
        scf.yield %next : i32
      }
      return %sum : i32
    }

    gpu.func @sum(%total: !llvm.ptr) workgroup(%parts: !shared) kernel {
      %0 = arith.constant 0 : index
      %1 = arith.constant 1 : index
      %32 = arith.constant 32 : index
      %thread = gpu.thread_id x
      %global = gpu.global_id x
      %x = arith.index_cast %global : index to i32
      %part = func.call @warp_sum(%x) : (i32) -> i32
      %warp = arith.divui %thread, %32 : index
      memref.store %part, %parts[%warp] : !shared
      gpu.barrier
      %is_first = arith.cmpi eq, %thread, %0 : index
      scf.if %is_first {
        %a = memref.load %parts[%0] : !shared
        %b = memref.load %parts[%1] : !shared
        %both = arith.addi %a, %b : i32
        %old = llvm.atomicrmw add %total, %both syncscope("device") monotonic : !llvm.ptr, i32
      }
      gpu.return
    }
  }

  func.func @main() {
    %1 = arith.constant 1 : index
    %3 = arith.constant 3 : index
    %64 = arith.constant 64 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %total = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
    llvm.store %zero, %total : i32, !llvm.ptr
    gpu.launch_func @kernels::@sum blocks in (%3, %1, %1) threads in (%64, %1, %1)
        args(%total : !llvm.ptr)
    %sum = llvm.load %total : !llvm.ptr -> i32
    // CHECK: sum 18336
    gpu.printf "sum %d\n", %sum : i32
    return
  }
}
