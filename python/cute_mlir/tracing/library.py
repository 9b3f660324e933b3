"""Calls the functions of .mlir files from traced code, which may give them Python functions."""

import dataclasses
import os
from typing import Any

from .errors import DSLRuntimeError
from .operations import Wrapper, apply, apply_raw, number_of, register, wrap
from .reach import Reach, Transparent
from .trace import Trace, current
from .values import Value


@register("struct")
class Record(Wrapper):
    """A struct of the language, whose fields are attributes."""

    def __getattr__(self, name: str) -> Any:
        if name == "value" or name not in (self.type.part_names or ()):
            raise AttributeError(f"the struct has no field '{name}'")
        return apply("at", self, name)


class Library(Transparent):
    """The public functions of a file, as attributes.

    The file is sought beside the caller's, then in each `-I` folder, then in the kernel library.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)

    def __getattr__(self, name: str) -> "SourceFunction":
        if name.startswith("__"):
            raise AttributeError(name)
        return SourceFunction(self._path, name)


@dataclasses.dataclass(frozen=True)
class SourceFunction(Transparent):
    path: str
    name: str

    def __cute_operand__(self) -> Value:
        trace = current()
        trace.is_repeatable = False  # the file may change
        return trace.value(trace.call(trace.builder.find, os.fsencode(self.path), self.name))

    def __call__(self, /, *args: object, **named: object) -> Any:
        return _call(self.__cute_operand__(), args, named)


@register("function")
class _Callee(Wrapper):
    def __call__(self, /, *args: object, **named: object) -> Any:
        return _call(self.value, args, named)


def _operand(trace: Trace, item: Any) -> object:
    """Dataclasses and named tuples become structs, and Python's functions hooks."""
    if isinstance(item, type | Value) or hasattr(type(item), "__cute_operand__"):
        return item
    if dataclasses.is_dataclass(item) or hasattr(item, "_fields"):
        names = getattr(item, "_fields", None) or [f.name for f in dataclasses.fields(item)]
        fields: Any = {name: _operand(trace, getattr(item, name)) for name in names}
        return apply_raw("make_struct", **fields)
    if not callable(item):
        return item
    hook = trace.call(trace.builder.hook, getattr(item, "__name__", "hook").strip("<>"))
    trace.notes[Library, hook] = item
    return trace.value(hook)


def _call(callee: Value, args: tuple[object, ...], named: dict[str, object]) -> Any:
    trace = current()
    operands = tuple(number_of(trace, _operand(trace, item)) for item in (*args, *named.values()))
    names = (None,) * len(args) + tuple(named)
    numbers, given_names, hook = trace.call(
        trace.builder.apply, "call", operands, names, (), None, trace.number(callee)
    )
    while hook:
        results = _run_hook(trace, trace.notes[Library, hook], numbers, given_names)
        numbers, given_names, hook = trace.call(trace.builder.end_hook, results)
    items = tuple(wrap(trace.value(number)) for number in numbers)
    return items[0] if len(items) == 1 else items or None


def _run_hook(
    trace: Trace, function: Any, numbers: tuple[int, ...], names: tuple[str | None, ...] | None
) -> tuple[int, ...]:
    """Source may call it in a run-time loop or branch, so it must leave Python's state alone."""
    reach = Reach(trace.running)
    reach.add(function, "")
    stores = reach.watch()
    region = trace.open_region("the function that .mlir source called")
    pairs = list(
        zip(names or [None] * len(numbers), map(wrap, map(trace.value, numbers)), strict=True)
    )
    result = function(
        *(item for name, item in pairs if not name), **{n: item for n, item in pairs if n}
    )
    trace.require_innermost(region)
    for store in stores:
        if now := store.changed():
            key = next((key for key in now if now[key] is not store.saved.get(key)), "")
            raise DSLRuntimeError(
                f"a function that .mlir source calls cannot change '{store.spell(key)}'"
            )
    items = () if result is None else result if type(result) is tuple else (result,)
    results = tuple(number_of(trace, _operand(trace, item)) for item in items)
    trace.close_region()
    return results
