"""The op reference: it is complete and up to date, and each example prints what it says."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("CUTE_BIN", ROOT / "build" / "bin"))
TBLGEN = shutil.which("llvm-tblgen", path=os.environ.get("CUTE_LLVM_BIN", "/usr/lib/llvm-22/bin"))
if not TBLGEN:
    pytest.skip("reading the op records needs llvm-tblgen", allow_module_level=True)

spec = importlib.util.spec_from_file_location("generate", ROOT / "dialect" / "generate.py")
generate = sys.modules["generate"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(generate)
OPS = generate.read_ops(TBLGEN)


def test_pages_are_up_to_date():
    pages = {path.name: path.read_text() for path in (ROOT / "docs" / "ops").glob("*.md")}
    expected = generate.reference(OPS)
    stale = [name for name in pages | expected if pages.get(name) != expected.get(name)]
    assert not stale, "run: cmake --build build --target reference"


def test_every_op_is_described():
    fields = ("summary", "result", "example", "output")
    assert not [f"{op.name}: {field}" for op in OPS for field in fields if not getattr(op, field)]


def output_of(tool, *arguments):
    run = subprocess.run([TOOLS / tool, *arguments], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_example(op, tmp_path):
    source = tmp_path / "example.mlir"
    source.write_text(op.source)
    stored = output_of("cute-opt", source, "--mlir-print-op-generic")
    assert f'"cute.{op.name}"' in stored or f'op = "{op.name}"' in stored
    target = ["--target", "sm_103a", "--check"] if op.file.stem == "tensor_memory" else []
    assert output_of("cute-run", source, "--device", "cpu", *target).rstrip("\n") == op.output
