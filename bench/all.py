"""Runs every benchmark, and writes the figures of docs/performance.md and the README.

    PYTHONPATH=PREFIX/python python bench/all.py [--folder FOLDER] [--skip-runs]

It needs a Hopper GPU, torch, Triton and cc, and takes about six minutes. If a benchmark fails, it
runs the others, leaves the pages alone and exits 1. It exits 3 if a goal is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import figures
import report
from figures import record_cost

BENCH = Path(__file__).resolve().parent
KERNELS = "share/cute-mlir/kernels"
MACHINE = """
import torch, triton
print(f"{torch.cuda.get_device_name()}, with torch {torch.__version__}, cuDNN "
      f"{torch.backends.cudnn.version()} and Triton {triton.__version__}")
"""
GPU_SCRIPTS = [
    ["elementwise.py"],
    ["rows.py"],
    ["gemm.py", "--all-types"],
    ["gemm.py", "--sustained"],
    ["operators.py", "--all-types"],
    ["attention.py"],
    ["compile_time.py"],
    ["python_call.py"],
]
CPU_SCRIPTS = ["simulator.py", "lowering_scale.py"]


def run_script(script: str, *arguments: str | Path) -> list[str]:
    """Returns its name if it failed."""
    print("==", script, *arguments, flush=True)
    done = subprocess.run([sys.executable, BENCH / script, *arguments], check=False)
    return [] if done.returncode in (0, figures.MISSED) else [script]


def attempt(benchmark: Callable[[Path], None], prefix: Path) -> list[str]:
    """The same for a benchmark in C."""
    try:
        benchmark(prefix)
    except subprocess.CalledProcessError as error:
        print(error, file=sys.stderr)
        return [benchmark.__name__]
    return []


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_program(prefix: Path, name: str, *arguments: str | Path) -> list[float]:
    """Builds a C benchmark against the tree at `prefix`, and returns the numbers that it prints."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / name
        includes = [f"-I{BENCH.parent}", f"-I{prefix}/include"]
        libraries = [f"-L{prefix}/lib", "-lcute", "-ldl", f"-Wl,-rpath,{prefix}/lib"]
        source = BENCH / f"{name}.c"
        output_of("cc", "-O2", "-D_GNU_SOURCE", source, *includes, *libraries, "-o", program)
        text = output_of(program, *arguments)
    print(text, end="", flush=True)
    return [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", text)]


def call_time(prefix: Path) -> None:
    bare, checked, ratio, *_ = run_program(prefix, "call_time")
    detail = f"{checked:.0f} and {bare:.0f} ns"
    record_cost("checked call from C, three tensors", "cuLaunchKernel", ratio, 1.15, detail)


def cache_hit(prefix: Path) -> None:
    rows = ["16384x4096xbf16"] * 2
    cold, hit, ratio, *_ = run_program(
        prefix, "cache_hit", prefix / KERNELS / "softmax.mlir", *rows
    )
    record_cost(
        "cache hit in a new process, softmax", "a cold compile", ratio, 0.25, f"{hit} and {cold} ms"
    )


def builder_time(prefix: Path) -> None:
    microseconds, *_ = run_program(prefix, "builder_time")
    record_cost("one op through the builder", "microseconds", microseconds, 5)


def compile_memory(prefix: Path) -> None:
    early, late, *_ = run_program(
        prefix, "compile_memory", prefix / KERNELS / "copy.mlir", "64xf32", "64xf32"
    )
    detail = f"{late / 1024:.1f} and {early / 1024:.1f} MiB"
    record_cost(
        "resident memory after 1,000 compiles", "that after 100", late / early, 1.05, detail
    )


def measure(folder: Path) -> None:
    """Leaves figures.jsonl there, and at the end run.json, with the machine and what failed."""
    from cute_mlir.paths import PREFIX

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").unlink(missing_ok=True)
    (folder / "figures.jsonl").write_text("")
    os.environ[figures.VARIABLE] = str(folder.resolve() / "figures.jsonl")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    gpu = output_of(sys.executable, "-c", MACHINE).strip()
    failed = [name for command in GPU_SCRIPTS for name in run_script(*command)]
    failed += attempt(call_time, PREFIX) + attempt(cache_hit, PREFIX)
    failed += attempt(builder_time, PREFIX)
    # The long run of compiles is not timed, and these scripts count only their own processor time.
    with ThreadPoolExecutor() as pool:
        compiles = pool.submit(attempt, compile_memory, PREFIX)
        for script in CPU_SCRIPTS:
            failed += run_script(script, "--bin", PREFIX / "bin")
        failed += compiles.result()
    run = {"machine": f"Measured in one run on {gpu}. Host: {processor}.", "failed": failed}
    (folder / "run.json").write_text(json.dumps(run))


def publish(folder: Path, root: Path) -> int:
    """Writes the pages under `root`, and returns the exit status."""
    if not (folder / "run.json").exists():
        sys.exit(f"{folder} holds no finished run")
    run = json.loads((folder / "run.json").read_text())
    if run["failed"]:
        sys.exit(f"no page was written, since these failed: {', '.join(run['failed'])}")
    measured = figures.read(folder / "figures.jsonl")
    report.write(root, run["machine"], measured)
    missed = [figure.work for figure in measured if not figure.met]
    for work in missed:
        print("missed:", work, file=sys.stderr)
    return figures.MISSED if missed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--folder", type=Path, default=BENCH.parent / "build/figures", help="keeps the figures"
    )
    parser.add_argument(
        "--skip-runs", action="store_true", help="only write the pages, which needs no GPU"
    )
    options = parser.parse_args()
    if not options.skip_runs:
        measure(options.folder)
    return publish(options.folder, BENCH.parent)


if __name__ == "__main__":
    sys.exit(main())
