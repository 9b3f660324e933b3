// A layout with dynamic leaves passes through a launch and through each kind of control flow.
// RUN: cute-run %s --device %device --arg 3 | FileCheck %s --match-full-lines

!L = !cute.layout<"(?,4):(?{i64},1)">

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @show(%a: !L) kernel {
      %r = cute.group_modes<0, 2>(%a)
      cute.print(%r)
      gpu.return
    }
  }

  func.func private @make(%extent: i32) -> !L {
    %wide = arith.extsi %extent : i32 to i64
    %shape = cute.make_shape(%extent) : (i32) -> !cute.shape<"(?,4)">
    %stride = cute.make_stride(%wide) : (i64) -> !cute.stride<"(?{i64},1)">
    %a = cute.make_layout(%shape, %stride)
    return %a : !L
  }

  func.func @main(%n: i32) {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %first = func.call @make(%n) : (i32) -> !L

    // CHECK: (2,4):(2,1)
    %last = scf.for %i = %zero to %n step %one iter_args(%a = %first) -> !L : i32 {
      %next = func.call @make(%i) : (i32) -> !L
      scf.yield %next : !L
    }
    cute.print(%last)

    // CHECK-NEXT: (3,4):(3,1)
    %many = arith.cmpi sgt, %n, %one : i32
    %branched = scf.if %many -> !L {
      scf.yield %first : !L
    } else {
      scf.yield %last : !L
    }
    cute.print(%branched)

    // CHECK-NEXT: (2,4):(2,1)
    %selected = arith.select %many, %last, %first : !L
    cf.br ^show(%selected : !L)
  ^show(%a: !L):
    cute.print(%a)

    // CHECK-NEXT: ((3,4)):((3,1))
    %size = arith.constant 1 : index
    gpu.launch_func @kernels::@show blocks in (%size, %size, %size)
        threads in (%size, %size, %size) args(%first : !L)
    return
  }
}
