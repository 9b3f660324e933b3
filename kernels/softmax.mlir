// y = softmax(x) along the last mode, for f32, f16 and bf16, computed in f32. y may be x.
//
// A team of threads takes a row, and keeps its first chunk in registers: see lib/rows.mlir. Only a
// row that is longer than a block can hold has further chunks. Their sum is rescaled whenever the
// maximum grows, so that they are read twice and not three times.
cute.import "lib/rows.mlir"

cute.func @softmax(%x, %y, %threads = 512, %thread_bytes = 64, %registers = 64, %cap = 16) {
  %limits = cute.make_struct(threads = %threads, thread_bytes = %thread_bytes, registers = %registers, cap = %cap)
  cute.call @launch_rows(@softmax_kernel, %limits, %x, %y)
}

cute.kernel @softmax_kernel(%tiling, %x, %y) {
  // The maximum starts finite, since -inf - -inf is NaN.
  %lowest = cute.convert(-3.4028234663852886e+38, f32)
  %rest_max, %rest_sum = cute.for %chunk = 1 to %tiling[chunks]
      carry(%max = %lowest, %sum = convert(0, f32)) {
    %values = cute.call @load_chunk(%tiling, %x, %chunk, padding = -inf)
    %grown = cute.max(%max, reduce(%values, max))
    cute.yield %grown, fma(%sum, @weigh(%max, %grown), reduce(@weigh(%values, %grown), add))
  }

  %held = cute.call @load_chunk(%tiling, %x, 0, padding = -inf)
  %row_max = cute.call @row_reduce(%tiling, max(%rest_max, reduce(%held, max)), max, %lowest)
  %weights = cute.call @weigh(%held, %row_max)
  %own_sum = cute.fma(%rest_sum, @weigh(%rest_max, %row_max), reduce(%weights, add))
  %scale = cute.rcp(@row_reduce(%tiling, %own_sum, add, 0), fast = true)

  cute.call @store_chunk(%tiling, %y, 0, %weights * %scale)
  cute.for %chunk = 1 to %tiling[chunks] {
    %values = cute.call @load_chunk(%tiling, %x, %chunk, padding = -inf)
    cute.call @store_chunk(%tiling, %y, %chunk, @weigh(%values, %row_max) * %scale)
  }
}

cute.func private @weigh(%values, %max) {
  cute.return exp(%values - %max, fast = true)
}
