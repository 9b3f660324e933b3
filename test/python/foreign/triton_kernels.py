"""Kernels in Triton. triton_cases.py launches them."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def gelu(x, y, n, scale, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n).to(tl.float32) * scale
    tl.store(y + i, 0.5 * v * (1 + libdevice.erf(v * 0.7071067811865476)), i < n)


@triton.jit
def layer_norm(x, y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * n + i, i < n, other=0)
    v = tl.where(i < n, v - tl.sum(v) / n, 0)
    tl.store(y + tl.program_id(0) * n + i, v * tl.rsqrt(tl.sum(v * v) / n + 1e-5), i < n)


@triton.jit
def argmax(x, y, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    i, j = tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    tl.store(y + j, tl.argmax(tl.load(x + i[:, None] * COLUMNS + j), 0))


@triton.jit
def cumsum(x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, tl.cumsum(tl.load(x + i)))


@triton.jit
def sort(x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(x + i, tl.sort(tl.load(x + i)))


@triton.jit
def histogram(x, counts, BLOCK: tl.constexpr, BINS: tl.constexpr):
    values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(counts + tl.arange(0, BINS), tl.histogram(values, BINS))


@triton.jit
def scatter(x, index, sums, greatest, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(sums + tl.load(index + i), tl.load(x + i), sem="relaxed")
    tl.atomic_max(greatest + tl.load(index + i), tl.load(x + i))


@triton.jit
def locked_sum(x, total, lock, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + i, tl.load(total + i) + tl.load(x + tl.program_id(0) * BLOCK + i))
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def matmul(a, b, c, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """B is stored by columns."""
    i, j = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1) * N + tl.arange(0, N)
    total = tl.zeros((M, N), c.dtype.element_ty)
    for start in range(0, k, K):
        s = start + tl.arange(0, K)
        x, y = tl.load(a + i[:, None] * k + s), tl.load(b + j * k + s[:, None])
        total = tl.dot(x, y, total, out_dtype=c.dtype.element_ty)
    tl.store(c + i[:, None] * n + j, total)


@triton.jit
def matmul_tma(a, b, c, k):
    i, j = tl.program_id(0) * 128, tl.program_id(1) * 64
    total = tl.zeros((128, 64), tl.float32)
    for start in tl.range(0, k, 64):
        total = tl.dot(a.load([i, start]), b.load([j, start]).T, total)
    c.store([i, j], total.to(tl.float16))


@triton.jit
def matmul_specialized(a, b, c, k):
    x = tl.make_tensor_descriptor(a, [128, k], [k, 1], [128, 64])
    y = tl.make_tensor_descriptor(b, [64, k], [k, 1], [64, 64])
    total = tl.zeros((128, 64), tl.float32)
    for start in tl.range(0, k, 64, warp_specialize=True):
        total = tl.dot(x.load([0, start]), y.load([0, start]).T, total)
    tl.store(c + tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64), total)


@triton.jit
def own_descriptors(x, y, rows, columns):
    source = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [16, 32])
    target = tl.make_tensor_descriptor(y, [rows, columns], [columns, 1], [16, 32])
    at = [tl.program_id(0) * 16, tl.program_id(1) * 32]
    target.store(at, source.load(at) * 2)


@triton.jit
def attention(q, k, v, out, n, D: tl.constexpr):
    i, d = tl.arange(0, 64), tl.arange(0, D)
    rows = (tl.program_id(0) * 64 + i)[:, None] * D + d
    queries = tl.load(q + rows)
    top = tl.full((64,), -float("inf"), tl.float32)
    norm, total = tl.zeros((64,), tl.float32), tl.zeros((64, D), tl.float32)
    for start in range(0, n, 64):
        tile = (start + i)[:, None] * D + d
        scores = tl.dot(queries, tl.load(k + tile).T) * 0.25
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        total = tl.dot(weights.to(tl.float16), tl.load(v + tile), total * decay[:, None])
        norm, top = norm * decay + tl.sum(weights, 1), higher
    tl.store(out + rows, total / norm[:, None])


@triton.jit
def talk(x, limit):
    value = tl.load(x + tl.arange(0, 32))
    tl.device_print("value", value)
    tl.device_assert(value < limit, "too large")
