"""Kernels that a user adds to a catalogue."""

import cute_mlir as cute
import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import poisoned
from operator_runs import assert_exact, choose, multiply, operands, product


def catalogue_with(file, **description):
    catalogue = ops.Catalogue()
    catalogue.add_kernel(cute.KERNELS / file, name="mine", **description)
    return catalogue


def square(dtype, output, side=256):
    a = np.empty((side, side), dtype)
    return ops.GemmArguments(a, a, np.empty(a.shape, output))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int16, ml_dtypes.float8_e4m3fn])
def test_a_kernel_that_names_no_types_comes_last_for_unusual_ones(dtype):
    description = {"aligned": True, "design": ops.Design((64, 128, 32), stages=4)}
    for types, is_last in (None, True), ([dtype], False):
        catalogue = catalogue_with("gemm_sm80.mlir", input_types=types, **description)
        found = catalogue.get_operators(square(dtype, np.float32))
        assert (choose(found, "mine") is found[-1]) == is_last


def test_a_kernel_is_told_the_types_to_compute_in():
    catalogue = catalogue_with("operator_fma.mlir", fuses=True)
    x = np.full((2, 2), 1 + 2.0**-40)
    for alpha in 1, 2:
        d = multiply("mine", x, x, poisoned((2, 2), np.float64), alpha=alpha, catalogue=catalogue)
        assert_exact(d, alpha * x @ x)


@pytest.mark.parametrize("spelling", [cute.Float64, np.float64, np.dtype("f8"), "f64"], ids=repr)
def test_a_parameter_may_be_a_type(spelling):
    catalogue = catalogue_with("operator_fma.mlir", parameters={"accumulator": spelling})
    a, b = np.array([[2.0**30, 1, -(2.0**30)]], np.float32), np.ones((3, 1), np.float32)
    assert multiply("mine", a, b, poisoned((1, 1), np.float32), catalogue=catalogue) == 1
    operator = choose(catalogue.get_operators(square(np.float32, np.float32)), "mine")
    assert operator.metadata.accumulator_type is cute.Float64


def test_a_fixed_accumulator_that_is_too_narrow():
    catalogue = catalogue_with("operator_fma.mlir", parameters={"accumulator": np.float32})
    reasons = catalogue.explain(square(np.float64, np.float64))
    assert reasons["mine"] == "it accumulates in 32 bits, not in f64"


@pytest.mark.parametrize(
    ("file", "scheduler", "design", "has_workspace"),
    [
        ("operator_sm80.mlir", "@atomic_scheduler", {"tile_scheduler": "atomic"}, True),
        ("operator_sm80.mlir", "@atomic_scheduler", {"tile_scheduler": "my_own"}, True),
        ("operator_sm80.mlir", None, {"split_k": True}, True),
        ("operator_sm80.mlir", None, {}, False),
        ("gemm_sm80.mlir", None, {"tile_scheduler": "atomic", "split_k": True}, False),
    ],
)
def test_a_kernel_gets_the_workspace_that_it_can_take(rng, file, scheduler, design, has_workspace):
    catalogue = catalogue_with(
        file,
        parameters={"tile": (64, 64, 32)} | ({"scheduler": scheduler} if scheduler else {}),
        aligned=True,
        design=ops.Design((64, 64, 32), **design),
    )
    a, b, d = operands(rng, 200, 136, 256)
    assert_exact(multiply("mine", a, b, d, catalogue=catalogue), product(a, b))
    args = ops.GemmArguments(a, b, d)
    assert bool(choose(catalogue.get_operators(args), "mine").workspace_size(args)) == has_workspace


def test_lists_of_types():
    catalogue = catalogue_with("gemm_sm80.mlir", input_types=[], output_types="f16")
    assert catalogue.variants()[-1][3:5] == ((), (cute.Float16,))
    reasons = catalogue.explain(square(np.float16, np.float16))
    assert reasons["mine"] == "'a' holds f16, but it takes no type"


def test_what_could_never_run_is_refused():
    with pytest.raises(RuntimeError, match="is not a file"):
        catalogue_with("lib")
    with pytest.raises(ValueError, match="a parameter of 'mine'"):
        catalogue_with("gemm_sm80.mlir", parameters={"tile": object()})
