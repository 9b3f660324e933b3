"""The GEMM kernels against cuBLAS, through torch. Each figure is cuBLAS's time over ours.

    python bench/gemm.py [--sustained] [--all-types] [KERNEL[:NAME=VALUE]...]...

A kernel is gemm_sm90 or gemm_sm80, with optional compile-time parameters.
"""

import argparse
import ast
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cute_mlir as cute
import torch
from figures import record
from timing import Work, compare, geometric_mean, input_sets

# M, N, K and the batch.
Shape = tuple[int, int, int, int]
LARGE: list[Shape] = [
    (2048, 2048, 2048, 1),
    (4096, 4096, 4096, 1),
    (8192, 8192, 8192, 1),
    (4096, 14336, 4096, 1),
    (4096, 4096, 14336, 1),
    (1024, 1024, 1024, 16),
]
# For the geometric mean, and for the worst shape.
GOALS = {"gemm_sm90": (1.0, 0.95), "gemm_sm80": (0.5, 0.5)}
Operands = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


@dataclass(frozen=True)
class Problem:
    shape: Shape
    dtype: torch.dtype
    b_along_k: bool

    def __str__(self) -> str:
        m, n, k, batch = self.shape
        name = str(self.dtype).removeprefix("torch.")
        return f"{m}x{n}x{k}x{batch} {name} B:{'K' if self.b_along_k else 'N'}"

    def operands(self) -> Operands:
        m, n, k, batch = self.shape

        def normal(*shape: int) -> torch.Tensor:
            return torch.randn(batch, *shape, device="cuda", dtype=self.dtype)

        b = normal(n, k).mT if self.b_along_k else normal(k, n)
        return (
            normal(m, k),
            b,
            torch.full((batch, m, n), torch.nan, device="cuda", dtype=self.dtype),
        )

    def input_sets(self) -> list[Operands]:
        m, n, k, batch = self.shape
        return [self.operands() for _ in range(input_sets(2 * batch * (m * k + k * n + m * n)))]

    def tflops(self, seconds: float) -> float:
        m, n, k, batch = self.shape
        return 2 * m * n * k * batch / seconds / 1e12


def problems(shapes: list[Shape], all_types: bool) -> Iterator[Problem]:
    for shape in shapes:
        yield Problem(shape, torch.float16, True)
        yield Problem(shape, torch.bfloat16, False)
        if all_types:
            yield Problem(shape, torch.float16, False)
            yield Problem(shape, torch.bfloat16, True)


def cublas(a: torch.Tensor, b: torch.Tensor, d: torch.Tensor) -> None:
    if len(a) == 1:
        torch.mm(a[0], b[0], out=d[0])
    else:
        torch.bmm(a, b, out=d)


def checked(name: str, gemm: Callable[..., object], sets: list[Operands]) -> Work:
    """The work of a GEMM that has first given the right result."""
    a, b, d = sets[0]
    d.fill_(torch.nan)
    gemm(a, b, d)
    rows = slice(None, None, max(1, a.shape[1] // 61))
    reference = a[:, rows].double() @ b.double()
    error = (d[:, rows].double() - reference).norm() / reference.norm()
    if not (error < torch.finfo(d.dtype).eps and d.isfinite().all()):
        raise SystemExit(f"{name} is wrong: its relative error is {error}")
    return lambda call: gemm(*sets[call % len(sets)])


def compile_kernel(spelling: str, example: Operands) -> Callable[..., object]:
    name, *settings = spelling.split(":")
    constants = {key: ast.literal_eval(value) for key, value in (s.split("=") for s in settings)}
    kernel: Callable[..., object] = cute.compile(f"{name}.mlir", *example, **constants)
    return kernel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kernels", nargs="*", default=["gemm_sm90", "gemm_sm80"])
    parser.add_argument("--sustained", action="store_true")
    parser.add_argument("--all-types", action="store_true", help="both types with both majors of B")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    print(torch.cuda.get_device_name(), "sustained" if options.sustained else "burst")
    ratios: dict[str, list[float]] = {kernel: [] for kernel in options.kernels}
    for problem in problems(LARGE, options.all_types):
        sets = problem.input_sets()
        with ThreadPoolExecutor() as pool:
            compiled = pool.map(compile_kernel, ratios, [sets[0]] * len(ratios))
        gemms = {"cuBLAS": cublas, **dict(zip(ratios, compiled, strict=True))}
        work = {name: checked(name, gemm, sets) for name, gemm in gemms.items()}
        times = compare(work, sustained=options.sustained)
        for kernel, figures in ratios.items():
            figures.append(times["cuBLAS"] / times[kernel])
        row = " ".join(f"{figures[-1]:.3f}" for figures in ratios.values())
        print(
            f"{problem!s:34} cuBLAS {problem.tflops(times['cuBLAS']):4.0f} TFLOP/s  {row}",
            flush=True,
        )
    for kernel, figures in ratios.items():
        print(f"{kernel}: geometric mean {geometric_mean(figures):.3f}, least {min(figures):.3f}")
        mean, least = GOALS.get(kernel, (None, None))
        title = f"{kernel}, large set, {'sustained' if options.sustained else 'burst'}"
        record(f"{title}, mean", "cuBLAS", geometric_mean(figures), mean, f"{len(figures)} cases")
        record(f"{title}, worst", "cuBLAS", min(figures), least)


if __name__ == "__main__":
    main()
