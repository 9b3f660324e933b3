"""c = a + b, for row-major matrices whose rows are whole vectors of 16 bytes.

Each thread adds one vector. add.mlir is the same kernel.
"""

from typing import Any

from cute_mlir.cutlass import cute

THREADS = (1, 128)


@cute.kernel
def add_kernel(copy: cute.TiledCopy, a: cute.Tensor, b: cute.Tensor, c: cute.Tensor) -> None:
    thread, _, _ = cute.arch.thread_idx()
    column, row, _ = cute.arch.block_idx()
    mine = copy.get_slice(thread)

    def part(tensor: cute.Tensor) -> Any:
        return mine.partition_S(cute.local_tile(tensor, copy.tiler_mn, (row, column)))

    places = part(cute.make_identity_tensor(c.shape))
    if cute.elem_less(places[0], c.shape):
        part(c).store(part(a).load() + part(b).load())


@cute.jit
def add(a: cute.Tensor, b: cute.Tensor, c: cute.Tensor) -> None:
    vector = 128 // c.element_type.width
    assert a.shape == b.shape == c.shape and c.shape[1] % vector == 0
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), c.element_type)
    copy = cute.make_tiled_copy_tv(atom, cute.make_layout(THREADS), cute.make_layout((1, vector)))
    rows, columns = cute.ceil_div(c.shape, cute.shape(copy.tiler_mn))
    add_kernel(copy, a, b, c).launch(grid=(columns, rows), block=copy.size)


if __name__ == "__main__":
    import numpy as np

    a, b, c = np.random.default_rng(0).normal(size=(3, 5, 1000)).astype(np.float32)
    add(*(cute.runtime.from_dlpack(x, assumed_align=16) for x in (a, b, c)))
    np.testing.assert_array_equal(c, a + b)
    print("PASS")
