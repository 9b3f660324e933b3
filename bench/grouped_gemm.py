#!/usr/bin/env python3
"""The first operator for grouped GEMMs in bf16, against torch._grouped_mm.

    python bench/grouped_gemm.py [--sweep]

With --sweep every variant of Hopper's kernel is timed.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import torch
from figures import record
from timing import Work, compare, geometric_mean

# G, T, N and K. The weights alone are larger than the L2 cache.
Shape = tuple[int, int, int, int]
SHAPES: list[Shape] = [
    (8, 16384, 4096, 4096),
    (8, 16384, 14336, 4096),
    (64, 32768, 1536, 2048),
    (64, 16384, 2048, 4096),
    (128, 8192, 1536, 2048),
    (128, 2048, 1536, 2048),
]
GOAL = 1.08


def uneven_ends(groups: int, total: int) -> torch.Tensor:
    """Sizes from a fifth to nine fifths of the mean, in the multiples of 8 that torch needs."""
    shares = 0.2 + 1.6 * torch.rand(groups, generator=torch.Generator().manual_seed(0))
    return ((shares.cumsum(0) / shares.sum() * total / 8).round() * 8).to("cuda", torch.int32)


def run(shape: Shape, gradient: bool, sweep: bool) -> float:
    groups, total, n, k = shape
    ends = uneven_ends(groups, total)

    def normal(*extents: int) -> torch.Tensor:
        return torch.randn(extents, device="cuda", dtype=torch.bfloat16)

    a = normal(total, n).T if gradient else normal(total, k)
    b = normal(total, k) if gradient else normal(groups, n, k).mT
    expected = torch._grouped_mm(a, b, ends)
    d = torch.empty_like(expected)
    args = ops.GroupedGemmArguments(a, b, d, torch.float32, ends)
    found = ops.get_operators(args, metadata_filter=lambda meta: "grouped" in meta.variant_name)
    found = found if sweep else ops.get_operators(args)[:1]
    with ThreadPoolExecutor() as pool:
        list(pool.map(ops.Operator.compile, found, [args] * len(found)))

    def checked(operator: ops.Operator) -> Work:
        d.fill_(torch.nan)
        operator.run(args)
        error = (d - expected).norm(dtype=torch.float32) / expected.norm(dtype=torch.float32)
        if not error < torch.finfo(d.dtype).eps:
            raise SystemExit(f"{operator} is wrong: its relative error is {error}")
        return lambda call: operator.run(args)

    work = {op.metadata.variant_name: checked(op) for op in found}
    times = compare({"torch": lambda call: torch._grouped_mm(a, b, ends), **work}, rounds=5)
    peer = times.pop("torch")
    title = f"{groups} groups, {total}x{n}x{k}{', gradient' if gradient else ''}"
    for name, seconds in times.items():
        print(f"{title:40} torch {peer * 1e6:7.1f} us  {peer / seconds:.3f}  {name}", flush=True)
    ratio = peer / next(iter(times.values()))
    record(f"grouped GEMM, {title}", "torch._grouped_mm", ratio, None)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sweep", action="store_true")
    sweep = parser.parse_args().sweep
    for gradient, shapes in (False, SHAPES), (True, SHAPES[:4:2]):
        mean = geometric_mean(run(shape, gradient, sweep) for shape in shapes)
        title = f"grouped GEMM{', gradient' if gradient else ''}, mean"
        print(f"{title}: {mean:.3f}")
        record(title, "torch._grouped_mm", mean, GOAL)


if __name__ == "__main__":
    main()
