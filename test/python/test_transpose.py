"""kernels/transpose.mlir against NumPy."""

import re

import numpy as np
import pytest
from harness import Tensor, poisoned
from ml_dtypes import bfloat16

SHAPES = [
    ((1, 1), np.float32),
    ((1, 70), np.float16),
    ((70, 1), np.float32),
    ((128, 192), np.float32),
    ((136, 264), bfloat16),
    ((131, 67), np.float32),
    ((67, 131), np.float16),
    ((66, 70), np.float16),
    ((144, 48), np.uint8),
    ((70, 66), np.float64),
]


def numbers(rng, shape, dtype):
    return (255 * rng.random(shape)).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [(*case, "") for case in SHAPES]
    + [(*case, ":dynamic") for case in SHAPES if case[1] is np.float32],
)
def test_shapes(run, rng, shape, dtype, options):
    src, dst = numbers(rng, shape, dtype), poisoned(shape[::-1], dtype)
    result = run("transpose.mlir", "--check", src=Tensor(src, options), dst=Tensor(dst, options))
    np.testing.assert_array_equal(result["dst"], src.T)


VIEWS = {
    "padded": (lambda a: a[:70, :99], lambda a: a[:99, :70]),
    "one_column_in": (lambda a: a[:70, 1:97], lambda a: a[:96, :70]),
    "column_major": (lambda a: a.T[:70], lambda a: a.T[:, :70]),
    "same_way": (lambda a: a[:70], lambda a: a[:70].T),
    "strided": (lambda a: a[::-1, ::2], lambda a: a[::2, ::-1]),
}


@pytest.mark.parametrize("views", VIEWS.values(), ids=VIEWS)
def test_views(run, rng, views):
    src = views[0](numbers(rng, (104, 104), np.float16))
    dst = views[1](poisoned((104, 104), np.float16))
    np.testing.assert_array_equal(run("transpose.mlir", src=src, dst=dst)["dst"], src.T)


def test_empty(run):
    src, dst = np.zeros((0, 5), np.float32), np.zeros((5, 0), np.float32)
    assert run("transpose.mlir", src=src, dst=dst)["dst"].shape == (5, 0)


@pytest.mark.parametrize(
    ("src", "dst", "message"),
    [
        ("4x8xf32", "4x8xf32", "'src' has extent 4 in mode 0, but 'dst, transposed,' has 8"),
        ("4x8xf32", "8x4xf16", "'src' holds f32, but 'dst' holds f16"),
        ("2x4x8xf32", "8x4xf32", "'src' has 3 modes and 'dst' has 2"),
        ("8x8xf32", "%src", "cannot transpose in place"),
        ("4x8xi4", "8x4xi4", "cannot transpose packed i4"),
    ],
)
def test_bad_arguments(run, src, dst, message):
    assert message in run.fails("transpose.mlir", src=src, dst=dst)


@pytest.mark.simulator
@pytest.mark.parametrize("matrix", ["128x128xf32", "128x128xbf16", "67x67xf32", "67x67xf16"])
def test_no_bank_conflicts(run, matrix):
    report = run("transpose.mlir", "--check", "--memory-report", src=matrix, dst=matrix).stderr
    assert re.findall(r"shared (\w+): .* (\d+) bank conflicts", report) == [
        ("store", "0"),
        ("load", "0"),
    ]
