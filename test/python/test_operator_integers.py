"""Operators on integers: the range of their sums, their rounding and their overflow."""

import shutil

import cute_mlir as cute
import cute_mlir.operators as ops
import numpy as np
import pytest
from harness import poisoned
from operator_runs import multiply


def dot(x, y, k, dtype, output, **options):
    """The sum of k products of x and y."""
    a, b = np.full((1, k), x, dtype), np.full((k, 1), y, dtype)
    return multiply("", a, b, poisoned((1, 1), output), **options).item()


@pytest.mark.parametrize(
    ("x", "y", "k", "dtype", "output"),
    [
        (3 * 10**9, 1, 1, np.uint32, np.uint64),
        (3 * 10**9, 1, 1, np.uint32, np.float64),
        (2**63 + 2048, 1, 1, np.uint64, np.float64),
        (10**5, -(10**5), 2, np.int32, np.int64),
        (30000, 30000, 4, np.int16, np.float32),
        (255, 255, 34000, np.uint8, np.int64),
        (2**62 + 1, 1, 1, np.int64, np.int64),
    ],
)
def test_a_sum_that_d_holds_is_exact(x, y, k, dtype, output):
    assert dot(x, y, k, dtype, output) == x * y * k


@pytest.mark.parametrize(
    ("x", "y", "k", "dtype", "output", "options", "expected"),
    [
        (0, 0, 1, np.int8, np.int32, {"c": np.array(2**24 + 1, np.int32)}, 2**24 + 1),
        (127, 127, 2049, np.int8, np.int32, {"activation": "relu"}, 33048321),
        (127, 127, 2049, np.int8, np.int32, {"bias": np.zeros(1, np.int32)}, 33048321),
        (3 * 10**9, 1, 1, np.uint32, np.uint32, {"activation": "relu"}, 3 * 10**9),
        (30000, 30000, 4, np.int16, np.uint32, {"activation": "relu"}, 36 * 10**8),
        (10**9, 1, 1, np.int32, np.int32, {"alpha": 0.1}, 10**8),
    ],
)
def test_an_epilogue_loses_no_bit(x, y, k, dtype, output, options, expected):
    assert dot(x, y, k, dtype, output, **options) == expected


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_results_round_to_nearest_even(dtype):
    for x, alpha, expected in (3, 0.9, 3), (-3, 0.9, -3), (5, 0.5, 2), (7, 0.5, 4):
        assert dot(x, 1, 1, dtype, np.int32, alpha=alpha) == expected


def test_plain_sums_wrap_and_an_epilogue_saturates():
    assert dot(10, 10, 2, np.int8, np.int8) == -56
    assert dot(10, 10, 2, np.int8, np.int8, activation="relu") == 127
    assert dot(10**5, 10**5, 1, np.int32, np.int32) == 10**10 % 2**32
    assert (
        dot(10**5, 10**5, 1, np.int32, np.int32, alpha=0.125, accumulator_type=np.int64)
        == 125 * 10**7
    )


@pytest.mark.parametrize(
    ("dtype", "output", "accumulator"),
    [
        (np.int8, np.int32, cute.Int32),
        (np.uint8, np.int32, cute.Uint32),
        (np.int8, np.float16, cute.Int64),
        (np.uint16, np.uint64, cute.Uint64),
    ],
)
@pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
def test_metadata_has_the_type_of_the_sums(dtype, output, accumulator):
    a, d = np.zeros((64, 64), dtype), np.zeros((64, 64), output)
    args = ops.GemmArguments(a, a, d, c=d, scale_b=np.ones(64, np.float32), activation="relu")
    operator = ops.get_operators(args, 80)[0]
    assert operator.metadata.accumulator_type is accumulator
    if shutil.which("ptxas"):
        assert operator.compile(args, "cuda").cubin
