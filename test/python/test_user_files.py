"""The tools write over no input, and over no file that is neither named nor theirs."""

import shutil

import numpy as np
import pytest
from harness import BIN, in_kernel, tool

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
SOURCE = 'cute.import "helper.mlir"\n' + in_kernel("%x", "cute.store(%x, 0, 1.0)")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "scale.mlir").write_text(SOURCE)
    (tmp_path / "helper.mlir").write_text("cute.func @helper() {\n}\n")
    (tmp_path / "link").symlink_to("scale.mlir")
    for name in ("x.npy", "expected.npy"):
        np.save(tmp_path / name, np.ones(4, np.float32))
    return tmp_path


def contents(folder):
    return {path.name: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()}


@pytest.mark.parametrize("victim", ["./scale.mlir", "link", "helper.mlir", "x.npy"])
@pytest.mark.parametrize(
    "command",
    [
        "cute-compile scale.mlir --arg @x.npy -o {}",
        "cute-compile scale.mlir --arg @x.npy --emit lib -o {}",
        "cute-run scale.mlir --device cpu --arg 4xf32 --expect x=x.npy --out x={}",
    ],
)
def test_an_input_is_no_output(folder, command, victim):
    before = contents(folder)
    for _ in ("compiled", "cached"):
        error = tool(*command.format(victim).split(), status=1, cwd=folder).stderr
        assert "would overwrite the input" in error
    assert contents(folder) == before


def test_only_its_own_tensor_is_saved_over_a_file(folder):
    x = np.load(folder / "x.npy")
    add = ["cute-run", "add.mlir", "--device", "cpu", "--arg=a=@x.npy", "--arg=b=%a"]
    other = f"--arg=c={x.size}xf32"
    assert "would overwrite" in tool(*add, other, "--out=c=x.npy", status=1, cwd=folder).stderr
    tool(*add, "--arg=c=%a", "--out=c=x.npy", cwd=folder)
    np.testing.assert_array_equal(np.load(folder / "x.npy"), x + x)


@pytest.mark.parametrize(
    "command",
    [
        "cute-opt scale.mlir -o link",
        "cute-opt - -o scale.mlir",
        "cute-opt scale.mlir --cute-import -o helper.mlir",
        "cute-compile - --arg 4xf32 -o scale.mlir",
        "cute-run scale.mlir --arg @x.npy --expect x=expected.npy --out x=expected.npy",
    ],
)
def test_other_inputs(folder, command):
    before = contents(folder)
    with (folder / "scale.mlir").open() as source:
        error = tool(*command.split(), status=1, cwd=folder, stdin=source).stderr
    assert "would overwrite the input" in error
    assert contents(folder) == before


@needs_cc
def test_a_source_from_the_kernel_library_is_no_output(folder):
    try:  # a hard link, so that a failure of this test leaves the library whole
        (folder / "alias").hardlink_to((BIN.parent / "share/cute-mlir/kernels/add.mlir").resolve())
    except OSError:
        pytest.skip("needs a hard link to the kernel library")
    arguments = ["add.mlir", *["--arg=4xf32"] * 3, "-o", "alias"]
    assert "would overwrite" in tool("cute-compile", *arguments, status=1, cwd=folder).stderr


def test_a_library_replaces_only_a_header_of_its_own(folder):
    command = ["cute-compile", "scale.mlir", "--arg", "4xf32", "--emit", "lib", "-o", "scale.so"]
    header = folder / "scale.h"
    header.write_text("int scale(float *x);\n")
    before = contents(folder)
    assert "'scale.h', which cute-compile did not" in tool(*command, status=1, cwd=folder).stderr
    assert contents(folder) == before
    header.write_text("// Written by cute-compile 0.1.0, for sm_80.\n")
    tool(*command, cwd=folder)
    assert "int main_entry(" in header.read_text()
