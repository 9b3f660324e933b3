"""The PTX that our own kernels send to a GPU gives the bits of the usual simulation."""

import os
import re

import cute_mlir as cute
import numpy as np
import pytest
from harness import KERNELS, tool
from random_kernels import failure
from test_checked_kernels import CASES

pytestmark = [
    pytest.mark.simulator,
    pytest.mark.filterwarnings("ignore:.*(a run-time index moves this fragment|spills|ptxas says)"),
]
BATCH = 10
COUNT = 2000 if os.environ.get("CUTE_LONG") == "1" else 30
f16, f32 = np.float16, np.float32


@pytest.mark.parametrize(
    ("kernel", "dtype", "shapes"),
    [
        ("add.mlir", f32, [(70, 130)] * 3),
        ("transpose.mlir", f16, [(72, 136), (136, 72)]),
        ("softmax.mlir", f32, [(9, 1000)] * 2),
        ("rmsnorm.mlir", f16, [(9, 1000), (1000,), (9, 1000)]),
        ("gemm_sm80.mlir", f16, [(136, 200), (200, 72), (136, 72)]),
        ("gemm_sm90.mlir", f16, [(136, 200), (200, 72), (136, 72)]),
    ],
)
def test_the_library(kernel, dtype, shapes, monkeypatch):
    def run():
        rng = np.random.default_rng(0)
        arrays = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
        tensors = [cute.from_dlpack(array, assumed_align=16) for array in arrays]
        function = cute.compile(kernel, *tensors, options="--check")
        function(*arrays)
        return arrays[-1].tobytes(), function.ptx

    usual, no_ptx = run()
    monkeypatch.setenv("CUTE_SIM_PTX", "1")
    loaded, ptx = run()
    assert ".entry" in ptx
    assert not no_ptx
    assert loaded == usual


@pytest.mark.long
@pytest.mark.parametrize(
    ("kernel", "case"), [(kernel, i) for kernel, cases in CASES.items() for i in range(len(cases))]
)
def test_every_kernel(kernel, case, monkeypatch, tmp_path):
    signature = re.search(r"cute\.func @\w+\(([^{]*)", (KERNELS / kernel).read_text())[1]
    parameters = iter(re.findall(r"%(\w+)", signature))
    flags, tensors = [], []
    for word in CASES[kernel][case].split():
        if word.startswith("--"):
            flags.append(word)
            continue
        named = word if re.match(r"[\w.]+=", word) else f"{next(parameters)}={word}"
        flags.append(f"--arg={named}")
        if re.match(r"\w+=\d+x", named):
            tensors.append(named.partition("=")[0])

    def run():
        outputs = [f"--out={name}={tmp_path / name}" for name in tensors]
        tool("cute-run", KERNELS / kernel, "--device=cpu", *flags, *outputs)
        return [(tmp_path / name).read_bytes() for name in tensors]

    usual = run()
    monkeypatch.setenv("CUTE_SIM_PTX", "1")
    assert len(usual) >= 2
    assert run() == usual


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_random_kernels(first, monkeypatch):
    monkeypatch.setenv("CUTE_SIM_PTX", "1")
    failures = [message for seed in range(first, first + BATCH) if (message := failure(seed))]
    assert not failures, "\n".join(failures)
