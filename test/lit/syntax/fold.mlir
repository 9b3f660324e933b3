// What canonicalization and CSE may do to cute ops.
// RUN: cute-opt %s --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @static_result_folds
// CHECK-NEXT: %0 = cute.static : !cute.int_tuple<"3">
// CHECK-NEXT: return %0
func.func @static_result_folds(%s: !cute.shape<"(?,3)">) -> !cute.int_tuple<"3"> {
  %n = cute.size<[1]>(%s)
  return %n : !cute.int_tuple<"3">
}

// CHECK-LABEL: @unused_op_vanishes
// CHECK-NEXT: cute.print
// CHECK-NEXT: return
func.func @unused_op_vanishes(%s: !cute.shape<"(?,3)">) {
  %n = cute.size(%s)
  cute.print(%s)
  return
}

// CHECK-LABEL: @only_equal_parameters_merge
// CHECK: return %0, %0, %1
func.func @only_equal_parameters_merge(%s: !cute.shape<"(?,?)">)
    -> (!cute.shape<"?">, !cute.shape<"?">, !cute.shape<"?">) {
  %a = cute.get<[0]>(%s)
  %b = cute.get<[0]>(%s)
  %c = cute.get<[1]>(%s)
  return %a, %b, %c : !cute.shape<"?">, !cute.shape<"?">, !cute.shape<"?">
}

// CHECK-LABEL: @run_time_precondition_stays
// CHECK-NEXT: cute.shape_div
func.func @run_time_precondition_stays(%a: !cute.shape<"?">, %b: !cute.shape<"4">) {
  %unused = cute.shape_div(%a, %b)
  return
}
