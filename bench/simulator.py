#!/usr/bin/env python3
"""Times the simulator: add against NumPy, and the GEMMs with and without the checker.

    bench/simulator.py [--bin build/bin]

Compiling is left out. Exits 1 if a goal is not met.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import timeit
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

KERNELS = Path(__file__).parent.parent / "kernels"
SIDE = 2048
M, N, K = 256, 512, 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    goal: float


def peak_and_errors(command: list[str]) -> tuple[float, str]:
    """The peak resident memory of a process in MiB, and what it wrote to stderr."""
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(command, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        text = errors.read()
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}\n{text}")
    return usage.ru_maxrss / 1024, text


def simulate(tools: Path, kernel: str, values: list[str], *flags: str) -> Cost:
    """The median time of a call, and the peak memory of a run that finds its code in the cache."""
    command = [str(tools / "cute-run"), str(KERNELS / kernel), "--device", "cpu", *flags]
    command += [word for value in values for word in ("--arg", value)]
    _, text = peak_and_errors([*command, "--bench"])
    microseconds = re.findall(r"([\d.]+) us", text)[-1]
    return Cost(float(microseconds) / 1e6, peak_and_errors(command)[0])


def measure_add(tools: Path) -> list[Figure]:
    a, b, c = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    peer = median(timeit.repeat(lambda: np.add(a, b, out=c), number=1, repeat=21))
    tensor = f"{SIDE}x{SIDE}xf32"
    ours = simulate(tools, "add.mlir", [f"{tensor}:random", f"{tensor}:random", tensor]).seconds
    name = f"add, 4M f32: {1e3 * ours:.0f} ms over NumPy's {1e3 * peer:.1f} ms"
    return [Figure(name, ours / peer, 100)]


def measure_gemm(tools: Path, kernel: str) -> list[Figure]:
    def cost(m: int, *flags: str) -> Cost:
        values = [f"{m}x{K}xf16:random", f"{K}x{N}xf16:random", f"{m}x{N}xf16"]
        return simulate(tools, f"{kernel}.mlir", values, *flags)

    plain, checked, larger = cost(M), cost(M, "--check"), cost(10 * M, "--check")
    memory = f"{larger.mebibytes:.0f} over {checked.mebibytes:.0f} MiB"
    return [
        Figure(f"{kernel}, {M}x{N}x{K}, seconds", plain.seconds, 5),
        Figure("with `--check`, seconds", checked.seconds, 60),
        Figure("with `--check`, over the plain time", checked.seconds / plain.seconds, 20),
        Figure("ten times M with `--check`, time", larger.seconds / checked.seconds, 12),
        Figure(f"the same, memory: {memory}", larger.mebibytes / checked.mebibytes, 12),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bin", type=Path, default=KERNELS.parent / "build/bin")
    tools = parser.parse_args().bin

    with tempfile.TemporaryDirectory() as cache:
        os.environ["CUTE_CACHE_DIR"] = cache
        os.environ.pop("CUTE_CACHE_SIZE", None)
        figures = measure_add(tools)
        for kernel in ("gemm_sm80", "gemm_sm90"):
            figures += measure_gemm(tools, kernel)
    print("| Work | Measured | Goal, at most |\n|---|---|---|")
    for figure in figures:
        print(f"| {figure.name} | {figure.value:.2f} | {figure.goal:g} |")
    return 0 if all(figure.value <= figure.goal for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
