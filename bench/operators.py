#!/usr/bin/env python3
"""Operators beyond the plain GEMM: a fused epilogue, FP8, and the host's time.

    python bench/operators.py [PART...]

The parts are gelu, fp8, blocks and host. gemm_shapes.py has the plain GEMM.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import cute_mlir.operators as ops
import torch
from figures import record, record_cost
from gemm import Operands, Problem, Shape
from timing import Work, compare


def work_of(operator: ops.Operator, sets: list[Operands], **options: Any) -> Work:
    arguments = [ops.GemmArguments(*operands, **options) for operands in sets]
    return lambda call: operator.run(arguments[call % len(arguments)])


def require_close(result: torch.Tensor, expected: torch.Tensor) -> None:
    error = (result.float() - expected).norm() / expected.norm()
    if not error < torch.finfo(result.dtype).eps:
        raise SystemExit(f"the result is wrong: its relative error is {error}")


def run_gelu() -> None:
    for dtype in torch.float16, torch.bfloat16:
        sets = Problem((4096, 4096, 4096, 1), dtype, True).input_sets()
        a, b, d = sets[0]
        fused: dict[str, Any] = {"bias": torch.randn_like(d[0, 0]), "activation": "gelu"}
        work = {
            name: work_of(ops.get_operators(ops.GemmArguments(a, b, d, **how))[0], sets, **how)
            for name, how in (("plain", {}), ("fused", fused))
        }
        work["fused"](0)
        require_close(d, torch.nn.functional.gelu(a.float() @ b.float() + fused["bias"]))
        times = compare(work)
        print(f"4096^3 {dtype}, bias and GELU: {times['fused'] / times['plain']:.3f} of plain time")
        title = f"4096^3 with bias and GELU, {str(dtype).removeprefix('torch.')}"
        record_cost(title, "the plain GEMM", times["fused"] / times["plain"], 1.05)


def run_fp8(size: int, fast: bool) -> None:
    fp8, problem = torch.float8_e4m3fn, Problem((size, size, size, 1), torch.bfloat16, True)
    sets = [(a[0].to(fp8), b[0].to(fp8), d[0]) for a, b, d in problem.input_sets()]
    scale_a, scale_b = (torch.tensor(value, device="cuda") for value in (0.5, 0.25))
    how: dict[str, Any] = {"scale_a": scale_a, "scale_b": scale_b, "fast_accumulation": fast}
    operator = ops.get_operators(ops.GemmArguments(*sets[0], **how))[0]

    def peer(call: int) -> None:
        a, b, d = sets[call % len(sets)]
        torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=d.dtype, use_fast_accum=fast, out=d)

    work = {"ours": work_of(operator, sets, **how), "peer": peer}
    a, b, d = sets[0]
    work["ours"](0)
    require_close(d[::61], a.float()[::61] @ b.float() / 8)
    times = compare(work)
    title = f"FP8 {size}^3, {'fast' if fast else 'promoted'} accumulation"
    detail = f"{problem.tflops(times['ours']):.0f} TFLOP/s"
    record(title, "torch._scaled_mm", times["peer"] / times["ours"], 0.95, detail)
    print(
        f"FP8 {size}^3 {'fast' if fast else 'promoted':8} _scaled_mm "
        f"{problem.tflops(times['peer']):4.0f} TFLOP/s  {times['peer'] / times['ours']:.3f}  "
        f"{operator.metadata.variant_name}"
    )


def run_block_scaled(shape: Shape) -> None:
    m, n, k, _ = shape
    fp8, problem = torch.float8_e4m3fn, Problem(shape, torch.bfloat16, True)
    sets = [(a[0].to(fp8), b[0].to(fp8), d[0]) for a, b, d in problem.input_sets()]
    # torch needs both contiguous along their first mode.
    scale_a, scale_b = (
        torch.rand(x, device="cuda").T for x in ((k // 128, m), (n // 128, k // 128))
    )
    how: dict[str, Any] = {"scale_a": scale_a, "scale_b": scale_b, "scale_block": 128}
    operator = ops.get_operators(ops.GemmArguments(*sets[0], **how))[0]

    def peer(call: int) -> None:
        a, b, d = sets[call % len(sets)]
        torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=d.dtype, out=d)

    work = {"ours": work_of(operator, sets, **how), "peer": peer}
    a, b, d = sets[0]
    work["ours"](0)
    weights = b.float() * scale_b.repeat_interleave(128, 0).repeat_interleave(128, 1)
    require_close(d[::61], (a.float() * scale_a.repeat_interleave(128, 1))[::61] @ weights)
    times = compare(work)
    title, ratio = f"block-scaled FP8 {m}x{n}x{k}", times["peer"] / times["ours"]
    detail = f"{problem.tflops(times['ours']):.0f} TFLOP/s"
    record(title, "torch._scaled_mm", ratio, 1.03, detail)
    print(f"{title:36} {detail}  {ratio:.3f}  {operator.metadata.variant_name}")


def host_seconds(call: Callable[[], object]) -> float:
    calls = 100  # too few to fill the driver's queue
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def run_host(shape: Shape) -> None:
    a, b, d = (x[0] for x in Problem(shape, torch.float16, True).operands())
    args = ops.GemmArguments(a, b, d)
    operator = ops.get_operators(args)[0]
    calls: list[Callable[[], object]] = [
        lambda: torch.matmul(a, b, out=d),
        lambda: operator.run(args),
        lambda: ops.gemm(a, b, d),
    ]
    rounds = [[host_seconds(call) for call in calls] for _ in range(21)]
    peer, run, gemm = map(statistics.median, zip(*rounds, strict=True))
    title = f"host time of an operator's run, {'x'.join(map(str, shape[:3]))}"
    record_cost(title, "torch.matmul", run / peer, 1.0, f"{run * 1e6:.1f} and {peer * 1e6:.1f} us")
    print(
        f"host time at {shape[:3]}: torch.matmul {peer * 1e6:.1f} us, run {run / peer:.2f}, "
        f"ops.gemm {gemm / peer:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=["gelu", "fp8", "blocks", "host"])
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, burst")
    for part in options.parts:
        if part == "gelu":
            run_gelu()
        elif part == "fp8":
            for size, fast in (4096, True), (4096, False), (8192, True), (8192, False):
                run_fp8(size, fast)
        elif part == "blocks":
            for shape in (4096, 7168, 8192, 1), (4096, 4096, 4096, 1), (128, 7168, 16384, 1):
                run_block_scaled(shape)
        elif part == "host":
            run_host((256, 512, 1024, 1))
            run_host((512, 512, 16384, 1))
        else:
            parser.error(f"there is no part {part}")


if __name__ == "__main__":
    main()
