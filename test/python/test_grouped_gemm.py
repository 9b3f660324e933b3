"""Grouped GEMMs, against NumPy in float64."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import CHECKED, assert_exact, choose, integers, multiply, product

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu

BF16, E4M3 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
HOPPER = "grouped_sm90_128x128x64_1x2_static"
every_kernel = pytest.mark.parametrize(
    "variant",
    [
        HOPPER,
        "sm80_64x64x64_1x1_static",
        pytest.param("fma_64x64x16_1x1_static", marks=long_on_simulator),
    ],
)
SIZES = [0, 5, 131, 0, 0, 64, 1, 83, 0]
ENDS = np.cumsum(SIZES, dtype=np.int32)
G, T = len(ENDS), int(ENDS[-1])
RANGES = [slice(*pair) for pair in itertools.pairwise([0, *ENDS])]


def by_rows(rng, n, k, dtype=np.float16):
    """a, b and the product."""
    a, b = integers(rng, (T, k), dtype), integers(rng, (G, n, k), dtype).swapaxes(1, 2)
    return a, b, np.concatenate([product(a[r], b[g]) for g, r in enumerate(RANGES)])


def by_k(rng, m, n, dtype=np.float16):
    a, b = integers(rng, (T, m), dtype).T, integers(rng, (T, n), dtype)
    return a, b, np.stack([product(a[:, r], b[r]) for r in RANGES])


@every_kernel
def test_rows_with_everything_fused(rng, variant):
    a, b, sums = by_rows(rng, 139, 72)
    padded = poisoned((T, 144), np.float16)
    d = padded[:, :139]
    d[...] = integers(rng, d.shape, d.dtype, 9)
    rows = integers(rng, T, np.float32, 2)
    columns, bias = (integers(rng, (G, 139), np.float32, 2) for _ in range(2))
    expected = sums * rows[:, None] * columns.repeat(SIZES, 0) + d + bias.repeat(SIZES, 0)
    fused = {"c": d, "bias": bias, "scale_a": rows, "scale_b": columns, "activation": "relu"}
    multiply(variant, a, b, d, offsets=ENDS, **fused, catalogue=CHECKED)
    assert_exact(d, np.maximum(expected, 0))
    assert np.isnan(padded[:, 139:]).all()


@pytest.mark.parametrize(
    ("make", "dtype", "size", "cluster"),
    [
        (by_rows, np.float16, (520, 136), "1x1"),
        (by_k, np.float16, (136, 520), "2x1"),
        pytest.param(by_rows, np.float32, (520, 136), "1x1", marks=long_on_simulator),
        pytest.param(by_rows, np.float16, (515, 136), "1x1", marks=long_on_simulator),
        pytest.param(by_rows, np.float16, (520, 1040), "1x2", marks=long_on_simulator),
    ],
)
def test_results_that_wait_for_the_next_tile(rng, make, dtype, size, cluster):
    """That tile may be of another group, and a warpgroup may have no row in it."""
    a, b, sums = make(rng, *size)
    d, bias = poisoned(sums.shape, dtype), integers(rng, sums.shape[-1], np.float32, 2)
    variant = f"grouped_sm90_128x256x64_{cluster}_static"
    multiply(variant, a, b, d, offsets=ENDS, catalogue=CHECKED, bias=bias)
    assert_exact(d, sums + bias)


@pytest.mark.simulator
def test_a_warp_that_skips_a_tile_waits_for_its_slowest_lane(monkeypatch):
    monkeypatch.setenv("CUTE_SIM_SMS", "2")
    ends = np.cumsum([65, 65, 1, 1, 1, 1], dtype=np.int32)
    a, b = np.ones((ends[-1], 16), np.float16), np.ones((len(ends), 520, 16), np.float16)
    d, variant = poisoned((ends[-1], 520), np.float16), "grouped_sm90_128x256x64_2x1_static"
    multiply(variant, a, b.swapaxes(1, 2), d, offsets=ends, catalogue=CHECKED)
    assert_exact(d, 16)


@every_kernel
def test_groups_of_k_read_nothing_of_their_neighbours(rng, variant):
    a, b, expected = by_k(rng, 72, 136)
    a[:, RANGES[6]] = b[RANGES[6]] = expected[6] = np.nan
    d = poisoned(expected.shape, np.float32)
    assert_exact(multiply(variant, a, b, d, offsets=ENDS, catalogue=CHECKED), expected)


@long_on_simulator
@pytest.mark.parametrize("by_rows", [True, False])
def test_more_groups_than_a_warp_has_lanes(rng, by_rows):
    sizes = rng.choice([0, 0, 1, 9], 100)
    sizes[32:70], sizes[-1] = 0, 130
    ends, total = np.cumsum(sizes, dtype=np.int32), sizes.sum()
    a = integers(rng, (total, 8), np.float16)
    b = integers(rng, (100, 8, 8) if by_rows else (total, 8), np.float16)
    parts = enumerate(np.split(np.arange(total), ends[:-1]))
    if by_rows:
        expected = np.concatenate([product(a[rows], b[g]) for g, rows in parts])
    else:
        a, expected = a.T, np.stack([product(a[rows].T, b[rows]) for _, rows in parts])
    d, variant = poisoned(expected.shape, np.float32), HOPPER.replace("static", "atomic")
    assert_exact(multiply(variant, a, b, d, offsets=ends, catalogue=CHECKED), expected)


def test_rows_after_the_last_group_are_left_alone(rng):
    a, b, expected = by_rows(rng, 24, 16)
    d = poisoned((24, T), np.float16).T
    multiply(HOPPER, a.T.copy().T, b[:3], d, offsets=ENDS[:3], catalogue=CHECKED)
    assert_exact(d[: ENDS[2]], expected[: ENDS[2]])
    assert np.isnan(d[ENDS[2] :]).all()


@pytest.mark.simulator
@pytest.mark.parametrize("make", [by_rows, by_k])
def test_the_function_makes_its_output(rng, make):
    a, b, expected = make(rng, 32, 48, E4M3)
    d = ops.grouped_gemm(a, b, ENDS, scale_a=2)
    assert (d.dtype, d.shape) == (BF16, expected.shape)
    assert_exact(d, 2 * expected)


@long_on_simulator
@pytest.mark.parametrize(
    ("a", "b", "d"),
    [((8, 0), (0, 8), (2, 8, 8)), ((0, 8), (2, 8, 8), (0, 8)), ((8, 0), (2, 0, 8), (8, 8))],
)
def test_empty_modes(a, b, d):
    ends = np.array([0, a[0] if len(b) == 3 else 0], np.int32)
    inputs = (np.ones(shape, np.float16) for shape in (a, b))
    assert_exact(multiply(HOPPER, *inputs, poisoned(d, np.float16), offsets=ends), 0)


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("ends", "fault"), [([5, 3], "5 and ends at 3"), ([5, 9], "5 and ends at 9")]
)
def test_bad_ends_are_reported(ends, fault):
    a, b = np.ones((8, 8), np.float16), np.ones((2, 8, 8), np.float16)
    with pytest.raises(
        (RuntimeError, ValueError), match=f"'ends' .* at most 8, .* starts at {fault}"
    ):
        CHECKED.grouped_gemm(a, b, np.array(ends, np.int32))


@pytest.mark.gpu
@every_kernel
@pytest.mark.parametrize("ends", [[99, 3, 1 << 30], [-(1 << 31), (1 << 31) - 1, -5]])
def test_bad_ends_write_nothing_outside(rng, variant, ends):
    a, b, _ = by_rows(rng, 24, 16)
    three = poisoned((3, T, 24), np.float16)
    multiply(variant, a, b[:3], three[1], offsets=np.array(ends, np.int32))
    assert np.isnan(three[::2]).all()


def test_bad_operands_are_named(rng):
    a, b, _ = by_rows(rng, 8, 8)
    d = poisoned((T, 8), np.float16)
    for given, message in [
        ((a, b, d, None, ENDS.astype(np.int64)), "'ends' must be a vector of i32"),
        ((a, b, d, None, ENDS[:3]), "G is 3 in 'ends', but 9 in 'b'"),
        ((a, b[:0], d, None, ENDS[:0]), "'ends' is empty"),
        ((a, b[0], d, None, ENDS), "they have 2, 2 and 2 modes"),
        ((a, b, d[1:], None, ENDS), f"M is {T} in 'a'"),
        ((a, b, d, None, d.view(np.int32).ravel()[:G]), "'d' overlaps 'ends'"),
        ((a, b, d), "needs 'offsets'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ops.GroupedGemmArguments(*given)
    dense = choose(ops.get_operators(ops.GemmArguments(a, b[0], d)), "fma_64x64x16_1x1_static")
    with pytest.raises(ValueError, match="it is for no groups, not for groups of rows"):
        dense.run(ops.GroupedGemmArguments(a, b, d, np.float32, ENDS))


FORMS = pytest.mark.parametrize(
    ("make", "dtype"),
    [(by_rows, BF16), (by_rows, E4M3), (by_k, BF16), (by_rows, np.int8), (by_k, np.float32)],
)


def operators_for(a, b, expected, target=None):
    d = poisoned(expected.shape, np.float32)
    args = ops.GroupedGemmArguments(a, b, d, None, ENDS, fast_accumulation=True)
    return args, ops.get_operators(args, target)


@long_on_simulator
@FORMS
def test_variants(rng, make, dtype):
    a, b, expected = make(rng, 272, 144, dtype)

    def check(op):
        d, name = poisoned(expected.shape, np.float32), op.metadata.variant_name
        assert_exact(multiply(name, a, b, d, offsets=ENDS, fast_accumulation=True), expected)

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, operators_for(a, b, expected)[1]))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@long_on_simulator
@pytest.mark.parametrize(("make", "dtype"), [(by_rows, BF16), (by_rows, E4M3), (by_k, BF16)])
def test_hopper_variants_assemble_cleanly(rng, make, dtype):
    args, found = operators_for(*make(rng, 16, 16, dtype), "90a")
    own = [op for op in found if "grouped" in op.metadata.variant_name]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda op: op.compile(args, "cuda").cubin, own))
