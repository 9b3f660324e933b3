"""Triton kernels that are compiled for Blackwell, besides those of triton_kernels.py."""

import triton
import triton.language as tl


@triton.jit
def strided(a, b, c, k, am, ak, bk, bn, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """Either factor may be stored by rows or by columns."""
    i, j = tl.arange(0, M)[:, None], tl.arange(0, N)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, k, K):
        s = start + tl.arange(0, K)
        x, y = tl.load(a + i * am + s * ak), tl.load(b + s[:, None] * bk + j * bn)
        total = tl.dot(x, y, total, out_dtype=c.dtype.element_ty)
    tl.store(c + i * N + j, total)


@triton.jit
def chained(a, b, c, d, M: tl.constexpr, N: tl.constexpr):
    """The first product is the left factor of the second, in tensor memory."""
    tall = tl.arange(0, M)[:, None] * N + tl.arange(0, N)
    square = tl.arange(0, N)[:, None] * N + tl.arange(0, N)
    first = tl.dot(tl.load(a + tall), tl.load(b + square))
    tl.store(d + tall, tl.dot(first.to(tl.float16), tl.load(c + square)))


@triton.jit
def persistent(a, b, c, tiles, k):
    for tile in tl.range(
        tl.program_id(0), tiles, tl.num_programs(0), flatten=True, warp_specialize=True
    ):
        total = tl.zeros((128, 64), tl.float32)
        for start in range(0, k, 64):
            total = tl.dot(a.load([tile * 128, start]), b.load([0, start]).T, total)
        c.store([tile * 128, 0], total.to(tl.float16))


@triton.jit
def load_bytes(x, rows, start, k, K: tl.constexpr, PACKED: tl.constexpr):
    return tl.load(x + rows[:, None] * (k // PACKED) + start // PACKED + tl.arange(0, K // PACKED))


@triton.jit
def scaled(
    a, b, a_scales, b_scales, c, k, A: tl.constexpr, B: tl.constexpr, BLOCK: tl.constexpr,
    N: tl.constexpr, TILED: tl.constexpr,
):  # fmt: skip
    """With TILED, the scales of 128 rows and 4 blocks lie as tcgen05.cp takes them."""
    K: tl.constexpr = 128
    i, j = tl.arange(0, 128), tl.arange(0, N)
    total = tl.zeros((128, N), tl.float32)
    for start in range(0, k, K):
        x = load_bytes(a, i, start, k, K, 2 if A == "e2m1" else 1)
        y = load_bytes(b, j, start, k, K, 2 if B == "e2m1" else 1)
        if TILED:
            s, t = (
                load_tiled(a_scales, start, k, 128, BLOCK),
                load_tiled(b_scales, start, k, N, BLOCK),
            )
        else:
            s, t = (
                load_bytes(a_scales, i, start, k, K, BLOCK),
                load_bytes(b_scales, j, start, k, K, BLOCK),
            )
        total = tl.dot_scaled(x, s, A, y.T, t, B, total)
    tl.store(c + i[:, None] * N + j, total)


@triton.jit
def load_tiled(scales, start, k, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    TILES: tl.constexpr = 32 // BLOCK
    at = tl.arange(0, ROWS // 128)[:, None] * (k // BLOCK * 128) + start // BLOCK * 128
    tiles = tl.load(scales + at + tl.arange(0, TILES * 512))
    tiles = tiles.reshape(ROWS // 128, TILES, 32, 4, 4).trans(0, 3, 2, 1, 4)
    return tiles.reshape(ROWS, 4 * TILES)


@triton.jit
def padded(a, b, a_scales, b_scales, c):
    """TMA spreads the 4-bit elements of B, so that they can meet A's of 8 bits."""
    x = tl.make_tensor_descriptor(a, [128, 256], [256, 1], [128, 256]).load([0, 0])
    y = tl.make_tensor_descriptor(b, [128, 128], [128, 1], [128, 128]).load([0, 0])
    i = tl.arange(0, 128)
    s, t = load_bytes(a_scales, i, 0, 256, 256, 32), load_bytes(b_scales, i, 0, 256, 256, 32)
    tl.store(c + i[:, None] * 128 + i, tl.dot_scaled(x, s, "e4m3", y.T, t, "e2m1"))


@triton.jit
def permute_rows(x, y, sources, targets):
    rows = x.gather(tl.load(sources + tl.arange(0, 32)), 32)
    y.scatter(rows, tl.load(targets + tl.arange(0, 32)), 0)
