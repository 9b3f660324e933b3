// A relative swizzle permutes offsets as its layout does, wherever the memory starts. Its type
// reads back, and a loop carries its offset.
// RUN: cute-opt %s --cute-specialize | cute-run - --device %device --check | FileCheck %s

// CHECK: S<2,0,2> o 0 o (4,4):(4,1)
// CHECK: [0, 1, 2, 3, 11, 10, 13, 12, 22, 23, 20, 21, 33, 32, 31, 30]
// CHECK: S<2,0,2> o 12 o (4):(1) 31
cute.kernel @kernel() {
  %start = cute.let(alloc_smem_array(i32, 17) + 1)
  %t = cute.make_tensor(%start, "S<2,0,2> o 0 o (4,4):(4,1)", relative = true)
  %last = cute.for %i = 0 to 4 carry(%row = %t[0, _]) {
    cute.static_for %j = 0 to 4 {
      cute.store(%t, (%i, %j), 10 * %i + %j)
    }
    cute.yield %t[%i, _]
  }
  cute.print(get_layout(%t))
  cute.print_tensor(make_tensor(get_iterator(%last), 16))
  cute.printf("{} {}\n", get_layout(%last), %last[1])
}

cute.func @main() {
  cute.launch @kernel() grid(1) block(1)
}
