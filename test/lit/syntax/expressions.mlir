// Expressions print with their sugar and the fewest parentheses, and survive every stored form.
// RUN: cute-opt %s | cute-opt | FileCheck %s
// RUN: cute-opt %s --mlir-print-op-generic | cute-opt | FileCheck %s
// RUN: cute-opt %s --mlir-print-debuginfo | cute-opt | FileCheck %s
// RUN: cute-opt %s --emit-bytecode | cute-opt | FileCheck %s

// CHECK-LABEL: @constants
cute.func @constants() {
  // CHECK-NEXT: cute.return 4, -4, 255, -9223372036854775808, _, true, false, none, f32, ui8, gmem, @f, @"a b", "a\22b"
  cute.return 4, - 4, 0xFF, -9223372036854775808, _, true, false, none, f32, u8, gmem, @f, @"a b", "a\"b"
}

// CHECK-LABEL: @floats
cute.func @floats() {
  // CHECK-NEXT: cute.return 1.5, -0.0, 2.0, 1.0e-06, 0.1, inf, -inf, nan
  cute.return 1.5, -0.0, 2., 1e-6, 0.1, inf, -inf, nan
}

// CHECK-LABEL: @tuples
cute.func @tuples(%a) {
  // CHECK-NEXT: cute.return %a, (%a,), (), (1, (2, _)), (rows = 4, cols = %a), (rows = 4,)
  cute.return (%a), (%a,), (), (1, (2, _),), (rows = 4, cols = %a), (rows = 4)
}

// CHECK-LABEL: @precedence
cute.func @precedence(%a, %b) {
  // CHECK-NEXT: cute.return %a + %b * 2, (%a + %b) * 2, %a - %b - 1, %a - (%b - 1), %a / (%b * 2), -%a * %b, -(%a * %b)
  cute.return add(%a, mul(%b, 2)), mul(add(%a, %b), 2), sub(sub(%a, %b), 1), sub(%a, sub(%b, 1)),
              div(%a, mul(%b, 2)), mul(neg(%a), %b), neg(mul(%a, %b))
}

// The negation of a constant is not a negative constant.
// CHECK-LABEL: @negation
cute.func @negation(%a) {
  // CHECK-NEXT: cute.return neg(4), %a - -4, -(-%a)
  cute.return -(4), %a - -4, - -%a
}

// CHECK-LABEL: @layouts
cute.func @layouts(%a) {
  // CHECK-NEXT: cute.return ((4, 8):(1, 4)), size(%a:2 * 3), size(%a:(2 * 3)), (4:-1, 2:1)
  cute.return make_layout((4, 8), (1, 4)), size(mul(make_layout(%a, 2), 3)),
              size(make_layout(%a, 2 * 3)), (4:-1, 2:1)
}

// CHECK-LABEL: @indexing
cute.func @indexing(%a, %i) {
  // CHECK-NEXT: cute.return %a[%i], %a[%i, _], %a[%i,], %a[0][1], -%a[0], (-%a)[0]
  cute.return at(%a, %i), at(%a, (%i, _)), %a[%i,], %a[0][1], neg(at(%a, 0)), at(neg(%a), 0)
}

// CHECK-LABEL: @nested_ops_and_calls
cute.func @nested_ops_and_calls(%a, %f) {
  // CHECK-NEXT: cute.return size<[0, 1]>(%a), group_modes<0, 2>(%a), get_scalars<{only_dynamic}>(%a), @g(%a, n = 1), %f()
  cute.return size<[0,1]>(%a), group_modes<0,2>(%a), get_scalars<{only_dynamic}>(%a), @g(%a, n=1), %f()
}
