"""`projections.mlir`, against float64 and under the checker."""

import numpy as np
import pytest
from harness import poisoned
from ml_dtypes import bfloat16

ROUNDING = {np.float16: 2**-11, bfloat16: 2**-8}


def layers(rng, dtype, rows, depth, **columns):
    """An x, and for each suffix a weight with padded rows, a bias and an output."""
    made = {"x": (rng.standard_normal((rows, depth)) / max(1, depth) ** 0.5).astype(dtype)}
    for name, count in columns.items():
        suffix = name.removeprefix("w")
        made[name] = rng.standard_normal((count, depth + 8)).astype(dtype)[:, :depth]
        made[f"bias{suffix}"] = rng.standard_normal(count).astype(dtype)
        made[f"y{suffix}"] = poisoned((rows, count), dtype)
    return made


def product(x, w, bias):
    return x.astype(np.float64) @ w.astype(np.float64).T + bias.astype(np.float64)


def assert_close(got, expected):
    np.testing.assert_allclose(got.astype(np.float64), expected, ROUNDING[got.dtype.type], 2e-5)


@pytest.mark.parametrize(("rows", "depth"), [(1, 2056), pytest.param(8, 8, marks=pytest.mark.long)])
def test_three_layers(run, rng, rows, depth):
    given = layers(rng, bfloat16, rows, depth, w=70, w2=17, w3=1)
    result = run("projections.mlir", "--check", env={"CUTE_SIM_SMS": "3"}, **given)
    for n in "", "2", "3":
        assert_close(result[f"y{n}"], product(given["x"], given[f"w{n}"], given[f"bias{n}"]))


def test_a_gate_and_a_residual(run, rng):
    given = layers(rng, np.float16, 5, 200, w=43)
    gate = layers(rng, np.float16, 5, 200, w=43)
    residual = rng.standard_normal((43, 5)).astype(np.float16).T
    more = {"gate": gate["w"], "gate_bias": gate["bias"], "residual": residual}
    y = run("projections.mlir", "--check", **given, **more)["y"]
    gates, ups = (product(given["x"], layer["w"], layer["bias"]) for layer in (gate, given))
    assert_close(y, gates / (1 + np.exp(-gates)) * ups + residual)


def test_a_norm(run, rng):
    """The weights pick single columns, from more steps than there are stages."""
    x = (rng.standard_normal((3, 6152)) * [[1], [300], [0.01]]).astype(np.float16)
    norm, picks = rng.standard_normal(6152).astype(np.float32), np.arange(7, 6152, 256)
    y = poisoned((3, 25), np.float16)
    w = (picks[:, None] == np.arange(6152)).astype(np.float16)
    y = run("projections.mlir", "--check", x=x, w=w, y=y, norm=norm, eps=1e-4)["y"]
    wide = x.astype(np.float64)
    assert_close(y, (wide / np.sqrt((wide**2).mean(1, keepdims=True) + 1e-4) * norm)[:, picks])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": "9x64xf16", "y": "9x24xf16"}, "'x' must have 1 to 8 rows"),
        ({"x": "2x60xf16", "w": "24x60xf16"}, "multiple of 8, but is (2,60)"),
        ({"x": "2x64xf32"}, "'x' must hold f16 or bf16"),
        ({"w": "24x72xf16"}, "'w' must have the shape (24,64), not (24,72)"),
        ({"w": "24x64xbf16"}, "'x' holds f16, but 'w' holds bf16"),
        ({"w": "24x64xf16:strides=(1,24)"}, "'w' must be contiguous along K"),
        ({"w2": "8x64xf16"}, "'y2' must be a tensor"),
        ({"bias": "23xf16"}, "'bias' must have the shape (24), not"),
        ({"gate": "8x64xf16"}, "'gate' must have the shape (24,64), not (8,64)"),
        ({"w": "64x64xf16", "y": "%x"}, "the output 'y' overlaps 'x'"),
        ({"w2": "24x64xf16", "y2": "%y"}, "the output 'y2' overlaps 'y'"),
    ],
)
def test_bad_input_is_named(run, changes, message):
    given = {"x": "2x64xf16", "w": "24x64xf16", "y": "2x24xf16"} | changes
    assert message in run.fails("projections.mlir", **given)
