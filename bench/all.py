"""Runs benchmarks, and writes their figures into docs/performance.md and the README.

    PYTHONPATH=PREFIX/python python bench/all.py [--folder FOLDER] [--skip-runs] [NAME...]

It needs a Hopper GPU, torch, Triton, transformers and cc. Without names it runs them all. If a
benchmark fails, it runs the others, leaves the pages alone and exits 1. It exits 3 if a goal is
missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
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


def run_script(script: str, *arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, BENCH / script, *arguments], check=False)
    if done.returncode != figures.MISSED:
        done.check_returncode()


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


def gemm() -> None:
    run_script("gemm.py", "--all-types")
    run_script("gemm.py", "--sustained")


def benchmarks(prefix: Path) -> dict[str, Callable[[], None]]:
    """Each records its figures. Those of the processor alone come last."""
    tools = ["--bin", str(prefix / "bin")]
    return {
        "elementwise": partial(run_script, "elementwise.py"),
        "rows": partial(run_script, "rows.py"),
        "training_rows": partial(run_script, "training_rows.py"),
        "gemm": gemm,
        "gemm_shapes": partial(run_script, "gemm_shapes.py", "--all-types"),
        "operators": partial(run_script, "operators.py"),
        "gemm_types": partial(run_script, "gemm_types.py"),
        "grouped_gemm": partial(run_script, "grouped_gemm.py"),
        "int4_gemm": partial(run_script, "int4_gemm.py"),
        "new_shapes": partial(run_script, "new_shapes.py"),
        "attention": partial(run_script, "attention.py"),
        "attention_backward": partial(run_script, "attention_backward.py"),
        "model": partial(run_script, "model.py"),
        "traced_speed": partial(run_script, "traced_speed.py"),
        "traced_host": partial(run_script, "traced_host.py"),
        "compile_time": partial(run_script, "compile_time.py"),
        "python_call": partial(run_script, "python_call.py"),
        "call_time": partial(call_time, prefix),
        "cache_hit": partial(cache_hit, prefix),
        "builder_time": partial(builder_time, prefix),
        "compile_memory": partial(compile_memory, prefix),
        "simulator": partial(run_script, "simulator.py", *tools),
        "loaded_ptx": partial(run_script, "loaded_ptx.py", *tools),
        "lowering_scale": partial(run_script, "lowering_scale.py", *tools),
        "large_inputs": partial(run_script, "large_inputs.py", *tools),
    }


def measure(folder: Path, names: list[str]) -> None:
    """Leaves NAME.jsonl there for each, and at the end run.json, which says what failed."""
    from cute_mlir.paths import PREFIX

    known = benchmarks(PREFIX)
    if unknown := set(names) - set(known):
        sys.exit(f"there is no benchmark {min(unknown)}; choose among {', '.join(known)}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").unlink(missing_ok=True)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    machine = f"Measured on {output_of(sys.executable, '-c', MACHINE).strip()}. Host: {processor}."
    failed = []
    for name in names or known:
        print("==", name, flush=True)
        (folder / f"{name}.jsonl").write_text("")
        os.environ[figures.VARIABLE] = str(folder.resolve() / f"{name}.jsonl")
        try:
            known[name]()
        except subprocess.CalledProcessError as error:
            print(error, file=sys.stderr)
            failed.append(name)
    run = {"machine": machine, "benchmarks": names or list(known), "failed": failed}
    (folder / "run.json").write_text(json.dumps(run))


def publish(folder: Path, root: Path) -> int:
    """Writes the pages under `root`, and returns the exit status."""
    if not (folder / "run.json").exists():
        sys.exit(f"{folder} holds no finished run")
    run = json.loads((folder / "run.json").read_text())
    if run["failed"]:
        sys.exit(f"no page was written, since these failed: {', '.join(run['failed'])}")
    measured = {
        name: report.Results(run["machine"], figures.read(folder / f"{name}.jsonl"))
        for name in run["benchmarks"]
    }
    report.write(root, measured)
    missed = [f for results in measured.values() for f in results.figures if not f.met]
    for figure in missed:
        print(f"missed: {figure.work}: {figure.value:.3f}, against {figure.goal}", file=sys.stderr)
    return figures.MISSED if missed else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--folder", type=Path, default=BENCH.parent / "build/figures", help="keeps the figures"
    )
    parser.add_argument(
        "--skip-runs", action="store_true", help="only write the pages, which needs no GPU"
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default every benchmark")
    options = parser.parse_args()
    if not options.skip_runs:
        measure(options.folder, options.names)
    return publish(options.folder, BENCH.parent)


if __name__ == "__main__":
    sys.exit(main())
