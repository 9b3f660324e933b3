// RUN: cute-opt %s --cute-to-nvvm --cute-to-sim | cute-opt | FileCheck %s

// CHECK:      cute_sites = [
// CHECK-SAME:   ["k.mlir:1:2", "mov.u32 $0, %tid.x;"]
// CHECK-SAME:   "mov.u32 $0, %cluster_ctaid.y;"
// CHECK-SAME:   "bar.sync 0;"
// CHECK-SAME:   "shfl.sync.bfly.b32 $0, $2, $3, $4, $1;"
// CHECK-SAME:   "cp.async.bulk.wait_group.read 2;"
// CHECK-SAME:   "mad.lo.u32 $0, $2, 7, $0;"
// CHECK-SAME:   "nvvm.breakpoint"
// CHECK-NOT:  nvvm.
// CHECK:      llvm.call @cute_sim_execute
// CHECK:      llvm.call @expf
// CHECK:      llvm.call @cute_sim_print
// CHECK-NOT:  nvvm.
gpu.module @kernels {
  gpu.func @kernel(%x: f32) kernel {
    %thread = nvvm.read.ptx.sreg.tid.x : i32 loc("k.mlir":1:2)
    %block = nvvm.read.ptx.sreg.cluster.ctaid.y : i32
    gpu.barrier
    %other = nvvm.shfl.sync bfly %block, %x, %thread, %thread : f32 -> f32
    nvvm.cp.async.bulk.wait_group 2 {read}
    // A tied operand shares its result's slot, and an immediate goes into the text.
    %seven = arith.constant 7 : i32
    %sum = llvm.inline_asm "mad.lo.u32 $0, $2, $3, $1;", "=r,0,r,n" %thread, %block, %seven
        : (i32, i32, i32) -> i32
    nvvm.breakpoint
    %power = math.exp %other : f32
    gpu.printf "%d %f", %sum, %power : i32, f32
    gpu.return
  }
}
