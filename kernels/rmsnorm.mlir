// y = x / sqrt(mean(x * x) + 1e-6) * w along the last mode, for f32, f16 and bf16, computed in
// f32. w has one weight for each column, of any of those types. y may be x.
//
// A team of threads takes a row, and keeps its first chunk in registers: see lib/rows.mlir. Only a
// row that is longer than a block can hold has further chunks, which are read twice.
cute.import "lib/rows.mlir"

cute.func @rmsnorm(%x, %w, %y, %threads = 512, %thread_bytes = 64, %registers = 64, %cap = 16) {
  cute.call @require_float(%w, "w")
  cute.assert(eq(rank(%w), 1), "'w' must have one mode, but has {}", rank(%w))
  cute.assert(eq(size(%w), size(get_shape(%x)[-1])), "'w' has {} weights, but 'x' has {} columns",
              size(%w), size(get_shape(%x)[-1]))
  %limits = cute.make_struct(threads = %threads, thread_bytes = %thread_bytes, registers = %registers, cap = %cap)
  cute.call @launch_rows(@rmsnorm_kernel, %limits, %x, %y, %w)
}

cute.kernel @rmsnorm_kernel(%tiling, %x, %w, %y) {
  %rest = cute.for %chunk = 1 to %tiling[chunks] carry(%sum = convert(0, f32)) {
    %values = cute.call @load_chunk(%tiling, %x, %chunk)
    cute.yield %sum + reduce(%values * %values, add)
  }

  %held = cute.call @load_chunk(%tiling, %x, 0)
  %squares = cute.call @row_reduce(%tiling, %rest + reduce(%held * %held, add), add, 0)
  %mean = cute.div(%squares, convert(%tiling[columns], f32), fast = true)
  %scale = cute.rsqrt(%mean + 1.0e-6, fast = true)

  cute.call @store_chunk(%tiling, %y, 0, %held * %scale * @load_chunk(%tiling, %w, 0))
  cute.for %chunk = 1 to %tiling[chunks] {
    %scaled = cute.mul(@load_chunk(%tiling, %x, %chunk), %scale)
    cute.call @store_chunk(%tiling, %y, %chunk, %scaled * @load_chunk(%tiling, %w, %chunk))
  }
}
