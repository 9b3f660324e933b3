// Upstream's passes work on code that holds cute values.
// RUN: cute-opt %s --inline --convert-scf-to-cf | FileCheck %s

// CHECK-NOT: @rows
func.func private @rows(%s: !cute.shape<"(?,3)">) -> !cute.shape<"?"> {
  %rows = cute.get<[0]>(%s)
  return %rows : !cute.shape<"?">
}

// CHECK-LABEL: @main
// CHECK: cf.cond_br
// CHECK: cute.get<[0]>
func.func @main(%s: !cute.shape<"(?,3)">, %c: i1) {
  scf.if %c {
    %rows = func.call @rows(%s) : (!cute.shape<"(?,3)">) -> !cute.shape<"?">
    cute.print(%rows)
  }
  return
}
