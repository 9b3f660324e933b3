"""Cold compiles to a cubin in a running process, against Triton; and cute-compile's peak memory.

    PYTHONPATH=PREFIX/python python bench/compile_time.py [--runs 15]

It needs Triton, but no GPU. Both compilers run with their caches off, in turn, and use the ptxas
on PATH, or else Triton's. Our time includes the host code and its link; Triton's launcher is left
out. Exits 3 if a goal is missed.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from types import ModuleType

import cute_mlir as cute
from cute_mlir.paths import KERNELS, PREFIX
from figures import MISSED, record_cost


@dataclass(frozen=True)
class Case:
    kernel: str
    values: list[str]  # for cute-compile
    tensors: Callable[[], list[cute.Tensor]]
    peer: str
    time_goal: float
    memory_goal: int  # in MiB

    def compile(self) -> bytes | None:
        options = "--device cuda --target sm_90a --no-cache"
        return cute.compile(f"{self.kernel}.mlir", *self.tensors(), options=options).cubin


def add_operands() -> list[cute.Tensor]:
    return [
        cute.make_fake_compact_tensor(
            cute.Float32, (8192, 8192), stride_order=(1, 0), assumed_align=16
        )
    ] * 3


def gemm_operands() -> list[cute.Tensor]:
    m, n, k = (cute.sym_int64(8) for _ in range(3))
    return [
        cute.make_fake_compact_tensor(cute.Float16, shape, stride_order=order, assumed_align=16)
        for shape, order in (((m, k), (1, 0)), ((k, n), (0, 1)), ((m, n), (1, 0)))
    ]


ROWS, COLUMNS = "?x?xf16:strides=(?{div=8},1)", "?x?xf16:strides=(1,?{div=8})"
CASES = [
    Case("add", ["8192x8192xf32"] * 3, add_operands, "compile_add", 0.45, 100),
    Case("gemm_sm90", [ROWS, COLUMNS, ROWS], gemm_operands, "compile_matmul", 0.5, 300),
]


def peak_mebibytes(case: Case) -> float:
    """Of cute-compile, or of its ptxas if that takes more."""
    tool = PREFIX / "bin" / "cute-compile"
    source = KERNELS / f"{case.kernel}.mlir"
    with tempfile.TemporaryDirectory() as folder:
        command = [str(tool), str(source), "--emit=cubin", "--no-cache", "-o", f"{folder}/cubin"]
        # Without a target it would open the driver, whose memory is not the compiler's.
        command += ["--target=sm_90a", *(f"--arg={value}" for value in case.values)]
        _, status, usage = os.wait4(os.posix_spawn(tool, command, os.environ), 0)
    if status:
        raise SystemExit(f"cute-compile failed on {case.kernel}")
    return usage.ru_maxrss / 1024


def milliseconds(work: Callable[[], bytes | None]) -> float:
    start = time.perf_counter()
    cubin = work()
    elapsed = time.perf_counter() - start
    if not cubin or not cubin.startswith(b"\x7fELF"):
        raise SystemExit("a compile gave no cubin")
    return elapsed * 1e3


def triton_without_cache(folder: str) -> ModuleType:
    """The module of the peers. Both compilers get one ptxas."""
    os.environ.update(TRITON_CACHE_DIR=folder, TRITON_ALWAYS_COMPILE="1")
    if ptxas := shutil.which("ptxas"):
        os.environ["TRITON_PTXAS_PATH"] = ptxas
    import triton_kernels

    os.environ["CUTE_PTXAS"] = triton_kernels.ptxas()
    return triton_kernels


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs

    # A kernel that spills, or whose MMAs are serialised, takes ptxas another time.
    warnings.simplefilter("error", cute.CompileWarning)
    # A child's peak starts at its parent's size, so this comes before Triton is loaded.
    peaks = [peak_mebibytes(case) for case in CASES]
    missed = False
    with tempfile.TemporaryDirectory() as cache:
        triton_kernels = triton_without_cache(cache)
        for case, peak in zip(CASES, peaks, strict=True):
            peer = getattr(triton_kernels, case.peer)
            times = [(milliseconds(case.compile), milliseconds(peer)) for _ in range(1 + runs)][1:]
            ours, theirs = (median(column) for column in zip(*times, strict=True))
            detail = f"{ours:.0f} and {theirs:.0f} ms"
            record_cost(
                f"cold compile of {case.kernel}", "Triton", ours / theirs, case.time_goal, detail
            )
            record_cost(f"cute-compile of {case.kernel}, peak", "MiB", peak, case.memory_goal)
            missed |= ours / theirs > case.time_goal or peak > case.memory_goal
            print(
                f"{case.kernel:10} {ours:6.1f} ms, Triton {theirs:6.1f} ms: {ours / theirs:.2f}"
                f" (goal {case.time_goal}); cute-compile peaks at {peak:.0f} MiB"
                f" (goal {case.memory_goal})"
            )
    return MISSED if missed else 0


if __name__ == "__main__":
    sys.exit(main())
