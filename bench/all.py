"""Runs every benchmark, and writes the tables and the chart of docs/performance.md.

    PYTHONPATH=PREFIX/python python bench/all.py [--folder FOLDER] [--skip-runs]

It needs a Hopper GPU, torch, Triton and cc, and takes about five minutes. FOLDER keeps the figures,
so that --skip-runs can write the page on another machine. Exits 1 if a goal is missed or a
benchmark fails.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import figures
import report
from figures import record_cost

BENCH = Path(__file__).resolve().parent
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


def run_scripts(scripts: list[list[str]]) -> list[str]:
    """Returns those that failed."""
    failed = []
    for script, *arguments in scripts:
        print("==", script, *arguments, flush=True)
        if subprocess.run([sys.executable, BENCH / script, *arguments], check=False).returncode:
            failed.append(script)
    return failed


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


def run_programs(prefix: Path) -> None:
    kernels = prefix / "share/cute-mlir/kernels"
    bare, checked, ratio, *_ = run_program(prefix, "call_time")
    detail = f"{checked:.0f} and {bare:.0f} ns"
    record_cost("checked call from C, three tensors", "cuLaunchKernel", ratio, 1.15, detail)
    rows = ["16384x4096xbf16"] * 2
    cold, hit, ratio, *_ = run_program(prefix, "cache_hit", kernels / "softmax.mlir", *rows)
    record_cost(
        "cache hit in a new process, softmax", "a cold compile", ratio, 0.25, f"{hit} and {cold} ms"
    )


def run_compiles(prefix: Path) -> None:
    kernels = prefix / "share/cute-mlir/kernels"
    early, late, *_ = run_program(
        prefix, "compile_memory", kernels / "copy.mlir", "64xf32", "64xf32"
    )
    detail = f"{late / 1024:.1f} and {early / 1024:.1f} MiB"
    record_cost(
        "resident memory after 1,000 compiles", "that after 100", late / early, 1.05, detail
    )


def measure(folder: Path) -> list[str]:
    """Returns the benchmarks that failed."""
    import cute_mlir

    prefix = Path(cute_mlir.__file__).parents[2]
    os.environ[figures.VARIABLE] = str(folder / "figures.jsonl")
    (folder / "figures.jsonl").write_text("")
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    gpu = output_of(sys.executable, "-c", MACHINE).strip()
    (folder / "machine.txt").write_text(f"Measured in one run on {gpu}. Host: {processor}.")
    failed = run_scripts(GPU_SCRIPTS)
    run_programs(prefix)
    # The long run of compiles is not timed, and these scripts count only their own processor time.
    with ThreadPoolExecutor() as pool:
        compiles = pool.submit(run_compiles, prefix)
        failed += run_scripts([[script, "--bin", str(prefix / "bin")] for script in CPU_SCRIPTS])
        compiles.result()
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--folder", type=Path, default=BENCH.parent / "build/figures")
    parser.add_argument("--skip-runs", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    failed = [] if options.skip_runs else measure(options.folder)
    measured = figures.read(options.folder / "figures.jsonl")
    report.write(BENCH.parent / "docs", (options.folder / "machine.txt").read_text(), measured)
    failed += [figure.work for figure in measured if not figure.met]
    for name in failed:
        print("failed or missed:", name, file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
