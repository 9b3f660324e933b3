"""Block-scaled mma.sync against NumPy, on the simulator: no GPU that we test on has it."""

import shutil

import ml_dtypes
import numpy as np
import pytest
from harness import RAW_TYPES, in_kernel

E2M1, E4M3 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn
E5M2, E8M0 = ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu
FORMATS = {
    "mxfp8": (E4M3, E5M2, E8M0, 32),
    "mxfp4": (E2M1, E2M1, E8M0, 32),
    "nvfp4": (E2M1, E2M1, E4M3, 16),
}

pytestmark = pytest.mark.simulator


def spelled(tensors):
    """The VALUE of each one's type."""
    names = {"float16": "f16", "float32": "f32", "int8": "i8", "uint8": "u8", "int32": "i32"}
    names |= RAW_TYPES
    return {key: "{}x{}x{}".format(*x.shape, names[x.dtype.name]) for key, x in tensors.items()}


def scaled_operands(rng, m, n, k, name):
    """A (M,K), B (N,K) and their scales, and the product, which f32 holds exactly."""
    a_type, b_type, scale_type, block = FORMATS[name]
    a, b = rng.integers(-3, 4, (m, k)), rng.integers(-3, 4, (n, k))
    factors = [0.5, 1, 2, 4] if scale_type is E8M0 else [0.5, 1, 1.5, 3]
    sa, sb = rng.choice(factors, (m, k // block)), rng.choice(factors, (n, k // block))
    tensors = {"a": a.astype(a_type), "b": b.astype(b_type)}
    tensors |= {"sa": sa.astype(scale_type), "sb": sb.astype(scale_type)}
    return tensors, (a * sa.repeat(block, 1)) @ (b * sb.repeat(block, 1)).T


SOURCE = """
cute.func private @for_each_element(%scales, %block) {
  %blocks = cute.size<[1]>(%scales)
  cute.return make_tensor(get_iterator(%scales),
                          ((size<[0]>(%scales), (%block, %blocks)):(%blocks, (0, 1))))
}""" + in_kernel(
    "%a, %b, %sa, %sb, %d",
    """
    %atom = cute.make_mma_atom(mma_sync, element_type(%a), b_type = element_type(%b),
                               scale_type = element_type(%sa))
    %mma = cute.make_tiled_mma(%atom, (2, 2))
    %t = cute.thread_idx
    %sums = cute.make_fragment_c(%mma, get_shape(%d))
    cute.gemm(%mma, partition_a(%mma, %a, %t), partition_b(%mma, %b, %t), %sums, false,
              scale_a = partition_a(%mma, @for_each_element(%sa, %atom[scale_block]), %t, true),
              scale_b = partition_b(%mma, @for_each_element(%sb, %atom[scale_block]), %t, true))
    cute.copy(%sums, partition_c(%mma, %d, %t))""",
    128,
)


@pytest.mark.parametrize("name", FORMATS)
def test_mma_sync(run, rng, name):
    tensors, expected = scaled_operands(rng, 64, 32, 128, name)
    tensors["d"] = np.full((64, 32), np.nan, np.float32)
    result = run(SOURCE, "--check", "--target", "sm_120a", **tensors)
    np.testing.assert_array_equal(result["d"], expected)
    if shutil.which("ptxas"):
        run.compile(
            SOURCE,
            "--target",
            "sm_120f",
            "--emit",
            "cubin",
            "-o",
            run.folder / "k",
            **spelled(tensors),
        )
