"""gemm_sm100.mlir and the sm100 operators, on the simulator: no GPU that we test on has tcgen05."""

import re
import shutil

import cute_mlir.operators as ops
import numpy as np
import pytest
from capsules import Foreign
from harness import poisoned
from operator_runs import CHECKED, assert_exact, integers, multiply, operands, product
from sampling import sample
from test_atoms import BF16, E4M3, E5M2
from test_gemm import assert_rounded_once
from test_gemm import multiply as multiply_by
from test_scaled_atoms import E2M1, E8M0, FORMATS, scaled_operands

pytestmark = [pytest.mark.simulator, pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")]
long = pytest.mark.long
F16, F32 = np.float16, np.float32
PAIR, SINGLE = "sm100_128x128x64_2x1_clc", "sm100_128x64x64_1x1_static"

# ---- The kernel


@pytest.mark.parametrize(
    ("shape", "majors", "constants"),
    [
        ((131, 261, 77, 2), "rcr", {}),
        pytest.param((520, 200, 328, 1), "crr", {"tile": (128, 128, 64)}, marks=long),
        pytest.param((131, 261, 77, 1), "ccc", {"cluster": (1, 1)}, marks=long),
        pytest.param((300, 200, 40, 1), "rrr", {"tile": (128, 96, 32), "stages": 2}, marks=long),
        pytest.param((1, 1, 1, 1), "rcr", {}, marks=long),
    ],
    ids=str,
)
def test_the_kernel_is_exact(run, rng, shape, majors, constants):
    m, n, k, batch = shape
    a, b = integers(rng, (batch, m, k), float, 3), integers(rng, (batch, k, n), float, 3)
    flags = ["--target=sm_100f", "--check"]
    d = multiply_by(run, "gemm_sm100.mlir", a, b, BF16, majors, flags=flags, **constants)
    assert_rounded_once(d, a, b)


SQUARE = dict.fromkeys("abd", "256x256xf16")


@pytest.mark.parametrize(
    ("target", "constants", "message"),
    [
        ("90a", {}, "sm_100f"),
        ("120a", {}, "sm_100f"),
        ("100f", {"tile": (64, 256, 64)}, "needs a tile of 128 rows and a cluster of"),
        ("100f", {"tile": (128, 264, 64)}, "256"),
        ("100f", {"stages": 9}, "shared memory"),
    ],
    ids=str,
)
def test_bad_parameters_are_located(run, target, constants, message):
    done = run.compile("gemm_sm100.mlir", "--target", target, status=1, **SQUARE, **constants)
    assert re.search(rf"\.mlir:\d+:\d+: error: .*{message}", done.stderr)


# ---- The operators


class Pairs(Foreign):
    """A matrix of FP4 as torch has it, with two elements to a byte along its contiguous mode."""

    def __init__(self, array):
        rows = array if array.flags.c_contiguous else array.T
        codes = rows.view(np.uint8)
        packed = codes[:, ::2] | codes[:, 1::2] << 4
        super().__init__(packed if rows is array else packed.T)
        self.strides = np.array(self.array.strides, np.int64)
        tensor = self.managed.tensor
        tensor.dtype = 17, 4, 2, 0
        tensor.strides = self.strides.ctypes.data


def scaled(rng, m, n, k, name):
    """The arguments of a GEMM, and its product."""
    t, expected = scaled_operands(rng, m, n, k, name)
    a, b = (Pairs(x) if x.dtype == E2M1 else x for x in (t["a"], t["b"].T))
    scales = {"scale_a": t["sa"], "scale_b": t["sb"].T, "scale_block": FORMATS[name][3]}
    return {"a": a, "b": b, "d": poisoned((m, n), F32), **scales}, expected


def problem_for(rng, variant, m, n, k):
    kind = variant.rpartition("_")[2]
    if kind in ("mxfp8", "fp4"):
        return scaled(rng, m, n, k, "nvfp4" if kind == "fp4" else kind)
    dtype, output = {"fp8": (E4M3, BF16), "i8": ("i1", "i4"), "tf32": (F32, F32)}.get(
        kind, (F16, F16)
    )
    a, b, d = operands(rng, m, n, k, 1, dtype, output)
    return {"a": a, "b": b, "d": d, "tf32": True}, product(a, b)


def target_of(variant):
    return "100a" if variant.endswith("_i8") else "100f"


VARIANTS = [v.name for v in ops.variants() if v.name.startswith("sm100")]
SAMPLED = sample(VARIANTS, 1)
every_variant = pytest.mark.parametrize(
    "variant", [pytest.param(v, marks=() if v in SAMPLED else long) for v in VARIANTS]
)


@every_variant
def test_every_variant_is_exact_and_clean(rng, variant):
    given, expected = problem_for(rng, variant, 264, 264, 160)
    assert_exact(multiply(variant, **given, target=target_of(variant), catalogue=CHECKED), expected)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@every_variant
def test_every_variant_assembles_with_no_spill(rng, variant):
    given, _ = problem_for(rng, variant, 64, 64, 64)
    args = ops.GemmArguments(**given, bias=np.zeros(64, BF16), activation="gelu")
    [operator] = ops.get_operators(args, target_of(variant), lambda m: m.variant_name == variant)
    program = operator.compile(args, "cuda")
    assert program.cubin
    assert "tcgen05.mma" in program.ptx


@pytest.mark.parametrize("scheduler", ["static", "clc"])
@pytest.mark.parametrize("target", ["100f", "103a", "110f"])
def test_they_come_first_on_the_simulator(rng, target, scheduler):
    args = ops.GemmArguments(*operands(rng, 256, 512, 64))
    found = ops.get_operators(args, target, lambda meta: meta.design.tile_scheduler == scheduler)
    assert found[0].metadata.variant_name.startswith("sm100")


@pytest.mark.parametrize("variant", [PAIR, pytest.param(SINGLE, marks=long)])
@pytest.mark.parametrize(
    "layout", ["rows", *(pytest.param(name, marks=long) for name in ("columns", "odd"))]
)
def test_the_epilogue(rng, variant, layout):
    m, n = (135, 77) if layout == "odd" else (136, 72)
    a, b, d = operands(rng, m, n, 67, 2, BF16, F32)
    d = poisoned((2, n, m), F32).swapaxes(1, 2) if layout == "columns" else d
    c, bias = integers(rng, (2, m, n), F16, 9), integers(rng, n, F32, 9)
    fused = {"alpha": 2, "beta": -1, "c": c, "bias": bias, "activation": "relu"}
    multiply(variant, a, b, d, **fused, target="100f", catalogue=CHECKED)
    assert_exact(d, np.maximum(2 * product(a, b) - c + bias, 0))


@long
@pytest.mark.parametrize("shape", [(8, 8, 0), (0, 8, 8), (8, 0, 8)], ids=str)
def test_empty_extents(rng, shape):
    a, b, d = operands(rng, *shape)
    assert_exact(multiply(PAIR, a, b, d, target="100f", catalogue=CHECKED), 0)


@long
@pytest.mark.parametrize(
    ("variant", "types"),
    [("sm100_128x128x128_1x1_static_fp8", (E5M2, E4M3)), ("sm100_128x128x128_1x1_clc_i8", "BB")],
)
def test_other_types(rng, variant, types):
    a, b = ((rng.integers(0, 5, (40, 144)) * 48).astype(t) for t in types)
    b = b.T
    assert_exact(multiply(variant, a, b, poisoned((40, 40), F32), target="100a"), product(a, b))


@pytest.mark.parametrize(
    "name", ["mxfp4", *(pytest.param(n, marks=long) for n in ("mxfp8", "nvfp4"))]
)
def test_block_scales_with_an_epilogue(rng, name):
    given, expected = scaled(rng, 130, 133, 288, name)
    bias = integers(rng, 133, F32, 9)
    d = multiply("", **given, alpha=0.5, bias=bias, target="100f", catalogue=CHECKED)
    assert_exact(d, expected / 2 + bias)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("mxfp8", {"scale_block": 16}, "'scale_block' of 16 is for FP4, but 'a' holds"),
        ("mxfp4", {"scale_block": None}, "8 bits or more, unless 'scale_block' is 16 or 32"),
        ("mxfp4", {"scale_a": np.ones((8, 2), F32)}, r"'scale_a' must be \(8,2\) of f8E8M0FNU"),
        ("nvfp4", {"scale_b": np.ones((4, 8), E8M0)}, r"'scale_b' must be \(4,8\) of f8E4M3FN"),
        ("nvfp4", {"b": Pairs(np.ones((64, 8), E2M1))}, "'b' holds FP4, so it must be contiguous"),
    ],
)
def test_bad_scales_are_named(rng, name, change, message):
    given, _ = scaled(rng, 8, 8, 64, name)
    with pytest.raises(ValueError, match=message):
        ops.get_operators(ops.GemmArguments(**given | change), "100f")


def test_block_scales_need_tcgen05(rng):
    args = ops.GemmArguments(**scaled(rng, 8, 8, 64, "mxfp8")[0])
    assert not ops.get_operators(args, "90a")
    reasons = ops.explain(args, "90a")
    assert (
        reasons["sm100_128x128x128_1x1_static_mxfp8"]
        == "it needs sm_100f, but the target is sm_90a"
    )
    with pytest.raises(ValueError, match=r"no kernel .*_mxfp8: it needs sm_100f, but the target"):
        ops.gemm(args.a, args.b, scale_a=args.scale_a, scale_b=args.scale_b, scale_block=32)
