// A block with many checks and branches is cut up before scf is lowered, and means the same.
// RUN: cute-run %s --device cpu --arg 5 | FileCheck %s --match-full-lines
// RUN: not cute-run %s --device cpu --arg 2147483600 2>&1 | FileCheck %s --check-prefix=OVERFLOW

// CHECK: (105)
// CHECK-NEXT: (205)
// OVERFLOW: overflow: 2147483647 + 1 does not fit in 32 bits

cute.func private @count(%from) {
  %to = cute.static_for %i = 0 to 100 carry(%n = %from) {
    cute.yield tuple_add(%n, "(1)")
  }
  cute.print(%to)
  cute.return %to
}

cute.kernel @go_on(%from) {
  %to = cute.call @count(%from)
}

cute.func @main(%n: i32) {
  %to = cute.call @count(tuple_product_each(%n))
  cute.launch @go_on(%to) grid(1) block(1)
}
