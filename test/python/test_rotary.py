"""`rotary.mlir`, against float64 and under the checker."""

import numpy as np
import pytest
from harness import poisoned
from ml_dtypes import bfloat16


def rotated(x, cos, sin):
    first, second = np.split(x.astype(np.float64), 2, -1)
    return x * cos.astype(np.float64) + np.concatenate([-second, first], -1) * sin


@pytest.mark.parametrize(
    ("width", "dtype", "rounding"), [(48, bfloat16, 2**-8), (6, np.float32, 2**-23)]
)
@pytest.mark.parametrize("transposed", [False, True])
def test_the_map_and_its_transpose(run, rng, width, dtype, rounding, transposed):
    x = rng.standard_normal((2, 3, 19, width)).astype(dtype).transpose(0, 2, 1, 3)
    cos, sin = (rng.standard_normal((19, 1, width)).astype(dtype) for _ in range(2))
    # Row i of a position's matrix is the image of unit vector i.
    matrices = rotated(np.eye(width), cos, sin.astype(np.float64))
    expected = np.einsum(f"bshi,s{'ji' if transposed else 'ij'}->bshj", x.astype(float), matrices)
    tables = {"cos": np.broadcast_to(cos, x.shape), "sin": np.broadcast_to(sin, x.shape)}
    y = poisoned(x.shape, dtype)
    y = run("rotary.mlir", "--check", x=x, y=y, transposed=transposed, **tables)["y"]
    np.testing.assert_allclose(y.astype(np.float64), expected, rounding, 1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": "6x8xf16"}, "'x' must have four extents"),
        ({"x": "1x2x3x7xf16"}, "must be static and even, not 7"),
        ({"sin": "1x1x3x8xf16"}, "'x' has extent 2 in mode 1, but 'sin' has 1"),
        ({"y": "%cos"}, "the output 'y' overlaps 'cos'"),
    ],
)
def test_bad_input_is_named(run, changes, message):
    given = dict.fromkeys(["x", "cos", "sin", "y"], "1x2x3x8xf16") | changes
    assert message in run.fails("rotary.mlir", **given)
