"""Compiled functions inside jax.jit. It runs where torch's tests do, and skips without JAX."""

import os

import cute_mlir as cute
import numpy as np
import pytest
from harness import DEVICE

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")
pytest.importorskip("jax_tvm_ffi")
ours = pytest.importorskip("cute_mlir.jax")
pytestmark = pytest.mark.torch


def compile(source, *arrays, **constants):
    fakes = [
        cute.make_fake_compact_tensor(
            x.dtype, x.shape, stride_order=range(x.ndim)[::-1], assumed_align=16
        )
        for x in arrays
    ]
    return cute.compile(source, *fakes, device=DEVICE, **constants)


def put(array):
    return jax.device_put(array, jax.devices(DEVICE)[0])


def test_gemm_equals_that_of_jax(rng):
    a, b = (put(rng.integers(-3, 4, s).astype(np.float16)) for s in [(1, 72, 64), (1, 64, 40)])
    result = jax.ShapeDtypeStruct((1, 72, 40), np.float16)
    gemm = compile("gemm_sm90.mlir", a, b, result)
    got = jax.jit(lambda a, b: ours.call(gemm, result, a + 1, b) * 2)(a, b)
    np.testing.assert_array_equal(got, (a + 1) @ b * 2)


def test_numbers_and_vmap(rng):
    x = put(rng.normal(size=(2, 3, 40)).astype(np.float32))
    norm = compile("norm.mlir", x[0], x[0], eps=0.0)
    got = jax.jit(jax.vmap(lambda x: ours.call(norm, x, x, eps=0.5)))(x)
    np.testing.assert_allclose(got, x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5), rtol=1e-5)

    with pytest.raises(ValueError, match=r"takes the numbers \['eps'\]"):
        ours.call(norm, x[0], x[0])
    with pytest.raises(ValueError, match=r"\(1, 1\) inputs and outputs, not \(2, 1\)"):
        ours.call(norm, x[0], x[0], x[0], eps=0.5)
    with pytest.raises(Exception, match="'x'"):
        ours.call(norm, x[0], x[0, :2], eps=0.5).block_until_ready()


def test_inputs_between_outputs(rng):
    x, w = (put(rng.normal(size=shape).astype(np.float32)) for shape in [(3, 40), (40,)])
    norm = compile("norm.mlir", x, x, eps=0.0, w=w, bias=w, rstd=x[:, 0])
    y, rstd = jax.jit(lambda x, w: ours.call(norm, (x, x[:, 0]), x + 1, w, -w, eps=0.5))(x, w)
    np.testing.assert_allclose(rstd, (((x + 1) ** 2).mean(-1) + 0.5) ** -0.5, rtol=1e-5)
    np.testing.assert_allclose(y, (x + 1) * rstd[:, None] * w - w, atol=1e-5)
    with pytest.raises(Exception, match="'w'"):
        ours.call(norm, (x, x[:, 0]), x, w[1:], w, eps=0.5)[0].block_until_ready()
