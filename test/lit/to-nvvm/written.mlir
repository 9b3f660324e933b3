// RUN: cute-opt %s --cute-to-nvvm --split-input-file | FileCheck %s

!p = !llvm.ptr<1>

// CHECK:      {name = "loaded", type = "ptr<f32, gmem>"}
// CHECK-SAME: {name = "stored", type = "ptr<f32, gmem>", written = array<i1: true>}
// CHECK-SAME: {name = "copied", type = "ptr<f32, gmem>"}
// CHECK-SAME: {name = "reduced", type = "ptr<f32, gmem>", written
// CHECK-SAME: {name = "pair", type = "{{[^"]*}}", written = array<i1: false, true>}
module attributes {gpu.container_module} {
  func.func @main(%a: !p, %b: !p, %c: !p, %d: !p, %e: !p, %f: !p) attributes {cute_entry = [
      {name = "loaded", type = "ptr<f32, gmem>"}, {name = "stored", type = "ptr<f32, gmem>"},
      {name = "copied", type = "ptr<f32, gmem>"}, {name = "reduced", type = "ptr<f32, gmem>"},
      {name = "pair", type = "struct<from = ptr<f32, gmem>, to = ptr<f32, gmem>>"}]} {
    %1 = arith.constant 1 : index
    gpu.launch_func @kernels::@loop blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%a : !p, %b : !p, %1 : index)
    gpu.launch_func @kernels::@assembly blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%c : !p, %d : !p)
    gpu.launch_func @kernels::@loop blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%e : !p, %f : !p, %1 : index)
    return
  }

  gpu.module @kernels {
    func.func @next(%p: !p) -> !p {
      %next = llvm.getelementptr %p[1] : (!p) -> !p, f32
      return %next : !p
    }
    gpu.func @loop(%from: !p, %to: !p, %n: index) kernel {
      scf.for %i = %n to %n step %n iter_args(%p = %from, %q = %to) -> (!p, !p) {
        %x = llvm.load %p : !p -> f32
        llvm.store %x, %q : f32, !p
        %p1 = llvm.getelementptr %p[1] : (!p) -> !p, f32
        %q1 = func.call @next(%q) : (!p) -> !p
        scf.yield %p1, %q1 : !p, !p
      }
      gpu.return
    }
    gpu.func @assembly(%from: !p, %to: !p) kernel {
      %x = llvm.inline_asm has_side_effects
          "cp.async.ca.shared.global [0], [$1], 4; atom.global.add.u32 $0, [$2], 1;", "=r,l,l"
          %from, %to : (!p, !p) -> i32
      gpu.return
    }
  }
}

// -----

!p = !llvm.ptr<1>
!map = !llvm.array<128 x i8>

// CHECK:      {name = "source", type = "ptr<f32, gmem>"}
// CHECK-SAME: {name = "destination", type = "ptr<f32, gmem>", written
// CHECK-SAME: {name = "escapes", type = "ptr<f32, gmem>", written
module attributes {gpu.container_module} {
  func.func private @cute_host_encode_tensor_map(!llvm.ptr, !llvm.ptr, !llvm.ptr)
  func.func private @unknown(i64)

  func.func @main(%a: !p, %b: !p, %c: !p) attributes {cute_entry = [
      {name = "source", type = "ptr<f32, gmem>"}, {name = "destination", type = "ptr<f32, gmem>"},
      {name = "escapes", type = "ptr<f32, gmem>"}]} {
    %1 = arith.constant 1 : index
    %one = arith.constant 1 : i32
    %null = llvm.mlir.zero : !llvm.ptr
    %spec_a = llvm.alloca %one x !llvm.array<20 x i64> : (i32) -> !llvm.ptr
    %spec_b = llvm.alloca %one x !llvm.array<20 x i64> : (i32) -> !llvm.ptr
    %map_a = llvm.alloca %one x !map : (i32) -> !llvm.ptr
    %map_b = llvm.alloca %one x !map : (i32) -> !llvm.ptr
    llvm.store %a, %spec_a : !p, !llvm.ptr
    llvm.store %b, %spec_b : !p, !llvm.ptr
    func.call @cute_host_encode_tensor_map(%null, %spec_a, %map_a) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
    func.call @cute_host_encode_tensor_map(%null, %spec_b, %map_b) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
    gpu.launch_func @kernels::@tma blocks in (%1, %1, %1) threads in (%1, %1, %1)
        args(%map_a : !llvm.ptr, %map_b : !llvm.ptr)
    %address = llvm.ptrtoint %c : !p to i64
    func.call @unknown(%address) : (i64) -> ()
    return
  }

  gpu.module @kernels {
    gpu.func @tma(%from: !llvm.ptr {llvm.byval = !map}, %to: !llvm.ptr {llvm.byval = !map}) kernel {
      llvm.inline_asm has_side_effects
          "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [0], [$0, {0}], [8];",
          "l" %from : (!llvm.ptr) -> ()
      llvm.inline_asm has_side_effects
          "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [$0, {0}], [0];",
          "l" %to : (!llvm.ptr) -> ()
      gpu.return
    }
  }
}
