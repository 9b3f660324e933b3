// A loop that asks to be unrolled has that many loads in one block.
// RUN: cute-compile %s --arg 1000xf32 --arg 3 --emit ptx -o - | FileCheck %s

// CHECK: ld.global
// CHECK-NOT: bra
// CHECK: ld.global
// CHECK-NOT: bra
// CHECK: ld.global
// CHECK-NOT: ld.global
// CHECK: bra
cute.kernel @kernel(%x, %n) {
  %total = cute.for %i = 0 to %n carry(%sum = convert(0, f32)) {
    cute.yield %sum + %x[%i]
  } {unroll = 3}
  cute.store(%x, 0, %total)
}

cute.func @main(%x, %n: i32) {
  cute.launch @kernel(%x, %n) grid(1) block(1)
}
