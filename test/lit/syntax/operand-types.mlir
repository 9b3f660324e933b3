// The short form finds its operands' types by itself, and says nothing while it does.
// RUN: cute-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @arguments_and_results
func.func @arguments_and_results(%t: !cute.tile<"[4:1;?:2]">) {
  %l:2 = cute.get_layouts_from_tile(%t)
  // CHECK: cute.size (%0#0) : (!cute.layout<"4:1">) -> !cute.int_tuple<"4">
  %a = cute.size(%l#0)
  // CHECK: cute.size (%0#1) : (!cute.layout<"?:2">) -> !cute.int_tuple<"?">
  %b = cute.size(%l#1)
  return
}

// -----

// CHECK-LABEL: @generic
cute.func @generic(%a, %l: !cute.layout<"4:1">) {
  // CHECK: cute.composition(%a, %l) : (!cute.any, !cute.layout<"4:1">) -> !cute.any
  %r = cute.composition(%a, %l)
}

// -----

// CHECK-LABEL: @expression
func.func @expression(%n: i32) {
  // CHECK: cute.size((%arg0, 4):(1, 2)) : (i32) -> !cute.int_tuple<"?{div=4}">
  %r = cute.size((%n, 4):(1, 2))
  return
}

// -----

func.func @defined_later() {
  // expected-error@+1 {{'%late' is not defined before this use}}
  %r = cute.size(%late)
  %late = cute.static : !cute.shape<"4">
  return
}

// -----

cute.func @minus_is_part_of_a_name(%n) {
  // expected-error@+1 {{'%n-1' is not defined before this use; a subtraction needs a space}}
  cute.return %n-1
}
