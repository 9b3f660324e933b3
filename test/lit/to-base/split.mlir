// A value becomes its dynamic leaves, through functions, loops, branches and launches.
// RUN: cute-opt %s -cute-to-base | cute-opt | FileCheck %s --implicit-check-not=cute. \
// RUN:   --implicit-check-not=unrealized_conversion_cast

!layout = !cute.layout<"(?,4):(?{i64},1)">
!tensor = !cute.tensor<ui8, gmem, "?:1">

module attributes {gpu.container_module} {
  // CHECK-LABEL: @signature(%{{.*}}: !llvm.ptr<1> {llvm.noalias}, %{{.*}}: i32, %{{.*}}: i8) -> (!llvm.ptr<1>, i32)
  func.func @signature(%t: !tensor {llvm.noalias}, %s: !cute.shape<"4">, %u: ui8) -> !tensor {
    return %t : !tensor
  }

  // CHECK-LABEL: @regions
  // CHECK: scf.for {{.*}} -> (i32, i64)
  // CHECK: arith.select {{.*}} : i32
  // CHECK: arith.select {{.*}} : i64
  // CHECK: call @regions({{.*}}) : (i1, i32, i32, i64) -> (i32, i64)
  func.func @regions(%c: i1, %n: i32, %l: !layout) -> !layout {
    %r = scf.for %i = %n to %n step %n iter_args(%a = %l) -> !layout : i32 {
      %next = arith.select %c, %a, %l : !layout
      scf.yield %next : !layout
    }
    %again = call @regions(%c, %n, %r) : (i1, i32, !layout) -> !layout
    return %again : !layout
  }

  // CHECK-LABEL: @blocks
  // CHECK: default: ^bb1(%{{.*}}, %{{.*}} : i32, i64),
  // CHECK: 1: ^bb2(%{{.*}}, %{{.*}}, %{{.*}} : i32, i64, i32)
  func.func @blocks(%n: i32, %l: !layout) {
    cf.switch %n : i32, [default: ^one(%l : !layout), 1: ^two(%l, %n : !layout, i32)]
  ^one(%a: !layout):
    return
  ^two(%b: !layout, %m: i32):
    return
  }

  // CHECK-LABEL: gpu.func @kernel(%{{.*}}: i32, %{{.*}}: i64) kernel
  gpu.module @kernels {
    gpu.func @kernel(%l: !layout) kernel {
      gpu.return
    }
  }

  // CHECK: gpu.launch_func {{.*}} args(%{{.*}} : i32, %{{.*}} : i64)
  func.func @launch(%n: index, %l: !layout) {
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%l : !layout)
    return
  }
}
