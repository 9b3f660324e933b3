"""Compiles a host function from a description of its tensor, then calls it with a real one."""

import cute_mlir as cute
import numpy as np

SOURCE = """
cute.func @show(%tensor) {
  cute.print_tensor(%tensor)
}
"""

# Host code can read only the CPU's memory, whose space is generic.
fake = cute.make_fake_compact_tensor(
    cute.Float32, (3, 4), stride_order=(1, 0), memspace=cute.AddressSpace.generic
)
print(fake.layout)
show = cute.compile(SOURCE, fake)
show(np.arange(12, dtype=np.float32).reshape(3, 4))
