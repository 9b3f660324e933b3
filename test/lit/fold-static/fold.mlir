// Static results become cute.static and unused ops go, but no check and no write is lost.
// RUN: cute-opt %s -cute-fold-static | cute-opt | FileCheck %s

// CHECK-LABEL: @static_result
// CHECK-NEXT: %[[SIZE:.*]] = cute.static : !cute.int_tuple<"8">
// CHECK-NEXT: return %[[SIZE]]
func.func @static_result(%l: !cute.layout<"(4,2):(1,?)">) -> !cute.int_tuple<"8"> {
  %shape = cute.get_shape(%l)
  %size = cute.size(%shape)
  return %size : !cute.int_tuple<"8">
}

// CHECK-LABEL: @dynamic_result
// CHECK-NEXT: cute.get_stride
// CHECK-NEXT: cute.print
func.func @dynamic_result(%l: !cute.layout<"(4,2):(1,?)">) {
  %unused = cute.cosize(%l)
  %stride = cute.get_stride(%l)
  cute.print(%stride)
  return
}

// CHECK-LABEL: @checks_stay
// CHECK-NEXT: cute.assert(%{{.*}}) : (i1)
// CHECK-NEXT: cute.cast
// CHECK-NEXT: return
func.func @checks_stay(%c: i1, %n: !cute.int_tuple<"?">) -> !cute.int_tuple<"4"> {
  %true = cute.static : !cute.const<true>
  cute.assert(%true)
  cute.assert(%c)
  %four = cute.cast %n : !cute.int_tuple<"?"> -> !cute.int_tuple<"4">
  return %four : !cute.int_tuple<"4">
}
