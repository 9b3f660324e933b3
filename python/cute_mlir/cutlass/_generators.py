"""Run-time branches and loops, for functions that are not decorated."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..tracing import DSLRuntimeError, Numeric, Value, as_numeric, trace, wrap
from ..tracing.jit import jit
from ..tracing.numeric import Boolean
from ..tracing.operations import number_of
from ..tracing.reach import Reach, Transparent
from ..tracing.rebinding import Bindings
from ._support import api


def _nothing(*unused: object) -> None:
    pass


def _results(returned: Any, kinds: Sequence[type[Numeric]]) -> tuple[Any, ...]:
    items = returned if isinstance(returned, tuple | list) else [returned][: len(kinds)]
    if kinds and (len(items) != len(kinds) or returned is None):
        raise DSLRuntimeError(f"a branch of if_generate must give {len(kinds)} values")
    return tuple(
        kind(item) if issubclass(kind, Numeric) else wrap(item) if type(item) is Value else item
        for kind, item in zip(kinds, items, strict=False)
    )


@jit
def _choose(cond: Any, first: Any, second: Any, arguments: Any, kinds: Any) -> Any:
    return _results(first(*arguments), kinds) if cond else _results(second(*arguments), kinds)


@api
def if_generate(
    cond: Any,
    then_body: Callable[..., Any],
    else_body: Callable[..., Any] | None = None,
    input_args: Sequence[Any] | None = None,
    return_types: Sequence[type[Numeric]] | None = None,
) -> Any:
    """Both bodies take `input_args`. Gives one result alone, and any other number as a list."""
    bodies = then_body, else_body or _nothing
    results = _choose(cond, *bodies, input_args or (), return_types or ())
    return results[0] if len(results) == 1 else list(results)


class WhileLoop(Transparent):
    """`with` gives its variables and runs its body, which ends in `yield_out`. See `results`."""

    def __init__(self, inputs: Sequence[Any], condition: Callable[..., Any]) -> None:
        self.results = list(map(as_numeric, inputs))
        self._condition, self._trace = condition, trace.current()
        self._next: tuple[int, ...] | None = None

    def _numbers(self, items: Sequence[Any]) -> tuple[int, ...]:
        if len(items) != len(self.results):
            raise DSLRuntimeError(f"the loop has {len(self.results)} variables, not {len(items)}")
        typed = (type(old)(new) for old, new in zip(self.results, items, strict=True))
        return tuple(number_of(self._trace, number.ir_value()) for number in typed)

    def _assign(self, numbers: Sequence[int]) -> None:
        self.results = [as_numeric(self._trace.value(number)) for number in numbers]

    def __enter__(self) -> list[Numeric]:
        tracer, what = self._trace, f"the loop of line {self._trace.line()}"
        reach, frame = Reach(tracer.running), sys._getframe(1)
        self._bindings = Bindings(frame)
        for name, item in self._bindings.saved.items():
            reach.add(item, name)
        reach.add_code(frame.f_code, frame.f_globals)
        self._stores = reach.watch()
        numbers = tracer.call(tracer.builder.begin_loop, self._numbers(self.results), None, 0)[0]
        tracer.open_region(what)
        self._assign(numbers)
        goes_on = number_of(tracer, Boolean(self._condition(*self.results)).ir_value())
        numbers = tracer.call(tracer.builder.begin_do, numbers, goes_on)[0]
        tracer.close_region()
        self._region = tracer.open_region(what)
        tracer.notes[self._region] = self
        self._assign(numbers)
        return self.results

    def _require_unchanged(self) -> None:
        advice = "which carries only its own numbers; use a `while` in a decorated function"
        self._bindings.require_kept("while_generate", advice, repeats=True)
        for store in self._stores:
            if (now := store.changed()) is not None:
                keys = (k for k in {**now, **store.saved} if now.get(k) is not store.saved.get(k))
                name = store.name or store.spell(next(keys, ""))
                raise DSLRuntimeError(f"'{name}' changes in the body of while_generate, {advice}")

    def __exit__(self, kind: object, *unused: object) -> None:
        if kind is None:
            self._trace.require_innermost(self._region)
            if self._next is None:
                raise DSLRuntimeError("the body of while_generate must end in yield_out")
            self._require_unchanged()
            self._trace.close_region()
            self._assign(self._trace.call(self._trace.builder.end_loop, self._next)[0])


@api
def while_generate(inputs: Sequence[Any], condition: Callable[..., Any]) -> WhileLoop:
    """A loop over numbers, for as long as `condition` of them holds."""
    return WhileLoop(inputs, condition)


@api
def yield_out(args: Any = ()) -> None:
    """The numbers for the next round of the enclosing `while_generate`."""
    tracer = trace.current()
    loop = tracer.notes.get(tracer.regions[-1]) if tracer.regions else None
    if not loop:
        raise DSLRuntimeError("yield_out belongs directly in the body of while_generate")
    loop._next = loop._numbers(args if isinstance(args, tuple | list) else [args])
