"""Python functions as activations and score functions.

Each is traced, on single numbers, into a typed function of the language, which a short hook calls.
A trace is used again for as long as nothing that the function can read has changed.
"""

from collections.abc import Callable
from functools import partial
from numbers import Real
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from ..cutlass import Boolean, Float32, Float64, Int32, Numeric
from ..elements import ElementType
from ..tensors import make_fake_tensor, sym_int64
from ..tracing.decorated import Decorated
from ..tracing.entry import split_arguments, trace_entry
from ..tracing.errors import user_traceback
from ..tracing.jit import jit, remember
from ..tracing.operations import apply
from ..tracing.options import resolve
from ..tracing.reuse import Guard, constant_key

_NAME = "python_hook"
_ACTIVATION = """
cute.func @python_hook(%x, %y = none) {{
  %results = cute.make_fragment(get_shape(%x), element_type(%x))
  cute.static_for %i = 0 to size(%x) {{
    %result = cute.call @traced(convert(%x[%i], {type}){aux})
    cute.store(%results, %i, convert(%result, element_type(%x)))
  }}
  cute.return %results
}}
"""
_SCORE = """
cute.func @python_hook(%score, %at) {{
  cute.return @traced(%score, convert(%at[batch], i32), convert(%at[head], i32),
                      convert(%at[query], i32), convert(%at[key], i32){aux})
}}
"""


class _Known(NamedTuple):
    guard: Guard
    source: str


_known: dict[object, _Known] = {}


def activation(function: Callable[..., Any], is_wide: bool, has_aux: bool) -> tuple[str, str]:
    """The name and the source of a hook for `function(x)` or `function(x, aux)`."""
    number = Float64 if is_wide else Float32

    def describe() -> tuple[list[object], str]:
        aux = f", convert(%y[%i], {number.mlir_type})" if has_aux else ""
        return [number(0)] * (1 + has_aux), _ACTIVATION.format(type=number.mlir_type, aux=aux)

    return _NAME, _source(function, number, ("activation", is_wide, has_aux), describe)


def score(function: Callable[..., Any], aux: tuple[ElementType, int] | None) -> tuple[str, str]:
    """The same for `function(score, batch, head, query, key)`, and `aux` of a type and a rank."""

    def describe() -> tuple[list[object], str]:
        examples: list[object] = [Float32(0), *[Int32(0)] * 4]
        if aux:
            shape, stride = ([sym_int64() for _ in range(max(1, aux[1]))] for _ in range(2))
            examples.append(make_fake_tensor(aux[0], shape, stride))
        return examples, _SCORE.format(aux=", %at[options][aux]" if aux else "")

    return _NAME, _source(function, Float32, ("score", aux), describe)


def _source(
    function: Callable[..., Any],
    result: Any,
    use: tuple[object, ...],
    describe: Callable[[], tuple[list[object], str]],
) -> str:
    """`describe` gives examples of the arguments and the hook's text, which `use` determines."""
    key = constant_key(function), use
    known = _known.get(key)
    if known and known.guard.holds():
        return known.source
    _known.pop(key, None)
    guard, traceable = Guard([function]), _with_control_flow(function)
    examples, hook = describe()

    def traced(*arguments: Any) -> Any:
        number = traceable(*arguments)
        if not isinstance(number, Numeric | Real):
            raise TypeError(f"{function!r} must return a number, not {number!r}")
        if use[0] == "score" and isinstance(number, Boolean | bool):
            raise TypeError(
                f"{function!r} must return a score, not a truth value; -inf hides a key"
            )
        return apply("convert", result(number), result)

    entry = jit(traced, preprocess=False)
    try:
        given = split_arguments(entry, tuple(examples), {})
        trace = trace_entry(entry, given, resolve(), for_kernels=True)
    except Exception as error:
        error.__traceback__ = user_traceback(error.__traceback__)
        raise
    if guard.is_complete and trace.is_repeatable and guard.holds():
        remember(_known, key, _Known(guard, trace.source + hook))
    return trace.source + hook


def _with_control_flow(function: Any) -> Any:
    """As `@cute.jit` would make it, so that it may branch on its arguments."""
    if isinstance(function, FunctionType):
        return jit(function)
    if isinstance(function, MethodType):
        return MethodType(_with_control_flow(function.__func__), function.__self__)
    if isinstance(function, partial):
        return partial(_with_control_flow(function.func), *function.args, **function.keywords)
    is_object = isinstance(function.__call__, MethodType) and not isinstance(function, Decorated)
    return _with_control_flow(function.__call__) if is_object else function
