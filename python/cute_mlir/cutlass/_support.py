"""What the modules of this package share: the keywords `loc` and `ip`, and refusals."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from ..tracing import DSLRuntimeError

F = TypeVar("F", bound=Callable[..., Any])


def api(function: F) -> F:
    """Lets a function take `loc` and `ip`. An op always goes at the end, at the user's line."""

    @functools.wraps(function)
    def call(*args: object, loc: object = None, ip: object = None, **named: object) -> object:
        return function(*args, **named)

    return cast(F, call)


def unsupported(what: str) -> NoReturn:
    raise DSLRuntimeError(f"cute-mlir does not support {what}")
