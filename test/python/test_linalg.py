"""examples/linalg, through stock mlir-opt and the plugin."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, poisoned

MLIR_OPT = shutil.which("mlir-opt", path=os.environ.get("CUTE_LLVM_BIN", "/usr/lib/llvm-22/bin"))
PLUGIN = BIN.parent / "lib/libcute_plugin.so"

pytestmark = pytest.mark.skipif(not MLIR_OPT or not PLUGIN.exists(), reason="needs mlir-opt")


@pytest.mark.parametrize("order", ["C", "F"])
def test_matmul(run, rng, order):
    command = [MLIR_OPT, f"--load-dialect-plugin={PLUGIN}", "--convert-linalg-to-loops"]
    source = subprocess.check_output([*command, ROOT / "examples/linalg/matmul.mlir"], text=True)
    a = np.asarray(rng.integers(-9, 9, (12, 7)), np.float32, order=order)
    b = rng.integers(-9, 9, (7, 20)).astype(np.float32)
    result = run(source, "--check", a=a, b=b, c=poisoned((12, 20), np.float32))
    np.testing.assert_array_equal(result["c"], a @ b)
