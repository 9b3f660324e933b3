// A fragment and a vector are copies of each other, in host code and in kernels.
// RUN: cute-run %s --device %device --check | FileCheck %s
// RUN: cute-opt %s --cute-specialize --canonicalize --cse | cute-run - --device %device | FileCheck %s
// RUN: cute-compile %s --target sm_80 | FileCheck %s --check-prefix=PTX --implicit-check-not=.local.f32
// PTX: .entry

cute.func private @show() {
  // The element (i,j) is 10 i + j, and the layout is not that of the linear coordinates.
  %f = cute.make_fragment((2, 3):(3, 1), f32)
  cute.static_for %k = 0 to 6 {
    cute.store(%f, %k, 10 * rem(%k, 2) + %k / 2)
  }
  // CHECK: 10 12 75
  %flat = cute.cast %f : vector<6xf32>
  %grid = cute.cast %f : vector<2x3xf32>
  cute.store(%f, 0, 39)
  %later = cute.cast %f : vector<6xf32>
  %second = vector.extract %flat[1] : f32 from vector<6xf32>
  %corner = vector.extract %grid[1, 2] : f32 from vector<2x3xf32>
  %sum = vector.reduction <add>, %later : vector<6xf32> into f32
  cute.printf("{} {} {}\n", %second, %corner, %sum)

  // Each cast makes a fragment of its own.
  // CHECK-NEXT: 7 4 24
  %twice = arith.addf %grid, %grid : vector<2x3xf32>
  %g = cute.cast %twice : vector<2x3xf32> -> !cute.tensor<f32, rmem, "(2,3):(1,2)">
  %h = cute.cast %twice : vector<2x3xf32> -> !cute.tensor<f32, rmem, "(2,3):(1,2)">
  cute.store(%g, (0, 2), 7)
  cute.printf("{} {} {}\n", %g[0, 2], %h[0, 2], %h[1, 2])

  // Registers hold these as signless integers.
  // CHECK-NEXT: 200 1.5 true
  %bytes = cute.make_fragment(1, ui8)
  cute.fill(%bytes, 200)
  %u = cute.cast %bytes : vector<1xui8>
  %u2 = cute.cast %u : vector<1xui8> -> !cute.tensor<ui8, rmem, "1:1">
  %eights = arith.constant dense<[1.0, 1.5]> : vector<2xf8E4M3FN>
  %e = cute.cast %eights : vector<2xf8E4M3FN> -> !cute.tensor<f8E4M3FN, rmem, "2:1">
  %truths = arith.cmpf ogt, %later, %flat : vector<6xf32>
  %p = cute.cast %truths : vector<6xi1> -> !cute.tensor<i1, rmem, "6:1">
  cute.printf("{} {} {}\n", %u2[0], convert(%e[1], f32), %p[0])
}

cute.kernel @kernel() {
  cute.call @show()
}

// CHECK-NEXT: 10 12 75
// CHECK-NEXT: 7 4 24
// CHECK-NEXT: 200 1.5 true
cute.func @main() {
  cute.call @show()
  cute.launch @kernel() grid(1) block(1)
}
