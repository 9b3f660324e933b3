"""Very large code takes other passes than ordinary code, and must mean the same."""

import re

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, in_kernel, poisoned

PROGRAMS = ROOT / "bench/large_inputs.mlir"


def after_stores(x, n, count):
    x[: 32 * count] += 1


def after_loads(x, n, count):
    x[:32] = sum(x[32 + i * n :][:32] for i in range(count))


def after_loops(x, n, count):
    for i in range(count):
        for j in range(n):
            x[32 * j :][:32] = x[32 * i :][:32] + 1


def after_elements(x, n, count):
    x[: 32 * count] *= 2


def after_guarded_elements(x, n, count):
    x[: 32 * count].reshape(32, count)[:, :n] *= 2


# Each is past one of the bounds of passes/codegen/effort.c.
@pytest.mark.parametrize(
    ("reference", "count", "n"),
    [
        (after_stores, 300, 1),
        (after_loads, 350, 3),
        (after_loops, 70, 2),
        (after_elements, 700, 1),
        (after_guarded_elements, 1100, 1001),
    ],
)
def test_very_large_kernels_are_right(run, rng, reference, count, n):
    x = rng.integers(-9, 9, 32 * (count + 1)).astype(np.float32)
    entry = reference.__name__.removeprefix("after_")
    result = run(PROGRAMS, "--entry", entry, x=x, n=n, count=count)
    reference(x, n, count)
    np.testing.assert_array_equal(result["x"], x)


def test_a_very_large_kernel_still_checks_itself(run):
    x = np.zeros(32 * 299, np.float32)
    source = in_kernel(
        "%x, %n", "cute.static_for %i = 0 to 300 { cute.store(%x, thread_idx() + %i * %n, 1) }", 32
    )
    assert "the index 9568 is outside" in run.fails(source, "--check", x=x, n=32)


def test_a_long_block_keeps_its_order_and_its_vectors(run):
    ptx = run.compile(PROGRAMS, "--entry=elements", "--target=sm_90a", x="?xf32", n="?", count=2048)
    accesses = re.findall(r"(ld|st)\.global\.(\S+)", ptx.stdout)
    assert accesses == [("ld", "v4.b32")] * 512 + [("st", "v4.b32")] * 512


def conversion(count, source, target, condition):
    body = f"""
      %f = cute.make_fragment({count}, {source})
      cute.fill(%f, convert(0, {source}))
      cute.copy(%x, %f) if {condition}
      cute.copy(convert(%f, {target}), %y)"""
    return in_kernel("%x, %y, %n", body)


@pytest.mark.parametrize("condition", ["true", "lt(thread_idx(), %n)"])
@pytest.mark.parametrize(
    ("count", "source", "target", "load"),
    [
        (32, "ui4", "bf16", "v4.b32"),
        (16, "i4", "f32", "v2.b32"),
        (8, "ui4", "i8", "b32"),
        (32, "f4E2M1FN", "f16", "v4.b32"),
        (8, "i16", "i4", "v4.b32"),
    ],
)
def test_loads_of_narrow_elements_stay_wide(run, count, source, target, load, condition):
    ptx = run.compile(
        conversion(count, source, target, condition),
        "--target=sm_90a",
        x=f"{count}x{source}",
        y=f"{count}x{target}",
        n="?",
    )
    assert re.findall(r"ld\.global\.(\S+)", ptx.stdout) == [load]


@pytest.mark.parametrize("condition", ["true", "lt(thread_idx(), %n)"])
@pytest.mark.parametrize("count", [8, 32])
def test_wide_loads_of_narrow_elements_keep_their_order(run, rng, count, condition):
    x = rng.integers(-8, 8, count).astype(ml_dtypes.int4)
    result = run(conversion(count, "i4", "f32", condition), x=x, y=poisoned(count, "f4"), n=1)
    np.testing.assert_array_equal(result["y"], x.astype(np.float32))
