"""Runs the examples of the Python package, and the code on its page."""

import os
import re
import subprocess
import sys

import pytest
from harness import BIN, DEVICE, ROOT


def python(*arguments):
    environment = os.environ | {"CUTE_DEVICE": DEVICE}
    environment["PYTHONPATH"] = os.pathsep.join([str(BIN.parent / "python"), *sys.path])
    environment.pop("PYTHONUNBUFFERED", None)
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0, done.stderr
    return done


def example(name, *flags):
    return python(ROOT / "examples/python" / name, *flags)


def test_print_tensor():
    first, *rest = example("print_tensor.py").stdout.splitlines()
    assert first == "(3,4):(4,1)"
    assert [float(n) for n in re.findall(r"[\d.]+", " ".join(rest))][-12:] == list(range(12))


@pytest.mark.parametrize("flags", [(), ("--enable-tvm-ffi",)])
def test_memcpy(flags):
    if flags:
        pytest.importorskip("tvm_ffi")
    lines = example("memcpy.py", *flags).stdout.splitlines()
    assert lines == ["1024 of 1024 elements copied", "1000 of 1000 elements copied"]


def test_pointer():
    assert example("pointer.py").stdout == "1000 of 1000 elements scaled\n"


def test_triton_check():
    pytest.importorskip("triton")
    said = example("triton_check.py").stdout
    assert "it matches NumPy: True" in said
    assert re.search(r"triton_check.py:\d+:\d+: error: (race|out-of-bounds): .* of 'y'", said)


def test_smem_size():
    done = example("smem_size.py")
    assert re.findall(r"has (\d+) bytes", done.stdout) == ["0", "2368", "16"]
    assert re.search(r"CompileWarning: .*smem_size.mlir:\d+:\d+: warning: .*2368", done.stderr)


def test_a_kernel_prints_in_its_place_with_no_framework():
    script = f"""if True:
        import sys, cute_mlir as cute
        print("before")
        cute.compile({str(ROOT / "examples/smem_size.mlir")!r}, entry="no_smem")()
        print("after", "torch" in sys.modules, "numpy" in sys.modules)"""
    assert re.fullmatch(
        "before\nno allocations.*\nafter False False\n", python("-c", script).stdout
    )


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_page_runs(page, tmp_path):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text())
    code = "".join(blocks)
    promised = re.findall(r"(?m)^print\(.*\)  # (.*)$", code)
    assert promised
    (tmp_path / "page.py").write_text(code)
    assert python(tmp_path / "page.py").stdout.splitlines() == promised
