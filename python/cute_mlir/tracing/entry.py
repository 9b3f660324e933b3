"""Traces a host function, from its arguments to the source of a program."""

import copy
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _native
from . import arguments
from .arguments import Constexpr, Form, Stream
from .decorated import Decorated
from .errors import DSLRuntimeError, entry_points, places_of
from .merges import require_bound
from .numeric import Float32, Int8, Numeric
from .operations import Wrapper, number_of
from .options import Options
from .trace import Trace, refusal, thread
from .values import Value

_SUSPECT_DEPTH = 50  # of run-time regions


class Argument(NamedTuple):
    """An argument of a host function, split. Those of `*args` and `**named` count one by one."""

    name: str
    annotation: Any
    default: Any
    is_keyword: bool
    item: Any
    form: Form
    leaves: list[Any]


def annotation_of(parameter: inspect.Parameter) -> Any:
    return Constexpr if parameter.name in ("self", "cls") else parameter.annotation


def split_arguments(
    function: Decorated, args: tuple[object, ...], named: dict[str, object], is_direct: bool = False
) -> list[Argument]:
    """A direct call can be traced again for other numbers, so its shapes stay static."""
    signature, bound = function.signature(), function.bind(args, named)
    given = []
    for name, value in bound.arguments.items():
        parameter, items = signature.parameters[name], {name: value}
        if parameter.kind is parameter.VAR_POSITIONAL:
            items = {f"{name}{i}": item for i, item in enumerate(value)}
        elif parameter.kind is parameter.VAR_KEYWORD:
            items = value
        annotation, is_keyword = annotation_of(parameter), parameter.kind >= parameter.KEYWORD_ONLY
        for key, item in items.items():
            leaves: list[Any] = []
            is_fixed = is_direct and arguments.is_static_shape(item, annotation)
            form = arguments.split(item, Constexpr if is_fixed else annotation, key, leaves)
            given.append(
                Argument(key, annotation, parameter.default, is_keyword, item, form, leaves)
            )
    return given


@dataclasses.dataclass(frozen=True)
class Result:
    """A run-time number that is returned, with the type in which the call gets it."""

    stored: type[Numeric]


def map_results(item: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(item, tuple | list):
        return getattr(type(item), "_make", type(item))([map_results(p, change) for p in item])
    if type(item) is dict:
        return {key: map_results(part, change) for key, part in item.items()}
    if not dataclasses.is_dataclass(item) or isinstance(item, Result | type):
        return change(item)
    record = copy.copy(item)
    for field in dataclasses.fields(item):
        object.__setattr__(record, field.name, map_results(getattr(item, field.name), change))
    return record


class Traced(NamedTuple):
    """What a trace leaves."""

    source: str
    natives: dict[str, object]  # the entry's arguments
    returned: Any  # with a Result for each run-time number
    stream: int | None  # of the launches: which of the arguments' streams, if any
    fixed_stream: int | None  # or else the handle that they name
    is_repeatable: bool


def _called_while_tracing() -> Exception:
    return refusal(
        "a compiled function would run now, and not as part of the function that is being traced; "
        "call the @cute.jit function that it was compiled from"
    )


def trace_entry(
    function: Decorated, given: list[Argument], options: Options, for_kernels: bool = False
) -> Traced:
    """`for_kernels` gives the source of a function that kernels can call, and no program."""
    nested = {a.name: arguments.nest(a.form, iter(a.leaves), []) for a in given}
    natives = {name: native for name, native in nested.items() if native is not None}
    code = function.function.__code__
    outer, trace = thread.trace, Trace(options.settings)
    thread.trace = trace
    trace.notes[Argument] = given
    _native.forbid_calls(_called_while_tracing)
    try:
        trace.locate_definition(code)
        numbers = trace.call(trace.builder.begin_function, function.symbol, natives, for_kernels)
        trace.in_kernel = for_kernels
        region = trace.open_region("the function")
        values = dict(zip(natives, map(trace.value, numbers), strict=True))
        streams: list[Stream] = []
        items = [(a, arguments.rebuild(a.form, a.item, values.get(a.name), streams)) for a in given]
        returned = function.inline(
            *(item for a, item in items if not a.is_keyword),
            **{a.name: item for a, item in items if a.is_keyword},
        )
        if trace.refusal:
            raise trace.refusal
        trace.require_innermost(region)
        for check in reversed(trace.checks):
            check()
        results: list[int] = []
        trace.locate_definition(code)
        returned = map_results(returned, lambda item: _result(trace, item, results))
        trace.call(trace.builder.end_function, tuple(results))
        used = trace.notes.get(Stream)
        index = streams.index(used) if used in streams else None
        handle = used if isinstance(used, int) else None
        is_repeatable = trace.is_repeatable and handle is None  # it may have been the current one
        return Traced(trace.builder.print(), natives, returned, index, handle, is_repeatable)
    except RecursionError as error:
        if len(trace.regions) < _SUSPECT_DEPTH:
            raise
        message = "calls are inlined, so a run-time condition cannot end a recursion"
        raise DSLRuntimeError(message, places_of(error)[-3:]) from None
    except DSLRuntimeError as error:
        error.place_at_definition(code)
        raise
    finally:
        thread.trace = outer
        _native.forbid_calls(_called_while_tracing if outer else None)
        trace.release()


entry_points.add(trace_entry.__code__)


def _result(trace: Trace, item: Any, results: list[int]) -> object:
    if isinstance(item, Numeric) and not item.is_constant:
        stored = type(item)
        if item.width == 4 or (item.is_float and item.width < 32):
            stored = Float32 if item.is_float else Int8
        results.append(number_of(trace, stored(item).ir_value()))
        return Result(stored)
    if isinstance(item, Wrapper | Value) and not item.type.is_static:
        raise DSLRuntimeError(f"a host function can return numbers, but not a run-time {item.type}")
    return item.value if isinstance(item, Numeric) else require_bound(item)
