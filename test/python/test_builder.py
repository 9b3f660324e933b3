"""The builder's example, as a user would build it. test/unit/builder.c tries each call."""

import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, poisoned


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    program, prefix = tmp_path_factory.mktemp("builder") / "row_sums", BIN.parent
    flags = ["-std=c17", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    libraries = [f"-L{prefix}/lib", "-lcute", f"-Wl,-rpath,{prefix}/lib"]
    source = ROOT / "examples/builder/main.c"
    subprocess.run(["cc", *flags, source, *libraries, "-o", program], check=True)
    return program


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_the_example_runs_and_is_cached(example, tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path))
    assert output_of(example) == "6 60\n"
    (entry,) = (path for path in tmp_path.iterdir() if len(path.name) > 32)
    written = entry.stat().st_ino
    assert output_of(example) == "6 60\n"
    assert [path.stat().st_ino for path in tmp_path.iterdir() if len(path.name) > 32] == [written]


def test_the_tools_take_its_source(example, tmp_path, rng):
    source = output_of(example, "--print")
    assert "llvm.func @row_sums" in output_of(BIN / "cute-opt", "--cute-pipeline", input=source)
    x = rng.integers(0, 100, (5, 7)).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", poisoned(5, np.float32))
    arguments = ["--arg", "x=@x.npy", "--arg", "y=@y.npy", "--out", "y=sums.npy"]
    output_of(BIN / "cute-run", "-", "--device", "cpu", *arguments, input=source, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "sums.npy"), x.sum(1))
