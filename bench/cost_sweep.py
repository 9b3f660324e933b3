"""Times the Hopper operators on random problems, as data for cost_fit.py.

    python bench/cost_sweep.py [--seed N] [--seconds S] [--compile] FILE.csv.xz

It adds rows to the file until its time is up. For each problem it times the operators that the cost
model puts first, and a few of the others. --compile only fills the disk cache beforehand.
"""

import argparse
import csv
import itertools
import lzma
import math
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cute_mlir.operators as ops
import torch
from gemm import Operands
from gemm_shapes import SETS
from timing import capture, replay

FIRST, OTHERS = 22, 2
BURST_SECONDS = 250e-6
ROTATED_BYTES = 400e6
POOL_BYTES = 2**30
TYPES = {"bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn}
# The types, and the modes along which a and b are contiguous, with their shares of the problems.
FORMS = {
    ("bf16", "k", "k"): 10,
    ("bf16", "k", "n"): 6,
    ("bf16", "m", "n"): 2,
    ("e4m3", "k", "k"): 2,
}


class Drawn(NamedTuple):
    type: str
    a_major: str
    b_major: str
    m: int
    n: int
    k: int
    batch: int


def draw_problems(seed: int) -> Iterator[Drawn]:
    """None has the N and K of a shape that gemm_shapes.py measures."""
    generator = random.Random(f"sweep {seed}")
    measured = {shape[1:3] for shapes in SETS.values() for shape in shapes}

    def extent(least: int, most: int, unit: int) -> int:
        drawn = math.exp(generator.uniform(math.log(least), math.log(most)))
        unit = unit if drawn > 256 else min(unit, 16)
        return max(1, round(drawn / unit)) * unit

    while True:
        [form] = generator.choices(list(FORMS), list(FORMS.values()))
        unit = generator.choice([8, 64, 256] if form[0] == "bf16" else [16, 128])
        if generator.random() < 0.4:  # a model's weights, for any number of rows
            m = extent(4, 8192, 1 if form[1] == "k" else 8)
            n, k = extent(1024, 32768, 256), extent(512, 24576, 256)
        else:
            m, n, k = extent(8, 16384, unit), extent(128, 16384, unit), extent(128, 16384, unit)
        batch = generator.randint(2, 24) if generator.random() < 0.05 else 1
        is_small = batch * (m * k + k * n + m * n) < POOL_BYTES / 4 and batch * m * n * k < 4e11
        if is_small and batch * max(m, 64) * n * k > 5e7 and (n, k) not in measured:
            yield Drawn(*form, m, n, k, batch)


class Pools:
    """Memory that operands are cut from, which is much quicker than to make new ones."""

    def __init__(self) -> None:
        normal = torch.randn(POOL_BYTES // 2, device="cuda", dtype=torch.bfloat16)
        self.inputs = {name: normal.to(dtype) for name, dtype in TYPES.items()}
        self.outputs = torch.empty_like(normal)
        self.workspace = torch.empty(POOL_BYTES, device="cuda", dtype=torch.uint8)

    def operands(self, p: Drawn, index: int) -> Operands:
        def cut(
            pool: torch.Tensor, start: int, rows: int, columns: int, turn: bool
        ) -> torch.Tensor:
            flat = pool[start : start + p.batch * rows * columns]
            return flat.view(-1, columns, rows).mT if turn else flat.view(-1, rows, columns)

        a, b, d = (-(-p.batch * x // 256) * 256 for x in (p.m * p.k, p.k * p.n, p.m * p.n))
        return (
            cut(self.inputs[p.type], index * (a + b), p.m, p.k, p.a_major == "m"),
            cut(self.inputs[p.type], index * (a + b) + a, p.k, p.n, p.b_major == "k"),
            cut(self.outputs, index * d, p.m, p.n, False),
        )


def candidates(args: ops.GemmArguments) -> list[ops.Operator]:
    def is_modelled(meta: ops.Metadata) -> bool:
        return "sm90" in meta.variant_name and meta.design.tile_scheduler != "atomic"

    return ops.get_operators(args, metadata_filter=is_modelled)


def compile_all(pools: Pools) -> None:
    with ThreadPoolExecutor() as threads:
        for form in FORMS:
            operands = pools.operands(Drawn(*form, 512, 512, 512, 1), 0)
            args = ops.GemmArguments(*operands, fast_accumulation=True)
            list(threads.map(ops.Operator.compile, candidates(args), itertools.repeat(args)))


def time_problem(p: Drawn, pools: Pools) -> Iterator[dict[str, object]]:
    size = 2 * p.batch * (p.m * p.k + p.k * p.n + p.m * p.n)
    sets = [pools.operands(p, i) for i in range(min(64, math.ceil(ROTATED_BYTES / size)))]
    arguments = [ops.GemmArguments(*operands, fast_accumulation=True) for operands in sets]
    found = [op for op in candidates(arguments[0]) if op.workspace_size(arguments[0]) < POOL_BYTES]
    guess = 3e-6 + max(size / 3e12, p.batch * p.m * p.n * p.k / 3.5e14)
    first = FIRST if guess < BURST_SECONDS / 2 else FIRST // 2
    others = random.Random(str(p)).sample(found[first:], min(OTHERS, len(found[first:])))
    chosen = found[:first] + others
    calls = min(32, max(2, round(BURST_SECONDS / guess)))

    a, b, d = sets[0]
    rows = slice(None, None, max(1, p.m // 16))
    expected = a[:, rows].float() @ b.float()
    turns = itertools.cycle(arguments)

    def run_next(op: ops.Operator, _call: int) -> None:
        op.run(next(turns), workspace=pools.workspace)

    graphs, errors = [], []
    for op in chosen:
        d[:, rows] = torch.nan
        op.run(arguments[0], workspace=pools.workspace)
        errors.append((d[:, rows] - expected).norm())
        graphs.append(capture(partial(run_next, op), calls))
    for op, error in zip(chosen, (torch.stack(errors) / expected.norm()).tolist(), strict=True):
        if not error < 0.01:
            raise SystemExit(f"{op.metadata.operator_name} is wrong for {p}: its error is {error}")

    samples: list[list[float]] = [[] for _ in chosen]
    for turn in range(3):
        for times, graph in list(zip(samples, graphs, strict=True))[:: -1 if turn % 2 else 1]:
            time.sleep(guess * calls)  # stays within the power limit
            times.append(replay(graph, 1) / calls)
    gpu = torch.cuda.get_device_properties(0)
    partial_bytes = 4 * p.batch * p.m * -(-p.n // 32) * 32
    for op, times in zip(chosen, samples, strict=True):
        name, workspace = op.metadata.variant_name, op.workspace_size(arguments[0])
        yield {
            **p._asdict(),
            "sms": gpu.multi_processor_count,
            "gigabytes_per_second": round(gpu.memory_clock_rate * gpu.memory_bus_width / 4e6),
            "variant": name,
            "stages": op.metadata.design.stages,
            "splits": workspace // partial_bytes if "_split" in name else 0,
            "nanoseconds": round(statistics.median(times) * 1e9),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="another one draws other problems")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    pools = Pools()
    if options.compile:
        compile_all(pools)
        return
    end, is_new = time.monotonic() + options.seconds, not options.file.exists()
    with lzma.open(options.file, "at", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for problem in draw_problems(options.seed):
            if time.monotonic() > end:
                break
            for row in time_problem(problem, pools):
                writer.writerows([row, row.values()] if is_new else [row.values()])
                is_new = False


if __name__ == "__main__":
    main()
