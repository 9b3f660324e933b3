// cute.print shows scalars and constants too, and any number of dynamic leaves.
// RUN: cute-run %s --device cpu | FileCheck %s --match-full-lines

cute.func @main() {
  // CHECK: -16
  // CHECK-NEXT: 240
  %byte = arith.constant -16 : i8
  cute.print(%byte)
  cute.print(convert(%byte, u8))

  // CHECK-NEXT: 0.375
  // CHECK-NEXT: 0.375
  %half = arith.constant 0.375 : f16
  cute.print(%half)
  cute.print(0.375)

  // CHECK-NEXT: all 100%d of it
  // CHECK-NEXT: bf16
  cute.print("all 100%d of it")
  cute.print(bf16)

  // CHECK-NEXT: (5,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,5)
  %five = arith.constant 5 : i64
  %seven = arith.constant 7 : i32
  cute.print(append_to_rank<34>(append_to_rank<33>(%five, %seven), %five))
}
