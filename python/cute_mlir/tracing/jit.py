"""The decorators `jit` and `kernel`, direct calls, and `compile`."""

import functools
import shlex
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from .. import options as process
from . import reuse
from .arguments import is_constexpr, is_fixed, outline
from .compiled import TracedFunction, is_passed, roles_of
from .decorated import Decorated
from .entry import Argument, annotation_of, map_results, split_arguments, trace_entry
from .errors import user_traceback
from .kernels import Kernel
from .options import CompileOption, resolve
from .reuse import Guard, constant_key, plain_keys
from .trace import thread

_MOST_KEPT = 256  # traces, and programs, of one function


class _Known(NamedTuple):
    """A trace that holds for as long as its guard does."""

    guard: Guard
    function: TracedFunction
    returned: Any
    passed: list[int] | None  # the arguments that the function takes as they are, if it does


def remember(table: dict[object, Any], key: object, item: object) -> None:
    if len(table) >= _MOST_KEPT:
        table.pop(next(iter(table)), None)
    table[key] = item


class Jit(Decorated):
    def __init__(self, function: Callable[..., Any], preprocess: bool) -> None:
        super().__init__(function, preprocess)
        self._known: dict[object, _Known] = {}
        self._known_plain: dict[object, _Known] = {}
        self._programs: dict[object, TracedFunction] = {}
        self._read_parameters()

    def __call__(self, /, *args: object, **named: object) -> Any:
        if thread.trace:
            return self.inline(*args, **named)
        try:
            items = self._in_order(args, named) if named or len(args) != len(self._fixed) else args
            known = items is not None and self._known_plain.get(self._plain_key(items))
            if known and known.guard.holds():
                return known.function(*[items[i] for i in known.passed])  # type: ignore[index, union-attr]
            return self._call_slowly(args, named, items)
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise

    # ---- The short way, for arguments that are tensors, numbers, streams or fixed

    def _read_parameters(self) -> None:
        self._parameters = list(self.signature().parameters.values())
        self._fixed = [is_constexpr(annotation_of(parameter)) for parameter in self._parameters]

    def _in_order(
        self, args: tuple[object, ...], named: dict[str, object]
    ) -> Sequence[object] | None:
        """One for each parameter; None if that takes Python's full rules."""
        rest, defaults = self._parameters[len(args) :], self.function.__defaults__ or ()
        items, unused = list(args), len(named)
        for i, parameter in enumerate(rest):
            if parameter.name in named:
                items.append(named[parameter.name])
                unused -= 1
            elif len(rest) - i <= len(defaults):
                items.append(defaults[i - len(rest)])
        return items if not unused and len(items) == len(self._parameters) else None

    def _plain_key(self, items: Sequence[object]) -> object:
        return process.process_options, *[
            constant_key(item) if fixed else plain_keys.get(type(item), constant_key)(item)
            for item, fixed in zip(items, self._fixed, strict=False)
        ]

    # ---- The long way

    def _call_slowly(
        self, args: tuple[object, ...], named: dict[str, object], items: Sequence[object] | None
    ) -> Any:
        is_fresh = "no_cache" not in self.signature().parameters and named.pop("no_cache", False)
        self._read_parameters()
        given = split_arguments(self, args, named, is_direct=True)
        shapes = [(a.name, reuse.form_key(a.form), *map(reuse.leaf_key, a.leaves)) for a in given]
        key = (process.process_options, *shapes)
        known = None if is_fresh else self._known.get(key)
        if not known or not known.guard.holds():
            known, is_reusable = self._trace(given, bool(is_fresh))
            self._known.pop(key, None)
            if not is_reusable:
                return known.function.run([a.leaves for a in given], known.returned)
            remember(self._known, key, known)
        is_simple = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in self._parameters)
        if known.passed is not None and items is not None and is_simple:
            for argument in given:
                reuse.learn_plain(argument.item, argument.form)
            if all(a.form.role == "constant" or type(a.item) in plain_keys for a in given):
                remember(self._known_plain, self._plain_key(items), known)
        return known.function.run([a.leaves for a in given], known.returned)

    def _trace(self, given: list[Argument], is_fresh: bool) -> tuple[_Known, bool]:
        roots = [self.function, *(item for a in given for item in reuse.constants_in(a.form))]
        roots += [a.item for a in given if is_fixed(a.form)]
        guard = Guard(roots)
        options = resolve(["--no-cache"] if is_fresh else None)
        traced = trace_entry(self, given, options)
        roles = roles_of(traced, given)
        forms = tuple((a.name, is_passed(a), outline(a.form)) for a in given)
        key = (traced.source, options, roles, traced.stream, traced.fixed_stream, forms)
        function = None if is_fresh else self._programs.get(key)
        if not function:
            function = TracedFunction.create(traced, given, options)
            remember(self._programs, key, function)
        returned: list[object] = []
        map_results(traced.returned, returned.append)
        is_reusable = guard.is_complete and traced.is_repeatable and guard.holds_equal_values()
        is_reusable &= all(map(reuse.is_immutable, returned))
        if is_reusable and not guard.holds():
            guard = Guard(roots)
        passed = [i for i, a in enumerate(given) if is_passed(a)] if roles is not None else None
        return _Known(guard, function, traced.returned, passed), is_reusable


def jit(function: Any = None, *, preprocess: bool = True, preprocessor: bool = True) -> Any:
    """Makes a host function when Python calls it, and is inlined where traced code does."""
    return _decorate(Jit, function, preprocess and preprocessor)


def kernel(function: Any = None, *, preprocess: bool = True, preprocessor: bool = True) -> Any:
    """Makes a kernel: `kernel(arguments).launch(grid=..., block=...)` runs it."""
    return _decorate(Kernel, function, preprocess and preprocessor)


def _decorate(kind: type[Decorated], function: Any, preprocess: bool) -> Any:
    if function is None:
        return functools.partial(_decorate, kind, preprocess=preprocess)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(_decorate(kind, function.__func__, preprocess))
    return kind(function.function if isinstance(function, Decorated) else function, preprocess)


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
        try:
            entry, args, named = _entry_of(function, args, named)
            flags = [*self._flags, *shlex.split(options or "")]
            if "no_cache" not in entry.signature().parameters and named.pop("no_cache", False):
                flags.append("--no-cache")
            given, chosen = split_arguments(entry, args, named), resolve(flags)
            return TracedFunction.create(trace_entry(entry, given, chosen), given, chosen)
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise


def _entry_of(
    function: Any, args: tuple[object, ...], named: dict[str, object]
) -> tuple[Jit, tuple[object, ...], dict[str, object]]:
    """Unwraps methods, partial functions and callable objects."""
    if isinstance(function, Jit):
        return function, args, named
    if isinstance(function, FunctionType):
        return Jit(function, preprocess=False), args, named
    if isinstance(function, MethodType):
        return _entry_of(function.__func__, (function.__self__, *args), named)
    if isinstance(function, functools.partial):
        return _entry_of(function.func, (*function.args, *args), function.keywords | named)
    is_object = callable(function) and not isinstance(function, Kernel)
    if is_object and isinstance(function.__call__, MethodType):
        return _entry_of(function.__call__, args, named)
    raise TypeError(f"cute.compile takes a function that @cute.jit decorates, not {function!r}")


compile = Compiler()
