#!/usr/bin/env python3
"""The first operator for weights of 4 bits, against cuBLAS on the same weights in bf16.

    python bench/int4_gemm.py [--sweep] [--weights N K] [ROWS...]

With --sweep the first six operators are timed.
"""

import argparse
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import torch
from figures import record
from timing import Work, compare, input_sets

GOALS = {1: 3.4, 16: 3.4, 128: 1.6, 4096: 0.9}  # by rows
GROUP = 128


def make_weights(n: int, k: int) -> tuple[ops.Int4Weights, torch.Tensor]:
    codes = torch.randint(16, (k, n), device="cuda", dtype=torch.uint8)
    zeros = torch.randint(6, 10, (k // GROUP, n), device="cuda", dtype=torch.int8)
    scales = (torch.rand(zeros.shape, device="cuda") / 8 + 0.15).bfloat16()
    plain = (codes.view(-1, GROUP, n).bfloat16() - zeros[:, None]) * scales[:, None]
    return ops.pack_int4(codes, scales, zeros, GROUP), plain.view(k, n).T.contiguous().T


def run(rows: int, packed: list[ops.Int4Weights], plain: list[torch.Tensor], count: int) -> None:
    k, n = packed[0].shape
    a = torch.randn(rows, k, device="cuda", dtype=torch.bfloat16)
    expected = a @ plain[0]
    d = torch.empty_like(expected)
    sets = [ops.GemmArguments(a, w, d) for w in packed]
    found = ops.get_operators(sets[0])[:count]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda op: op.compile(sets[0]), found))

    def checked(operator: ops.Operator) -> Work:
        d.fill_(torch.nan)
        operator.run(sets[0])
        error = (d - expected).norm(dtype=torch.float32) / expected.norm(dtype=torch.float32)
        if not error < torch.finfo(d.dtype).eps:
            raise SystemExit(f"{operator} is wrong: its relative error is {error}")
        return lambda call: operator.run(sets[call % len(sets)])

    work = {op.metadata.variant_name: checked(op) for op in found}
    work["cuBLAS"] = lambda call: torch.mm(a, plain[call % len(plain)], out=d)
    times = compare(work, rounds=5)
    peer = times.pop("cuBLAS")
    title = f"4-bit weights, {rows}x{n}x{k}"
    for name, seconds in times.items():
        print(f"{title:32} {seconds * 1e6:7.1f} us  {peer / seconds:.3f}  {name}", flush=True)
    ours = next(iter(times.values()))
    record(title, "cuBLAS on bf16", peer / ours, GOALS.get(rows), f"{ours * 1e6:.0f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="*", type=int, default=list(GOALS))
    parser.add_argument("--weights", nargs=2, type=int, default=[28672, 8192])
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()
    w, plain = make_weights(*options.weights)
    packed = [dataclasses.replace(w, data=w.data.clone()) for _ in range(input_sets(w.data.nbytes))]
    plains = [plain.clone() for _ in range(input_sets(plain.nbytes))]
    for rows in options.rows:
        run(rows, packed, plains, 6 if options.sweep else 1)


if __name__ == "__main__":
    main()
