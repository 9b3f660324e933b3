"""The GEMM kernels, against NumPy in float64."""

import shutil

import ml_dtypes
import numpy as np
import pytest
from harness import Tensor, poisoned

KERNELS = ["gemm_sm80.mlir", "gemm_sm90.mlir"]
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


def laid_out(values, dtype, column_major=False):
    """The matrices with their lines padded to 16 bytes. The padding is NaN."""
    source = values.swapaxes(-1, -2) if column_major else values
    length = source.shape[-1]
    view = poisoned((*source.shape[:-1], -(-length // 8) * 8), dtype)[..., :length]
    view[...] = source
    return view.swapaxes(-1, -2) if column_major else view


def multiply(
    run, kernel, a, b, dtype, majors="rcr", output=None, options="", flags=(), **constants
):
    """`majors` says for a, b and d whether rows or columns are contiguous."""
    blank = np.full((*a.shape[:-1], b.shape[-1]), np.nan)
    arrays = zip("abd", (a, b, blank), (dtype, dtype, output or dtype), majors, strict=True)
    tensors = {n: Tensor(laid_out(x, t, major == "c"), options) for n, x, t, major in arrays}
    return run(kernel, *flags, **tensors, **constants)["d"]


def integers(rng, m, n, k, batch, low=-1, high=1):
    shapes = (batch, m, k), (batch, k, n)
    return [rng.integers(low, high + 1, shape).astype(np.float64) for shape in shapes]


def assert_rounded_once(d, a, b):
    np.testing.assert_array_equal(d.astype(np.float64), (a @ b).astype(d.dtype).astype(np.float64))


@every_kernel
@pytest.mark.parametrize(
    "shape",
    [(256, 512, 1024, 1), (256, 512, 64, 2), (1, 8, 8, 1), (1, 1, 1, 1), (131, 261, 77, 2)],
    ids=str,
)
def test_exact_on_small_integers(run, rng, kernel, shape):
    a, b = integers(rng, *shape)
    assert_rounded_once(multiply(run, kernel, a, b, np.float16), a, b)


@every_kernel
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_large_sums_are_rounded_once(run, rng, kernel, dtype):
    a, b = integers(rng, 64, 72, 520, 1, low=1, high=4)
    assert (a @ b).min() > 2048
    assert_rounded_once(multiply(run, kernel, a, b, dtype), a, b)


@every_kernel
@pytest.mark.parametrize("majors", ["rrr", "ccr", "crr", "rcc"])
def test_either_mode_may_be_contiguous_at_run_time_sizes(run, rng, kernel, majors):
    a, b = integers(rng, 150, 270, 140, 2)
    d = multiply(run, kernel, a, b, np.float16, majors, options=":dynamic", flags=["--check"])
    assert_rounded_once(d, a, b)


@every_kernel
@pytest.mark.parametrize(
    ("dtype", "output", "step"),
    [
        (np.float16, np.float16, 2.0**-11),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16, 2.0**-8),
        (np.float16, np.float32, 2.0**-24),
    ],
)
def test_random_data_is_within_rounding(run, rng, kernel, dtype, output, step):
    a, b = (
        rng.standard_normal(s).astype(dtype).astype(np.float64) for s in [(200, 333), (333, 90)]
    )
    d = multiply(run, kernel, a, b, dtype, output=output).astype(np.float64)
    bound = step * np.abs(a @ b) + 2.0**-20 * (np.abs(a) @ np.abs(b))
    assert (np.abs(d - a @ b) <= bound).all()


@pytest.mark.parametrize(
    ("kernel", "constants"),
    [
        ("gemm_sm90.mlir", {"tile": "(64,64,64)", "cluster": "(1,1)", "stages": 2}),
        ("gemm_sm90.mlir", {"tile": "(128,192,64)", "cluster": "(2,2)", "stages": 3}),
        ("gemm_sm90.mlir", {"tile": "(256,128,32)", "cluster": "(1,2)", "band": 1}),
        ("gemm_sm80.mlir", {"tile": "(64,128,32)", "stages": 4, "warps": "(1,4)"}),
        ("gemm_sm80.mlir", {"tile": "(128,256,64)", "stages": 2, "warps": "(2,4)"}),
    ],
)
@pytest.mark.parametrize("majors", ["rcr", "crr"])
def test_other_tilings(run, rng, kernel, constants, majors):
    a, b = integers(rng, 520, 400, 200, 1)
    assert_rounded_once(multiply(run, kernel, a, b, np.float16, majors, **constants), a, b)


@every_kernel
@pytest.mark.parametrize("shape", [(5, 16, 0, 1), (0, 16, 8, 1), (8, 8, 8, 0)], ids=str)
def test_empty_modes(run, rng, kernel, shape):
    a, b = integers(rng, *shape)
    assert_rounded_once(multiply(run, kernel, a, b, np.float16, "rrr"), a, b)


@pytest.mark.gpu
@every_kernel
@pytest.mark.parametrize("majors", ["rcr", "crr"])
def test_many_tiles_for_each_block(run, rng, kernel, majors):
    a, b = integers(rng, 4000, 4008, 520, 2)
    assert_rounded_once(multiply(run, kernel, a, b, np.float16, majors, options=":dynamic"), a, b)


@every_kernel
@pytest.mark.parametrize(
    ("b", "message"),
    [
        ("24x8xf16", "K is 16 in 'a', but 24 in 'b'"),
        ("16x8xbf16", "'a' holds f16, but 'b' holds bf16"),
        (
            "16x8xf16:strides=(12,1)",
            "the lines of 'b' must start on 16 bytes, but it has a stride of 12",
        ),
        ("16x8xf16:strides=(16,2)", "'b' must be contiguous along its rows or columns"),
        ("16x8xf16:offset=1", "'b' must start on 16 bytes"),
        ("16xf16", "'b' must be a matrix or a batch of them"),
    ],
)
def test_bad_operands_are_named(run, kernel, b, message):
    assert message in run.fails(kernel, a="8x16xf16", b=b, d="8x8xf16")


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"stages": "1"}, "needs at least 2 stages, but got 1"),
        ({"band": "0"}, "a band needs at least one row of tiles, but has 0"),
        (
            {"tile": "(64,136,64)", "cluster": "(16,1)"},
            "16 blocks cannot each load a multiple of 8 of a tile's 136 rows",
        ),
    ],
)
def test_hopper_kernel_refuses_bad_parameters(run, parameters, message):
    assert message in run.fails("gemm_sm90.mlir", **dict.fromkeys("abd", "8x8xf16"), **parameters)


def test_hopper_kernel_names_the_target_that_it_needs(run):
    tensors = dict.fromkeys("abd", "64x64xf16")
    result = run.compile("gemm_sm90.mlir", "--target", "sm_80", status=1, **tensors)
    assert "needs sm_90a, but the target is sm_80" in result.stderr


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    ("kernel", "target"),
    [("gemm_sm80.mlir", "sm_80"), ("gemm_sm80.mlir", "sm_90a"), ("gemm_sm90.mlir", "sm_90a")],
)
@pytest.mark.parametrize("b", ["?x?x?xbf16", "?x?x?xbf16:strides=(?,1,?)"])
def test_assembles_with_no_spill_and_no_serialised_wgmma(run, tmp_path, kernel, target, b):
    """Either would be a warning."""
    flags = "--target", target, "--emit", "cubin", "-o", tmp_path / "gemm.cubin"
    assert run.compile(kernel, *flags, a="?x?x?xbf16", b=b, d="?x?x?xbf16").stderr == ""
