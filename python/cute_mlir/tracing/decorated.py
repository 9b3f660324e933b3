"""What `jit` and `kernel` share: a function that is rewritten when it is first traced."""

import functools
import inspect
import operator
import re
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, MethodType
from typing import Any, Self

from . import source
from .errors import DSLRuntimeError, call_chain, places_of
from .reach import Transparent
from .trace import current


class Decorated(Transparent):
    takes_attributes = True

    def __init__(self, function: Callable[..., Any], preprocess: bool) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"only a Python function can be traced, not {function!r}")
        functools.update_wrapper(self, function)
        self.function, self._preprocess = function, preprocess
        self._source = (function.__code__, source.lines_of(function) if preprocess else [])
        self._rewritten: tuple[CodeType, FunctionType | None] | None = None
        self._signature: tuple[tuple[object, ...], inspect.Signature] | None = None
        self._prefix = ""

    def __call__(self, /, *args: object, **named: object) -> Any:
        raise NotImplementedError

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        """Libraries take it for a function, and fingerprint it."""
        if name not in ("__code__", "__defaults__", "__kwdefaults__", "__globals__", "__closure__"):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return getattr(self.function, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} function {self.function.__qualname__}>"

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def reaches(self) -> Iterable[object]:
        return (self.function,)

    def set_name_prefix(self, prefix: str) -> Self:
        """Goes before its name in the compiled code, and so in profiles."""
        self._prefix = f"{prefix}_"
        return self

    @property
    def symbol(self) -> str:
        return (
            re.sub(r"\W", "", self._prefix + self.function.__name__, flags=re.A).strip("_")
            or "main"
        )

    def signature(self) -> inspect.Signature:
        function = self.function
        parts = (function.__code__, function.__defaults__, function.__kwdefaults__)
        if not self._signature or not all(map(operator.is_, parts, self._signature[0])):
            self._signature = (parts, inspect.signature(function))
        return self._signature[1]

    def bind(self, args: tuple[object, ...], named: dict[str, object]) -> inspect.BoundArguments:
        try:
            bound = self.signature().bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{self.function.__name__}(): {error}") from None
        bound.apply_defaults()
        return bound

    def traceable(self) -> FunctionType:
        function = self.function
        code = function.__code__
        if self._rewritten is None or self._rewritten[0] is not code:
            lines = self._source[1] if self._source[0] is code else source.lines_of(function)
            self._rewritten = (
                code,
                source.rewritten(function, lines) if self._preprocess else None,
            )
        result = self._rewritten[1] or function
        result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        return result

    def inline(self, /, *args: object, **named: object) -> Any:
        trace, function = current(), self.traceable()
        running = trace.running
        if function.__name__ == "__call__":
            trace.running = [*running, self.function.__code__]
        try:
            return function(*args, **named)
        except NameError as error:
            if not (reason := trace.why_unbound(error)):
                raise
            failure = DSLRuntimeError(reason, places_of(error) + call_chain(outside=False))
            failure.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        except DSLRuntimeError as error:
            if self._preprocess and function is self.function and not self._source[1]:
                error.add_note(
                    f"Python has no source for '{function.__name__}', so it was not rewritten"
                )
            raise
        finally:
            trace.running = running
        raise failure
