#!/usr/bin/env python3
"""Times the simulator: add against NumPy, and the GEMMs with and without the checker.

    PYTHONPATH=build/python bench/simulator.py [--bin build/bin]

Times are the least processor time of a call, so compiling and other processes do not count. Memory
is the peak of a cute-run that finds its code in the cache. Exits 3 if a goal is not met.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cute_mlir as cute
import numpy as np
from figures import MISSED, Figure, record_cost
from numpy.typing import NDArray

KERNELS = Path(__file__).parent.parent / "kernels"
SIDE = 2048
M, N, K = 256, 512, 1024
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def least_seconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """Of each call, with the calls run in turn."""
    times = [
        [timeit.timeit(c, number=1, timer=time.thread_time) for c in calls] for _ in range(rounds)
    ]
    return [min(column) for column in zip(*times, strict=True)]


def prepare(kernel: str, arrays: list[NDArray[Any]], options: str = "") -> Callable[[], object]:
    tensors = [cute.from_dlpack(array, assumed_align=16) for array in arrays]
    return partial(cute.compile(kernel, *tensors, options=options), *arrays)


def measure_add() -> list[Figure]:
    a, b, c = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    ours, peer = least_seconds([prepare("add.mlir", [a, b, c]), lambda: np.add(a, b, out=c)], 9)
    detail = f"{1e3 * ours:.0f} and {1e3 * peer:.1f} ms"
    return [Figure("simulated add, 4M f32", "NumPy", ours / peer, 100, detail)]


def shapes(m: int) -> list[tuple[int, int]]:
    return [(m, K), (K, N), (m, N)]


def peak_mebibytes(command: list[str]) -> float:
    # A child of this process would start with its peak.
    done = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, check=True)
    return int(done.stdout) / 1024


def checked_mebibytes(tools: Path, kernel: str, m: int) -> float:
    command = [str(tools / "cute-run"), str(KERNELS / kernel), "--device", "cpu", "--check"]
    command += [f"--arg={rows}x{columns}xf16:random" for rows, columns in shapes(m)]
    subprocess.run(command, check=True)
    return peak_mebibytes(command)


def measure_gemm(tools: Path, kernel: str) -> list[Figure]:
    def call(m: int, options: str = "") -> Callable[[], object]:
        rng = np.random.default_rng(0)
        return prepare(
            kernel, [rng.random(shape).astype(np.float16) for shape in shapes(m)], options
        )

    plain, checked, larger = least_seconds(
        [call(M), call(M, "--check"), call(10 * M, "--check")], 3
    )
    small, large = (checked_mebibytes(tools, kernel, m) for m in (M, 10 * M))
    name = f"simulated {kernel.removesuffix('.mlir')}"
    memory = f"{large:.0f} and {small:.0f} MiB"
    return [
        Figure(f"{name}, {M}x{N}x{K}", "seconds", plain, 5),
        Figure(f"{name}, checked", "seconds", checked, 60),
        Figure(f"{name}, checked", "unchecked", checked / plain, 20),
        Figure(f"{name}, checked, ten times M: time", "M", larger / checked, 12),
        Figure(f"{name}, checked, ten times M: memory", "M", large / small, 12, memory),
    ]


def finish(figures: list[Figure]) -> int:
    """Prints and records them, and gives the exit status."""
    for figure in figures:
        print(f"{figure.work} ({figure.peer}): {figure.value:.2f}, goal {figure.goal}")
        record_cost(figure.work, figure.peer, figure.value, figure.goal, figure.detail)
    return 0 if all(replace(figure, is_cost=True).met for figure in figures) else MISSED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bin", type=Path, default=KERNELS.parent / "build/bin")
    tools = parser.parse_args().bin

    with tempfile.TemporaryDirectory() as cache:
        os.environ["CUTE_CACHE_DIR"] = cache
        os.environ.pop("CUTE_CACHE_SIZE", None)
        figures = measure_add()
        for kernel in ("gemm_sm80.mlir", "gemm_sm90.mlir"):
            figures += measure_gemm(tools, kernel)
    return finish(figures)


if __name__ == "__main__":
    sys.exit(main())
