#!/usr/bin/env python3
"""Shows that lowering is linear: 10,000 layout ops against 1,000, in time and in added memory.

    bench/lowering_scale.py [--bin build/bin] [--runs 41]

Exits 3 if the ratio of the times, or that of the added memory, is above the goal.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from figures import MISSED, record_cost
from processes import Cost, run

GOAL = 12.0
JUDGED = ("time, ms", "added memory, MiB")
SMALL, LARGE = 1_000, 10_000
OPS_PER_STEP = 10
LOWER = ["-cute-fold-static", "-cute-expand-ops", "-cute-to-base"]


def step(i: int, extent: str) -> str:
    """Ten ops from the i32 `extent` to the i32 %next<i>. No two steps have the same layouts."""
    return f"""
  %shape{i} = cute.make_shape({extent}) : (i32) -> !cute.shape<"(?,{8 * (i + 2)})">
  %stride{i} = cute.make_stride() : () -> !cute.stride<"({8 * (i + 2)},1)">
  %layout{i} = cute.make_layout(%shape{i}, %stride{i})
  %tile{i} = cute.static : !cute.tile<"[4:1;8:1]">
  %tiled{i} = cute.zipped_divide(%layout{i}, %tile{i})
  %grid{i} = cute.get<[1]>(%tiled{i})
  %flat{i} = cute.coalesce(%grid{i})
  %coord{i} = cute.make_coord({extent}) : (i32) -> !cute.coord<"?">
  %offset{i} = cute.layout_eval(%coord{i}, %flat{i})
  %next{i} = cute.get_scalars(%offset{i})"""


def function(name: str, steps: range) -> str:
    values = ["%n", *(f"%next{i}" for i in steps)]
    body = "".join(step(i, extent) for i, extent in zip(steps, values, strict=False))
    return f"func.func @{name}(%n: i32) -> i32 {{{body}\n  return {values[-1]} : i32\n}}\n"


def one_function(ops: int) -> str:
    return function("chain", range(ops // OPS_PER_STEP))


def many_functions(ops: int) -> str:
    return "".join(function(f"f{i}", range(i, i + 1)) for i in range(ops // OPS_PER_STEP))


MODULES: dict[str, Callable[[int], str]] = {
    "one function": one_function,
    "ten ops a function": many_functions,
}


def measure(opt: Path, module: Callable[[int], str], runs: int, folder: Path) -> list[Cost]:
    """The least time and the median memory for one step, SMALL ops and LARGE ops, run in turn."""
    source, lowered = folder / "source.mlir", folder / "lowered.mlir"
    commands = []
    for ops in (OPS_PER_STEP, SMALL, LARGE):
        source.write_text(module(ops))
        typed = folder / f"typed{ops}.mlir"
        run([str(opt), str(source), "-o", str(typed)])
        commands.append([str(opt), str(typed), *LOWER, "-o", str(lowered)])
    rounds = [[run(command) for command in commands] for _ in range(runs)]
    with lowered.open() as lines:
        if any("cute." in line for line in lines):
            sys.exit("a cute op or type is left after lowering")
    return [
        Cost(min(cost.seconds for cost in costs), median(cost.mebibytes for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build/bin")
    # One reading of a peak is off by up to 0.2 MiB, and the small module adds only about 3.
    parser.add_argument("--runs", type=int, default=41)
    args = parser.parse_args()

    print(f"| Module | Figure | {SMALL:,} ops | {LARGE:,} ops | Ratio |\n|---|---|---|---|---|")
    met = True
    for name, module in MODULES.items():
        with tempfile.TemporaryDirectory() as folder:
            base, small, large = measure(args.bin / "cute-opt", module, args.runs, Path(folder))
        figures = {
            "time, ms": [1000 * cost.seconds for cost in (small, large)],
            "added time, ms": [1000 * (cost.seconds - base.seconds) for cost in (small, large)],
            "added memory, MiB": [cost.mebibytes - base.mebibytes for cost in (small, large)],
        }
        for figure, (few, many) in figures.items():
            print(f"| {name} | {figure} | {few:.1f} | {many:.1f} | {many / few:.1f} |")
            what, _, unit = figure.partition(", ")
            goal = GOAL if figure in JUDGED else None
            detail = f"{many:.1f} and {few:.1f} {unit}"
            record_cost(
                f"lowering {LARGE:,} ops, {name}, {what}",
                f"{SMALL:,} ops",
                many / few,
                goal,
                detail,
            )
            met &= figure not in JUDGED or many <= GOAL * few
    print(f"\nThe goal for time and added memory, {GOAL:.0f}, is {'met' if met else 'NOT met'}.")
    return 0 if met else MISSED


if __name__ == "__main__":
    sys.exit(main())
