"""The figures that the benchmarks measure, which all.py collects from them."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

# Names the file that gets a line of JSON for each figure.
VARIABLE = "CUTE_BENCH_FIGURES"
# The exit status of a script that ran whole, but missed a goal.
MISSED = 3


@dataclass(frozen=True)
class Figure:
    work: str
    peer: str  # what the value is a ratio to, or else its unit
    value: float
    goal: float | None
    detail: str = ""
    # A speed is the peer's time over ours, and should reach its goal. A cost should stay within it.
    is_cost: bool = False

    @property
    def met(self) -> bool:
        if self.goal is None:
            return True
        return self.value <= self.goal if self.is_cost else self.value >= self.goal


def record(work: str, peer: str, value: float, goal: float | None, detail: str = "") -> None:
    """Records a speed."""
    _append(Figure(work, peer, value, goal, detail))


def record_cost(work: str, peer: str, value: float, goal: float | None, detail: str = "") -> None:
    _append(Figure(work, peer, value, goal, detail, is_cost=True))


def _append(figure: Figure) -> None:
    if VARIABLE in os.environ:
        with Path(os.environ[VARIABLE]).open("a") as file:
            print(json.dumps(asdict(figure)), file=file)


def read(path: Path) -> list[Figure]:
    return [Figure(**json.loads(line)) for line in path.read_text().splitlines()]
