"""Every GEMM operator on a GPU, under each tool of compute-sanitizer."""

import os
import shutil
import subprocess
import sys

import every_gemm
import pytest
from harness import BIN

pytestmark = [pytest.mark.gpu, pytest.mark.long]


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("kind", every_gemm.KINDS)
def test_exact_and_clean(kind, tool):
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", "--launch-timeout=0"]
    # With its cache, torch would hide the ends of the tensors from memcheck.
    env = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "PYTHONPATH": str(BIN.parent / "python")}
    result = subprocess.run(
        [*sanitizer, sys.executable, every_gemm.__file__, kind],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, **env},
    )
    assert result.returncode == 0, result.stdout + result.stderr
