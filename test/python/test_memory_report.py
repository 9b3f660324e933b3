"""The memory report on four transposes: against counts made by hand, and against Nsight Compute."""

import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, poisoned, tool

SOURCE = ROOT / "examples/bank_conflicts.mlir"
ARGUMENTS = ["--arg", "64x64xf32:iota", "--arg", "64x64xf32"]
WARPS = 64 * 64 // 32

# The sectors or wavefronts of one request.
COALESCED = {"global load": 4, "global store": 4, "shared store": 1, "shared load": 1}
EXPECTED = {
    "naive": {**COALESCED, "shared load": 32},
    "padded": COALESCED,
    "swizzled": COALESCED,
    "direct": {"global load": 4, "global store": 32},
}

# Nsight Compute's names for the requests, and for their sectors or wavefronts.
METRICS = {
    f"{space} {access}": [name.format(op) for name in names]
    for access, op in (("load", "ld"), ("store", "st"))
    for space, names in {
        "global": [
            "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum",
            "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum",
        ],
        "shared": [
            "smsp__inst_executed_op_shared_{}.sum",
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum",
        ],
    }.items()
}


def report(entry):
    flags = ["--device", "cpu", "--check", "--memory-report", "--entry", entry]
    done = tool("cute-run", SOURCE, *flags, *ARGUMENTS)
    lines = re.findall(r"\.mlir:\d+:\d+: remark: (\w+ \w+): (\d+) requests, (\d+)", done.stderr)
    return {kind: [int(requests), int(cost)] for kind, requests, cost in lines}, done.stderr


@pytest.mark.parametrize("entry", EXPECTED)
def test_transposes(run, rng, entry):
    src = rng.random((64, 64), np.float32)
    result = run(SOURCE, "--entry", entry, src=src, dst=poisoned(src.shape, src.dtype))
    np.testing.assert_array_equal(result["dst"], src.T)


@pytest.mark.parametrize("entry", EXPECTED)
def test_counts(entry):
    counts, text = report(entry)
    assert counts == {kind: [WARPS, WARPS * cost] for kind, cost in EXPECTED[entry].items()}
    conflicts = sum(map(int, re.findall(r"(\d+) bank conflicts", text)))
    assert conflicts == (31 * WARPS if entry == "naive" else 0)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
@pytest.mark.parametrize("entry", EXPECTED)
def test_agrees_with_nsight_compute(entry):
    names = ",".join(name for pair in METRICS.values() for name in pair)
    run = [BIN / "cute-run", SOURCE, "--device", "cuda", "--entry", entry, *ARGUMENTS]
    command = ["ncu", "--csv", "--print-units", "base", "--metrics", names, *run]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "ERR_NVGPUCTRPERM" in done.stdout + done.stderr:
        pytest.skip("this user may not read the GPU's counters")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"'))
    measured = {row["Metric Name"]: int(row["Metric Value"].replace(",", "")) for row in rows}
    counts, _ = report(entry)
    assert counts == {kind: [measured[name] for name in METRICS[kind]] for kind in counts}
