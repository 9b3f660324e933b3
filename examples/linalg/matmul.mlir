// linalg on cute tensors: C = A B, with one thread for each 4 x 4 tile of C.
//
// cute cuts the tiles, and cute.cast shows each to linalg as a memref. The tools do not hold linalg,
// so stock mlir-opt turns it into loops, and the plugin lets it read the rest:
//
//   mlir-opt --load-dialect-plugin=PREFIX/lib/libcute_plugin.so --convert-linalg-to-loops \
//       examples/linalg/matmul.mlir |
//     cute-run - --arg 16x8xf32:iota --arg 8x32xf32:iota --arg 16x32xf32 --out c=c.npy

!strided = memref<?x?xf32, strided<[?, ?]>>

cute.kernel @tiles(%a, %b, %c) {
  %i = cute.block_idx(0)
  %j = cute.thread_idx(0)
  %depth = cute.size<[1]>(%a)
  %rows = cute.local_tile(%a, (4, %depth), (%i, 0))
  %columns = cute.local_tile(%b, (%depth, 4), (0, %j))
  %sums = cute.make_fragment((4, 4), f32)
  cute.fill(%sums, 0.0)

  %x = cute.cast %rows : !strided
  %y = cute.cast %columns : !strided
  %z = cute.cast %sums : !strided
  linalg.matmul ins(%x, %y : !strided, !strided) outs(%z : !strided)

  cute.copy(%sums, local_tile(%c, (4, 4), (%i, %j)))
}

cute.func @matmul(%a, %b, %c) {
  %m = cute.size<[0]>(%a)
  %n = cute.size<[1]>(%b)
  cute.assert(and(eq(size<[1]>(%a), size<[0]>(%b)), and(eq(size<[0]>(%c), %m), eq(size<[1]>(%c), %n))),
              "the shapes must be (M,K), (K,N) and (M,N)")
  cute.assert(and(eq(rem(%m, 4), 0), eq(rem(%n, 4), 0)), "M and N must be multiples of 4")
  cute.launch @tiles(%a, %b, %c) grid(%m / 4) block(%n / 4)
}
