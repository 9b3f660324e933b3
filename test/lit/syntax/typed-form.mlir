// Each syntax of the typed form prints as it is read.
// RUN: cute-opt %s | cute-opt | FileCheck %s
// RUN: cute-opt %s --mlir-print-op-generic | cute-opt | FileCheck %s
// RUN: cute-opt %s --emit-bytecode | cute-opt | FileCheck %s

!rows = !cute.layout<"(6,5):(5,1)">

// CHECK-LABEL: @syntaxes
// CHECK-SAME: attributes {tile = #cute.tile<"[2:1;_]">}
func.func @syntaxes(%l: !rows, %s: !cute.shape<"(?,3)">) attributes {tile = #cute.tile<"[2:1; _]">} {
  // CHECK: cute.static : !cute.coord<"(_,2)">
  %c = cute.static : !cute.coord<"(_, 2)">
  // CHECK: cute.get<[1]> (%arg0) {note} : !cute.layout<"(6,5):(5,1)"> -> !cute.layout<"5:1">
  %0 = cute.get<[1]>(%l) {note} : !rows -> !cute.layout<"5:1">
  // CHECK: cute.get_stride(%arg0) : <"(6,5):(5,1)"> -> !cute.stride<"(5,1)">
  %1 = cute.get_stride(%l) : <"(6,5):(5,1)"> -> !cute.stride<"(5,1)">
  // CHECK: cute.slice(%arg0, %0) : !cute.layout<"(6,5):(5,1)">, !cute.coord<"(_,2)">{{$}}
  %2 = cute.slice(%l, %c) : !rows, !cute.coord<"(_,2)">
  // CHECK: cute.get_scalars<{only_dynamic}> (%arg1) : !cute.shape<"(?,3)">{{$}}
  %3 = cute.get_scalars<{only_dynamic}>(%s)
  // CHECK: cute.group_modes<0, 2> (%arg0) : (!cute.layout<"(6,5):(5,1)">) -> !cute.layout<"((6,5)):((5,1))">
  %4 = "cute.group_modes"(%l) <{begin = 0 : i32, end = 2 : i32}> : (!rows) -> !cute.layout<"((6,5)):((5,1))">
  return
}

// A result that states less than the rule proves keeps its type.
// CHECK-LABEL: @weaker_result
func.func @weaker_result(%s: !cute.shape<"(?{div=8})">) {
  // CHECK: cute.get_leaves(%arg0) : (!cute.shape<"(?{div=8})">) -> !cute.shape<"?">
  %0 = cute.get_leaves(%s) : (!cute.shape<"(?{div=8})">) -> !cute.shape<"?">
  return
}
