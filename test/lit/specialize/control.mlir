// Static control flow vanishes, and the rest becomes upstream's, over joined types.
// RUN: cute-opt %s -cute-specialize | cute-opt | FileCheck %s

// CHECK-LABEL: func.func @branch_not_taken() -> !cute.int_tuple<"2">
// CHECK-NOT: scf.if
cute.func @branch_not_taken() {
  %r = cute.if lt(2, 1) { cute.yield 1 / 0 } else { cute.yield 2 }
  cute.return %r
}

// CHECK-LABEL: func.func @unrolled
// CHECK-COUNT-3: cute.print
// CHECK-NEXT: return
cute.func @unrolled() {
  cute.static_for %i = 0 to 3 { cute.print(%i) }
}

// CHECK-LABEL: func.func @joined
// CHECK: scf.if %{{.*}} -> (!cute.layout<"(4,?{div=2}):(1,4)">) {
cute.func @joined(%c: i1) {
  %l, %same = cute.if %c { cute.yield "(4,2):(1,4)", f16 } else { cute.yield "(4,6):(1,4)", f16 }
}

// CHECK-LABEL: func.func @counter_and_pointer
// CHECK: scf.for {{.*}} -> (!cute.int_tuple<"?{div=8}">, !cute.ptr<f32, gmem, align<8>>)
cute.func @counter_and_pointer(%n: i32, %start: !cute.ptr<f32, gmem, align<16>>) {
  %a, %b, %c = cute.for %i = 0 to %n carry(%count = 0, %p = %start, %fixed = 7) {
    cute.yield %count + 8, %p + 2, %fixed
  }
}

// CHECK-LABEL: func.func @fragment_stays_in_place
// CHECK: scf.while : () -> ()
cute.func @fragment_stays_in_place() {
  %r = cute.while carry(%f = make_fragment(4, f32)) { cute.yield lt(%f[0], 9) } do { cute.yield %f + 1 }
}

// CHECK-LABEL: func.func @upstream_types_pass_through
// CHECK: scf.if %{{.*}} -> (vector<4xi32>)
cute.func @upstream_types_pass_through(%c: i1, %v: vector<4xi32>, %n: i32) {
  %r = cute.if %c { cute.yield let(%v) } else { cute.yield %v }
  %wide = cute.cast %n : i64
}
