#!/usr/bin/env python3
"""What a server waits for when each batch has another count of rows, against torch.matmul.

python bench/new_shapes.py
"""

import os
import random
import statistics
import time
from collections.abc import Callable

import cute_mlir.operators as ops
import torch
from figures import record_cost

MOST_ROWS, N, K = 8192, 6144, 4096
SHAPES = 293
GOAL = 2.0


def host_seconds(call: Callable[..., object], *tensors: torch.Tensor) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call(*tensors)
    return time.perf_counter() - start


def main() -> None:
    a, b, d = (
        torch.randn(shape, device="cuda", dtype=torch.bfloat16)
        for shape in ((MOST_ROWS, K), (N, K), (MOST_ROWS, N))
    )
    b = b.T
    catalogue = ops.Catalogue(cache=False)
    start = time.perf_counter()
    count = catalogue.precompile(ops.GemmArguments(a, b, d))
    seconds, cores = time.perf_counter() - start, len(os.sched_getaffinity(0))
    detail = f"{count} kernels, on {cores} cores"
    print(f"precompile: {seconds:.1f} s for {detail}")
    record_cost(f"precompile, up to {MOST_ROWS}x{N}x{K}", "seconds", seconds, None, detail)

    def matmul(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> None:
        torch.matmul(x, y, out=out)

    rows = random.Random(0).sample(range(1, MOST_ROWS // 2), SHAPES)
    calls = catalogue.gemm, matmul, matmul
    samples = [[host_seconds(call, a[:m], b, d[:m]) for call in calls] for m in rows]
    ours, first, again = map(statistics.median, zip(*samples, strict=True))
    longest = max(sample[0] for sample in samples)
    print(f"new shape {ours * 1e6:.1f} us, at most {longest * 1e6:.0f}")
    for peer, theirs in ("torch.matmul", first), ("torch.matmul on a known shape", again):
        print(f"{peer}: {theirs * 1e6:.1f} us, {ours / theirs:.2f}")
        detail = f"{ours * 1e6:.1f} and {theirs * 1e6:.1f} us"
        record_cost("host time of ops.gemm, new shape", peer, ours / theirs, GOAL, detail)


if __name__ == "__main__":
    main()
