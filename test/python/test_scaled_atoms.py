"""Block-scaled mma.sync and the copies of byte matrices, which no GPU that we test on has."""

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


@pytest.mark.parametrize(
    ("name", "bits"), [("ldmatrix", 64), ("ldmatrix", 128), ("stmatrix", 32), ("stmatrix", 128)]
)
def test_matrices_of_bytes_are_transposed(run, rng, name, bits):
    loads, count = name == "ldmatrix", bits // 8
    side = "dst" if loads else "src"
    moves = [
        "cute.copy(%x, %tile)",
        "cute.copy(%copy, partition_src(%copy, %tile, %t), %values)",
        "cute.copy(%values, partition_dst(%copy, %y, %t))",
    ]
    if not loads:
        moves = [
            "cute.copy(partition_src(%copy, %x, %t), %values)",
            "cute.copy(%copy, %values, partition_dst(%copy, %tile, %t))",
            "cute.copy(%tile, %y)",
        ]
    body = f"""
    %t = cute.thread_idx
    %atom = cute.make_copy_atom({name}_trans, ui8, {bits})
    %plain = cute.make_cotiled_copy(%atom[{side}], get_layout(%x))
    %copy = cute.make_tiled_copy_tv(%plain[src], %plain[tile], %atom)
    %tile = cute.alloc_smem_tensor(ui8, get_layout(%x), align = 16)
    %values = cute.make_fragment(({count}, 1, 1), ui8)
    """ + "\ncute.sync_warp\n".join(moves)
    source, x = in_kernel("%x, %y", body, 32), rng.integers(0, 256, (2 * count, 16), np.uint8)
    if shutil.which("ptxas"):
        flags = "--target=sm_120f", "--emit=cubin", "-o", run.folder / "kernel.cubin"
        run.compile(source, *flags, **spelled({"x": x, "y": x}))
    assert "sm_100f" in run.compile(source, status=1, **spelled({"x": x, "y": x})).stderr
    y = run(source, "--check", "--target=sm_100f", x=x, y=np.zeros_like(x))["y"]
    np.testing.assert_array_equal(y, x)
