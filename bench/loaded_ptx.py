#!/usr/bin/env python3
"""Times the simulator on Triton's f16 matmul, against our own gemm_sm90. It needs Triton.

    PYTHONPATH=build/python bench/loaded_ptx.py [--bin build/bin]

Times are the least processor time of a launch. Memory is the peak of a cute-run of the PTX. Exits 3
if a goal is not met.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cute_mlir as cute
import numpy as np
from figures import Figure
from simulator import KERNELS, K, M, N, finish, least_seconds, peak_mebibytes, prepare, shapes

sys.path.append(str(KERNELS.parent / "examples/python"))

import triton
import triton.language as tl
import triton_check


@triton.jit  # type: ignore[untyped-decorator]
def matmul(a, b, c, n, k, TILE: tl.constexpr, STEP: tl.constexpr):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        s = start + tl.arange(0, STEP)
        total = tl.dot(tl.load(a + i * k + s[None, :]), tl.load(b + s[:, None] * n + j), total)
    tl.store(c + i * n + j, total)


def arrays(m: int) -> list[Any]:
    rng = np.random.default_rng(0)
    return [rng.random(shape).astype(np.float16) for shape in shapes(m)]


def compile_matmul(capability: int) -> triton_check.Launch:
    """Triton leaves out a proxy fence. With it the checker has the work of a clean kernel."""
    a, b, c = arrays(M)
    grid = M // 128, N // 128
    launch = triton_check.prepare(matmul, grid, a, b, c, N, K, 128, 64, capability=capability)
    launch.ptx = launch.ptx.replace("wgmma.fence", "fence.proxy.async.shared::cta; wgmma.fence")
    cute.load_ptx(launch.ptx)(*launch.arguments, **launch.options)
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32), rtol=2e-3)
    return launch


def call(launch: triton_check.Launch, check: bool) -> Callable[[], object]:
    return partial(cute.load_ptx(launch.ptx), *launch.arguments, **launch.options, check=check)


def mebibytes(tools: Path, launch: triton_check.Launch, m: int, check: bool) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write(launch.ptx)
        file.flush()
        command = [str(tools / "cute-run"), file.name, "--device=cpu", *["--check"] * check]
        command += [f"--grid={m // 128},{N // 128}", f"--smem={launch.options['smem']}"]
        command += [f"--arg={rows}x{columns}xf16:random" for rows, columns in shapes(m)]
        return peak_mebibytes([*command, f"--arg={N}", f"--arg={K}", "--arg=0", "--arg=0"])


def measure(tools: Path, capability: int, check: bool) -> list[Figure]:
    small = compile_matmul(capability)
    sizes = small.options | {"grid": (10 * M // 128, N // 128)}
    large = triton_check.Launch(small.ptx, arrays(10 * M) + small.arguments[3:], sizes)
    ours = prepare("gemm_sm90.mlir", arrays(M), "--check" * check)
    own, theirs, longer = least_seconds([ours, call(small, check), call(large, check)], 2)
    less, more = mebibytes(tools, small, M, check), mebibytes(tools, large, 10 * M, check)
    name = f"simulated Triton matmul for sm_{capability}{', checked' * check}"
    memory = f"{more:.0f} and {less:.0f} MiB"
    return [
        Figure(name, "gemm_sm90", theirs / own, 10, f"{1e3 * theirs:.0f} and {1e3 * own:.0f} ms"),
        Figure(f"{name}, ten times M: time", "M", longer / theirs, 12),
        Figure(f"{name}, ten times M: memory", "M", more / less, 12, memory),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bin", type=Path, default=KERNELS.parent / "build/bin")
    tools = parser.parse_args().bin
    return finish(
        [f for sm in (80, 90) for check in (False, True) for f in measure(tools, sm, check)]
    )


if __name__ == "__main__":
    sys.exit(main())
