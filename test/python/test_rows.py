"""kernels/softmax.mlir and rmsnorm.mlir, and the reductions beneath them, against NumPy."""

import shutil

import numpy as np
import pytest
from harness import Tensor, in_kernel, poisoned
from ml_dtypes import bfloat16

# Half a unit in the last place of the narrow types, and the error of f32 arithmetic.
TOLERANCE = {np.float32: 4e-6, np.float16: 2**-11 + 4e-6, bfloat16: 2**-8 + 4e-6}
SMALLEST = {np.float32: 2e-38, np.float16: 6e-8, bfloat16: 2e-38}

SHAPES = [
    ((1,), np.float32),
    ((1, 1), bfloat16),
    ((37, 3), np.float16),
    ((19, 64), bfloat16),  # several rows in a warp, and a partial last block
    ((2, 3, 1000), np.float32),
    ((3, 4096), np.float16),
    ((3, 4099), bfloat16),
    ((2, 50257), np.float32),  # longer than a block holds
    ((2, 70000), bfloat16),
]


def softmax(x):
    x = x.astype(np.float64)
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def rmsnorm(x, w):
    x = x.astype(np.float64)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w.astype(np.float64)


def assert_close(actual, expected):
    kind = actual.dtype.type
    np.testing.assert_allclose(actual.astype(np.float64), expected, TOLERANCE[kind], SMALLEST[kind])


def normal(rng, shape, dtype):
    return (2 * rng.standard_normal(shape)).astype(dtype)


def run_both(run, x, w, y, options="", flags=()):
    """Checks each kernel from x into y."""
    tensors = {"x": Tensor(x, options), "y": Tensor(y, options)}
    assert_close(run("softmax.mlir", *flags, **tensors)["y"], softmax(x))
    assert_close(run("rmsnorm.mlir", *flags, w=Tensor(w, options), **tensors)["y"], rmsnorm(x, w))


@pytest.mark.parametrize(("shape", "dtype"), SHAPES)
def test_static_shapes(run, rng, shape, dtype):
    x, w = normal(rng, shape, dtype), normal(rng, shape[-1], dtype)
    run_both(run, x, w, poisoned(shape, dtype))


# Short and long rows, with vectors and without: each has a kernel of its own.
@pytest.mark.parametrize(
    "dtype",
    [bfloat16, *(pytest.param(t, marks=pytest.mark.long) for t in (np.float16, np.float32))],
)
@pytest.mark.parametrize("shape", [(37, 3), (19, 64), (3, 1000), (2, 50257), (2, 70000)])
def test_dynamic_shapes(run, rng, shape, dtype):
    x, w = normal(rng, shape, dtype), normal(rng, shape[-1], dtype)
    run_both(run, x, w, poisoned(shape, dtype), ":dynamic")


@pytest.mark.parametrize("shape", [(5, 24), (2, 33000)])
def test_the_checker_finds_nothing(run, rng, shape):
    x, w = normal(rng, shape, np.float16), normal(rng, shape[-1], np.float16)
    run_both(run, x, w, poisoned(shape, np.float16), flags=["--check"])


VIEWS = {
    "padded": lambda a: a[:, :99],
    "one_column_in": lambda a: a[:, 1:97],
    "backwards": lambda a: a[::-2, ::-1],
    "columns": lambda a: a.T,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(run, rng, view):
    x, y = view(normal(rng, (9, 104), np.float16)), view(poisoned((9, 104), np.float16))
    run_both(run, x, normal(rng, 2 * x.shape[-1], np.float32)[::2], y)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    ("x", "w"),
    [("?x?xbf16", "?xf32"), ("?x?x?xbf16", "?xbf16"), ("?x?xf16:strides=(?,?)", "?xf16")],
)
def test_nothing_spills(run, x, w):
    flags = ["--emit", "cubin", "-o", run.folder / "kernel.cubin"]
    assert run.compile("softmax.mlir", *flags, x=x, y=x).stderr == ""
    assert run.compile("rmsnorm.mlir", *flags, x=x, w=w, y=x).stderr == ""


@pytest.mark.parametrize("shape", [(0, 8), (8, 0)])
def test_empty(run, shape):
    x, y = np.zeros((2, *shape), np.float32)
    assert run("softmax.mlir", x=x, y=y)["y"].shape == shape


def test_in_place(run, rng):
    x, w = normal(rng, (3, 20000), np.float32), normal(rng, 20000, np.float32)
    assert_close(run("softmax.mlir", x=x, y=x)["y"], softmax(x))
    assert_close(run("rmsnorm.mlir", x=x, w=w, y=x)["y"], rmsnorm(x, w))


@pytest.mark.parametrize("columns", [40, 40000])
def test_softmax_of_extreme_values(run, rng, columns):
    x = normal(rng, (9, columns), np.float32)
    largest = np.finfo(np.float32).max
    x[0] += 10000
    x[1] *= 1e30
    x[2, :-1] = -np.inf
    x[3, 1:] = -np.inf
    x[4] = -largest
    x[5, 0], x[5, -1] = -largest, largest
    x[6] = -np.inf  # these three rows are all NaN
    x[7, -1] = np.inf
    x[8, -1] = np.nan
    assert_close(run("softmax.mlir", x=x, y=np.ones_like(x))["y"], softmax(x))


def test_rmsnorm_of_tiny_values_uses_epsilon(run, rng):
    x, w = normal(rng, (2, 300), np.float32) * np.float32(1e-4), normal(rng, 300, np.float32)
    x[1] = 0
    assert_close(run("rmsnorm.mlir", x=x, w=w, y=poisoned(x.shape, x.dtype))["y"], rmsnorm(x, w))


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("softmax", "4x8xi32 4x8xi32", "'x' must hold f32, f16 or bf16, but holds i32"),
        ("softmax", "4x8xf32 4x8xf16", "'x' holds f32, but 'y' holds f16"),
        ("softmax", "4x8xf32 4x9xf32", "'x' has extent 8 in mode 1, but 'y' has 9"),
        ("softmax", "4x8xf32 4x8xf32:strides=(0,1)", "the output 'y' has stride 0 in mode 0"),
        ("rmsnorm", "4x8xf32 7xf32:dynamic 4x8xf32", "'w' has 7 weights, but 'x' has 8 columns"),
        ("rmsnorm", "4x8xf32 1x8xf32 4x8xf32", "'w' must have one mode, but has 2"),
    ],
)
def test_bad_arguments(run, kernel, arguments, message):
    flags = [word for value in arguments.split() for word in ("--arg", value)]
    assert message in run.fails(f"{kernel}.mlir", *flags)


def test_a_block_reduces_in_a_loop(run, rng):
    source = 'cute.import "lib/reduce.mlir"' + in_kernel(
        "%x, %y",
        """cute.for %i = 0 to 3 {
             cute.store(%y, (%i, thread_idx()), @block_reduce(%x[%i, thread_idx()], min, 1000))
           }""",
        threads=96,
    )
    x = rng.integers(1, 1000, (3, 96), np.int32)
    y = run(source, "--check", x=x, y=poisoned(x.shape, x.dtype))["y"]
    np.testing.assert_array_equal(y, np.broadcast_to(x.min(1, keepdims=True), x.shape))
