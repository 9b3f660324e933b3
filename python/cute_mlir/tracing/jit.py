"""The decorators `jit` and `kernel`, launches, and `compile`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from .. import devices
from . import options as compile_options
from .arguments import Stream, declared_type, is_constexpr, typed_number
from .compiled import Argument, TracedFunction, split_argument, trace_entry
from .errors import DSLRuntimeError, user_traceback
from .operations import number_of
from .options import CompileOption
from .trace import Trace, thread


class Decorated:
    """A function whose control flow is rewritten, when it is first traced."""

    def __init__(self, function: Callable[..., Any], preprocess: bool) -> None:
        functools.update_wrapper(self, function)
        self.function, self.preprocess = function, preprocess

    def __call__(self, /, *args: object, **named: object) -> Any:
        raise NotImplementedError

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def inline(self, /, *args: object, **named: object) -> Any:
        return self.function(*args, **named)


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
            split_argument(name, parameters[name].annotation, item)
            for name, item in bound.arguments.items()
        ]

        def run(items: list[Any]) -> Any:
            bound.arguments.update(zip(list(bound.arguments), items, strict=True))
            return self.inline(*bound.args, **bound.kwargs)

        options = compile_options.resolve(flags)
        traced = trace_entry(self.function, run, given, options)
        return TracedFunction.create(traced, given, options), given


class Kernel(Decorated):
    def __call__(self, /, *args: object, **named: object) -> "Launch":
        if not thread.trace or thread.trace.in_kernel:
            raise DSLRuntimeError(
                f"the kernel '{self.function.__name__}' can only be launched by host code "
                "that @cute.jit decorates"
            )
        bound = self.signature.bind(*args, **named)
        bound.apply_defaults()
        for name, item in bound.arguments.items():
            annotation = self.signature.parameters[name].annotation
            is_number = type(item) in (int, float, bool) and not is_constexpr(annotation)
            if is_number or (item is not None and declared_type(annotation)):
                bound.arguments[name] = typed_number(item, annotation, name)
        return Launch(self, bound)


class Launch:
    """A kernel with its arguments."""

    def __init__(self, kernel: Kernel, bound: inspect.BoundArguments) -> None:
        self.kernel, self.bound = kernel, bound

    def launch(
        self,
        *,
        grid: Any = (1, 1, 1),
        block: Any = (1, 1, 1),
        cluster: Any = None,
        smem: Any = None,
        stream: Any = None,
        min_blocks_per_mp: int = 0,
    ) -> None:
        trace = thread.trace
        assert trace
        _note_stream(trace, stream)
        trace.call(trace.builder.begin_kernel, self.kernel.function.__name__)
        trace.open_region("the kernel")
        trace.in_kernel, trace.kernel_notes = True, {}
        self.kernel.inline(*self.bound.args, **self.bound.kwargs)
        trace.in_kernel = False
        trace.close_region()
        callee = trace.call(trace.builder.end_kernel)
        clauses = {
            "grid": grid,
            "block": block,
            "cluster": cluster,
            "smem": smem,
            "min_blocks": min_blocks_per_mp or None,
        }
        numbers = tuple(number_of(trace, clause) for clause in clauses.values())
        trace.call(trace.builder.apply, "launch", (), None, (), None, callee, numbers, (*clauses,))


def _note_stream(trace: Trace, stream: object) -> None:
    if stream is not None:
        used = stream if isinstance(stream, Stream) else devices.stream_handle(stream)
        if trace.notes.setdefault(Stream, used) != used:
            raise DSLRuntimeError("all launches of one host function must use one stream")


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
