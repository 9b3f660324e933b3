"""Builds the wheel from the last commit, and uses it in a clean environment."""

import os
import platform
import subprocess
import sys
import venv
import zipfile

import pytest
from harness import ROOT

ADD = """
import cute_mlir as cute, numpy as np
a, c = np.arange(1000, dtype=np.float32), np.zeros(1000, np.float32)
cute.compile("add.mlir", a, a, c)(a, a, c)
print((c == 2 * a).all(), cute.KERNELS, "LLVM" in open("/proc/self/maps").read(), sep="\\n")
"""


@pytest.mark.long
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a checkout")
def test_the_wheel_from_git(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def command(*words):
        done = subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    scripts = tmp_path / "environment/bin"
    venv.create(scripts.parent, with_pip=True)
    commit = command("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    command(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+file://{ROOT}@{commit}")
    (wheel,) = tmp_path.glob("cute_mlir-*-abi3-*.whl")
    command(scripts / "pip", "install", wheel, "numpy", "auditwheel")
    if platform.libc_ver() == ("glibc", "2.36"):  # Debian 12
        assert '"manylinux_2_34_x86_64"' in command(scripts / "auditwheel", "show", wheel)

    right, kernels, has_llvm = command(scripts / "python", "-c", ADD).splitlines()
    assert (right, has_llvm) == ("True", "False")
    assert kernels.startswith(str(scripts.parent))
    names = zipfile.ZipFile(wheel).namelist()
    tools = {name.split("/")[-1] for name in names if name.startswith("cute_mlir/bin/")}
    assert tools == {folder.name for folder in (ROOT / "tools").glob("cute-*")}
    for name in tools:
        assert command(scripts / name, "--help")
    values = ["--arg", "64xf32:iota"] * 3
    flags = ["--device=cpu", "--emit=lib", "-o", "libadd.so"]
    command(scripts / "cute-compile", f"{kernels}/add.mlir", *values, *flags)
    command(scripts / "cute-run", "./libadd.so", *values)
