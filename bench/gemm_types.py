#!/usr/bin/env python3
"""The first operator for 8-bit integers, tf32, f32 and f64, against cuBLAS through torch.

    python bench/gemm_types.py [--sweep] [--size N] [i8 tf32 f32 f64]

With --sweep the first six operators are timed.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cute_mlir.operators as ops
import torch
from figures import record
from gemm import Operands
from timing import Work, compare, input_sets

# The inputs' type, the goal, and the greatest relative error.
KINDS = {
    "i8": (torch.int8, 1.0, 0.0),
    "tf32": (torch.float32, 1.0, 1e-3),
    "f32": (torch.float32, 0.9, 1e-5),
    "f64": (torch.float64, 0.9, 1e-14),
}


def operands(size: int, dtype: torch.dtype, b_along_k: bool) -> Operands:
    spread = 1 if dtype.is_floating_point else 30
    a, b = ((torch.randn(size, size, device="cuda") * spread).to(dtype) for _ in range(2))
    d = torch.ones_like(a, dtype=dtype if dtype.is_floating_point else torch.int32)
    return a, b.T if b_along_k else b, d


def checked(gemm: Callable[..., object], sets: list[Operands], tolerance: float) -> Work:
    a, b, d = sets[0]
    d.fill_(1)
    gemm(a, b, d)
    reference = a[::61].double() @ b.double()
    error = (d[::61] - reference).norm() / reference.norm()
    if not error <= tolerance:
        raise SystemExit(f"the result is wrong: its relative error is {error}")
    return lambda call: gemm(*sets[call % len(sets)])


def run(kind: str, size: int, b_along_k: bool, count: int) -> None:
    dtype, goal, tolerance = KINDS[kind]
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"
    sets = [
        operands(size, dtype, b_along_k) for _ in range(input_sets(3 * size**2 * dtype.itemsize))
    ]
    describe = partial(ops.GemmArguments, tf32=kind == "tf32")
    found = ops.get_operators(describe(*sets[0]))[:count]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda op: op.compile(describe(*sets[0])), found))
    peer = torch.mm if dtype.is_floating_point else torch._int_mm
    work = {"cuBLAS": checked(lambda a, b, d: peer(a, b, out=d), sets, tolerance)}
    for op in found:
        name = op.metadata.variant_name
        work[name] = checked(lambda *x, op=op: op.run(describe(*x)), sets, tolerance)
    times = compare(work)
    theirs = times.pop("cuBLAS")
    title = f"{kind} {size}^3, B along {'K' if b_along_k else 'N'}"
    for name, seconds in times.items():
        print(f"{title:28} cuBLAS {theirs * 1e6:7.1f} us  {theirs / seconds:.3f}  {name}")
    ours = next(iter(times.values()))
    record(title, "cuBLAS", theirs / ours, goal, f"{2 * size**3 / ours / 1e12:.0f} TFLOP/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()
    for kind in options.kinds:
        for b_along_k in True, False:
            run(kind, options.size, b_along_k, 6 if options.sweep else 1)


if __name__ == "__main__":
    main()
