"""Passes a bare address and a length, of which the host function makes a tensor."""

import arrays
import cute_mlir as cute

SOURCE = """
cute.kernel @scale_kernel(%vector, %factor) {
  %i = cute.let(block_idx() * 128 + thread_idx())
  cute.if lt(%i, size(%vector)) {
    cute.store(%vector, %i, %vector[%i] * %factor)
  }
}

cute.func @scale(%data, %length, %factor) {
  %vector = cute.make_tensor(%data, %length)
  cute.launch @scale_kernel(%vector, %factor) grid(ceil_div(%length, 128)) block(128)
}
"""

vector = arrays.random(1000)
expected = vector * 3
if arrays.ON_GPU:
    data = cute.make_ptr(cute.Float32, vector.data_ptr(), cute.AddressSpace.gmem)
else:
    data = cute.make_ptr(cute.Float32, vector.ctypes.data)

# These numbers give only types: their values come with the call.
scale = cute.compile(SOURCE, data, 0, cute.Float32(0))
scale(data, 1000, 3.0)
print(f"{int((vector == expected).sum())} of 1000 elements scaled")
