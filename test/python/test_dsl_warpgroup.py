"""Warpgroup MMA in Python kernels."""

import runpy

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Float16, Float32, Int32, cute, utils
from cute_mlir.cutlass.cute.nvgpu import OperandMajorMode, warpgroup
from cute_mlir.cutlass.cute.nvgpu.warpgroup import Field, OperandSource
from cute_mlir.cutlass.utils import LayoutEnum, hopper_helpers
from dsl_runs import call, launch
from harness import DEVICE, ROOT

ROWS, COLUMNS = LayoutEnum.ROW_MAJOR, LayoutEnum.COL_MAJOR
M, N, K, STAGES = 64, 32, 64, 2


@cute.jit
def staged(source, layout, dtype):
    """The (rows, K, stage) of `source`, converted and put in shared memory."""
    tensor = utils.SmemAllocator().allocate_tensor(dtype, layout.outer, 1024, layout.inner)
    for i in range(cute.arch.thread_idx()[0], cute.size(tensor), 128):
        tensor[i] = source[i]
    return tensor


def product_kernel(a_type, b_type, sum_type, a_layout, b_layout, source):
    @cute.kernel
    def kernel(a, b, d):
        modes = a_layout.sm90_mma_major_mode(), b_layout.sm90_mma_major_mode()
        mma = hopper_helpers.make_trivial_tiled_mma(
            a_type, b_type, *modes, sum_type, (1, 1, 1), (M, N), source
        )
        tile = (M, N, K)
        sA = staged(a, hopper_helpers.make_smem_layout_a(a_layout, tile, a_type, STAGES), a_type)
        sB = staged(b, hopper_helpers.make_smem_layout_b(b_layout, tile, b_type, STAGES), b_type)
        cute.arch.fence_view_async_shared()
        cute.arch.sync_threads()
        mine = mma.get_slice(cute.arch.thread_idx()[0])
        rA = mma.make_fragment_A(mine.partition_A(sA))
        rB = mma.make_fragment_B(mine.partition_B(sB))
        if cutlass.const_expr(source is OperandSource.RMEM):
            cute.autovec_copy(mine.partition_A(sA), rA)
        sums = mma.make_fragment_C(mma.partition_shape_C((M, N)))
        sums.fill(77)
        mma.set(Field.ACCUMULATE, False)
        for stage in cutlass.range(STAGES, unroll_full=source is OperandSource.RMEM):
            warpgroup.fence()
            for k in cutlass.range_constexpr(cute.size(rA, mode=[2])):
                cute.gemm(mma, sums, rA[None, None, k, stage], rB[None, None, k, stage], sums)
                mma.set(Field.ACCUMULATE, True)
            warpgroup.commit_group()
        warpgroup.wait_group(0)
        mine.partition_C(d).store(sums.load())

    return kernel


@pytest.mark.parametrize(
    "case",
    [
        (Float16, Float16, Float32, ROWS, ROWS, OperandSource.SMEM),
        (Float16, Float16, Float16, COLUMNS, ROWS, OperandSource.SMEM),
        (cutlass.BFloat16, cutlass.BFloat16, Float32, ROWS, COLUMNS, OperandSource.RMEM),
        (cutlass.TFloat32, cutlass.TFloat32, Float32, ROWS, ROWS, OperandSource.SMEM),
        (cutlass.Float8E4M3FN, cutlass.Float8E5M2, Float32, ROWS, ROWS, OperandSource.RMEM),
        (cutlass.Int8, cutlass.Uint8, Int32, ROWS, ROWS, OperandSource.SMEM),
    ],
    ids=lambda case: f"{case[0]}-{case[2]}",
)
def test_the_first_product_replaces_the_sums_and_the_others_add(case):
    random = np.random.default_rng(0)
    a = random.integers(-3, 4, (M, K, STAGES)).astype(np.float32)
    b = random.integers(0, 4, (N, K, STAGES)).astype(np.float32)
    d = np.full((M, N), np.nan, np.float32)
    launch(product_kernel(*case), a, b, d, threads=128)
    assert (d == np.einsum("mks,nks->mn", a, b)).all()


@pytest.mark.parametrize(
    ("layout", "extent", "text"),
    [
        (ROWS, 128, "S<3,4,3> o 0 o (8,64):(64,1)"),
        (ROWS, 96, "S<2,4,3> o 0 o (8,32):(32,1)"),
        (COLUMNS, 48, "S<1,4,3> o 0 o (16,8):(1,16)"),
        (COLUMNS, 24, "S<0,4,3> o 0 o (8,8):(1,8)"),
    ],
)
def test_an_atom_has_the_widest_swizzle_that_fits(layout, extent, text):
    kind = hopper_helpers.get_smem_layout_atom(layout, Float16, extent)
    assert str(warpgroup.make_smem_layout_atom(kind, Float16)) == text


def test_the_epilogue_has_a_tile_a_layout_and_a_store():
    tile = hopper_helpers.compute_tile_shape_or_override((128, 256, 64), Float16, True)
    assert tile == (128, 32)
    layout = hopper_helpers.make_smem_layout_epi(Float16, ROWS, tile, 2)
    assert str(cute.coalesce(layout.outer, target_profile=(1, 1, 1))) == "(128,32,2):(32,1,4096)"
    assert hopper_helpers.sm90_get_smem_store_op(COLUMNS, Float16, Float32).op.transpose


def test_the_example_multiplies_ragged_matrices(rng):
    gemm = runpy.run_path(ROOT / "examples/traced/hopper_gemm.py")["hopper_gemm"]
    a, b = (rng.integers(-2, 3, (rows, 328)).astype(np.float16) for rows in (264, 272))
    d = np.full((264, 272), np.nan, np.float16)
    call(gemm, a, b, d)
    np.testing.assert_array_equal(d, a.astype(np.float32) @ b.T.astype(np.float32))


def test_misuses_name_their_cause():
    k, mn = OperandMajorMode.K, OperandMajorMode.MN
    with pytest.raises(cutlass.DSLRuntimeError, match="needs K-major"):
        warpgroup.MmaI8Op(cutlass.Int8, cutlass.Int8, Int32, (64, 8, 32), OperandSource.SMEM, k, mn)
    with pytest.raises(cutlass.DSLRuntimeError, match="cannot multiply Float16 by BFloat16"):
        hopper_helpers.make_trivial_tiled_mma(Float16, cutlass.BFloat16, k, k, Float32, 1, (64, 8))
    with pytest.raises(cutlass.DSLRuntimeError, match="has no field"):
        cute.make_mma_atom(cute.nvgpu.MmaUniversalOp(Float32)).set(Field.ACCUMULATE, True)
    op = warpgroup.MmaF16BF16Op(Float16, Float32, (64, 8, 16), OperandSource.RMEM, k, k)
    with pytest.raises(cutlass.DSLRuntimeError, match="reads B from shared memory"):
        cute.make_tiled_mma(op).make_fragment_B((8, 16))


@pytest.mark.parametrize("written", [1, 2])
def test_registers_that_a_role_makes_start_unwritten_in_each_round(written):
    @cute.kernel
    def kernel(x):
        if x[0] > 0:
            for turn in range(2):
                sums = cute.make_rmem_tensor(4, Int32)
                if turn < x[0]:
                    sums.fill(7)
                x[1] = sums[1]

    x = np.int32([written, 0])
    if written == 2:
        launch(kernel, x)
        assert x[1] == 7
    elif DEVICE == "cpu":
        with pytest.raises(RuntimeError, match="a register that nothing has written"):
            launch(kernel, x)
