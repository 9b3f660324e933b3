"""Launches of Triton's kernels for Blackwell. They add to the cases of triton_cases.py."""

import ml_dtypes
import numpy as np

from . import Case, poisoned, small
from .triton_cases import NO_PROXY_FENCE, attention, case, example, prepare

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
FORMATS = {"e4m3": E4M3, "e5m2": E5M2, "e2m1": ml_dtypes.float4_e2m1fn}
LONG = {
    *("sm100_f16_sums", "sm100_tf32", "sm100_fp8", "sm100_chained_64_rows", "sm100_mxfp8_by_fp4"),
    *("sm100_nvfp4", "sm100_copied_scales", "sm100_attention", "sm120_mxfp8", "sm120_mxfp4"),
    *("sm100_padded", "sm100_gather"),
}


def blackwell(name, grid, *arguments, uses, capability=100, **keywords):
    """`uses` is an instruction that the case is there for."""
    launch = prepare(name, grid, *arguments, capability=capability, **keywords)
    assert uses in launch[0]
    return launch


@case("sm100_plain", np.float16, np.float32, "kind::f16")
@case("sm100_64_rows", ml_dtypes.bfloat16, np.float32, "16x32bx2", m=64, orders="FC")
@case("sm100_f16_sums", np.float16, np.float16, "pack::16b", n=32, orders="FF")
@case("sm100_tf32", np.float32, np.float32, "kind::tf32", n=16, num_warps=8)
@case("sm100_fp8", E5M2, np.float32, "kind::f8f6f4", orders="FC")
@case("sm100_pair", np.float16, np.float32, "cta_group::2", m=256, num_ctas=2)
def strided(rng, element, total, uses, m=128, n=64, orders="CF", **options):
    a = np.asarray(small(rng, (m, 128), element, 2), order=orders[0])
    b = np.asarray(small(rng, (128, n), element, 2), order=orders[1])
    c, steps = poisoned((m, n), total), [s // a.itemsize for s in a.strides + b.strides]
    launch = blackwell(
        "strided", (1,), a, b, c, 128, *steps, m, n, 64, uses=uses, num_stages=1, **options
    )
    return Case(*launch, [(c, a.astype(float) @ b.astype(float))])


@case("sm100_chained", 128)
@case("sm100_chained_64_rows", 64)
def chained(rng, m):
    a, b, c = (small(rng, (rows, 64), np.float16, 2) for rows in (m, 64, 64))
    d = poisoned((m, 64), np.float32)
    launch = blackwell("chained", (1,), a, b, c, d, m, 64, uses="tcgen05.st")
    return Case(*launch, [(d, a.astype(float) @ b.astype(float) @ c.astype(float))])


@case()
def sm100_specialized(rng):
    a, b = small(rng, (640, 192), np.float16, 2), small(rng, (64, 192), np.float16, 2)
    c, tiled = poisoned((640, 64), np.float16), example().descriptor
    maps = tiled(a, [128, 64]), tiled(b, [64, 64]), tiled(c, [128, 64])
    launch = blackwell("persistent", (2,), *maps, 5, 192, uses="setmaxnreg", num_stages=2)
    return Case(
        *launch, [(c, a.astype(float) @ b.astype(float).T)], finding=NO_PROXY_FENCE, spare=("warp",)
    )


case("sm100_attention", capability=100)(attention)


def scaled_factor(rng, rows, name, block, is_tiled):
    """Its bytes, those of its scales, and its values."""
    x = (small(rng, (rows, 256), float) / 2).astype(FORMATS[name])
    scale_type = ml_dtypes.float8_e8m0fnu if block == 32 else E4M3
    scales = rng.choice([0.5, 1, 2, 4] if block == 32 else [0.5, 1, 1.5, 3], (rows, 256 // block))
    values = x.astype(float) * scales.repeat(block, 1)
    x = x.view(np.uint8)
    if is_tiled:
        scales = scales.reshape(rows // 128, 4, 32, -1, 4).transpose(0, 3, 2, 1, 4)
    scales = np.ascontiguousarray(scales).astype(scale_type)
    packed = x[:, ::2] | x[:, 1::2] << 4 if name == "e2m1" else x
    return packed, scales.view(np.uint8) if block == 32 else scales, values


@case("sm100_mxfp8", "e4m3", "e5m2", "kind::mxf8f6f4")
@case("sm100_mxfp8_by_fp4", "e4m3", "e2m1", "kind::mxf8f6f4")
@case("sm100_mxfp4", "e2m1", "e2m1", "kind::mxf4.", n=256)
@case("sm100_nvfp4", "e2m1", "e2m1", "kind::mxf4nvf4", block=16)
@case(
    "sm100_copied_scales",
    "e2m1",
    "e2m1",
    "tcgen05.cp",
    block=16,
    is_tiled=True,
    num_stages=2,
    finding=NO_PROXY_FENCE,
)
@case("sm120_mxfp8", "e4m3", "e5m2", "block_scale", n=32, capability=120)
@case("sm120_mxfp4", "e2m1", "e2m1", "block_scale", n=32, capability=120)
@case("sm120_nvfp4", "e2m1", "e2m1", "block_scale", n=32, block=16, capability=120)
def scaled(
    rng, left, right, uses, n=128, block=32, is_tiled=False, num_stages=1, finding=None, **options
):
    a, a_scales, x = scaled_factor(rng, 128, left, block, is_tiled)
    b, b_scales, y = scaled_factor(rng, n, right, block, is_tiled)
    c, constants = poisoned((128, n), np.float32), (left, right, block, n, is_tiled)
    launch = blackwell(
        "scaled",
        (1,),
        a,
        b,
        a_scales,
        b_scales,
        c,
        256,
        *constants,
        uses=uses,
        num_stages=num_stages,
        **options,
    )
    return Case(*launch, [(c, x @ y.T)], finding=finding)


@case()
def sm100_padded(rng):
    a, a_scales, x = scaled_factor(rng, 128, "e4m3", 32, False)
    b, b_scales, y = scaled_factor(rng, 128, "e2m1", 32, False)
    c, room = poisoned((128, 128), np.float32), np.empty(b.size + 32, np.uint8)
    aligned = room[-room.ctypes.data % 32 :][: b.size].reshape(b.shape)
    aligned[...] = b
    launch = blackwell("padded", (1,), a, aligned, a_scales, b_scales, c, uses="tensormap.replace")
    return Case(*launch, [(c, x @ y.T)])


@case()
def sm100_gather(rng):
    x, y = rng.standard_normal((40, 64), np.float32), poisoned((32, 32), np.float32)
    sources, targets = rng.integers(0, 50, 32, np.int32), rng.permutation(32).astype(np.int32)
    maps = (example().descriptor(array, [1, 32]) for array in (x, y))
    launch = blackwell("permute_rows", (1,), *maps, sources, targets, uses="tile::gather4")
    return Case(*launch, [(y, np.pad(x, ((0, 10), (0, 0)))[sources[targets.argsort()], 32:])])
