// Values pass through calls, scf, cf and arith.select, on the host and into a kernel.
// RUN: cute-run %s --device cpu | FileCheck %s --match-full-lines

!layout = !cute.layout<"(?,4):(1,?{i64})">
!coord = !cute.coord<"(?,?)">
!composed = !cute.composed_layout<"S<1,2,3> o ? o (?,4):(1,?{i64})">
!tile = !cute.tile<"[?:1;_]">
!fixed = !cute.swizzle<"S<1,2,3>">

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @show(%fixed: !fixed, %composed: !composed) kernel {
      cute.print(%fixed)
      cute.print(%composed)
      gpu.return
    }
  }

  func.func private @make(%rows: i32, %pitch: i64) -> (!fixed, !layout) {
    %shape = cute.make_shape(%rows) : (i32) -> !cute.shape<"(?,4)">
    %stride = cute.make_stride(%pitch) : (i64) -> !cute.stride<"(1,?{i64})">
    %layout = cute.make_layout(%shape, %stride)
    %fixed = cute.static : !fixed
    return %fixed, %layout : !fixed, !layout
  }

  func.func private @branch(%first: i1, %a: !tile, %b: !tile) -> !tile {
    cf.cond_br %first, ^done(%a : !tile), ^other
  ^other:
    cf.br ^done(%b : !tile)
  ^done(%chosen: !tile):
    return %chosen : !tile
  }

  func.func @main() {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %three = arith.constant 3 : i32
    %seven = arith.constant 7 : i32
    %near = arith.constant 8 : i64
    %far = arith.constant 5000000000 : i64
    %fixed, %a = func.call @make(%three, %near) : (i32, i64) -> (!fixed, !layout)
    %unused, %b = func.call @make(%seven, %far) : (i32, i64) -> (!fixed, !layout)

    // CHECK: (7,4):(1,5000000000)
    %same = cute.equal(%a, %b)
    %selected = arith.select %same, %a, %b : !layout
    cute.print(%selected)

    // CHECK-NEXT: (3,4):(1,8)
    %other = scf.if %same -> !layout {
      scf.yield %b : !layout
    } else {
      scf.yield %a : !layout
    }
    cute.print(%other)

    // CHECK-NEXT: (1,2)
    %shape = cute.get_shape(%a)
    %origin = cute.make_coord(%zero, %zero)
    %walked = scf.for %i = %zero to %seven step %one iter_args(%c = %origin) -> !coord : i32 {
      %next = cute.increment_coord(%c, %shape)
      scf.yield %next : !coord
    }
    cute.print(%walked)

    // CHECK-NEXT: (0,4)
    %end = scf.while (%c = %walked) : (!coord) -> !coord {
      %inside = cute.elem_less(%c, %shape)
      scf.condition(%inside) %c : !coord
    } do {
    ^body(%c: !coord):
      %next = cute.increment_coord(%c, %shape)
      scf.yield %next : !coord
    }
    cute.print(%end)

    // CHECK-NEXT: [7:1;_]
    %small = cute.make_tile(%three) : (i32) -> !tile
    %large = cute.make_tile(%seven) : (i32) -> !tile
    %tile = func.call @branch(%same, %small, %large) : (i1, !tile, !tile) -> !tile
    cute.print(%tile)

    // CHECK-NEXT: S<1,2,3>
    // CHECK-NEXT: S<1,2,3> o 3 o (7,4):(1,5000000000)
    %offset = cute.make_int_tuple(%three)
    %composed = cute.make_composed_layout(%fixed, %offset, %b)
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@show blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%fixed : !fixed, %composed : !composed)
    return
  }
}
