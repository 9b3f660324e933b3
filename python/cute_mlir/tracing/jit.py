"""The decorators `jit` and `kernel`, launches, and `compile`."""

import functools
import inspect
from collections.abc import Sequence
from types import MethodType
from typing import Any

from . import options as compile_options
from .arguments import Constexpr
from .compiled import Argument, TracedFunction, split_argument, trace_entry
from .decorated import Decorated
from .errors import user_traceback
from .kernels import Kernel
from .options import CompileOption
from .trace import thread


class Jit(Decorated):
    def __call__(self, /, *args: object, **named: object) -> Any:
        if thread.trace:
            return self.inline(*args, **named)
        try:
            function, given = self.compile(args, named, None)
            return function.run(given)
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise

    def compile(
        self, args: tuple[object, ...], named: dict[str, object], flags: Sequence[str] | str | None
    ) -> tuple[TracedFunction, list[Argument]]:
        bound = self.signature.bind(*args, **named)
        bound.apply_defaults()
        parameters = self.signature.parameters
        given = [
            split_argument(
                name, Constexpr if name in ("self", "cls") else parameters[name].annotation, item
            )
            for name, item in bound.arguments.items()
        ]

        def run(items: list[Any]) -> Any:
            bound.arguments.update(zip(list(bound.arguments), items, strict=True))
            return self.inline(*bound.args, **bound.kwargs)

        options = compile_options.resolve(flags)
        traced = trace_entry(self, run, given, options)
        return TracedFunction.create(traced, given, options), given


def jit(function: Any = None, *, preprocess: bool = True, preprocessor: bool = True) -> Any:
    """Makes a host function when Python calls it, and is inlined where traced code does."""
    if function is None:
        return functools.partial(jit, preprocess=preprocess and preprocessor)
    return Jit(function, preprocess and preprocessor)


def kernel(function: Any = None, *, preprocess: bool = True, preprocessor: bool = True) -> Any:
    """Makes a kernel: `kernel(arguments).launch(grid=..., block=...)` runs it."""
    if function is None:
        return functools.partial(kernel, preprocess=preprocess and preprocessor)
    return Kernel(function, preprocess and preprocessor)


class Compiler:
    """`compile(function, *arguments, options="...")`, or `compile[OPTION, ...](...)`."""

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self._flags = flags

    def __getitem__(self, chosen: Any) -> "Compiler":
        flags = list(self._flags)
        for option in chosen if isinstance(chosen, tuple) else (chosen,):
            option = option() if isinstance(option, type) else option
            if not isinstance(option, CompileOption):
                raise TypeError(f"{option!r} is no option of a compile")
            flags += option.words()
        return Compiler(flags)

    def __call__(
        self, function: Any, /, *args: object, options: str | None = None, **named: object
    ) -> TracedFunction:
        import shlex

        if not isinstance(function, Decorated | MethodType) and not inspect.isfunction(function):
            function = function.__call__
        if isinstance(function, MethodType):
            function, args = function.__func__, (function.__self__, *args)
        if not isinstance(function, Jit):
            function = Jit(function, False)
        try:
            return function.compile(args, named, [*self._flags, *shlex.split(options or "")])[0]  # type: ignore[no-any-return]
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise


compile = Compiler()
