"""Traces a host function, and compiles it into a Function."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .. import devices, tvm
from ..elements import AddressSpace
from ..functions import Function, TvmFfiFunction, _Request
from ..tensors import make_ptr
from . import arguments
from .arguments import Form, Stream
from .decorated import Decorated
from .errors import DSLRuntimeError, entry_points
from .numeric import Numeric
from .operations import Wrapper, number_of
from .options import Options
from .trace import Trace, thread


class Argument(NamedTuple):
    """An argument of a host function, split."""

    name: str
    annotation: Any
    item: Any
    form: Form
    leaves: list[Any]


def split_argument(name: str, annotation: Any, item: object) -> Argument:
    leaves: list[Any] = []
    return Argument(name, annotation, item, arguments.split(item, annotation, name, leaves), leaves)


class Traced(NamedTuple):
    """What a trace leaves."""

    source: str
    natives: dict[str, object]  # the entry's arguments
    returned: Any  # with a Result for each run-time number
    stream: int | None  # of the launches: which of the arguments' streams, if any
    fixed_stream: int | None  # or else the handle that they name


class Result(NamedTuple):
    kind: type[Numeric]


def _map_results(item: Any, change: Callable[[Any], Any]) -> Any:
    if type(item) in (tuple, list):
        return type(item)(_map_results(part, change) for part in item)
    if type(item) is dict:
        return {key: _map_results(part, change) for key, part in item.items()}
    if isinstance(item, tuple) and not isinstance(item, Result):
        return type(item)(*(_map_results(part, change) for part in item))
    return change(item)


def trace_entry(
    function: Decorated,
    run: Callable[[list[Any]], Any],
    given: list[Argument],
    options: Options,
) -> Traced:
    """`run` calls the function with what stands for each argument."""
    nested = {a.name: arguments.nest(a.form, iter(a.leaves), []) for a in given}
    natives = {name: native for name, native in nested.items() if native is not None}
    code = function.function.__code__
    outer, trace = thread.trace, Trace(options.settings)
    thread.trace = trace
    try:
        trace.locate_definition(code)
        numbers = trace.call(trace.builder.begin_function, function.symbol, natives)
        region = trace.open_region("the function")
        values = dict(zip(natives, map(trace.value, numbers), strict=True))
        streams: list[Stream] = []
        returned = run(
            [arguments.rebuild(a.form, a.item, values.get(a.name), streams) for a in given]
        )
        trace.require_innermost(region)
        for check in reversed(trace.checks):
            check()
        results: list[int] = []
        returned = _map_results(returned, lambda item: _result(trace, item, results))
        trace.locate_definition(code)
        trace.call(trace.builder.end_function, tuple(results))
        used = trace.notes.get(Stream)
        index = streams.index(used) if used in streams else None
        handle = used if isinstance(used, int) else None
        return Traced(trace.builder.print(), natives, returned, index, handle)
    finally:
        thread.trace = outer
        trace.release()


entry_points.add(trace_entry.__code__)


def _result(trace: Trace, item: Any, results: list[int]) -> object:
    if isinstance(item, Numeric) and not item.is_constant:
        results.append(number_of(trace, item.ir_value()))
        return Result(type(item))
    if isinstance(item, Wrapper) and not item.type.is_static:
        raise DSLRuntimeError(f"a host function can return numbers, but not a run-time {item.type}")
    return item.value if isinstance(item, Numeric) else item


_C_TYPES: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "f32": ctypes.c_float,
    "f64": ctypes.c_double,
    **{f"i{n}": getattr(ctypes, f"c_int{n}") for n in (8, 16, 32, 64)},
    **{f"ui{n}": getattr(ctypes, f"c_uint{n}") for n in (8, 16, 32, 64)},
}


class TracedFunction(Function):
    """A compiled Python function. Calls leave out the arguments that are Constexpr."""

    mlir: str  # source for cute-opt, cute-run and cute-compile
    _given: list[Argument]  # without their data
    _traced: Traced

    @classmethod
    def create(cls, traced: Traced, given: list[Argument], options: Options) -> "TracedFunction":
        if options.calls.through_tvm_ffi:
            tvm.require_module()
        request = _Request(b"", traced.source, None, (), traced.natives, options.settings)
        function = (_TvmFfiTraced if options.calls.through_tvm_ffi else cls)._from_request(request)
        if options.calls.schedules or options.calls.seed:
            function._set_schedules(options.calls.schedules, options.calls.seed)
        function.mlir, function._defaults = traced.source, ()
        function._traced = traced._replace(natives={})
        function._given = [
            a._replace(item=None, leaves=[]) for a in given if not getattr(a.item, "is_implicit", 0)
        ]
        for suffix in options.keep:
            path = Path(os.environ.get("CUTE_DSL_DUMP_DIR", "."), f"{function.entry}.{suffix}")
            path.write_bytes(function.ptx.encode() if suffix == "ptx" else function.cubin or b"")
        return function

    def __call__(self, /, *args: object, **named: object) -> Any:
        wanted = [a for a in self._given if not arguments.is_constexpr(a.annotation)]
        passed = [a for a in wanted if a.form.role != "constant"]
        for choice in (wanted, passed, self._given):
            names = [a.name for a in choice if a.name not in named]
            if len(names) == len(args):
                break
        else:
            listed = ", ".join(a.name for a in wanted)
            raise TypeError(f"'{self.entry}' takes ({listed}), but got {len(args)} arguments")
        items = dict(zip(names, args, strict=True)) | named
        given = [
            split_argument(a.name, a.annotation, items[a.name]) for a in passed if a.name in items
        ]
        return self.run(given)

    def run(self, given: list[Argument]) -> Any:
        streams: list[Any] = []
        nested = (arguments.nest(a.form, iter(a.leaves), streams) for a in given)
        natives = [native for native in nested if native is not None]
        stream = self._traced.fixed_stream
        if self._traced.stream is not None and streams:
            stream = devices.stream_handle(streams[self._traced.stream])
        places = []

        def reserve(item: Any) -> Any:
            if not isinstance(item, Result):
                return item
            places.append((_C_TYPES[item.kind.mlir_type] * 1)())
            natives.append(make_ptr(item.kind, places[-1], AddressSpace.generic))
            return item

        _map_results(self._traced.returned, reserve)
        self._launch(tuple(natives), devices.AUTO, stream)
        values = iter(places)
        return _map_results(
            self._traced.returned, lambda i: next(values)[0] if isinstance(i, Result) else i
        )


class _TvmFfiTraced(TracedFunction, TvmFfiFunction):
    pass
