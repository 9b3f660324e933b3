"""Times the Hopper operators on random problems, as data for cost_fit.py.

    python bench/cost_sweep.py [--seed N] [--seconds S] FILE.csv.xz

It adds rows to the file until its time is up. For each problem it times the operators that the cost
model puts first, and some that follow closely.
"""

import argparse
import csv
import itertools
import lzma
import math
import random
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cute_mlir.operators as ops
import torch
from gemm import Operands
from gemm_shapes import SETS
from race import Track
from timing import Work

FIRST, OTHERS, AMONG = 12, 8, 44
LAP_NANOSECONDS = 200e3
ROTATED_BYTES = 400e6
POOL_BYTES = 2**30
TYPES = {"bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn}
# The types, and the modes along which a and b are contiguous, with their shares of the problems.
FORMS = {
    ("bf16", "k", "k"): 10,
    ("bf16", "k", "n"): 8,
    ("bf16", "m", "n"): 2,
    ("e4m3", "k", "k"): 1,
}


class Drawn(NamedTuple):
    type: str
    a_major: str
    b_major: str
    m: int
    n: int
    k: int
    batch: int


class Laps(NamedTuple):
    """The operands that a problem's calls rotate among, and the arguments of Track.start."""

    sets: list[Operands]
    warm: int
    calls: int
    rest: float


def draw_problems(seed: int) -> Iterator[Drawn]:
    """None has the N and K of a shape that gemm_shapes.py measures."""
    generator = random.Random(f"sweep {seed}")
    measured = {shape[1:3] for shapes in SETS.values() for shape in shapes}

    def extent(least: int, most: int, unit: int) -> int:
        drawn = math.exp(generator.uniform(math.log(least), math.log(most)))
        unit = unit if drawn > 256 else min(unit, least_unit)
        return max(1, round(drawn / unit)) * unit

    while True:
        [form] = generator.choices(list(FORMS), list(FORMS.values()))
        least_unit = 8 if form[0] == "bf16" else 16
        unit = generator.choice([least_unit, 8 * least_unit, 256])
        if generator.random() < 0.5:  # a model's weights, for any number of rows
            least, most = generator.choice([(1, 64), (48, 1024), (100, 8192)])
            m = extent(least, most, generator.choice([1 if form[1] == "k" else 8, 64]))
            unit = generator.choice([128, 256, 512])
            n, k = extent(1024, 32768, unit), extent(512, 24576, unit)
        else:
            m, n, k = extent(8, 16384, unit), extent(128, 16384, unit), extent(128, 16384, unit)
        batch = generator.randint(2, 24) if generator.random() < 0.04 else 1
        is_small = batch * (m * k + k * n + m * n) < POOL_BYTES / 4 and batch * m * n * k < 6e11
        if is_small and batch * max(m, 32) * n * k > 5e7 and (n, k) not in measured:
            yield Drawn(*form, m, n, k, batch)


class Pools:
    """Memory that operands are cut from, which is much quicker than to make new ones."""

    def __init__(self) -> None:
        normal = torch.randn(POOL_BYTES // 2, device="cuda", dtype=torch.bfloat16)
        self.inputs = {name: normal.to(dtype) for name, dtype in TYPES.items()}
        self.outputs = torch.empty_like(normal)
        self.workspace = torch.empty(POOL_BYTES, device="cuda", dtype=torch.uint8)
        self.checked: set[ops.Operator] = set()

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


def check(op: ops.Operator, work: Work, operands: Operands) -> None:
    a, b, d = operands
    rows = slice(None, None, max(1, a.shape[1] // 16))
    expected = a[:, rows].float() @ b.float()
    d[:, rows] = torch.nan
    work(0)
    if not (d[:, rows] - expected).norm() < 0.01 * expected.norm():
        raise SystemExit(f"{op.metadata.operator_name} is wrong for {a.shape} and {b.shape}")


def plan_laps(p: Drawn, pools: Pools) -> Laps:
    size = 2 * p.batch * (p.m * p.k + p.k * p.n + p.m * p.n)
    computing = p.batch * p.m * p.n * p.k / 3.5e5
    guess = 3000 + max(size / 2800, computing)
    warm, calls = 2 if guess < 30e3 else 1, min(16, max(1, round(LAP_NANOSECONDS / guess)))
    count = min(warm + calls, math.ceil(ROTATED_BYTES / size))
    sets = [pools.operands(p, i) for i in range(count)]
    # Rests keep the GPU within its power limit.
    return Laps(sets, warm, calls, 0.7 * computing * (warm + calls))


def start_problem(p: Drawn, pools: Pools, track: Track) -> Iterator[dict[str, object]]:
    """Queues its race. The rows wait for the end."""
    laps = plan_laps(p, pools)
    arguments = [ops.GemmArguments(*operands, fast_accumulation=True) for operands in laps.sets]
    found = candidates(arguments[0])[:AMONG]
    found = [op for op in found if op.workspace_size(arguments[0]) < POOL_BYTES]
    share = 1 if laps.calls > 1 else 2
    first, rest = found[: FIRST // share], found[FIRST // share :]
    chosen = first + random.Random(str(p)).sample(rest, min(OTHERS // share, len(rest)))

    def run(op: ops.Operator, call: int) -> None:
        op.run(arguments[call % len(arguments)], workspace=pools.workspace)

    for op in chosen:
        if op not in pools.checked:
            check(op, partial(run, op), laps.sets[0])
            pools.checked.add(op)
    finish = track.start([partial(run, op) for op in chosen], laps.warm, laps.calls, laps.rest)

    def rows() -> Iterator[dict[str, object]]:
        gpu = torch.cuda.get_device_properties(0)
        partial_bytes = 4 * p.batch * p.m * -(-p.n // 32) * 32
        for op, nanoseconds in zip(chosen, finish(), strict=True):
            name, workspace = op.metadata.variant_name, op.workspace_size(arguments[0])
            yield {
                **p._asdict(),
                "sms": gpu.multi_processor_count,
                "gigabytes_per_second": round(gpu.memory_clock_rate * gpu.memory_bus_width / 4e6),
                "variant": name,
                "stages": op.metadata.design.stages,
                "splits": workspace // partial_bytes if "_split" in name else 0,
                "nanoseconds": round(nanoseconds),
            }

    return rows()


def sweep(seed: int, seconds: float) -> Iterator[dict[str, object]]:
    """The host prepares each problem while the GPU runs the one before."""
    track, pools = Track(), Pools()
    compile_all(pools)
    end = time.monotonic() + seconds
    running: Iterable[dict[str, object]] = ()
    for problem in itertools.takewhile(lambda _: time.monotonic() < end, draw_problems(seed)):
        ending, running = running, start_problem(problem, pools, track)
        yield from ending
    yield from running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="another one draws other problems")
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    is_new = not options.file.exists()
    with lzma.open(options.file, "at", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for row in sweep(options.seed, options.seconds):
            writer.writerows([row, row.values()] if is_new else [row.values()])
            is_new = False


if __name__ == "__main__":
    main()
