#!/usr/bin/env python3
"""Shows that cost grows with the input: each program of large_inputs.mlir, at ten times its size.

    bench/large_inputs.py [--bin build/bin] [--runs 3] [--scale 1] [PROGRAM...]

Each is compiled to PTX, and run on the simulator, with and without --check. Exits 3 if a ratio of
times or of memory is above the goal.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from figures import MISSED, record_cost
from processes import Cost, run

GOAL = 15.0
SOURCE = Path(__file__).with_suffix(".mlir")
# The smaller count of each program.
PROGRAMS = {
    "stores": 100,
    "loads": 100,
    "loops": 30,
    "branches": 100,
    "checks": 100,
    "exchanges": 100,
    "elements": 128,
    "guarded_elements": 128,
    "guarded_copies": 30,
    "fragment_ops": 100,
    "kernels": 30,
    "appends": 30,
}
TO_PTX = ["cute-compile", "--target=sm_90a", "--arg=?xf32", "--arg=?", "-o", os.devnull]
ON_SIMULATOR = ["cute-run", "--device=cpu", "--arg=262144xf32:dynamic", "--arg=2"]
WAYS = {
    "PTX": TO_PTX,
    "checked PTX": [*TO_PTX, "--check"],
    "simulator": ON_SIMULATOR,
    "checker": [*ON_SIMULATOR, "--check"],
}


def measure(tools: Path, program: str, way: str, count: int, runs: int) -> list[Cost]:
    """The least cost at `count` and at ten times that, run in turn."""
    tool, *flags = WAYS[way]
    command = [str(tools / tool), str(SOURCE), f"--entry={program}", "--no-cache", *flags]
    rounds = [
        [run([*command, f"--arg=count={n}"]) for n in (count, 10 * count)] for _ in range(runs)
    ]
    return [
        Cost(min(cost.seconds for cost in costs), min(cost.mebibytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def report(program: str, count: int, costs: dict[str, list[Cost]]) -> bool:
    """Prints every way, and records the worst. Returns whether that meets the goal."""
    times, memories = [], []
    for way, (few, many) in costs.items():
        time = f"{many.seconds:.2f} and {few.seconds:.2f} s"
        memory = f"{many.mebibytes:.0f} and {few.mebibytes:.0f} MiB"
        times.append((many.seconds / few.seconds, f"{way}: {time}"))
        memories.append((many.mebibytes / few.mebibytes, f"{way}: {memory}"))
        print(
            f"{program:17} {count:4} {way:12} {times[-1][0]:5.1f}, {time}; "
            f"{memories[-1][0]:4.1f}, {memory}",
            flush=True,
        )
    for what, (ratio, detail) in ("time", max(times)), ("memory", max(memories)):
        work = f"{10 * count:,} {program.replace('_', ' ')}, {what}"
        record_cost(work, f"{count:,}", ratio, GOAL, detail)
    return max(times + memories)[0] <= GOAL


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build/bin")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count")
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="by default all")
    args = parser.parse_args()

    counts = {name: int(PROGRAMS[name] * args.scale) for name in args.programs or PROGRAMS}
    # Half the processors, since two that share a core would slow each other.
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        pending = {
            name: {way: pool.submit(measure, args.bin, name, way, count, args.runs) for way in WAYS}
            for name, count in counts.items()
        }
        met = [
            report(name, counts[name], {way: cost.result() for way, cost in ways.items()})
            for name, ways in pending.items()
        ]
    return 0 if all(met) else MISSED


if __name__ == "__main__":
    sys.exit(main())
