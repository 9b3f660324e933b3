"""The math ops against NumPy in f64, and the ways out to PTX and upstream's ops."""

import math
import re

import numpy as np
import pytest
from harness import in_kernel, poisoned

# The reference, and the range of the operands.
FUNCTIONS = {
    "exp": (np.exp, -8, 8),
    "exp2": (np.exp2, -8, 8),
    "expm1": (np.expm1, -1, 1),
    "log": (np.log, 0.01, 100),
    "log2": (np.log2, 0.01, 100),
    "log1p": (np.log1p, -0.5, 2),
    "pow": (np.power, 0.5, 4),
    "sqrt": (np.sqrt, 0, 100),
    "rsqrt": (lambda x: x**-0.5, 0.01, 100),
    "rcp": (np.reciprocal, 0.01, 100),
    "div": (np.divide, 0.01, 100),
    "sin": (np.sin, -3, 3),
    "cos": (np.cos, -3, 3),
    "tan": (np.tan, -1.5, 1.5),
    "atan2": (np.arctan2, -3, 3),
    "tanh": (np.tanh, -5, 5),
    "erf": (np.vectorize(math.erf), -5, 5),
    "floor": (np.floor, -9, 9),
    "ceil": (np.ceil, -9, 9),
    "trunc": (np.trunc, -9, 9),
    "round": (np.rint, -9, 9),
    "copysign": (np.copysign, -9, 9),
}
BINARY = ("pow", "div", "atan2", "copysign")
FAST = [
    *("exp", "exp2", "log", "log2", "pow", "sqrt", "rsqrt", "rcp", "div"),
    *("sin", "cos", "tanh", "erf"),
]
NO_LIBDEVICE = {"CUTE_LIBDEVICE": "none"}


def program(names, option, on_host):
    body = "\n".join(
        f"cute.copy({name}(%x[{i}, 0, %j, _]{f', %x[{i}, 1, %j, _]' * (name in BINARY)}{option}),"
        f" %y[{i}, %j, _])"
        for i, name in enumerate(names)
    )
    if on_host:
        return f"cute.func @main(%x, %y) {{\n cute.for %j = 0 to 64 {{\n {body}\n }}\n }}"
    return in_kernel("%x, %y", f"%j = cute.thread_idx()\n{body}", 64)


def results(run, rng, names, dtype, option="", on_host=False, env=None):
    x = np.array([rng.uniform(*FUNCTIONS[name][1:], (2, 64, 2)) for name in names], dtype)
    y = poisoned((len(names), 64, 2), dtype)
    y = run(program(names, option, on_host), x=x, y=y, env=env)["y"]
    for name, operands, got in zip(names, x.astype(np.float64), y, strict=True):
        yield name, got, FUNCTIONS[name][0](*operands[: 1 + (name in BINARY)])


@pytest.mark.parametrize("on_host", [False, pytest.param(True, marks=pytest.mark.simulator)])
@pytest.mark.parametrize(("dtype", "ulp"), [(np.float16, 0.51), (np.float32, 4), (np.float64, 4)])
def test_exact(run, rng, dtype, ulp, on_host):
    for name, got, want in results(run, rng, list(FUNCTIONS), dtype, on_host=on_host):
        assert (abs(got - want) / np.spacing(abs(want).astype(dtype))).max() <= ulp, name


@pytest.mark.parametrize("on_host", [False, pytest.param(True, marks=pytest.mark.simulator)])
def test_fast(run, rng, on_host):
    for name, got, want in results(
        run, rng, FAST, np.float32, ", fast = true", on_host, NO_LIBDEVICE
    ):
        relative = 2**-11 if name == "tanh" else 2**-20
        absolute = 2**-19 if name in ("log", "log2", "sin", "cos", "erf") else 0
        np.testing.assert_allclose(got, want, relative, absolute, err_msg=name)


@pytest.mark.parametrize(
    ("names", "option"),
    [(FAST, ", fast = true"), (["sqrt", "rsqrt", "rcp", "div", "floor", "round", "copysign"], "")],
)
def test_what_needs_no_libdevice(run, monkeypatch, names, option):
    monkeypatch.setenv("CUTE_LIBDEVICE", "none")
    shapes = {"x": f"{len(names)}x2x64x2xf32", "y": f"{len(names)}x64x2xf32"}
    ptx = run.compile(program(names, option, False), **shapes).stdout
    assert (".approx" in ptx) == bool(option)
    assert "CUTE_LIBDEVICE" in run.compile(program(["exp"], "", False), status=1, **shapes).stderr


def test_inline_ptx_with_two_results(run, rng):
    body = """
      %low, %high = cute.ptx("ld.global.v2.$4 {$0, $1}, [$2+$3];", i32, i32,
                             get_iterator(%x[thread_idx(), _]), 8, s32)
      cute.store(%y, thread_idx(), %low - %high)"""
    x = rng.integers(0, 1000, (8, 4), np.int32)
    y = run(in_kernel("%x, %y", body, 8), x=x, y=poisoned(8, np.int32))["y"]
    np.testing.assert_array_equal(y, x[:, 2] - x[:, 3])


def test_upstream_ops_on_a_cute_pointer(run):
    body = """
      %pointer = cute.let(get_iterator(%y))
      %address = cute.cast %pointer : !llvm.ptr<1>
      %lane = nvvm.read.ptx.sreg.laneid : i32
      %old = llvm.atomicrmw add %address, %lane monotonic : !llvm.ptr<1>, i32"""
    assert run(in_kernel("%y", body, 32), y=np.zeros(1, np.int32))["y"] == sum(range(32))


UNKNOWN = 'ptx("vabsdiff.s32.s32.s32 $0, $1, $2;", i32, %x[0], %x[1])'


def test_a_body_for_the_simulator(run):
    body = f"""
      %distance = cute.if is_simulated() {{
        cute.yield abs(%x[0] - %x[1])
      }} else {{
        cute.yield {UNKNOWN}
      }}
      cute.store(%x, 0, %distance)"""
    assert run(in_kernel("%x", body), x=np.array([3, 10], np.int32))["x"][0] == 7
    assert "vabsdiff" in run.compile(in_kernel("%x", body), x="2xi32").stdout


@pytest.mark.simulator
def test_without_one_it_is_a_located_error(run):
    message = run.fails(in_kernel("%x", f"cute.store(%x, 0, {UNKNOWN})"), x=np.zeros(2, np.int32))
    assert re.search(r"source.mlir:3:\d+: error: .*does not know.*vabsdiff", message)
