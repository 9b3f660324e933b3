"""Runs an operator on NumPy's arrays, on the device of the tests."""

import dataclasses
import re

import cute_mlir.operators as ops
import numpy as np
from harness import DEVICE, poisoned

CHECKED = ops.Catalogue(check=True) if DEVICE == "cpu" else ops.default_catalogue


def root(array):
    return root(array.base) if isinstance(array.base, np.ndarray) else array


def to_device(array, memories):
    """On a GPU, the same view of a copy of all the memory that the array lies in."""
    if isinstance(array, ops.Int4Weights):
        return dataclasses.replace(array, data=to_device(array.data, memories))
    if DEVICE == "cpu" or not isinstance(array, np.ndarray):
        return array
    import torch

    whole = root(array)
    if id(whole) not in memories:
        raw = whole.ravel("K").view(np.uint8)
        memories[id(whole)] = raw, torch.from_numpy(raw.copy()).cuda()
    dtype = getattr(torch, array.dtype.name)
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device="cuda")
    offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    strides = [step // array.itemsize for step in array.strides]
    return memories[id(whole)][1].view(dtype).as_strided(array.shape, strides, offset)


def choose(operators, choice):
    """Takes a variant's whole name, "_scheduler" for the first with that, or "" for the first."""
    pattern = rf".*{choice}(_.*)?" if choice[:1] in ("", "_") else re.escape(choice)
    found = [op for op in operators if re.fullmatch(pattern, op.metadata.variant_name)]
    assert found, f"no operator is {choice!r}"
    return found[0]


def multiply(choice, a, b, d, *, target=None, catalogue=ops.default_catalogue, **options):
    """Runs the operator that `choose` finds, and returns d."""
    memories = {}
    run = {"tvm_ffi": options.pop("tvm_ffi", False)}
    tensors = [to_device(x, memories) for x in (a, b, d)]
    kind = ops.GroupedGemmArguments if "offsets" in options else ops.GemmArguments
    args = kind(*tensors, **{k: to_device(v, memories) for k, v in options.items()})
    choose(catalogue.get_operators(args, target), choice).run(args, **run)
    for raw, memory in memories.values():
        raw[...] = memory.cpu().numpy()
    return d


def integers(rng, shape, dtype, high=1):
    return rng.integers(-high, high + 1, shape).astype(dtype)


def operands(rng, m, n, k, batch=1, dtype=np.float16, output=np.float16):
    """Both inputs are contiguous along K."""
    a, b = integers(rng, (batch, m, k), dtype), integers(rng, (batch, n, k), dtype)
    return a, b.swapaxes(1, 2), poisoned((batch, m, n), output)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def assert_exact(d, expected):
    rounded = np.broadcast_to(expected, d.shape).astype(d.dtype)
    np.testing.assert_array_equal(d.astype(np.float64), rounded.astype(np.float64))
