"""FP8 GEMMs with scales for each 128 along K, against NumPy in float64."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import CHECKED, assert_exact, integers, multiply, operands

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu
E4M3 = ml_dtypes.float8_e4m3fn
AMPERE = "sm80_64x64x64_1x1_static"


def scaled(rng, m, n, k, batch=2):
    """a, b, d, the options and the product."""
    a, b, d = operands(rng, m, n, k, batch, E4M3, np.float32)
    scale_a = integers(rng, (m, -(-k // 128)), np.float32, 4) / 2
    scale_b = integers(rng, (batch, -(-k // 128), -(-n // 128)), np.float32, 4)
    x = a.astype(np.float64) * scale_a.repeat(128, 1)[:, :k]
    y = b.astype(np.float64) * scale_b.repeat(128, 1).repeat(128, 2)[:, :k, :n]
    return a, b, d, {"scale_a": scale_a, "scale_b": scale_b, "scale_block": 128}, x @ y


@pytest.mark.parametrize("variant", ["scaled_sm90_64x64x128_1x1_static_split", AMPERE])
def test_exact_at_ragged_sizes_with_a_column_major_output(rng, variant):
    a, b, _, scales, expected = scaled(rng, 81, 200, 600)
    d, bias = poisoned((2, 200, 81), np.float32).swapaxes(1, 2), integers(rng, 200, np.float32, 9)
    assert_exact(
        multiply(variant, a, b, d, **scales, bias=bias, catalogue=CHECKED), expected + bias
    )


@pytest.mark.parametrize(
    "variant",
    ["grouped_scaled_sm90_128x128x128_1x2_static", pytest.param(AMPERE, marks=long_on_simulator)],
)
def test_each_group_has_its_scales(rng, variant):
    a, b, d, scales, _ = scaled(rng, 150, 328, 272, 3)
    ends = np.array([41, 41, 150], np.int32)
    x = a[0].astype(np.float64) * scales["scale_a"].repeat(128, 1)[:, :272]
    y = b.astype(np.float64) * scales["scale_b"].repeat(128, 1).repeat(128, 2)[:, :272, :328]
    multiply(variant, a[0], b, d[0], offsets=ends, **scales, catalogue=CHECKED)
    assert_exact(d[0], np.concatenate([x[:41] @ y[0], x[41:] @ y[2]]))


def test_bad_scales_are_named(rng):
    a, b, d, scales, _ = scaled(rng, 8, 200, 272)
    for change, message in [
        (
            {"scale_a": scales["scale_a"][:, :2]},
            r"'scale_a' must be \(8,3\) of f32, but is \(8,2\)",
        ),
        ({"scale_b": scales["scale_b"][..., :1]}, r"'scale_b' must be \(3,2\)"),
        ({"scale_b": scales["scale_b"].astype(np.float16)}, "'scale_b' .* of f16"),
        ({"scale_b": np.ones((3, 3, 2), np.float32)}, "'scale_b' .* cannot be broadcast"),
        ({"scale_a": 2}, "'scale_a' .* is no tensor"),
        ({"scale_block": 64}, "'scale_block' must be 16, 32 or 128, not 64"),
    ]:
        with pytest.raises(ValueError, match=message):
            ops.GemmArguments(a, b, d, **(scales | change))
    with pytest.raises(ValueError, match="is for FP8, but 'a' holds f16"):
        ops.GemmArguments(a.astype(np.float16), b.astype(np.float16), d, **scales)


@long_on_simulator
@pytest.mark.parametrize("k", [0, 656])
def test_variants(rng, k):
    a, b, d, scales, expected = scaled(rng, 280, 328, k)
    d = d.astype(np.float16)

    def check(op):
        result = multiply(op.metadata.variant_name, a, b, poisoned(d.shape, d.dtype), **scales)
        assert_exact(result, expected)

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, ops.get_operators(ops.GemmArguments(a, b, d, **scales), "90a")))


@long_on_simulator
def test_grouped_variants(rng):
    a, b, d, scales, _ = scaled(rng, 500, 328, 400, 5)
    ends = np.array([0, 130, 131, 330, 500], np.int32)
    x = a[0].astype(np.float64) * scales["scale_a"].repeat(128, 1)[:, :400]
    y = b.astype(np.float64) * scales["scale_b"].repeat(128, 1).repeat(128, 2)[:, :400, :328]
    expected = np.concatenate([rows @ y[g] for g, rows in enumerate(np.split(x, ends[:-1]))])

    def check(op):
        name, out = op.metadata.variant_name, poisoned(d[0].shape, d.dtype)
        assert_exact(multiply(name, a[0], b, out, offsets=ends, **scales), expected)

    args = ops.GroupedGemmArguments(a[0], b, d[0], None, ends, **scales)
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, ops.get_operators(args, "90a")))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@long_on_simulator
@pytest.mark.parametrize("output", [np.float16, np.float32])
def test_every_variant_assembles_cleanly(rng, output):
    a, b, d, scales, _ = scaled(rng, 64, 256, 256)
    d, ends = d.astype(output), np.array([3, 64], np.int32)
    dense = ops.GemmArguments(a, b, d, **scales)
    for args in dense, ops.GroupedGemmArguments(a[0], b, d[0], None, ends, **scales):
        for operator in ops.get_operators(args, "90a"):
            assert operator.compile(args, "cuda").cubin
