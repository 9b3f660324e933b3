"""Finds the fastest of a kernel's configurations."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ... import devices
from ...tracing import is_tracing
from ...tracing.jit import compile
from ...user_warnings import warn
from .timing import JitArguments, choose_stream, measure


class CantImplementError(Exception):
    """A kernel does not suit these arguments, or this configuration."""


def tune(
    func: Callable[..., Callable[[], object]],
    params_dict: Mapping[str, Sequence[object]] | None = None,
    kernel_arguments: JitArguments | None = None,
    warmup_iterations: int = 10,
    iterations: int = 100,
    stream: object = None,
) -> dict[str, Any]:
    """The combination of parameters for which `func(*arguments, **parameters)` gives the fastest
    launch. One that `func` refuses is skipped. On the simulator the first of the others wins."""
    arguments, choices = kernel_arguments or JitArguments(), params_dict or {}
    handle = choose_stream(stream, arguments)
    timed: list[tuple[float, dict[str, Any]]] = []
    refusals = ""
    for values in itertools.product(*choices.values()):
        parameters = dict(zip(choices, values, strict=True))
        try:
            launch = func(*arguments.args, **arguments.kwargs | parameters)
        except (CantImplementError, ValueError, RuntimeError, AssertionError) as error:
            refusals += f"\n{parameters}: {error}"
        else:
            timed.append(
                (measure([launch], warmup_iterations, iterations, handle, False), parameters)
            )
    if not timed:
        raise ValueError(f"no configuration can be used{refusals}")
    if devices.has_gpu():
        return min(timed, key=lambda entry: entry[0])[1]
    warn("times mean nothing on the simulator, so the first choice wins")
    return timed[0][1]


def autotune_jit(
    params_dict: Mapping[str, Sequence[object]] | None = None,
    update_on_change: Sequence[str] | None = None,
    warmup_iterations: int = 10,
    iterations: int = 100,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Decorates a jit function. It is tuned at its first call, and again for each new value of the
    arguments in `update_on_change`. A call that gives a tuned parameter fixes it."""
    choices, watched = params_dict or {}, update_on_change or ()

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)
        for name in (*choices, *watched):
            if name not in signature.parameters:
                raise ValueError(f"'{function.__name__}' has no parameter '{name}'")
        best: dict[object, dict[str, Any]] = {}

        def build(*args: object, **named: Any) -> Callable[[], object]:
            return functools.partial(compile(function, *args, **named), *args, **named)

        @functools.wraps(function, updated=())
        def tuned(*args: object, **named: object) -> Any:
            if is_tracing():
                return function(*args, **named)
            given = signature.bind_partial(*args, **named).arguments
            key = tuple(given.get(name) for name in (*watched, *choices)), *given
            if key not in best:
                free = {name: values for name, values in choices.items() if name not in given}
                arguments = JitArguments(*args, **named)
                best[key] = tune(build, free, arguments, warmup_iterations, iterations)
            return function(*args, **named, **best[key])

        return tuned

    return decorate
