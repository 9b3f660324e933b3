"""A copy whose kernel takes a struct. It is compiled once, for any length.

With --enable-tvm-ffi the calls go through TVM-FFI.
"""

import sys
from dataclasses import dataclass

import arrays
import cute_mlir as cute

SOURCE = """
cute.kernel @copy_kernel(%job) {
  %i = cute.let(block_idx() * %job[threads] + thread_idx())
  cute.if lt(%i, size(%job[destination])) {
    cute.store(%job[destination], %i, %job[source][%i])
  }
}

cute.func @memcpy(%job) {
  %blocks = cute.ceil_div(size(%job[destination]), %job[threads])
  cute.launch @copy_kernel(%job) grid(%blocks) block(%job[threads])
}
"""


@dataclass(frozen=True)
class Job:
    threads: cute.Constexpr[int]
    source: object
    destination: object


# One symbol serves both tensors, so every call checks that their lengths agree.
vector = cute.make_fake_compact_tensor(cute.Float32, (cute.sym_int32(),))
memcpy = cute.compile(SOURCE, Job(128, vector, vector), options=sys.argv[1:])

for length in (1024, 1000):
    source, destination = arrays.random(length), arrays.random(length)
    memcpy(Job(128, source, destination))
    print(f"{int((destination == source).sum())} of {length} elements copied")
