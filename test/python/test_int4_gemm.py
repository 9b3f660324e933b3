"""GEMMs with weights of 4 bits, against NumPy in float64."""

import dataclasses
import shutil
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import CHECKED, assert_exact, integers, multiply, product

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu
BF16 = ml_dtypes.bfloat16


def quantised(rng, k, n, group):
    """Codes, scales and zeros."""
    scales = integers(rng, (k // group, n), np.float16, 4) / 4
    return rng.integers(0, 16, (k, n), np.uint8), scales, rng.integers(-2, 17, scales.shape)


def weights(rng, k, n, group=128):
    """Packed, and as numbers."""
    codes, scales, zeros = quantised(rng, k, n, group)
    numbers = (codes - zeros.repeat(group, 0)) * scales.repeat(group, 0)
    return ops.pack_int4(codes, scales, zeros, group), numbers


@pytest.mark.parametrize(
    ("variant", "dtype", "k", "group"),
    [
        ("int4_sm90_16x64x128_1x1_static", BF16, 1024, 256),
        ("int4_sm90_8x128x128_1x1_static_split", np.float16, 336, 48),
        ("int4_sm90_128x128x128_1x1_static", BF16, 192, 64),
        pytest.param("sm80_64x64x64_1x1_static", BF16, 336, 48, marks=long_on_simulator),
    ],
)
def test_exact_at_ragged_sizes(rng, variant, dtype, k, group):
    w, numbers = weights(rng, k, 139, group)
    a, bias = integers(rng, (2, 19, k), dtype), integers(rng, 139, np.float32, 9)
    d = multiply(variant, a, w, poisoned((2, 19, 139), np.float32), bias=bias, catalogue=CHECKED)
    assert_exact(d, product(a, numbers) + bias)


@pytest.mark.parametrize(("target", "kernel"), [("80", "sm80"), ("90a", "int4"), ("120", "sm80")])
def test_every_target_is_served(rng, target, kernel):
    a, d = np.ones((4, 1024), BF16), np.ones((4, 512), BF16)
    found = ops.get_operators(ops.GemmArguments(a, weights(rng, 1024, 512)[0], d), target)
    assert found[0].metadata.variant_name.startswith(kernel)


@pytest.mark.parametrize("dtype", [BF16, pytest.param(np.float16, marks=long_on_simulator)])
def test_a_flat_tile_rounds_no_weight(rng, dtype):
    codes, _, zeros = quantised(rng, 32, 24, 32)
    zeros[0, 1:3] = -64, 127
    scales = (1 + rng.integers(0, 2**13, zeros.shape) / 2**13).astype(np.float32)
    w, d = ops.pack_int4(codes, scales, zeros, group=32), poisoned((32, 24), np.float32)
    multiply("int4_sm90_16x64x128_1x1_static", np.eye(32, dtype=dtype), w, d)
    assert_exact(d, (codes - zeros) * scales.astype(np.float64))


def test_a_weight_is_rounded_to_the_type_of_a(rng):
    codes, _, zeros = quantised(rng, 32, 24, 32)
    zeros[0, 1:3] = -64, 127
    scales = rng.standard_normal(zeros.shape).astype(np.float32)
    # Just above a tie, by a bit that the packed scale has no room for.
    scales[0, 0] = 1 + 2**-8 + 2**-23
    w, d = ops.pack_int4(codes, scales, zeros, group=32), poisoned((32, 24), BF16)
    multiply("int4_sm90_32x128x128_1x1_static", np.eye(32, dtype=BF16).T, w, d)
    assert_exact(d, (codes - zeros) * scales.astype(BF16).astype(np.float64))


@long_on_simulator
@pytest.mark.parametrize(("m", "n", "k"), [(0, 8, 128), (8, 0, 128), (8, 8, 0)])
@pytest.mark.parametrize("variant", ["int4_sm90_8x64x128_1x1_static", "sm80_64x64x64_1x1_static"])
def test_empty_modes(rng, variant, m, n, k):
    a, d = np.ones((m, k), np.float16), poisoned((m, n), np.float16)
    assert_exact(multiply(variant, a, weights(rng, k, n)[0], d), 0)


def test_version_1_of_the_format_stays_as_documented():
    codes, zeros = np.zeros((128, 64), np.uint8), np.zeros((1, 64), np.int8)
    scales = np.zeros((1, 64), np.float32)
    # Half 1, slice 2, thread 32 + 4 * 3 + 1, nibble 7.
    codes[64 + 32 + 8 + 2 + 1, 16 + 8 + 3] = 9
    scales[0, 16 + 8 + 3], zeros[0, 16 + 8 + 3] = 1.5, -2
    w = ops.pack_int4(codes, scales, zeros)
    assert (w.data.shape, w.shape, w.group, w.version) == ((1, 17, 64), (128, 64), 128, 1)
    words = w.data.view(np.uint32).ravel()
    expected = {512 + 4 * 45 + 2: 0x90000000, 1024 + 2 * 11 + 1: 0x3FC000FE}
    assert {i: words[i] for i in np.flatnonzero(words)} == expected


@pytest.mark.simulator
def test_the_function_makes_its_output(rng):
    w, numbers = weights(rng, 128, 24)
    a = integers(rng, (3, 128), BF16)
    d = ops.gemm_int4(a, w)
    assert d.dtype == BF16
    assert_exact(d, product(a, numbers))


def test_zeros_may_be_floats(rng):
    codes, scales, zeros = quantised(rng, 128, 8, 128)
    packed = (ops.pack_int4(codes, scales, zeros.astype(t)).data for t in (np.int8, BF16))
    np.testing.assert_array_equal(*packed)


def test_bad_weights_are_named(rng):
    codes, scales, zeros = quantised(rng, 256, 8, 128)
    too_large = codes.copy()
    too_large[200, 3] = 16
    for given, message in [
        ((too_large, scales, zeros), r"'codes' go up to 15, but that at \(200,3\) is 16"),
        ((codes.astype(np.int32), scales, zeros), "'codes' must hold uint8"),
        ((codes, scales.T, zeros), r"'scales' must be .* \(2,8\), but is \(8,2\)"),
        ((codes, scales, zeros[:1]), "'zeros' must be"),
        ((codes, scales, scales), "'zeros' must hold int"),
        ((codes, scales, zeros + 2**32), "'zeros' go from -64 to 127"),
        ((codes, scales, zeros, 96), "'group' is 96, which does not divide the K of 256"),
        ((codes, scales, zeros, 8), "'group' must be a multiple of 16"),
    ]:
        with pytest.raises(ValueError, match=message):
            ops.pack_int4(*given)
    a, w = np.ones((1, 256), np.float16), ops.pack_int4(codes, scales, zeros)
    for given, message in [
        ((a[:, :128], w), "K is 128 in 'a', but 256 in the weights"),
        ((a.astype(np.float32), w), "'a' holds f32"),
        ((a, codes), "'w' must come from pack_int4"),
        ((a, dataclasses.replace(w, version=2)), "version 2 of the format"),
        ((a, dataclasses.replace(w, group=64)), r"'b' must have the shape \(1,36,64\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            ops.gemm_int4(*given)
    with pytest.raises(ValueError, match="'b' holds 4-bit weights, which a grouped GEMM"):
        ops.grouped_gemm(a, w, np.array([0, 1], np.int32))
    with pytest.raises(ValueError, match="only weights that torch holds can move"):
        w.to("cuda")


def test_stored_fields_make_the_same_weights(rng, tmp_path):
    w, numbers = weights(rng, 128, 8)
    np.savez(tmp_path / "w.npz", **vars(w))
    with np.load(tmp_path / "w.npz") as fields:
        loaded = ops.Int4Weights(**fields)
    a = integers(rng, (1, 128), np.float16)
    assert_exact(ops.gemm_int4(a, loaded), product(a, numbers))


@long_on_simulator
@pytest.mark.parametrize(("dtype", "group"), [(BF16, 128), (np.float16, 16)])
def test_variants(rng, dtype, group):
    w, numbers = weights(rng, 1152, 328, group)
    a = integers(rng, (270, 1152), dtype)

    def check(op):
        d = multiply(op.metadata.variant_name, a, w, poisoned((270, 328), np.float32))
        assert_exact(d, product(a, numbers))

    found = ops.get_operators(ops.GemmArguments(a, w, poisoned((270, 328), np.float32)), "90a")
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, found))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@long_on_simulator
@pytest.mark.parametrize("group", [32, 128])
def test_every_variant_assembles_cleanly(rng, group):
    a, d = np.ones((8, 128), BF16), np.ones((8, 64), BF16)
    w = weights(rng, 128, 64, group)[0]
    args = ops.GemmArguments(a, w, d, bias=d[0].copy(), activation="gelu")
    with ThreadPoolExecutor() as pool:
        assert all(
            pool.map(lambda op: op.compile(args, "cuda").cubin, ops.get_operators(args, "90a"))
        )
