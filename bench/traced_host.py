"""What kernels in Python cost the host: the import, cold compiles, and calls.

    PYTHONPATH=PREFIX/python python bench/traced_host.py [--runs 9]

It needs Triton, and for the calls a GPU. A compile includes reading and rewriting the functions'
source, and tracing them.
"""

import argparse
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from compile_time import milliseconds, triton_without_cache
from cute_mlir import device_count
from cute_mlir.cutlass import Float16, Float32, cute
from figures import record_cost

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/traced"


def report(work: str, peer: str, ours: float, theirs: float, goal: float, unit: str) -> None:
    detail = f"{ours:.3g} and {theirs:.3g} {unit}"
    print(f"{work}: {ours / theirs:.2f} of {peer} (goal {goal}); {detail}", flush=True)
    record_cost(work, peer, ours / theirs, goal, detail)


def in_turn(runs: int, *contenders: Callable[[], float]) -> list[float]:
    """The median of each, without a first round."""
    rounds = [[measure() for measure in contenders] for _ in range(1 + runs)][1:]
    return [median(column) for column in zip(*rounds, strict=True)]


def import_milliseconds(module: str, bytecode: str) -> float:
    """In a new process, with bytecode cached, as after an installation."""
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    variables = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output([sys.executable, "-c", code], env=variables)) * 1e3


def example(name: str, folder: str) -> Any:
    """From a new copy of its file, so that nothing is known of it."""
    path = shutil.copy2(EXAMPLES / f"{name}.py", f"{folder}/{name}{time.monotonic_ns()}.py")
    return runpy.run_path(path)[name]


def compile_milliseconds(name: str, dtype: Any, target: str, folder: str) -> float:
    function = example(name, folder)
    tensor = cute.runtime.make_fake_compact_tensor(
        dtype, (8192, 8192), stride_order=(1, 0), assumed_align=16
    )
    options = f"--device cuda --target {target} --no-cache"
    return milliseconds(lambda: cute.compile(function, *[tensor] * 3, options=options).cubin)


def measure_calls(triton_add: Callable[..., object], folder: str) -> None:
    import torch
    from python_call import ROUNDS, microseconds

    a, b, c = torch.rand((3, 8, 512), device="cuda")
    x, y, z = (cute.runtime.from_dlpack(t, assumed_align=16) for t in (a, b, c))
    add = example("add", folder)
    compiled = cute.compile(add, x, y, z)
    calls: list[Callable[[], object]] = [
        lambda: compiled(a, b, c),
        lambda: torch.add(a, b, out=c),
        lambda: add(x, y, z),
        lambda: triton_add(a, b, c),
    ]
    for call in calls:
        c.zero_()
        call()
        if not torch.equal(c, a + b):
            raise SystemExit("a sum is wrong")
    called, eager, direct, launched = in_turn(ROUNDS, *(partial(microseconds, c) for c in calls))
    report("call of a compiled function, torch tensors", "torch.add", called, eager, 0.85, "us")
    report("repeated direct call of a jit function", "a Triton launch", direct, launched, 1.0, "us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=9)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        imports = (partial(import_milliseconds, m, folder) for m in ("cute_mlir.cutlass", "triton"))
        ours, theirs = in_turn(runs, *imports)
        report("import cute_mlir.cutlass", "import triton", ours, theirs, 0.5, "ms")
        peers = triton_without_cache(folder)
        for name, dtype, target, peer in (
            ("add", Float32, "sm_90a", peers.compile_add),
            ("mma_gemm", Float16, "sm_80", peers.compile_mma_matmul),
        ):
            traced = partial(compile_milliseconds, name, dtype, target, folder)
            ours, theirs = in_turn(runs, traced, partial(milliseconds, peer))
            report(f"cold compile of Python's {name}", "Triton", ours, theirs, 0.7, "ms")
        if device_count():
            measure_calls(peers.launch_add, folder)


if __name__ == "__main__":
    main()
