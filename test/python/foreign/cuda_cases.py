"""Launches of the kernels in the .cu files beside this one."""

import functools
import math
import shutil
import struct
import subprocess
import tempfile
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from . import Case, Map, poisoned, small

TARGETS = {"plain": "sm_80", "libraries": "sm_90", "hopper": "sm_90a"}
CASES = {}


@functools.cache
def compile_cuda(file, flag):
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        pytest.skip("needs nvcc")
    source = Path(__file__).with_name(f"{file}.cu")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernels.ptx"
        command = [nvcc, "-ptx", f"-arch={TARGETS[file]}", flag, "-o", output, source]
        subprocess.run(command, check=True)
        return output.read_text()


def case(file, **notes):
    """The function is named as its kernel, and gives the arguments, sizes and expected results."""

    def register(function, name=None):
        name = name or function.__name__

        def make(flag):
            inputs = function(np.random.default_rng(0))
            return Case(compile_cuda(file, flag), name, *inputs, **notes)

        CASES[name] = file, make
        return function

    return register


@case("plain")
def reduce(rng):
    x, total = small(rng, 1000, np.int32, 99), np.zeros(1, np.int32)
    return [x, x.size, total], dict(grid=3, block=128), [(total, x.sum())]


@case("plain")
def ragged_max(rng):
    x, greatest = -1 - rng.permutation(45).astype(np.int32)[::-1] * 3, np.full(1, -999, np.int32)
    return [x, greatest], dict(grid=1, block=45), [(greatest, x.max())]


@case("plain")
def scan(rng):
    x, y = small(rng, (2, 96), np.int32), poisoned((2, 96), np.int32)
    return [x, y], dict(grid=2, block=96, smem=384), [(y, x.cumsum(1))]


@case("plain")
def bitonic_sort(rng):
    x = rng.standard_normal((2, 128), np.float32)
    return [x], dict(grid=2, block=128), [(x, np.sort(x))]


@case("plain")
def histogram(rng):
    x, counts = rng.integers(0, 256, 999, np.uint8), np.zeros(64, np.uint32)
    return [x, x.size, counts], dict(grid=2, block=96), [(counts, np.bincount(x % 64))]


@case("plain")
def transpose(rng):
    x, y = rng.standard_normal((20, 35)), poisoned((35, 20), np.float64)
    return [x, y, 20, 35], dict(grid=(3, 2), block=(16, 16)), [(y, x.T)]


@case("plain")
def reverse_warps(rng):
    x = rng.permutation(64).astype(np.int32)
    return [x], dict(grid=1, block=64), [(x, x[np.arange(64) ^ 31])]


@case("plain")
def last_block(rng):
    x, total = small(rng, 7 * 32, np.int32, 99), poisoned(1, np.int32)
    return [x, poisoned(7, np.int32), total], dict(grid=7, block=32), [(total, x.sum())]


@case("plain")
def spin_lock(_):
    total = np.zeros(1, np.int64)
    return [np.zeros(1, np.int32), total], dict(grid=3, block=64), [(total, sum(range(0, 192, 32)))]


@case("plain")
def mma_sync(rng):
    a, b = small(rng, (16, 48), np.float16), small(rng, (8, 48), np.float16)
    c = poisoned((16, 8), np.float32)
    return [a, b, c, 48], dict(grid=1, block=32), [(c, a.astype(float) @ b.T)]


def wmma(element, total, rng):
    a, b, c = (small(rng, (32, 32), dtype, 3) for dtype in (element, element, total))
    return [a, b, c], dict(grid=1, block=32), [(c, 2 * (c + a.astype(float) @ b.astype(float).T))]


for _name, _types in {
    "f16": (np.float16, np.float32),
    "f16_sums": (np.float16, np.float16),
    "bf16": (ml_dtypes.bfloat16, np.float32),
    "tf32": (np.float32, np.float32),
    "i8": (np.int8, np.int32),
    "f64": (np.float64, np.float64),
}.items():
    case("plain")(functools.partial(wmma, *_types), f"wmma_{_name}")


