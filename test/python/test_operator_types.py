"""The operators for 8-bit integers, tf32, f32 and f64, against NumPy in float64."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import CHECKED, assert_exact, choose, integers, multiply, operands, product

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu

BYTES, AMPERE_BYTES = "sm90_64x64x128_1x1_static_i8", "sm80_64x64x128_1x1_static_i8"
ALONG_N = "sm90_32x128x32_1x1_static_tf32_along_n"
KINDS = {
    "i8": (np.int8, np.int32),
    "tf32": (np.float32, np.float32),
    "f32": (np.float32, np.float32),
    "f64": (np.float64, np.float64),
}


def of_kind(kind, args, target=None):
    return ops.get_operators(args, target, lambda meta: kind in meta.variant_name.split("_"))


@pytest.mark.parametrize(
    ("variant", "dtype", "output", "high"),
    [
        (BYTES, np.int8, np.int32, 127),
        (AMPERE_BYTES, np.int8, np.int64, 127),
        ("sm90_16x64x64_1x1_static_split_tf32", np.float32, np.float32, 300),
        (ALONG_N, np.float32, np.float32, 300),
        ("sm80_128x64x16_1x1_static_f32", np.float32, np.float32, 300),
        ("sm80_64x64x16_1x1_static_f64", np.float64, np.float64, 10**6),
    ],
)
def test_exact_at_ragged_sizes(rng, variant, dtype, output, high):
    a, b = integers(rng, (2, 70, 141), dtype, high), integers(rng, (141, 67), dtype, high)
    d = multiply(variant, a, b, poisoned((2, 70, 67), output), tf32=True, catalogue=CHECKED)
    assert_exact(d, product(a, b))


@long_on_simulator
def test_tf32_along_n_with_a_column_major_output(rng):
    a, b = integers(rng, (40, 72), np.float32, 300), integers(rng, (72, 136), np.float32, 300)
    d, bias = poisoned((136, 40), np.float32).T, integers(rng, 136, np.float32, 9)
    multiply(ALONG_N, a, b, d, tf32=True, bias=bias, catalogue=CHECKED)
    assert_exact(d, product(a, b) + bias)


@pytest.mark.parametrize("variant", [BYTES, AMPERE_BYTES])
def test_unsigned_sums_pass_the_sign_bit(variant):
    a = np.full((1, 34000), 255, np.uint8)
    d = multiply(variant, a, a.T, poisoned((1, 1), np.int64), bias=np.array([2**24 + 1]))
    assert d.item() == 255 * 255 * 34000 + 2**24 + 1


def test_integers_are_scaled_rounded_and_saturated(rng):
    a, b, d = operands(rng, 72, 80, 144, 1, np.int8, np.int8)
    scales = {"scale_a": rng.integers(1, 40, 72) / 2, "scale_b": integers(rng, 80, np.float32, 2)}
    exact = product(a, b) * scales["scale_a"][:, None] * scales["scale_b"]
    assert_exact(multiply(BYTES, a, b, d, **scales), np.rint(exact).clip(-128, 127))


@pytest.mark.parametrize(("dtype", "most"), [(np.int8, 131071), (np.uint8, 66051)])
def test_sums_that_could_wrap_stay_off_the_tensor_cores(rng, dtype, most):
    def reason(k, output):
        return ops.explain(ops.GemmArguments(*operands(rng, 1, 1, k, 1, dtype, output)), "90a").get(
            BYTES
        )

    assert reason(most, np.float32) is reason(most + 1, np.int32) is None
    assert f"could wrap, as K is more than {most}" in reason(most + 1, np.float32)


def test_f32_stays_f32_unless_tf32_is_asked_for():
    a, b = np.full((64, 32), 1 + 2**-12, np.float32), np.eye(32, dtype=np.float32)
    d, name = poisoned(a.shape, a.dtype), "sm90_64x64x32_1x1_static_tf32"
    assert_exact(multiply("", a, b, d), a)
    assert_exact(multiply(name, a, b, d, tf32=True), 1)
    operator = choose(ops.get_operators(ops.GemmArguments(a, b, d, tf32=True), "90a"), name)
    with pytest.raises(ValueError, match="tf32 is off"):
        operator.run(ops.GemmArguments(a, b, d))


@pytest.mark.parametrize("variant", ["sm90_64x64x32_1x1_static_tf32", ALONG_N])
def test_hopper_rounds_to_the_nearest_tf32(variant):
    a, b = (np.eye(32, dtype=np.float32) * np.float32(x - 2**-13) for x in (1, 2))
    assert_exact(multiply(variant, a, b, poisoned(a.shape, a.dtype), tf32=True), 2 * np.eye(32))


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_product_gets_its_own_kernel(kind):
    a, d = (np.empty((4096, 4096), dtype) for dtype in KINDS[kind])
    args = ops.GemmArguments(a, a.T, d, tf32=kind == "tf32")
    for target in "80", "90a":
        assert ops.get_operators(args, target)[0] is of_kind(kind, args, target)[0]


@long_on_simulator
@pytest.mark.parametrize(
    ("kind", "along_k"), [*((kind, True) for kind in KINDS), ("f64", False), ("tf32", False)]
)
def test_variants(rng, kind, along_k):
    a, b, d = operands(rng, 136, 272, 144, 2, *KINDS[kind])
    a, b = (a, b) if along_k else (a.swapaxes(1, 2).copy().swapaxes(1, 2), b.copy())
    bias = integers(rng, 272, np.float32, 9)
    found = of_kind(kind, ops.GemmArguments(a, b, d, tf32=True))
    names = [op.metadata.variant_name for op in found]

    def check(name):
        result = multiply(name, a, b, poisoned(d.shape, d.dtype), bias=bias, tf32=True)
        assert_exact(result, product(a, b) + bias)

    with ThreadPoolExecutor() as pool:
        list(pool.map(check, names))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@long_on_simulator
@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_variant_assembles_cleanly(rng, kind, is_fused):
    vector = np.ones(64, np.float32)
    fused = {"bias": vector, "scale_a": vector, "scale_b": vector} if is_fused else {}
    args = ops.GemmArguments(*operands(rng, 64, 64, 64, 1, *KINDS[kind]), tf32=True, **fused)
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda op: op.compile(args, "cuda").cubin, of_kind(kind, args, "90a")))
