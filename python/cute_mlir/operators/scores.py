"""Traces a score function that is written in Python into the source of a hook."""

import re
from collections.abc import Callable
from typing import Any

from .._native import type_of
from ..cutlass import Float32, Int32
from ..elements import element_type
from ..tensors import make_fake_tensor, sym_int64
from ..tracing.entry import split_arguments, trace_entry
from ..tracing.jit import Jit, jit
from ..tracing.options import resolve

_COORDINATES = "batch", "head", "query", "key"
_HOOK = """
cute.func @traced_hook(%score, %at) {{
  %result = cute.make_fragment("(1):(1)", f32)
  cute.call @traced(%result, %score, {coordinates}{aux})
  cute.return %result[0]
}}
"""


def trace_score(function: Callable[..., Any], aux: Any) -> tuple[str, str]:
    """The name of the hook, and its source."""
    traceable = function if isinstance(function, Jit) else jit(function)
    given: list[object] = [make_fake_tensor("f32", [1], [1], memspace="rmem"), Float32(0)]
    given += [Int32(0) for _ in _COORDINATES]
    if aux is not None:
        modes = range(max(1, len(aux.shape)))
        shape, stride = ([sym_int64() for _ in modes] for _ in range(2))
        given.append(make_fake_tensor(element_type(aux.dtype), shape, stride))

    def store(result: Any, *arguments: Any) -> None:
        result[0] = Float32(traceable(*arguments))

    entry = jit(store, preprocess=False)
    traced = trace_entry(entry, split_arguments(entry, tuple(given), {}), resolve())
    # The trace is a module with a function for the host. A kernel can inline only a cute.func.
    text = re.sub(r"(?m)^module .*$|^\}.*$|^    return .*$", "", traced.source)
    parameters = ", ".join(f"%arg{i}: {type_of(x)}" for i, x in enumerate(traced.natives.values()))
    text = re.sub(r"(?m)^  func\.func .*$", f"cute.func private @traced({parameters}) {{", text)
    coordinates = ", ".join(f"convert(%at[{name}], i32)" for name in _COORDINATES)
    tensor = "" if aux is None else ", %at[options][aux]"
    return "traced_hook", text + _HOOK.format(coordinates=coordinates, aux=tensor)
