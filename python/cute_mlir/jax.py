"""Compiled functions inside `jax.jit`, through XLA's FFI. It needs the package jax-tvm-ffi."""

import functools
import itertools
import re
from typing import Any

import jax
import jax_tvm_ffi

from . import _native, tvm
from .functions import Function

_numbers = itertools.count()


def _role(name: str, kind: str, written: bool) -> str:
    if "tensor" in kind:
        return "rets" if written else "args"
    if not re.fullmatch(r"(u?i|b?f)\d+", kind):
        raise ValueError(f"JAX passes only tensors and numbers, but '{name}' is {kind}")
    return f"attrs.{name}"


@functools.cache
def _register(function: Function) -> tuple[str, list[str]]:
    """The name of its target, which XLA keeps for good, and the role of each parameter."""
    roles = [_role(p.name, p.type, p.written) for p in function.parameters if not p.constant]
    # XLA passes the inputs side by side, and so the outputs. Each goes back to its place.
    order = sorted(range(len(roles)), key=roles.__getitem__)
    sources = bytes(order.index(place) for place in range(len(roles)))
    target = tvm.create_function(*_native.reorder_tvm_ffi(function._tvm_ffi_parts(), sources))
    name = f"cute_mlir.{function.entry}.{next(_numbers)}"
    platform = "cpu" if function.device == "cpu" else "gpu"
    jax_tvm_ffi.register_ffi_target(name, target, sorted(set(roles)), platform)
    return name, roles


def call(function: Function, results: Any, /, *inputs: Any, **numbers: float) -> Any:
    """Returns the tensors that the function writes, which `results` describes as for
    `jax.ffi.ffi_call`. `inputs` are the tensors that it only reads, and numbers go by name."""
    name, roles = _register(function)
    counts = len(inputs), len(jax.tree.leaves(results))
    if counts != (wanted := (roles.count("args"), roles.count("rets"))):
        raise ValueError(f"'{function.entry}' has {wanted} inputs and outputs, not {counts}")
    names = {role.removeprefix("attrs.") for role in roles} - {"args", "rets"}
    if names != numbers.keys():
        raise ValueError(f"'{function.entry}' takes the numbers {sorted(names)}, not {[*numbers]}")
    return jax.ffi.ffi_call(name, results, vmap_method="sequential")(*inputs, **numbers)