@case("plain")
def calls(rng):
    x, y = rng.integers(0, 9, 32, np.int32), poisoned((32, 7), np.int64)
    fibonacci, primes = [0, 1, 1, 2, 3, 5, 8, 13, 21], [2, 3, 5, 7, 11, 13, 17, 19]
    rows = [
        [
            2 * n if t % 2 else fibonacci[n],
            3 * n if n % 2 else n * n,
            [n, t + 100, n * t + 200, primes[n % 8] + 300][t % 4],
            9 * n - (2 << 40),
            ord("vd"[n % 2]),
            n,
            [2 * t, t * t, -t, t // 3, t ^ 5, 0, 0, 0, 0][n],
        ]
        for t, n in enumerate(x.tolist())
    ]
    return [x, y, struct.pack("hq", -3, 1 << 40)], dict(grid=1, block=32), [(y, rows)]


@case("plain")
def wide_integers(rng):
    edges = np.array([0, 1, 2**63, 2**64 - 1], np.uint64)
    x = np.concatenate([rng.integers(0, 2**64, (32, 4), np.uint64), rng.choice(edges, (32, 4))])
    y, rows = poisoned((64, 8), np.uint64), []
    for v in x.tolist():
        a, b = v[1] << 64 | v[0], v[3] << 64 | v[2]
        results = a + b, a - b, a * b, v[0] * v[1] + v[2]
        rows.append([r >> shift & 2**64 - 1 for r in results for shift in (0, 64)])
    return [x, y], dict(grid=1, block=64), [(y, np.array(rows, np.uint64))]


@case("plain", spare=("block",))
def intrinsics(rng):
    x, y = rng.integers(0, 2**32, (32, 3), np.uint32), poisoned((32, 24), np.uint32)

    def lanes(dtype, function):
        parts = [x[:, [i]].view(dtype).astype(np.int64) for i in range(3)]
        return function(*parts).astype(dtype).view(np.uint32)[:, 0]

    def bits(word):
        return [i for i in range(32) if word >> i & 1]

    def each(function):
        return [function(*row) % 2**32 for row in x.tolist()]

    def byte(word, i):
        return word >> 8 * i & 255

    a = x[:, 0]
    columns = [
        lanes(np.uint8, lambda a, b, c: a + b),
        lanes(np.int16, lambda a, b, c: np.clip(a - b, -32768, 32767)),
        lanes(np.uint8, lambda a, b, c: abs(a - b)),
        each(lambda a, b, c: sum(abs(byte(a, i) - byte(b, i)) for i in range(4))),
        lanes(np.int8, lambda a, b, c: -1 * (a > b)),
        lanes(np.uint16, lambda a, b, c: (a + b + 1) // 2),
        lanes(np.int16, lambda a, b, c: np.maximum(a, b)),
        lanes(np.uint8, lambda a, b, c: np.minimum(a, b)),
        each(lambda a, b, c: (a % 2**24) * (b % 2**24)),
        each(lambda a, b, c: abs(a - b) + c),
        each(lambda a, b, c: a * b >> 32),
        each(lambda a, b, c: sum(byte(b << 32 | a, c >> 4 * i & 7) << 8 * i for i in range(4))),
        each(lambda a, b, c: sum(1 << 31 - i for i in bits(a))),
        each(lambda a, b, c: len(bits(a))),
        each(lambda a, b, c: bits(a)[0] + 1),
        each(lambda a, b, c: (bits(a) + [-1] * 8)[c % 8]),
        each(lambda a, b, c: c + sum(byte(a, i) * byte(b, i) for i in range(4))),
        each(lambda a, b, c: c + a % 2**16 * byte(b, 2) + (a >> 16) * byte(b, 3)),
        each(lambda a, b, c: (a + b) // 2),
        each(lambda a, b, c: (b << 32 | a) << c % 32 >> 32),
        lanes(np.uint16, lambda a, b, c: np.maximum(np.maximum(a, b), c)),
        [sum(1 << i for i in range(32) if a[i] % 3 == own % 3) for own in a],
        [a.min()] * 32,
        [(a & 1).sum()] * 32,
    ]
    return [x, y], dict(grid=1, block=32), [(y, np.array(columns, np.uint32).T)]


@case("plain")
def directed_rounding(rng):
    def down(exact):
        near = float(exact)
        return near if near <= exact else math.nextafter(near, -math.inf)

    def root_down(square):
        near = math.sqrt(square)
        return near if Fraction(near) ** 2 <= square else math.nextafter(near, 0)

    x, y, rows = rng.standard_normal((32, 3)), poisoned((32, 10), np.float64), []
    for a, b, c in (map(Fraction, row) for row in x):
        pairs = [(down(exact), -down(-exact)) for exact in (a + b, a * b, a / b, a * b + c)]
        rows.append([*sum(pairs, ()), min(pairs[1], key=abs), root_down(float(a * a))])
    return [x, y], dict(grid=1, block=32), [(y, rows)]


@case("plain", tolerance=2e-6)
def libdevice(rng):
    x = rng.uniform(0.1, 4, 32).astype(np.float32)
    y, z = poisoned((32, 12), np.float32), poisoned((32, 12), np.float64)
    m = math
    rows = [
        [
            *(m.exp(v), m.log(v), m.sin(v * 2**20), m.tan(v), v**v, m.erf(v)),
            *(m.cbrt(v), v**-0.5, m.atan2(v, 2), v % 1, m.lgamma(v + 3), m.tanh(v)),
        ]
        for v in x.tolist()
    ]
    return [x, y, z], dict(grid=1, block=32), [(y, rows), (z, rows)]


@case("plain")
def halves(rng):
    x, y = small(rng, (32, 2), np.float16, 9), small(rng, (32, 2), ml_dtypes.bfloat16, 9)
    z, total = poisoned((32, 6, 2), np.float32), np.zeros(2, np.float16)
    a, c = x.astype(float), y.astype(float)
    b, d = a[np.arange(32) ^ 1], c[np.arange(32) ^ 1]
    results = [1.5 * a + b, np.maximum(abs(a), b), a > b, c * d, np.maximum(c * d + c, 0), a // 4]
    expected = [(z, np.stack(results, 1)), (total, a.sum(0))]
    return [x, y, np.float16(1.5), z, total], dict(grid=1, block=32), expected


@case("libraries")
def cub_sort(rng):
    x = small(rng, 256, np.int32, 2**30)
    return [x], dict(grid=1, block=64), [(x, np.sort(x))]


@case("libraries")
def cub_scan(rng):
    x = small(rng, 256, np.int32, 99)
    return [x], dict(grid=1, block=128), [(x, x.cumsum())]


# In a tile of two warps one lane acquires, and tells the others by a shuffle, which orders nothing.
@case("libraries", spare=("block",), later_finding="cooperative_groups.* race")
def groups(rng):
    x, y, odd = small(rng, 128, np.int32, 99), poisoned((128, 3), np.int32), np.zeros(1, np.int32)
    sums, greatest = x.reshape(-1, 8).sum(1).repeat(8), x.reshape(-1, 64).max(1).repeat(64)
    columns = np.stack([sums, x.reshape(-1, 32).cumsum(1).ravel(), greatest], 1)
    return [x, y, odd], dict(grid=1, block=128), [(y, columns), (odd, (x & 1).sum())]


@case("libraries")
def grid_sync(rng):
    x, y = small(rng, 40 * 256, np.int32, 99), poisoned(40 * 256, np.int32)
    return [x, y], dict(grid=40, block=256), [(y, 2 * x[::-1])]


@case("libraries", spare=("fence",))
def chained_scan(rng):
    sums, ready, ticket = small(rng, 200, np.int32), np.zeros(200, np.int32), np.zeros(1, np.int32)
    return [sums, ready, ticket], dict(grid=200, block=1), [(sums, sums.cumsum())]


@case("libraries", spare=("cp.async",))
def async_copy(rng):
    x, y = small(rng, 128, np.int32, 99), poisoned(128, np.int32)
    return [x, y], dict(grid=1, block=128), [(y, x[::-1])]


@case("hopper")
def cluster_rotate(rng):
    x = small(rng, (2, 4, 64), np.int32, 99)
    return [x], dict(grid=8, block=64), [(x, np.roll(x, -1, 1))]


@case("hopper")
def multicast(rng):
    x, y = small(rng, (2, 64), np.int32, 99), poisoned((4, 64), np.int32)
    expected = x.repeat(2, 0) + np.arange(4)[:, None]
    return [x, y], dict(grid=4, block=64, cluster=2), [(y, expected)]


@case("hopper")
def tma_transpose(rng):
    x, y = rng.standard_normal((20, 40), np.float32), poisoned((40, 20), np.float32)
    return [Map(x, (16, 16)), Map(y, (16, 16))], dict(grid=(3, 2), block=(16, 16)), [(y, x.T)]


@case("hopper")
def specialized_gemm(rng):
    a, b = small(rng, (64, 320), np.float16), small(rng, (16, 320), np.float16)
    c = poisoned((64, 16), np.float32)
    arguments = [Map(a, (64, 64), 128), Map(b, (16, 64), 128), c, 320]
    return arguments, dict(grid=1, block=256, smem=20512), [(c, a.astype(float) @ b.T)]
