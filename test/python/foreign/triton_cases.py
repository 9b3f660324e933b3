"""Launches of the kernels in triton_kernels.py. Triton is imported only once one is wanted."""

import functools
import importlib
import math
import sys

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT

from . import Case, Map, poisoned, small

CASES = {}
# wgmma and TMA use the async proxy, and the manual asks for a fence after ordinary writes.
NO_PROXY_FENCE = "async-hazard: .* proxy fence"


@functools.cache
def example():
    pytest.importorskip("triton", reason="needs Triton")
    sys.path.append(str(ROOT / "examples/python"))
    return importlib.import_module("triton_check")


def prepare(name, grid, *arguments, **keywords):
    """The PTX, entry, arguments and options of a Case."""
    compile_kernel = example().prepare
    modules = [importlib.import_module(f"foreign.triton_{m}") for m in ("kernels", "blackwell")]
    kernel = next(getattr(module, name) for module in modules if hasattr(module, name))
    launch = compile_kernel(kernel, grid, *arguments, **keywords)
    arguments = [
        Map(a.array, a.box, a.swizzle) if hasattr(a, "swizzle") else a for a in launch.arguments
    ]
    return launch.ptx, None, arguments, launch.options


def case(name=None, *arguments, **notes):
    def register(function):
        CASES[name or function.__name__] = functools.cache(
            lambda: function(np.random.default_rng(0), *arguments, **notes)
        )
        return function

    return register


@case()
def gelu(rng):
    x, y = rng.standard_normal(777).astype(ml_dtypes.bfloat16), poisoned(777, np.float32)
    expected = [0.5 * v * (1 + math.erf(v / 2**0.5)) for v in 1.5 * x.astype(float)]
    return Case(*prepare("gelu", (4,), x, y, 777, 1.5, BLOCK=256), [(y, expected)], 1e-6)


@case()
def softmax(rng):
    x, y = rng.standard_normal((5, 777), np.float32), poisoned((5, 777), np.float32)
    launch = example().prepare(example().softmax, (5,), x, y, 777, BLOCK=1024)
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    return Case(launch.ptx, None, launch.arguments, launch.options, [(y, expected)], 1e-6)


@case()
def layer_norm(rng):
    x, y = rng.standard_normal((3, 500), np.float32), poisoned((3, 500), np.float32)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return Case(*prepare("layer_norm", (3,), x, y, 500, BLOCK=512), [(y, expected)], 1e-5)


@case()
def argmax(rng):
    x, y = rng.standard_normal((64, 16), np.float32), poisoned(16, np.int32)
    return Case(*prepare("argmax", (1,), x, y, 64, 16), [(y, x.argmax(0))])


@case()
def cumsum(rng):
    x = small(rng, 512, np.int64, 2**40)
    return Case(*prepare("cumsum", (1,), x, 512), [(x, x.cumsum())])


@case()
def sort(rng):
    x = rng.standard_normal(64, np.float32)
    return Case(*prepare("sort", (1,), x, 64, num_warps=2), [(x, np.sort(x))])


@case()
def histogram(rng):
    x, counts = rng.integers(0, 32, 1024, np.int32), np.zeros(32, np.int32)
    return Case(*prepare("histogram", (4,), x, counts, 256, 32), [(counts, np.bincount(x))])


@case()
def scatter(rng):
    x, index = small(rng, 256, np.float32, 99), rng.integers(0, 8, 256, np.int32)
    sums, greatest = np.zeros(8, np.float32), np.full(8, -np.inf, np.float32)
    expected = [(sums, np.bincount(index, x)), (greatest, [x[index == i].max() for i in range(8)])]
    return Case(*prepare("scatter", (2,), x, index, sums, greatest, 128), expected)


@case()
def locked_sum(rng):
    x, total, lock = small(rng, (5, 128), np.int32), np.zeros(128, np.int32), np.zeros(1, np.int32)
    return Case(*prepare("locked_sum", (5,), x, total, lock, 128), [(total, x.sum(0))])


@case("matmul_sm80", np.float16, np.float32, capability=80)
@case("matmul_sm80_i8", np.int8, np.int32, capability=80)
@case("matmul_sm90", np.float16, np.float32, finding=NO_PROXY_FENCE)
@case("matmul_sm90_fp8", ml_dtypes.float8_e4m3fn, np.float32, num_stages=1)
@case("matmul_sm90_cluster", np.float16, np.float32, num_stages=1, num_ctas=2, rows=128)
def matmul(rng, element, total, finding=None, rows=64, **options):
    a, b = small(rng, (128, 256), element, 2), small(rng, (32, 256), element, 2)
    c, expected = poisoned((128, 32), total), a.astype(float) @ b.astype(float).T
    launch = prepare("matmul", (128 // rows, 1), a, b, c, 32, 256, rows, 32, 64, **options)
    return Case(*launch, [(c, expected)], finding=finding)


@case()
def matmul_tma(rng):
    a, b = small(rng, (128, 320), np.float16, 2), small(rng, (64, 320), np.float16, 2)
    c, tiled = poisoned((128, 64), np.float16), example().descriptor
    maps = tiled(a, [128, 64]), tiled(b, [64, 64]), tiled(c, [128, 64])
    launch = prepare("matmul_tma", (1, 1), *maps, 320, num_stages=2)
    return Case(*launch, [(c, a.astype(float) @ b.astype(float).T)])


@case()
def matmul_specialized(rng):
    a, b = small(rng, (128, 320), np.float16, 2), small(rng, (64, 320), np.float16, 2)
    c = poisoned((128, 64), np.float16)
    launch = prepare("matmul_specialized", (1,), a, b, c, 320, num_stages=2)
    # It hands values to its other warps through memory that TMA then overwrites.
    return Case(*launch, [(c, a.astype(float) @ b.astype(float).T)], finding=NO_PROXY_FENCE)


@case()
def own_descriptors(rng):
    x, y = rng.standard_normal((20, 48), np.float32), poisoned((20, 48), np.float32)
    return Case(*prepare("own_descriptors", (2, 2), x, y, 20, 48), [(y, 2 * x)])


@case()
def attention(rng, **options):
    q, k, v = (rng.standard_normal((128, 16)).astype(np.float16) for _ in range(3))
    out, weights = poisoned((128, 16), np.float32), np.exp(q.astype(float) @ k.astype(float).T / 4)
    expected = weights / weights.sum(1, keepdims=True) @ v.astype(float)
    launch = prepare("attention", (2,), q, k, v, out, 128, 16, num_stages=1, **options)
    return Case(*launch, [(out, expected)], 2e-3)
