"""Python functions as a GEMM's activation and as attention's score function."""

import functools

import cute_mlir.cutlass as cutlass
import cute_mlir.operators as ops
import numpy as np
import pytest
from cute_mlir.cutlass import cute
from cute_mlir.operators import python_hooks
from harness import poisoned
from operator_runs import assert_exact, integers, multiply, operands, product

FMA = "fma_64x64x16_1x1_static"
SLOPE = 0.5


def leaky(x):
    return x if x > 0 else x * SLOPE


class Clamp:
    def __init__(self, most):
        self.most = most

    def __call__(self, x):
        if x > self.most:
            x = cutlass.Float32(self.most)
        return x


def source_of(activation, **more):
    a = np.ones((8, 8), np.float16)
    return ops.GemmArguments(a, a, a.copy(), activation=activation, **more).values[11]


@pytest.mark.parametrize("variant", ["sm90_64x64x64_1x1_static", FMA])
def test_activation_with_a_branch_and_aux(rng, variant):
    def gated(x, gate):
        return leaky_jit(x) * gate

    leaky_jit = cute.jit(leaky)
    a, b, d = operands(rng, 37, 24, 40)
    gate = integers(rng, (24,), np.float32, 3)
    multiply(variant, a, b, d, activation=gated, aux=gate)
    sums = product(a, b)
    assert_exact(d, np.where(sums > 0, sums, sums / 2) * gate)


def test_lambdas_that_share_a_line_may_branch():
    a, b = np.float32([[-4], [6]]), np.ones((1, 1), np.float32)
    both = [lambda x: x if x > 0 else x / 4, (lambda most: lambda x: min(x, most))(5.0)]
    results = [multiply(FMA, a, b, poisoned((2, 1), np.float32), activation=f) for f in both]
    assert np.ravel(results).tolist() == [-1, 6, -4, 5]


def test_activation_of_integer_sums_keeps_all_their_bits():
    a, b = np.full((2, 2048), 127, np.int8), np.full((2048, 2), 127, np.int8)
    d = multiply(FMA, a, b, poisoned((2, 2), np.int32), activation=lambda x: x + 1)
    assert (d == 127 * 127 * 2048 + 1).all()


def test_gpu_code_has_the_function_inlined(rng):
    def fast(x):
        return x * cute.arch.rcp_approx(1 + cute.math.exp(-x, fastmath=True))

    args = ops.GemmArguments(*operands(rng, 8, 64, 64), activation=fast)
    ptx = ops.get_operators(args)[0].compile(args, "cuda").ptx
    assert "rcp.approx" in ptx
    assert "call.uni" not in ptx


def test_a_trace_is_kept_until_what_it_read_changes(monkeypatch):
    traces = []
    trace = python_hooks.trace_entry
    monkeypatch.setattr(
        python_hooks, "trace_entry", lambda *x, **named: traces.append(x) or trace(*x, **named)
    )
    clamp, table = Clamp(3.0), [1.5]
    changes = {
        leaky: lambda: monkeypatch.setitem(globals(), "SLOPE", 0.25),
        clamp: lambda: setattr(clamp, "most", 4.0),
        clamp.__call__: lambda: setattr(clamp, "most", 5.0),
        functools.partial(lambda t, x: x * t[0], table): lambda: table.insert(0, 2.5),
        lambda x: table[0]: lambda: table.insert(0, 3.5),
    }
    for function, change in changes.items():
        first = source_of(function)
        traces.clear()
        assert source_of(function) == first
        assert not traces
        change()
        assert source_of(function) != first


def test_score_function_sees_a_changed_variable():
    q = np.zeros((1, 1, 4, 8), np.float16)
    v = np.arange(4, dtype=np.float16).repeat(8).reshape(q.shape)

    def only(score, batch, head, query, key, order):
        return score if order[key] == wanted else -np.inf

    for wanted in 1, 3:
        o = ops.attention(q, q, v, score=only, aux=np.int32([3, 2, 1, 0]))
        assert (o == 3 - wanted).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, y: x, "missing 1 required positional argument: 'y'"),
        (lambda x: None, "must return a number, not None"),
        (lambda x: (x, x), "must return a number"),
    ],
)
def test_bad_activation(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        source_of(function)


def test_an_error_names_only_the_users_lines():
    with pytest.raises(cutlass.DSLRuntimeError) as caught:
        source_of(lambda x: [1.0, 2.0][x > 0])
    assert {place.file for place in caught.value.places} == {__file__}
