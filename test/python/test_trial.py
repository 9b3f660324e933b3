"""cute-trial, and the rule that operators which no GPU has run wait for it."""

import os
import re

import pytest
from harness import DEVICE, tool
from test_other_machines import STAND_IN, stand_in
from test_python_examples import python


@pytest.fixture
def blackwell(monkeypatch, tmp_path):
    """A stand-in for the GPU, which computes nothing."""
    env = {"CUTE_CUDA_DRIVER": STAND_IN, "STAND_IN_GPU": "10.0 227", "CUTE_PTXAS": "none"}
    for name, value in (env | {"CUTE_CACHE_DIR": tmp_path / "cache"}).items():
        monkeypatch.setenv(name, os.fspath(value))
    for name in "CUDA_VISIBLE_DEVICES", "CUTE_TARGET":
        monkeypatch.delenv(name, raising=False)


@pytest.mark.long
def test_a_kernel_passes():
    target, name = ("100f", "gemm_sm100") if DEVICE == "cpu" else ("80", "gemm_sm80")
    report = tool("cute-trial", "--device", DEVICE, "--target", target, name).stdout
    assert re.search(rf"^{name} +f16.* bf16.* exact\n1 of 1 kernels passed.\n$", report, re.M)


@pytest.mark.simulator
@pytest.mark.long
def test_block_scales_pass():
    flags = "--device=cpu", "--target=100f", "sm100_*_2x1_clc_fp4"
    assert re.search(r"_fp4 +mxfp4 nvfp4 exact\n1 of 1", tool("cute-trial", *flags).stdout)


@stand_in
def test_a_child_that_hangs_is_ended(blackwell, tmp_path):
    slow = tmp_path / "ptxas"
    slow.write_text("#!/bin/sh\nwhile kill -0 $PPID; do sleep 0.1; done 2>&-\n")
    slow.chmod(0o755)
    env = {"CUTE_PTXAS": str(slow), "CUTE_CACHE_SIZE": "0"}
    done = tool("cute-trial", "--limit=1", "gemm_sm100", status=1, env=env)
    assert "cannot be stored, since there is no disk cache" in done.stderr
    assert re.search(r"gemm_sm100 +FAILED: not done after 1 s\n0 of 1 kernels passed", done.stdout)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--limit=0", 2, "--limit takes a positive number of seconds, not '0'"),
        ("--device=gpu", 2, "--device takes cpu, cuda or cuda:N, not 'gpu'"),
        ("--device=cpu --target=hopper", 1, "hopper"),
        ("--device=cpu --target=90a sm100_*", 1, "no dense GEMM for 90a has such a name"),
    ],
)
def test_bad_usage(flags, status, message):
    assert message in tool("cute-trial", *flags.split(), status=status).stderr


FIRST = """if True:
    import sys, cute_mlir as cute, cute_mlir.operators as ops, numpy as np
    a = cute.make_fake_compact_tensor(np.float16, (512, 512), stride_order=(1, 0))
    for _ in range(2):
        found = ops.get_operators(ops.GemmArguments(a, a, a), *sys.argv[1:])
    names = [op.metadata.variant_name for op in found]
    print(names[0].partition("_")[0], any(name.startswith("sm100") for name in names))"""


@stand_in
def test_tcgen05_comes_first_only_where_it_has_passed(blackwell, monkeypatch, tmp_path):
    def outcome(*target):
        done = python("-c", FIRST, *target)
        return done.stdout, done.stderr.count("Run the command cute-trial")

    assert outcome() == ("sm80 True\n", 1)
    report = tool("cute-trial", "gemm_sm100", status=1).stdout
    assert re.search(r"f16 at \S+: d\[0,0\] is .* FAILED\n0 of 1 .*\nThat is stored", report)
    assert outcome() == ("sm80 True\n", 1)
    [record] = (tmp_path / "cache").glob("*.cute-tuning")
    record.write_text(record.read_text().replace("failed", "passed"))
    assert outcome() == ("sm100 True\n", 0)
    assert "stored" not in tool("cute-trial", "--target=90a", "gemm_sm90", status=1).stdout
    assert "passed" in record.read_text()
    monkeypatch.setenv("STAND_IN_GPU", "10.3 227")
    assert outcome() == ("sm80 True\n", 1)
    # A pass on Hopper says nothing about the code that is compiled there for Blackwell.
    monkeypatch.setenv("STAND_IN_GPU", "9.0 227")
    record.unlink()
    tool("cute-trial", "gemm_sm90", status=1)
    [record] = (tmp_path / "cache").glob("*.cute-tuning")
    record.write_text(record.read_text().replace("failed", "passed"))
    assert outcome("100f") == ("sm80 True\n", 0)
