"""Python's tiled copies whose tiles have an order, and Blackwell's copies of byte matrices."""

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import DSLRuntimeError, Float16, Uint8, cute, utils
from cute_mlir.cutlass.cute.nvgpu import warp
from cute_mlir.cutlass.cute.runtime import from_dlpack


@pytest.mark.simulator
def test_bytes_pass_through_both_matrix_copies(rng):
    @cute.kernel
    def kernel(x, y):
        thread, _, _ = cute.arch.thread_idx()
        smem = utils.SmemAllocator()
        first, second = (smem.allocate_tensor(Uint8, x.layout, 16) for _ in "12")
        load = cute.make_copy_atom(warp.LdMatrix16x16x8bOp(True, 1), Uint8)
        loads = cute.make_cotiled_copy(load, load.layout_dst_tv, x.layout)
        store = cute.make_copy_atom(warp.StMatrix16x8x8bOp(True, 2), Uint8)
        stores = cute.make_cotiled_copy(store, store.layout_src_tv, x.layout)
        stores = cute.make_tiled_copy(store, stores.layout_src_tv_tiled, stores.tiler_mn)
        values = cute.make_rmem_tensor((8, 1, 1), Uint8)
        first[thread // 2, None].store(x[thread // 2, None].load())
        cute.arch.sync_warp()
        cute.copy(loads, loads.get_slice(thread).partition_S(first), values)
        # The two atoms number a thread's values differently.
        turned = cute.make_tensor(values.iterator, cute.make_layout((2, 2, 2), stride=(1, 4, 2)))
        ordered = cute.make_rmem_tensor((8, 1, 1), Uint8)
        for i in cutlass.range_constexpr(8):
            ordered[i] = turned[i]
        cute.copy(stores, ordered, stores.get_slice(thread).partition_D(second))
        cute.arch.sync_warp()
        y[thread // 2, None].store(second[thread // 2, None].load())

    @cute.jit
    def host(x, y):
        kernel(x, y).launch(grid=1, block=32)

    x, y = rng.integers(0, 256, (16, 16), np.uint8), np.zeros((16, 16), np.uint8)
    tensors = from_dlpack(x), from_dlpack(y)
    cute.compile(host, *tensors, options="--check --gpu-arch sm_100a")(*tensors)
    np.testing.assert_array_equal(y, x.reshape(4, 2, 2, 16).swapaxes(0, 1).reshape(16, 16))


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(warp.LdMatrix8x8x16bOp(True), Uint8), (warp.StMatrix16x8x8bOp(True), Float16)],
)
def test_a_matrix_copy_transposes_one_width(op, dtype):
    with pytest.raises(DSLRuntimeError, match="it transposes"):
        cute.compile(cute.jit(lambda: cute.make_copy_atom(op, dtype)))
