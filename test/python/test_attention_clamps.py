"""Offsets, lengths and pages that are out of range lead to no access outside attention's tensors.

The simulator stops at the assertions that report them. These tests take those out, as a GPU does,
and the simulator still stops at any access that is out of bounds.
"""

import re
import shutil

import numpy as np
import pytest
from harness import tool
from test_checked_kernels import COUNTERS, KERNELS, attention, gradients

LOW, HIGH = -(2**31), 2**31 - 1
REPORT = re.compile(r"cute\.assert\(and\(ge\(%(?:length|from|page), 0\).*?\)\n", re.DOTALL)
SPLIT = "tile=(16,32) workspace.partials=2x300x32xf32 workspace.logs=2x300xf32"
FUSED = f"fused=true workspace.sums=40960xf32 {COUNTERS}"
STARTS = [[HIGH, 0, HIGH, LOW, 149], [140, 3, 151, 70, -1], [LOW, HIGH, 1, 9, HIGH]]
PACKED = [{"q_starts": STARTS[i], "k_starts": STARTS[i - 1]} for i in range(len(STARTS))]
PAGED = [{"page_table": [[HIGH, -1, 3, LOW]], "lengths": [n]} for n in (LOW, -1, 31, 33, HIGH)]
CACHED = [{"lengths": [n]} for n in (LOW, -1, 149, 151, HIGH)]
ROWS, PAGES = ("1x2x150x32", "1x1x150x32"), ("1x2x150x32", "3x1x8x32")

pytestmark = [pytest.mark.simulator, pytest.mark.long]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    copy = shutil.copytree(KERNELS, tmp_path_factory.mktemp("clamps") / "kernels")
    for name, count in ("problem", 2), ("pages", 1):
        path = copy / f"lib/attention_{name}.mlir"
        text, found = REPORT.subn("\n", path.read_text())
        assert found == count
        path.write_text(text)
    return copy


@pytest.mark.parametrize(
    ("kernel", "describe", "shapes", "rest", "cases"),
    [
        ("sm80", attention, ROWS, SPLIT, PACKED),
        ("sm80", attention, PAGES, SPLIT, PAGED),
        ("sm80", attention, ROWS, SPLIT, CACHED),
        ("sm90", attention, ROWS, "tile=(128,16)", PACKED),
        ("sm90", attention, PAGES, "tile=(128,16)", PAGED),
        ("backward_sm80", gradients, ROWS, "tile=(32,16)", PACKED),
        ("backward_sm90", gradients, ROWS, FUSED, PACKED),
    ],
    ids=lambda value: value if isinstance(value, str) and "sm" in value else "",
)
def test_no_access_is_outside(library, tmp_path, kernel, describe, shapes, rest, cases):
    for case in cases:
        files = {name: f"@{tmp_path}/{name}.npy" for name in case}
        for name, values in case.items():
            np.save(tmp_path / name, np.int32(values))
        arguments = [f"--arg={word}" for word in describe(*shapes, rest, right=0, **files).split()]
        tool("cute-run", library / f"operator_attention_{kernel}.mlir", "--device=cpu", *arguments)
